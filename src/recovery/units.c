/* Column scales that hardly depend on the units of the equations and the unknowns.
 *
 * Many scalings give each line a largest entry of 1. If the units differ widely, the first that one
 * meets leaves the other entries tiny, and regular lines then look dependent. Scaling each line's
 * sum to 1 has only one limit (Sinkhorn and Knopp, 1967). A few steps towards it undo the units
 * without piling up factors along a chain, as a matching's scales do.
 *
 * Repeated constraints can leave no such limit, and the scales then drift apart. The geometric
 * means of the lines always have one (Curtis and Reid, 1972), but they give tiny entries a say. */
#include "recovery.h"

enum { CRL_MOST_UNIT_STEPS = 50 };

/* The steps end once no column moves by more than the first. If one still moves by the second,
 * the sums have no limit. */
#define CRL_EVEN_BITS 0.03
#define CRL_DRIFTING_BITS 0.25

/* The new scales must raise the typical entry by this many bits. Otherwise the units did no harm,
 * and the steps may have done some. */
#define CRL_LEAST_GAINED_BITS 0.5

/* How a line's size is taken. */
enum { CRL_BY_SUM, CRL_BY_LARGEST, CRL_BY_MEAN_LOGARITHM };

typedef struct crl_line_size {
    double joined;
    double entries;
} crl_line_size;

static void crl_join_size(crl_line_size *line, double size, int measure) {
    if (size > 0 && measure == CRL_BY_LARGEST) {
        line->joined = fmax(line->joined, size);
    } else if (size > 0) {
        line->joined += measure == CRL_BY_SUM ? size : log2(size);
        line->entries++;
    }
}

static double crl_size_of_line(const crl_line_size *line, int measure) {
    return measure == CRL_BY_MEAN_LOGARITHM && line->entries > 0
               ? exp2(line->joined / line->entries)
               : line->joined;
}

/* Scales each row to size 1, and then each column. Returns the most bits that a column
 * has moved. */
static double crl_even_out_lines(const crl_factors *f, const void *values, int measure,
                                 double *scale, crl_line_size *column) {
    const crl_lines *rows = &f->system.lines[CRL_L];
    int32_t n = f->system.n;
    double moved = 0;
    memset(column, 0, (size_t)n * sizeof *column);
    for (int32_t i = 0; i < n; i++) {
        crl_line_size row = {0, 0};
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double size = crl_number_size(crl_number_at(f->type, values, p));
            crl_join_size(&row, size * scale[rows->index[p]], measure);
        }
        double of_row = crl_size_of_line(&row, measure);
        for (int32_t p = rows->start[i]; p < rows->start[i + 1] && of_row > 0; p++) {
            int32_t j = rows->index[p];
            double size = crl_number_size(crl_number_at(f->type, values, p));
            crl_join_size(&column[j], size * scale[j] / of_row, measure);
        }
    }
    for (int32_t j = 0; j < n; j++) {
        double size = crl_size_of_line(&column[j], measure);
        if (size > 0 && crl_is_finite(size)) {
            moved = fmax(moved, fabs(log2(size)));
            scale[j] = fmin(fmax(scale[j] / size, 1e-150), 1e150);
        }
    }
    return moved;
}

/* Starts from the caller's scales. Returns how far the last step has moved. */
static double crl_even_out_matrix(const crl_factors *f, const void *values, int measure,
                                  const double *col_scale, double *scale, crl_line_size *column) {
    double moved = HUGE_VAL;
    for (int32_t j = 0; j < f->system.n; j++) {
        scale[f->system.place[CRL_U][j]] = col_scale[j];
    }
    for (int step = 0; step < CRL_MOST_UNIT_STEPS && moved > CRL_EVEN_BITS; step++) {
        moved = crl_even_out_lines(f, values, measure, scale, column);
    }
    return moved;
}

/* The mean logarithm of the scaled entries, each as a share of the largest in its row. */
static double crl_typical_bits(const crl_factors *f, const void *values, const double *scale) {
    const crl_lines *rows = &f->system.lines[CRL_L];
    double bits = 0;
    double entries = 0;
    for (int32_t i = 0; i < f->system.n; i++) {
        double largest = 0;
        double in_row = 0;
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double size = crl_number_size(crl_number_at(f->type, values, p));
            size *= scale[rows->index[p]];
            largest = fmax(largest, size);
            bits += size > 0 ? log2(size) : 0;
            in_row += size > 0;
        }
        bits -= largest > 0 ? in_row * log2(largest) : 0;
        entries += in_row;
    }
    return bits / fmax(entries, 1);
}

CRL_INTERNAL caracal_status crl_undo_units(crl_recovery *r, double *col_scale) {
    const crl_factors *f = r->factors;
    const int32_t *place = f->system.place[CRL_U];
    int32_t n = f->system.n;
    void *values = NULL;
    double *scale = CRL_NEW(&r->ctx->mem, double, n);
    crl_line_size *column = CRL_NEW(&r->ctx->mem, crl_line_size, n);
    caracal_status status =
        scale && column ? crl_read_matrix(r->ctx, f, 0, &values) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        for (int32_t j = 0; j < n; j++) {
            scale[place[j]] = col_scale[j];
        }
        double least_bits = crl_typical_bits(f, values, scale) + CRL_LEAST_GAINED_BITS;
        if (crl_even_out_matrix(f, values, CRL_BY_SUM, col_scale, scale, column) >
            CRL_DRIFTING_BITS) {
            crl_even_out_matrix(f, values, CRL_BY_MEAN_LOGARITHM, col_scale, scale, column);
        }
        /* A search measures a column by its largest entry, which a long one's sum would shrink. */
        crl_even_out_lines(f, values, CRL_BY_LARGEST, scale, column);
        int is_better = crl_typical_bits(f, values, scale) >= least_bits;
        for (int32_t j = 0; j < n && is_better; j++) {
            col_scale[j] = ldexp(1, (int)lround(log2(scale[place[j]])));
        }
    }
    crl_free(&r->ctx->mem, values);
    crl_free(&r->ctx->mem, scale);
    crl_free(&r->ctx->mem, column);
    return status;
}
