/* Reading the factors on the host. */
#ifndef CRL_ENTRIES_H
#define CRL_ENTRIES_H

#include "factors.h"

/* ---- entries.c: the only reader of the store ---- */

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

/* Visits each entry of L and U that is not zero, their diagonals too. */
CRL_INTERNAL caracal_status crl_visit_entries(crl_context *ctx, const crl_factors *f,
                                              const crl_elimination_steps *steps,
                                              crl_entry_visitor visit, void *context);
/* Copies the n values on the diagonals of side U's inverses, in the factors' type. */
CRL_INTERNAL caracal_status crl_read_inverse_pivots(crl_context *ctx, const crl_factors *f,
                                                    void *host);

/* ---- measure.c ---- */

/* Raises or adds to column[j] the absolute values in column j of the matrix in pivot order. */
enum { CRL_COLUMN_SUMS, CRL_SCALED_COLUMN_MAXIMA };
CRL_INTERNAL caracal_status crl_measure_columns(crl_context *ctx, const crl_factors *f, int measure,
                                                double *column);
/* The backward error of the executor's factors, by a solve without refinement. */
CRL_INTERNAL caracal_status crl_error_by_solving(crl_context *ctx, const crl_factors *f,
                                                 void *unused, double *error);
/* The backward error of exported factors, by L U v for a random v. */
CRL_INTERNAL caracal_status crl_error_by_multiplying(crl_context *ctx, const crl_factors *f,
                                                     const crl_elimination_steps *steps,
                                                     const caracal_factors *factors, double *error);

#endif
