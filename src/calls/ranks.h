/* What the public calls need among ranks. Each rank checks its own share of the arguments, and the
 * lead gathers them in host memory. It then makes the ordinary call, while the others serve it. */
#ifndef CRL_RANKS_H
#define CRL_RANKS_H

#include "../factors/factors.h"

/* Where each rank's rows and entries start: one allocation, or NULL without ranks. */
typedef struct crl_shares {
    int64_t *first_row;
    int64_t *first_entry;
} crl_shares;

/* All are collective. `status` is that of this rank's own checks. */
typedef struct crl_rank_calls {
    /* Fills in the shares, and makes `whole` the lead's view of all entries. Free its rows, columns
     * and values in any case. */
    caracal_status (*gather_matrix)(crl_context *ctx, const caracal_matrix *A, crl_shares *shares,
                                    caracal_matrix *whole);
    /* These two give a view of packed columns in host memory, which on the lead has all ranks'
     * rows. Free its values in any case. */
    caracal_status (*gather_values)(crl_context *ctx, const crl_shares *shares,
                                    caracal_status status, const caracal_dense *own,
                                    caracal_dense *all);
    caracal_status (*gather_b)(crl_context *ctx, const crl_shares *shares, caracal_status status,
                               int op, const caracal_dense *own, caracal_dense *all);
    caracal_status (*scatter_x)(crl_context *ctx, const crl_shares *shares,
                                const caracal_dense *all, const caracal_dense *own);
    /* The other ranks carry out the lead's commands until it calls this too, and get its ending. */
    caracal_status (*serve)(crl_context *ctx, crl_factors *f, void *ending, size_t bytes);
} crl_rank_calls;

/* src/scale_out/driver defines it, or else src/core_only, where no context has ranks. */
CRL_INTERNAL const crl_rank_calls *crl_ranks(void);

#endif
