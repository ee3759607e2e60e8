/* The search for pivots, as an executor sees it: a multifrontal elimination with threshold pivoting
 * and delayed pivots (Duff and Reid, 1983) that keeps no factors, only the order that it took.
 *
 * A front is one square matrix, by columns. Its candidates come first: its own pivots, and then
 * those that its children delayed. It is worked on in rounds of up to CRL_BLOCK candidates:
 *
 *     choose   finds the pivots among them, and factors their block
 *     move     puts the rows and columns that are left behind the pivots
 *     solve    appends the pivots' columns of L and rows of U to the two panels
 *     update   subtracts them from the near lines; the far ones wait until the panels are flushed
 *
 * A pass gives each remaining candidate one round. Those that fail every pass are delayed. */
#ifndef CRL_SEARCH_H
#define CRL_SEARCH_H

#include "../plan/plan.h"
#include "../verdict/pivots.h"

enum {
    CRL_PANEL_DEPTH = 256, /* the most columns in a panel */
    CRL_MOST_PASSES = 4,   /* of a front that can delay */
    CRL_MOST_MOVES = 2 * CRL_BLOCK
};

/* A root cannot delay, so it asks for less with each pass that stalls. */
enum {
    CRL_ON_DIAGONAL,    /* 1 x 1 and 2 x 2 pivots only, which keep a symmetric pattern */
    CRL_OFF_DIAGONAL,   /* any entry of a column that is not weak */
    CRL_IN_WEAK_COLUMN, /* or not negligible, the largest first */
    CRL_IN_ANY_COLUMN,  /* what is left is rounding error, or zero */
    CRL_GIVEN_UP        /* or it is not a number */
};

/* A position gets the row and the column that were at these. */
typedef struct crl_line_move {
    int32_t to;
    int32_t from[CRL_SIDES];
} crl_line_move;

typedef struct crl_search_front {
    int64_t at;    /* offsets into the store */
    int64_t panel; /* side L's, with the front's `ld`; side U's follows */
    int64_t block; /* the round's pivots as L U, with reciprocals on the diagonal */
    int32_t ld;
    int32_t order;
    int32_t candidates;
    int32_t own; /* of the candidates */
    int32_t first_pivot;
    int32_t first_child;
    int32_t children;
    int32_t first_candidate; /* into the batch's lines and moves */
    int32_t first_part;
    int32_t is_root;

    /* The rest is zero at first, but for `freedom`. */
    int32_t freedom; /* CRL_ON_DIAGONAL, ... */
    int32_t eliminated;
    int32_t next; /* the first candidate that this pass has not tried */
    int32_t passes;
    int32_t eliminated_before_pass;
    int32_t near_end; /* a multiple of CRL_TILE; a tile is far if it lies beyond this both ways */
    int32_t depth;    /* of the panels */
    int32_t accepted; /* in the last round, as are the next two */
    int32_t moves;
    int32_t flushes;
    int32_t negligible;  /* pivots that had nothing to choose from */
    int32_t block_start; /* see crl_ends_block */
    int32_t is_done;
} crl_search_front;

/* What is left of a child's front: its delayed candidates, and then its update rows. */
typedef struct crl_search_child {
    int64_t at;
    int32_t ld;
    int32_t delayed;
    int32_t updates;
    int32_t first_row;     /* into position_in_parent */
    int32_t first_delayed; /* the position that the delayed ones take in the parent */
} crl_search_child;

/* Fronts that do not depend on each other. All arrays are in the executor's memory. */
typedef struct crl_search_batch {
    double threshold; /* a pivot is at least this share of its column's largest entry */
    /* Pivots are taken by their size, and never in pairs. That bounds a block's rows of U as well,
     * which its inverse needs where A is badly scaled. */
    int32_t is_strict;
    int32_t is_symmetric; /* there are no cross pivots, even in a root */
    double weak;          /* a column of smaller entries waits for the root, to reveal the rank */
    double negligible;    /* one of still smaller entries comes last, and counts as dependent */
    int32_t many_weak;    /* so many weak ones in one round are taken where they are */
    double least_pivot;   /* a smaller one eliminates nothing */
    /* These are the executor's own: see crl_resident. */
    int32_t type;
    int32_t symmetry; /* of the plan, whose arrowheads on side L then stand for those on side U */
    int32_t n;
    void *store;
    const void *scaled;
    crl_arrowheads arrowheads;
    const int32_t *position_in_parent;

    crl_search_front *front;
    const crl_search_child *child;
    int32_t *line; /* the row and the column at each candidate's position, side by side */
    crl_line_move *move;
    const int32_t *front_of_part; /* a part is CRL_TILE lines of a front */
    int32_t fronts;
    int32_t parts;
    int32_t largest_order;
    int32_t assembles; /* before the first round */
    int32_t rounds;    /* an executor may run more, but no fewer */
} crl_search_batch;

CRL_SHARED int32_t crl_parts_of(const crl_search_front *front) {
    return CRL_CEIL_DIV(front->order, CRL_TILE);
}

CRL_SHARED int32_t crl_panel_depth(const crl_search_front *front) {
    return CRL_MIN(front->candidates, CRL_PANEL_DEPTH);
}

/* Column `col` of one side's panel. */
CRL_SHARED int64_t crl_search_panel(const crl_search_front *front, int side, int32_t col) {
    return front->panel + (int64_t)(side * crl_panel_depth(front) + col) * front->ld;
}

/* The delayed candidates lie between a front's own pivots and its update rows. */
CRL_SHARED int32_t crl_search_position(const crl_search_front *front, int32_t position) {
    return position < front->own ? position : position + front->candidates - front->own;
}

/* The position in the parent of a line of what is left of a child. */
CRL_SHARED int32_t crl_position_above(const crl_search_batch *batch, const crl_search_front *front,
                                      const crl_search_child *child, int32_t line) {
    if (line < child->delayed) {
        return child->first_delayed + line;
    }
    return crl_search_position(front,
                               batch->position_in_parent[child->first_row + line - child->delayed]);
}

/* The update of the whole front that a tile at that row and column takes after this round. */
CRL_SHARED crl_update_task crl_search_update(const crl_search_front *front, int32_t row,
                                             int32_t col) {
    crl_update_task task;
    memset(&task, 0, sizeof task);
    int is_far = CRL_MIN(row, col) >= front->near_end;
    task.depth = !is_far ? front->accepted : front->flushes ? front->depth : 0;
    task.start = CRL_KEEP_UPDATE;
    task.target = front->at;
    task.left = crl_search_panel(front, CRL_L, front->depth - task.depth);
    task.right = crl_search_panel(front, CRL_U, front->depth - task.depth);
    task.target_ld = front->ld;
    task.source_ld = front->ld;
    return task;
}

/* ---- From one round to the next ---- */

CRL_SHARED int crl_fits_one_round(const crl_search_front *front) {
    return front->candidates - front->eliminated <= CRL_BLOCK;
}

/* A later pass takes half as many candidates a round, and with each the row that suits it best. */
CRL_SHARED int crl_seeks_partners(const crl_search_front *front) {
    return front->passes > 0 && !crl_fits_one_round(front);
}

CRL_SHARED int32_t crl_first_tried(const crl_search_front *front) {
    return crl_fits_one_round(front) && front->passes > 0 ? front->eliminated : front->next;
}

CRL_SHARED int32_t crl_tried_count(const crl_search_front *front) {
    int32_t most = crl_seeks_partners(front) ? CRL_BLOCK / 2 : CRL_BLOCK;
    return CRL_MIN(front->candidates - crl_first_tried(front), most);
}

CRL_SHARED void crl_end_pass(crl_search_front *front, int has_tried_all_together) {
    int32_t left = front->candidates - front->eliminated;
    int32_t progress = front->eliminated - front->eliminated_before_pass;
    int32_t least_progress = front->freedom == CRL_ON_DIAGONAL ? left / 8 : 0;
    int stalls = has_tried_all_together || (front->passes > 0 && progress <= least_progress);
    front->passes++;
    front->next = front->eliminated;
    front->eliminated_before_pass = front->eliminated;
    if (front->is_root) {
        front->freedom += stalls;
        front->is_done = left == 0 || front->freedom == CRL_GIVEN_UP;
    } else {
        front->is_done = left == 0 || stalls || front->passes == CRL_MOST_PASSES;
    }
}

/* Takes in a round that has found that many pivots. */
CRL_SHARED void crl_end_round(crl_search_front *front, int32_t accepted) {
    int32_t tried = crl_tried_count(front);
    int has_tried_all_together = tried == front->candidates - front->eliminated;
    int32_t tried_end = crl_first_tried(front) + tried;
    if (front->flushes || front->near_end == 0) {
        int32_t reach = CRL_MIN(front->next + CRL_PANEL_DEPTH, front->candidates);
        front->near_end = CRL_MAX(front->near_end, CRL_ROUND_UP(reach, CRL_TILE));
        front->depth = 0;
    }
    front->accepted = accepted;
    front->eliminated += accepted;
    front->depth += accepted;
    front->next = CRL_MAX(tried_end, front->eliminated);
    if (front->next == front->candidates) {
        crl_end_pass(front, has_tried_all_together);
    }
    front->flushes = front->is_done || front->next == front->near_end ||
                     front->depth + CRL_BLOCK > CRL_PANEL_DEPTH;
}

/* Whether step j of this round ends a diagonal block. A symmetric plan cannot replay a pair across
 * that end, and must start another front with it. */
CRL_SHARED int crl_ends_block(const crl_search_front *front, int32_t j) {
    return (front->eliminated + j - front->block_start) % CRL_BLOCK == CRL_BLOCK - 1;
}

/* ---- Moving lines ---- */

/* Lists the moves that follow a round. `from` has the rows and the columns that it tried, paired
 * anew, with the pivots first. The pivots leave; the lines in their way fill the gaps. */
CRL_SHARED int32_t crl_list_moves(int32_t first, int32_t accepted, int32_t tried,
                                  const int32_t (*from)[CRL_BLOCK], crl_line_move *move) {
    int32_t end = first + accepted;
    int32_t moves = 0;
    uint32_t is_tried = 0; /* a bit for each position in the pivots' way */
    for (int32_t j = 0; j < tried; j++) {
        is_tried |= from[CRL_U][j] < end ? 1U << (from[CRL_U][j] - first) : 0;
    }
    int32_t gap = 0;
    for (int32_t j = 0; j < tried + accepted; j++) {
        int32_t in_way = first + j - tried;
        crl_line_move next = {first + j, {in_way, in_way}};
        if (j < tried) {
            next.from[CRL_L] = from[CRL_L][j];
            next.from[CRL_U] = from[CRL_U][j];
        } else if (is_tried >> (j - tried) & 1U) {
            continue;
        }
        if (j >= accepted && next.from[CRL_U] >= end) {
            next.to = next.from[CRL_U];
        } else if (j >= accepted) {
            while (from[CRL_U][gap] < end) {
                gap++;
            }
            next.to = from[CRL_U][gap++];
        }
        if (next.to != next.from[CRL_L] || next.to != next.from[CRL_U]) {
            move[moves++] = next;
        }
    }
    return moves;
}

CRL_SHARED void crl_move_labels(const crl_search_batch *batch, const crl_search_front *front,
                                int side) {
    const crl_line_move *move = batch->move + front->first_candidate;
    int32_t *line = batch->line + (int64_t)CRL_SIDES * front->first_candidate + side;
    int32_t held[CRL_MOST_MOVES];
    for (int32_t m = 0; m < front->moves; m++) {
        held[m] = line[(int64_t)CRL_SIDES * move[m].from[side]];
    }
    for (int32_t m = 0; m < front->moves; m++) {
        line[(int64_t)CRL_SIDES * move[m].to] = held[m];
    }
}

/* ---- Choosing ---- */

/* Of the diagonal entries with this share of their column's largest, the first is taken. The best
 * with the second share is still taken without a look at pairs. */
#define CRL_AMPLE_PIVOT 0.25F
#define CRL_FAIR_PIVOT 0.05F

/* Grows with the score, and of equal ones prefers the first slot. No score gives 0. */
CRL_SHARED uint32_t crl_slot_key(float score, int32_t slot) {
    uint32_t bits = 0;
    memcpy(&bits, &score, sizeof bits);
    return score > 0 ? (bits | (CRL_BLOCK - 1)) - (uint32_t)slot : 0;
}

CRL_SHARED int32_t crl_slot_of_key(uint32_t key) {
    return key == 0 ? -1 : (int32_t)(~key % CRL_BLOCK);
}

/* With so many weak columns in one round, delaying them would cost too much fill. */
enum { CRL_MANY_WEAK = CRL_BLOCK / 2 };

/* The rows outside a round's block enter its threshold test as CRL_BLOCK sums with random weights.
 * Elimination treats a sum like any row, so it keeps telling the size of its terms (Duersch and Gu,
 * 2017, use such a sketch to choose the pivots of QR). A few rows are taken as they are. */
CRL_SHARED float crl_sketch_weight(int32_t row) {
    uint32_t bits = (uint32_t)row * 0x9e3779b1U;
    bits = (bits ^ bits >> 15) * 0x2c1b3c6dU;
    bits ^= bits >> 13;
    float size = 0.75F + (float)(bits >> 16) / (1 << 17);
    return bits & 0x100U ? size : -size;
}

enum { CRL_SINGLE_PIVOT, CRL_PIVOT_PAIR, CRL_CROSS_PIVOT };

/* The best pivot that one column offers. Its partner is the block's row with the largest entry. */
typedef struct crl_offer {
    float score; /* about the inverse of the largest multiplier, or 0 */
    int32_t kind;
    int32_t partner;
} crl_offer;

#endif
