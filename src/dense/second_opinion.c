/* The sparse solver's opinion on a right-hand side of a singular system. Pins, weights and links
 * can find a moderate x where the dense factors show none, and tell a load that misses the null
 * vectors from one of slight weight. They work on the host, so only a matrix with few entries gets
 * them. The first member asks for all. */
#include "dense.h"

#include "../verdict/iterates.h"

/* These bound the time to read A back, the host's memory, and the time to factor there. */
enum { CRL_MOST_ROWS_FOR_OPINION = 8192, CRL_MOST_ENTRIES_A_ROW = 64 };
#define CRL_MOST_FLOPS_FOR_OPINION 1e10

/* The sparse solver takes a zero pivot in a tiny matrix for a mistake, and then has no opinion. So
 * its matrix is filled up with rows of the identity. */
static int32_t crl_rows_for_opinion(const caracal_dense_lu *lu) {
    return CRL_MAX(lu->layout.n, CRL_BLOCK + 1);
}

/* Two columns on the host: a whole one, and one member's rows of it. */
typedef struct crl_host_column {
    void *whole;
    void *share;
} crl_host_column;

/* Gives all ranks a column that the members of one column of the grid have. */
static caracal_status crl_gather_column(caracal_dense_lu *lu, int32_t grid_col,
                                        crl_local_array array, const crl_host_column *column) {
    const crl_dense_layout *layout = &lu->layout;
    array.ld = 1;
    for (int32_t grid_row = 0; grid_row < layout->grid.rows; grid_row++) {
        int32_t member = crl_grid_owner(&layout->grid, grid_row, grid_col);
        int32_t rows = crl_rows_from(layout, member, 0);
        CRL_TRY(rows > 0 ? crl_share_entries(lu, member, array, rows, column->share) : CARACAL_OK);
        for (int32_t i = 0; i < rows; i++) {
            int64_t row = crl_cyclic_index(crl_dense_row_axis(layout, member), i);
            crl_number_put(layout->type, column->whole, row,
                           crl_number_at(layout->type, column->share, i));
        }
    }
    return CARACAL_OK;
}

/* Each member that delivers x takes its rows of the column. */
static caracal_status crl_deal_column(caracal_dense_lu *lu, crl_local_array array,
                                      const crl_host_column *column) {
    const crl_dense_layout *layout = &lu->layout;
    size_t size = crl_value_bytes(layout->type);
    for (int32_t member = lu->team.first_local; member < crl_locals_end(lu); member++) {
        int32_t rows = crl_rows_from(layout, member, 0);
        for (int32_t i = 0; i < rows; i++) {
            int64_t row = crl_cyclic_index(crl_dense_row_axis(layout, member), i);
            crl_number_put(layout->type, column->share, i,
                           crl_number_at(layout->type, column->whole, row));
        }
        CRL_TRY(rows > 0 ? crl_write_array(lu, member, array, column->share, (size_t)rows * size)
                         : CARACAL_OK);
    }
    return CARACAL_OK;
}

/* ---- A's entries that are not zero ---- */

typedef struct crl_sparse_copy {
    int *col_start;
    int *row;
    void *values;
    int has_fitted;
} crl_sparse_copy;

static void crl_append_column(const crl_dense_layout *layout, int32_t j, const void *column,
                              crl_sparse_copy *copy) {
    int end = copy->col_start[j];
    for (int32_t i = 0; i < layout->n && copy->has_fitted; i++) {
        crl_number entry = crl_number_at(layout->type, column, i);
        if (crl_number_size(entry) == 0) {
            continue;
        }
        copy->has_fitted = end < CRL_MOST_ENTRIES_A_ROW * layout->n;
        if (copy->has_fitted) {
            copy->row[end] = i;
            crl_number_put(layout->type, copy->values, end++, entry);
        }
    }
    copy->col_start[j + 1] = end;
}

static caracal_status crl_copy_sparsely(caracal_dense_lu *lu, const crl_host_column *column,
                                        crl_sparse_copy *copy) {
    const crl_dense_layout *layout = &lu->layout;
    for (int32_t j = 0; j < layout->n && copy->has_fitted; j++) {
        int32_t k = j / layout->block;
        int32_t col = crl_cols_before(layout, crl_grid_owner(&layout->grid, 0, k), k);
        crl_local_array array =
            crl_array_from(layout, crl_given_array(layout), 0, col + j % layout->block);
        CRL_TRY(crl_gather_column(lu, k, array, column));
        crl_append_column(layout, j, column->whole, copy);
    }
    for (int32_t j = layout->n; j < crl_rows_for_opinion(lu); j++) {
        copy->row[copy->col_start[j]] = j;
        crl_number_put(layout->type, copy->values, copy->col_start[j], crl_number_of(1, 0));
        copy->col_start[j + 1] = copy->col_start[j] + 1;
    }
    return CARACAL_OK;
}

/* ---- The sparse solver ---- */

CRL_INTERNAL void crl_forget_second_opinion(caracal_dense_lu *lu) {
    caracal_destroy(lu->sparse);
    lu->sparse = NULL;
    lu->has_sought_opinion = 0;
}

/* Only a lack of memory is a failure. After any other, the dense verdict stands. */
static caracal_status crl_unless_out_of_memory(caracal_status status) {
    return status == CARACAL_OUT_OF_MEMORY ? status : CARACAL_OK;
}

static caracal_status crl_factor_sparsely(caracal_dense_lu *lu, const crl_sparse_copy *copy) {
    int32_t n = crl_rows_for_opinion(lu);
    caracal_options options = caracal_defaults();
    options.backend = CARACAL_BACKEND_CPU;
    options.memory = CARACAL_MEMORY_HOST;
    options.threads = lu->context.options.threads;
    options.tolerance = lu->context.options.tolerance;
    options.allocator = lu->context.options.allocator;
    caracal_dense values = crl_host_columns(lu->layout.type, copy->col_start[n], 1, copy->values);
    caracal_matrix A = caracal_csc(n, copy->col_start, copy->row, NULL);
    A.type = values.type;
    A.values = values.values;
    caracal_solver *sparse = caracal_create(&options);
    caracal_status status = caracal_analyze(sparse, &A);
    if (status == CARACAL_OK) {
        int is_quick = caracal_get_real(sparse, "lu_flops") <= CRL_MOST_FLOPS_FOR_OPINION;
        status = is_quick ? caracal_factor_view(sparse, &values) : CARACAL_UNSUPPORTED;
    }
    if (status == CARACAL_OK) {
        lu->sparse = sparse;
    } else {
        caracal_destroy(sparse);
    }
    return crl_unless_out_of_memory(status);
}

static caracal_status crl_seek_opinion(caracal_dense_lu *lu, const crl_host_column *column) {
    const crl_memory *mem = &lu->context.mem;
    int64_t room = (int64_t)CRL_MOST_ENTRIES_A_ROW * lu->layout.n;
    crl_sparse_copy copy = {CRL_NEW_ZEROED(mem, int, crl_rows_for_opinion(lu) + 1),
                            CRL_NEW(mem, int, room),
                            crl_alloc(mem, room, crl_value_bytes(lu->layout.type)), 1};
    int has_memory = copy.col_start && copy.row && copy.values;
    caracal_status status = crl_dense_agree(lu, has_memory ? CARACAL_OK : CARACAL_OUT_OF_MEMORY);
    if (status == CARACAL_OK && has_memory) {
        status = crl_copy_sparsely(lu, column, &copy);
    }
    if (status == CARACAL_OK && has_memory && copy.has_fitted) {
        status = crl_dense_agree(lu, crl_is_local(&lu->team, 0) ? crl_factor_sparsely(lu, &copy)
                                                                : CARACAL_OK);
    }
    crl_free(mem, copy.col_start);
    crl_free(mem, copy.row);
    crl_free(mem, copy.values);
    CRL_TRY(status);
    lu->has_opinion = lu->sparse != NULL;
    CRL_TRY(crl_team_broadcast(&lu->team, 0, &lu->has_opinion, sizeof lu->has_opinion,
                               &lu->context.message));
    lu->has_sought_opinion = 1;
    return CARACAL_OK;
}

/* Solves in place for a b that is scaled as the state says. An x that is ok replaces the dense one.
 * Only loads that seemed to miss can be refuted. */
static caracal_status crl_solve_sparsely(caracal_dense_lu *lu, void *b, crl_column_state *state) {
    int type = lu->layout.type;
    caracal_dense x = crl_host_columns(type, crl_rows_for_opinion(lu), 1, b);
    for (int32_t i = 0; i < x.rows; i++) {
        crl_number load = i < lu->layout.n ? crl_number_at(type, b, i) : crl_number_of(0, 0);
        crl_number_put(type, b, i, crl_number_shifted(load, -state->exponent));
    }
    caracal_status status = caracal_solve_view(lu->sparse, CARACAL_PLAIN, &x, &x);
    int is_refuted = status == CARACAL_SINGULAR || status == CARACAL_ILL_CONDITIONED;
    if (state->seems_to_miss && is_refuted) {
        crl_find_unbalanced(state);
    } else if (status == CARACAL_OK) {
        state->improved = 1;
        state->status = CARACAL_OK;
        state->cause = CRL_CAUSE_NONE;
        state->backward_error = caracal_get_real(lu->sparse, "backward_error");
    }
    return crl_unless_out_of_memory(status);
}

static caracal_status crl_ask_about_column(caracal_dense_lu *lu, int32_t first, int32_t c,
                                           const crl_host_column *column) {
    const crl_dense_layout *layout = &lu->layout;
    crl_message *message = &lu->context.message;
    crl_column_state *state = &lu->report.column[c];
    crl_local_array b = crl_array_from(layout, crl_vector_array(layout, CRL_DENSE_B), 0, first + c);
    crl_local_array x = crl_array_from(layout, crl_vector_array(layout, CRL_DENSE_R), 0, c);
    CRL_TRY(lu->has_sought_opinion ? CARACAL_OK : crl_seek_opinion(lu, column));
    if (!lu->has_opinion) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_gather_column(lu, 0, b, column));
    CRL_TRY(crl_dense_agree(lu, lu->sparse ? crl_solve_sparsely(lu, column->whole, state)
                                           : CARACAL_OK));
    CRL_TRY(crl_team_broadcast(&lu->team, 0, state, sizeof *state, message));
    if (!state->improved) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_team_broadcast(&lu->team, 0, column->whole,
                               (size_t)layout->n * crl_value_bytes(layout->type), message));
    return crl_dense_agree(lu, crl_deal_column(lu, x, column));
}

static int crl_is_open_to_opinion(const crl_column_state *state) {
    if (state->status == CARACAL_OK) {
        return state->seems_to_miss || (state->is_balanced && state->dwarfs_b);
    }
    return state->status != CARACAL_NOT_FINITE && state->cause != CRL_CAUSE_UNDERFLOW;
}

CRL_INTERNAL int crl_may_gain_by_opinion(const caracal_dense_lu *lu, const crl_pass *pass) {
    int is_open = 0;
    for (int32_t c = 0; c < pass->columns; c++) {
        is_open |= crl_is_open_to_opinion(&lu->report.column[c]);
    }
    int may_have_one =
        lu->has_sought_opinion ? lu->has_opinion : lu->layout.n <= CRL_MOST_ROWS_FOR_OPINION;
    return is_open && pass->is_checked && may_have_one;
}

CRL_INTERNAL caracal_status crl_take_second_opinion(caracal_dense_lu *lu, const crl_pass *pass) {
    const crl_memory *mem = &lu->context.mem;
    size_t size = crl_value_bytes(lu->layout.type);
    crl_host_column column = {crl_alloc(mem, crl_rows_for_opinion(lu), size),
                              crl_alloc(mem, lu->layout.n, size)};
    int has_memory = column.whole && column.share;
    caracal_status status = crl_dense_agree(lu, has_memory ? CARACAL_OK : CARACAL_OUT_OF_MEMORY);
    for (int32_t c = 0; c < pass->columns && status == CARACAL_OK && has_memory; c++) {
        lu->report.column[c].improved = 0;
        if (crl_is_open_to_opinion(&lu->report.column[c])) {
            status = crl_ask_about_column(lu, pass->first_column % CRL_DENSE_WIDTH, c, &column);
        }
    }
    crl_free(mem, column.whole);
    crl_free(mem, column.share);
    return status;
}
