/* Reading the factors on the host. */
#ifndef CRL_ENTRIES_H
#define CRL_ENTRIES_H

#include "factors.h"

/* ---- entries.c and symmetric_entries.c: the only readers of the store ---- */

/* Copies values of a front's factors, from an offset on. */
CRL_INTERNAL caracal_status crl_read_store(crl_context *ctx, const crl_factors *f,
                                           const crl_front *front, int64_t offset, int64_t values,
                                           void *host);

/* Step k eliminates column line[CRL_U][k] by row line[CRL_L][k], both in pivot order. */
typedef struct crl_elimination_steps {
    int32_t *line[CRL_SIDES];
    int32_t *step_of[CRL_SIDES]; /* the inverses of those */
} crl_elimination_steps;

/* Free the steps even after a failure. */
CRL_INTERNAL caracal_status crl_read_steps(crl_context *ctx, const crl_factors *f,
                                           crl_elimination_steps *steps);
CRL_INTERNAL void crl_steps_free(const crl_memory *mem, crl_elimination_steps *steps);

/* Rows and columns count in steps. */
typedef void (*crl_entry_visitor)(void *context, int side, int32_t row, int32_t col,
                                  crl_number value);

/* crl_read_steps for the L and U that are visited. A symmetric plan has other steps for those. */
CRL_INTERNAL caracal_status crl_read_visited_steps(crl_context *ctx, const crl_factors *f,
                                                   crl_elimination_steps *steps);
/* Visits each entry of L and U that is not zero, their diagonals too. */
CRL_INTERNAL caracal_status crl_visit_entries(crl_context *ctx, const crl_factors *f,
                                              const crl_elimination_steps *steps,
                                              crl_entry_visitor visit, void *context);
/* The same for a symmetric plan. Without a visitor, it fills in the steps' rows. */
CRL_INTERNAL caracal_status crl_walk_symmetric(crl_context *ctx, const crl_factors *f,
                                               const crl_elimination_steps *steps,
                                               crl_entry_visitor visit, void *context);
/* Copies n values of the factors' type: D, or else the diagonals of side U's inverses. */
CRL_INTERNAL caracal_status crl_read_diagonal(crl_context *ctx, const crl_factors *f, void *host);

/* ---- measure.c ---- */

/* Raises largest[j] to the absolute values in column j of the scaled matrix in pivot order. */
CRL_INTERNAL caracal_status crl_measure_columns(crl_context *ctx, const crl_factors *f,
                                                double *largest);
/* Of factors beside the scaled matrix, and beside A once they have been unscaled. */
typedef struct crl_factor_errors {
    double scaled;
    double unscaled;
} crl_factor_errors;

/* The backward errors of exported factors, by L U v for a random v. */
CRL_INTERNAL caracal_status crl_error_by_multiplying(crl_context *ctx, const crl_factors *f,
                                                     const crl_elimination_steps *steps,
                                                     const caracal_factors *factors,
                                                     crl_factor_errors *errors);

/* ---- random_solves.c ---- */

/* The backward error of the executor's factors, by a solve without refinement. */
CRL_INTERNAL caracal_status crl_error_by_solving(crl_context *ctx, const crl_factors *f,
                                                 void *unused, double *error);
/* Rounding errors alone would hardly shrink an error by this much, step after step. */
#define CRL_SURE_SHRINKING 0.125
/* Whether refinement with the factors converges, for the scaled matrix plus shift I. Each step but
 * the first may leave that share of the error. There is an answer for each member in hand. */
CRL_INTERNAL caracal_status crl_test_convergence(crl_context *ctx, const crl_factors *f,
                                                 double shift, double most_left, int *converges);
/* For factors of the scaled matrix plus a small shift: whether all eigenvalues that refinement
 * leaves more than that share of are exactly zero. */
CRL_INTERNAL caracal_status crl_test_zeros(crl_context *ctx, const crl_factors *f, double most_left,
                                           int *are_zero);

#endif
