/* What each kind of task reads and writes, replayed on the shadow of the store. */
#include "plan_check.h"

#include "plan_check_shadow.h"

typedef struct crl_checker {
    crl_shadow shadow;
    const crl_tree *tree;
    const crl_plan *plan;
    const crl_launch *launch; /* that is being replayed */
    int32_t device;           /* where it runs */
} crl_checker;

static crl_area crl_check_area(const crl_checker *check, int64_t offset, int32_t ld, int32_t rows,
                               int32_t cols) {
    crl_area area = {check->device, offset, ld, rows, cols};
    return area;
}

static crl_content crl_check_content(int32_t kind, int32_t front, int32_t depth) {
    crl_content content = {kind, front, depth};
    return content;
}

static caracal_status crl_check_fault(const crl_checker *check, const char *fault) {
    const crl_shadow *shadow = &check->shadow;
    return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR, "%s %d has %s", shadow->noun,
                    shadow->step, fault);
}

static int crl_checked_sides(const crl_checker *check) {
    return crl_sides_of(check->plan->symmetry);
}

/* Some pivots of D. An LU plan has none. */
static caracal_status crl_check_pivots(crl_checker *check, int use, int64_t offset, int32_t count,
                                       int32_t f) {
    crl_area area = crl_check_area(check, offset, count, count, crl_checked_sides(check) == 1);
    return crl_shadow_use(&check->shadow, use, area, crl_check_content(CRL_HOLDS_FACTORS, f, 0));
}

/* Rows [rows[0], rows[1]) by columns [cols[0], cols[1]) of an update matrix, as far as it has them.
 */
static caracal_status crl_check_update_matrix(crl_checker *check, int use, const crl_child *record,
                                              const int32_t *rows, const int32_t *cols,
                                              crl_content content) {
    int is_lower = crl_checked_sides(check) == 1;
    int32_t width = is_lower ? 1 : cols[1] - cols[0];
    for (int32_t col = cols[0]; col < cols[1]; col += width) {
        int32_t row = is_lower ? CRL_MIN(CRL_MAX(rows[0], col), rows[1]) : rows[0];
        int64_t offset =
            record->update + crl_update_offset(record->update_ld, record->update_mask, row, col);
        CRL_TRY(crl_shadow_use(
            &check->shadow, use,
            crl_check_area(check, offset, record->update_ld, rows[1] - row, width), content));
    }
    return CARACAL_OK;
}

/* All of a front that a solve reads. A small front writes just that. */
static caracal_status crl_check_factors(crl_checker *check, int use, const crl_front *front,
                                        int32_t f, int side) {
    crl_content factors = crl_check_content(CRL_HOLDS_FACTORS, f, 0);
    for (int32_t col = 0; col < front->pivots; col += CRL_BLOCK) {
        int32_t cols = crl_sweep_rows(front, col);
        int32_t ld = crl_panel_ld(front, col);
        int64_t pivot_rows = crl_panel_offset(front, side, col + cols, col);
        int64_t update_rows =
            crl_panel_offset(front, side, crl_stored_row(front, front->pivots), col);
        crl_area areas[] = {
            crl_check_area(check, crl_inverse_offset(front, side, col), cols, cols, cols),
            crl_check_area(check, pivot_rows, ld, front->pivots - col - cols, cols),
            crl_check_area(check, update_rows, ld, front->updates, cols)};
        for (int i = 0; i < CRL_COUNT_OF(areas); i++) {
            CRL_TRY(crl_shadow_use(&check->shadow, use, areas[i], factors));
        }
    }
    return crl_check_pivots(check, use, crl_diagonal_offset(front, 0), front->pivots, f);
}

/* Reads rows [rows[0], rows[1]) by columns [cols[0], cols[1]) of the tree's c-th child, where the
 * record says that it lies. */
static caracal_status crl_check_child(crl_checker *check, int32_t c, const crl_child *record,
                                      const int32_t *rows, const int32_t *cols) {
    int32_t child = check->tree->child[c];
    return crl_check_update_matrix(
        check, CRL_USE_READ, record, rows, cols,
        crl_check_content(CRL_HOLDS_UPDATE, child, crl_tree_pivots(check->tree, child)));
}

static caracal_status crl_check_small_front(crl_checker *check, int32_t f) {
    const crl_plan *plan = check->plan;
    const crl_front *front = &plan->front[f];
    if (front->pivots > CRL_BLOCK ||
        front->pivots + front->updates > CRL_SMALL_ORDER(check->launch->size_class)) {
        return crl_check_fault(check, "a front that is too large for its class");
    }
    for (int32_t c = front->first_child; c < front->first_child + front->children; c++) {
        int32_t all[2] = {0, plan->child[c].updates};
        CRL_TRY(crl_check_child(check, c, &plan->child[c], all, all));
    }
    for (int side = 0; side < crl_checked_sides(check); side++) {
        CRL_TRY(crl_check_factors(check, CRL_USE_WRITE, front, f, side));
    }
    crl_child own = {
        .update = front->update, .update_ld = front->update_ld, .update_mask = front->update_mask};
    int32_t all[2] = {0, front->updates};
    return crl_check_update_matrix(check, CRL_USE_WRITE, &own, all, all,
                                   crl_check_content(CRL_HOLDS_UPDATE, f, front->pivots));
}

static caracal_status crl_check_panel_task(crl_checker *check, const crl_panel_task *task) {
    int32_t order = task->pivots;
    int32_t depth = task->first_pivot - check->plan->front[task->front].first_pivot;
    crl_content panel = crl_check_content(CRL_HOLDS_PANEL, task->front, depth - task->earlier);
    crl_content factors = crl_check_content(CRL_HOLDS_FACTORS, task->front, 0);
    crl_area diagonal = crl_check_area(check, task->diagonal, task->ld, order, order);
    CRL_TRY(crl_shadow_use(&check->shadow, CRL_USE_READ, diagonal, panel));
    int64_t back = (int64_t)task->earlier * task->ld;
    crl_area earlier[] = {
        crl_check_area(check, task->diagonal - back, task->ld, order, task->earlier),
        crl_check_area(check, task->below - back, task->ld, task->rows, task->earlier)};
    for (int i = 0; i < CRL_COUNT_OF(earlier); i++) {
        CRL_TRY(crl_shadow_use(&check->shadow, CRL_USE_READ, earlier[i], factors));
    }
    CRL_TRY(crl_check_pivots(check, CRL_USE_READ, task->inverse + task->side_step - task->earlier,
                             task->earlier, task->front));
    CRL_TRY(crl_check_pivots(check, CRL_USE_WRITE, task->inverse + task->side_step, order,
                             task->front));
    for (int side = 0; side < crl_checked_sides(check); side++) {
        int64_t step = side * task->side_step;
        crl_area below = crl_check_area(check, task->below + step, task->ld, task->rows, order);
        crl_area inverse = crl_check_area(check, task->inverse + step, order, order, order);
        CRL_TRY(crl_shadow_use(&check->shadow, CRL_USE_SOLVE, below, panel));
        CRL_TRY(crl_shadow_use(&check->shadow, CRL_USE_WRITE, inverse, factors));
    }
    return CARACAL_OK;
}

/* A task must add its front's children in their order. It may leave out those that miss its target.
 */
static caracal_status crl_check_assembly(crl_checker *check, const crl_update_task *task) {
    const crl_tree *tree = check->tree;
    const crl_plan *plan = check->plan;
    int is_flipped = task->start == CRL_ASSEMBLE_U;
    int is_complete = 1;
    const crl_child *record = plan->child + task->first_child;
    const crl_child *end = record + task->children;
    for (int32_t c = tree->first_child[task->front]; c < tree->first_child[task->front + 1]; c++) {
        int is_listed = record < end && record->first_row == tree->first_row[tree->child[c]];
        const int32_t *cut = plan->cut + (is_listed ? record : &plan->child[c])->first_cut;
        int32_t rows[2] = {cut[task->row_cut],
                           cut[task->row_cut + CRL_CEIL_DIV(task->rows, CRL_TILE)]};
        int32_t cols[2] = {cut[task->col_cut],
                           cut[task->col_cut + CRL_CEIL_DIV(task->cols, CRL_TILE)]};
        if (is_listed) {
            CRL_TRY(crl_check_child(check, c, record++, is_flipped ? cols : rows,
                                    is_flipped ? rows : cols));
        } else {
            is_complete &= rows[0] == rows[1] || cols[0] == cols[1];
        }
    }
    return is_complete && record == end
               ? CARACAL_OK
               : crl_check_fault(check, "a task that does not add its front's children");
}

static caracal_status crl_check_copy_task(crl_checker *check, const crl_update_task *task) {
    return crl_shadow_copy(
        &check->shadow,
        crl_check_area(check, task->target, task->target_ld, task->rows, task->cols),
        crl_check_area(check, task->left, task->source_ld, task->rows, task->cols));
}

/* Skipped tiles count as written too, since the BLAS does not skip them. */
static caracal_status crl_check_update_task(crl_checker *check, const crl_update_task *task) {
    const crl_plan *plan = check->plan;
    const crl_update_task *first = &plan->update_task[check->launch->first_task];
    if (crl_assembles(task) != crl_assembles(first)) {
        return crl_check_fault(check, "tasks for two kernels: some assemble and some do not");
    }
    crl_content factors = crl_check_content(CRL_HOLDS_FACTORS, task->front, 0);
    crl_area left = crl_check_area(check, task->left, task->source_ld, task->rows, task->depth);
    crl_area right = crl_check_area(check, task->right, task->source_ld, task->cols, task->depth);
    CRL_TRY(crl_shadow_use(&check->shadow, CRL_USE_READ, left, factors));
    CRL_TRY(crl_shadow_use(&check->shadow, CRL_USE_READ, right, factors));
    CRL_TRY(crl_check_pivots(check, CRL_USE_READ, task->diagonal, task->depth, task->front));
    if (crl_assembles(task)) {
        CRL_TRY(crl_check_assembly(check, task));
    }
    int is_update = task->start == CRL_ASSEMBLE_UPDATE || task->start == CRL_KEEP_UPDATE;
    return crl_shadow_use(
        &check->shadow, crl_assembles(task) ? CRL_USE_WRITE : CRL_USE_SUBTRACT,
        crl_check_area(check, task->target, task->target_ld, task->rows, task->cols),
        crl_check_content(is_update ? CRL_HOLDS_UPDATE : CRL_HOLDS_PANEL, task->front,
                          task->depth));
}

/* Whether the launch's thread blocks from `*next` on run the task, each block of it once. */
static int crl_check_blocks_of_task(const crl_plan *plan, const crl_launch *launch, int32_t t,
                                    int32_t *next) {
    int32_t first = *next;
    int32_t stated_first = 0;
    if (launch->kind == CRL_LAUNCH_PANEL) {
        const crl_panel_task *task = &plan->panel_task[t];
        stated_first = task->first_block;
        *next += crl_sides_of(plan->symmetry) *
                 CRL_CEIL_DIV(task->pivots + task->rows, task->block_rows);
    } else {
        stated_first = plan->update_task[t].first_block;
        *next += crl_tile_count(&plan->update_task[t]);
    }
    int is_right = stated_first == first && *next <= launch->blocks;
    for (int32_t b = first; is_right && launch->kind != CRL_LAUNCH_GEMM && b < *next; b++) {
        is_right = plan->task_of_block[launch->first_block + b] == t;
    }
    return is_right;
}

static int crl_check_blocks(const crl_plan *plan, const crl_launch *launch) {
    if (launch->kind == CRL_LAUNCH_SMALL) {
        return launch->blocks == launch->tasks;
    }
    if (launch->kind == CRL_LAUNCH_GEMM) {
        if (launch->tasks != 1 || crl_assembles(&plan->update_task[launch->first_task])) {
            return 0;
        }
    } else if (launch->first_block < 0 || launch->blocks > plan->blocks - launch->first_block) {
        return 0;
    }
    int32_t next = 0;
    for (int32_t t = launch->first_task; t < launch->first_task + launch->tasks; t++) {
        if (!crl_check_blocks_of_task(plan, launch, t, &next)) {
            return 0;
        }
    }
    return next == launch->blocks;
}

static caracal_status crl_check_launch(crl_checker *check) {
    const crl_plan *plan = check->plan;
    const crl_launch *launch = check->launch;
    int64_t listed = launch->kind == CRL_LAUNCH_PANEL ? plan->panel_tasks : plan->update_tasks;
    listed = launch->kind == CRL_LAUNCH_SMALL ? plan->fronts : listed;
    if (launch->tasks <= 0 || launch->first_task < 0 ||
        launch->tasks > listed - launch->first_task) {
        return crl_check_fault(check, "tasks that do not exist");
    }
    if (!crl_check_blocks(plan, launch)) {
        return crl_check_fault(check, "thread blocks that do not match its tasks");
    }
    for (int32_t t = launch->first_task; t < launch->first_task + launch->tasks; t++) {
        if (launch->kind == CRL_LAUNCH_SMALL) {
            CRL_TRY(crl_check_small_front(check, plan->sequence[t]));
        } else if (launch->kind == CRL_LAUNCH_PANEL) {
            CRL_TRY(crl_check_panel_task(check, &plan->panel_task[t]));
        } else if (launch->kind == CRL_LAUNCH_COPY) {
            CRL_TRY(crl_check_copy_task(check, &plan->update_task[t]));
        } else {
            CRL_TRY(crl_check_update_task(check, &plan->update_task[t]));
        }
    }
    return CARACAL_OK;
}

static crl_area crl_check_copied_area(crl_address address, int64_t bytes, int64_t value_bytes) {
    int64_t offset =
        address.offset / value_bytes + (address.buffer == CRL_HOST_STORE_BUFFER ? CRL_ON_HOST : 0);
    int32_t values = (int32_t)(bytes / value_bytes);
    crl_area area = {address.device, offset, values, values, 1};
    return area;
}

/* Copies of the arrays beside the store are left out. */
static caracal_status crl_check_step(crl_checker *check, const crl_step *step,
                                     int64_t value_bytes) {
    if (step->action == CRL_DO_WORK) {
        check->launch = &check->plan->launch[step->job];
        check->device = step->device;
        return crl_check_launch(check);
    }
    if (step->action == CRL_DO_NOTHING || step->to.buffer > CRL_HOST_STORE_BUFFER) {
        return CARACAL_OK;
    }
    return crl_shadow_copy(&check->shadow,
                           crl_check_copied_area(step->to, step->bytes, value_bytes),
                           crl_check_copied_area(step->from, step->bytes, value_bytes));
}

/* Reads the factors where the sweeps look for them. `device_of_subfront` is NULL for one device. */
static caracal_status crl_check_swept_factors(crl_checker *check,
                                              const int32_t *device_of_subfront) {
    const crl_sweeps *sweeps = &check->plan->sweeps;
    int32_t f = 0;
    for (int32_t i = 0; i < sweeps->fronts; i++) {
        while (f + 1 < check->tree->count &&
               check->tree->first_pivot[f + 1] <= sweeps->front[i].first_pivot) {
            f++;
        }
        check->device = device_of_subfront ? device_of_subfront[i] : 0;
        for (int side = 0; side < crl_checked_sides(check); side++) {
            CRL_TRY(crl_check_factors(check, CRL_USE_READ, &sweeps->front[i], f, side));
        }
    }
    return CARACAL_OK;
}

static caracal_status crl_check_factorization(crl_checker *check, const int32_t *device_of_subfront,
                                              int64_t value_bytes) {
    crl_shadow *shadow = &check->shadow;
    caracal_status status = crl_shadow_start(shadow);
    for (; status == CARACAL_OK && shadow->step < shadow->schedule->steps; shadow->step++) {
        status = crl_check_step(check, &shadow->schedule->step[shadow->step], value_bytes);
    }
    if (status == CARACAL_OK) {
        status = crl_check_swept_factors(check, device_of_subfront);
    }
    crl_shadow_free(shadow);
    return status;
}

CRL_INTERNAL caracal_status crl_check_plan(const crl_memory *mem, const crl_tree *tree,
                                           const crl_plan *plan, crl_message *message) {
    crl_step *step = CRL_NEW(mem, crl_step, plan->launches);
    if (!step) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t l = 0; l < plan->launches; l++) {
        const crl_launch *launch = &plan->launch[l];
        step[l] = (crl_step){.action = CRL_DO_WORK,
                             .job = l,
                             .stream = launch->stream,
                             .first_wait = launch->first_wait,
                             .waits = launch->waits,
                             .is_awaited = launch->is_awaited};
    }
    crl_schedule schedule = {1, step, plan->launches, plan->wait, plan->waits};
    crl_device_usage usage = {.store_values = plan->store_values};
    crl_shadow shadow = {
        .mem = mem, .schedule = &schedule, .usage = &usage, .noun = "launch", .message = message};
    crl_checker check = {.shadow = shadow, .tree = tree, .plan = plan};
    caracal_status status = crl_check_factorization(&check, NULL, 1);
    crl_free(mem, step);
    CRL_TRY(status);
    return crl_check_sweeps(mem, tree, plan, NULL, message);
}

CRL_INTERNAL caracal_status crl_check_spread_plan(const crl_memory *mem, const crl_tree *tree,
                                                  const crl_plan *plan, const crl_spread *spread,
                                                  size_t value_bytes, crl_message *message) {
    crl_shadow shadow = {.mem = mem,
                         .schedule = &spread->factoring,
                         .usage = spread->usage,
                         .noun = "step",
                         .message = message};
    crl_checker check = {.shadow = shadow, .tree = tree, .plan = plan};
    CRL_TRY(crl_check_factorization(&check, spread->device_of_subfront, (int64_t)value_bytes));
    return crl_check_sweeps(mem, &spread->subfronts, plan, spread, message);
}
