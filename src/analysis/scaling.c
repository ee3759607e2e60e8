/* Matching and column scaling. */
#include "scaling.h"

#include "../../ordering/matching.h"
#include "../base/loops.h"
#include "balance.h"
#include "equilibrate.h"
#include "gaps.h"
#include "sorted.h"

/* Between these shares of zeros on the diagonal, a symmetric pattern is a saddle point's. */
#define CRL_LEAST_ZERO_SHARE 0.1
#define CRL_MOST_ZERO_SHARE 0.4

/* What the passes over the rows share. */
typedef struct crl_scaler {
    const crl_pattern *rows; /* sorted */
    const double *magnitude; /* or NULL */
    crl_scaling *scaling;
    int threads;
} crl_scaler;

static int crl_holds_on_all_rows(crl_scaler *work, crl_range_test test) {
    return crl_all_ranges(work->threads, work->rows->n, test, work);
}

static int crl_has_full_diagonal(void *context, int32_t begin, int32_t end) {
    const crl_pattern *rows = ((const crl_scaler *)context)->rows;
    for (int32_t i = begin; i < end; i++) {
        if (crl_sorted_entry(rows, i, i) < 0) {
            return 0;
        }
    }
    return 1;
}

/* The diagonal must be full. */
static int crl_has_strong_diagonal(void *context, int32_t begin, int32_t end) {
    const crl_scaler *work = (const crl_scaler *)context;
    const crl_pattern *rows = work->rows;
    const double *col_scale = work->scaling->col_scale;
    for (int32_t i = begin; i < end; i++) {
        double diagonal = work->magnitude[crl_sorted_entry(rows, i, i)] * col_scale[i];
        double row_max = 0;
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double scaled = work->magnitude[p] * col_scale[rows->index[p]];
            row_max = CRL_MAX(row_max, scaled);
        }
        if (!crl_is_strong_diagonal(diagonal, row_max)) {
            return 0;
        }
    }
    return 1;
}

static int crl_is_symmetric(void *context, int32_t begin, int32_t end) {
    const crl_scaler *work = (const crl_scaler *)context;
    const crl_pattern *rows = work->rows;
    for (int32_t i = begin; i < end; i++) {
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int64_t mirror = crl_sorted_entry(rows, rows->index[p], i);
            if (mirror < 0 || (work->magnitude && work->magnitude[mirror] != work->magnitude[p])) {
                return 0;
            }
        }
    }
    return 1;
}

static double crl_zero_share(const crl_pattern *rows, const double *magnitude) {
    int32_t zeros = 0;
    for (int32_t i = 0; i < rows->n; i++) {
        int64_t diagonal = crl_sorted_entry(rows, i, i);
        zeros += diagonal < 0 || magnitude[diagonal] == 0;
    }
    return (double)zeros / rows->n;
}

/* A matching destroys the symmetry of a saddle-point matrix's pattern, which can triple its fill.
 * So such a matrix keeps its diagonal, and threshold pivoting deals with the zeros. Where they are
 * few, a matching does little harm, and only a matrix with symmetric values goes without. */
static int crl_prefers_symmetry(crl_scaler work, double zero_share) {
    work.magnitude = zero_share < CRL_LEAST_ZERO_SHARE ? work.magnitude : NULL;
    return zero_share <= CRL_MOST_ZERO_SHARE && crl_holds_on_all_rows(&work, crl_is_symmetric);
}

static int crl_moves_rows(const int32_t *row_of_col, int32_t n) {
    int32_t j = 0;
    while (j < n && row_of_col[j] == j) {
        j++;
    }
    return j < n;
}

static void crl_finish_scaling(void *context, int32_t begin, int32_t end) {
    crl_scaling *scaling = (crl_scaling *)context;
    for (int32_t j = begin; j < end; j++) {
        scaling->row_of_col[j] = scaling->is_matched ? scaling->row_of_col[j] : j;
        scaling->col_scale[j] = crl_power_of_two_near(scaling->col_scale[j]);
    }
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
        status = crl_match(mem, rows, magnitude ? magnitude : ones, input->threads, matching);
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

/* For a matching that will not be used, and need only exist. `matching` serves as scratch. */
static caracal_status crl_check_structure(const crl_memory *mem, const crl_input *input,
                                          crl_matching *matching, crl_message *message) {
    caracal_status status = crl_gaps_pair_up(mem, &input->rows, matching->row_of_col);
    return status == CARACAL_INACCURATE ? crl_run_matching(mem, input, NULL, matching, message)
                                        : status;
}

CRL_INTERNAL caracal_status crl_choose_scaling(const crl_memory *mem, const crl_input *input,
                                               const double *magnitude, int matching,
                                               crl_scaling *scaling, crl_message *message) {
    const crl_pattern *rows = &input->rows;
    crl_scaler work = {rows, magnitude, scaling, input->threads};
    scaling->is_matched = 0;
    scaling->is_tentative = 0;
    scaling->symmetry = CARACAL_GENERAL;
    scaling->row_of_col = CRL_NEW(mem, int32_t, rows->n);
    scaling->col_scale = CRL_NEW(mem, double, rows->n);
    if (!scaling->row_of_col || !scaling->col_scale) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_equilibrate(rows, magnitude, input->threads, scaling->col_scale);

    /* A gap in the diagonal may hide a structural singularity, so it is matched in any case. */
    scaling->has_gaps = !crl_holds_on_all_rows(&work, crl_has_full_diagonal);
    int needs_matching = scaling->has_gaps;
    if (!needs_matching && magnitude && matching != CARACAL_OFF) {
        needs_matching =
            matching == CARACAL_ON || !crl_holds_on_all_rows(&work, crl_has_strong_diagonal);
    }
    if (needs_matching) {
        crl_matching found;
        found.row_of_col = scaling->row_of_col;
        found.col_scale = scaling->col_scale;
        int is_on_demand = magnitude && matching == CRL_MATCHING_ON_DEMAND;
        double zero_share = is_on_demand ? crl_zero_share(rows, magnitude) : 0;
        int prefers_symmetry = is_on_demand && crl_prefers_symmetry(work, zero_share);
        int is_unused = matching == CARACAL_OFF || (prefers_symmetry && zero_share > 0);
        CRL_TRY(is_unused ? crl_check_structure(mem, input, &found, message)
                          : crl_run_matching(mem, input, magnitude, &found, message));
        scaling->is_tentative =
            prefers_symmetry && (is_unused || crl_moves_rows(found.row_of_col, rows->n));
        scaling->is_matched = matching != CARACAL_OFF && !scaling->is_tentative;
        if (!scaling->is_matched) {
            crl_equilibrate(rows, magnitude, input->threads, scaling->col_scale);
        }
    }
    crl_for_ranges(input->threads, rows->n, crl_finish_scaling, scaling);
    return CARACAL_OK;
}

/* The geometric mean of a matching's row and column scales (Duff and Pralet, 2005). */
static void crl_symmetrize_scales(const crl_pattern *rows, const double *magnitude,
                                  const double *col_scale, double *scale) {
    for (int32_t i = 0; i < rows->n; i++) {
        double row_max = 0;
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            row_max = CRL_MAX(row_max, magnitude[p] * col_scale[rows->index[p]]);
        }
        scale[i] = row_max > 0 ? crl_power_of_two_near(sqrt(col_scale[i]) / sqrt(row_max)) : 1;
    }
}

CRL_INTERNAL caracal_status crl_keep_diagonal(const crl_memory *mem, const crl_input *input,
                                              crl_scaling *scaling, crl_message *message) {
    int32_t n = input->rows.n;
    crl_matching found;
    scaling->row_of_col = CRL_NEW(mem, int32_t, n);
    found.row_of_col = scaling->row_of_col;
    found.col_scale = CRL_NEW(mem, double, scaling->has_gaps ? n : 0);
    caracal_status status =
        found.row_of_col && found.col_scale ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK && scaling->has_gaps) { /* they may hide a structural singularity */
        status = crl_check_structure(mem, input, &found, message);
    }
    for (int32_t j = 0; status == CARACAL_OK && j < n; j++) {
        scaling->row_of_col[j] = j;
    }
    crl_free(mem, found.col_scale);
    return status;
}

static caracal_status crl_scale_symmetric(const crl_memory *mem, const crl_input *input,
                                          const double *magnitude, int matching, int symmetry,
                                          crl_scaling *scaling, crl_message *message) {
    const crl_pattern *rows = &input->rows;
    crl_scaler work = {rows, magnitude, scaling, input->threads};
    scaling->is_matched = 0;
    scaling->symmetry = symmetry;
    scaling->has_gaps = !crl_holds_on_all_rows(&work, crl_has_full_diagonal);
    scaling->col_scale = CRL_NEW(mem, double, rows->n);
    int matches = magnitude && matching == CRL_MATCHING_FOR_SCALES;
    crl_matching found;
    found.row_of_col = CRL_NEW(mem, int32_t, matches ? rows->n : 0);
    found.col_scale = CRL_NEW(mem, double, rows->n);
    caracal_status status = scaling->col_scale && found.row_of_col && found.col_scale
                                ? crl_keep_diagonal(mem, input, scaling, message)
                                : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK && matches) {
        status = crl_run_matching(mem, input, magnitude, &found, message);
    }
    if (status == CARACAL_OK) {
        if (matches) {
            crl_symmetrize_scales(rows, magnitude, found.col_scale, scaling->col_scale);
        } else {
            crl_equilibrate_symmetric(rows, magnitude, input->threads, scaling->col_scale,
                                      found.col_scale);
        }
        scaling->is_tentative =
            magnitude &&
            (scaling->has_gaps || !crl_holds_on_all_rows(&work, crl_has_strong_diagonal));
    }
    crl_free(mem, found.row_of_col);
    crl_free(mem, found.col_scale);
    return status;
}

CRL_INTERNAL caracal_status crl_choose_symmetric_scaling(const crl_memory *mem,
                                                         const crl_input *input, double *magnitude,
                                                         int matching, int symmetry,
                                                         crl_scaling *scaling,
                                                         crl_message *message) {
    if (!magnitude || matching < CRL_MATCHING_FOR_SCALES) {
        return crl_scale_symmetric(mem, input, magnitude, matching, symmetry, scaling, message);
    }
    int32_t *exponent = CRL_NEW(mem, int32_t, input->rows.n);
    caracal_status status = exponent ? crl_balance_symmetric(mem, &input->rows, magnitude, exponent)
                                     : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        status = crl_scale_symmetric(mem, input, magnitude, matching, symmetry, scaling, message);
    }
    for (int32_t j = 0; status == CARACAL_OK && j < input->rows.n; j++) {
        scaling->col_scale[j] = crl_power_of_two_near(ldexp(scaling->col_scale[j], exponent[j]));
    }
    crl_free(mem, exponent);
    return status;
}

CRL_INTERNAL caracal_status crl_copy_scaling(const crl_memory *mem, int32_t n,
                                             const crl_scaling *scaling, crl_scaling *copy) {
    *copy = *scaling;
    copy->col_scale = CRL_NEW(mem, double, n);
    for (int32_t j = 0; copy->col_scale && j < n; j++) {
        copy->col_scale[j] = scaling->col_scale[j];
    }
    return copy->col_scale ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL void crl_scaling_free(const crl_memory *mem, crl_scaling *scaling) {
    crl_free(mem, scaling->row_of_col);
    crl_free(mem, scaling->col_scale);
    memset(scaling, 0, sizeof *scaling);
}
