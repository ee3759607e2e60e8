/* Undoing replaced pivots by the Woodbury identity (Li and Demmel, 1998).
 *
 * The factors are those of M = A + R C J', where R and J pick the k replaced pivots' rows and
 * columns, and the diagonal matrix C holds their changes. With K = inv(C) - J' inv(M) R,
 *
 *     inv(A) r = inv(M) (r + R inv(K) J' inv(M) r).
 *
 * So a solve is a sweep, a solve with K, and another sweep; and A is singular just if K is. */
#include "solver.h"

#include "../accuracy/dense_lu.h"
#include "../execute/repair.h"

enum {
    CRL_MOST_CORRECTED = 2048,
    CRL_MOST_NARROW_SEEDS = 8 /* so few columns of K are not worth the wide vectors' memory */
};

/* Each replaced pivot costs a sweep in every factorization, and doubles those of every solve. So
 * only those go that are hardly more than rounding error: refinement makes up for larger ones. */
CRL_INTERNAL double crl_tiny_pivot(int type) {
    return crl_is_single(type) ? 1e-5 : 1e-12;
}

CRL_INTERNAL double crl_doubtful_pivot(int type) {
    return sqrt(crl_epsilon(type));
}

CRL_INTERNAL void crl_woodbury_free(const crl_memory *mem, crl_woodbury *woodbury) {
    crl_free(mem, woodbury->pivot_change);
    crl_free(mem, woodbury->pivot_row);
    crl_free(mem, woodbury->on_host);
    memset(woodbury, 0, sizeof *woodbury);
}

/* The arrays lie together, so that one copy moves all but the work. */
static size_t crl_correction_bytes(int64_t rank) {
    return (size_t)(rank * rank) * sizeof(crl_number) + (size_t)rank * CRL_SIDES * sizeof(int32_t);
}

static size_t crl_correction_work_bytes(int64_t rank) {
    return (size_t)rank * CRL_WIDE * sizeof(crl_number);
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

/* The room doubles, so a run of factorizations soon stops allocating. */
static caracal_status crl_woodbury_make_room(caracal_solver *s, int32_t rank) {
    crl_woodbury *woodbury = &s->numeric.woodbury;
    int32_t n = s->analysis.system.n;
    if (!woodbury->pivot_change) {
        woodbury->pivot_change = crl_alloc(&s->mem, n, crl_value_bytes(s->numeric.resident.type));
    }
    if (!woodbury->pivot_row) {
        woodbury->pivot_row = CRL_NEW(&s->mem, int32_t, n);
    }
    if (!woodbury->pivot_change || !woodbury->pivot_row) {
        return CARACAL_OUT_OF_MEMORY;
    }
    if (rank <= woodbury->room) {
        return CARACAL_OK;
    }
    int32_t room = CRL_WIDE;
    while (room < rank) {
        room *= 2;
    }
    size_t bytes = crl_correction_work_bytes(room) + crl_correction_bytes(room);
    crl_free(&s->mem, woodbury->on_host);
    woodbury->on_host = crl_alloc(&s->mem, 1, bytes);
    woodbury->in_executor = woodbury->on_host ? crl_hold_buffer(s, bytes) : NULL;
    woodbury->room = woodbury->in_executor ? room : 0;
    return woodbury->room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

static caracal_status crl_woodbury_find_pivots(caracal_solver *s, const crl_correction *host) {
    const crl_woodbury *woodbury = &s->numeric.woodbury;
    const crl_resident *resident = &s->numeric.resident;
    size_t n = (size_t)resident->system.n;
    CRL_TRY(crl_exchange(s, woodbury->pivot_change, resident->pivot_change,
                         n * crl_value_bytes(resident->type)));
    CRL_TRY(crl_exchange(s, woodbury->pivot_row, resident->pivot_row, n * sizeof(int32_t)));
    int32_t found = 0;
    for (int32_t j = 0; j < resident->system.n; j++) {
        if (crl_number_size(crl_number_at(resident->type, woodbury->pivot_change, j)) == 0) {
            continue;
        }
        if (found < host->rank) {
            host->line[CRL_L][found] = woodbury->pivot_row[j];
            host->line[CRL_U][found] = j;
        }
        found++;
    }
    if (found != host->rank) {
        return crl_fail(&s->message, CARACAL_INTERNAL_ERROR,
                        "%d replaced pivots were counted, but %d recorded", host->rank, found);
    }
    return CARACAL_OK;
}

/* Leaves J' inv(M) R in the executor's copy of the factors. */
static caracal_status crl_woodbury_solve_for_rows(caracal_solver *s,
                                                  const crl_correction *resident) {
    int is_wide = resident->rank > CRL_MOST_NARROW_SEEDS && crl_need_wide_vectors(s) == CARACAL_OK;
    crl_repair job;
    memset(&job, 0, sizeof job);
    job.v = is_wide ? s->numeric.wide : s->numeric.narrow;
    job.v.side = CRL_L;
    job.correction = *resident;
    for (; job.first < resident->rank; job.first += job.count) {
        job.count = CRL_MIN(resident->rank - job.first, job.v.width);
        job.kind = CRL_REPAIR_SEED;
        crl_run_repair(s, &job);
        s->machine.executor->sweep(s->machine.context, &job.v);
        job.kind = CRL_REPAIR_GATHER;
        crl_run_repair(s, &job);
    }
    return s->machine.executor->finish(s->machine.context, NULL, &s->message);
}

static caracal_status crl_woodbury_factor(caracal_solver *s, const crl_correction *host) {
    const void *pivot_change = s->numeric.woodbury.pivot_change;
    int64_t rank = host->rank;
    for (int64_t i = 0; i < rank * rank; i++) {
        host->factors[i] = crl_number_scaled(host->factors[i], -1);
    }
    for (int64_t i = 0; i < rank; i++) {
        crl_number *diagonal = &host->factors[i + i * rank];
        crl_number change =
            crl_number_at(s->numeric.resident.type, pivot_change, host->line[CRL_U][i]);
        *diagonal = crl_number_sum(*diagonal, crl_number_quotient(crl_number_of(1, 0), change));
    }
    /* K's rows go with the pivots' columns. The rows of the pivots stay in place. */
    int32_t failed = crl_dense_ldu(host->rank, host->factors, host->line[CRL_U]);
    if (failed < 0) {
        return CARACAL_OK;
    }
    int32_t column = 0;
    while (s->numeric.woodbury.pivot_row[column] != host->line[CRL_L][failed]) {
        column++;
    }
    return crl_singular_column(s, column);
}

CRL_INTERNAL caracal_status crl_correct_pivots(caracal_solver *s, int32_t rank) {
    crl_woodbury *woodbury = &s->numeric.woodbury;
    woodbury->is_in_use = 0;
    if (rank == 0) {
        return CARACAL_OK;
    }
    if (rank > CRL_MOST_CORRECTED) {
        return CARACAL_INACCURATE;
    }
    crl_note_step(s, CRL_STEP_WOODBURY);
    CRL_TRY(crl_woodbury_make_room(s, rank));
    crl_correction host = crl_correction_in(woodbury->on_host, rank);
    crl_correction resident = crl_correction_in(woodbury->in_executor, rank);
    CRL_TRY(crl_woodbury_find_pivots(s, &host));
    CRL_TRY(crl_exchange(s, resident.line[0], host.line[0],
                         (size_t)rank * CRL_SIDES * sizeof(int32_t)));
    CRL_TRY(crl_woodbury_solve_for_rows(s, &resident));
    CRL_TRY(crl_exchange(s, host.factors, resident.factors, crl_correction_bytes(rank)));
    CRL_TRY(crl_woodbury_factor(s, &host));
    CRL_TRY(crl_exchange(s, resident.factors, host.factors, crl_correction_bytes(rank)));
    CRL_TRY(crl_exchange(s, &s->numeric.resident.report->correction, &resident, sizeof resident));
    woodbury->is_in_use = 1;
    return CARACAL_OK;
}

CRL_INTERNAL void crl_corrected_sweep(caracal_solver *s, const crl_vectors *v, int32_t columns) {
    s->machine.executor->sweep(s->machine.context, v);
    if (!s->numeric.woodbury.is_in_use) {
        return;
    }
    crl_repair job;
    memset(&job, 0, sizeof job);
    job.kind = CRL_REPAIR_COMPENSATE;
    job.count = columns;
    job.v = *v;
    crl_run_repair(s, &job);
    s->machine.executor->sweep(s->machine.context, v);
}
