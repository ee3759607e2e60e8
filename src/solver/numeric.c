/* Giving the executor a plan for one value type, and the arrays that go with it. */
#include "solver.h"

/* Places arrays in the executor's memory, or only adds up their sizes. A failure stays. */
typedef struct crl_placing {
    caracal_solver *s;
    int only_counts;
    int64_t bytes;
    caracal_status status;
} crl_placing;

static void *crl_place_new(crl_placing *placing, int64_t count, size_t size) {
    placing->bytes += CRL_MAX(count * (int64_t)size, 1);
    if (placing->only_counts || placing->status != CARACAL_OK) {
        return NULL;
    }
    void *memory = crl_hold_buffer(placing->s, (size_t)count * size);
    placing->status = memory ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    return memory;
}

static void *crl_place_copy(crl_placing *placing, const void *array, int64_t count, size_t size) {
    void *memory = crl_place_new(placing, count, size);
    if (memory) {
        placing->status = crl_exchange(placing->s, memory, array, (size_t)count * size);
    }
    return memory;
}

/* For arrays that nobody changes: the CPU executor reads the host's own. */
static void *crl_place_constant(crl_placing *placing, void *array, int64_t count, size_t size) {
    return array && crl_runs_on_gpu(placing->s) ? crl_place_copy(placing, array, count, size)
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

static void crl_place_system(crl_placing *placing, crl_system *system) {
    int32_t sources = crl_first_source(&system->sources, system->entries);
    memset(&system->lines[CRL_U], 0, sizeof system->lines[CRL_U]);
    crl_place_lines(placing, system, &system->lines[CRL_L]);
    CRL_PLACE(placing, int32_t, system->place[CRL_L], system->n);
    CRL_PLACE(placing, int32_t, system->place[CRL_U], system->n);
    CRL_PLACE(placing, int32_t, system->sources.start, system->entries + 1);
    CRL_PLACE(placing, int32_t, system->sources.source, sources);
    CRL_PLACE(placing, int32_t, system->arrowheads.start, 2 * (int64_t)system->n + 1);
    CRL_PLACE(placing, int32_t, system->arrowheads.of_entry, system->entries);
    CRL_PLACE(placing, int32_t, system->arrowheads.target, system->entries);
}

static void crl_place_plan(crl_placing *placing, int32_t n, crl_plan *plan) {
    crl_sweeps *sweeps = &plan->sweeps;
    plan->level = NULL;
    plan->launch = NULL;
    plan->wait = NULL;
    CRL_PLACE(placing, crl_front, plan->front, plan->fronts);
    CRL_PLACE(placing, crl_child, plan->child, plan->fronts);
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
}

static void crl_place_vectors(crl_placing *placing, int32_t width, crl_vectors *v) {
    const crl_resident *resident = &placing->s->numeric.resident;
    int64_t n = resident->system.n;
    size_t row_bytes = (size_t)width * crl_value_bytes(resident->type);
    /* Whole multiples of 16 rows keep every vector aligned. */
    int64_t rows = CRL_ROUND_UP(n, 16);
    int64_t slots = CRL_ROUND_UP(resident->plan.sweeps.slots, 16);
    char *memory = (char *)crl_place_new(placing, 5 * rows + slots, row_bytes);
    if (memory) {
        void **vectors[] = {&v->b, &v->x, &v->r, &v->y, &v->z, &v->slots};
        for (int i = 0; i < CRL_COUNT_OF(vectors); i++) {
            *vectors[i] = memory + (size_t)(i * rows) * row_bytes;
        }
        v->width = width;
    }
}

/* Returns the executor's workspace. */
static void *crl_place_everything(crl_placing *placing, int type, const double *col_scale) {
    caracal_solver *s = placing->s;
    crl_resident *resident = &s->numeric.resident;
    const crl_plan *plan = &s->numeric.plan;
    int32_t n = s->analysis.system.n;
    size_t value_bytes = crl_value_bytes(type);
    crl_report report;
    memset(&report, 0, sizeof report);
    report.tiny_pivot = crl_tiny_pivot(type);

    memset(resident, 0, sizeof *resident);
    resident->type = type;
    resident->store = crl_place_new(placing, plan->store_values, value_bytes);
    resident->matrix = crl_place_new(placing, s->analysis.system.entries, value_bytes);
    resident->scaled = crl_place_new(placing, s->analysis.system.entries, value_bytes);
    resident->scale[CRL_L] = (double *)crl_place_new(placing, n, sizeof(double));
    resident->scale[CRL_U] = (double *)crl_place_copy(placing, col_scale, n, sizeof(double));
    resident->pivot_row = (int32_t *)crl_place_new(placing, n, sizeof(int32_t));
    resident->pivot_change = crl_place_new(placing, n, value_bytes);
    resident->report = (crl_report *)crl_place_copy(placing, &report, 1, sizeof report);
    resident->system = s->analysis.system;
    crl_place_system(placing, &resident->system);
    resident->tree.row = s->analysis.tree.row;
    resident->tree.position_in_parent = s->analysis.tree.position_in_parent;
    CRL_PLACE(placing, int32_t, resident->tree.row, plan->sweeps.slots);
    CRL_PLACE(placing, int32_t, resident->tree.position_in_parent, plan->sweeps.slots);
    resident->plan = *plan;
    crl_place_plan(placing, n, &resident->plan);
    crl_place_vectors(placing, 1, &s->numeric.narrow);
    return crl_place_new(placing, 1,
                         s->machine.executor->workspace_bytes(s->machine.context, plan, type));
}

static caracal_status crl_make_resident(caracal_solver *s, int type, double *col_scale) {
    const crl_system *system = &s->analysis.system;
    for (int32_t j = 0; j < system->n; j++) {
        col_scale[system->place[CRL_U][j]] = s->scaling.col_scale[j];
    }
    for (int64_t l = 0; l < s->numeric.plan.launches && !s->machine.calls_blas; l++) {
        if (s->numeric.plan.launch[l].kind == CRL_LAUNCH_GEMM) {
            s->machine.calls_blas = 1;
            s->machine.held_bytes += s->machine.device.blas_bytes; /* until the machine closes */
        }
    }
    crl_placing counting = {s, 1, s->machine.held_bytes, CARACAL_OK};
    crl_place_everything(&counting, type, col_scale);
    s->results.predicted_device_bytes = crl_runs_on_gpu(s) ? counting.bytes : 0;

    crl_placing placing = {s, 0, 0, CARACAL_OK};
    void *workspace = crl_place_everything(&placing, type, col_scale);
    CRL_TRY(placing.status);
    return s->machine.executor->prepare(s->machine.context, &s->numeric.plan, &s->numeric.resident,
                                        workspace, &s->message);
}

CRL_INTERNAL crl_target crl_target_of(const crl_device *device, int type) {
    crl_target target;
    target.value_bytes = crl_value_bytes(type);
    target.shared_bytes = device->shared_bytes;
    target.multiprocessors = device->multiprocessors;
    /* Smaller coarse blocks would leave multiprocessors idle. */
    target.update_bytes_floor = (int64_t)device->multiprocessors * 2500000;
    /* Enough to fill every multiprocessor with a tile or two. */
    target.gemm_flops = 8e6 * device->multiprocessors / (crl_is_complex(type) ? 2 : 1);
    target.block_column_width = 512;
    target.threads = 1;
    return target;
}

CRL_INTERNAL caracal_status crl_prepare(caracal_solver *s, int type) {
    crl_forget_numeric(s);
    crl_target target = s->target_hook ? s->target_hook(&s->machine.device, type)
                                       : crl_target_of(&s->machine.device, type);
    target.threads = s->setup.threads;
    double *col_scale = CRL_NEW(&s->mem, double, s->analysis.system.n);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (col_scale) {
        status = crl_make_plan(&s->mem, &s->analysis.tree, &target, &s->numeric.plan);
    }
    if (status == CARACAL_OK) {
        s->results.launches = s->numeric.plan.launches;
        status = crl_make_resident(s, type, col_scale);
    }
    crl_free(&s->mem, col_scale);
    s->numeric.is_prepared = status == CARACAL_OK;
    if (status != CARACAL_OK) {
        crl_forget_numeric(s);
    }
    return status;
}

CRL_INTERNAL void crl_forget_numeric(caracal_solver *s) {
    crl_collect_pending(s);
    if (s->machine.executor) {
        s->machine.executor->forget(s->machine.context);
        crl_release_buffers(s, 0);
    }
    crl_plan_free(&s->mem, &s->numeric.plan);
    crl_woodbury_free(&s->mem, &s->numeric.woodbury);
    crl_free(&s->mem, s->numeric.krylov.on_host);
    memset(&s->numeric, 0, sizeof s->numeric);
}

CRL_INTERNAL caracal_status crl_need_columns(caracal_solver *s) {
    crl_system *resident = &s->numeric.resident.system;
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

CRL_INTERNAL caracal_status crl_need_wide_vectors(caracal_solver *s) {
    crl_placing placing = {s, 0, 0, CARACAL_OK};
    if (!s->numeric.wide.width) {
        crl_place_vectors(&placing, CRL_WIDE, &s->numeric.wide);
    }
    return placing.status;
}

CRL_INTERNAL caracal_status crl_need_values(caracal_solver *s, void **buffer, int64_t values) {
    if (!*buffer) {
        *buffer = crl_hold_buffer(s, (size_t)values * crl_value_bytes(s->numeric.resident.type));
    }
    return *buffer ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}
