/* Column scales that hardly depend on the units of the equations and the unknowns.
 *
 * Many scalings give each line a largest entry of 1. If the units differ widely, the first that one
 * meets leaves the other entries tiny, and regular lines then look dependent. Scaling each line's
 * sum to 1 has only one limit (Sinkhorn and Knopp, 1967). A few steps towards it undo the units
 * without piling up factors along a chain, as a matching's scales do. */
#include "recovery.h"

enum { CRL_MOST_UNIT_STEPS = 50 };

/* The steps end once no column's sum is further than this from 1. */
#define CRL_EVEN_SUMS 0.02

/* The new scales must raise the typical entry by this many bits. Otherwise the units did no harm,
 * and the steps may have done some, as they do beside repeated constraints. */
#define CRL_LEAST_GAINED_BITS 0.5

/* The sum of some sizes, or else the largest of them. */
static double crl_joined_size(double so_far, double size, int sums) {
    return sums ? so_far + size : fmax(so_far, size);
}

/* Scales each row to size 1, and then each column. Returns whether the columns were near that. */
static int crl_even_out_lines(const crl_factors *f, const void *values, int sums, double *scale,
                              double *of_column) {
    const crl_lines *rows = &f->system.lines[CRL_L];
    int32_t n = f->system.n;
    int were_even = 1;
    memset(of_column, 0, (size_t)n * sizeof *of_column);
    for (int32_t i = 0; i < n; i++) {
        double of_row = 0;
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double size = crl_number_size(crl_number_at(f->type, values, p));
            of_row = crl_joined_size(of_row, size * scale[rows->index[p]], sums);
        }
        for (int32_t p = rows->start[i]; p < rows->start[i + 1] && of_row > 0; p++) {
            int32_t j = rows->index[p];
            double size = crl_number_size(crl_number_at(f->type, values, p));
            of_column[j] = crl_joined_size(of_column[j], size * scale[j] / of_row, sums);
        }
    }
    for (int32_t j = 0; j < n; j++) {
        if (of_column[j] > 0 && crl_is_finite(of_column[j])) {
            were_even &= fabs(of_column[j] - 1) <= CRL_EVEN_SUMS;
            scale[j] = fmin(fmax(scale[j] / of_column[j], 1e-150), 1e150);
        }
    }
    return were_even;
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
    double *scale = CRL_NEW(&r->ctx->mem, double, 2 * (int64_t)n);
    caracal_status status = scale ? crl_read_matrix(r->ctx, f, 0, &values) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        for (int32_t j = 0; j < n; j++) {
            scale[place[j]] = col_scale[j];
        }
        double least_bits = crl_typical_bits(f, values, scale) + CRL_LEAST_GAINED_BITS;
        int are_even = 0;
        for (int step = 0; step < CRL_MOST_UNIT_STEPS && !are_even; step++) {
            are_even = crl_even_out_lines(f, values, 1, scale, scale + n);
        }
        /* A search measures a column by its largest entry, which a long one's sum would shrink. */
        crl_even_out_lines(f, values, 0, scale, scale + n);
        int is_better = crl_typical_bits(f, values, scale) >= least_bits;
        for (int32_t j = 0; j < n && is_better; j++) {
            col_scale[j] = ldexp(1, (int)lround(log2(scale[place[j]])));
        }
    }
    crl_free(&r->ctx->mem, values);
    crl_free(&r->ctx->mem, scale);
    return status;
}
