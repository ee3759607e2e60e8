/* How many right-hand sides go through the sweeps together, and in which of the shard's vectors. */
#include "factors.h"

static caracal_status crl_need_wide_vectors(crl_context *ctx, crl_factors *f) {
    if (f->most_columns > 0) {
        return CARACAL_OK;
    }
    caracal_status status =
        f->spread ? f->driver->widen(ctx, f) : crl_widen_shard(ctx, f, &f->shard);
    if (status < CARACAL_OK) {
        return status;
    }
    f->most_columns = status == CARACAL_OK ? (int32_t)CRL_WIDE : 1;
    return CARACAL_OK;
}

/* Factors with fewer values a row than this take a CPU less time to read again than wide vectors
 * lose by crowding its caches. */
enum { CRL_DENSE_FACTOR_ROW = 300 };

/* The most right-hand sides that a CPU does best to take together, of those that are left. */
static int64_t crl_group_on_cpu(const crl_factors *f, int64_t left) {
    if (f->plan.factor_values >= (int64_t)CRL_DENSE_FACTOR_ROW * f->system.n) {
        return left;
    }
    if (left == 2 && f->factor_type != CARACAL_DOUBLE) {
        return 1; /* in other types, four columns take longer than two single ones */
    }
    return CRL_MIN(left, f->type == CARACAL_COMPLEX_DOUBLE ? (int)CRL_FEW : 2 * CRL_FEW);
}

/* From three right-hand sides on, the wide vectors are made, and serve a few as well. So any such
 * call prepares all later ones for a graph. Two get smaller ones, unless the call may not allocate
 * or each sweep has to cross a link. A CPU uses only as much of their width as the group needs.
 * A batch has vectors for all members in hand, so it takes the smaller ones wherever they serve. */
CRL_INTERNAL caracal_status crl_size_group(crl_context *ctx, crl_factors *f, int64_t left,
                                           int64_t *columns) {
    crl_shard *shard = &f->shard;
    int solves_few = ctx->device.solves_few && !f->spread;
    int has_many_members = crl_members_at_once(ctx, f) > 1;
    int may_allocate = !crl_is_asynchronous(ctx) || has_many_members;
    int solves_between = solves_few && ctx->device.solves_between;
    left = solves_between ? crl_group_on_cpu(f, left) : left;
    *columns = 1;
    if (left > (has_many_members ? (int)CRL_FEW : 2) || (left == 2 && f->spread && may_allocate)) {
        CRL_TRY(crl_need_wide_vectors(ctx, f));
        *columns = CRL_MIN(left, (int64_t)f->most_columns);
    }
    if (solves_few && shard->wide.width && (!shard->few.width || solves_between)) {
        shard->few = shard->wide;
        shard->few.width = CRL_FEW;
        while (solves_between && shard->few.width < *columns) {
            shard->few.width *= 2;
        }
    }
    if (solves_few && left > 1 && *columns == 1 && (may_allocate || shard->few.width)) {
        caracal_status status = crl_add_vectors(ctx, f, CRL_FEW, &shard->few);
        *columns = status == CARACAL_OK ? CRL_MIN(left, (int64_t)CRL_FEW) : 1;
        return status < CARACAL_OK ? status : CARACAL_OK;
    }
    return CARACAL_OK;
}
