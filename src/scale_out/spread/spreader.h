/* The passes that build a spread plan, in their order, and what they hand to each other.
 *
 * A front is either whole, and runs in a coarse block with others as it would in a plain plan; or
 * it is split into strips, the block columns of its factors and of its update matrix.
 *
 * A front has three records, and each is derived from the one before, which stays as it is:
 *   plain.front   as a plain plan lays it out. The mapping and the sizes of blocks go by this.
 *   front         as it is cut into pieces. Every try at cutting makes a new array.
 *   plan->front   with its offsets in the store, once the cache has placed the pieces. */
#ifndef CRL_SPREADER_H
#define CRL_SPREADER_H

#include "../../plan/builder.h"
#include "../../plan/tasks.h"
#include "spread.h"

/* The unit of caching and of transfer: a strip, a coarse block's factors, or a temporary. */
typedef struct crl_store_piece {
    int64_t values;
    int64_t offset; /* where the factorization leaves it, if it is kept */
    int32_t device;
    int32_t is_kept; /* it holds factors, which outlive the factorization */
} crl_store_piece;

/* A piece that is read in place is not fetched first: the kernel reads it even on the host. */
enum { CRL_READS_IN_PLACE = CRL_WRITES + 1 };

typedef struct crl_use {
    int32_t piece;
    int32_t mode; /* CRL_READS, CRL_WRITES or CRL_READS_IN_PLACE */
    int32_t macrotask;
    int64_t offset; /* the piece's, during that macrotask */
} crl_use;

/* A macrotask's first use is the piece that it writes. A piece that is not needed has no values. */
enum {
    CRL_MACROTASK_BLOCK,    /* factors a coarse block */
    CRL_MACROTASK_ASSEMBLE, /* assembles a strip from an input buffer */
    CRL_MACROTASK_PANELS,   /* factors a strip */
    CRL_MACROTASK_SUBTRACT, /* subtracts from a strip the product of an earlier one */
    CRL_MACROTASK_GATHER,   /* packs columns of several pieces into an input buffer or a packet */
    CRL_MACROTASK_SEND      /* copies a whole piece into one on another device */
};

/* The order of a coarse block's uses, and of its own three pieces. */
enum { CRL_BLOCK_FACTORS, CRL_BLOCK_OUTPUT, CRL_BLOCK_ARENA, CRL_BLOCK_INPUT };

/* The unit of work that the cache sees: its pieces are all on the device while it runs. */
typedef struct crl_macrotask {
    int32_t kind;
    int32_t urgency;
    int32_t first_use;
    int32_t uses;
    int32_t subject; /* a coarse block, or a front */
    int32_t strip;
    int32_t source_strip;
    int32_t first_part; /* into the copies for a gather, and otherwise into the submatrices */
    int32_t parts;
    int64_t destination; /* of a send, within its target */
} crl_macrotask;

/* A rectangle of a child's update matrix, packed by columns in an input buffer. */
typedef struct crl_submatrix {
    int32_t child; /* into the tree's children */
    int32_t side;  /* that it is assembled into */
    crl_range rows;
    crl_range cols;
    int64_t offset;
} crl_submatrix;

/* Columns that a gather packs. Offsets count within the pieces. */
typedef struct crl_column_copy {
    int32_t piece;
    int32_t ld;
    int32_t rows;
    int32_t cols;
    int64_t from;
    int64_t to;
} crl_column_copy;

/* A fetch or a write-back that a macrotask needs first. */
typedef struct crl_swap {
    int32_t macrotask;
    int32_t action;
    int32_t piece;
    int64_t offset;
    int64_t host_offset;
} crl_swap;

/* A coarse block. */
typedef struct crl_block {
    int32_t device;
    int32_t first; /* into the plan's sequence */
    int32_t fronts;
    int32_t first_level;
    int32_t levels;
    int32_t first_piece;
    int32_t first_use;
    int64_t factor_values;
    int64_t output_values; /* for its roots' update matrices */
    int64_t arena_values;  /* for the others */
} crl_block;

/* Where a front is worked on. */
typedef struct crl_mapping {
    int32_t device;      /* of a whole front; of a shared one's first strip */
    int32_t first_piece; /* of a split one: its strips of factors, then those of its update */
    int32_t is_shared;   /* its strips are dealt out to all devices */
    int32_t depth;
} crl_mapping;

typedef struct crl_spreader {
    crl_planner planner;
    crl_plan plain; /* it has only its fronts */
    const crl_system *system;
    const crl_spread_request *request;
    crl_hardware hardware;
    crl_eviction_policy *policy;
    crl_spread *spread;

    /* For each front: */
    crl_front *front; /* a whole one's offsets count within its block's pieces */
    crl_mapping *mapping;
    int64_t *need;     /* of its subtree; see crl_measure_needs */
    int32_t *block_of; /* or -1 if it is split */
    uint8_t *is_top;   /* whether several devices have work below it */
    int32_t *order;    /* in which the fronts are taken: the top ones last */

    /* For each device: */
    int64_t *destination; /* where its packet lies in the input buffer that is being gathered */
    int32_t *first_swap;  /* with one more item, for the end */

    /* Macrotasks are cut to need about this many values of a store, so that some run while the
     * pieces of others are copied. */
    int64_t macrotask_values;
    crl_block *block;
    int32_t blocks;
    crl_store_piece *piece;
    int32_t pieces;
    crl_macrotask *macrotask;
    int32_t macrotasks;
    crl_use *use;
    int32_t uses;
    crl_submatrix *submatrix;
    int32_t submatrices;
    crl_column_copy *copy;
    int32_t copies;
    crl_swap *swap;
    int32_t swaps;
} crl_spreader;

static inline crl_use *crl_use_of(const crl_spreader *spreader, const crl_macrotask *macrotask,
                                  int index) {
    return &spreader->use[macrotask->first_use + index];
}

static inline int crl_is_split(const crl_spreader *spreader, int32_t front) {
    return spreader->block_of[front] < 0;
}

/* ---- strips.c ---- */

static inline int32_t crl_strips(const crl_front *front) {
    return crl_block_columns(front) + CRL_CEIL_DIV(front->updates, front->width);
}

/* The columns of the update matrix in a strip that follows those of the factors. */
CRL_INTERNAL crl_range crl_update_columns(const crl_front *front, int32_t strip);
CRL_INTERNAL int64_t crl_strip_values(const crl_front *front, int sides, int32_t strip);
/* A record of the front whose offsets are right for that strip, if its piece is at `offset`. */
CRL_INTERNAL crl_front crl_strip_view(const crl_front *front, int sides, int32_t strip,
                                      int64_t offset);
CRL_INTERNAL int32_t crl_strip_owner(const crl_spreader *spreader, int32_t front, int32_t strip);

/* ---- The passes. As those of a plain plan, they report a lack of memory in the pool. ---- */

/* Gives subtrees to the devices, and finds the top fronts above them. */
CRL_INTERNAL void crl_map_fronts(crl_spreader *spreader);
/* Splits the fronts that are shared or too large, and groups the others into coarse blocks. */
CRL_INTERNAL void crl_form_blocks(crl_spreader *spreader);
/* Lists the pieces and the macrotasks. */
CRL_INTERNAL void crl_list_macrotasks(crl_spreader *spreader);
/* Places a device's pieces for each macrotask. None of those may need over `most_values`. */
CRL_INTERNAL void crl_plan_cache(crl_spreader *spreader, int32_t device, int64_t most_values);

/* An upper bound on the rows of a solve's work vectors, with the fronts split as they are now. */
CRL_INTERNAL int64_t crl_bound_vector_rows(const crl_spreader *spreader);
/* Makes the subfronts, and plans their sweeps. */
CRL_INTERNAL void crl_list_subfronts(const crl_spreader *spreader);
/* Cuts the sweeps into segments, and lists the slots that those send. */
CRL_INTERNAL void crl_cut_sweeps(const crl_spreader *spreader);
CRL_INTERNAL void crl_schedule_sweeps(const crl_spreader *spreader);
/* Makes the plan's fronts: a whole one gets the offsets that the cache gave its block's pieces. */
CRL_INTERNAL void crl_place_fronts(const crl_spreader *spreader);
/* Turns the macrotasks into launches, and those and the swaps into the factorization's schedule. */
CRL_INTERNAL void crl_schedule_factoring(const crl_spreader *spreader);

/* ---- macrotasks.c and gathers.c, for each other ---- */

CRL_INTERNAL int32_t crl_add_piece(crl_spreader *spreader, int32_t device, int64_t values,
                                   int is_kept);
CRL_INTERNAL crl_macrotask crl_macrotask_of(int kind, int urgency, int32_t subject, int32_t strip);
CRL_INTERNAL void crl_add_macrotask(crl_spreader *spreader, crl_macrotask macrotask);
/* To the macrotask that was added last. */
CRL_INTERNAL void crl_add_use(crl_spreader *spreader, int32_t piece, int mode);
CRL_INTERNAL void crl_add_send(crl_spreader *spreader, int32_t to, int64_t destination,
                               int32_t from, int urgency);
/* Lists what brings the submatrices from `first` on to a device. Returns their input buffer. */
CRL_INTERNAL int32_t crl_gather_submatrices(crl_spreader *spreader, int32_t first, int32_t device,
                                            int urgency);

/* ---- For the two schedules ---- */

/* Adds the launches of any macrotask but a send. Only a coarse block's launches get valid waits. */
CRL_INTERNAL void crl_launch_macrotask(const crl_spreader *spreader, crl_builder *builder,
                                       const crl_macrotask *macrotask);

/* Sends some items of an array to the same place on another device, if it is another. */
static inline void crl_emit_items(crl_dag *dag, int32_t receiver, int32_t sender, int buffer,
                                  crl_range items, int64_t item_bytes) {
    crl_address to = {receiver, buffer, items.first * item_bytes};
    crl_address from = {sender, buffer, to.offset};
    if (receiver != sender && items.first < items.end) {
        crl_dag_add_copy(dag, CRL_DO_SEND, to, from, (items.end - items.first) * item_bytes,
                         CRL_URGENT);
    }
}

/* Pivots that follow each other on one device. */
typedef struct crl_pivot_run {
    int32_t device;
    crl_range pivots;
} crl_pivot_run;

/* The longest run that starts at `*subfront`, which moves past it. It may be empty. */
CRL_INTERNAL crl_pivot_run crl_next_pivot_run(const crl_spread *spread, int32_t *subfront);

#endif
