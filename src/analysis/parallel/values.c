/* The symmetry of the values, and the scales of a matrix that needs no matching. */
#include "parallel.h"

#include "../equilibrate.h"

static int crl_hashes_cancel(const uint64_t *sums) {
    uint64_t total = 0;
    for (int k = 0; k < CRL_HASH_SUMS; k++) {
        total += sums[k];
    }
    return total == 0;
}

CRL_INTERNAL caracal_status crl_measure_values(crl_runner *runner, const crl_input *input, int type,
                                               const void *values, int are_on_device,
                                               crl_value_job *job, int *symmetry) {
    int64_t n = input->rows.n;
    int64_t entries = crl_entries_of(input);
    int64_t copied = are_on_device ? 0 : input->given_entries * (int64_t)crl_value_bytes(type);
    crl_open_stack(runner, crl_bytes_of_rows(input) + crl_bytes_of_sources(input) + copied +
                               8 * (entries + 2 * n) + CRL_STACK_SLACK);
    job->rows = crl_stack_rows(runner, input);
    job->sources = crl_stack_sources(runner, input);
    job->type = type;
    job->symmetry = input->symmetry;
    job->values = are_on_device ? values : crl_runner_push_copy(runner, values, copied);
    job->magnitude = CRL_STACK(runner, double, entries);
    job->largest = CRL_STACK_ZEROS(runner, double, n);
    job->scale = CRL_STACK_ZEROS(runner, double, n);
    job->signs = CRL_STACK_ZEROS(runner, crl_value_signs, 1);
    crl_run_step(runner, CRL_MEASURE_ENTRY, (int32_t)entries, job);
    crl_value_signs signs;
    memset(&signs, 0, sizeof signs);
    CRL_FETCH(runner, &signs, job->signs, 1);
    int is_symmetric = crl_is_complex(type) && crl_hashes_cancel(signs.of_symmetric);
    *symmetry = crl_hashes_cancel(signs.of_hermitian) ? CARACAL_HERMITIAN
                : is_symmetric                        ? CARACAL_SYMMETRIC
                                                      : CARACAL_GENERAL;
    return crl_status_of_stack(runner, signs.is_faulty ? CARACAL_UNSUPPORTED : CARACAL_OK);
}

static void crl_scale_columns(crl_runner *runner, const crl_value_job *job, int32_t entries) {
    crl_run_step(runner, CRL_RAISE_COLUMN, entries, job);
    crl_run_step(runner, CRL_INVERT_COLUMN, job->rows.n, job);
    crl_run_step(runner, CRL_RAISE_ROW, entries, job);
}

static void crl_scale_both_sides(crl_runner *runner, const crl_value_job *job, int32_t entries) {
    int32_t n = job->rows.n;
    crl_run_step(runner, CRL_START_SCALE, n, job);
    for (int step = 0; step < CRL_MOST_REBALANCINGS; step++) {
        crl_runner_set(runner, &job->signs->has_rescaled, 0, sizeof job->signs->has_rescaled);
        crl_run_step(runner, CRL_REBALANCE_SCALE, n, job);
        if (!crl_runner_read(runner, &job->signs->has_rescaled)) {
            return;
        }
        crl_runner_set(runner, job->largest, 0, n * (int64_t)sizeof *job->largest);
        crl_run_step(runner, CRL_RAISE_ROW, entries, job);
    }
}

CRL_INTERNAL caracal_status crl_scale_on_device(const crl_memory *mem, crl_runner *runner,
                                                const crl_input *input, crl_value_job *job,
                                                int matching, int symmetry, crl_scaling *scaling) {
    int32_t n = job->rows.n;
    int is_general = symmetry == CARACAL_GENERAL;
    job->symmetry = symmetry;
    (is_general ? crl_scale_columns : crl_scale_both_sides)(runner, job, crl_entries_of(input));
    crl_run_step(runner, CRL_TEST_DIAGONAL, n, job);
    int has_gaps = crl_runner_read(runner, &job->signs->has_gaps);
    int is_weak = crl_runner_read(runner, &job->signs->has_weak_diagonal);
    if (is_general &&
        (has_gaps || matching == CARACAL_ON || (is_weak && matching != CARACAL_OFF))) {
        return CARACAL_UNSUPPORTED;
    }
    scaling->col_scale = CRL_NEW(mem, double, n);
    if (!scaling->col_scale) {
        return CARACAL_OUT_OF_MEMORY;
    }
    CRL_FETCH(runner, scaling->col_scale, job->scale, n);
    scaling->is_matched = 0;
    scaling->is_tentative = !is_general && (has_gaps || is_weak);
    scaling->symmetry = symmetry;
    scaling->has_gaps = has_gaps;
    return runner->status;
}
