/* The public calls that tell a rank which rows and columns are its own. */
#include "layout.h"

enum { CRL_DOWN, CRL_ACROSS };

/* The rank's number of rows or columns, or -1 if the distribution has no such rank. */
static int64_t crl_count_along(const caracal_distribution *d, int rank, int direction,
                               crl_cyclic *axis) {
    if (!d || d->n < 0 || d->block < 1 || d->grid_rows < 1 || d->grid_cols < 1 || rank < 0 ||
        rank / d->grid_cols >= d->grid_rows) {
        return -1;
    }
    crl_dense_layout layout = {{d->grid_rows, d->grid_cols}, 0, d->block, 0, 0};
    *axis = direction == CRL_DOWN ? crl_dense_row_axis(&layout, rank)
                                  : crl_dense_col_axis(&layout, rank);
    return crl_cyclic_count(*axis, d->n);
}

static int64_t crl_global_index(const caracal_distribution *d, int rank, int direction,
                                int64_t local) {
    crl_cyclic axis;
    int exists = local >= 0 && local < crl_count_along(d, rank, direction, &axis);
    return exists ? crl_cyclic_index(axis, local) : -1;
}

CARACAL_API int64_t caracal_local_rows(const caracal_distribution *d, int rank) {
    crl_cyclic axis;
    return crl_count_along(d, rank, CRL_DOWN, &axis);
}

CARACAL_API int64_t caracal_local_cols(const caracal_distribution *d, int rank) {
    crl_cyclic axis;
    return crl_count_along(d, rank, CRL_ACROSS, &axis);
}

CARACAL_API int64_t caracal_global_row(const caracal_distribution *d, int rank, int64_t i) {
    return crl_global_index(d, rank, CRL_DOWN, i);
}

CARACAL_API int64_t caracal_global_col(const caracal_distribution *d, int rank, int64_t j) {
    return crl_global_index(d, rank, CRL_ACROSS, j);
}
