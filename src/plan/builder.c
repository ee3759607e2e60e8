/* Collecting tasks into launches. */
#include "builder.h"

#include "tasks.h"

/* Below this depth the BLAS is bound by memory, and no faster than our own tiles. */
enum { CRL_GEMM_DEPTH = 256 };

/* Counts the most tasks that a plain plan gives a tiled front, so that the arrays need not be
 * copied as they grow. */
static void crl_reserve_tasks(crl_builder *builder, const crl_front *front) {
    int64_t diagonal_blocks = CRL_CEIL_DIV(front->pivots, CRL_BLOCK);
    int64_t columns = crl_block_columns(front);
    int64_t of_a_side = 2 * columns + diagonal_blocks + columns * (columns - 1) / 2;
    builder->panel_room += diagonal_blocks;
    builder->update_room += crl_planned_sides(builder->planner) * of_a_side +
                            (columns + 1) * crl_update_block_count(builder->planner, front);
}

CRL_INTERNAL void crl_builder_start(const crl_planner *planner, crl_builder *builder) {
    crl_pool *pool = planner->pool;
    crl_plan *plan = planner->plan;
    memset(builder, 0, sizeof *builder);
    builder->planner = planner;
    builder->first_part = CRL_RAW_TEMPORARY(pool, int32_t, plan->fronts);
    int32_t parts = 0;
    for (int32_t f = 0; builder->first_part && f < plan->fronts; f++) {
        if (!crl_is_small_front(planner, f)) {
            builder->first_part[f] = parts + crl_update_block_count(planner, &plan->front[f]);
            parts = builder->first_part[f] + CRL_SIDES * crl_block_columns(&plan->front[f]);
            crl_reserve_tasks(builder, &plan->front[f]);
        }
    }
    builder->writer = CRL_RAW_TEMPORARY(pool, int32_t, parts);
    builder->unsorted = CRL_RAW_TEMPORARY(pool, int32_t, plan->fronts);
    builder->size_class = CRL_RAW_TEMPORARY(pool, uint8_t, plan->fronts);
    plan->panel_task = CRL_RAW_LASTING(pool, crl_panel_task, builder->panel_room);
    plan->update_task = CRL_RAW_LASTING(pool, crl_update_task, builder->update_room);
    if (builder->writer) {
        crl_fill(builder->writer, parts, -1);
    }
}

/* Returns an array of `count` tasks with room for one more, unless the pool has failed. */
static void *crl_room_for_task(crl_pool *pool, void *tasks, int64_t count, int64_t *room,
                               size_t size) {
    pool->failed |= count >= INT32_MAX; /* indices are 32-bit */
    void *larger = pool->failed ? NULL : crl_grow(pool->mem, tasks, room, count + 1, size);
    pool->failed = !larger;
    return larger ? larger : tasks;
}

static void crl_list_blocks_of_launch(void *context, int64_t index, int worker) {
    const crl_plan *plan = (const crl_plan *)context;
    const crl_launch *launch = &plan->launch[index];
    int32_t end = launch->blocks;
    (void)worker;
    if (launch->kind == CRL_LAUNCH_SMALL || launch->kind == CRL_LAUNCH_GEMM) {
        return;
    }
    for (int32_t t = launch->first_task + launch->tasks - 1; t >= launch->first_task; t--) {
        int32_t first = launch->kind == CRL_LAUNCH_PANEL ? plan->panel_task[t].first_block
                                                         : plan->update_task[t].first_block;
        crl_fill(plan->task_of_block + launch->first_block + first, end - first, t);
        end = first;
    }
}

CRL_INTERNAL void crl_list_blocks(const crl_planner *planner) {
    crl_pool *pool = planner->pool;
    crl_plan *plan = planner->plan;
    if (pool->failed) {
        return;
    }
    int threads = crl_threads_for(planner->target->threads, plan->blocks);
    plan->task_of_block = CRL_NEW_FOR_THREADS(pool->mem, threads, int32_t, plan->blocks);
    pool->failed = !plan->task_of_block;
    if (plan->task_of_block) {
        crl_parallel_for(threads, plan->launches, crl_list_blocks_of_launch, plan);
    }
}

CRL_INTERNAL void crl_builder_finish(crl_builder *builder) {
    crl_free(builder->planner->pool->mem, builder->large);
}

CRL_INTERNAL void crl_begin_level(crl_builder *builder, int32_t level) {
    builder->level = level;
    builder->previous_level_start = builder->level_start;
    builder->level_start = builder->planner->plan->launches;
}

static int32_t crl_part(const crl_builder *builder, int32_t front, int32_t column, int side) {
    return builder->first_part[front] + (column < 0 ? column : CRL_SIDES * column + side);
}

static void crl_wait_for(crl_builder *builder, int32_t launch) {
    crl_plan *plan = builder->planner->plan;
    if (launch < 0 || launch >= plan->launches) {
        return;
    }
    for (int64_t w = builder->open.first_wait; w < plan->waits; w++) {
        if (plan->wait[w] == launch) {
            return;
        }
    }
    CRL_APPEND(builder->planner->pool, plan->wait, plan->waits, launch);
    /* Until streams are assigned, this says that the launch's own level waits for it. */
    plan->launch[launch].is_awaited |= launch >= builder->level_start;
}

CRL_INTERNAL void crl_await_launches(crl_builder *builder, int64_t first, int64_t end) {
    for (int64_t launch = first; launch < end; launch++) {
        crl_wait_for(builder, (int32_t)launch);
    }
}

static void crl_write_part(crl_builder *builder, int32_t part) {
    crl_wait_for(builder, builder->writer[part]);
    builder->writer[part] = (int32_t)builder->planner->plan->launches;
}

CRL_INTERNAL void crl_open_launch(crl_builder *builder, int kind, int urgency) {
    const crl_plan *plan = builder->planner->plan;
    crl_launch *launch = &builder->open;
    memset(launch, 0, sizeof *launch);
    launch->kind = kind;
    launch->urgency = urgency;
    launch->level = builder->level;
    launch->first_task =
        (int32_t)(kind == CRL_LAUNCH_PANEL ? plan->panel_tasks : plan->update_tasks);
    launch->first_block = (int32_t)plan->blocks;
    launch->first_wait = (int32_t)plan->waits;
}

/* Counts a task into the open launch, and returns the first of its thread blocks there. */
static int32_t crl_count_task(crl_builder *builder, int32_t blocks) {
    crl_plan *plan = builder->planner->plan;
    crl_launch *launch = &builder->open;
    plan->blocks += launch->kind == CRL_LAUNCH_GEMM ? 0 : blocks;
    builder->planner->pool->failed |= plan->blocks > INT32_MAX; /* indices are 32-bit */
    launch->tasks++;
    launch->blocks += blocks;
    return launch->blocks - blocks;
}

CRL_INTERNAL void crl_add_small_front(crl_builder *builder, int32_t sequence_index,
                                      int size_class) {
    const crl_tree *tree = builder->planner->tree;
    int32_t front = builder->planner->plan->sequence[sequence_index];
    crl_launch *launch = &builder->open;
    double order = crl_tree_order(tree, front);
    launch->first_task = sequence_index - launch->tasks;
    launch->size_class = CRL_MAX(launch->size_class, size_class);
    launch->blocks = ++launch->tasks;
    launch->flops +=
        crl_planned_sides(builder->planner) * order * order * crl_tree_pivots(tree, front);
    launch->values_moved += crl_planned_sides(builder->planner) * order * order;
}

CRL_INTERNAL void crl_add_panel_task(crl_builder *builder, crl_panel_task task, int32_t column) {
    crl_plan *plan = builder->planner->plan;
    double rows = task.pivots + task.rows;
    int sides = crl_planned_sides(builder->planner);
    task.block_rows = sides == 1 ? CRL_SYMMETRIC_PANEL_ROWS(builder->planner->target->value_bytes)
                                 : (int32_t)CRL_PANEL_ROWS;
    task.first_block =
        crl_count_task(builder, sides * CRL_CEIL_DIV(task.pivots + task.rows, task.block_rows));
    plan->panel_task =
        (crl_panel_task *)crl_room_for_task(builder->planner->pool, plan->panel_task,
                                            plan->panel_tasks, &builder->panel_room, sizeof task);
    if (!builder->planner->pool->failed) {
        plan->panel_task[plan->panel_tasks++] = task;
    }
    builder->open.flops += sides * rows * task.pivots * task.pivots;
    builder->open.values_moved += 2 * sides * rows * task.pivots;
    for (int side = 0; side < sides && !builder->planner->pool->failed; side++) {
        crl_write_part(builder, crl_part(builder, task.front, column, side));
    }
}

static double crl_update_flops(const crl_update_task *task) {
    return 2.0 * task->rows * task->cols * task->depth;
}

CRL_INTERNAL int crl_goes_to_blas(const crl_target *target, const crl_update_task *task) {
    return !crl_assembles(task) &&
           task->depth >= CRL_MIN(CRL_GEMM_DEPTH, target->block_column_width) &&
           crl_update_flops(task) >= target->gemm_flops;
}

static void crl_append_tiles(crl_builder *builder, crl_update_task task) {
    crl_plan *plan = builder->planner->plan;
    task.first_block = crl_count_task(builder, crl_tile_count(&task));
    plan->update_task = (crl_update_task *)crl_room_for_task(builder->planner->pool,
                                                             plan->update_task, plan->update_tasks,
                                                             &builder->update_room, sizeof task);
    if (!builder->planner->pool->failed) {
        plan->update_task[plan->update_tasks++] = task;
    }
    builder->open.flops += crl_update_flops(&task);
    builder->open.values_moved +=
        2.0 * task.rows * task.cols + ((double)task.rows + task.cols) * task.depth;
}

CRL_INTERNAL void crl_add_copy_task(crl_builder *builder, crl_update_task task) {
    task.start = CRL_COPY_LEFT;
    crl_append_tiles(builder, task);
}

static void crl_append_update(crl_builder *builder, crl_update_task task, int32_t source,
                              int32_t target_part) {
    crl_append_tiles(builder, task);
    for (int side = 0; side < CRL_SIDES && task.depth > 0; side++) {
        crl_wait_for(builder, builder->writer[crl_part(builder, task.front, source, side)]);
    }
    crl_write_part(builder, target_part);
}

CRL_INTERNAL void crl_add_update_task(crl_builder *builder, crl_update_task task, int32_t source,
                                      int32_t target, int side) {
    if (builder->planner->pool->failed || task.rows <= 0 || task.cols <= 0) {
        return;
    }
    crl_large_update update = {task, source, crl_part(builder, task.front, target, side)};
    if (crl_goes_to_blas(builder->planner->target, &task)) {
        CRL_APPEND(builder->planner->pool, builder->large, builder->larges, update);
    } else {
        crl_append_update(builder, task, source, update.target);
    }
}

static void crl_append_launch(crl_builder *builder) {
    crl_plan *plan = builder->planner->plan;
    if (builder->open.tasks == 0) {
        return;
    }
    /* A launch that waits for nothing in its level waits for the ends of the level before. */
    if (builder->open.first_wait == plan->waits) {
        for (int64_t l = builder->previous_level_start; l < builder->level_start; l++) {
            if (!plan->launch[l].is_awaited) {
                crl_wait_for(builder, (int32_t)l);
            }
        }
    }
    builder->open.waits = (int32_t)plan->waits - builder->open.first_wait;
    CRL_APPEND(builder->planner->pool, plan->launch, plan->launches, builder->open);
}

CRL_INTERNAL void crl_close_launch(crl_builder *builder) {
    crl_append_launch(builder);
    for (int64_t i = 0; i < builder->larges; i++) {
        const crl_large_update *large = &builder->large[i];
        crl_open_launch(builder, CRL_LAUNCH_GEMM, builder->open.urgency);
        crl_append_update(builder, large->task, large->source, large->target);
        crl_append_launch(builder);
    }
    builder->larges = 0;
}
