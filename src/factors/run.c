/* Factoring and sweeping, by the executor's own plan or by the driver of a spread one. */
#include "factors.h"

CRL_INTERNAL void crl_run_factor(crl_context *ctx, crl_factors *f, crl_interval *times,
                                 double most_multiplier) {
    crl_set_state(f, CRL_UNREVIEWED);
    if (f->spread) {
        f->driver->factor(ctx, f);
    } else {
        ctx->executor->factor(ctx->executor_state, times, most_multiplier);
    }
}

static void crl_convert_if_needed(const crl_context *ctx, const crl_factors *f,
                                  const crl_vectors *v, int kind) {
    if (f->factor_type != f->type) {
        crl_auxiliary job = crl_auxiliary_of(kind);
        job.v = *v;
        crl_run_auxiliary(ctx, &job);
    }
}

/* The sweeps of a Hermitian plan find the conjugate of inv(A) r. With A's transpose, that is the
 * solution for the conjugate of r. */
static void crl_conjugate_if_needed(const crl_context *ctx, const crl_factors *f,
                                    const crl_vectors *v, int is_after_sweep) {
    if (f->plan.symmetry == CARACAL_HERMITIAN && crl_is_complex(f->type) &&
        (is_after_sweep || v->side == CRL_U)) {
        crl_auxiliary job = crl_auxiliary_of(CRL_AUX_CONJUGATE);
        job.v = *v;
        job.target = v->side == CRL_U ? v->r : v->z;
        crl_run_auxiliary(ctx, &job);
    }
}

/* A share of a level has about this many entries of the vectors. */
enum { CRL_SHARE_ENTRIES = 1024 };

static int32_t crl_shares_of_level(const crl_blocks *blocks, int32_t level, int32_t width) {
    int64_t entries =
        (int64_t)(blocks->level_start[level + 1] - blocks->level_start[level]) * width;
    return entries <= 2 * CRL_SHARE_ENTRIES ? 1 : (int32_t)CRL_CEIL_DIV(entries, CRL_SHARE_ENTRIES);
}

/* Solves the levels of small blocks on one side of the core's sweep. Those before it include the
 * core's own level, for its couplings. */
static void crl_run_levels(const crl_context *ctx, const crl_blocks *blocks, const crl_vectors *v,
                           int is_after_core) {
    int32_t step = v->side == CRL_L ? 1 : -1;
    int32_t first = v->side == CRL_L ? 0 : blocks->levels - 1;
    int32_t after_core = blocks->core_level + step;
    int32_t end = is_after_core ? first + step * blocks->levels : after_core;
    for (int32_t level = is_after_core ? after_core : first; blocks->count > 0 && level != end;) {
        crl_level_run run = {level, 1, crl_shares_of_level(blocks, level, v->width)};
        for (level += step;
             level != end && run.shares == 1 && crl_shares_of_level(blocks, level, v->width) == 1;
             level += step) {
            run.levels++;
        }
        ctx->executor->solve_levels(ctx->executor_state, v, &run);
    }
}

CRL_INTERNAL void crl_run_sweep(crl_context *ctx, const crl_factors *f, const crl_vectors *v) {
    CRL_ASSERT(f->state != CRL_UNPLANNED && f->state != CRL_EMPTY);
    crl_vectors swept = crl_swept_vectors(v);
    crl_convert_if_needed(ctx, f, v, CRL_AUX_TO_SWEEP);
    crl_run_levels(ctx, crl_blocks_of(f->symbolic), &swept, 0);
    crl_conjugate_if_needed(ctx, f, &swept, 0);
    if (f->spread) {
        f->driver->sweep(ctx, f, v);
    } else {
        ctx->executor->sweep(ctx->executor_state, &swept, CRL_BOTH_SWEEPS);
    }
    crl_conjugate_if_needed(ctx, f, &swept, 1);
    crl_run_levels(ctx, crl_blocks_of(f->symbolic), &swept, 1);
    crl_convert_if_needed(ctx, f, v, CRL_AUX_FROM_SWEEP);
}

CRL_INTERNAL caracal_status crl_finish_work(crl_context *ctx, const crl_factors *f,
                                            crl_outcome *outcome) {
    CRL_TRY(crl_check_fork(ctx, &ctx->message));
    return f->spread ? f->driver->finish(ctx, f, outcome)
                     : ctx->executor->finish(ctx->executor_state, outcome, &ctx->message);
}

CRL_INTERNAL caracal_status crl_read_outcome(crl_context *ctx, const crl_factors *f,
                                             crl_outcome *outcome) {
    CRL_TRY(crl_finish_work(ctx, f, outcome));
    if (outcome->first_failure.status == CARACAL_OK) {
        return CARACAL_OK;
    }
    crl_verdict none = crl_no_verdict();
    crl_report *report = f->shard.resident.values.report;
    return crl_memcpy(ctx, &report->outcome.first_failure, &none, sizeof none);
}

CRL_INTERNAL caracal_status crl_tell_factoring(crl_context *ctx, crl_factors *f, double fraction) {
    return crl_invalidate_on_failure(f, crl_tell_progress(&ctx->progress, "factoring", fraction));
}

static caracal_status crl_set_pivot_rule(crl_context *ctx, const crl_factors *f, int replaces,
                                         double shift, double small_pivot) {
    double tiny_pivot = replaces == CRL_PINS_PIVOTS
                            ? small_pivot
                            : crl_tiny_pivot(f->type, f->factor_type, replaces);
    double rule[] = {tiny_pivot, shift, small_pivot};
    return crl_memcpy(ctx, &f->shard.resident.values.report->tiny_pivot, rule, sizeof rule);
}

/* An unusual rule is put back at once, since the next factorization may be a graph's. */
CRL_INTERNAL caracal_status crl_enqueue_factoring(crl_context *ctx, crl_factors *f, int traces,
                                                  double most_multiplier) {
    const crl_diagnosis *found = &f->found;
    int is_usual =
        found->replaces == CRL_REPLACES_ROUNDING && found->shift == 0 && !found->are_exact;
    CRL_TRY(is_usual
                ? CARACAL_OK
                : crl_set_pivot_rule(ctx, f, found->replaces, found->shift, crl_small_pivot_in(f)));
    caracal_status status = CARACAL_OK;
    if (traces) {
        status = crl_factor_with_trace(ctx, f);
    } else {
        crl_run_factor(ctx, f, NULL, most_multiplier);
    }
    if (!is_usual) {
        CRL_TRY(crl_finish_work(ctx, f, NULL));
        CRL_TRY(crl_set_pivot_rule(ctx, f, CRL_REPLACES_ROUNDING, 0,
                                   crl_small_pivot_of(f->type, f->factor_type)));
    }
    return status;
}

CRL_INTERNAL caracal_status crl_factor_staged(crl_context *ctx, crl_factors *f,
                                              crl_outcome *outcome) {
    CRL_TRY(crl_tell_factoring(ctx, f, 0));
    CRL_TRY(crl_enqueue_factoring(ctx, f, 0, HUGE_VAL));
    CRL_TRY(crl_read_outcome(ctx, f, outcome));
    return crl_tell_factoring(ctx, f, 1);
}
