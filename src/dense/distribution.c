/* The public calls that tell a rank which rows and columns are its own. */
#include "layout.h"

enum { CRL_DOWN, CRL_ACROSS };

/* Returns whether the distribution has that rank. */
static int crl_axis_of_rank(const caracal_distribution *d, int rank, int direction,
                            crl_cyclic *axis) {
    if (!d || d->n < 0 || d->block < 1 || d->grid_rows < 1 || d->grid_cols < 1 || rank < 0 ||
        rank / d->grid_cols >= d->grid_rows) {
        return 0;
    }
    crl_dense_layout layout = {{d->grid_rows, d->grid_cols}, 0, d->block, 0, 0};
    *axis = direction == CRL_DOWN ? crl_dense_row_axis(&layout, rank)
                                  : crl_dense_col_axis(&layout, rank);
    return 1;
}

static int64_t crl_local_count(const caracal_distribution *d, int rank, int direction) {
    crl_cyclic axis;
    return crl_axis_of_rank(d, rank, direction, &axis) ? crl_cyclic_count(axis, d->n) : -1;
}

static int64_t crl_global_index(const caracal_distribution *d, int rank, int direction,
                                int64_t local) {
    crl_cyclic axis;
    int exists = crl_axis_of_rank(d, rank, direction, &axis) && local >= 0 &&
                 local < crl_cyclic_count(axis, d->n);
    return exists ? crl_cyclic_index(axis, local) : -1;
}

CARACAL_API int64_t caracal_local_rows(const caracal_distribution *d, int rank) {
    return crl_local_count(d, rank, CRL_DOWN);
}

CARACAL_API int64_t caracal_local_cols(const caracal_distribution *d, int rank) {
    return crl_local_count(d, rank, CRL_ACROSS);
}

CARACAL_API int64_t caracal_global_row(const caracal_distribution *d, int rank, int64_t i) {
    return crl_global_index(d, rank, CRL_DOWN, i);
}

CARACAL_API int64_t caracal_global_col(const caracal_distribution *d, int rank, int64_t j) {
    return crl_global_index(d, rank, CRL_ACROSS, j);
}
