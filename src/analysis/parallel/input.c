/* The input's arrays, on a runner's stack. */
#include "parallel.h"

static int64_t crl_count_of_sources(const crl_input *input) {
    return crl_first_source(&input->sources, crl_entries_of(input));
}

CRL_INTERNAL crl_pattern crl_stack_rows(crl_runner *runner, const crl_input *input) {
    const crl_pattern *rows = &input->rows;
    crl_pattern copy = {rows->n, NULL, (int32_t *)input->index_on_device};
    copy.start = CRL_STACK_COPY(runner, int64_t, rows->start, rows->n + 1);
    if (!copy.index) {
        copy.index = CRL_STACK_COPY(runner, int32_t, rows->index, rows->start[rows->n]);
    }
    return copy;
}

CRL_INTERNAL crl_sources crl_stack_sources(crl_runner *runner, const crl_input *input) {
    crl_sources copy = input->sources;
    copy.start = CRL_STACK_COPY(runner, int32_t, copy.start, crl_entries_of(input) + 1);
    copy.source = CRL_STACK_COPY(runner, int32_t, copy.source, crl_count_of_sources(input));
    return copy;
}

CRL_INTERNAL int64_t crl_bytes_of_rows(const crl_input *input) {
    int64_t n = input->rows.n;
    return 8 * n + (input->index_on_device ? 0 : 4 * input->rows.start[n]);
}

CRL_INTERNAL int64_t crl_bytes_of_sources(const crl_input *input) {
    const crl_sources *sources = &input->sources;
    return (sources->start ? 4 * (int64_t)crl_entries_of(input) : 0) +
           (sources->source ? 4 * crl_count_of_sources(input) : 0);
}
