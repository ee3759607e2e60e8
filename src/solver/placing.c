/* Putting the plan, and the arrays that go with it, into the executor's memory. */
#include "placing.h"

#include "crew.h"

CRL_INTERNAL void *crl_place_new(crl_placing *placing, int64_t count, size_t size) {
    if (crl_fits_device(placing->s, placing->bytes, (size_t)count * size)) {
        placing->bytes += CRL_MAX(count * (int64_t)size, 1);
    }
    if (placing->only_counts || placing->status != CARACAL_OK) {
        return NULL;
    }
    void *memory = crl_hold_buffer(placing->s, (size_t)count * size);
    placing->status = memory ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    return memory;
}

CRL_INTERNAL void *crl_place_copy(crl_placing *placing, const void *array, int64_t count,
                                  size_t size) {
    void *memory = crl_place_new(placing, count, size);
    if (memory) {
        placing->status = crl_exchange(placing->s, memory, array, (size_t)count * size);
    }
    return memory;
}

/* For arrays that nobody changes: the CPU executor reads the host's own, unless it simulates a
 * device. */
static void *crl_place_constant(crl_placing *placing, void *array, int64_t count, size_t size) {
    return array && crl_has_own_memory(placing->s) ? crl_place_copy(placing, array, count, size)
                                                   : array;
}

/* Replaces a pointer to a host array by one that the executor can read. */
#define CRL_PLACE(placing, type, pointer, count)                                                   \
    ((pointer) = (type *)crl_place_constant(placing, pointer, count, sizeof(type)))

static void crl_place_lines(crl_placing *placing, const crl_system *system, crl_lines *lines) {
    CRL_PLACE(placing, int32_t, lines->start, system->n + 1);
    CRL_PLACE(placing, int32_t, lines->index, system->entries);
    CRL_PLACE(placing, int32_t, lines->entry, system->entries);
    CRL_PLACE(placing, int32_t, lines->long_line, lines->long_lines);
}

static void crl_place_plan(crl_placing *placing, int32_t n, crl_plan *plan) {
    crl_sweeps *sweeps = &plan->sweeps;
    plan->level = NULL;
    plan->launch = NULL;
    plan->wait = NULL;
    int shares_fronts = sweeps->front == plan->front;
    CRL_PLACE(placing, crl_front, plan->front, plan->fronts);
    if (shares_fronts) {
        sweeps->front = plan->front;
    } else {
        CRL_PLACE(placing, crl_front, sweeps->front, sweeps->fronts);
    }
    CRL_PLACE(placing, crl_child, plan->child, plan->children);
    CRL_PLACE(placing, int32_t, plan->cut, plan->cuts);
    CRL_PLACE(placing, int32_t, plan->sequence, plan->fronts);
    CRL_PLACE(placing, crl_panel_task, plan->panel_task, plan->panel_tasks);
    CRL_PLACE(placing, crl_update_task, plan->update_task, plan->update_tasks);
    CRL_PLACE(placing, int32_t, plan->task_of_block, plan->blocks);
    CRL_PLACE(placing, crl_subtree, sweeps->subtree, sweeps->subtrees);
    CRL_PLACE(placing, crl_subtree_step, sweeps->step, sweeps->steps);
    CRL_PLACE(placing, uint8_t, sweeps->local_row, sweeps->local_rows);
    for (int i = 0; i < CRL_SWEEP_LISTS; i++) {
        CRL_PLACE(placing, crl_sweep_task, sweeps->list[i].task, sweeps->list[i].tasks);
    }
    CRL_PLACE(placing, int32_t, sweeps->slot_of_row, sweeps->slots);
    CRL_PLACE(placing, int32_t, sweeps->first_slot, (int64_t)n + sweeps->slots + 1);
    CRL_PLACE(placing, int32_t, sweeps->sent_slot, sweeps->sent_slots);
}

CRL_INTERNAL size_t crl_vector_bytes(const caracal_solver *s, int32_t width) {
    const crl_resident *resident = &s->numeric.resident;
    const crl_sweeps *sweeps = &s->numeric.plan.sweeps;
    int64_t rows =
        crl_vector_rows(s->analysis.system.n, (int64_t)sweeps->slots + sweeps->sent_slots);
    return (size_t)(rows * width) * crl_value_bytes(resident->structure.factor_type);
}

/* Mixed precision needs b and x in double as well, on the lead. Nothing polls these. */
static size_t crl_double_vector_bytes(const caracal_solver *s, int32_t width) {
    int64_t rows =
        s->is_mixed && s->member == 0 ? 2 * CRL_ROUND_UP((int64_t)s->analysis.system.n, 16) : 0;
    return (size_t)(rows * width) * crl_value_bytes(s->numeric.resident.structure.type);
}

/* The room of the single b and x then holds one double vector, which is r and z in turn. */
static void crl_place_double_vectors(crl_placing *placing, int32_t width, crl_vectors *v) {
    size_t bytes = crl_double_vector_bytes(placing->s, width);
    char *memory = bytes ? (char *)crl_place_new(placing, 1, bytes) : NULL;
    v->single_r = v->r;
    v->single_z = v->z;
    if (memory) {
        v->r = v->b;
        v->z = v->b;
        v->b = memory;
        v->x = memory + bytes / 2;
    }
}

/* These must be on the device. Sweeps poll them, and polling host memory can hang a GPU. */
static void crl_place_vectors(crl_placing *placing, int32_t width, crl_vectors *v) {
    const caracal_solver *s = placing->s;
    size_t row_bytes = (size_t)width * crl_value_bytes(s->numeric.resident.structure.factor_type);
    int64_t rows = CRL_ROUND_UP((int64_t)s->analysis.system.n, 16);
    if (!placing->only_counts && placing->status == CARACAL_OK &&
        !crl_fits_device(s, s->machine.held_bytes, crl_vector_bytes(s, width))) {
        placing->status = crl_fail(&placing->s->message, CARACAL_INTERNAL_ERROR,
                                   "internal error: no room was left for the work vectors");
    }
    char *memory = (char *)crl_place_new(placing, 1, crl_vector_bytes(s, width));
    if (memory) {
        void **vectors[] = {&v->b, &v->x, &v->r, &v->y, &v->z, &v->slots};
        for (int i = 0; i < CRL_COUNT_OF(vectors); i++) {
            *vectors[i] = memory + (size_t)(i * rows) * row_bytes;
        }
        v->width = width;
    }
    crl_place_double_vectors(placing, width, v);
}

/* The store, and the host store behind it. Offsets into that must be known before the plan is
 * copied. */
static void crl_place_store(crl_placing *placing) {
    caracal_solver *s = placing->s;
    crl_numeric *numeric = &s->numeric;
    size_t value_bytes = crl_value_bytes(numeric->resident.structure.factor_type);
    const crl_device_usage *usage = crl_is_spread(s) ? &numeric->spread.usage[s->member] : NULL;
    numeric->resident.values.store = crl_place_new(
        placing, usage ? usage->store_values : numeric->plan.store_values, value_bytes);
    if (!usage || usage->host_values == 0 || !numeric->resident.values.store) {
        return;
    }
    numeric->host_store = crl_hold_pinned_buffer(s, (size_t)usage->host_values * value_bytes);
    if (!numeric->host_store) {
        placing->status = CARACAL_OUT_OF_MEMORY;
        return;
    }
    intptr_t distance = (intptr_t)numeric->host_store - (intptr_t)numeric->resident.values.store;
    crl_locate_host_store(&numeric->plan, &numeric->spread, s->member,
                          distance / (intptr_t)value_bytes);
}

/* A simulated device's workspace stands for a GPU's shared memory, so it does not count. */
static void *crl_place_workspace(crl_placing *placing) {
    caracal_solver *s = placing->s;
    size_t bytes = s->machine.executor->workspace_bytes(s->machine.context, &s->numeric.plan,
                                                        s->numeric.resident.structure.factor_type);
    if (!s->machine.is_simulated) {
        return crl_place_new(placing, 1, bytes);
    }
    if (placing->only_counts || placing->status != CARACAL_OK) {
        return NULL;
    }
    s->numeric.desks = crl_alloc(&s->mem, 1, bytes);
    placing->status = s->numeric.desks ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    return s->numeric.desks;
}

/* What every device needs to factor and sweep. */
static void crl_place_for_fronts(crl_placing *placing) {
    caracal_solver *s = placing->s;
    crl_resident *resident = &s->numeric.resident;
    const crl_tree *tree = &s->analysis.tree;
    crl_system *system = &resident->structure.system;
    size_t value_bytes = crl_value_bytes(resident->structure.factor_type);
    system->n = s->analysis.system.n;
    system->entries = s->analysis.system.entries;
    system->arrowheads.start = s->analysis.system.arrowheads.start;
    system->arrowheads.target = s->analysis.system.arrowheads.target;
    resident->structure.tree.row = crl_swept_tree(s)->row;
    resident->structure.tree.position_in_parent = tree->position_in_parent;
    resident->structure.plan = s->numeric.plan;

    resident->values.pivot_row = (int32_t *)crl_place_new(placing, system->n, sizeof(int32_t));
    resident->values.pivot_change = crl_place_new(placing, system->n, value_bytes);
    CRL_PLACE(placing, int32_t, resident->structure.tree.position_in_parent,
              tree->first_row[tree->count]);
    crl_place_plan(placing, system->n, &resident->structure.plan);
    CRL_PLACE(placing, int32_t, system->arrowheads.start, 2 * (int64_t)system->n + 1);
    CRL_PLACE(placing, int32_t, system->arrowheads.target, system->entries);
    resident->values.scaled = crl_place_new(placing, system->entries, value_bytes);
    CRL_PLACE(placing, int32_t, resident->structure.tree.row,
              resident->structure.plan.sweeps.slots);
}

/* What only the lead needs: to stage the values, and to measure residuals. */
static void crl_place_for_matrix(crl_placing *placing, const double *col_scale) {
    crl_resident *resident = &placing->s->numeric.resident;
    crl_system *system = &resident->structure.system;
    const crl_system *host = &placing->s->analysis.system;
    memcpy(system->place, host->place, sizeof system->place);
    system->lines[CRL_L] = host->lines[CRL_L];
    system->sources = host->sources;
    system->arrowheads.of_entry = host->arrowheads.of_entry;

    resident->values.scale[CRL_L] = (double *)crl_place_new(placing, system->n, sizeof(double));
    resident->values.scale[CRL_U] =
        (double *)crl_place_copy(placing, col_scale, system->n, sizeof(double));
    resident->values.matrix =
        crl_place_new(placing, system->entries, crl_value_bytes(resident->structure.type));
    crl_place_lines(placing, system, &system->lines[CRL_L]);
    CRL_PLACE(placing, int32_t, system->place[CRL_L], system->n);
    CRL_PLACE(placing, int32_t, system->place[CRL_U], system->n);
    CRL_PLACE(placing, int32_t, system->arrowheads.of_entry, system->entries);
    CRL_PLACE(placing, int32_t, system->sources.start, system->entries + 1);
    CRL_PLACE(placing, int32_t, system->sources.source,
              crl_first_source(&host->sources, system->entries));
    resident->values.probe =
        crl_place_new(placing, system->n, crl_value_bytes(resident->structure.type));
    resident->values.is_singular_row =
        (uint8_t *)crl_place_new(placing, system->n, sizeof(uint8_t));
}

/* What is used most comes first, since what does not fit goes to host memory. The plan has left
 * room for the first four. Returns the executor's workspace. */
static void *crl_place_everything(crl_placing *placing, int type, const double *col_scale) {
    crl_resident *resident = &placing->s->numeric.resident;
    crl_report report;
    memset(&report, 0, sizeof report);
    report.tiny_pivot = crl_tiny_pivot(type);
    memset(resident, 0, sizeof *resident);
    resident->structure.type = crl_value_type(placing->s, type);
    resident->structure.factor_type = type;
    /* A simulated device rounds as a GPU does. The CPU itself has nothing to gain by that. */
    resident->structure.uses_tf32 = placing->s->is_mixed && crl_has_own_memory(placing->s);

    crl_place_store(placing);
    resident->values.report = (crl_report *)crl_place_copy(placing, &report, 1, sizeof report);
    void *workspace = crl_place_workspace(placing);
    crl_place_vectors(placing, 1, &placing->s->numeric.narrow);
    crl_place_for_fronts(placing);
    if (placing->s->member == 0) {
        crl_place_for_matrix(placing, col_scale);
    }
    return workspace;
}

/* What the BLAS would take for itself, if this plan were the first to call it. */
static int64_t crl_new_blas_bytes(const caracal_solver *s) {
    for (int64_t l = 0; l < s->numeric.plan.launches && !s->machine.calls_blas; l++) {
        if (s->numeric.plan.launch[l].kind == CRL_LAUNCH_GEMM) {
            return s->machine.device.blas_bytes;
        }
    }
    return 0;
}

CRL_INTERNAL int64_t crl_count_resident(caracal_solver *s, int type) {
    crl_placing counting = {s, 1, s->machine.held_bytes + crl_new_blas_bytes(s), CARACAL_OK};
    crl_place_everything(&counting, type, NULL);
    return counting.bytes;
}

CRL_INTERNAL caracal_status crl_make_resident(caracal_solver *s, int type) {
    const crl_system *system = &s->analysis.system;
    crl_machine *machine = &s->machine;
    s->results.predicted_device_bytes = crl_has_own_memory(s) ? crl_count_resident(s, type) : 0;
    int64_t blas_bytes = crl_new_blas_bytes(s);
    machine->held_bytes += blas_bytes; /* until the machine closes */
    machine->calls_blas |= blas_bytes > 0;

    int32_t scales = s->member == 0 ? system->n : 0;
    double *col_scale = CRL_NEW(&s->mem, double, scales);
    if (!col_scale) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t j = 0; j < scales; j++) {
        col_scale[system->place[CRL_U][j]] = s->scaling.col_scale[j];
    }
    crl_placing placing = {s, 0, 0, CARACAL_OK};
    void *workspace = crl_place_everything(&placing, type, col_scale);
    crl_free(&s->mem, col_scale);
    CRL_TRY(placing.status);
    return machine->executor->prepare(machine->context, &s->numeric.plan, &s->numeric.resident,
                                      workspace, &s->message);
}

CRL_INTERNAL void crl_release_resident(caracal_solver *s) {
    if (s->machine.executor) {
        if (!crl_is_inherited(&s->team)) {
            s->machine.executor->unprepare(s->machine.context);
        }
        crl_release_buffers(s, 0);
    }
    crl_free(&s->mem, s->numeric.desks);
}

CRL_INTERNAL caracal_status crl_need_columns(caracal_solver *s) {
    crl_system *resident = &s->numeric.resident.structure.system;
    if (resident->lines[CRL_U].start) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_add_columns(&s->mem, &s->analysis.system));
    int buffers = s->machine.buffers;
    crl_lines columns = s->analysis.system.lines[CRL_U];
    crl_placing placing = {s, 0, 0, CARACAL_OK};
    crl_place_lines(&placing, resident, &columns);
    if (placing.status == CARACAL_OK) {
        resident->lines[CRL_U] = columns;
    } else {
        crl_release_buffers(s, buffers);
    }
    return placing.status;
}

CRL_INTERNAL caracal_status crl_place_wide_vectors(caracal_solver *s) {
    crl_placing placing = {s, 0, 0, CARACAL_OK};
    if (s->numeric.wide.width) {
        return CARACAL_OK;
    }
    size_t bytes = crl_vector_bytes(s, CRL_WIDE) + crl_double_vector_bytes(s, CRL_WIDE);
    if (!crl_fits_device(s, s->machine.held_bytes, bytes)) {
        return CARACAL_INACCURATE;
    }
    int buffers = s->machine.buffers;
    crl_vectors wide = s->numeric.wide;
    crl_place_vectors(&placing, CRL_WIDE, &wide);
    if (placing.status == CARACAL_OK) {
        s->numeric.wide = wide;
    } else {
        crl_release_buffers(s, buffers);
    }
    return placing.status;
}
