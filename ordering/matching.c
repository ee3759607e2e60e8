/* Maximum-product matching. With -log |a_ij| as the cost of an entry it is an assignment problem,
 * whose prices are the logarithms of the scales. */
#include "matching.h"

#include "../src/base/loops.h"
#include "assignment.h"

/* Costs are multiples of this, 2^-40, so that sums are exact and equal paths really tie. */
#define CRL_MATCH_COST_UNIT (1.0 / 1099511627776.0)
/* Logarithms: of the largest scale that is normal along with its inverse, and of how far a scale
 * may go beyond the range of the entries. */
#define CRL_MATCH_LARGEST_PRICE 708.0
#define CRL_MATCH_PRICE_MARGIN 230.0

/* ---- A diagonal that a simple scaling shows to be best ---- */

typedef enum crl_match_dominance {
    CRL_MATCH_BY_BOTH, /* a_ij^2 <= a_ii a_jj, as in any positive definite matrix */
    CRL_MATCH_BY_ROWS,
    CRL_MATCH_BY_COLS
} crl_match_dominance;

/* Whether the diagonal is all there, and far enough from overflow and underflow to compare with. */
static int crl_match_read_diagonal(const crl_pattern *rows, const double *magnitude,
                                   double *diagonal) {
    for (int32_t i = 0; i < rows->n; i++) {
        int64_t p = crl_pattern_find(rows, i, i);
        if (p < 0 || magnitude[p] < 1e-150 || magnitude[p] > 1e150) {
            return 0;
        }
        diagonal[i] = magnitude[p];
    }
    return 1;
}

/* Sets the column scales, and returns whether each row's diagonal entry is then its largest. */
static int crl_match_dominates(const crl_pattern *rows, const double *magnitude,
                               const double *diagonal, crl_match_dominance dominance,
                               double *col_scale) {
    for (int32_t j = 0; j < rows->n; j++) {
        if (dominance == CRL_MATCH_BY_BOTH) {
            col_scale[j] = 1 / sqrt(diagonal[j]);
        } else {
            col_scale[j] = dominance == CRL_MATCH_BY_COLS ? 1 / diagonal[j] : 1;
        }
    }
    for (int32_t i = 0; i < rows->n; i++) {
        double limit = diagonal[i] * col_scale[i] * (1 + 4 * DBL_EPSILON);
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            if (magnitude[p] * col_scale[rows->index[p]] > limit) {
                return 0;
            }
        }
    }
    return 1;
}

/* Most matrices end here, with no allocation and no logarithm. */
static int crl_match_try_identity(const crl_pattern *rows, const double *magnitude,
                                  crl_matching *matching) {
    double *diagonal = matching->row_scale;
    double *col_scale = matching->col_scale;
    if (!crl_match_read_diagonal(rows, magnitude, diagonal) ||
        !(crl_match_dominates(rows, magnitude, diagonal, CRL_MATCH_BY_BOTH, col_scale) ||
          crl_match_dominates(rows, magnitude, diagonal, CRL_MATCH_BY_ROWS, col_scale) ||
          crl_match_dominates(rows, magnitude, diagonal, CRL_MATCH_BY_COLS, col_scale))) {
        return 0;
    }
    for (int32_t i = 0; i < rows->n; i++) {
        matching->row_of_col[i] = i;
        matching->row_scale[i] = 1 / (diagonal[i] * col_scale[i]);
    }
    return 1;
}

/* ---- Scales ---- */

/* For when the prices are of no use: divides each row and each column by the root of its largest
 * entry, which leaves no entry above 1. */
static void crl_match_equilibrate(const crl_pattern *rows, const double *magnitude,
                                  crl_matching *matching) {
    double *row_scale = matching->row_scale;
    double *col_scale = matching->col_scale;
    memset(row_scale, 0, (size_t)rows->n * sizeof(double));
    memset(col_scale, 0, (size_t)rows->n * sizeof(double));
    for (int32_t i = 0; i < rows->n; i++) {
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            row_scale[i] = CRL_MAX(row_scale[i], magnitude[p]);
            col_scale[rows->index[p]] = CRL_MAX(col_scale[rows->index[p]], magnitude[p]);
        }
    }
    for (int32_t i = 0; i < rows->n; i++) {
        row_scale[i] = row_scale[i] > 0 ? 1 / sqrt(row_scale[i]) : 1;
        col_scale[i] = col_scale[i] > 0 ? 1 / sqrt(col_scale[i]) : 1;
    }
}

/* What the passes before and after the assignment share. */
typedef struct crl_matcher {
    const crl_assignment *assignment;
    const double *magnitude;
    crl_matching *matching;
    double price_limit;
} crl_matcher;

/* Fails if a price is beyond the limit. Along a chain of rows, the scales that a matching needs
 * can grow exponentially even though the entries are all alike. */
static int crl_match_scale_by_prices(void *context, int32_t begin, int32_t end) {
    const crl_matcher *work = (const crl_matcher *)context;
    for (int32_t v = begin; v < end; v++) {
        double row_price = work->assignment->rows.vertex[v].price;
        double col_price = work->assignment->cols.vertex[v].price;
        if (fabs(row_price) > work->price_limit || fabs(col_price) > work->price_limit) {
            return 0;
        }
        work->matching->row_scale[v] = exp(row_price);
        work->matching->col_scale[v] = exp(col_price);
    }
    return 1;
}

/* ---- The matching ---- */

/* Of some rows. Zeros are barred. */
static void crl_match_set_costs(void *context, int32_t begin, int32_t end) {
    const crl_matcher *work = (const crl_matcher *)context;
    const crl_assignment_side *rows = &work->assignment->rows;
    for (int64_t p = rows->pattern.start[begin]; p < rows->pattern.start[end]; p++) {
        if (work->magnitude[p] > 0) {
            int64_t units = (int64_t)(-log(work->magnitude[p]) / CRL_MATCH_COST_UNIT);
            rows->cost[p] = (double)units * CRL_MATCH_COST_UNIT;
        } else {
            rows->cost[p] = CRL_ASSIGNMENT_BARRED;
        }
    }
}

static double crl_match_price_limit(const crl_assignment_side *rows) {
    double greatest = 0;
    for (int64_t p = 0; p < rows->pattern.start[rows->pattern.n]; p++) {
        double size = fabs(rows->cost[p]);
        greatest = size > greatest && size < CRL_ASSIGNMENT_BARRED ? size : greatest;
    }
    return CRL_MIN(greatest + CRL_MATCH_PRICE_MARGIN, CRL_MATCH_LARGEST_PRICE);
}

/* Whether the diagonal entries of the permutation's cycle through `first` have no slack, but for
 * the rounding of the costs. They are then as good a matching as the cycle. */
static int crl_match_ties_with_diagonal(const crl_assignment *assignment, int32_t first) {
    const crl_assignment_side *rows = &assignment->rows;
    double excess = 0;
    int32_t i = first;
    do {
        int64_t p = crl_pattern_find(&rows->pattern, i, i);
        if (p < 0 || rows->cost[p] >= CRL_ASSIGNMENT_BARRED) {
            return 0;
        }
        excess += rows->cost[p] - rows->vertex[i].price - assignment->cols.vertex[i].price;
        excess -= 2 * CRL_MATCH_COST_UNIT;
        i = rows->vertex[i].mate;
    } while (i != first);
    return excess <= 0;
}

/* Copies a perfect matching, but leaves rows in place where moving them gains nothing. */
static void crl_match_read_cycles(const crl_assignment *assignment, int32_t *row_of_col) {
    const crl_assignment_vertex *col = assignment->cols.vertex;
    crl_fill(row_of_col, assignment->cols.pattern.n, -1);
    for (int32_t first = 0; first < assignment->cols.pattern.n; first++) {
        if (row_of_col[first] >= 0) {
            continue;
        }
        int stays = col[first].mate == first || crl_match_ties_with_diagonal(assignment, first);
        for (int32_t j = first; row_of_col[j] < 0; j = col[j].mate) {
            row_of_col[j] = stays ? j : col[j].mate;
        }
    }
}

/* The first free vertex from `v` on. There must be one. */
static int32_t crl_match_next_free(const crl_assignment_side *side, int32_t v) {
    while (side->vertex[v].mate >= 0) {
        v++;
    }
    return v;
}

static void crl_match_name_unmatched(const crl_assignment *assignment, crl_matching *matching) {
    matching->unmatched_row = crl_match_next_free(&assignment->rows, 0);
    matching->unmatched_col = crl_match_next_free(&assignment->cols, 0);
}

/* Completes an imperfect matching: through stored zeros if it can, and then in any way. */
static caracal_status crl_match_singular(crl_assignment *assignment, crl_matching *matching) {
    crl_match_name_unmatched(assignment, matching);
    int is_perfect = crl_assignment_extend(assignment);
    if (!is_perfect) {
        crl_match_name_unmatched(assignment, matching);
    }
    int32_t spare_row = -1;
    for (int32_t j = 0; j < assignment->cols.pattern.n; j++) {
        matching->row_of_col[j] = assignment->cols.vertex[j].mate;
        if (matching->row_of_col[j] < 0) {
            spare_row = crl_match_next_free(&assignment->rows, spare_row + 1);
            matching->row_of_col[j] = spare_row;
        }
    }
    return is_perfect ? CARACAL_SINGULAR : CARACAL_STRUCTURALLY_SINGULAR;
}

static caracal_status crl_match_by_assignment(crl_assignment *assignment, const double *magnitude,
                                              crl_matching *matching) {
    const crl_pattern *rows = &assignment->rows.pattern;
    crl_matcher work = {assignment, magnitude, matching, 0};
    crl_for_ranges(assignment->threads, rows->n, crl_match_set_costs, &work);
    if (!crl_assignment_solve(assignment)) {
        crl_match_equilibrate(rows, magnitude, matching);
        return crl_match_singular(assignment, matching);
    }
    crl_assignment_balance(assignment);
    crl_match_read_cycles(assignment, matching->row_of_col);
    work.price_limit = crl_match_price_limit(&assignment->rows);
    if (!crl_all_ranges(assignment->threads, rows->n, crl_match_scale_by_prices, &work)) {
        crl_match_equilibrate(rows, magnitude, matching);
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_match(const crl_memory *mem, const crl_pattern *rows,
                                      const double *magnitude, int threads,
                                      crl_matching *matching) {
    matching->unmatched_row = -1;
    matching->unmatched_col = -1;
    if (crl_match_try_identity(rows, magnitude, matching)) {
        return CARACAL_OK;
    }
    crl_scratch scratch = {mem, {0, 0}, 0, {NULL}, {0}};
    crl_assignment assignment;
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (crl_assignment_push(&scratch, rows, threads, &assignment)) {
        status = crl_match_by_assignment(&assignment, magnitude, matching);
    }
    crl_scratch_free(&scratch);
    return status;
}
