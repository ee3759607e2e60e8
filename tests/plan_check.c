/* What each kind of task reads and writes, replayed on the shadow of the store. */
#include "plan_check.h"

#include "plan_check_shadow.h"

static crl_area crl_check_area(int64_t offset, int32_t ld, int32_t rows, int32_t cols) {
    crl_area area = {offset, ld, rows, cols};
    return area;
}

static crl_content crl_check_content(int32_t kind, int32_t front, int32_t depth) {
    crl_content content = {kind, front, depth};
    return content;
}

static caracal_status crl_check_fault(const crl_shadow *shadow, const char *fault) {
    return crl_fail(shadow->message, CARACAL_INTERNAL_ERROR, "launch %d has %s", shadow->launch,
                    fault);
}

/* All of a front that a solve reads. A small front writes just that. */
static caracal_status crl_check_factors(crl_shadow *shadow, int use, int32_t f, int side) {
    const crl_front *front = &shadow->plan->front[f];
    crl_content factors = crl_check_content(CRL_HOLDS_FACTORS, f, 0);
    for (int32_t col = 0; col < front->pivots; col += CRL_BLOCK) {
        int32_t cols = crl_sweep_rows(front, col);
        int32_t ld = crl_panel_ld(front, col);
        int64_t pivot_rows = crl_panel_offset(front, side, col + cols, col);
        int64_t update_rows =
            crl_panel_offset(front, side, crl_stored_row(front, front->pivots), col);
        crl_area areas[] = {crl_check_area(crl_inverse_offset(front, side, col), cols, cols, cols),
                            crl_check_area(pivot_rows, ld, front->pivots - col - cols, cols),
                            crl_check_area(update_rows, ld, front->updates, cols)};
        for (int i = 0; i < CRL_COUNT_OF(areas); i++) {
            CRL_TRY(crl_shadow_use(shadow, use, areas[i], factors));
        }
    }
    return CARACAL_OK;
}

/* Reads rows [rows[0], rows[1]) by columns [cols[0], cols[1]) of the tree's c-th child. */
static caracal_status crl_check_child(crl_shadow *shadow, const crl_tree *tree, int32_t c,
                                      const int32_t *rows, const int32_t *cols) {
    const crl_child *link = &shadow->plan->child[c];
    int32_t child = tree->child[c];
    int64_t offset = link->update + rows[0] + (int64_t)cols[0] * link->update_ld;
    return crl_shadow_use(
        shadow, CRL_USE_READ,
        crl_check_area(offset, link->update_ld, rows[1] - rows[0], cols[1] - cols[0]),
        crl_check_content(CRL_HOLDS_UPDATE, child, crl_tree_pivots(tree, child)));
}

static caracal_status crl_check_small_front(crl_shadow *shadow, const crl_tree *tree, int32_t f) {
    const crl_plan *plan = shadow->plan;
    const crl_front *front = &plan->front[f];
    if (front->pivots > CRL_BLOCK ||
        front->pivots + front->updates > CRL_SMALL_ORDER(plan->launch[shadow->launch].size_class)) {
        return crl_check_fault(shadow, "a front that is too large for its class");
    }
    for (int32_t c = front->first_child; c < front->first_child + front->children; c++) {
        int32_t all[2] = {0, plan->child[c].updates};
        CRL_TRY(crl_check_child(shadow, tree, c, all, all));
    }
    for (int side = 0; side < CRL_SIDES; side++) {
        CRL_TRY(crl_check_factors(shadow, CRL_USE_WRITE, f, side));
    }
    return crl_shadow_use(
        shadow, CRL_USE_WRITE,
        crl_check_area(front->update, front->update_ld, front->updates, front->updates),
        crl_check_content(CRL_HOLDS_UPDATE, f, front->pivots));
}

static caracal_status crl_check_panel_task(crl_shadow *shadow, const crl_panel_task *task) {
    int32_t order = task->pivots;
    int32_t depth = task->first_pivot - shadow->plan->front[task->front].first_pivot;
    crl_content panel = crl_check_content(CRL_HOLDS_PANEL, task->front, depth);
    crl_content factors = crl_check_content(CRL_HOLDS_FACTORS, task->front, 0);
    crl_area diagonal = crl_check_area(task->diagonal, task->ld, order, order);
    CRL_TRY(crl_shadow_use(shadow, CRL_USE_READ, diagonal, panel));
    for (int side = 0; side < CRL_SIDES; side++) {
        int64_t step = side * task->side_step;
        crl_area below = crl_check_area(task->below + step, task->ld, task->rows, order);
        crl_area inverse = crl_check_area(task->inverse + step, order, order, order);
        CRL_TRY(crl_shadow_use(shadow, CRL_USE_SOLVE, below, panel));
        CRL_TRY(crl_shadow_use(shadow, CRL_USE_WRITE, inverse, factors));
    }
    return CARACAL_OK;
}

static caracal_status crl_check_assembly(crl_shadow *shadow, const crl_tree *tree,
                                         const crl_update_task *task) {
    const crl_plan *plan = shadow->plan;
    int is_flipped = task->start == CRL_ASSEMBLE_U;
    if (task->first_child != tree->first_child[task->front] ||
        task->first_child + task->children != tree->first_child[task->front + 1]) {
        return crl_check_fault(shadow, "a task that does not add its front's children");
    }
    for (int32_t c = task->first_child; c < task->first_child + task->children; c++) {
        const int32_t *row_cut = plan->cut + plan->child[c].first_cut + task->row_cut;
        const int32_t *col_cut = plan->cut + plan->child[c].first_cut + task->col_cut;
        int32_t rows[2] = {row_cut[0], row_cut[CRL_CEIL_DIV(task->rows, CRL_TILE)]};
        int32_t cols[2] = {col_cut[0], col_cut[CRL_CEIL_DIV(task->cols, CRL_TILE)]};
        CRL_TRY(
            crl_check_child(shadow, tree, c, is_flipped ? cols : rows, is_flipped ? rows : cols));
    }
    return CARACAL_OK;
}

/* Tiles of no use count as written too, since the BLAS does not skip them. */
static caracal_status crl_check_update_task(crl_shadow *shadow, const crl_tree *tree,
                                            const crl_update_task *task) {
    const crl_plan *plan = shadow->plan;
    const crl_update_task *first = &plan->update_task[plan->launch[shadow->launch].first_task];
    if (crl_assembles(task) != crl_assembles(first)) {
        return crl_check_fault(shadow, "tasks for two kernels: some assemble and some do not");
    }
    crl_content factors = crl_check_content(CRL_HOLDS_FACTORS, task->front, 0);
    crl_area left = crl_check_area(task->left, task->source_ld, task->rows, task->depth);
    crl_area right = crl_check_area(task->right, task->source_ld, task->cols, task->depth);
    CRL_TRY(crl_shadow_use(shadow, CRL_USE_READ, left, factors));
    CRL_TRY(crl_shadow_use(shadow, CRL_USE_READ, right, factors));
    if (crl_assembles(task)) {
        CRL_TRY(crl_check_assembly(shadow, tree, task));
    }
    int is_update = task->start == CRL_ASSEMBLE_UPDATE || task->start == CRL_KEEP_UPDATE;
    return crl_shadow_use(shadow, crl_assembles(task) ? CRL_USE_WRITE : CRL_USE_SUBTRACT,
                          crl_check_area(task->target, task->target_ld, task->rows, task->cols),
                          crl_check_content(is_update ? CRL_HOLDS_UPDATE : CRL_HOLDS_PANEL,
                                            task->front, task->depth));
}

/* Whether the launch's thread blocks from `*next` on run the task, each block of it once. */
static int crl_check_blocks_of_task(const crl_plan *plan, const crl_launch *launch, int32_t t,
                                    int32_t *next) {
    int32_t first = *next;
    int32_t stated_first = 0;
    if (launch->kind == CRL_LAUNCH_PANEL) {
        const crl_panel_task *task = &plan->panel_task[t];
        stated_first = task->first_block;
        *next += CRL_SIDES * CRL_CEIL_DIV(task->pivots + task->rows, CRL_PANEL_ROWS);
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

static caracal_status crl_check_launch(crl_shadow *shadow, const crl_tree *tree) {
    const crl_plan *plan = shadow->plan;
    const crl_launch *launch = &plan->launch[shadow->launch];
    int64_t listed = launch->kind == CRL_LAUNCH_PANEL ? plan->panel_tasks : plan->update_tasks;
    listed = launch->kind == CRL_LAUNCH_SMALL ? plan->fronts : listed;
    if (launch->tasks <= 0 || launch->first_task < 0 ||
        launch->tasks > listed - launch->first_task) {
        return crl_check_fault(shadow, "tasks that do not exist");
    }
    if (!crl_check_blocks(plan, launch)) {
        return crl_check_fault(shadow, "thread blocks that do not match its tasks");
    }
    for (int32_t t = launch->first_task; t < launch->first_task + launch->tasks; t++) {
        if (launch->kind == CRL_LAUNCH_SMALL) {
            CRL_TRY(crl_check_small_front(shadow, tree, plan->sequence[t]));
        } else if (launch->kind == CRL_LAUNCH_PANEL) {
            CRL_TRY(crl_check_panel_task(shadow, &plan->panel_task[t]));
        } else {
            CRL_TRY(crl_check_update_task(shadow, tree, &plan->update_task[t]));
        }
    }
    return CARACAL_OK;
}

static caracal_status crl_check_factorization(crl_shadow *shadow, const crl_tree *tree) {
    for (shadow->launch = 0; shadow->launch < shadow->plan->launches; shadow->launch++) {
        CRL_TRY(crl_check_launch(shadow, tree));
    }
    for (int32_t f = 0; f < tree->count; f++) {
        for (int side = 0; side < CRL_SIDES; side++) {
            CRL_TRY(crl_check_factors(shadow, CRL_USE_READ, f, side));
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_check_plan(const crl_memory *mem, const crl_tree *tree,
                                           const crl_plan *plan, crl_message *message) {
    crl_shadow shadow;
    caracal_status status = crl_shadow_start(mem, plan, message, &shadow);
    if (status == CARACAL_OK) {
        status = crl_check_factorization(&shadow, tree);
    }
    crl_shadow_free(&shadow);
    CRL_TRY(status);
    return crl_check_sweeps(mem, tree, plan, message);
}
