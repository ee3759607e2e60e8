/* Results by name: one table serves the getters, the program's JSON and the bindings. */
#include "solver.h"

typedef struct crl_result {
    const char *name;
    int kind;
    size_t offset;
} crl_result;

#define CRL_RESULT(field, kind)                                                                    \
    { #field, CARACAL_RESULT_##kind, offsetof(crl_results, field) }

static const crl_result crl_result_table[] = {
    CRL_RESULT(status, TEXT),
    CRL_RESULT(backend, TEXT),
    CRL_RESULT(device, TEXT),
    CRL_RESULT(ordering, TEXT),
    CRL_RESULT(matching, TEXT),
    CRL_RESULT(precision, TEXT),
    CRL_RESULT(rows, INT),
    {"cols", CARACAL_RESULT_INT, offsetof(crl_results, rows)},
    CRL_RESULT(nnz, INT),
    CRL_RESULT(lu_entries, INT),
    CRL_RESULT(lu_flops, REAL),
    CRL_RESULT(ata_cholesky_entries, INT),
    CRL_RESULT(fronts, INT),
    CRL_RESULT(largest_front, INT),
    CRL_RESULT(launches, INT),
    CRL_RESULT(analyze_ms, REAL),
    CRL_RESULT(factor_ms, REAL),
    CRL_RESULT(solve_ms, REAL),
    CRL_RESULT(backward_error, REAL),
    CRL_RESULT(replaced_pivots, INT),
    CRL_RESULT(refinement_steps, INT),
    CRL_RESULT(ladder_steps, TEXT),
    CRL_RESULT(failed_index, INT),
    CRL_RESULT(peak_device_bytes, INT),
    CRL_RESULT(predicted_device_bytes, INT),
    CRL_RESULT(least_memory_limit, INT),
    CRL_RESULT(pinned_host_bytes, INT),
    CRL_RESULT(cache_hits, INT),
    CRL_RESULT(cache_misses, INT),
    CRL_RESULT(cache_bytes_moved, INT),
    CRL_RESULT(devices, INT),
    CRL_RESULT(bytes_sent, INT),
    CRL_RESULT(flop_imbalance, REAL)};

CARACAL_API const char *caracal_result_name(int index, int *kind) {
    if (index < 0 || index >= CRL_COUNT_OF(crl_result_table)) {
        return NULL;
    }
    if (kind) {
        *kind = crl_result_table[index].kind;
    }
    return crl_result_table[index].name;
}

/* The field of that name and kind, or NULL. */
static const void *crl_find_result(const caracal_solver *s, const char *name, int kind) {
    for (int i = 0; s && name && i < CRL_COUNT_OF(crl_result_table); i++) {
        const crl_result *result = &crl_result_table[i];
        if (result->kind == kind && strcmp(result->name, name) == 0) {
            return (const char *)&s->results + result->offset;
        }
    }
    return NULL;
}

CARACAL_API int64_t caracal_get_int(const caracal_solver *s, const char *name) {
    const int64_t *whole = (const int64_t *)crl_find_result(s, name, CARACAL_RESULT_INT);
    const double *real = (const double *)crl_find_result(s, name, CARACAL_RESULT_REAL);
    if (real && fabs(*real) < 9e18) {
        return (int64_t)*real;
    }
    return whole ? *whole : -1;
}

CARACAL_API double caracal_get_real(const caracal_solver *s, const char *name) {
    const int64_t *whole = (const int64_t *)crl_find_result(s, name, CARACAL_RESULT_INT);
    const double *real = (const double *)crl_find_result(s, name, CARACAL_RESULT_REAL);
    if (whole) {
        return (double)*whole;
    }
    return real ? *real : NAN;
}

CARACAL_API const char *caracal_get_text(const caracal_solver *s, const char *name) {
    const char *const *text = (const char *const *)crl_find_result(s, name, CARACAL_RESULT_TEXT);
    return text ? *text : NULL;
}
