/* Choosing which row each column pivots on, and how the columns are scaled.
 * Rows are scaled anew by every factorization, each to a largest entry near 1. In a symmetric one
 * the columns follow them. */
#ifndef CRL_SCALING_H
#define CRL_SCALING_H

#include "../input/input.h"

typedef struct crl_scaling {
    int32_t *row_of_col;
    double *col_scale; /* powers of two, so that scaling is exact */
    int is_matched;    /* row_of_col comes from a matching, which may still be the diagonal */
    int is_tentative;  /* a matching was skipped, which no factorization has yet proved safe */
    int symmetry;      /* that the scales keep, and the factors are to use; or CARACAL_GENERAL */
    int has_gaps;      /* the pattern lacks a diagonal entry, as a constraint's row does */
} crl_scaling;

/* Like CARACAL_AUTO, for a caller that can come back for a matching if the diagonal fails. */
enum { CRL_MATCHING_ON_DEMAND = CARACAL_OFF + 1 };
/* For symmetric factors, which then start from crl_balance_symmetric. The first goes on to a
 * matching's scales, but leaves its rows in place. */
enum { CRL_MATCHING_FOR_SCALES = CRL_MATCHING_ON_DEMAND + 1, CRL_BALANCING_FOR_SCALES };

/* `matching` is that, CARACAL_AUTO, CARACAL_ON or CARACAL_OFF. Without magnitudes, only the pattern
 * is matched. Zero values are left for the factorization to judge, since later ones may differ.
 * Free the result even after a failure. */
CRL_INTERNAL caracal_status crl_choose_scaling(const crl_memory *mem, const crl_input *input,
                                               const double *magnitude, int matching,
                                               crl_scaling *scaling, crl_message *message);
/* The same for factors with that symmetry, which move no rows. Of `matching`, only
 * CRL_MATCHING_FOR_SCALES and CRL_BALANCING_FOR_SCALES have an effect. They scale `magnitude`. */
CRL_INTERNAL caracal_status crl_choose_symmetric_scaling(const crl_memory *mem,
                                                         const crl_input *input, double *magnitude,
                                                         int matching, int symmetry,
                                                         crl_scaling *scaling,
                                                         crl_message *message);
/* Gives row_of_col to a scaling that moves no rows, and has the rest. */
CRL_INTERNAL caracal_status crl_keep_diagonal(const crl_memory *mem, const crl_input *input,
                                              crl_scaling *scaling, crl_message *message);
/* Copies a scaling of n columns whose matching has gone to its symbolic object. */
CRL_INTERNAL caracal_status crl_copy_scaling(const crl_memory *mem, int32_t n,
                                             const crl_scaling *scaling, crl_scaling *copy);
CRL_INTERNAL void crl_scaling_free(const crl_memory *mem, crl_scaling *scaling);

#endif
