/* Choosing the factors' symmetry, the matching and the scales, on the device or on the host. */
#include "symbolic.h"

#include "../analysis/parallel/parallel.h"
#include "../input/symmetry.h"

/* An asynchronous call cannot plan anew when later values lose a symmetry, so by default it goes by
 * the view alone. */
static int crl_looks_for_symmetry(const crl_context *ctx, const crl_input *input,
                                  int factorization) {
    return !crl_declares_symmetry(input) &&
           (factorization >= CARACAL_FACTORIZATION_LDL ||
            (factorization == CARACAL_FACTORIZATION_AUTO && !crl_is_asynchronous(ctx)));
}

/* The symmetry that the factors are to use where none is looked for. */
static int crl_known_symmetry(const crl_input *input, int factorization) {
    if (factorization == CRL_KNOWN_HERMITIAN) {
        return CARACAL_HERMITIAN;
    }
    return factorization != CARACAL_FACTORIZATION_LU && crl_declares_symmetry(input)
               ? input->symmetry
               : (int)CARACAL_GENERAL;
}

static int crl_suits_factorization(int symmetry, int type, int factorization) {
    if (factorization == CARACAL_FACTORIZATION_CHOLESKY) {
        return crl_symmetry_for(symmetry, type) == CARACAL_HERMITIAN;
    }
    return factorization != CARACAL_FACTORIZATION_LDL || symmetry != CARACAL_GENERAL;
}

/* For values on the host. */
static caracal_status crl_choose_symmetry(crl_context *ctx, const crl_input *input, int type,
                                          const void *values, int factorization, int *symmetry) {
    *symmetry = crl_looks_for_symmetry(ctx, input, factorization)
                    ? crl_find_symmetry(input, type, values)
                    : crl_known_symmetry(input, factorization);
    if (crl_suits_factorization(*symmetry, type, factorization)) {
        return CARACAL_OK;
    }
    return crl_refuse_asymmetry(input, type, values,
                                factorization == CARACAL_FACTORIZATION_CHOLESKY, &ctx->message);
}

static caracal_status crl_scale_for(crl_context *ctx, const crl_input *input, double *magnitude,
                                    int matching, int symmetry, crl_scaling *scaling) {
    return symmetry == CARACAL_GENERAL
               ? crl_choose_scaling(&ctx->mem, input, magnitude, matching, scaling, &ctx->message)
               : crl_choose_symmetric_scaling(&ctx->mem, input, magnitude, matching, symmetry,
                                              scaling, &ctx->message);
}

static caracal_status crl_scale_on_host(crl_context *ctx, const crl_input *input,
                                        const caracal_dense *view, int matching, int factorization,
                                        crl_scaling *scaling) {
    const crl_memory *mem = &ctx->mem;
    const void *values = view->values;
    int symmetry = crl_known_symmetry(input, factorization);
    if (!values) {
        return crl_scale_for(ctx, input, NULL, matching, symmetry, scaling);
    }
    void *copy = NULL;
    size_t bytes = (size_t)input->given_entries * crl_value_bytes(view->type);
    caracal_status status = crl_bring_to_host(ctx, &values, view->memory, bytes, &copy);
    caracal_status refusal =
        status == CARACAL_OK
            ? crl_choose_symmetry(ctx, input, view->type, values, factorization, &symmetry)
            : status;
    /* A copy that has a double for each entry can turn into the magnitudes. */
    int is_in_place = copy && view->type == CARACAL_DOUBLE && !input->sources.source;
    double *magnitude =
        is_in_place ? (double *)copy : CRL_NEW(mem, double, input->rows.start[input->rows.n]);
    if (status == CARACAL_OK) {
        status = magnitude
                     ? crl_input_magnitudes(input, view->type, values, magnitude, &ctx->message)
                     : CARACAL_OUT_OF_MEMORY;
    }
    crl_free(mem, is_in_place ? NULL : copy);
    status = status == CARACAL_OK ? refusal : status; /* a NaN is a likelier cause */
    if (status == CARACAL_OK) {
        status = crl_scale_for(ctx, input, magnitude, matching, symmetry, scaling);
    }
    crl_free(mem, magnitude);
    return status;
}

/* CARACAL_UNSUPPORTED leaves the values to the host, which also finds the words for any fault. */
static caracal_status crl_scale_by_runner(crl_context *ctx, crl_runner *runner,
                                          const crl_input *input, const caracal_dense *view,
                                          int matching, int factorization, crl_scaling *scaling) {
    int is_in_reach = 0;
    int symmetry = CARACAL_GENERAL;
    crl_value_job job;
    CRL_TRY(crl_is_in_reach(ctx, view->values, view->memory, &is_in_reach));
    CRL_TRY(
        crl_measure_values(runner, input, view->type, view->values, is_in_reach, &job, &symmetry));
    if (!crl_looks_for_symmetry(ctx, input, factorization)) {
        symmetry = crl_known_symmetry(input, factorization);
    }
    if (!crl_suits_factorization(symmetry, view->type, factorization)) {
        return CARACAL_UNSUPPORTED;
    }
    CRL_TRY(crl_scale_on_device(&ctx->mem, runner, input, &job, matching, symmetry, scaling));
    return crl_keep_diagonal(&ctx->mem, input, scaling, &ctx->message);
}

CRL_INTERNAL caracal_status crl_scale_by_values(crl_context *ctx, const crl_input *input,
                                                const caracal_dense *view, int matching,
                                                int factorization, crl_scaling *scaling) {
    CRL_TRY(crl_tell_progress(&ctx->progress, "matching", 0));
    caracal_status status = CARACAL_UNSUPPORTED;
    crl_runner runner = crl_runner_of(ctx);
    if (runner.ops && view->values && crl_suits_device(input->rows.n, crl_entries_of(input)) &&
        matching < CRL_MATCHING_FOR_SCALES) {
        status = crl_scale_by_runner(ctx, &runner, input, view, matching, factorization, scaling);
        crl_close_stack(&runner);
    }
    return status == CARACAL_UNSUPPORTED
               ? crl_scale_on_host(ctx, input, view, matching, factorization, scaling)
               : status;
}
