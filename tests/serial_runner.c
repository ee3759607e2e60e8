/* Runs the steps of a data-parallel algorithm on the host, one item after another. */
#include "serial_runner.h"

#include "../src/analysis/parallel/steps.h"

int serial_runner_is_reversed;

#define RUN_ITEMS(number, function, job_type)                                                      \
    case number:                                                                                   \
        for (int32_t k = 0; k < items; k++) {                                                      \
            function((const job_type *)job, serial_runner_is_reversed ? items - 1 - k : k);        \
        }                                                                                          \
        break;

static void run(void *context, int step, int32_t items, const void *job) {
    (void)context;
    switch (step) {
        CRL_ALL_STEPS(RUN_ITEMS)
    default:
        abort();
    }
}

#define RUN_ROUND(number, function, job_type)                                                      \
    case number:                                                                                   \
        for (int32_t k = 0; k < items; k++) {                                                      \
            has_more |= function((const job_type *)job,                                            \
                                 serial_runner_is_reversed ? items - 1 - k : k, round);            \
        }                                                                                          \
        break;

static void repeat(void *context, int step, int32_t items, const void *job, int32_t most_rounds,
                   int32_t *scratch) {
    (void)context;
    int has_more = 1;
    (void)scratch;
    for (int32_t round = 0; has_more && round < most_rounds; round++) {
        has_more = 0;
        switch (step) {
            CRL_ALL_REPEATED_STEPS(RUN_ROUND)
        default:
            abort();
        }
    }
}

static void sum_prefixes(void *context, int32_t *array, int32_t count, int32_t *sum) {
    (void)context;
    *sum = 0;
    for (int32_t i = 0; i < count; i++) {
        int32_t item = array[i];
        array[i] = *sum;
        *sum += item;
    }
    array[count] = *sum;
}

static void sort_by_digit(void *context, const crl_sort_pass *pass, int32_t *scratch) {
    int32_t *next = memset(pass->counts, 0, (size_t)pass->digits * sizeof *next);
    for (int32_t i = 0; i < pass->from.count; i++) {
        next[(pass->from.key[i] >> pass->shift) % pass->digits]++;
    }
    sum_prefixes(context, next, pass->digits, scratch);
    for (int32_t i = 0; i < pass->from.count; i++) {
        int32_t place = next[(pass->from.key[i] >> pass->shift) % pass->digits]++;
        pass->to.key[place] = pass->from.key[i];
        pass->to.value[place] = pass->from.value[i];
    }
}

static void set_bytes(void *context, void *memory, int value, size_t bytes) {
    (void)context;
    memset(memory, value, bytes);
}

const crl_runner_ops serial_runner_ops = {run,           repeat,    sum_prefixes,
                                          sort_by_digit, set_bytes, NULL};

/* Each buffer follows a pointer to the one that was lent before it. */
static void *lend(void *owner, int64_t bytes) {
    void **last = owner;
    void **link = malloc(sizeof *link + (size_t)bytes);
    if (!link) {
        return NULL;
    }
    *link = *last;
    *last = link;
    return memset(link + 1, 0xa5, (size_t)bytes);
}

static void take_back(void *owner) {
    void **last = owner;
    void **link = *last;
    *last = *link;
    free(link);
}

static caracal_status copy(void *owner, void *to, const void *from, size_t bytes) {
    (void)owner;
    memcpy(to, from, bytes);
    return CARACAL_OK;
}

crl_runner serial_runner(void **memory) {
    static const crl_lender lender = {lend, take_back, copy};
    crl_runner runner = {.ops = &serial_runner_ops, .lender = &lender, .owner = memory};
    return runner;
}
