/* A chore's launches, with the offsets that the cache has given its pieces. */
#include "chore_launches.h"

static int64_t crl_offset_of_use(const crl_launcher *launcher, const crl_chore *chore, int index) {
    return crl_use_of(launcher->spreader, chore, index)->offset;
}

/* Makes a child's record find the cutting's entries in the inbox, by their rows in the child. */
static void crl_aim_at_cutting(crl_child *child, const crl_cutting *cutting, int64_t inbox) {
    child->update_ld = cutting->rows.end - cutting->rows.first;
    child->update = inbox + cutting->offset - cutting->rows.first -
                    (int64_t)cutting->cols.first * child->update_ld;
}

static void crl_move_block_fronts(const crl_launcher *launcher, const crl_chore *chore,
                                  const crl_block *block) {
    const crl_planner *planner = &launcher->spreader->planner;
    crl_plan *plan = planner->plan;
    int32_t first_root = plan->level[block->first_level + block->levels - 1].first;
    for (int32_t i = block->first; i < block->first + block->fronts; i++) {
        crl_front *front = &plan->front[plan->sequence[i]];
        front->inverse += crl_offset_of_use(launcher, chore, 0);
        front->panel += crl_offset_of_use(launcher, chore, 0);
        front->update += crl_offset_of_use(launcher, chore, i >= first_root ? 1 : 2);
        for (int32_t c = front->first_child; c < front->first_child + front->children; c++) {
            plan->child[c].update = plan->front[planner->tree->child[c]].update;
        }
    }
}

static void crl_launch_block(crl_launcher *launcher, const crl_chore *chore) {
    const crl_spreader *spreader = launcher->spreader;
    const crl_block *block = CRL_LIST_AT(spreader, blocks, crl_block, chore->subject);
    crl_move_block_fronts(launcher, chore, block);
    for (int32_t i = 0; i < chore->parts; i++) {
        const crl_cutting *cutting =
            CRL_LIST_AT(spreader, cuttings, crl_cutting, chore->first_part + i);
        crl_aim_at_cutting(&spreader->planner.plan->child[cutting->child], cutting,
                           crl_offset_of_use(launcher, chore, 3));
    }
    for (int32_t l = 0; l < block->levels && !launcher->builder.failed; l++) {
        crl_launch_level(&launcher->builder, block->first_level + l);
    }
}

/* Adds a child's record for each of the chore's cuttings on a side, and returns their range. */
static crl_range crl_link_cuttings(const crl_launcher *launcher, const crl_chore *chore, int side) {
    const crl_spreader *spreader = launcher->spreader;
    crl_plan *plan = spreader->planner.plan;
    crl_range children = {(int32_t)plan->children, 0};
    for (int32_t i = 0; i < chore->parts; i++) {
        const crl_cutting *cutting =
            CRL_LIST_AT(spreader, cuttings, crl_cutting, chore->first_part + i);
        if (cutting->side == side) {
            crl_child *child = &plan->child[plan->children++];
            *child = plan->child[cutting->child];
            crl_aim_at_cutting(child, cutting, crl_offset_of_use(launcher, chore, 1));
        }
    }
    children.end = (int32_t)plan->children;
    return children;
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

static void crl_launch_assembly(crl_launcher *launcher, const crl_chore *chore) {
    const crl_plan *plan = launcher->spreader->planner.plan;
    const crl_front *front = &plan->front[chore->subject];
    if (chore->strip < crl_block_columns(front)) {
        for (int side = 0; side < CRL_SIDES; side++) {
            crl_range children = crl_link_cuttings(launcher, chore, side);
            crl_assemble_side(&launcher->builder, chore->subject, chore->strip, side,
                              children.first, children.end - children.first);
        }
        return;
    }
    crl_range none = {0, 0};
    crl_range children = crl_link_cuttings(launcher, chore, CRL_L);
    crl_update_task task = crl_schur_task(plan, chore->subject, none, 1);
    crl_narrow_to_strip(front, chore->strip, &task);
    task.left = 0;
    task.right = 0;
    task.first_child = children.first;
    task.children = children.end - children.first;
    crl_add_update_task(&launcher->builder, task, CRL_NO_COLUMN, CRL_NO_COLUMN, CRL_L);
}

static void crl_launch_subtraction(crl_launcher *launcher, const crl_chore *chore,
                                   const crl_front *source) {
    const crl_plan *plan = launcher->spreader->planner.plan;
    const crl_front *front = &plan->front[chore->subject];
    crl_range done = crl_block_column(front, chore->source_strip);
    if (chore->strip < crl_block_columns(front)) {
        crl_range cols = crl_block_column(front, chore->strip);
        for (int side = 0; side < CRL_SIDES; side++) {
            crl_update_task task = crl_panel_update_task(plan, chore->subject, side, done, cols);
            crl_take_operands(source, side, done, cols.first, &task);
            crl_add_update_task(&launcher->builder, task, chore->source_strip, chore->strip, side);
        }
        return;
    }
    crl_update_task task = crl_schur_task(plan, chore->subject, done, 0);
    crl_take_operands(source, CRL_L, done, crl_stored_row(front, front->pivots), &task);
    crl_narrow_to_strip(front, chore->strip, &task);
    crl_add_update_task(&launcher->builder, task, chore->source_strip, CRL_NO_COLUMN, CRL_L);
}

/* While the tasks are made, the front's record is that of the strip that they write. */
static void crl_launch_strip_chore(crl_launcher *launcher, const crl_chore *chore) {
    crl_front *front = &launcher->spreader->planner.plan->front[chore->subject];
    crl_front whole = *front;
    *front = crl_strip_view(&whole, chore->strip, crl_offset_of_use(launcher, chore, 0));
    if (chore->kind == CRL_CHORE_PANELS) {
        crl_launch_panels(&launcher->builder, chore->subject, chore->strip);
    } else {
        crl_open_launch(&launcher->builder, CRL_LAUNCH_UPDATE, chore->urgency);
        if (chore->kind == CRL_CHORE_ASSEMBLE) {
            crl_launch_assembly(launcher, chore);
        } else {
            crl_front source =
                crl_strip_view(&whole, chore->source_strip, crl_offset_of_use(launcher, chore, 1));
            crl_launch_subtraction(launcher, chore, &source);
        }
        crl_close_launch(&launcher->builder);
    }
    *front = whole;
}

static void crl_launch_gather(crl_launcher *launcher, const crl_chore *chore) {
    crl_open_launch(&launcher->builder, CRL_LAUNCH_COPY, chore->urgency);
    for (int32_t i = 0; i < chore->parts; i++) {
        const crl_column_copy *copy =
            CRL_LIST_AT(launcher->spreader, copies, crl_column_copy, chore->first_part + i);
        crl_update_task task;
        memset(&task, 0, sizeof task);
        task.target = crl_offset_of_use(launcher, chore, 0) + copy->to;
        task.left = crl_offset_of_use(launcher, chore, 1 + i) + copy->from;
        task.target_ld = copy->rows;
        task.source_ld = copy->ld;
        task.rows = copy->rows;
        task.cols = copy->cols;
        crl_add_copy_task(&launcher->builder, task);
    }
    crl_close_launch(&launcher->builder);
}

CRL_INTERNAL void crl_launch_chore(crl_launcher *launcher, const crl_chore *chore) {
    /* Twice, so that no launch waits for the ends of a level before. */
    crl_begin_level(&launcher->builder, launcher->builder.level);
    crl_begin_level(&launcher->builder, launcher->builder.level);
    if (chore->kind == CRL_CHORE_BLOCK) {
        crl_launch_block(launcher, chore);
    } else if (chore->kind == CRL_CHORE_GATHER) {
        crl_launch_gather(launcher, chore);
    } else {
        crl_launch_strip_chore(launcher, chore);
    }
}
