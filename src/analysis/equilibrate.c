/* Column maxima from a matrix that is stored by rows. Each thread owns a strip of the columns, and
 * skips the bands of rows that do not reach it: nearly all of them, in the usual numberings. */
#include "equilibrate.h"

#include "../base/loops.h"
#include "../base/threads.h"

enum { CRL_ROW_BANDS = 256 };

typedef struct crl_equilibrator {
    const crl_pattern *rows;
    const double *magnitude;
    double *col_scale; /* at first each column's largest entry */
    int strips;
    int32_t first_col[CRL_ROW_BANDS]; /* that a band's rows reach */
    int32_t last_col[CRL_ROW_BANDS];
} crl_equilibrator;

static void crl_measure_band(void *context, int64_t band, int worker) {
    crl_equilibrator *work = (crl_equilibrator *)context;
    const crl_pattern *rows = work->rows;
    int32_t end = crl_chunk_start(rows->n, CRL_ROW_BANDS, band + 1);
    int32_t first_col = rows->n;
    int32_t last_col = -1;
    (void)worker;
    for (int32_t i = crl_chunk_start(rows->n, CRL_ROW_BANDS, band); i < end; i++) {
        if (rows->start[i] < rows->start[i + 1]) {
            first_col = CRL_MIN(first_col, rows->index[rows->start[i]]);
            last_col = CRL_MAX(last_col, rows->index[rows->start[i + 1] - 1]);
        }
    }
    work->first_col[band] = first_col;
    work->last_col[band] = last_col;
}

/* Counts row i in the maxima of the columns [begin, end). */
static void crl_raise_maxima(const crl_equilibrator *work, int32_t i, int32_t begin, int32_t end) {
    const int32_t *index = work->rows->index;
    int64_t first = work->rows->start[i];
    int64_t stop = work->rows->start[i + 1];
    if (first == stop || index[first] >= end || index[stop - 1] < begin) {
        return;
    }
    double row_max = 0;
    for (int64_t p = first; p < stop; p++) {
        row_max = CRL_MAX(row_max, work->magnitude[p]);
    }
    for (int64_t p = first; row_max > 0 && p < stop && index[p] < end; p++) {
        if (index[p] >= begin) {
            double scaled = work->magnitude[p] / row_max;
            work->col_scale[index[p]] = CRL_MAX(work->col_scale[index[p]], scaled);
        }
    }
}

static void crl_scale_strip(void *context, int64_t strip, int worker) {
    const crl_equilibrator *work = (const crl_equilibrator *)context;
    int32_t n = work->rows->n;
    int32_t begin = crl_chunk_start(n, work->strips, strip);
    int32_t end = crl_chunk_start(n, work->strips, strip + 1);
    (void)worker;
    memset(work->col_scale + begin, 0, (size_t)(end - begin) * sizeof *work->col_scale);
    for (int band = 0; work->magnitude && band < CRL_ROW_BANDS; band++) {
        if (work->first_col[band] >= end || work->last_col[band] < begin) {
            continue;
        }
        int32_t end_row = crl_chunk_start(n, CRL_ROW_BANDS, band + 1);
        for (int32_t i = crl_chunk_start(n, CRL_ROW_BANDS, band); i < end_row; i++) {
            crl_raise_maxima(work, i, begin, end);
        }
    }
    for (int32_t j = begin; j < end; j++) {
        work->col_scale[j] = work->col_scale[j] > 0 ? 1 / work->col_scale[j] : 1;
    }
}

CRL_INTERNAL void crl_equilibrate(const crl_pattern *rows, const double *magnitude, int threads,
                                  double *col_scale) {
    crl_equilibrator work;
    work.rows = rows;
    work.magnitude = magnitude;
    work.col_scale = col_scale;
    work.strips = threads;
    crl_parallel_for(threads, CRL_ROW_BANDS, crl_measure_band, &work);
    crl_parallel_for(threads, work.strips, crl_scale_strip, &work);
}

typedef struct crl_balancer {
    const crl_pattern *rows;
    const double *magnitude;
    const double *scale;
    double *next;
} crl_balancer;

/* Returns whether the rows keep their scales. */
static int crl_rebalance_rows(void *context, int32_t begin, int32_t end) {
    const crl_balancer *work = (const crl_balancer *)context;
    const crl_pattern *rows = work->rows;
    int are_kept = 1;
    for (int32_t i = begin; i < end; i++) {
        double largest = 0;
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            largest = CRL_MAX(largest, work->magnitude[p] * work->scale[rows->index[p]]);
        }
        work->next[i] = crl_rebalanced_scale(work->scale[i], largest);
        are_kept &= work->next[i] == work->scale[i];
    }
    return are_kept;
}

CRL_INTERNAL void crl_equilibrate_symmetric(const crl_pattern *rows, const double *magnitude,
                                            int threads, double *scale, double *scratch) {
    crl_balancer work = {rows, magnitude, scale, scratch};
    for (int32_t i = 0; i < rows->n; i++) {
        scale[i] = 1;
    }
    for (int step = 0; magnitude && step < CRL_MOST_REBALANCINGS &&
                       !crl_all_ranges(threads, rows->n, crl_rebalance_rows, &work);
         step++) {
        memcpy(scale, scratch, (size_t)rows->n * sizeof *scale);
    }
}
