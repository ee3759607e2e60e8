/* Making symbolic objects, and counting their owners. */
#include "symbolic.h"

#include "../base/counter.h"

CRL_INTERNAL crl_symbolic *crl_new_symbolic(const crl_memory *mem) {
    crl_symbolic *symbolic = CRL_NEW_ZEROED(mem, crl_symbolic, 1);
    if (symbolic) {
        symbolic->owners = 1;
        symbolic->mem = *mem;
    }
    return symbolic;
}

CRL_INTERNAL crl_symbolic *crl_derive_symbolic(const crl_memory *mem, crl_symbolic *origin) {
    crl_symbolic *made = crl_new_symbolic(mem);
    if (made) {
        made->origin = crl_share_symbolic(origin);
        made->input = origin->input;
        made->request = origin->request;
        made->matching = origin->matching;
        made->factorization = origin->factorization;
    }
    return made;
}

CRL_INTERNAL crl_symbolic *crl_share_symbolic(crl_symbolic *symbolic) {
    if (symbolic) {
        crl_count_up(&symbolic->owners, 1);
    }
    return symbolic;
}

CRL_INTERNAL void crl_drop_symbolic(crl_symbolic *symbolic) {
    while (symbolic && crl_count_up(&symbolic->owners, -1) == 0) {
        crl_memory mem = symbolic->mem;
        crl_symbolic *origin = symbolic->origin;
        if (!origin) {
            crl_input_free(&mem, &symbolic->input);
            crl_free(&mem, symbolic->request.given);
        }
        crl_free(&mem, symbolic->row_of_col);
        crl_analysis_free(&mem, &symbolic->analysis);
        crl_free(&mem, symbolic);
        symbolic = origin;
    }
}

/* `*ordered` takes `row_of_col` over. */
static caracal_status crl_order_matched(crl_context *ctx, crl_symbolic *symbolic,
                                        int32_t *row_of_col, int keeps_whole,
                                        crl_symbolic **ordered) {
    crl_symbolic *made =
        crl_derive_symbolic(&ctx->mem, symbolic->origin ? symbolic->origin : symbolic);
    if (!made) {
        crl_free(&ctx->mem, row_of_col);
        return CARACAL_OUT_OF_MEMORY;
    }
    *ordered = made;
    made->row_of_col = row_of_col;
    crl_input input = crl_own_input(ctx, symbolic);
    crl_order_request request = symbolic->request;
    request.threads = ctx->setup.threads;
    request.progress = &ctx->progress;
    request.keeps_whole = keeps_whole;
    crl_runner runner = crl_runner_of(ctx);
    request.runner = runner.ops ? &runner : NULL;
    CRL_TRY(crl_tell_progress(&ctx->progress, "ordering", 0));
    if (ctx->analyzer) {
        CRL_TRY(ctx->analyzer->analyze(ctx->analyzer->data, &ctx->mem, &input, row_of_col, &request,
                                       &made->analysis, &ctx->message));
    } else {
        CRL_TRY(
            crl_analyze(&ctx->mem, &input, row_of_col, &request, &made->analysis, &ctx->message));
    }
    return crl_tell_progress(&ctx->progress, "planning", 0);
}

/* Stored zeros can give a symmetric matrix a pattern that has blocks, which only LU can use. */
static int crl_suits_symmetry(const crl_symbolic *symbolic, int is_symmetric) {
    return is_symmetric ? symbolic->analysis.blocks.count == 0
                        : !symbolic->is_for_symmetry || symbolic->analysis.has_symmetric_pattern;
}

static caracal_status crl_scale_and_order(crl_context *ctx, crl_symbolic *symbolic,
                                          const caracal_dense *view, int matching,
                                          int factorization, crl_scaling *scaling,
                                          crl_symbolic **ordered) {
    symbolic = crl_unpivoted(symbolic);
    crl_input input = crl_own_input(ctx, symbolic);
    CRL_TRY(crl_scale_by_values(ctx, &input, view, matching, factorization, scaling));
    int32_t *row_of_col = scaling->row_of_col;
    scaling->row_of_col = NULL;
    size_t bytes = (size_t)input.rows.n * sizeof(int32_t);
    int is_symmetric = scaling->symmetry != CARACAL_GENERAL;
    if (symbolic->row_of_col && memcmp(symbolic->row_of_col, row_of_col, bytes) == 0 &&
        crl_suits_symmetry(symbolic, is_symmetric)) {
        crl_free(&ctx->mem, row_of_col);
        *ordered = crl_share_symbolic(symbolic);
        return CARACAL_OK;
    }
    CRL_TRY(crl_order_matched(ctx, symbolic, row_of_col, is_symmetric, ordered));
    (*ordered)->is_for_symmetry = is_symmetric;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_match_and_order(crl_context *ctx, crl_symbolic *symbolic,
                                                const caracal_dense *view, int matching,
                                                crl_scaling *scaling, crl_symbolic **ordered) {
    return crl_scale_and_order(ctx, symbolic, view, matching, CARACAL_FACTORIZATION_LU, scaling,
                               ordered);
}

CRL_INTERNAL caracal_status crl_choose_factorization(crl_context *ctx, crl_symbolic *symbolic,
                                                     const caracal_dense *view, int matching,
                                                     crl_scaling *scaling, crl_symbolic **ordered) {
    int wants_matching =
        symbolic->factorization == CARACAL_FACTORIZATION_AUTO && matching == CARACAL_ON;
    int factorization = wants_matching ? (int)CARACAL_FACTORIZATION_LU : symbolic->factorization;
    return crl_scale_and_order(ctx, symbolic, view, matching, factorization, scaling, ordered);
}

CRL_INTERNAL caracal_status crl_choose_hermitian(crl_context *ctx, crl_symbolic *symbolic,
                                                 const caracal_dense *view, int matching,
                                                 crl_scaling *scaling, crl_symbolic **ordered) {
    return crl_scale_and_order(ctx, symbolic, view, matching, CRL_KNOWN_HERMITIAN, scaling,
                               ordered);
}

CRL_INTERNAL caracal_status crl_choose_plain_scales(crl_context *ctx, crl_symbolic *symbolic,
                                                    const caracal_dense *view, int matching,
                                                    crl_scaling *scaling, crl_symbolic **ordered) {
    (void)matching;
    *ordered = crl_share_symbolic(crl_unpivoted(symbolic));
    return crl_equilibrate_values(ctx, symbolic, view, scaling);
}

CRL_INTERNAL caracal_status crl_order_whole(crl_context *ctx, crl_symbolic *symbolic,
                                            crl_symbolic **ordered) {
    symbolic = crl_unpivoted(symbolic);
    int32_t n = symbolic->input.rows.n;
    int32_t *row_of_col = CRL_NEW(&ctx->mem, int32_t, n);
    if (!row_of_col) {
        return CARACAL_OUT_OF_MEMORY;
    }
    memcpy(row_of_col, symbolic->row_of_col, (size_t)n * sizeof(int32_t));
    return crl_order_matched(ctx, symbolic, row_of_col, 1, ordered);
}

CRL_INTERNAL caracal_status crl_equilibrate_values(crl_context *ctx, const crl_symbolic *symbolic,
                                                   const caracal_dense *view,
                                                   crl_scaling *scaling) {
    crl_input input = crl_own_input(ctx, symbolic);
    caracal_status status =
        crl_scale_by_values(ctx, &input, view, CARACAL_OFF, CARACAL_FACTORIZATION_LU, scaling);
    crl_free(&ctx->mem, scaling->row_of_col);
    scaling->row_of_col = NULL;
    return status;
}
