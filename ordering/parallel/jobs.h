/* The steps of the parallel dissection, and the job that each one is given. All arrays are on the
 * device. Some start as a count for each item, and then have their prefixes summed. */
#ifndef CRL_JOBS_H
#define CRL_JOBS_H

#include "../../src/base/runner.h"
#include "../rules.h"

enum {
    CRL_TRIES = 8, /* independent cuts of each piece */
    CRL_MOST_COARSENINGS = 32,
    CRL_CUT_SWEEPS = 6,             /* over each level of the coarsening; an even number */
    CRL_CANDIDATES = 2 * CRL_TRIES, /* separators that are compared at once */
    CRL_BAND_LAYERS = 8,            /* on either side of a separator, at the most */
    CRL_MASK_VERTICES = 64,         /* sets of this many fit a mask: a leaf, or a coarsest piece */
    CRL_LEAF_WORDS = 4,             /* one mask for a leaf, and the others for its halo */
    CRL_LIST_LANES = 4,             /* items that share one list of neighbours */
    CRL_SEARCH_LANES = 4096         /* items that share the frontier of one landmark's search */
};

/* All the pieces at one depth of the dissection, as one graph. No edge joins two of them. */
typedef struct crl_pieces {
    int32_t count;
    int32_t n;
    int32_t edges;
    int32_t *first; /* [count + 1] each piece's vertices are consecutive */
    int32_t *total; /* [count] their weight */
    int32_t *piece; /* of each vertex */
    int32_t *start; /* [n + 1] in `adjacent` */
    /* The order within a list varies from run to run, so no result may depend on it. */
    int32_t *adjacent;
    int32_t *weight; /* these three are as in crl_subgraph */
    int32_t *strength;
    int32_t *origin;
} crl_pieces;

/* A range of places in an order. */
typedef struct crl_places {
    int32_t first;
    int32_t end;
} crl_places;

/* Copies the vertices that have a new number, and the edges between them. */
typedef struct crl_copy_job {
    crl_pieces from;
    crl_pieces to;
    int32_t *renamed; /* -1 for those that are left out */
} crl_copy_job;

/* Each vertex of the input is ordered early, ordered late, or merged into a vertex of the core. */
typedef struct crl_reduce_job {
    crl_copy_job copy; /* from the input to the core */
    int64_t *wide_start;
    int32_t dense_degree;
    uint64_t *hash;
    int32_t *twin;
    int32_t *early;   /* [n + 1] counts the vertices with at most one neighbour, */
    int32_t *late;    /* the dense ones, */
    int32_t *leading; /* and those that stand for their twins in the core */
    /* For the way back: */
    int32_t *place;  /* of each vertex of the core */
    int32_t *offset; /* counts the input's vertices at each such place */
    int32_t *order;
    crl_places *uncut; /* in the core's order at first, and then in the input's */
} crl_reduce_job;

typedef struct crl_coarsen_job {
    crl_pieces fine;
    crl_pieces coarse;
    uint32_t seed;
    int32_t *choice;  /* of a partner, in the last round */
    int32_t *earlier; /* in the round before, or NULL */
    int32_t *leader;  /* the first of the pair that each vertex joins, or the vertex itself */
    int32_t *joined;  /* the weight that joins each pair */
    int32_t *groups;  /* [n + 1] counts those that each vertex leads */
    int32_t *group;   /* of each fine vertex, or -1 if its piece is small enough */
    /* Each coarse vertex gathers its edges in a hash table, as long as its members' lists. */
    int32_t *table_start;
    int32_t *table_vertex;
    int32_t *table_strength;
    int32_t *listed;
} crl_coarsen_job;

/* Bit c of on[side] says that the vertex lies on that side of candidate separator c. */
typedef struct crl_sides {
    uint16_t on[2];
} crl_sides;

/* By piece and try. */
typedef struct crl_cut_sizes {
    int32_t *right_weight; /* a row for the start of each sweep, and one for the end */
    int32_t *edges_cut;    /* when it was grown */
    uint64_t *grown;       /* the right part */
} crl_cut_sizes;

/* Each piece is grown on the first level at which it fits a mask. */
typedef struct crl_growth_job {
    crl_pieces level[CRL_MOST_COARSENINGS + 1];
    int32_t levels;
    uint32_t seed;
    int32_t *degree; /* by piece and vertex: the sum of its strengths */
    crl_cut_sizes cuts;
} crl_growth_job;

/* Bit t of a vertex's colour is set where it lies on the right of cut t. */
typedef struct crl_cut_job {
    crl_pieces graph;
    uint32_t seed;
    uint8_t *colour[2]; /* the sweeps take turns between the two, and end in the first */
    crl_cut_sizes cuts;
    int32_t *group; /* in the coarser graph, or NULL */
    uint8_t *coarse_colour;
    crl_sides *sides;
} crl_cut_job;

/* A piece's best candidate. */
typedef struct crl_winner {
    int32_t candidate;
    float cost;
    int32_t weight[2];
} crl_winner;

/* CRL_CANDIDATES separators of each piece. */
typedef struct crl_candidates {
    crl_pieces graph;
    crl_sides *sides;
    crl_winner *winner;
    int32_t chunk;        /* vertices that one item weighs */
    int32_t *side_weight; /* by piece, side and candidate */
} crl_candidates;

/* ../separator_flow.c explains paths, exits and entrances. */
typedef struct crl_flow_job {
    crl_candidates before;
    crl_sides *offered;
    crl_copy_job band;
    uint8_t *layer;        /* of each vertex: its distance from the separator */
    int32_t *layer_weight; /* by piece, side and layer */
    int32_t *in_band;      /* [n + 1] counts the band's vertices */
    /* For each vertex of the band: */
    int32_t *mate;      /* the exit that is matched to its entrance */
    int32_t *distance;  /* from its entrance to a free one */
    int32_t *exit_mark; /* CRL_OUT_OF_REACH less the round that first reached its exit, or 0 */
    int32_t *loose; /* the exit at the head of the path that starts here, or a negative number */
    int32_t *unfinished; /* one flag: some loose exit can still reach a free entrance */
} crl_flow_job;

typedef struct crl_landmark_job {
    crl_pieces graph;
    int32_t core;          /* the number of origins */
    int32_t longest;       /* the distance at which the searches stop */
    int32_t *distance;     /* by landmark and origin; -1 beyond the search */
    uint64_t *key;         /* by landmark and piece: see crl_key_as_landmark */
    int32_t *queue;        /* by landmark */
    int32_t *reached;      /* by distance and landmark: how many vertices lie there, */
    int32_t *passed;       /* and how many lie nearer */
    int32_t *level_weight; /* by landmark, piece and level */
    /* Each piece's best: its cost as a float, and below that its level and landmark. A piece that
     * has none has all bits set. */
    uint64_t *level_set;
} crl_landmark_job;

/* What the host reads at each depth. The first four are weights. */
typedef struct crl_split_counts {
    int32_t total;
    int32_t by_landmarks;  /* of the pieces that those have cut */
    int32_t apart;         /* of the pieces that needed no separator */
    int32_t landmark_cost; /* of the best level set of each piece */
    int32_t for_host;      /* pieces that the host would order much better */
    int32_t uncut;         /* pieces without a separator, at this depth or above */
} crl_split_counts;

/* The parts of piece p are 2 p and 2 p + 1. Those that are no leaves become the next pieces. */
typedef struct crl_split_job {
    crl_copy_job copy;
    crl_landmark_job landmarks;
    crl_sides *sides;
    crl_winner *winner;         /* NULL where the landmarks are trusted */
    uint8_t *side;              /* of each vertex */
    int32_t *on_side[2];        /* [n + 1] counts the vertices there, */
    int32_t *weight_on_side[2]; /* and their weight */
    int32_t *next_piece;        /* [parts + 1] counts those that go on, */
    int32_t *next_first;        /* and their vertices */
    int32_t *first_place;       /* of each piece */
    int32_t *next_first_place;
    int32_t *place;   /* of each vertex of the core */
    crl_places *leaf; /* of each vertex of the core; empty unless it is in a leaf */
    crl_places *uncut;
    crl_split_counts *counts;
} crl_split_job;

typedef struct crl_leaf_job {
    crl_pieces core;
    int32_t *place;
    crl_places *leaf;
    int32_t *vertex; /* in each place */
    uint64_t *masks; /* by place and word: that vertex's neighbours */
} crl_leaf_job;

/* X(number, function, job) */
#define CRL_DISSECTION_STEPS(X)                                                                    \
    X(CRL_COUNT_COPIED, crl_count_copied, crl_copy_job)                                            \
    X(CRL_LIST_COPIED, crl_list_copied, crl_copy_job)                                              \
    X(CRL_HASH_VERTEX, crl_hash_vertex, crl_reduce_job)                                            \
    X(CRL_FIND_TWIN, crl_find_twin, crl_reduce_job)                                                \
    X(CRL_SORT_OUT_VERTEX, crl_sort_out_vertex, crl_reduce_job)                                    \
    X(CRL_NUMBER_LEADER, crl_number_leader, crl_reduce_job)                                        \
    X(CRL_WEIGH_PLACE, crl_weigh_place, crl_reduce_job)                                            \
    X(CRL_ORDER_VERTEX, crl_order_vertex, crl_reduce_job)                                          \
    X(CRL_EXPAND_SPAN, crl_expand_span, crl_reduce_job)                                            \
    X(CRL_CHOOSE_PARTNER, crl_choose_partner, crl_coarsen_job)                                     \
    X(CRL_JOIN_PAIR, crl_join_pair, crl_coarsen_job)                                               \
    X(CRL_COUNT_GROUPS, crl_count_groups, crl_coarsen_job)                                         \
    X(CRL_ENTER_GROUP, crl_enter_group, crl_coarsen_job)                                           \
    X(CRL_GATHER_EDGES, crl_gather_edges, crl_coarsen_job)                                         \
    X(CRL_LIST_EDGES, crl_list_edges, crl_coarsen_job)                                             \
    X(CRL_SUM_STRENGTHS, crl_sum_strengths, crl_growth_job)                                        \
    X(CRL_GROW_CUT, crl_grow_cut, crl_growth_job)                                                  \
    X(CRL_INHERIT_COLOUR, crl_inherit_colour, crl_cut_job)                                         \
    X(CRL_TAKE_RIMS, crl_take_rims, crl_cut_job)                                                   \
    X(CRL_WEIGH_CANDIDATE, crl_weigh_candidate, crl_candidates)                                    \
    X(CRL_CHOOSE_WINNER, crl_choose_winner, crl_candidates)                                        \
    X(CRL_ENTER_BAND, crl_enter_band, crl_flow_job)                                                \
    X(CRL_NUMBER_BAND, crl_number_band, crl_flow_job)                                              \
    X(CRL_START_PATH, crl_start_path, crl_flow_job)                                                \
    X(CRL_FIND_UNFINISHED, crl_find_unfinished, crl_flow_job)                                      \
    X(CRL_OFFER_CUT, crl_offer_cut, crl_flow_job)                                                  \
    X(CRL_START_LANDMARK_SEARCH, crl_start_landmark_search, crl_landmark_job)                      \
    X(CRL_WEIGH_LEVELS, crl_weigh_levels, crl_landmark_job)                                        \
    X(CRL_BID_LEVEL_SET, crl_bid_level_set, crl_landmark_job)                                      \
    X(CRL_SUM_LEVEL_SETS, crl_sum_level_sets, crl_split_job)                                       \
    X(CRL_TAKE_SIDE, crl_take_side, crl_split_job)                                                 \
    X(CRL_SIZE_PARTS, crl_size_parts, crl_split_job)                                               \
    X(CRL_PLACE_VERTEX, crl_place_vertex, crl_split_job)                                           \
    X(CRL_MASK_LEAF_VERTEX, crl_mask_leaf_vertex, crl_leaf_job)                                    \
    X(CRL_ELIMINATE_LEAF, crl_eliminate_leaf, crl_leaf_job)

#define CRL_REPEATED_DISSECTION_STEPS(X)                                                           \
    X(CRL_RECOLOUR_VERTEX, crl_recolour_vertex, crl_cut_job)                                       \
    X(CRL_ADD_LAYER, crl_add_layer, crl_flow_job)                                                  \
    X(CRL_MEASURE_BAND, crl_measure_band, crl_flow_job)                                            \
    X(CRL_PUSH_PATHS, crl_push_paths, crl_flow_job)                                                \
    X(CRL_BID_FOR_LANDMARK, crl_bid_for_landmark, crl_landmark_job)                                \
    X(CRL_ADVANCE_LANDMARK_SEARCH, crl_advance_landmark_search, crl_landmark_job)

#define CRL_STEP_NUMBER(number, function, job) number,
#define CRL_DISSECTION_NUMBERS                                                                     \
    CRL_DISSECTION_STEPS(CRL_STEP_NUMBER) CRL_REPEATED_DISSECTION_STEPS(CRL_STEP_NUMBER)
enum { CRL_DISSECTION_NUMBERS CRL_FIRST_FREE_STEP };

#endif
