/* The symbolic object: all that is known of a matrix before its values are factored.
 *
 * Nobody changes one once it is in use, so clones share it between threads by counting its owners.
 * The first of a matrix holds only the pattern. Ordering makes another, which borrows that, and a
 * search for pivots makes a third from the second. */
#ifndef CRL_SYMBOLIC_H
#define CRL_SYMBOLIC_H

#include "../analysis/analysis.h"
#include "../analysis/scaling.h"
#include "../context/context.h"

typedef struct crl_symbolic {
    int64_t owners;
    crl_memory mem;              /* which its arrays came from */
    struct crl_symbolic *origin; /* lends `input` and request.given; NULL if this one owns them */
    crl_input input;
    crl_order_request request; /* this and the next two are the options of the analysis */
    int matching;
    int factorization;

    /* These are zero until it has been ordered. */
    int32_t *row_of_col; /* the matching that it was ordered for */
    crl_analysis analysis;
    int is_for_symmetry; /* it was ordered for symmetric factors, which rule out blocks */
    int is_pivoted;      /* then its origin is the one that the ordering made */
    int64_t delayed_pivots;
} crl_symbolic;

static inline crl_symbolic *crl_unpivoted(crl_symbolic *symbolic) {
    return symbolic->is_pivoted ? symbolic->origin : symbolic;
}

static inline const crl_blocks *crl_blocks_of(crl_symbolic *symbolic) {
    return &crl_unpivoted(symbolic)->analysis.blocks;
}

/* A clone has threads of its own, and a call may have the pattern on the device. */
static inline crl_input crl_own_input(const crl_context *ctx, const crl_symbolic *symbolic) {
    crl_input input = symbolic->input;
    input.threads = ctx->setup.threads;
    input.index_on_device = ctx->index_on_device;
    return input;
}

/* ---- scales.c ---- */

/* Stands in for the option "factorization" where the values need no test. */
enum { CRL_KNOWN_HERMITIAN = -1 };

/* `matching` and `factorization` are the options. Free the scaling even after a failure. */
CRL_INTERNAL caracal_status crl_scale_by_values(crl_context *ctx, const crl_input *input,
                                                const caracal_dense *view, int matching,
                                                int factorization, crl_scaling *scaling);

/* ---- symbolic.c ---- */

/* An empty one with one owner, or NULL. */
CRL_INTERNAL crl_symbolic *crl_new_symbolic(const crl_memory *mem);
/* One that borrows the pattern of `origin`, and is not yet ordered. */
CRL_INTERNAL crl_symbolic *crl_derive_symbolic(const crl_memory *mem, crl_symbolic *origin);
/* These add and drop an owner, and accept NULL. The last to drop it frees it. */
CRL_INTERNAL crl_symbolic *crl_share_symbolic(crl_symbolic *symbolic);
CRL_INTERNAL void crl_drop_symbolic(crl_symbolic *symbolic);

/* Matches and scales by the view's values, which may be NULL; `matching` is the option. `*ordered`
 * becomes a symbolic object for that matching, which is the unpivoted one where that has the same.
 * It keeps scaling->row_of_col. Free the scaling and drop `*ordered` even after a failure. */
CRL_INTERNAL caracal_status crl_match_and_order(crl_context *ctx, crl_symbolic *symbolic,
                                                const caracal_dense *view, int matching,
                                                crl_scaling *scaling, crl_symbolic **ordered);
/* The same, but for symmetric factors if the options and the values allow them. */
CRL_INTERNAL caracal_status crl_choose_factorization(crl_context *ctx, crl_symbolic *symbolic,
                                                     const caracal_dense *view, int matching,
                                                     crl_scaling *scaling, crl_symbolic **ordered);
/* The same for values that are known to be Hermitian, whatever the options and the view say. */
CRL_INTERNAL caracal_status crl_choose_hermitian(crl_context *ctx, crl_symbolic *symbolic,
                                                 const caracal_dense *view, int matching,
                                                 crl_scaling *scaling, crl_symbolic **ordered);
/* The same for LU with the present matching and order, but with crl_equilibrate_values's scales. */
CRL_INTERNAL caracal_status crl_choose_plain_scales(crl_context *ctx, crl_symbolic *symbolic,
                                                    const caracal_dense *view, int matching,
                                                    crl_scaling *scaling, crl_symbolic **ordered);
/* Scales without regard to any matching. Free the scaling even after a failure. */
CRL_INTERNAL caracal_status crl_equilibrate_values(crl_context *ctx, const crl_symbolic *symbolic,
                                                   const caracal_dense *view, crl_scaling *scaling);
/* Orders again for the matching of `symbolic`, but without blocks. */
CRL_INTERNAL caracal_status crl_order_whole(crl_context *ctx, crl_symbolic *symbolic,
                                            crl_symbolic **ordered);

#endif
