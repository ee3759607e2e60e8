/* What the calls that look into the factors share: caracal_condition, caracal_pivot_growth,
 * caracal_determinant and caracal_export_factors. */
#ifndef CRL_INSPECT_H
#define CRL_INSPECT_H

#include "solver.h"

/* ---- inspect.c ---- */

typedef caracal_status (*crl_inspection)(caracal_solver *s, void *answer);

/* A whole public call. The inspection finds factors whose pivots have been seen to, and a solver
 * that blocks and checks its solutions. A NULL answer is refused. */
CRL_INTERNAL caracal_status crl_inspect(caracal_solver *s, crl_inspection inspection, void *answer);

/* Raises or adds to column[j] the absolute values in column j of the matrix in pivot order. */
enum { CRL_COLUMN_SUMS, CRL_SCALED_COLUMN_MAXIMA };
CRL_INTERNAL caracal_status crl_measure_columns(caracal_solver *s, int measure, double *column);

/* ---- store.c: the only readers of the executor's store ---- */

/* Copies the front's 2 side_step values, from front->inverse on. */
CRL_INTERNAL caracal_status crl_read_front_factors(caracal_solver *s, const crl_front *front,
                                                   void *host);
/* Copies the n values on the diagonals of side U's inverses. */
CRL_INTERNAL caracal_status crl_read_inverse_pivots(caracal_solver *s, void *host);

/* ---- entries.c: the executor's factors and the host's, in one form ---- */

/* Step k eliminates column line[CRL_U][k] by row line[CRL_L][k], both in pivot order. */
typedef struct crl_elimination_steps {
    int is_on_host;
    int32_t *line[CRL_SIDES];
    int32_t *step_of[CRL_SIDES]; /* the inverses of those */
} crl_elimination_steps;

/* Free the steps even after a failure. */
CRL_INTERNAL caracal_status crl_read_steps(caracal_solver *s, int is_on_host,
                                           crl_elimination_steps *steps);
CRL_INTERNAL void crl_steps_free(const crl_memory *mem, crl_elimination_steps *steps);

/* Rows and columns count in steps. */
typedef void (*crl_entry_visitor)(void *context, int side, int32_t row, int32_t col,
                                  crl_number value);

/* Visits each entry of L and U that is not zero, their diagonals too. */
CRL_INTERNAL caracal_status crl_visit_entries(caracal_solver *s, const crl_elimination_steps *steps,
                                              crl_entry_visitor visit, void *context);

/* ---- trust.c ---- */

/* Replaces the single factors of mixed precision by double ones. */
CRL_INTERNAL caracal_status crl_need_full_precision(caracal_solver *s);

/* Measures the backward error of the executor's factors. */
typedef caracal_status (*crl_probe)(caracal_solver *s, void *context, double *error);

/* Chooses factors whose product is the scaled matrix: the executor's, with their correction if that
 * is allowed, or else the host's. CARACAL_INACCURATE, with a message, chooses the executor's for
 * lack of better ones. */
CRL_INTERNAL caracal_status crl_choose_factors(caracal_solver *s, int allows_correction,
                                               crl_probe probe, void *context, int *is_on_host);
/* A probe without a context: a solve without refinement. */
CRL_INTERNAL caracal_status crl_probe_by_solving(caracal_solver *s, void *unused, double *error);
/* The backward error of exported factors, by L U v for a random v. */
CRL_INTERNAL caracal_status crl_probe_by_multiplying(caracal_solver *s,
                                                     const crl_elimination_steps *steps,
                                                     const caracal_factors *factors, double *error);

#endif
