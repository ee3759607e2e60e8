/* Results by name: one table serves the getters, the program's JSON and the bindings. */
#include "solver.h"

#include <stdio.h>

typedef struct crl_result {
    const char *name;
    int kind;
    size_t offset;
} crl_result;

#define CRL_RESULT(field, kind)                                                                    \
    { #field, CARACAL_RESULT_##kind, offsetof(crl_results, field) }
#define CRL_RESULT_IN(part, type, field, kind)                                                     \
    { #field, CARACAL_RESULT_##kind, offsetof(crl_results, part) + offsetof(type, field) }

static const crl_result crl_result_table[] = {
    CRL_RESULT(status, TEXT),
    CRL_RESULT(backend, TEXT),
    CRL_RESULT(device, TEXT),
    CRL_RESULT(ordering, TEXT),
    CRL_RESULT(matching, TEXT),
    CRL_RESULT_IN(plan, crl_plan_summary, precision, TEXT),
    CRL_RESULT(factorization, TEXT),
    CRL_RESULT(rows, INT),
    {"cols", CARACAL_RESULT_INT, offsetof(crl_results, rows)},
    CRL_RESULT(nnz, INT),
    CRL_RESULT(lu_entries, INT),
    CRL_RESULT(lu_flops, REAL),
    CRL_RESULT(ata_cholesky_entries, INT),
    CRL_RESULT(blocks, INT),
    CRL_RESULT(fronts, INT),
    CRL_RESULT(largest_front, INT),
    CRL_RESULT_IN(plan, crl_plan_summary, launches, INT),
    CRL_RESULT(analyze_ms, REAL),
    CRL_RESULT(factor_ms, REAL),
    CRL_RESULT(solve_ms, REAL),
    CRL_RESULT_IN(accuracy, crl_accuracy, backward_error, REAL),
    CRL_RESULT(replaced_pivots, INT),
    CRL_RESULT(delayed_pivots, INT),
    CRL_RESULT_IN(accuracy, crl_accuracy, refinement_steps, INT),
    CRL_RESULT(ladder_steps, TEXT),
    CRL_RESULT(negative_eigenvalues, INT),
    CRL_RESULT(positive_eigenvalues, INT),
    CRL_RESULT(zero_eigenvalues, INT),
    CRL_RESULT(negative_pivots, INT),
    CRL_RESULT(failed_index, INT),
    CRL_RESULT(peak_device_bytes, INT),
    CRL_RESULT(predicted_device_bytes, INT),
    CRL_RESULT_IN(plan, crl_plan_summary, least_memory_limit, INT),
    CRL_RESULT(pinned_host_bytes, INT),
    CRL_RESULT_IN(plan, crl_plan_summary, cache_hits, INT),
    CRL_RESULT_IN(plan, crl_plan_summary, cache_misses, INT),
    CRL_RESULT_IN(plan, crl_plan_summary, cache_bytes_moved, INT),
    CRL_RESULT(devices, INT),
    CRL_RESULT_IN(plan, crl_plan_summary, bytes_sent, INT),
    CRL_RESULT_IN(plan, crl_plan_summary, flop_imbalance, REAL)};

CARACAL_API const char *caracal_result_name(int index, int *kind) {
    if (index < 0 || index >= CRL_COUNT_OF(crl_result_table)) {
        return NULL;
    }
    if (kind) {
        *kind = crl_result_table[index].kind;
    }
    return crl_result_table[index].name;
}

/* By default, factors whose pivots are all positive are called Cholesky's. */
static int crl_factorization_of(const crl_factors *f) {
    int asked = f->symbolic->factorization;
    if (f->scaling.symmetry == CARACAL_GENERAL) {
        return CARACAL_FACTORIZATION_LU;
    }
    int is_definite = f->plan.symmetry == CARACAL_HERMITIAN && crl_has_factors(f) &&
                      f->reviewed.negative_pivots + crl_replaced_pivots(f) == 0;
    return asked != CARACAL_FACTORIZATION_AUTO ? asked
           : is_definite                       ? (int)CARACAL_FACTORIZATION_CHOLESKY
                                               : (int)CARACAL_FACTORIZATION_LDL;
}

static void crl_describe_inertia(const crl_factors *f, const crl_inertia *inertia,
                                 crl_results *results) {
    int is_known = f->state == CRL_EMPTY || inertia->is_known;
    results->negative_eigenvalues = is_known ? inertia->negative : -1;
    results->zero_eigenvalues = is_known ? inertia->zero : -1;
    results->positive_eigenvalues = is_known ? inertia->positive : -1;
}

/* A pivot that was shifted, or is near rounding, has a sign that says nothing of A. */
static int64_t crl_negative_pivots_of(const crl_factors *f) {
    int are_of_a = f->state == CRL_REVIEWED && f->plan.symmetry == CARACAL_HERMITIAN &&
                   f->found.shift == 0 && f->reviewed.pivots[CRL_SMALL_PIVOT] == 0;
    return are_of_a ? f->reviewed.negative_pivots : -1;
}

/* The results that only the lead has, where there are ranks. */
static void crl_describe_factors(const crl_factors *f, const crl_ladder *ladder,
                                 crl_results *results) {
    const crl_symbolic *symbolic = f->symbolic;
    results->plan = f->summary;
    results->plan.precision = f->summary.precision ? f->summary.precision : "none";
    results->replaced_pivots = crl_replaced_pivots(f);
    results->negative_pivots = crl_negative_pivots_of(f);
    results->ladder_steps = ladder->steps ? ladder->text : "none";
    results->ordering = "none";
    results->matching = "none";
    results->factorization = "none";
    if (symbolic && symbolic->input.rows.start) {
        results->rows = symbolic->input.rows.n;
        results->nnz = symbolic->input.rows.start[results->rows];
    }
    if (!symbolic || !symbolic->row_of_col) {
        return;
    }
    const crl_analysis *analysis = &symbolic->analysis;
    results->matching = f->scaling.is_matched ? "on" : "off";
    results->ordering = analysis->ordering == CRL_ORDERING_GIVEN
                            ? "given"
                            : crl_option_word("ordering", analysis->ordering);
    results->factorization = crl_option_word("factorization", crl_factorization_of(f));
    results->delayed_pivots = symbolic->delayed_pivots;
    results->lu_entries = crl_factor_entries(f);
    results->lu_flops = crl_factor_flops(f);
    results->ata_cholesky_entries = analysis->ata_cholesky_entries;
    const crl_blocks *blocks = crl_blocks_of(f->symbolic);
    results->blocks = blocks->count > 0 ? blocks->count - (crl_core_order(blocks) == 0) : 1;
    results->fronts = analysis->tree.count;
    results->largest_front = analysis->largest_front;
}

CRL_INTERNAL crl_results crl_results_of(const caracal_solver *s) {
    const crl_context *ctx = &s->context;
    crl_results results = s->ending.results; /* all zero, unless it is the lead's on another rank */
    if (!results.ordering) {
        crl_describe_factors(&s->factors, &s->recovery.ladder, &results);
        crl_describe_inertia(&s->factors, &s->recovery.inertia, &results);
    }
    results.status = caracal_status_name(ctx->status);
    results.failed_index = ctx->message.index;
    results.backend = ctx->executor ? ctx->executor->name : "none";
    results.device = ctx->executor ? ctx->device.name : "none";
    results.devices = ctx->devices;
    results.peak_device_bytes = ctx->memory.peak_bytes;
    results.predicted_device_bytes = ctx->memory.predicted_bytes;
    results.pinned_host_bytes = ctx->memory.pinned_bytes + s->factors.summary.others_pinned_bytes;
    results.analyze_ms = s->analyze_ms;
    results.factor_ms = s->factor_ms;
    results.solve_ms = s->solve_ms;
    results.accuracy = s->accuracy;
    return results;
}

CRL_INTERNAL caracal_status crl_conclude_call(caracal_solver *s, caracal_status status) {
    crl_ending ending;
    memset(&ending, 0, sizeof ending);
    ending.status = status;
    ending.message = s->context.message;
    ending.results = crl_results_of(s);
    const char **texts[CRL_LEADS_TEXTS] = {
        &ending.results.ordering, &ending.results.matching, &ending.results.plan.precision,
        &ending.results.factorization, &ending.results.ladder_steps};
    for (int i = 0; i < CRL_LEADS_TEXTS; i++) {
        snprintf(ending.text[i], sizeof ending.text[i], "%s", *texts[i]);
    }
    CRL_TRY(crl_ranks()->serve(&s->context, &s->factors, &ending, sizeof ending));
    for (int i = 0; i < CRL_LEADS_TEXTS; i++) {
        *texts[i] = s->ending.text[i];
    }
    if (s->context.member > 0) {
        s->ending = ending;
        s->accuracy = ending.results.accuracy;
    }
    s->context.message = ending.message;
    return ending.status;
}

/* Copies the result of that name to `value`, if it is of that kind. Returns whether it is. */
static int crl_get(const caracal_solver *s, const char *name, int kind, void *value, size_t bytes) {
    for (int i = 0; s && name && i < CRL_COUNT_OF(crl_result_table); i++) {
        const crl_result *result = &crl_result_table[i];
        if (result->kind == kind && strcmp(result->name, name) == 0) {
            if (strstr(name, "_eigenvalues")) {
                crl_seek_inertia((caracal_solver *)s);
            }
            crl_results results = crl_results_of(s);
            memcpy(value, (const char *)&results + result->offset, bytes);
            return 1;
        }
    }
    return 0;
}

CARACAL_API int64_t caracal_get_int(const caracal_solver *s, const char *name) {
    int64_t whole = -1;
    double real = NAN;
    crl_get(s, name, CARACAL_RESULT_INT, &whole, sizeof whole);
    crl_get(s, name, CARACAL_RESULT_REAL, &real, sizeof real);
    return fabs(real) < 9e18 ? (int64_t)real : whole;
}

CARACAL_API double caracal_get_real(const caracal_solver *s, const char *name) {
    int64_t whole = 0;
    double real = NAN;
    crl_get(s, name, CARACAL_RESULT_REAL, &real, sizeof real);
    return crl_get(s, name, CARACAL_RESULT_INT, &whole, sizeof whole) ? (double)whole : real;
}

CARACAL_API const char *caracal_get_text(const caracal_solver *s, const char *name) {
    const char *text = NULL;
    crl_get(s, name, CARACAL_RESULT_TEXT, (void *)&text, sizeof text);
    return text;
}

CARACAL_API const char *caracal_message(const caracal_solver *s) {
    return s ? s->context.message.text : "out of host memory: there is no solver";
}
