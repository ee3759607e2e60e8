/* Collecting tasks into launches, and finding what each launch depends on.
 *
 * Dependencies go by parts of a front: a side of a block column, or one of the update matrix. A
 * task waits for the last launch that wrote the parts that it reads or writes. That is enough,
 * because columns are read only once they are final. A level waits for all of the level before,
 * whose inputs' memory it may reuse.
 *
 * After running out of memory, every call does nothing. */
#ifndef CRL_BUILDER_H
#define CRL_BUILDER_H

#include "passes.h"

/* Names no source where a block column's index is asked for. As a target, it and the numbers below
 * it name the block columns of the update matrix. */
enum { CRL_NO_COLUMN = -1 };

static inline int32_t crl_update_block_count(const crl_planner *planner, const crl_front *front) {
    return CRL_CEIL_DIV(front->updates, crl_update_width(planner->target, front));
}

typedef struct crl_large_update {
    crl_update_task task;
    int32_t source;
    int32_t target;
} crl_large_update;

typedef struct crl_builder {
    const crl_planner *planner;
    crl_launch open; /* the launch that is taking tasks */
    int32_t level;
    /* Of each tiled front: two sides a block column. The update matrix's go before. */
    int32_t *first_part;
    int32_t *writer;     /* of each part, or -1 */
    int32_t *unsorted;   /* room for a copy of a level's fronts */
    uint8_t *size_class; /* of each of those */
    int64_t panel_room;  /* of the plan's arrays of tasks */
    int64_t update_room;
    int64_t level_start; /* the first launch of this level and of the one before */
    int64_t previous_level_start;
    crl_large_update *large; /* those that wait for launches of their own */
    int64_t larges;
} crl_builder;

CRL_INTERNAL void crl_builder_start(const crl_planner *planner, crl_builder *builder);
CRL_INTERNAL void crl_builder_finish(crl_builder *builder);
CRL_INTERNAL void crl_begin_level(crl_builder *builder, int32_t level);

/* Tasks that are added between these two share a launch. A launch without tasks is dropped. */
CRL_INTERNAL void crl_open_launch(crl_builder *builder, int kind, int urgency);
CRL_INTERNAL void crl_close_launch(crl_builder *builder);

/* Makes the open launch, which must have tasks, wait for the launches from `first` to `end`. */
CRL_INTERNAL void crl_await_launches(crl_builder *builder, int64_t first, int64_t end);

/* Whether a task gets a launch of its own. */
CRL_INTERNAL int crl_goes_to_blas(const crl_target *target, const crl_update_task *task);

/* Fronts must be added in the order of the plan's sequence. */
CRL_INTERNAL void crl_add_small_front(crl_builder *builder, int32_t sequence_index, int size_class);
CRL_INTERNAL void crl_add_panel_task(crl_builder *builder, crl_panel_task task, int32_t column);
/* The task reads both sides of block column `source`, and writes `side` of `target`. */
CRL_INTERNAL void crl_add_update_task(crl_builder *builder, crl_update_task task, int32_t source,
                                      int32_t target, int side);
/* The caller sees to what a copy waits for. */
CRL_INTERNAL void crl_add_copy_task(crl_builder *builder, crl_update_task task);

/* ---- launches.c ---- */

/* Adds all the launches of one of the plan's levels. */
CRL_INTERNAL void crl_launch_level(crl_builder *builder, int32_t level);
/* These two take their offsets and children from `front`, which need not be the plan's record of
 * front f. The first adds the launches that factor a block column, once the earlier ones have been
 * subtracted from it. The second adds to the open launch the tasks that assemble one. */
CRL_INTERNAL void crl_launch_panels(crl_builder *builder, const crl_front *front, int32_t f,
                                    int32_t column);
CRL_INTERNAL void crl_assemble_side(crl_builder *builder, const crl_front *front, int32_t f,
                                    int32_t column, int side);

#endif
