/* The stack of a runner, and the calls that do nothing once it has failed. */
#include "runner.h"

enum { CRL_RUNNER_ALIGNMENT = 256 };

/* A further buffer adds at least this part of those before it. The first adds half as much, since a
 * graph that needs little more has small factors too. */
enum { CRL_PARTS_OF_GROWTH = 8 };

CRL_INTERNAL void crl_open_stack_in(crl_runner *runner, void *memory, int64_t bytes) {
    runner->buffers = memory != NULL;
    runner->buffer[0] = (char *)memory;
    runner->end[0] = bytes;
    runner->top = 0;
    runner->may_grow = 0;
    runner->status = memory ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL void crl_open_stack(crl_runner *runner, int64_t bytes) {
    crl_open_stack_in(runner, runner->lender->lend(runner->owner, bytes), bytes);
}

/* The memory may go back to a caller's pool, so no step may still be running. */
CRL_INTERNAL void crl_close_stack(crl_runner *runner) {
    if (runner->buffers > 0) {
        char byte = 0;
        runner->lender->copy(runner->owner, &byte, runner->buffer[0], 1);
    }
    for (; runner->buffers > 0; runner->buffers--) {
        runner->lender->take_back(runner->owner);
    }
}

static int crl_grow_stack(crl_runner *runner, int64_t room) {
    if (!runner->may_grow || runner->buffers == CRL_MOST_STACK_BUFFERS) {
        return 0;
    }
    int64_t size = runner->end[runner->buffers - 1];
    int64_t bytes = CRL_MAX(room, size / CRL_PARTS_OF_GROWTH / (runner->buffers == 1 ? 2 : 1));
    char *buffer = (char *)runner->lender->lend(runner->owner, bytes);
    if (!buffer) {
        return 0;
    }
    runner->buffer[runner->buffers] = buffer;
    runner->end[runner->buffers++] = size + bytes;
    return 1;
}

CRL_INTERNAL void *crl_runner_push(crl_runner *runner, int64_t bytes) {
    int64_t room = CRL_ROUND_UP(bytes, CRL_RUNNER_ALIGNMENT);
    for (int k = 0; runner->status == CARACAL_OK; k++) {
        if (k == runner->buffers && !crl_grow_stack(runner, room)) {
            runner->status = CARACAL_OUT_OF_MEMORY;
            break;
        }
        int64_t begin = k == 0 ? 0 : runner->end[k - 1];
        int64_t at = CRL_MAX(runner->top, begin);
        if (room <= runner->end[k] - at) {
            runner->top = at + room;
            return runner->buffer[k] + (at - begin);
        }
    }
    return runner->buffer[0];
}

CRL_INTERNAL void crl_runner_set(crl_runner *runner, void *memory, int value, int64_t bytes) {
    if (runner->status == CARACAL_OK && bytes > 0) {
        runner->ops->set_bytes(runner->context, memory, value, (size_t)bytes);
    }
}

CRL_INTERNAL void *crl_runner_push_set(crl_runner *runner, int64_t bytes, int value) {
    void *array = crl_runner_push(runner, bytes);
    crl_runner_set(runner, array, value, bytes);
    return array;
}

CRL_INTERNAL void *crl_runner_push_copy(crl_runner *runner, const void *array, int64_t bytes) {
    void *copy = array ? crl_runner_push(runner, bytes) : NULL;
    crl_runner_copy(runner, copy, array, array ? bytes : 0);
    return copy;
}

CRL_INTERNAL void crl_run_step(crl_runner *runner, int step, int32_t items, const void *job) {
    if (runner->status == CARACAL_OK && items > 0) {
        runner->ops->run(runner->context, step, items, job);
    }
}

/* It is popped at once, since no other step runs at the same time. */
static int32_t *crl_runner_scratch(crl_runner *runner) {
    int64_t mark = runner->top;
    int32_t *scratch = CRL_STACK(runner, int32_t, CRL_RUNNER_SCRATCH);
    runner->top = mark;
    return scratch;
}

CRL_INTERNAL void crl_repeat_step(crl_runner *runner, int step, int32_t items, const void *job,
                                  int32_t most_rounds) {
    int32_t *scratch = crl_runner_scratch(runner);
    if (runner->status == CARACAL_OK && items > 0) {
        runner->ops->repeat(runner->context, step, items, job, most_rounds, scratch);
    }
}

CRL_INTERNAL void crl_sum_prefixes(crl_runner *runner, int32_t *array, int32_t count) {
    int32_t *scratch = crl_runner_scratch(runner);
    if (runner->status == CARACAL_OK) {
        runner->ops->sum_prefixes(runner->context, array, count, scratch);
    }
}

CRL_INTERNAL crl_pairs crl_stack_pairs(crl_runner *runner, int32_t count) {
    crl_pairs pairs = {count, NULL, NULL};
    pairs.key = CRL_STACK(runner, int32_t, count);
    pairs.value = CRL_STACK(runner, int32_t, count);
    return pairs;
}

/* The digits share the bits evenly, since fewer buckets scatter the writes less. */
CRL_INTERNAL void crl_sort_pairs(crl_runner *runner, crl_pairs *pairs, crl_pairs *spare,
                                 int32_t largest) {
    int bits = 1;
    while (largest >> bits != 0) {
        bits++;
    }
    int digit_bits = CRL_CEIL_DIV(bits, CRL_CEIL_DIV(bits, CRL_MOST_DIGIT_BITS));
    int64_t runs = CRL_CEIL_DIV((int64_t)pairs->count, CRL_SORTED_RUN);
    int64_t mark = runner->top;
    int32_t *counts = CRL_STACK(runner, int32_t, (runs << digit_bits) + 1);
    int32_t *scratch = crl_runner_scratch(runner);
    spare->count = pairs->count;
    for (int shift = 0; shift < bits && runs > 0 && runner->status == CARACAL_OK;
         shift += digit_bits) {
        crl_sort_pass pass = {*pairs, *spare, shift, 1 << digit_bits, counts};
        runner->ops->sort_by_digit(runner->context, &pass, scratch);
        *pairs = pass.to;
        *spare = pass.from;
    }
    runner->top = mark;
}

CRL_INTERNAL void crl_runner_copy(crl_runner *runner, void *to, const void *from, int64_t bytes) {
    if (runner->status == CARACAL_OK && bytes > 0) {
        runner->status = runner->lender->copy(runner->owner, to, from, (size_t)bytes);
    }
}

CRL_INTERNAL int32_t crl_runner_read(crl_runner *runner, const int32_t *number) {
    int32_t copy = 0;
    int may_read = runner->status == CARACAL_OK && runner->ops->read;
    if (!may_read || !runner->ops->read(runner->context, number, &copy)) {
        crl_runner_copy(runner, &copy, number, sizeof copy);
    }
    return runner->status == CARACAL_OK ? copy : 0;
}
