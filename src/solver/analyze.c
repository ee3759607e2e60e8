/* caracal_analyze, and the part of it that may wait for the first values. */
#include "solver.h"

#include "../input/given_order.h"
#include "../base/threads.h"

static void crl_forget_room(const caracal_solver *s, crl_room *room) {
    crl_free(&s->mem, room->memory);
    memset(room, 0, sizeof *room);
}

CRL_INTERNAL void crl_forget_analysis(caracal_solver *s) {
    crl_begin_call(s);
    crl_forget_numeric(s);
    crl_close_machine(s);
    crl_drop_analysis(s, &s->analysis, &s->analysis_share);
    crl_scaling_free(&s->mem, &s->scaling);
    crl_drop_input(s);
    crl_free(&s->mem, s->first_row_of_rank);
    s->first_row_of_rank = NULL;
    s->first_entry_of_rank = NULL;
    crl_forget_room(s, &s->host_vectors);
    crl_forget_room(s, &s->climbing_columns);
    s->is_analyzed = 0;
    s->is_mixed = 0;
    s->keeps_double = 0;
    memset(&s->results, 0, sizeof s->results);
    crl_forget_ladder(s);
    s->results.backend = "none";
    s->results.device = "none";
    s->results.ordering = "none";
    s->results.matching = "none";
    s->results.precision = "none";
    s->results.backward_error = NAN;
}

CRL_INTERNAL caracal_status crl_bring_pattern(caracal_solver *s, caracal_matrix *A,
                                              int32_t *entries, void **copies) {
    size_t offsets = crl_compressed_lines(A) == 0 ? 0 : (size_t)crl_compressed_lines(A) + 1;
    CRL_TRY(crl_bring_to_host(s, &A->start, A->memory, offsets * crl_index_bytes(A->start_type),
                              &copies[0]));
    CRL_TRY(crl_count_entries(A, entries, &s->message));
    size_t bytes = (size_t)*entries * crl_index_bytes(A->index_type);
    CRL_TRY(
        crl_bring_to_host(s, &A->row, A->memory, A->format == CARACAL_CSR ? 0 : bytes, &copies[1]));
    return crl_bring_to_host(s, &A->col, A->memory, A->format == CARACAL_CSC ? 0 : bytes,
                             &copies[2]);
}

CRL_INTERNAL caracal_status crl_read_pattern(caracal_solver *s, const caracal_matrix *A) {
    s->setup.threads = crl_thread_count(s->options.threads);
    void *copies[3] = {NULL, NULL, NULL};
    caracal_matrix on_host = *A;
    int32_t entries = 0;
    caracal_status status = crl_bring_pattern(s, &on_host, &entries, copies);
    if (status == CARACAL_OK) {
        status = crl_read_input(&s->mem, &on_host, s->setup.threads, &s->input, &s->message);
    }
    for (int i = 0; i < CRL_COUNT_OF(copies); i++) {
        crl_free(&s->mem, copies[i]);
    }
    return status;
}

CRL_INTERNAL caracal_status crl_scale_by_values(caracal_solver *s, const caracal_dense *view,
                                                int matching, crl_scaling *scaling) {
    const crl_input *input = &s->input;
    const void *values = view->values;
    CRL_TRY(crl_tell_progress(&s->progress, "matching", 0));
    if (!values) {
        return crl_choose_scaling(&s->mem, input, NULL, matching, scaling, &s->message);
    }
    void *copy = NULL;
    size_t bytes = (size_t)input->given_entries * crl_value_bytes(view->type);
    caracal_status status = crl_bring_to_host(s, &values, view->memory, bytes, &copy);
    /* A copy that has a double for each entry can turn into the magnitudes. */
    int is_in_place = copy && view->type == CARACAL_DOUBLE && !input->sources.source;
    double *magnitude =
        is_in_place ? (double *)copy : CRL_NEW(&s->mem, double, input->rows.start[input->rows.n]);
    if (status == CARACAL_OK) {
        status = magnitude ? crl_input_magnitudes(input, view->type, values, magnitude, &s->message)
                           : CARACAL_OUT_OF_MEMORY;
    }
    crl_free(&s->mem, is_in_place ? NULL : copy);
    if (status == CARACAL_OK) {
        status = crl_choose_scaling(&s->mem, input, magnitude, matching, scaling, &s->message);
    }
    crl_free(&s->mem, magnitude);
    return status;
}

CRL_INTERNAL caracal_status crl_make_analysis(caracal_solver *s, const crl_scaling *scaling,
                                              crl_analysis *analysis, crl_share **share) {
    memset(analysis, 0, sizeof *analysis);
    s->request.progress = &s->progress;
    CRL_TRY(crl_open_share(s, share));
    CRL_TRY(crl_tell_progress(&s->progress, "ordering", 0));
    CRL_TRY(
        crl_analyze(&s->mem, &s->input, scaling->row_of_col, &s->request, analysis, &s->message));
    return crl_tell_progress(&s->progress, "planning", 0);
}

/* The old analysis stays unless the new one succeeds. */
static caracal_status crl_order_for(caracal_solver *s, const crl_scaling *scaling) {
    crl_analysis analysis;
    crl_share *share = NULL;
    caracal_status status = crl_make_analysis(s, scaling, &analysis, &share);
    if (status != CARACAL_OK) {
        crl_drop_analysis(s, &analysis, &share);
        return status;
    }
    crl_drop_analysis(s, &s->analysis, &s->analysis_share);
    s->analysis = analysis;
    s->analysis_share = share;
    return CARACAL_OK;
}

CRL_INTERNAL void crl_describe_analysis(caracal_solver *s) {
    s->results.matching = s->scaling.is_matched ? "on" : "off";
    s->results.ordering = s->analysis.ordering == CRL_ORDERING_GIVEN
                              ? "given"
                              : crl_option_word("ordering", s->analysis.ordering);
    s->results.lu_entries = s->analysis.lu_entries;
    s->results.lu_flops = s->analysis.lu_flops;
    s->results.ata_cholesky_entries = s->analysis.ata_cholesky_entries;
    s->results.fronts = s->analysis.tree.count;
    s->results.largest_front = s->analysis.largest_front;
}

CRL_INTERNAL caracal_status crl_adapt_to_values(caracal_solver *s, const caracal_dense *values) {
    crl_scaling scaling;
    memset(&scaling, 0, sizeof scaling);
    crl_forget_numeric(s);
    int can_come_back = s->matching == CARACAL_AUTO && crl_ladder_reaches(s, CARACAL_LADDER_REPLAN);
    caracal_status status = crl_scale_by_values(
        s, values, can_come_back ? (int)CRL_MATCHING_ON_DEMAND : s->matching, &scaling);
    size_t bytes = (size_t)s->input.rows.n * sizeof *scaling.row_of_col;
    if (status == CARACAL_OK &&
        (!s->scaling.row_of_col || memcmp(s->scaling.row_of_col, scaling.row_of_col, bytes) != 0)) {
        status = crl_order_for(s, &scaling);
    }
    if (status != CARACAL_OK) {
        crl_scaling_free(&s->mem, &scaling);
        return status;
    }
    crl_scaling_free(&s->mem, &s->scaling);
    s->scaling = scaling;
    s->tolerated_pivots = 0;
    memset(&s->shortcuts, 0, sizeof s->shortcuts);
    s->awaits_values = !values->values;
    crl_describe_analysis(s);
    crl_choose_precision(s, values->type);
    return crl_prepare(s, values->type);
}

CRL_INTERNAL caracal_status crl_analyze_whole(caracal_solver *s, const caracal_matrix *A) {
    CRL_TRY(crl_read_pattern(s, A));
    if (!s->machine.executor) { /* ranks have opened theirs */
        CRL_TRY(crl_choose_backend(s, A));
        CRL_TRY(crl_open_machine(s));
    }
    s->results.rows = A->rows;
    s->results.nnz = s->input.rows.start[A->rows];
    s->matching = s->options.matching;
    s->request.ordering = s->request.given ? (int)CRL_ORDERING_GIVEN : s->options.ordering;
    s->request.threads = s->setup.threads;
    s->request.for_gpu = crl_runs_on_gpu(s);
    caracal_dense values = crl_view_of_values(A, s->input.given_entries);
    return A->rows == 0 ? CARACAL_OK : crl_adapt_to_values(s, &values);
}

static caracal_status crl_analyze_view(caracal_solver *s, const caracal_matrix *A, int has_order,
                                       const void *order) {
    CRL_TRY(crl_check_options(s));
    CRL_TRY(crl_check_view(A, &s->message));
    CRL_TRY(crl_open_share(s, &s->input_share));
    if (has_order) {
        CRL_TRY(crl_read_given_order(&s->mem, A, order, &s->request.given, &s->message));
    }
    return crl_analyze_whole(s, A);
}

static caracal_status crl_analyze_call(caracal_solver *s, const caracal_matrix *A, int has_order,
                                       const void *order) {
    if (!s) {
        return CARACAL_OUT_OF_MEMORY;
    }
    double start = crl_now_ms();
    crl_forget_analysis(s);
    crl_watch_call(s, 1);
    caracal_status status = crl_has_ranks(s) ? crl_analyze_among_ranks(s, A, has_order, order)
                                             : crl_analyze_view(s, A, has_order, order);
    s->is_analyzed = status == CARACAL_OK;
    s->results.analyze_ms = crl_now_ms() - start;
    const crl_results *results = &s->results;
    crl_log(s, status,
            "analyze: %.2f ms, %lld rows, ordering %s, matching %s, %lld entries in L and U",
            results->analyze_ms, (long long)results->rows, results->ordering, results->matching,
            (long long)results->lu_entries);
    return crl_end_call(s, status);
}

CARACAL_API caracal_status caracal_analyze(caracal_solver *s, const caracal_matrix *A) {
    return crl_analyze_call(s, A, 0, NULL);
}

CARACAL_API caracal_status caracal_analyze_in_order(caracal_solver *s, const caracal_matrix *A,
                                                    const void *order) {
    return crl_analyze_call(s, A, 1, order);
}
