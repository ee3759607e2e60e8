/* Undoing replaced pivots by the Woodbury identity (Li and Demmel, 1998).
 *
 * The factors are those of M = A + R C J', where R and J pick the k replaced pivots' rows and
 * columns, and the diagonal matrix C holds their changes. With K = inv(C) - J' inv(M) R,
 *
 *     inv(A) r = inv(M) (r + R inv(K) J' inv(M) r).
 *
 * So a solve is a sweep, a solve with K, and another sweep; and A is singular just if K is. */
#include "factors.h"

/* So few columns of K are not worth the wide vectors' memory. */
enum { CRL_MOST_NARROW_SEEDS = 8 };

/* Each replaced pivot costs a sweep in every factorization, and doubles those of every solve. So
 * only pivots near rounding error are replaced: refinement makes up for larger ones. */
CRL_INTERNAL double crl_tiny_pivot(int type) {
    return crl_is_single(type) ? 1e-5 : 1e-12;
}

CRL_INTERNAL double crl_doubtful_pivot(int type) {
    return sqrt(crl_epsilon(type));
}

CRL_INTERNAL void crl_woodbury_free(const crl_memory *mem, crl_woodbury *woodbury) {
    crl_free(mem, woodbury->pivot_change);
    crl_free(mem, woodbury->pivot_row);
    crl_free(mem, woodbury->line);
    crl_free(mem, woodbury->pivot);
    memset(woodbury, 0, sizeof *woodbury);
}

static size_t crl_correction_bytes(size_t rank) {
    return rank * ((CRL_WIDE + rank) * sizeof(crl_number) + CRL_SIDES * sizeof(int32_t));
}

static crl_correction crl_correction_in(void *memory, int32_t rank) {
    crl_correction correction;
    correction.rank = rank;
    correction.work = (crl_number *)memory;
    correction.factors = correction.work + (int64_t)rank * CRL_WIDE;
    correction.line[CRL_L] = (int32_t *)(correction.factors + (int64_t)rank * rank);
    correction.line[CRL_U] = correction.line[CRL_L] + rank;
    return correction;
}

/* The capacity doubles, so a run of factorizations soon stops allocating. */
static caracal_status crl_woodbury_reserve(crl_context *ctx, crl_factors *f, int32_t rank) {
    crl_woodbury *woodbury = &f->woodbury;
    int32_t n = f->system.n;
    if (!woodbury->pivot_change) {
        woodbury->pivot_change = crl_alloc(&ctx->mem, n, crl_value_bytes(f->type));
    }
    if (!woodbury->pivot_row) {
        woodbury->pivot_row = CRL_NEW(&ctx->mem, int32_t, n);
    }
    if (!woodbury->pivot_change || !woodbury->pivot_row) {
        return CARACAL_OUT_OF_MEMORY;
    }
    if (rank <= woodbury->capacity) {
        return CARACAL_OK;
    }
    int32_t capacity = CRL_WIDE;
    while (capacity < rank) {
        capacity *= 2;
    }
    crl_free(&ctx->mem, woodbury->line);
    crl_free(&ctx->mem, woodbury->pivot);
    woodbury->line = CRL_NEW(&ctx->mem, int32_t, (int64_t)CRL_SIDES * capacity);
    woodbury->pivot = CRL_NEW(&ctx->mem, crl_number, capacity);
    woodbury->in_executor = woodbury->line && woodbury->pivot
                                ? crl_hold_buffer(ctx, crl_correction_bytes((size_t)capacity))
                                : NULL;
    woodbury->capacity = woodbury->in_executor ? capacity : 0;
    return woodbury->capacity ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

static caracal_status crl_woodbury_find_pivots(crl_context *ctx, const crl_factors *f,
                                               int32_t rank) {
    const crl_woodbury *woodbury = &f->woodbury;
    const crl_resident *resident = &f->shard.resident;
    size_t n = (size_t)f->system.n;
    CRL_TRY(crl_memcpy(ctx, woodbury->pivot_change, resident->values.pivot_change,
                       n * crl_value_bytes(f->type)));
    CRL_TRY(crl_memcpy(ctx, woodbury->pivot_row, resident->values.pivot_row, n * sizeof(int32_t)));
    int32_t found = 0;
    for (int32_t j = 0; j < f->system.n; j++) {
        if (crl_number_size(crl_number_at(f->type, woodbury->pivot_change, j)) == 0) {
            continue;
        }
        if (found < rank) {
            woodbury->line[found] = woodbury->pivot_row[j];
            woodbury->line[rank + found] = j;
        }
        found++;
    }
    if (found != rank) {
        return crl_fail(&ctx->message, CARACAL_INTERNAL_ERROR,
                        "%d replaced pivots were counted, but %d recorded", rank, found);
    }
    return CARACAL_OK;
}

/* Leaves K in the executor. Its rows go with the pivots' columns, and its columns with their rows.
 */
static caracal_status crl_woodbury_form(crl_context *ctx, crl_factors *f,
                                        const crl_correction *resident) {
    int is_wide = resident->rank > CRL_MOST_NARROW_SEEDS &&
                  crl_need_wide_vectors(ctx, f) == CARACAL_OK && f->most_columns > 1;
    crl_auxiliary job = crl_auxiliary_of(CRL_AUX_SEED);
    job.v = is_wide ? f->shard.wide : f->shard.narrow;
    job.v.side = CRL_L;
    job.correction = *resident;
    for (; job.first < resident->rank; job.first += job.count) {
        CRL_TRY(
            crl_tell_progress(&ctx->progress, "correcting", (double)job.first / resident->rank));
        job.count = CRL_MIN(resident->rank - job.first, job.v.width);
        job.kind = CRL_AUX_SEED;
        crl_run_auxiliary(ctx, &job);
        crl_run_sweep(ctx, f, &job.v);
        job.kind = CRL_AUX_GATHER;
        crl_run_auxiliary(ctx, &job);
    }
    return CARACAL_OK;
}

/* The executor factors K. Only its pivots come to the host, which looks for a zero. */
static caracal_status crl_woodbury_factor(crl_context *ctx, crl_factors *f,
                                          const crl_correction *resident) {
    const crl_woodbury *woodbury = &f->woodbury;
    crl_auxiliary job = crl_auxiliary_of(CRL_AUX_PIVOT);
    job.correction = *resident;
    for (; job.first < resident->rank; job.first++) {
        job.kind = CRL_AUX_PIVOT;
        crl_run_auxiliary(ctx, &job);
        job.kind = CRL_AUX_ELIMINATE;
        crl_run_auxiliary(ctx, &job);
    }
    CRL_TRY(crl_finish_work(ctx, f, NULL));
    CRL_TRY(crl_memcpy(ctx, woodbury->pivot, crl_correction_pivots(resident),
                       (size_t)resident->rank * sizeof(crl_number)));
    int32_t zero = -1;
    for (int32_t k = 0; k < resident->rank; k++) {
        double size = crl_number_size(woodbury->pivot[k]);
        if (!crl_is_finite(size)) {
            return crl_singular_column(ctx, f, woodbury->line[resident->rank + k]);
        }
        zero = zero < 0 && size == 0 ? k : zero;
    }
    return zero < 0 ? CARACAL_OK
                    : crl_meet_zero_pivot(ctx, f, woodbury->line[resident->rank + zero]);
}

CRL_INTERNAL caracal_status crl_correct_pivots(crl_context *ctx, crl_factors *f) {
    const crl_woodbury *woodbury = &f->woodbury;
    int32_t rank = f->replaced_pivots;
    CRL_TRY(crl_woodbury_reserve(ctx, f, rank));
    crl_correction resident = crl_correction_in(woodbury->in_executor, rank);
    CRL_TRY(crl_woodbury_find_pivots(ctx, f, rank));
    CRL_TRY(crl_memcpy(ctx, resident.line[0], woodbury->line,
                       (size_t)rank * CRL_SIDES * sizeof(int32_t)));
    CRL_TRY(crl_woodbury_form(ctx, f, &resident));
    CRL_TRY(crl_woodbury_factor(ctx, f, &resident));
    crl_report *report = f->shard.resident.values.report;
    return crl_memcpy(ctx, &report->correction, &resident, sizeof resident);
}

CRL_INTERNAL void crl_corrected_sweep(crl_context *ctx, const crl_factors *f, const crl_vectors *v,
                                      int32_t columns) {
    crl_run_sweep(ctx, f, v);
    if (f->state != CRL_CORRECTED) {
        return;
    }
    crl_auxiliary job = crl_auxiliary_of(CRL_AUX_COMPENSATE);
    job.count = columns;
    job.v = *v;
    crl_run_auxiliary(ctx, &job);
    crl_run_sweep(ctx, f, v);
}
