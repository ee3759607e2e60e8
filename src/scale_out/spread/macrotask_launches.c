/* A macrotask's launches, with the offsets that the cache has given its pieces. */
#include "spreader.h"

/* A macrotask whose launches are being added. */
typedef struct crl_launcher {
    const crl_spreader *spreader;
    crl_builder *builder;
    const crl_macrotask *macrotask;
    const crl_use *use; /* the macrotask's */
    int sides;
} crl_launcher;

/* Makes a child's record find the submatrix's entries in the input buffer, by their rows in the
 * child. */
static void crl_aim_at_submatrix(crl_child *child, const crl_submatrix *submatrix, int64_t input) {
    child->update_ld = submatrix->rows.end - submatrix->rows.first;
    child->update = input + submatrix->offset - submatrix->rows.first -
                    (int64_t)submatrix->cols.first * child->update_ld;
}

static void crl_launch_block(const crl_launcher *launcher) {
    const crl_spreader *spreader = launcher->spreader;
    const crl_block *block = &spreader->block[launcher->macrotask->subject];
    for (int32_t i = 0; i < launcher->macrotask->parts; i++) {
        const crl_submatrix *submatrix = &spreader->submatrix[launcher->macrotask->first_part + i];
        crl_aim_at_submatrix(&spreader->planner.plan->child[submatrix->child], submatrix,
                             launcher->use[CRL_BLOCK_INPUT].offset);
    }
    for (int32_t l = 0; l < block->levels; l++) {
        crl_launch_level(launcher->builder, block->first_level + l);
    }
}

/* Makes the submatrices on a side the view's children, with a new record for each. */
static void crl_adopt_submatrices(const crl_launcher *launcher, int side, crl_front *view) {
    const crl_spreader *spreader = launcher->spreader;
    crl_plan *plan = spreader->planner.plan;
    view->first_child = (int32_t)plan->children;
    for (int32_t i = 0; i < launcher->macrotask->parts; i++) {
        const crl_submatrix *submatrix = &spreader->submatrix[launcher->macrotask->first_part + i];
        if (submatrix->side == side) {
            crl_child child = plan->child[submatrix->child];
            crl_aim_at_submatrix(&child, submatrix, launcher->use[1].offset);
            CRL_APPEND(spreader->planner.pool, plan->child, plan->children, child);
        }
    }
    view->children = (int32_t)plan->children - view->first_child;
}

static void crl_add_assembly_tasks(const crl_launcher *launcher, crl_front view) {
    const crl_macrotask *macrotask = launcher->macrotask;
    if (macrotask->strip < crl_block_columns(&view)) {
        for (int side = 0; side < launcher->sides; side++) {
            crl_adopt_submatrices(launcher, side, &view);
            crl_assemble_side(launcher->builder, &view, macrotask->subject, macrotask->strip, side);
        }
        return;
    }
    crl_range none = {0, 0};
    crl_adopt_submatrices(launcher, CRL_L, &view);
    crl_update_task task = crl_schur_task(&view, macrotask->subject, launcher->sides, NULL, none,
                                          crl_update_columns(&view, macrotask->strip), 1);
    crl_add_update_task(launcher->builder, task, CRL_NO_COLUMN, CRL_NO_COLUMN, CRL_L);
}

static void crl_add_subtraction_tasks(const crl_launcher *launcher, const crl_front *target,
                                      crl_front source) {
    const crl_macrotask *macrotask = launcher->macrotask;
    crl_range done = crl_block_column(target, macrotask->source_strip);
    if (macrotask->strip < crl_block_columns(target)) {
        crl_range cols = crl_block_column(target, macrotask->strip);
        for (int side = 0; side < launcher->sides; side++) {
            crl_update_task task = crl_panel_update_task(target, macrotask->subject,
                                                         launcher->sides, side, done, cols);
            crl_take_operands(&source, launcher->sides, side, done, cols.first, &task);
            crl_add_update_task(launcher->builder, task, macrotask->source_strip, macrotask->strip,
                                side);
        }
        return;
    }
    crl_update_task task = crl_schur_task(target, macrotask->subject, launcher->sides, &source,
                                          done, crl_update_columns(target, macrotask->strip), 0);
    crl_add_update_task(launcher->builder, task, macrotask->source_strip, CRL_NO_COLUMN, CRL_L);
}

static void crl_launch_strip_macrotask(const crl_launcher *launcher) {
    const crl_macrotask *macrotask = launcher->macrotask;
    const crl_front *front = &launcher->spreader->front[macrotask->subject];
    crl_front view =
        crl_strip_view(front, launcher->sides, macrotask->strip, launcher->use[0].offset);
    if (macrotask->kind == CRL_MACROTASK_PANELS) {
        crl_launch_panels(launcher->builder, &view, macrotask->subject, macrotask->strip);
        return;
    }
    crl_open_launch(launcher->builder, CRL_LAUNCH_UPDATE, macrotask->urgency);
    if (macrotask->kind == CRL_MACROTASK_ASSEMBLE) {
        crl_add_assembly_tasks(launcher, view);
    } else {
        crl_add_subtraction_tasks(launcher, &view,
                                  crl_strip_view(front, launcher->sides, macrotask->source_strip,
                                                 launcher->use[1].offset));
    }
    crl_close_launch(launcher->builder);
}

static void crl_launch_gather(const crl_launcher *launcher) {
    const crl_macrotask *macrotask = launcher->macrotask;
    crl_open_launch(launcher->builder, CRL_LAUNCH_COPY, macrotask->urgency);
    for (int32_t i = 0; i < macrotask->parts; i++) {
        const crl_column_copy *copy = &launcher->spreader->copy[macrotask->first_part + i];
        crl_update_task task;
        memset(&task, 0, sizeof task);
        task.target = launcher->use[0].offset + copy->to;
        task.left = launcher->use[1 + i].offset + copy->from;
        task.target_ld = copy->rows;
        task.source_ld = copy->ld;
        task.rows = copy->rows;
        task.cols = copy->cols;
        crl_add_copy_task(launcher->builder, task);
    }
    crl_close_launch(launcher->builder);
}

CRL_INTERNAL void crl_launch_macrotask(const crl_spreader *spreader, crl_builder *builder,
                                       const crl_macrotask *macrotask) {
    crl_launcher launcher = {spreader, builder, macrotask, crl_use_of(spreader, macrotask, 0),
                             crl_planned_sides(&spreader->planner)};
    /* The schedule orders the macrotasks, so to the builder each follows an empty level. */
    builder->level_start = spreader->planner.plan->launches;
    builder->previous_level_start = builder->level_start;
    if (macrotask->kind == CRL_MACROTASK_BLOCK) {
        crl_launch_block(&launcher);
    } else if (macrotask->kind == CRL_MACROTASK_GATHER) {
        crl_launch_gather(&launcher);
    } else {
        crl_launch_strip_macrotask(&launcher);
    }
}
