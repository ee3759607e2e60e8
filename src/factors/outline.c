/* The entries of a system that the analysis has only outlined. A device fills in its own. The host
 * has room for the rows and the sources, which it touches only if it comes to need them. */
#include "factors.h"

#include "../analysis/parallel/parallel.h"

static int crl_has_outline(const crl_factors *f) {
    return f->symbolic && !f->symbolic->analysis.system.lines[CRL_L].index &&
           f->symbolic->analysis.system.lines[CRL_L].start;
}

/* Exchanges the arrays that an outline lacks. */
static void crl_trade_entries(crl_system *one, crl_system *other) {
    crl_system *both[] = {one, other};
    crl_system before[] = {*other, *one};
    for (int k = 0; k < CRL_COUNT_OF(both); k++) {
        both[k]->lines[CRL_L].index = before[k].lines[CRL_L].index;
        both[k]->sources.start = before[k].sources.start;
        both[k]->sources.source = before[k].sources.source;
        both[k]->arrowheads.of_entry = before[k].arrowheads.of_entry;
        both[k]->arrowheads.target = before[k].arrowheads.target;
    }
}

CRL_INTERNAL void crl_free_own_entries(const crl_context *ctx, crl_factors *f) {
    if (crl_has_outline(f)) {
        crl_system own;
        memset(&own, 0, sizeof own);
        crl_trade_entries(&own, &f->system);
        crl_system_free(&ctx->mem, &own);
    }
}

CRL_INTERNAL caracal_status crl_need_host_entries(crl_context *ctx, crl_factors *f) {
    if (!crl_lacks_entries(f)) {
        return CARACAL_OK;
    }
    const crl_symbolic *symbolic = f->symbolic;
    crl_input input = crl_own_input(ctx, symbolic);
    crl_system whole;
    int32_t *order = CRL_NEW(&ctx->mem, int32_t, f->system.n);
    if (!order) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_invert_permutation(f->system.n, f->system.place[CRL_U], order);
    caracal_status status = crl_build_system(&ctx->mem, &input, symbolic->row_of_col, order,
                                             &symbolic->analysis.tree, &whole);
    if (status == CARACAL_OK) {
        crl_trade_entries(&whole, &f->system);
    }
    crl_system_free(&ctx->mem, &whole);
    crl_free(&ctx->mem, order);
    return status;
}

/* The store holds nothing yet, and serves as the stack. */
CRL_INTERNAL caracal_status crl_prepare_entries(crl_context *ctx, crl_factors *f) {
    if (!crl_lacks_entries(f)) {
        return CARACAL_OK;
    }
    crl_input input = crl_own_input(ctx, f->symbolic);
    int64_t store_bytes = f->plan.store_values * (int64_t)crl_value_bytes(f->factor_type);
    if (!crl_has_own_memory(ctx) || !crl_runner_of(ctx).ops ||
        crl_bytes_to_fill_entries(&input, &f->symbolic->analysis.tree) > store_bytes) {
        return crl_need_host_entries(ctx, f);
    }
    crl_free_own_entries(ctx, f);
    crl_system *system = &f->system;
    system->lines[CRL_L].index = CRL_NEW(&ctx->mem, int32_t, system->entries);
    system->sources.source =
        CRL_NEW(&ctx->mem, int32_t, crl_first_source(&input.sources, system->entries));
    system->sources.start =
        input.sources.start ? CRL_NEW(&ctx->mem, int32_t, system->entries + 1) : NULL;
    int has_room = system->lines[CRL_L].index && system->sources.source &&
                   (system->sources.start || !input.sources.start);
    return has_room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL caracal_status crl_fill_device_entries(crl_context *ctx, const crl_factors *f,
                                                    const crl_shard *shard) {
    const crl_structure *structure = &shard->resident.structure;
    crl_input input = crl_own_input(ctx, f->symbolic);
    crl_runner runner = crl_runner_of(ctx);
    crl_open_stack_in(&runner, shard->resident.values.store, (int64_t)shard->store_bytes);
    return crl_fill_entries(&runner, &input, &f->symbolic->analysis.tree, structure->tree.row,
                            &structure->system, structure->scaled_entries);
}

static caracal_status crl_fetch_indices(crl_context *ctx, const crl_factors *f, int32_t *host,
                                        const int32_t *resident, int64_t count) {
    return host && crl_lacks_entries(f)
               ? crl_memcpy(ctx, host, resident, (size_t)count * sizeof *host)
               : CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_fetch_rows(crl_context *ctx, const crl_factors *f) {
    const crl_system *resident = &f->shard.resident.structure.system;
    return crl_fetch_indices(ctx, f, f->system.lines[CRL_L].index, resident->lines[CRL_L].index,
                             f->system.entries);
}

CRL_INTERNAL caracal_status crl_fetch_sources(crl_context *ctx, const crl_factors *f) {
    const crl_sources *resident = &f->shard.resident.structure.system.sources;
    const crl_sources *host = &f->system.sources;
    int32_t entries = f->system.entries;
    CRL_TRY(crl_fetch_indices(ctx, f, host->start, resident->start, (int64_t)entries + 1));
    return crl_fetch_indices(ctx, f, host->source, resident->source,
                             crl_first_source(host, entries));
}
