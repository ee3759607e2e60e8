/* Sorting the caller's entries into rows, on a device. */
#include "parallel.h"

#include "../../base/loops.h"

/* Returns whether all entries lie where they may. */
static int crl_list_on_device(crl_runner *runner, const caracal_matrix *A, int32_t entries,
                              crl_triplet_job *job) {
    int64_t index_bytes = entries * (int64_t)crl_index_bytes(A->index_type);
    int64_t mark = runner->top;
    job->view = *A;
    job->view.start = crl_runner_push_copy(runner, A->format == CARACAL_COO ? NULL : A->start,
                                           (A->rows + 1) * (int64_t)crl_index_bytes(A->start_type));
    job->view.row =
        crl_runner_push_copy(runner, A->format == CARACAL_CSR ? NULL : A->row, index_bytes);
    job->view.col =
        crl_runner_push_copy(runner, A->format == CARACAL_CSC ? NULL : A->col, index_bytes);
    job->is_faulty = CRL_STACK_ZEROS(runner, int32_t, 1);
    crl_run_step(runner, CRL_LIST_TRIPLET, entries, job);
    int is_faulty = crl_runner_read(runner, job->is_faulty);
    runner->top = mark;
    return !is_faulty;
}

/* The results take the room of arrays that have served. */
static void crl_sort_triplets(crl_runner *runner, int32_t n, crl_triplet_job *job) {
    int32_t count = job->sorted.count;
    crl_pairs spare = crl_stack_pairs(runner, count);
    crl_sort_pairs(runner, &job->sorted, &spare, n);
    crl_run_step(runner, CRL_KEY_BY_ROW, count, job);
    crl_sort_pairs(runner, &job->sorted, &spare, n);
    job->is_first = CRL_STACK(runner, int32_t, count + 1);
    job->kept = CRL_STACK(runner, int32_t, 1);
    job->rows.n = n;
    job->rows.start = CRL_STACK(runner, int64_t, n + 1);
    job->rows.index = job->row;
    job->sources.start = spare.key;
    job->sources.source = spare.value;
    crl_run_step(runner, CRL_MARK_FIRST, count, job);
    crl_sum_prefixes(runner, job->is_first, count);
    crl_run_step(runner, CRL_START_ROW, n + 1, job);
    crl_run_step(runner, CRL_JOIN_TRIPLET, count, job);
}

static caracal_status crl_fetch_input(const crl_memory *mem, crl_runner *runner,
                                      const crl_triplet_job *job, crl_input *input) {
    crl_pattern *rows = &input->rows;
    crl_sources *sources = &input->sources;
    int32_t kept = crl_runner_read(runner, job->kept);
    CRL_FETCH(runner, rows->start, job->rows.start, rows->n + 1);
    CRL_TRY(crl_status_of_stack(runner, CARACAL_OK));
    int64_t entries = rows->start[rows->n];
    sources->source = CRL_NEW_FOR_THREADS(mem, input->threads, int32_t, kept);
    sources->start = kept > entries ? CRL_NEW(mem, int32_t, entries + 1) : NULL;
    if (!sources->source || (kept > entries && !sources->start)) {
        return CARACAL_OUT_OF_MEMORY;
    }
    CRL_FETCH(runner, rows->index, job->rows.index, entries);
    CRL_FETCH(runner, sources->source, job->sources.source, kept);
    if (sources->start) {
        CRL_FETCH(runner, sources->start, job->sources.start, entries);
        sources->start[entries] = kept;
    }
    return runner->status;
}

CRL_INTERNAL caracal_status crl_sort_input_on_device(const crl_memory *mem, crl_runner *runner,
                                                     const caracal_matrix *A, crl_input *input) {
    int32_t count = input->given_entries * (A->symmetry == CARACAL_GENERAL ? 1 : 2);
    int64_t of_view = 2 * (int64_t)crl_index_bytes(A->index_type) * input->given_entries;
    crl_open_stack(runner, 16 * (int64_t)count + CRL_MAX(12 * (int64_t)count, of_view) +
                               8 * A->rows + CRL_STACK_SLACK);
    crl_triplet_job job;
    memset(&job, 0, sizeof job);
    job.row = CRL_STACK(runner, int32_t, count);
    job.col = CRL_STACK(runner, int32_t, count);
    job.sorted = crl_stack_pairs(runner, count);
    caracal_status status = CARACAL_UNSUPPORTED;
    if (count > 0 && crl_list_on_device(runner, A, input->given_entries, &job)) {
        crl_sort_triplets(runner, input->rows.n, &job);
        status = crl_fetch_input(mem, runner, &job, input);
    }
    crl_close_stack(runner);
    return status;
}
