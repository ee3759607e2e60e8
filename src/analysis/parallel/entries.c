/* The entries of a system, on a device. Their count in each arrowhead is needed for the plan. Their
 * places are found only once the device has the arrays that are to keep them. */
#include "parallel.h"

CRL_INTERNAL void crl_count_arrowheads(crl_runner *runner, crl_entry_job *job, crl_system *system) {
    int32_t arrowheads = 2 * system->n;
    job->system.place[CRL_L] = CRL_STACK_COPY(runner, int32_t, system->place[CRL_L], system->n);
    job->next = CRL_STACK_ZEROS(runner, int32_t, arrowheads + 1);
    crl_run_step(runner, CRL_COUNT_ENTRY, system->entries, job);
    crl_sum_prefixes(runner, job->next, arrowheads);
    CRL_FETCH(runner, system->arrowheads.start, job->next, arrowheads + 1);
}

CRL_INTERNAL int64_t crl_bytes_to_fill_entries(const crl_input *input, const crl_tree *tree) {
    return crl_bytes_of_rows(input) + crl_bytes_of_sources(input) + 16 * (int64_t)input->rows.n +
           8 * (int64_t)tree->count + CRL_STACK_SLACK;
}

CRL_INTERNAL caracal_status crl_fill_entries(crl_runner *runner, const crl_input *input,
                                             const crl_tree *tree, int32_t *update_rows,
                                             const crl_system *system, int32_t kept_places) {
    int32_t n = system->n;
    crl_entry_job job;
    memset(&job, 0, sizeof job);
    crl_tree *fronts = &job.fronts.tree;
    fronts->count = tree->count;
    fronts->first_pivot = CRL_STACK_COPY(runner, int32_t, tree->first_pivot, tree->count + 1);
    fronts->first_row = CRL_STACK_COPY(runner, int32_t, tree->first_row, tree->count + 1);
    fronts->row = update_rows;
    job.fronts.front_of = CRL_STACK(runner, int32_t, n);
    job.rows = crl_stack_rows(runner, input);
    job.sources = crl_stack_sources(runner, input);
    job.system = *system;
    job.next = CRL_STACK(runner, int32_t, 2 * n);
    job.kept_places = kept_places;
    crl_run_step(runner, CRL_FIND_FRONT, n, &job.fronts);
    crl_run_step(runner, CRL_START_ARROWHEAD, 2 * n, &job);
    if (job.sources.start) {
        job.first_source = CRL_STACK(runner, int32_t, n + 1);
        crl_run_step(runner, CRL_COUNT_SOURCES, n, &job);
        crl_sum_prefixes(runner, job.first_source, n);
    }
    crl_run_step(runner, CRL_PLACE_ENTRY, system->entries, &job);
    crl_runner_read(runner, job.next); /* waits, since the caller's arrays may go after this call */
    return runner->status;
}
