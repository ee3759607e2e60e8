/* Matching and column scaling. */
#include "scaling.h"

#include "../../ordering/matching.h"

/* After equilibration, a diagonal entry this large needs no matching. */
#define CRL_STRONG_DIAGONAL 0.1
/* The more zeros a diagonal has, the less likely it is that all fill in before their turn. */
#define CRL_MOST_ZERO_SHARE 0.4

static double crl_power_of_two_near(double scale) {
    int exponent = 0;
    frexp(CRL_MIN(CRL_MAX(scale, 1e-150), 1e150), &exponent);
    return ldexp(1, exponent - 1);
}

static int64_t crl_diagonal_entry(const crl_pattern *rows, int32_t i) {
    for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
        if (rows->index[p] == i) {
            return p;
        }
    }
    return -1;
}

static int crl_has_full_diagonal(const crl_pattern *rows) {
    for (int32_t i = 0; i < rows->n; i++) {
        if (crl_diagonal_entry(rows, i) < 0) {
            return 0;
        }
    }
    return 1;
}

static double crl_scaled_row_max(const crl_pattern *rows, const double *magnitude,
                                 const double *col_scale, int32_t i) {
    double largest = 0;
    for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
        double scaled = magnitude[p] * (col_scale ? col_scale[rows->index[p]] : 1);
        largest = CRL_MAX(largest, scaled);
    }
    return largest;
}

/* Scales each column to a largest entry of 1, once the rows have been. */
static void crl_equilibrate(const crl_pattern *rows, const double *magnitude, double *col_scale) {
    memset(col_scale, 0, (size_t)rows->n * sizeof *col_scale);
    for (int32_t i = 0; magnitude && i < rows->n; i++) {
        double row_max = crl_scaled_row_max(rows, magnitude, NULL, i);
        for (int64_t p = rows->start[i]; row_max > 0 && p < rows->start[i + 1]; p++) {
            double *col_max = &col_scale[rows->index[p]];
            *col_max = CRL_MAX(*col_max, magnitude[p] / row_max);
        }
    }
    for (int32_t j = 0; j < rows->n; j++) {
        col_scale[j] = col_scale[j] > 0 ? 1 / col_scale[j] : 1;
    }
}

static int crl_has_strong_diagonal(const crl_pattern *rows, const double *magnitude,
                                   const double *col_scale) {
    for (int32_t i = 0; i < rows->n; i++) {
        double diagonal = magnitude[crl_diagonal_entry(rows, i)] * col_scale[i];
        double row_max = crl_scaled_row_max(rows, magnitude, col_scale, i);
        if (!(diagonal > CRL_STRONG_DIAGONAL * row_max)) {
            return 0;
        }
    }
    return 1;
}

/* `next` has room for n items. Rows are sorted, so each is met in its own order. */
static int crl_is_symmetric(const crl_pattern *rows, const double *magnitude, int64_t *next) {
    memcpy(next, rows->start, (size_t)rows->n * sizeof *next);
    for (int32_t i = 0; i < rows->n; i++) {
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int32_t j = rows->index[p];
            int64_t mirror = next[j]++;
            if (mirror == rows->start[j + 1] || rows->index[mirror] != i ||
                magnitude[mirror] != magnitude[p]) {
                return 0;
            }
        }
    }
    return 1;
}

static int crl_diagonal_may_serve(const crl_pattern *rows, const double *magnitude,
                                  const int32_t *row_of_col) {
    int32_t zeros = 0;
    int32_t moved = 0;
    for (int32_t i = 0; i < rows->n; i++) {
        int64_t diagonal = crl_diagonal_entry(rows, i);
        zeros += diagonal < 0 || magnitude[diagonal] == 0;
        moved += row_of_col[i] != i;
    }
    return moved > 0 && zeros <= CRL_MOST_ZERO_SHARE * rows->n;
}

/* A matching destroys the symmetry of a saddle-point matrix, which can triple its fill. So such a
 * matrix is first tried on its own diagonal. */
static caracal_status crl_prefer_symmetry(const crl_memory *mem, const crl_pattern *rows,
                                          const double *magnitude, crl_scaling *scaling) {
    if (!crl_diagonal_may_serve(rows, magnitude, scaling->row_of_col)) {
        return CARACAL_OK;
    }
    int64_t *next = CRL_NEW(mem, int64_t, rows->n);
    if (!next) {
        return CARACAL_OUT_OF_MEMORY;
    }
    scaling->is_tentative = crl_is_symmetric(rows, magnitude, next);
    crl_free(mem, next);
    return CARACAL_OK;
}

/* Fills `matching`'s row_of_col and col_scale. Without magnitudes, all entries weigh the same. */
static caracal_status crl_run_matching(const crl_memory *mem, const crl_input *input,
                                       const double *magnitude, crl_matching *matching,
                                       crl_message *message) {
    const crl_pattern *rows = &input->rows;
    int64_t weights = magnitude ? 0 : rows->start[rows->n];
    double *ones = CRL_NEW(mem, double, weights);
    matching->row_scale = CRL_NEW(mem, double, rows->n);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (ones && matching->row_scale) {
        for (int64_t p = 0; p < weights; p++) {
            ones[p] = 1;
        }
        status = crl_match(mem, rows, magnitude ? magnitude : ones, matching);
    }
    crl_free(mem, ones);
    crl_free(mem, matching->row_scale);
    if (status != CARACAL_STRUCTURALLY_SINGULAR) {
        return status == CARACAL_SINGULAR ? CARACAL_OK : status;
    }
    message->index = matching->unmatched_col + input->base;
    return crl_fail(message, status,
                    "the matrix is singular whatever its values: no choice of pivots covers row "
                    "%d and column %d",
                    matching->unmatched_row + input->base, matching->unmatched_col + input->base);
}

CRL_INTERNAL caracal_status crl_choose_scaling(const crl_memory *mem, const crl_input *input,
                                               const double *magnitude, int matching,
                                               crl_scaling *scaling, crl_message *message) {
    const crl_pattern *rows = &input->rows;
    scaling->is_matched = 0;
    scaling->is_tentative = 0;
    scaling->row_of_col = CRL_NEW(mem, int32_t, rows->n);
    scaling->col_scale = CRL_NEW(mem, double, rows->n);
    if (!scaling->row_of_col || !scaling->col_scale) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_equilibrate(rows, magnitude, scaling->col_scale);

    /* A gap in the diagonal may hide a structural singularity, so it is matched in any case. */
    int needs_matching = !crl_has_full_diagonal(rows);
    if (!needs_matching && magnitude && matching != CARACAL_OFF) {
        needs_matching =
            matching == CARACAL_ON || !crl_has_strong_diagonal(rows, magnitude, scaling->col_scale);
    }
    if (needs_matching) {
        crl_matching found;
        found.row_of_col = scaling->row_of_col;
        found.col_scale = scaling->col_scale;
        CRL_TRY(crl_run_matching(mem, input, magnitude, &found, message));
        if (magnitude && matching == CRL_MATCHING_ON_DEMAND) {
            CRL_TRY(crl_prefer_symmetry(mem, rows, magnitude, scaling));
        }
        scaling->is_matched = matching != CARACAL_OFF && !scaling->is_tentative;
        if (!scaling->is_matched) {
            crl_equilibrate(rows, magnitude, scaling->col_scale);
        }
    }
    for (int32_t j = 0; j < rows->n; j++) {
        scaling->row_of_col[j] = scaling->is_matched ? scaling->row_of_col[j] : j;
        scaling->col_scale[j] = crl_power_of_two_near(scaling->col_scale[j]);
    }
    return CARACAL_OK;
}

CRL_INTERNAL void crl_scaling_free(const crl_memory *mem, crl_scaling *scaling) {
    crl_free(mem, scaling->row_of_col);
    crl_free(mem, scaling->col_scale);
    memset(scaling, 0, sizeof *scaling);
}
