/* The fine schedule: which tasks a level runs, and which of them share a launch.
 *
 * The tiled fronts of a level advance together, a block column at a time. Only the update of the
 * next block column is urgent, so that one is factored while the other updates still run. */
#include "builder.h"
#include "tasks.h"

/* Some tiled fronts of one level, which advance together. */
typedef struct crl_tiled_fronts {
    crl_builder *builder;
    const int32_t *front;
    int32_t fronts;
    const crl_front *record; /* of its only front, or NULL to use the plan's records */
} crl_tiled_fronts;

static const crl_front *crl_record_in(const crl_tiled_fronts *tiled, int32_t i) {
    return tiled->record ? tiled->record : &tiled->builder->planner->plan->front[tiled->front[i]];
}

static int crl_sides_in(const crl_tiled_fronts *tiled) {
    return crl_planned_sides(tiled->builder->planner);
}

CRL_INTERNAL void crl_assemble_side(crl_builder *builder, const crl_front *front, int32_t f,
                                    int32_t column, int side) {
    const crl_tree *tree = builder->planner->tree;
    int32_t n = tree->first_pivot[tree->count];
    crl_range cols = crl_block_column(front, column);
    /* With a single diagonal block, side L has all of the pivot rows. */
    int has_pivot_rows = side == CRL_L || front->pivots > CRL_BLOCK;
    for (int of_pivot_rows = has_pivot_rows; of_pivot_rows >= 0; of_pivot_rows--) {
        crl_update_task task = crl_assembly_task(front, f, n, side, cols, of_pivot_rows);
        task.is_lower = of_pivot_rows && crl_planned_sides(builder->planner) == 1;
        crl_add_update_task(builder, task, CRL_NO_COLUMN, column, side);
    }
}

static void crl_assemble_block_column(const crl_tiled_fronts *tiled, int32_t i, int32_t column) {
    for (int side = 0; side < crl_sides_in(tiled); side++) {
        crl_assemble_side(tiled->builder, crl_record_in(tiled, i), tiled->front[i], column, side);
    }
}

static void crl_assemble_panels(const crl_tiled_fronts *tiled) {
    crl_open_launch(tiled->builder, CRL_LAUNCH_UPDATE, CRL_URGENT);
    for (int32_t i = 0; i < tiled->fronts; i++) {
        crl_assemble_block_column(tiled, i, 0);
    }
    crl_close_launch(tiled->builder);

    crl_open_launch(tiled->builder, CRL_LAUNCH_UPDATE, CRL_SOON);
    for (int32_t i = 0; i < tiled->fronts; i++) {
        for (int32_t column = 1; column < crl_block_columns(crl_record_in(tiled, i)); column++) {
            crl_assemble_block_column(tiled, i, column);
        }
    }
    crl_close_launch(tiled->builder);
}

static void crl_update_both_sides(const crl_tiled_fronts *tiled, int32_t i, crl_range done,
                                  crl_range cols) {
    const crl_front *front = crl_record_in(tiled, i);
    for (int side = 0; side < crl_sides_in(tiled) && cols.first < cols.end; side++) {
        crl_update_task task =
            crl_panel_update_task(front, tiled->front[i], crl_sides_in(tiled), side, done, cols);
        crl_add_update_task(tiled->builder, task, done.first / front->width,
                            cols.first / front->width, side);
    }
}

/* Adds a task to the open launch for each front that has a diagonal block that far into the block
 * column. Returns whether any has. */
static int crl_factor_diagonal_blocks(const crl_tiled_fronts *tiled, int32_t column, int32_t step) {
    int any = 0;
    for (int32_t i = 0; i < tiled->fronts; i++) {
        crl_range cols = crl_block_column(crl_record_in(tiled, i), column);
        int32_t col = cols.first + step * CRL_BLOCK;
        if (col < cols.end) {
            crl_add_panel_task(tiled->builder,
                               crl_diagonal_task(crl_record_in(tiled, i), tiled->front[i],
                                                 crl_sides_in(tiled), col),
                               column);
            any = 1;
        }
    }
    return any;
}

/* Recursive LU (Toledo, 1997) as a loop: after s blocks, where t is the lowest set bit of s, the
 * last t blocks update the next t. It has one update a step, and moves little memory.
 *
 * A symmetric plan's panel subtracts the block before it by itself, so the update is for the t
 * blocks after the next, and runs beside that one's panel. It counts as writing side U, which is
 * unused. */
static void crl_update_within_column(const crl_tiled_fronts *tiled, int32_t column, int32_t steps) {
    int32_t reach = (steps & -steps) * CRL_BLOCK;
    int32_t skipped = crl_sides_in(tiled) == 1 ? CRL_BLOCK : 0;
    crl_open_launch(tiled->builder, CRL_LAUNCH_UPDATE, CRL_URGENT);
    for (int32_t i = 0; i < tiled->fronts; i++) {
        const crl_front *front = crl_record_in(tiled, i);
        crl_range cols = crl_block_column(front, column);
        int32_t middle = cols.first + steps * CRL_BLOCK;
        crl_range done = {middle - reach, middle};
        crl_range next = {middle + skipped, CRL_MIN(middle + skipped + reach, cols.end)};
        if (!skipped) {
            crl_update_both_sides(tiled, i, done, next);
        } else if (next.first < next.end) {
            crl_update_task task =
                crl_panel_update_task(front, tiled->front[i], 1, CRL_L, done, next);
            crl_add_update_task(tiled->builder, task, column, column, CRL_U);
        }
    }
    crl_close_launch(tiled->builder);
}

static void crl_factor_block_column(const crl_tiled_fronts *tiled, int32_t column) {
    const crl_plan *plan = tiled->builder->planner->plan;
    int64_t last_update[2] = {0, 0}; /* the launches of the last step's, and of the one before */
    int64_t earlier_update[2] = {0, 0};
    for (int32_t step = 0;; step++) {
        crl_open_launch(tiled->builder, CRL_LAUNCH_PANEL, CRL_URGENT);
        if (!crl_factor_diagonal_blocks(tiled, column, step)) {
            return;
        }
        if (crl_sides_in(tiled) == 1) {
            crl_await_launches(tiled->builder, earlier_update[0], earlier_update[1]);
        }
        crl_close_launch(tiled->builder);
        memcpy(earlier_update, last_update, sizeof last_update);
        last_update[0] = plan->launches;
        crl_update_within_column(tiled, column, step + 1);
        last_update[1] = plan->launches;
    }
}

CRL_INTERNAL void crl_launch_panels(crl_builder *builder, const crl_front *front, int32_t f,
                                    int32_t column) {
    crl_tiled_fronts tiled = {builder, &f, 1, front};
    crl_factor_block_column(&tiled, column);
}

/* Subtracts a finished block column from the block columns in `targets`. */
static void crl_update_block_columns(const crl_tiled_fronts *tiled, int32_t column,
                                     crl_range targets, int urgency) {
    crl_open_launch(tiled->builder, CRL_LAUNCH_UPDATE, urgency);
    for (int32_t i = 0; i < tiled->fronts; i++) {
        const crl_front *front = crl_record_in(tiled, i);
        int32_t end = CRL_MIN(targets.end, crl_block_columns(front));
        for (int32_t target = targets.first; target < end; target++) {
            crl_update_both_sides(tiled, i, crl_block_column(front, column),
                                  crl_block_column(front, target));
        }
    }
    crl_close_launch(tiled->builder);
}

/* The task for one block column of an update matrix. */
static crl_update_task crl_schur_task_in(const crl_tiled_fronts *tiled, int32_t i, crl_range done,
                                         int32_t target, int assembles) {
    const crl_front *front = crl_record_in(tiled, i);
    int32_t width = crl_update_width(tiled->builder->planner->target, front);
    crl_range cols = {target * width, CRL_MIN((target + 1) * width, front->updates)};
    return crl_schur_task(front, tiled->front[i], crl_sides_in(tiled), front, done, cols,
                          assembles);
}

/* One pass assembles an update matrix and subtracts the first block column, unless that product is
 * so deep that the BLAS's speed is worth a second pass. The assembly then overlaps the panels. */
static int crl_assembles_apart(const crl_tiled_fronts *tiled, int32_t i, int32_t target) {
    const crl_target *executor = tiled->builder->planner->target;
    crl_update_task task =
        crl_schur_task_in(tiled, i, crl_block_column(crl_record_in(tiled, i), 0), target, 0);
    return 4 * task.depth >= 3 * executor->block_column_width && crl_goes_to_blas(executor, &task);
}

/* Subtracts a block column from the update matrices. With CRL_NO_COLUMN it assembles those that are
 * assembled apart. */
static void crl_update_schur_complements(const crl_tiled_fronts *tiled, int32_t column) {
    crl_open_launch(tiled->builder, CRL_LAUNCH_UPDATE, CRL_WHENEVER);
    for (int32_t i = 0; i < tiled->fronts; i++) {
        const crl_front *front = crl_record_in(tiled, i);
        crl_range none = {0, 0};
        crl_range done = column == CRL_NO_COLUMN ? none : crl_block_column(front, column);
        int32_t targets = crl_update_block_count(tiled->builder->planner, front);
        for (int32_t target = 0; target < targets; target++) {
            int assembles = column <= 0 && crl_assembles_apart(tiled, i, target) == (column < 0);
            if (assembles || done.first < done.end) {
                crl_add_update_task(tiled->builder,
                                    crl_schur_task_in(tiled, i, done, target, assembles), column,
                                    CRL_NO_COLUMN - target, CRL_L);
            }
        }
    }
    crl_close_launch(tiled->builder);
}

static void crl_launch_tiled_fronts(const crl_tiled_fronts *tiled) {
    int32_t columns = 1;
    for (int32_t i = 0; i < tiled->fronts; i++) {
        columns = CRL_MAX(columns, crl_block_columns(crl_record_in(tiled, i)));
    }
    crl_assemble_panels(tiled);
    crl_update_schur_complements(tiled, CRL_NO_COLUMN);
    for (int32_t column = 0; column < columns; column++) {
        crl_range next = {column + 1, column + 2};
        crl_range later = {column + 2, columns};
        crl_factor_block_column(tiled, column);
        crl_update_block_columns(tiled, column, next, CRL_URGENT);
        crl_update_block_columns(tiled, column, later, CRL_SOON);
        crl_update_schur_complements(tiled, column);
    }
}

/* How many small fronts of a class the executor runs at once. */
static int64_t crl_resident_fronts(const crl_target *target, int size_class) {
    int order = CRL_SMALL_ORDER(size_class);
    return (int64_t)target->multiprocessors *
           crl_small_fronts_at_once(order, target->value_bytes, target->shared_bytes) /
           target->members;
}

/* A launch a class; but smaller fronts join a launch that would leave the executor part idle.
 * The fronts of class c are those of the sequence from class_end[c + 1] to class_end[c]. */
static void crl_launch_small_fronts(crl_builder *builder, const int32_t *class_end) {
    crl_open_launch(builder, CRL_LAUNCH_SMALL, CRL_WHENEVER);
    for (int size_class = CRL_SMALL_CLASSES - 1; size_class >= 0; size_class--) {
        int32_t first = class_end[size_class + 1];
        int64_t together = (int64_t)builder->open.tasks + class_end[size_class] - first;
        if (together > crl_resident_fronts(builder->planner->target, builder->open.size_class)) {
            crl_close_launch(builder);
            crl_open_launch(builder, CRL_LAUNCH_SMALL, size_class % 2 ? CRL_SOON : CRL_WHENEVER);
        }
        for (int32_t i = first; i < class_end[size_class]; i++) {
            crl_add_small_front(builder, i, size_class);
        }
    }
    crl_close_launch(builder);
}

/* Sorts a level's fronts by falling class, the tiled ones first. */
static void crl_sort_level(const crl_builder *builder, const crl_level *level, int32_t *class_end) {
    const crl_planner *planner = builder->planner;
    int32_t *sequence = planner->plan->sequence;
    crl_fill(class_end, CRL_SMALL_CLASSES + 1, 0);
    for (int32_t i = 0; i < level->fronts; i++) {
        int32_t front = sequence[level->first + i];
        int size_class = crl_class_of_shape(planner, crl_tree_pivots(planner->tree, front),
                                            crl_tree_order(planner->tree, front));
        builder->unsorted[i] = front;
        builder->size_class[i] = (uint8_t)size_class;
        class_end[size_class]++;
    }
    /* Each class's end goes to its start, and moves up as its fronts are listed. */
    int32_t start = level->first;
    for (int size_class = CRL_SMALL_CLASSES; size_class >= 0; size_class--) {
        int32_t count = class_end[size_class];
        class_end[size_class] = start;
        start += count;
    }
    for (int32_t i = 0; i < level->fronts; i++) {
        sequence[class_end[builder->size_class[i]]++] = builder->unsorted[i];
    }
}

CRL_INTERNAL void crl_launch_level(crl_builder *builder, int32_t level) {
    const crl_plan *plan = builder->planner->plan;
    int32_t first = plan->level[level].first;
    int32_t class_end[CRL_SMALL_CLASSES + 1];
    crl_sort_level(builder, &plan->level[level], class_end);
    crl_tiled_fronts tiled = {builder, plan->sequence + first, class_end[CRL_SMALL_CLASSES] - first,
                              NULL};
    crl_begin_level(builder, level);
    crl_launch_tiled_fronts(&tiled);
    crl_launch_small_fronts(builder, class_end);
}

CRL_INTERNAL void crl_list_launches(const crl_planner *planner) {
    crl_builder builder;
    crl_builder_start(planner, &builder);
    for (int32_t l = 0; l < planner->plan->levels && !planner->pool->failed; l++) {
        crl_launch_level(&builder, l);
    }
    crl_builder_finish(&builder);
}
