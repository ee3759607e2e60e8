/* The graph of the matched matrix on a device, and its edges in any order of elimination. */
#include "parallel.h"

#include "../../../ordering/parallel/dissection.h"

/* Gives the graph room for that many entries. Returns its true number of entries, and lists them
 * if they fit. */
static int64_t crl_try_device_graph(crl_device_graph *device, const crl_input *input,
                                    const int32_t *row_of_col, int64_t most) {
    crl_runner *runner = device->runner;
    int32_t n = input->rows.n;
    int32_t given = crl_entries_of(input);
    crl_graph_job job;
    job.rows = crl_stack_rows(runner, input);
    job.graph.n = n;
    job.graph.start = CRL_STACK(runner, int64_t, n + 1);
    job.graph.index = CRL_STACK(runner, int32_t, most);
    int64_t mark = runner->top;
    job.row_of_col = CRL_STACK_COPY(runner, int32_t, row_of_col, n);
    job.col_of_row = CRL_STACK(runner, int32_t, n);
    job.is_lone = CRL_STACK(runner, uint8_t, given);
    job.own = CRL_STACK(runner, int32_t, n + 1);
    job.incoming = CRL_STACK(runner, int32_t, n + 1);
    job.listed = CRL_STACK(runner, int32_t, n);
    crl_run_step(runner, CRL_START_VERTEX, n, &job);
    crl_run_step(runner, CRL_SEEK_MIRROR, given, &job);
    crl_sum_prefixes(runner, job.own, n);
    crl_sum_prefixes(runner, job.incoming, n);
    device->lone_entries = crl_runner_read(runner, job.incoming + n);
    int64_t entries = (int64_t)crl_runner_read(runner, job.own + n) + device->lone_entries;
    if (entries <= most) {
        crl_run_step(runner, CRL_SIZE_LIST, n + 1, &job);
        crl_run_step(runner, CRL_LIST_ENTRY, given, &job);
    }
    runner->top = mark;
    device->rows = job.rows;
    device->graph = job.graph;
    return entries;
}

/* As a rule the diagonal makes room for the lone entries. If not, a second try has room. */
CRL_INTERNAL caracal_status crl_open_device_graph(crl_runner *runner, const crl_input *input,
                                                  const int32_t *row_of_col, size_t value_bytes,
                                                  crl_device_graph *device) {
    int64_t most = 0;
    int64_t entries = CRL_MAX(crl_entries_of(input), 1);
    device->runner = runner;
    crl_open_dissection_stack(runner, input->rows.n, entries, value_bytes);
    while (entries > most && runner->status == CARACAL_OK) {
        if (!crl_can_index_graph(input->rows.n, entries)) {
            return CARACAL_UNSUPPORTED;
        }
        most = entries;
        runner->top = 0;
        entries = crl_try_device_graph(device, input, row_of_col, most);
    }
    device->entries = (int32_t)entries;
    return crl_status_of_stack(runner, CARACAL_OK);
}

CRL_INTERNAL void crl_close_device_graph(crl_device_graph *device) {
    if (device->runner) {
        crl_close_stack(device->runner);
    }
    device->runner = NULL;
}

CRL_INTERNAL crl_edge_job crl_list_all_edges(const crl_device_graph *device) {
    crl_runner *runner = device->runner;
    crl_edge_job job;
    job.graph = device->graph;
    job.edges = crl_stack_pairs(runner, device->entries / 2);
    job.steps = crl_stack_pairs(runner, device->entries / 2);
    job.order = CRL_STACK(runner, int32_t, job.graph.n);
    job.step_of = CRL_STACK(runner, int32_t, job.graph.n);
    int64_t mark = runner->top;
    job.is_upward = CRL_STACK(runner, int32_t, device->entries + 1);
    crl_run_step(runner, CRL_MARK_UPWARD, device->entries, &job);
    crl_sum_prefixes(runner, job.is_upward, device->entries);
    crl_run_step(runner, CRL_LIST_UPWARD, device->entries, &job);
    runner->top = mark;
    return job;
}

CRL_INTERNAL void crl_orient_edges(crl_runner *runner, crl_edge_job *job, const int32_t *order) {
    crl_runner_copy(runner, job->order, order, job->graph.n * (int64_t)sizeof *order);
    crl_run_step(runner, CRL_NUMBER_STEP, job->graph.n, job);
    crl_run_step(runner, CRL_ORIENT_EDGE, job->edges.count, job);
}

static crl_pairs crl_turned_pairs(crl_pairs pairs) {
    crl_pairs turned = {pairs.count, pairs.value, pairs.key};
    return turned;
}

/* Both sorts take as many passes, so the edges end in the two arrays that they came in. */
CRL_INTERNAL void crl_sort_edges(crl_runner *runner, crl_edge_job *job) {
    int64_t mark = runner->top;
    crl_pairs spare = crl_stack_pairs(runner, job->steps.count);
    job->steps = crl_turned_pairs(job->steps);
    crl_sort_pairs(runner, &job->steps, &spare, job->graph.n);
    job->steps = crl_turned_pairs(job->steps);
    crl_sort_pairs(runner, &job->steps, &spare, job->graph.n);
    runner->top = mark;
}
