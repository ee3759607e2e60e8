/* Putting the plan, and the arrays that go with it, into one device's memory. */
#include "factors.h"

/* For arrays that nobody changes. The CPU reads the host's own, unless it simulates a device. */
static void *crl_place_constant(void *context, void *array, int64_t count, size_t size) {
    crl_placer *placer = (crl_placer *)context;
    return array && crl_has_own_memory(placer->ctx) ? crl_place_copy(placer, array, count, size)
                                                    : array;
}

static int32_t *crl_place_indices(crl_placer *placer, int32_t *array, int64_t count) {
    return (int32_t *)crl_place_constant(placer, array, count, sizeof *array);
}

/* For an array that an outline lacks. */
static int32_t *crl_place_by_entry(crl_placer *placer, const crl_factors *f, int32_t *array,
                                   int64_t count) {
    return crl_lacks_entries(f) ? (int32_t *)crl_place_new(placer, count, sizeof *array)
                                : crl_place_indices(placer, array, count);
}

static crl_lines crl_place_lines(crl_placer *placer, const crl_factors *f, int side) {
    const crl_system *system = &f->system;
    crl_lines lines = system->lines[side];
    lines.start = crl_place_indices(placer, lines.start, system->n + 1);
    lines.index = side == CRL_L ? crl_place_by_entry(placer, f, lines.index, system->entries)
                                : crl_place_indices(placer, lines.index, system->entries);
    lines.entry = crl_place_indices(placer, lines.entry, system->entries);
    lines.long_line = crl_place_indices(placer, lines.long_line, lines.long_lines);
    return lines;
}

/* A solve reads the scaled values only for the couplings of a block triangular form. Without those,
 * a batch saves memory by laying each member's narrow vectors over its scaled values. */
static int crl_has_vectors_in_seats(const crl_factors *f) {
    return f->seats > 0 && crl_blocks_of(f->symbolic)->count == 0;
}

/* A simulated device's scratch stands for a GPU's shared memory, so it does not count. */
static void *crl_place_scratch(crl_placer *placer, const crl_factors *f, crl_shard *shard) {
    const crl_context *ctx = placer->ctx;
    size_t bytes = ctx->executor->workspace_bytes(ctx->executor_state, &f->plan, f->factor_type);
    if (!ctx->is_simulated) {
        return crl_place_new(placer, 1, bytes);
    }
    if (!placer->only_counts && placer->status == CARACAL_OK) {
        shard->scratch = crl_alloc(&ctx->mem, 1, bytes);
        placer->status = shard->scratch ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    }
    return shard->scratch;
}

/* What every device needs to factor and sweep. Here and below, `seat` places the arrays that each
 * member of a batch has for itself. In a solver it is `placer`. */
static void crl_place_for_fronts(crl_placer *placer, crl_placer *seat, const crl_factors *f,
                                 crl_structure *structure, crl_values *values) {
    const crl_tree *tree = &f->symbolic->analysis.tree;
    const crl_arrowheads *arrowheads = &f->system.arrowheads;
    crl_system *system = &structure->system;
    size_t value_bytes = crl_value_bytes(structure->factor_type);
    int32_t n = f->system.n;
    system->n = n;
    system->entries = f->system.entries;
    values->pivot_row = (int32_t *)crl_place_new(seat, n, sizeof(int32_t));
    values->pivot_kind = (uint8_t *)crl_place_new(seat, n, sizeof(uint8_t));
    structure->tree.position_in_parent =
        crl_place_indices(placer, tree->position_in_parent, tree->first_row[tree->count]);
    structure->plan = crl_map_plan(&f->plan, n, crl_place_constant, placer);
    system->arrowheads.start = crl_place_indices(placer, arrowheads->start, 2 * (int64_t)n + 1);
    structure->scaled_entries =
        f->plan.symmetry == CARACAL_GENERAL ? system->entries : arrowheads->start[n];
    system->arrowheads.target =
        crl_place_by_entry(placer, f, arrowheads->target, structure->scaled_entries);
    size_t scaled_bytes = (size_t)structure->scaled_entries * value_bytes;
    size_t vector_bytes = crl_has_vectors_in_seats(f) ? crl_vector_bytes(f, 1) : 0;
    values->scaled = crl_place_new(seat, 1, CRL_MAX(scaled_bytes, vector_bytes));
    structure->tree.row = crl_place_indices(placer, f->swept_tree->row, f->plan.sweeps.slots);
}

/* What only the lead needs: to stage the values, and to measure residuals. */
static void crl_place_for_matrix(crl_placer *placer, crl_placer *seat, const crl_factors *f,
                                 const double *col_scale, crl_system *system, crl_values *values) {
    const crl_system *host = &f->system;
    int32_t n = host->n;
    values->scale[CRL_L] = (double *)crl_place_new(seat, n, sizeof(double));
    values->given_scale = (double *)crl_place_copy(placer, col_scale, n, sizeof(double));
    values->scale[CRL_U] = f->plan.symmetry == CARACAL_GENERAL
                               ? values->given_scale
                               : (double *)crl_place_new(seat, n, sizeof(double));
    values->matrix = crl_place_new(seat, host->entries, crl_value_bytes(f->type));
    system->lines[CRL_L] = crl_place_lines(placer, f, CRL_L);
    system->place[CRL_L] = crl_place_indices(placer, host->place[CRL_L], n);
    system->place[CRL_U] = crl_place_indices(placer, host->place[CRL_U], n);
    system->arrowheads.of_entry =
        crl_place_by_entry(placer, f, host->arrowheads.of_entry, host->entries);
    system->sources = host->sources;
    if (host->sources.start) {
        system->sources.start =
            crl_place_by_entry(placer, f, host->sources.start, host->entries + 1);
    }
    int32_t sources = crl_first_source(&f->symbolic->input.sources, host->entries);
    system->sources.source = crl_place_by_entry(placer, f, host->sources.source, sources);
    values->probe = crl_place_new(seat, n, crl_value_bytes(f->type));
    values->is_singular_row = (uint8_t *)crl_place_new(seat, n, sizeof(uint8_t));
}

static void crl_place_blocks(crl_placer *placer, const crl_factors *f, crl_structure *structure) {
    const crl_blocks *blocks = crl_blocks_of(f->symbolic);
    const crl_sweeps *sweeps = &f->plan.sweeps;
    int32_t n = f->system.n;
    structure->system.couplings = f->system.couplings;
    structure->tree.core_first = f->symbolic->analysis.tree.core_first;
    structure->tree.core_end = f->symbolic->analysis.tree.core_end;
    structure->level_start = crl_place_indices(placer, blocks->level_start, blocks->levels + 1);
    int32_t *front_of_row = placer->only_counts ? NULL : CRL_NEW(&placer->ctx->mem, int32_t, n);
    for (int32_t i = 0; front_of_row && i < sweeps->fronts; i++) {
        const crl_front *front = &sweeps->front[i];
        crl_fill(front_of_row + front->first_pivot, front->pivots,
                 crl_is_in_core(&structure->tree, front->first_pivot) ? -1 : i);
    }
    if (!placer->only_counts && !front_of_row && placer->status == CARACAL_OK) {
        placer->status = CARACAL_OUT_OF_MEMORY;
    }
    structure->front_of_row = (int32_t *)crl_place_copy(placer, front_of_row, n, sizeof(int32_t));
    crl_free(&placer->ctx->mem, front_of_row);
}

static int32_t *crl_place_inverse(crl_placer *placer, const int32_t *place, int32_t n) {
    int32_t *inverse = placer->only_counts ? NULL : CRL_NEW(&placer->ctx->mem, int32_t, n);
    if (inverse) {
        crl_invert_permutation(n, place, inverse);
    } else if (!placer->only_counts && placer->status == CARACAL_OK) {
        placer->status = CARACAL_OUT_OF_MEMORY;
    }
    int32_t *placed = (int32_t *)crl_place_copy(placer, inverse, n, sizeof *inverse);
    crl_free(&placer->ctx->mem, inverse);
    return placed;
}

/* What is used most comes first, since what does not fit goes to host memory. The plan has left
 * space for the store, the report, the scratch and the vectors. Returns the executor's scratch. */
static void *crl_place_everything(crl_placer *placer, crl_placer *seat, const crl_factors *f,
                                  int64_t store_values, const double *col_scale, crl_shard *shard) {
    crl_structure *structure = &shard->resident.structure;
    crl_values *values = &shard->resident.values;
    memset(shard, 0, sizeof *shard);
    structure->type = f->type;
    structure->factor_type = f->factor_type;
    /* A simulated device rounds as a GPU does. The CPU itself has nothing to gain by that. */
    structure->uses_tf32 = crl_is_mixed(f) && crl_has_own_memory(placer->ctx);
    int is_symmetric = f->plan.symmetry != CARACAL_GENERAL;
    structure->checks_symmetry = is_symmetric && !crl_declares_symmetry(&f->symbolic->input);
    crl_report report;
    memset(&report, 0, sizeof report);
    report.tiny_pivot = crl_tiny_pivot(f->type, f->factor_type, CRL_REPLACES_ROUNDING);
    report.small_pivot = crl_small_pivot_of(f->type, f->factor_type);
    report.rounding = crl_epsilon(f->type);
    report.hopeless_multiplier = crl_hopeless_multiplier(f->factor_type);
    report.needs_definite =
        is_symmetric && f->symbolic->factorization == CARACAL_FACTORIZATION_CHOLESKY;
    report.refuses_poor_pivots = f->seats > 0;

    shard->resident.members = crl_members_at_once(placer->ctx, f);
    shard->resident.given_entries = f->symbolic->input.given_entries;
    shard->store_bytes = (size_t)store_values * crl_value_bytes(structure->factor_type);
    values->store = crl_place_new(seat, 1, shard->store_bytes);
    shard->first_report = (crl_report *)crl_place_copy(placer, &report, 1, sizeof report);
    values->report =
        f->seats > 0 ? (crl_report *)crl_place_new(seat, 1, sizeof report) : shard->first_report;
    void *scratch = crl_place_scratch(placer, f, shard);
    if (!crl_has_vectors_in_seats(f)) {
        shard->narrow = crl_place_vectors(placer, f, 1);
    }
    crl_place_for_fronts(placer, seat, f, structure, values);
    if (placer->ctx->member == 0) {
        crl_place_for_matrix(placer, seat, f, col_scale, &structure->system, values);
    }
    if (crl_blocks_of(f->symbolic)->count > 0) {
        crl_place_blocks(placer, f, structure);
    }
    for (int side = 0; f->seats > 0 && crl_runs_on_gpu(placer->ctx) && side < CRL_SIDES; side++) {
        structure->callers_line[side] =
            crl_place_inverse(placer, f->system.place[side], f->system.n);
    }
    return scratch;
}

/* What the BLAS would take for itself, if this plan were the first to call it. */
static int64_t crl_new_blas_bytes(const crl_context *ctx, const crl_plan *plan) {
    for (int64_t l = 0; l < plan->launches && !ctx->memory.includes_blas; l++) {
        if (plan->launch[l].kind == CRL_LAUNCH_GEMM) {
            return ctx->device.blas_bytes;
        }
    }
    return 0;
}

/* The size of one member's seat, with room to align each of its arrays. */
static int64_t crl_seat_bytes(crl_context *ctx, const crl_factors *f, int64_t store_values) {
    crl_placer shared = {ctx, 1, 0, CARACAL_OK, NULL};
    crl_placer seat = shared;
    crl_shard unused;
    crl_place_everything(&shared, &seat, f, store_values, NULL, &unused);
    int64_t arrays = (int64_t)(sizeof(crl_values) / sizeof(void *));
    return CRL_ROUND_UP(seat.bytes, CRL_SLAB_ALIGNMENT) + arrays * CRL_SLAB_ALIGNMENT;
}

/* A batch's seats are one array. Only the first is laid out, since the others follow at equal
 * distances. Returns the executor's scratch. */
static void *crl_place_with_seats(crl_placer *placer, const crl_factors *f, int64_t store_values,
                                  const double *col_scale, crl_shard *shard) {
    if (f->seats == 0) {
        return crl_place_everything(placer, placer, f, store_values, col_scale, shard);
    }
    int64_t seat_bytes = crl_seat_bytes(placer->ctx, f, store_values);
    char *seats = (char *)crl_place_new(placer, f->seats, (size_t)seat_bytes);
    crl_placer seat = {placer->ctx, !seats, 0, CARACAL_OK, seats};
    void *scratch = crl_place_everything(placer, &seat, f, store_values, col_scale, shard);
    shard->resident.seat_bytes = seat_bytes;
    if (crl_has_vectors_in_seats(f)) {
        shard->narrow = crl_vectors_in((char *)shard->resident.values.scaled, f, 1);
        shard->narrow.member_bytes = seat_bytes;
    }
    return scratch;
}

CRL_INTERNAL int64_t crl_count_shard(crl_context *ctx, const crl_factors *f, int64_t store_values) {
    int64_t held_bytes = ctx->memory.held_bytes + crl_new_blas_bytes(ctx, &f->plan);
    crl_placer counter = {ctx, 1, held_bytes, CARACAL_OK, NULL};
    crl_shard unused;
    crl_place_with_seats(&counter, f, store_values, NULL, &unused);
    return counter.bytes;
}

CRL_INTERNAL caracal_status crl_place_shard(crl_context *ctx, const crl_factors *f,
                                            int64_t store_values, crl_shard *shard) {
    crl_memory_use *memory = &ctx->memory;
    int64_t bytes = crl_count_shard(ctx, f, store_values);
    memory->predicted_bytes = crl_has_own_memory(ctx) ? bytes : 0;
    int64_t blas_bytes = crl_new_blas_bytes(ctx, &f->plan);
    memory->held_bytes += blas_bytes; /* until the executor is closed */
    memory->includes_blas |= blas_bytes > 0;

    int32_t scales = ctx->member == 0 ? f->system.n : 0;
    double *col_scale = CRL_NEW(&ctx->mem, double, scales);
    if (!col_scale) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t j = 0; j < scales; j++) {
        col_scale[f->system.place[CRL_U][j]] = f->scaling.col_scale[j];
    }
    crl_placer placer = {ctx, 0, 0, CARACAL_OK, NULL};
    if (!f->spread) {
        crl_open_slab(&placer, bytes - memory->held_bytes);
    }
    void *scratch = crl_place_with_seats(&placer, f, store_values, col_scale, shard);
    crl_free(&ctx->mem, col_scale);
    CRL_TRY(placer.status);
    CRL_TRY(crl_lacks_entries(f) ? crl_fill_device_entries(ctx, f, shard) : CARACAL_OK);
    return ctx->executor->prepare(ctx->executor_state, &f->plan, &shard->resident, scratch,
                                  &ctx->message);
}

CRL_INTERNAL void crl_release_shard(crl_context *ctx, crl_shard *shard) {
    crl_message unread;
    if (ctx->executor && crl_check_fork(ctx, &unread) == CARACAL_OK) {
        ctx->executor->unprepare(ctx->executor_state);
    }
    crl_release_buffers(ctx, 0);
    crl_free(&ctx->mem, shard->scratch);
    memset(shard, 0, sizeof *shard);
}

CRL_INTERNAL caracal_status crl_need_columns(crl_context *ctx, crl_factors *f) {
    crl_lines *resident = &f->shard.resident.structure.system.lines[CRL_U];
    if (resident->start) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_fetch_rows(ctx, f));
    CRL_TRY(crl_add_columns(&ctx->mem, &f->system));
    int buffers = ctx->memory.buffers;
    crl_placer placer = {ctx, 0, 0, CARACAL_OK, NULL};
    crl_lines columns = crl_place_lines(&placer, f, CRL_U);
    if (placer.status == CARACAL_OK) {
        *resident = columns;
    } else {
        crl_release_buffers(ctx, buffers);
    }
    return placer.status;
}
