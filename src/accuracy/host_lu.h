/* Sparse LU with true partial pivoting, on the host: the ladder's last step. */
#ifndef CRL_HOST_LU_H
#define CRL_HOST_LU_H

#include "../analysis/system.h"
#include "../base/number.h"
#include "../base/progress.h"

/* A triangular factor by columns, without its diagonal. */
typedef struct crl_triangle {
    int64_t *start; /* [n + 1] */
    int32_t *row;
    void *value;
    int64_t row_room;
    int64_t value_room;
} crl_triangle;

/* Step k eliminates column line[CRL_U][k] by row line[CRL_L][k]. The triangles count in steps. */
typedef struct crl_host_lu {
    int32_t n;
    int type; /* of the triangles: double precision, whatever the matrix's */
    int32_t *line[CRL_SIDES];
    crl_triangle triangle[CRL_SIDES];
    crl_number *pivot;
    crl_number *work;
    double smallest_pivot;
    int32_t failed_column;
} crl_host_lu;

/* Factors the matrix whose values, of the given type, go with the system's rows; the system must
 * have its columns too. Free the result even after a failure. Returns
 *   CARACAL_SINGULAR     when failed_column has no pivot but zero;
 *   CARACAL_UNSUPPORTED  when it would take more than `most_flops`. */
CRL_INTERNAL caracal_status crl_host_lu_factor(const crl_memory *mem, const crl_system *system,
                                               int type, const void *values, double most_flops,
                                               crl_progress *progress, crl_host_lu *lu);
/* Solves in place with the matrix (side CRL_L) or its transpose, for x[0], x[stride], ... */
CRL_INTERNAL void crl_host_lu_solve(const crl_host_lu *lu, int side, int type, void *x,
                                    int64_t stride);
CRL_INTERNAL void crl_host_lu_free(const crl_memory *mem, crl_host_lu *lu);

#endif
