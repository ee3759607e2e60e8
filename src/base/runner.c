/* The stack of a runner, and the calls that do nothing once it has failed. */
#include "runner.h"

enum { CRL_RUNNER_ALIGNMENT = 256 };

CRL_INTERNAL void crl_open_stack(crl_runner *runner, int64_t bytes) {
    runner->size = bytes;
    runner->top = 0;
    runner->memory = (char *)runner->lender->lend(runner->owner, bytes);
    runner->status = runner->memory ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

/* The memory may go back to a caller's pool, so no step may still be running. */
CRL_INTERNAL void crl_close_stack(crl_runner *runner) {
    if (runner->memory) {
        char byte = 0;
        runner->lender->copy(runner->owner, &byte, runner->memory, 1);
        runner->lender->take_back(runner->owner);
        runner->memory = NULL;
    }
}

CRL_INTERNAL void *crl_runner_push(crl_runner *runner, int64_t bytes) {
    int64_t room = CRL_ROUND_UP(bytes, CRL_RUNNER_ALIGNMENT);
    if (runner->status == CARACAL_OK && room > runner->size - runner->top) {
        runner->status = CARACAL_OUT_OF_MEMORY;
    }
    if (runner->status != CARACAL_OK) {
        return runner->memory;
    }
    runner->top += room;
    return runner->memory + runner->top - room;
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

CRL_INTERNAL void crl_runner_copy(crl_runner *runner, void *to, const void *from, int64_t bytes) {
    if (runner->status == CARACAL_OK && bytes > 0) {
        runner->status = runner->lender->copy(runner->owner, to, from, (size_t)bytes);
    }
}

CRL_INTERNAL int32_t crl_runner_read(crl_runner *runner, const int32_t *number) {
    int32_t copy = 0;
    crl_runner_copy(runner, &copy, number, sizeof copy);
    return runner->status == CARACAL_OK ? copy : 0;
}
