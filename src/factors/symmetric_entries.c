/* The factors F S F' of a symmetric plan, read as L and U.
 *
 * A diagonal block W of F is a triangle unless a congruence went into it. In any case the block of
 * the matrix, W S W', has factors P'l u with row exchanges alone. With R = inv(l) P W, the rows X
 * of F below the block give X inv(R) to L, and R S X' to U. */
#include "entries.h"

typedef crl_number crl_block_matrix[CRL_BLOCK][CRL_BLOCK]; /* by rows */

typedef struct crl_symmetric_walk {
    const crl_factors *factors;
    const crl_elimination_steps *steps;
    crl_entry_visitor visit; /* or NULL, to find the steps' rows */
    void *context;
    const crl_front *front; /* the one in hand, and its factors */
    void *values;

    /* The diagonal block in hand. */
    int32_t order;
    int is_triangle; /* then R is diagonal */
    int32_t row[CRL_BLOCK];
    crl_number pivot[CRL_BLOCK];
    crl_block_matrix inverse; /* of W */
    crl_block_matrix lu;
    crl_block_matrix r; /* at first W */
    crl_block_matrix inverse_of_r;
} crl_symmetric_walk;

static crl_number crl_symmetric_value(const crl_symmetric_walk *walk, int64_t offset) {
    return crl_number_at(walk->factors->factor_type, walk->values, offset - walk->front->inverse);
}

/* An entry of F in the block's column k, as it stands in S F'. */
static crl_number crl_mirrored_entry(const crl_symmetric_walk *walk, crl_number entry, int32_t k) {
    if (walk->factors->plan.symmetry != CARACAL_HERMITIAN) {
        return entry;
    }
    return crl_number_scaled(crl_number_conjugate(entry), walk->pivot[k].re < 0 ? -1 : 1);
}

static void crl_exchange_block_rows(crl_symmetric_walk *walk, int32_t a, int32_t b) {
    crl_number held[CRL_BLOCK];
    for (int i = 0; i < 2; i++) {
        crl_number(*matrix)[CRL_BLOCK] = i == 0 ? walk->lu : walk->r;
        memcpy(held, matrix[a], sizeof held);
        memcpy(matrix[a], matrix[b], sizeof held);
        memcpy(matrix[b], held, sizeof held);
    }
    int32_t row = walk->row[a];
    walk->row[a] = walk->row[b];
    walk->row[b] = row;
}

/* Factors `lu` in place, with partial pivoting unless the block is a triangle. `r` takes the same
 * operations on its rows. */
static void crl_factor_beside(crl_symmetric_walk *walk) {
    int32_t order = walk->order;
    for (int32_t j = 0; j < order; j++) {
        walk->row[j] = j;
    }
    for (int32_t j = 0; j < order; j++) {
        for (int32_t i = j + 1; !walk->is_triangle && i < order; i++) {
            if (crl_number_size(walk->lu[i][j]) > crl_number_size(walk->lu[j][j])) {
                crl_exchange_block_rows(walk, i, j);
            }
        }
        for (int32_t i = j + 1; i < order; i++) {
            crl_number multiplier = crl_number_quotient(walk->lu[i][j], walk->lu[j][j]);
            for (int32_t c = 0; c < order; c++) {
                walk->r[i][c] = crl_number_less(walk->r[i][c], multiplier, walk->r[j][c]);
            }
            for (int32_t c = j + 1; c < order; c++) {
                walk->lu[i][c] = crl_number_less(walk->lu[i][c], multiplier, walk->lu[j][c]);
            }
            walk->lu[i][j] = multiplier;
        }
    }
}

/* Leaves W in `r`. Each row is first brought to the size that it has in inv(L). */
static void crl_invert_again(crl_symmetric_walk *walk) {
    int32_t order = walk->order;
    for (int32_t i = 0; i < order; i++) {
        double root = sqrt(crl_number_abs(walk->pivot[i]));
        for (int32_t j = 0; j < order; j++) {
            walk->lu[i][j] = crl_number_scaled(walk->inverse[i][j], root);
            walk->r[i][j] = crl_number_of(i == j ? root : 0, 0);
        }
    }
    crl_factor_beside(walk);
    for (int32_t i = order - 1; i >= 0; i--) {
        for (int32_t c = 0; c < order; c++) {
            crl_number rest = walk->r[i][c];
            for (int32_t k = i + 1; k < order; k++) {
                rest = crl_number_less(rest, walk->lu[i][k], walk->r[k][c]);
            }
            walk->r[i][c] = crl_number_quotient(rest, walk->lu[i][i]);
        }
    }
}

static void crl_split_triangle(crl_symmetric_walk *walk) {
    for (int32_t j = 0; j < walk->order; j++) {
        walk->inverse_of_r[j][j] = walk->inverse[j][j];
        for (int32_t i = j; i < walk->order; i++) {
            walk->lu[i][j] = crl_number_quotient(walk->r[i][j], walk->r[j][j]);
            walk->lu[j][i] =
                crl_number_product(walk->r[j][j], crl_mirrored_entry(walk, walk->r[i][j], j));
        }
    }
}

static void crl_split_full_block(crl_symmetric_walk *walk) {
    int32_t order = walk->order;
    for (int32_t i = 0; i < order; i++) {
        for (int32_t j = 0; j < order; j++) {
            crl_number sum = crl_number_of(0, 0);
            for (int32_t k = 0; k < order; k++) {
                sum =
                    crl_number_plus(sum, walk->r[i][k], crl_mirrored_entry(walk, walk->r[j][k], k));
            }
            walk->lu[i][j] = sum;
        }
    }
    crl_factor_beside(walk);
    for (int32_t i = 0; i < order; i++) {
        for (int32_t j = 0; j < order; j++) {
            crl_number sum = walk->inverse[i][walk->row[j]];
            for (int32_t k = j + 1; k < order; k++) {
                sum = crl_number_plus(sum, walk->inverse[i][walk->row[k]], walk->lu[k][j]);
            }
            walk->inverse_of_r[i][j] = sum;
        }
    }
}

static void crl_split_block(crl_symmetric_walk *walk, int32_t col) {
    int32_t order = crl_sweep_rows(walk->front, col);
    int64_t at = crl_inverse_offset(walk->front, CRL_L, col);
    walk->order = order;
    walk->is_triangle = 1;
    for (int32_t i = 0; i < order; i++) {
        walk->pivot[i] = crl_symmetric_value(walk, crl_diagonal_offset(walk->front, col + i));
        for (int32_t j = 0; j < order; j++) {
            walk->inverse[i][j] = crl_symmetric_value(walk, at++);
            walk->is_triangle &= j <= i || crl_number_size(walk->inverse[i][j]) == 0;
        }
    }
    crl_invert_again(walk);
    if (walk->is_triangle) {
        crl_split_triangle(walk);
    } else {
        crl_split_full_block(walk);
    }
}

static void crl_visit_unless_zero(const crl_symmetric_walk *walk, int side, int32_t row,
                                  int32_t col, crl_number value) {
    if (crl_number_size(value) != 0) {
        walk->visit(walk->context, side, row, col, value);
    }
}

/* What one row of F below the block gives to the block's step j. */
static void crl_visit_below(const crl_symmetric_walk *walk, int32_t col, int32_t position,
                            int32_t j) {
    const crl_front *front = walk->front;
    crl_number of_l = crl_number_of(0, 0);
    crl_number of_u = of_l;
    for (int32_t k = walk->is_triangle ? j : 0; k < (walk->is_triangle ? j + 1 : walk->order);
         k++) {
        crl_number entry = crl_symmetric_value(
            walk, crl_panel_offset(front, CRL_L, crl_stored_row(front, position), col + k));
        of_l = crl_number_plus(of_l, entry, walk->inverse_of_r[k][j]);
        of_u = crl_number_plus(of_u, walk->r[j][k], crl_mirrored_entry(walk, entry, k));
    }
    int32_t line =
        position < front->pivots
            ? front->first_pivot + position
            : walk->factors->swept_tree->row[front->first_row + position - front->pivots];
    int32_t step = front->first_pivot + col + j;
    crl_visit_unless_zero(walk, CRL_L, walk->steps->step_of[CRL_L][line], step, of_l);
    crl_visit_unless_zero(walk, CRL_U, step, line, of_u);
}

static void crl_visit_block(const crl_symmetric_walk *walk, int32_t col) {
    const crl_front *front = walk->front;
    int32_t first = front->first_pivot + col;
    for (int32_t j = 0; j < walk->order; j++) {
        for (int32_t i = j; i < walk->order; i++) {
            crl_visit_unless_zero(walk, CRL_L, first + i, first + j,
                                  i == j ? crl_number_of(1, 0) : walk->lu[i][j]);
            crl_visit_unless_zero(walk, CRL_U, first + j, first + i, walk->lu[j][i]);
        }
        for (int32_t p = col + walk->order; p < front->pivots + front->updates; p++) {
            crl_visit_below(walk, col, p, j);
        }
    }
}

static void crl_note_block_rows(const crl_symmetric_walk *walk, int32_t first) {
    for (int32_t j = 0; j < walk->order; j++) {
        walk->steps->line[CRL_L][first + j] = first + walk->row[j];
        walk->steps->step_of[CRL_L][first + walk->row[j]] = first + j;
    }
}

static caracal_status crl_walk_symmetric_front(crl_context *ctx, crl_symmetric_walk *walk) {
    const crl_front *front = walk->front;
    CRL_TRY(
        crl_read_store(ctx, walk->factors, front, front->inverse, front->side_step, walk->values));
    for (int32_t col = 0; col < front->pivots; col += CRL_BLOCK) {
        crl_split_block(walk, col);
        if (walk->visit) {
            crl_visit_block(walk, col);
        } else {
            crl_note_block_rows(walk, front->first_pivot + col);
        }
    }
    return crl_advance_stage(&ctx->progress, front->side_step, 0);
}

CRL_INTERNAL caracal_status crl_walk_symmetric(crl_context *ctx, const crl_factors *f,
                                               const crl_elimination_steps *steps,
                                               crl_entry_visitor visit, void *context) {
    const crl_sweeps *sweeps = &f->plan.sweeps;
    int64_t most_values = 0;
    for (int32_t i = 0; i < sweeps->fronts; i++) {
        most_values = CRL_MAX(most_values, sweeps->front[i].side_step);
    }
    crl_symmetric_walk *walk = CRL_NEW_ZEROED(&ctx->mem, crl_symmetric_walk, 1);
    if (!walk) {
        return CARACAL_OUT_OF_MEMORY;
    }
    walk->factors = f;
    walk->steps = steps;
    walk->visit = visit;
    walk->context = context;
    walk->values = crl_alloc(&ctx->mem, most_values, crl_value_bytes(f->factor_type));
    caracal_status status = walk->values
                                ? crl_begin_stage(&ctx->progress, "reading", f->plan.factor_values)
                                : CARACAL_OUT_OF_MEMORY;
    for (int32_t i = 0; status == CARACAL_OK && i < sweeps->fronts; i++) {
        walk->front = &sweeps->front[i];
        status = walk->front->pivots > 0 ? crl_walk_symmetric_front(ctx, walk) : CARACAL_OK;
    }
    crl_free(&ctx->mem, walk->values);
    crl_free(&ctx->mem, walk);
    return status;
}
