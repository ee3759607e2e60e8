/* The plan: everything that a factorization and a solve will do, as plain data.
 *
 * All numbers live in one array, the store, and offsets count values in it. The factors come
 * first. The update matrices, which are temporary, share the rest with factors yet to be written.
 *
 * Each side of a front's factors is its inverted diagonal blocks, then its block columns. A block
 * column holds the rows from its own first pivot down, by columns. In a tiled front, `gap` zero
 * rows follow the pivot rows, to align the update rows. A small front stores its update rows only.
 *
 * With P a diagonal block's row exchanges, side L's inverse is inv(L) P and side U's is inv(U)',
 * both by rows.
 *
 * A symmetric plan has side L alone. Its factors are F S F', where ' conjugates if the plan is
 * Hermitian, and a real one counts as that. F is L times the square root of the pivots' sizes, and
 * S has their signs; a complex symmetric plan takes the roots of the pivots themselves, and needs
 * no signs. The inverses are those of F's diagonal blocks, and each front also keeps its pivots, D.
 * Update matrices have only their lower triangles. */
#ifndef CRL_PLAN_H
#define CRL_PLAN_H

#include "../analysis/system.h"

enum {
    CRL_PANEL_ROWS = 128, /* the most that one thread block solves against a diagonal block */
    CRL_TILE_BAND = 16,   /* tiles go down a band of this many before across, to share the cache */
    CRL_WIDEST_BLOCK_COLUMN = 1024,
    CRL_SMALL_CLASSES = 6,
    CRL_LARGEST_SMALL = 128
};

/* A symmetric plan keeps a thread block's rows of a panel in shared memory. */
#define CRL_SYMMETRIC_PANEL_ROWS(value_bytes) ((value_bytes) > 8 ? 64 : 96)

/* The largest order in each class of small fronts. */
#define CRL_SMALL_ORDER(size_class)                                                                \
    ((size_class) < 4 ? 16 * ((size_class) + 1) : 32 * ((size_class)-1))
/* A small front's leading dimension in shared memory: odd, so that rows are as quick as columns. */
#define CRL_SMALL_LD(order) ((order) + 3)

CRL_SHARED size_t crl_small_front_bytes(int order, size_t value_bytes) {
    return (size_t)order * CRL_SMALL_LD(order) * value_bytes + CRL_BLOCK * sizeof(int32_t);
}

/* How many of them one multiprocessor works on at once. */
static inline int crl_small_fronts_at_once(int order, size_t value_bytes, size_t shared_bytes) {
    size_t fitting = shared_bytes / crl_small_front_bytes(order, value_bytes);
    return (int)CRL_MIN(fitting, 16);
}

typedef struct crl_front {
    int64_t inverse;   /* of side L */
    int64_t panel;     /* row 0 of side L's first block column */
    int64_t side_step; /* from anything on side L to the same on side U */
    int64_t update;
    int32_t first_pivot;
    int32_t pivots;
    int32_t first_row; /* into the tree's rows */
    int32_t updates;
    int32_t first_child; /* into the plan's children */
    int32_t children;
    int32_t gap;
    int32_t height; /* the leading dimension of the first block column */
    int32_t width;  /* of its block columns */
    int32_t update_ld;
    int32_t update_mask; /* see crl_update_offset */
    int32_t to_diagonal; /* from `inverse` to D, in a symmetric plan */
} crl_front;

CRL_SHARED int crl_sides_of(int symmetry) {
    return symmetry == CARACAL_GENERAL ? (int)CRL_SIDES : 1;
}

CRL_SHARED int64_t crl_diagonal_offset(const crl_front *front, int32_t col) {
    return front->inverse + front->to_diagonal + col;
}

/* Within an update matrix. With a mask of 0 it is square. Otherwise it is packed in block columns
 * of width -mask, a power of two, each of which has the rows from its own first column down. */
CRL_SHARED int64_t crl_update_offset(int32_t ld, int32_t mask, int32_t row, int32_t col) {
    int32_t first = col & mask;
    return row + (int64_t)col * ld - ((int64_t)first * (2 * (col + 1) - first + mask) >> 1);
}

/* Most fronts have one block column, and need no division. */
CRL_SHARED int32_t crl_start_of_block_column(const crl_front *front, int32_t col) {
    return col < front->width ? 0 : col / front->width * front->width;
}

CRL_SHARED int32_t crl_panel_ld(const crl_front *front, int32_t col) {
    return front->height - crl_start_of_block_column(front, col);
}

/* `row` counts the gap, as crl_stored_row gives it. */
CRL_SHARED int64_t crl_panel_offset(const crl_front *front, int side, int32_t row, int32_t col) {
    int64_t first = crl_start_of_block_column(front, col);
    int64_t before = first * front->height - first * (first - front->width) / 2;
    return front->panel + side * front->side_step + before +
           (col - first) * (front->height - first) + (row - first);
}

CRL_SHARED int32_t crl_stored_row(const crl_front *front, int32_t position) {
    return position < front->pivots ? position : position + front->gap;
}

/* Of the diagonal block that starts at `col`. Its leading dimension is its own order. */
CRL_SHARED int64_t crl_inverse_offset(const crl_front *front, int side, int32_t col) {
    return front->inverse + side * front->side_step + (int64_t)col * CRL_BLOCK;
}

/* What a front needs to know of a child. */
typedef struct crl_child {
    int64_t update;
    int32_t update_ld;
    int32_t updates;
    int32_t first_row;
    /* Into the plan's cuts, for a tiled parent: this child's first row in each of the parent's
     * tiles (of pivot rows, then of update rows), and its number of rows last. */
    int32_t first_cut;
    int32_t update_mask;
} crl_child;

/* Factors one diagonal block, and solves the rows below it on both sides. The rows of an identity
 * matrix go first, which yields the inverses. In a symmetric plan it first subtracts the `earlier`
 * columns, which lie just before its own. */
typedef struct crl_panel_task {
    int64_t diagonal; /* on side L; it is only read */
    int64_t below;    /* on side L */
    int64_t inverse;
    int64_t side_step; /* in a symmetric plan, from `inverse` to the block's part of D */
    int32_t ld;
    int32_t pivots;
    int32_t rows; /* below */
    int32_t earlier;
    int32_t block_rows; /* of each thread block */
    int32_t first_pivot;
    int32_t first_block;
    int32_t front;
} crl_panel_task;

/* What an update task starts from. The first two assemble that side of a block column. */
enum {
    CRL_ASSEMBLE_L,
    CRL_ASSEMBLE_U,
    CRL_ASSEMBLE_UPDATE,
    CRL_KEEP_UPDATE,
    CRL_KEEP_PANEL,
    CRL_COPY_LEFT /* target = left, which then has the target's shape */
};

/* target = start - left * transpose(right), where start is the target itself or is assembled from
 * the children and the arrowheads. A Hermitian plan takes the right operand's conjugate, times the
 * signs of its pivots. */
typedef struct crl_update_task {
    int64_t target;
    int64_t left;     /* rows x depth */
    int64_t right;    /* cols x depth */
    int64_t diagonal; /* the operands' part of D, in a symmetric plan */
    int32_t target_ld;
    int32_t source_ld;
    int32_t rows;
    int32_t cols;
    int32_t depth;
    int32_t start;
    int32_t is_lower; /* tiles above the target's diagonal are skipped */
    int32_t first_block;
    int32_t front;
    /* For assembly: */
    int32_t first_child;
    int32_t children;
    int32_t row_position; /* of the target's first row and column */
    int32_t col_position;
    int32_t row_cut; /* which of the front's tiles they begin */
    int32_t col_cut;
    int32_t end_position;    /* the target's rows from here on are the gap */
    int32_t first_arrowhead; /* of the target's first column */
} crl_update_task;

CRL_SHARED int crl_assembles(const crl_update_task *task) {
    return task->start <= CRL_ASSEMBLE_UPDATE;
}

CRL_SHARED int32_t crl_tile_count(const crl_update_task *task) {
    return CRL_CEIL_DIV(task->rows, CRL_TILE) * CRL_CEIL_DIV(task->cols, CRL_TILE);
}

typedef struct crl_tile {
    int32_t row; /* its first, within the target */
    int32_t col;
    int32_t rows; /* 0 for a tile that is skipped */
    int32_t cols;
} crl_tile;

CRL_SHARED crl_tile crl_tile_at(const crl_update_task *task, int32_t index) {
    int32_t band_tiles = CRL_TILE_BAND * CRL_CEIL_DIV(task->cols, CRL_TILE);
    int32_t band_top = index / band_tiles * CRL_TILE_BAND;
    int32_t band_height = CRL_MIN(CRL_CEIL_DIV(task->rows, CRL_TILE) - band_top, CRL_TILE_BAND);
    crl_tile tile;
    tile.row = (band_top + index % band_tiles % band_height) * CRL_TILE;
    tile.col = index % band_tiles / band_height * CRL_TILE;
    tile.rows = CRL_MIN(task->rows - tile.row, CRL_TILE);
    tile.cols = CRL_MIN(task->cols - tile.col, CRL_TILE);
    if (task->is_lower && tile.row < tile.col) {
        tile.rows = 0;
    }
    return tile;
}

enum {
    CRL_LAUNCH_SMALL,  /* whole small fronts, a thread block each */
    CRL_LAUNCH_PANEL,  /* panel tasks */
    CRL_LAUNCH_UPDATE, /* update tasks, a thread block a tile */
    CRL_LAUNCH_GEMM,   /* one large update task that does not assemble, for the BLAS */
    CRL_LAUNCH_COPY    /* update tasks that copy, a thread block a tile */
};

/* Streams come in three groups of falling priority, so that look-ahead gets ahead. */
enum { CRL_URGENT, CRL_SOON, CRL_WHENEVER, CRL_URGENCIES };
enum { CRL_STREAMS_PER_URGENCY = 4, CRL_STREAMS = CRL_URGENCIES * CRL_STREAMS_PER_URGENCY };

typedef struct crl_launch {
    int32_t kind;
    int32_t size_class; /* of small fronts */
    int32_t first_task; /* into the plan's sequence, panel tasks or update tasks */
    int32_t tasks;
    int32_t first_block; /* into task_of_block, for panel, update and copy launches */
    int32_t blocks;
    int32_t level;
    int32_t urgency;
    int32_t stream;
    int32_t first_wait; /* into the plan's waits: earlier launches that must have ended */
    int32_t waits;
    int32_t is_awaited; /* another stream waits for it, so it needs an event */
    double flops;
    double values_moved;
} crl_launch;

/* Solves a diagonal block's rows of a front, or updates a block of its update rows. For a few
 * right-hand sides, a front with few pivots has tall tasks, of up to CRL_TALL_ROWS. If it has only
 * one diagonal block, the first of those takes the pivots too. */
typedef struct crl_sweep_task {
    int32_t front;
    int32_t position;
    int32_t rows;
} crl_sweep_task;

enum { CRL_TALL_ROWS = 128 };

typedef struct crl_sweep_list {
    crl_sweep_task *task;
    int32_t tasks;
} crl_sweep_list;

/* Right-hand sides are solved one at a time, or up to either of these many. */
enum { CRL_FEW = 4, CRL_WIDE = 32 };

enum { CRL_FORWARD_NARROW, CRL_FORWARD_WIDE, CRL_BACKWARD, CRL_SWEEP_LISTS };

CRL_SHARED int crl_sweep_list_for(int is_forward, int width) {
    return !is_forward ? CRL_BACKWARD : width <= CRL_FEW ? CRL_FORWARD_NARROW : CRL_FORWARD_WIDE;
}

/* The rows in the block that starts at a position. Pivot rows and update rows never share one. */
CRL_SHARED int32_t crl_sweep_rows(const crl_front *front, int32_t position) {
    int32_t end = position < front->pivots ? front->pivots : front->pivots + front->updates;
    return CRL_MIN(end - position, CRL_BLOCK);
}

/* The most shared memory for a grove, which every GPU has, and the most fronts in one. */
enum { CRL_GROVE_BYTES = 48 * 1024, CRL_GROVE_STEPS = 32 };

/* Whole subtrees of small fronts, which fit in shared memory together. Its local rows are its
 * boundary, the update rows of all its roots, and then the pivots of its fronts. */
typedef struct crl_grove {
    int32_t first_step;
    int32_t steps;
    int32_t first_update; /* into the sweeps' local_row; a multiple of 4 */
    int32_t updates;      /* of all its fronts */
    int32_t boundary;
    int32_t rows;
    int32_t factor_values; /* of one side */
} crl_grove;

/* A front in a grove. Side U of its factors follows side L, or else D does. */
typedef struct crl_grove_step {
    int64_t inverse;
    int32_t front;
    int32_t first_pivot;
    int32_t first_row;
    uint16_t first_factor; /* these four count within the grove */
    uint16_t first_update;
    uint8_t first_local;
    uint8_t first_boundary; /* of a root */
    uint8_t pivots;
    uint8_t updates;
    int32_t is_root;
} crl_grove_step;

/* Its rows, one side of its factors, its steps, where each row comes from, and the steps' local
 * rows, in that order. */
static inline size_t crl_grove_bytes(const crl_grove *grove, int width, size_t value_bytes) {
    size_t values = (size_t)grove->rows * width + grove->factor_values;
    return CRL_ROUND_UP(values, 2) * value_bytes + grove->steps * sizeof(crl_grove_step) +
           grove->rows * sizeof(int32_t) + CRL_ROUND_UP((size_t)grove->updates, 4);
}

/* A solve is a forward and a backward sweep over the tree. Its bottom is cut into groves, which
 * are swept front by front and independently. The fronts above them are cut into tasks, listed so
 * that a task needs earlier ones only.
 *
 * Going forward, a front passes each of its update rows on through a slot of its own. The slots are
 * sorted by the row of the parent that sums them, so every sum has one order. */
typedef struct crl_sweeps {
    crl_front *front; /* the plan's own, unless it is spread */
    int32_t fronts;
    int32_t groves;
    crl_grove *grove;
    crl_grove_step *step; /* each grove's fronts, a subtree at a time and children first */
    int32_t steps;
    uint8_t *local_row; /* of each of their update rows */
    int32_t local_rows;
    size_t narrow_bytes; /* the most that a grove takes for one right-hand side, a few, and many */
    size_t few_bytes;
    size_t wide_bytes;
    crl_sweep_list list[CRL_SWEEP_LISTS];
    int32_t slots;
    int32_t *slot_of_row; /* beside the tree's rows */
    int32_t *first_slot;  /* [n + slots + 1] at a front's first_pivot + first_row + position */
    int32_t *sent_slot;   /* those that are sent to another device, in the order of packing */
    int32_t sent_slots;
} crl_sweeps;

/* The fronts that one device can sweep without data from another. Groves and tasks are sorted
 * by segment. */
typedef struct crl_sweep_segment {
    int32_t device;
    int32_t stage; /* it needs only segments of earlier ones */
    int32_t first_grove;
    int32_t groves;
    int32_t first_task[CRL_SWEEP_LISTS];
    int32_t tasks[CRL_SWEEP_LISTS];
    const int32_t *front; /* ascending, on the host */
    int32_t fronts;
} crl_sweep_segment;

/* The rows of a solve's five work vectors and its slots. Multiples of 16 keep each aligned. */
static inline int64_t crl_vector_rows(int64_t n, int64_t slots) {
    return 5 * CRL_ROUND_UP(n, 16) + CRL_ROUND_UP(slots, 16);
}

/* What planning needs to know of the executor. */
typedef struct crl_target {
    size_t value_bytes;
    size_t shared_bytes; /* the most for one thread block */
    int multiprocessors;
    int32_t members;            /* of a batch, that each launch takes; 1 otherwise */
    int64_t update_bytes_floor; /* update matrices may always have this much */
    double gemm_flops;          /* updates from this size on go to the BLAS */
    int32_t block_column_width; /* a multiple of CRL_TILE; the largest fronts double it */
    int threads;                /* that may make the plan, which does not depend on them */
    int sweeps_by_fronts;       /* so its sweeps need no groves and no tasks */
    int symmetry;               /* of the factors: CARACAL_GENERAL, _SYMMETRIC or _HERMITIAN */
} crl_target;

/* Fronts that do not depend on each other, and run together. */
typedef struct crl_level {
    int32_t first; /* into the plan's sequence */
    int32_t fronts;
    int64_t factors_end; /* of a plain plan, once this level is done */
} crl_level;

typedef struct crl_plan {
    int32_t is_spread; /* then a schedule runs its launches; see spread.h */
    int32_t symmetry;  /* the target's */
    int32_t fronts;
    crl_front *front;
    crl_child *child; /* beside the tree's; a spread plan has more after those */
    int64_t children;
    int32_t *cut;
    int64_t cuts;
    int64_t factor_values;
    int64_t store_values;

    int32_t levels;
    crl_level *level;
    int32_t *sequence; /* the fronts, level by level */

    crl_panel_task *panel_task;
    int64_t panel_tasks;
    crl_update_task *update_task;
    int64_t update_tasks;
    int32_t *task_of_block;
    int64_t blocks;
    crl_launch *launch; /* in an order in which they can be issued */
    int64_t launches;
    int32_t *wait;
    int64_t waits;

    crl_sweeps sweeps;
} crl_plan;

/* Free the plan even after a failure. */
CRL_INTERNAL caracal_status crl_make_plan(const crl_memory *mem, const crl_tree *tree,
                                          const crl_target *target, crl_plan *plan);
CRL_INTERNAL void crl_plan_free(const crl_memory *mem, crl_plan *plan);

/* The one list of the arrays that kernels read. It gives a plan with what `map` returns for each,
 * and without the levels, launches and waits. `n` is the order of the matrix. */
typedef void *crl_array_map(void *context, void *array, int64_t count, size_t size);
CRL_INTERNAL crl_plan crl_map_plan(const crl_plan *plan, int32_t n, crl_array_map *map,
                                   void *context);

#endif
