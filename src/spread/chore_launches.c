/* A chore's launches, with the offsets that the cache has given its pieces. */
#include "spreader.h"

/* A chore whose launches are being added. */
typedef struct crl_launcher {
    const crl_spreader *spreader;
    crl_builder *builder;
    const crl_chore *chore;
    const crl_use *use; /* the chore's */
} crl_launcher;

/* Makes a child's record find the cutting's entries in the inbox, by their rows in the child. */
static void crl_aim_at_cutting(crl_child *child, const crl_cutting *cutting, int64_t inbox) {
    child->update_ld = cutting->rows.end - cutting->rows.first;
    child->update = inbox + cutting->offset - cutting->rows.first -
                    (int64_t)cutting->cols.first * child->update_ld;
}

static void crl_launch_block(const crl_launcher *launcher) {
    const crl_spreader *spreader = launcher->spreader;
    const crl_block *block = &spreader->block[launcher->chore->subject];
    for (int32_t i = 0; i < launcher->chore->parts; i++) {
        const crl_cutting *cutting = &spreader->cutting[launcher->chore->first_part + i];
        crl_aim_at_cutting(&spreader->planner.plan->child[cutting->child], cutting,
                           launcher->use[CRL_BLOCK_INBOX].offset);
    }
    for (int32_t l = 0; l < block->levels; l++) {
        crl_launch_level(launcher->builder, block->first_level + l);
    }
}

/* Adds a child's record for each of the chore's cuttings on a side, as the view's children. */
static void crl_adopt_cuttings(const crl_launcher *launcher, int side, crl_front *view) {
    const crl_spreader *spreader = launcher->spreader;
    crl_plan *plan = spreader->planner.plan;
    view->first_child = (int32_t)plan->children;
    for (int32_t i = 0; i < launcher->chore->parts; i++) {
        const crl_cutting *cutting = &spreader->cutting[launcher->chore->first_part + i];
        if (cutting->side == side) {
            crl_child child = plan->child[cutting->child];
            crl_aim_at_cutting(&child, cutting, launcher->use[1].offset);
            CRL_APPEND(spreader->planner.pool, plan->child, plan->children, child);
        }
    }
    view->children = (int32_t)plan->children - view->first_child;
}

/* Keeps a task on the whole update matrix to the columns of one strip. */
static void crl_narrow_to_strip(const crl_front *front, int32_t strip, crl_update_task *task) {
    crl_range cols = crl_update_columns(front, strip);
    task->target += (int64_t)cols.first * task->target_ld;
    task->right += cols.first;
    task->cols = cols.end - cols.first;
    task->col_position += cols.first;
    task->col_cut += cols.first / CRL_TILE;
}

static void crl_add_assembly_tasks(const crl_launcher *launcher, crl_front view) {
    const crl_chore *chore = launcher->chore;
    if (chore->strip < crl_block_columns(&view)) {
        for (int side = 0; side < CRL_SIDES; side++) {
            crl_adopt_cuttings(launcher, side, &view);
            crl_assemble_side(launcher->builder, &view, chore->subject, chore->strip, side);
        }
        return;
    }
    crl_range none = {0, 0};
    crl_adopt_cuttings(launcher, CRL_L, &view);
    crl_update_task task = crl_schur_task(&view, chore->subject, none, 1);
    crl_narrow_to_strip(&view, chore->strip, &task);
    task.left = 0;
    task.right = 0;
    crl_add_update_task(launcher->builder, task, CRL_NO_COLUMN, CRL_NO_COLUMN, CRL_L);
}

static void crl_add_subtraction_tasks(const crl_launcher *launcher, const crl_front *target,
                                      crl_front source) {
    const crl_chore *chore = launcher->chore;
    crl_range done = crl_block_column(target, chore->source_strip);
    if (chore->strip < crl_block_columns(target)) {
        crl_range cols = crl_block_column(target, chore->strip);
        for (int side = 0; side < CRL_SIDES; side++) {
            crl_update_task task = crl_panel_update_task(target, chore->subject, side, done, cols);
            crl_take_operands(&source, side, done, cols.first, &task);
            crl_add_update_task(launcher->builder, task, chore->source_strip, chore->strip, side);
        }
        return;
    }
    crl_update_task task = crl_schur_task(target, chore->subject, done, 0);
    crl_take_operands(&source, CRL_L, done, crl_stored_row(target, target->pivots), &task);
    crl_narrow_to_strip(target, chore->strip, &task);
    crl_add_update_task(launcher->builder, task, chore->source_strip, CRL_NO_COLUMN, CRL_L);
}

static void crl_launch_strip_chore(const crl_launcher *launcher) {
    const crl_chore *chore = launcher->chore;
    const crl_front *front = &launcher->spreader->planner.plan->front[chore->subject];
    crl_front view = crl_strip_view(front, chore->strip, launcher->use[0].offset);
    if (chore->kind == CRL_CHORE_PANELS) {
        crl_launch_panels(launcher->builder, &view, chore->subject, chore->strip);
        return;
    }
    crl_open_launch(launcher->builder, CRL_LAUNCH_UPDATE, chore->urgency);
    if (chore->kind == CRL_CHORE_ASSEMBLE) {
        crl_add_assembly_tasks(launcher, view);
    } else {
        crl_add_subtraction_tasks(
            launcher, &view, crl_strip_view(front, chore->source_strip, launcher->use[1].offset));
    }
    crl_close_launch(launcher->builder);
}

static void crl_launch_gather(const crl_launcher *launcher) {
    const crl_chore *chore = launcher->chore;
    crl_open_launch(launcher->builder, CRL_LAUNCH_COPY, chore->urgency);
    for (int32_t i = 0; i < chore->parts; i++) {
        const crl_column_copy *copy = &launcher->spreader->copy[chore->first_part + i];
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

CRL_INTERNAL void crl_launch_chore(const crl_spreader *spreader, crl_builder *builder,
                                   const crl_chore *chore) {
    crl_launcher launcher = {spreader, builder, chore, crl_use_of(spreader, chore, 0)};
    /* The schedule orders the chores, so to the builder each follows an empty level. */
    builder->level_start = spreader->planner.plan->launches;
    builder->previous_level_start = builder->level_start;
    if (chore->kind == CRL_CHORE_BLOCK) {
        crl_launch_block(&launcher);
    } else if (chore->kind == CRL_CHORE_GATHER) {
        crl_launch_gather(&launcher);
    } else {
        crl_launch_strip_chore(&launcher);
    }
}
