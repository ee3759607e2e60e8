/* Zero and small pivots of the dense LU. A singular system may still have solutions, and only b can
 * tell. So unless A is plainly singular they are replaced, and each solve's check decides. */
#include "dense.h"

#include "../verdict/pivots.h"

enum { CRL_ENTRIES_A_COPY = CRL_LARGEST_DENSE_BLOCK };
#define CRL_NOISE_EPSILONS 4.0

/* Of a row or a column, of A or of its factors, up to the index `end`. */
static caracal_status crl_total_dense_line(caracal_dense_lu *lu, crl_local_array matrix, int is_row,
                                           int32_t index, int32_t end, crl_line_total *total) {
    const crl_dense_layout *layout = &lu->layout;
    crl_number entries[CRL_ENTRIES_A_COPY];
    int32_t k = index / layout->block;
    int32_t offset = index % layout->block;
    memset(total, 0, sizeof *total);
    for (int32_t other = 0; other < CRL_CEIL_DIV(end, layout->block); other++) {
        int32_t block_row = is_row ? k : other;
        int32_t block_col = is_row ? other : k;
        int32_t member = crl_grid_owner(&layout->grid, block_row, block_col);
        int32_t row = crl_rows_before(layout, member, block_row) + (is_row ? offset : 0);
        int32_t col = crl_cols_before(layout, member, block_col) + (is_row ? 0 : offset);
        int32_t count = CRL_MIN(layout->block, end - other * layout->block);
        crl_local_array line = crl_array_from(layout, matrix, row, col);
        line.ld = is_row ? line.ld : 1;
        CRL_TRY(crl_share_entries(lu, member, line, count, entries));
        for (int32_t i = 0; i < count; i++) {
            crl_add_to_total(total, crl_number_at(layout->type, entries, i));
        }
    }
    return CARACAL_OK;
}

/* Where the pivots of block k lie, on the member that has them. */
static crl_local_array crl_block_diagonal(const crl_dense_layout *layout, int32_t k) {
    int32_t member = crl_grid_owner(&layout->grid, k, k);
    crl_local_array diagonal =
        crl_array_from(layout, crl_buffer_array(layout, CRL_DENSE_FACTORS),
                       crl_rows_before(layout, member, k), crl_cols_before(layout, member, k));
    diagonal.ld++;
    return diagonal;
}

static caracal_status crl_share_pivots(caracal_dense_lu *lu, int32_t k, void *pivots) {
    const crl_dense_layout *layout = &lu->layout;
    return crl_share_entries(lu, crl_grid_owner(&layout->grid, k, k), crl_block_diagonal(layout, k),
                             crl_dense_block_size(layout, k), pivots);
}

/* Of a column of U. */
static caracal_status crl_total_upper_column(caracal_dense_lu *lu, int32_t column,
                                             crl_line_total *total) {
    crl_local_array factors = crl_buffer_array(&lu->layout, CRL_DENSE_FACTORS);
    return crl_total_dense_line(lu, factors, 0, column, column + 1, total);
}

/* The column below a zero pivot is zero too, so the rest of the factors holds for any value in its
 * place. That value must be as small as the rounding errors of its own column. A larger one would
 * ground the system, and hide that it is singular. */
static caracal_status crl_replace_in_block(caracal_dense_lu *lu, int32_t k, int64_t *refused) {
    const crl_dense_layout *layout = &lu->layout;
    int type = layout->type;
    int32_t member = crl_grid_owner(&layout->grid, k, k);
    int32_t count = crl_dense_block_size(layout, k);
    crl_number pivots[CRL_ENTRIES_A_COPY];
    CRL_TRY(crl_share_pivots(lu, k, pivots));
    for (int32_t i = 0; i < count; i++) {
        crl_number pivot = crl_number_at(type, pivots, i);
        if (crl_can_be_pivot(pivot)) {
            continue;
        }
        int32_t column = k * layout->block + i;
        crl_line_total total;
        CRL_TRY(crl_total_upper_column(lu, column, &total));
        if (!crl_number_is_finite(pivot) || total.size == 0) {
            *refused = column;
            return CARACAL_OK;
        }
        crl_number replacement;
        double size = fmax(crl_epsilon(type) * total.size, crl_least_normal(type));
        crl_number_put(type, &replacement, 0, crl_number_of(size, 0));
        crl_local_array place = crl_array_from(layout, crl_block_diagonal(layout, k), 0, i);
        CRL_TRY(crl_dense_agree(
            lu, crl_is_local(&lu->team, member)
                    ? crl_write_array(lu, member, place, &replacement, crl_value_bytes(type))
                    : CARACAL_OK));
    }
    return CARACAL_OK;
}

/* Only a tiny matrix is read whole. A larger one has the sums of its rows at hand, and a column of
 * zeros shows as a zero pivot. */
CRL_INTERNAL caracal_status crl_replace_zero_pivots(caracal_dense_lu *lu, int64_t *column) {
    int32_t n = lu->layout.n;
    crl_line_total total[CRL_SIDES * (int)CRL_BLOCK] = {{{0, 0}, 0}};
    for (int32_t line = 0; n <= CRL_BLOCK && line < CRL_SIDES * n; line++) {
        CRL_TRY(crl_total_dense_line(lu, crl_given_array(&lu->layout), line < n, line % n, n,
                                     &total[line]));
    }
    if (n <= CRL_BLOCK ? crl_plain_cause(total, n, lu->layout.type) != CRL_NO_PLAIN_CAUSE
                       : lu->least_row_sum == 0) {
        return CARACAL_OK;
    }
    int32_t k = (int32_t)(*column / lu->layout.block);
    for (*column = -1; *column < 0 && k < crl_dense_blocks(&lu->layout); k++) {
        CRL_TRY(crl_replace_in_block(lu, k, column));
    }
    return CARACAL_OK;
}

/* Adds random entries of that scaled size to a local member's part of a column of A. */
static caracal_status crl_perturb_share(caracal_dense_lu *lu, int32_t member, int32_t column,
                                        double size, int keeps_zeros) {
    const crl_dense_layout *layout = &lu->layout;
    int type = layout->type;
    int32_t rows = crl_rows_from(layout, member, 0);
    int32_t col = crl_cols_before(layout, member, column / layout->block) + column % layout->block;
    crl_local_array sums = crl_buffer_array(layout, CRL_DENSE_SUMS);
    crl_number entries[CRL_ENTRIES_A_COPY];
    double sum[CRL_ENTRIES_A_COPY];
    uint64_t seed =
        ((uint64_t)column * CARACAL_MOST_DEVICES + (uint64_t)member) * 0x9e3779b97f4a7c15U;
    for (int32_t first = 0; first < rows; first += CRL_ENTRIES_A_COPY) {
        int32_t count = CRL_MIN(rows - first, (int32_t)CRL_ENTRIES_A_COPY);
        size_t bytes = (size_t)count * crl_value_bytes(type);
        crl_local_array place = crl_array_from(layout, crl_given_array(layout), first, col);
        CRL_TRY(crl_read_array(lu, member, sums, sum, (size_t)count * sizeof *sum));
        CRL_TRY(crl_read_array(lu, member, place, entries, bytes));
        for (int32_t i = 0; i < count; i++) {
            double share = ldexp(crl_random(&seed), -31) - 1;
            crl_number entry = crl_number_at(type, entries, i);
            crl_number noise = crl_number_of(share * size / crl_dense_row_scale(sum[i]), 0);
            if (!keeps_zeros || crl_number_size(entry) != 0) {
                crl_number_put(type, entries, i, crl_number_sum(entry, noise));
            }
        }
        CRL_TRY(crl_write_array(lu, member, place, entries, bytes));
        sums.offset += (int64_t)sizeof sum;
    }
    return CARACAL_OK;
}

/* Whether a column of A is a floating node's: its diagonal entry balances all the others. */
static caracal_status crl_find_floating_column(caracal_dense_lu *lu, int32_t column, int *floats) {
    const crl_dense_layout *layout = &lu->layout;
    const int32_t ends[] = {column, column + 1, layout->n};
    crl_line_total total[CRL_COUNT_OF(ends)];
    for (int i = 0; i < CRL_COUNT_OF(ends); i++) {
        CRL_TRY(crl_total_dense_line(lu, crl_given_array(layout), 0, column, ends[i], &total[i]));
    }
    double diagonal = total[1].size - total[0].size;
    *floats = crl_sums_to_zero(&total[2], layout->type) && diagonal > total[2].size / 3;
    return CARACAL_OK;
}

/* By a few roundings, unless its pivot is small only because the whole column is. A floating part
 * keeps its zeros, or the loads of another would reach it and hide its imbalance. */
static caracal_status crl_perturb_column(caracal_dense_lu *lu, int32_t column, double pivot) {
    const crl_dense_layout *layout = &lu->layout;
    crl_line_total total;
    CRL_TRY(crl_total_upper_column(lu, column, &total));
    if (pivot >= crl_small_pivot(layout->type) * total.size) {
        return CARACAL_OK;
    }
    double size = CRL_NOISE_EPSILONS * crl_epsilon(layout->type) * total.size;
    int floats = 0;
    CRL_TRY(crl_find_floating_column(lu, column, &floats));
    caracal_status status = CARACAL_OK;
    for (int32_t i = 0; i < layout->grid.rows && status == CARACAL_OK; i++) {
        int32_t member = crl_grid_owner(&layout->grid, i, column / layout->block);
        if (crl_is_local(&lu->team, member)) {
            status = crl_perturb_share(lu, member, column, size, floats);
        }
    }
    return crl_dense_agree(lu, status);
}

CRL_INTERNAL caracal_status crl_visit_small_pivots(caracal_dense_lu *lu, int perturbs,
                                                   int32_t *count) {
    const crl_dense_layout *layout = &lu->layout;
    crl_number pivots[CRL_ENTRIES_A_COPY];
    *count = 0;
    for (int32_t k = 0; k < crl_dense_blocks(layout); k++) {
        CRL_TRY(crl_share_pivots(lu, k, pivots));
        for (int32_t i = 0; i < crl_dense_block_size(layout, k); i++) {
            double size = crl_number_size(crl_number_at(layout->type, pivots, i));
            if (size < crl_small_pivot(layout->type)) {
                ++*count;
                CRL_TRY(perturbs ? crl_perturb_column(lu, k * layout->block + i, size)
                                 : CARACAL_OK);
            }
        }
    }
    return CARACAL_OK;
}
