/* The steps of the analysis on a device, and the job that each one is given. All arrays are on the
 * device. Most steps have an item for each entry or edge, so that no long row keeps one busy. */
#ifndef CRL_ANALYSIS_JOBS_H
#define CRL_ANALYSIS_JOBS_H

#include "../../../ordering/parallel/jobs.h"
#include "../system.h"

/* The caller's entries, each followed by its mirror image if the view has a symmetry. */
typedef struct crl_triplet_job {
    caracal_matrix view;
    int32_t *row; /* of each triplet; n for the image of a diagonal entry, which does not count */
    int32_t *col;
    int32_t *is_faulty;
    crl_pairs sorted;  /* the values are the triplets */
    int32_t *is_first; /* [triplets + 1] counts those that do not repeat the one before */
    crl_pattern rows;
    crl_sources sources;
    int32_t *kept; /* the number of triplets that count */
} crl_triplet_job;

/* The hashes of the entries go to so many sums, so that few wait for one address. */
enum { CRL_HASH_SUMS = 1024 };

/* What the host reads of the values. The sums are as crl_asymmetry_of describes. */
typedef struct crl_value_signs {
    int32_t is_faulty; /* some value is not finite, or breaks the declared symmetry */
    int32_t has_gaps;
    int32_t has_weak_diagonal;
    int32_t has_rescaled; /* the last step of rebalancing */
    uint64_t of_hermitian[CRL_HASH_SUMS];
    uint64_t of_symmetric[CRL_HASH_SUMS];
} crl_value_signs;

typedef struct crl_value_job {
    crl_pattern rows;
    crl_sources sources;
    int32_t type;
    int32_t symmetry; /* as declared; later that which the scales keep */
    const void *values;
    double *magnitude;
    double *largest; /* in each row, with the columns scaled once they have scales */
    double *scale;   /* of each column; at first its largest entry, for an unsymmetric matrix */
    crl_value_signs *signs;
} crl_value_job;

/* ../matched_graph.c explains lone entries. */
typedef struct crl_graph_job {
    crl_pattern rows;
    int32_t *row_of_col;
    int32_t *col_of_row;
    uint8_t *is_lone;
    int32_t *own;      /* [n + 1] counts the entries of each vertex's row, but for the diagonal, */
    int32_t *incoming; /* and the lone entries of its column */
    int32_t *listed;   /* of those */
    crl_graph graph;
} crl_graph_job;

/* Each edge once. */
typedef struct crl_edge_job {
    crl_graph graph;
    int32_t *is_upward; /* [entries + 1] counts those that lead to a larger vertex */
    crl_pairs edges;    /* between vertices */
    int32_t *order;
    int32_t *step_of;
    crl_pairs steps; /* the same edges: the later step is the key, and the earlier the value */
} crl_edge_job;

/* An edge weighs as much as its later step. */
typedef struct crl_forest_job {
    crl_pairs edges;  /* between steps */
    int32_t *root;    /* of each step's component */
    uint64_t *best;   /* the lightest edge that leaves each component */
    int32_t *hook;    /* the root that each root is to join, or -1 */
    crl_pairs forest; /* the edge by which each step stopped being a root; else the key n */
    int32_t *has_joined;
} crl_forest_job;

/* The edges are sorted by their later steps, and then by their earlier ones. */
typedef struct crl_count_job {
    int32_t n;
    crl_pairs edges;
    int32_t *highest; /* [2 n] the steps' parents from n on, and before those a tree of maxima */
    int32_t *excess;  /* of each column's count over those of its children */
} crl_count_job;

typedef struct crl_front_job {
    crl_tree tree;     /* only what the step in hand reads */
    int32_t *front_of; /* of each pivot */
    crl_pairs edges;   /* between pivots, sorted as above */
    int32_t *climbed;  /* [edges + 1] counts the fronts that each edge gives an update row */
    crl_pairs rows;    /* the front is the key */
} crl_front_job;

typedef struct crl_entry_job {
    crl_front_job fronts;
    crl_pattern rows;
    crl_sources sources;
    crl_system system;
    int32_t *next; /* [2 n + 1] counts the entries of each arrowhead; later its next place */
    int32_t *first_source; /* [n + 1] counts those of each row, if there are duplicates */
    int32_t kept_places;   /* only so many have a target */
} crl_entry_job;

/* X(number, function, job) */
#define CRL_ANALYSIS_STEPS(X)                                                                      \
    X(CRL_LIST_TRIPLET, crl_list_triplet, crl_triplet_job)                                         \
    X(CRL_KEY_BY_ROW, crl_key_by_row, crl_triplet_job)                                             \
    X(CRL_MARK_FIRST, crl_mark_first, crl_triplet_job)                                             \
    X(CRL_START_ROW, crl_start_row, crl_triplet_job)                                               \
    X(CRL_JOIN_TRIPLET, crl_join_triplet, crl_triplet_job)                                         \
    X(CRL_MEASURE_ENTRY, crl_measure_entry, crl_value_job)                                         \
    X(CRL_RAISE_COLUMN, crl_raise_column, crl_value_job)                                           \
    X(CRL_INVERT_COLUMN, crl_invert_column, crl_value_job)                                         \
    X(CRL_START_SCALE, crl_start_scale, crl_value_job)                                             \
    X(CRL_REBALANCE_SCALE, crl_rebalance_scale, crl_value_job)                                     \
    X(CRL_RAISE_ROW, crl_raise_row, crl_value_job)                                                 \
    X(CRL_TEST_DIAGONAL, crl_test_diagonal, crl_value_job)                                         \
    X(CRL_START_VERTEX, crl_start_vertex, crl_graph_job)                                           \
    X(CRL_SEEK_MIRROR, crl_seek_mirror, crl_graph_job)                                             \
    X(CRL_SIZE_LIST, crl_size_list, crl_graph_job)                                                 \
    X(CRL_LIST_ENTRY, crl_list_entry, crl_graph_job)                                               \
    X(CRL_MARK_UPWARD, crl_mark_upward, crl_edge_job)                                              \
    X(CRL_LIST_UPWARD, crl_list_upward, crl_edge_job)                                              \
    X(CRL_NUMBER_STEP, crl_number_step, crl_edge_job)                                              \
    X(CRL_ORIENT_EDGE, crl_orient_edge, crl_edge_job)                                              \
    X(CRL_PLANT_STEP, crl_plant_step, crl_forest_job)                                              \
    X(CRL_BID_EDGE, crl_bid_edge, crl_forest_job)                                                  \
    X(CRL_HOOK_ROOT, crl_hook_root, crl_forest_job)                                                \
    X(CRL_TALLY_EDGE, crl_tally_edge, crl_count_job)                                               \
    X(CRL_FIND_FRONT, crl_find_front, crl_front_job)                                               \
    X(CRL_CLIMB_FRONTS, crl_climb_fronts, crl_front_job)                                           \
    X(CRL_COUNT_ENTRY, crl_count_entry, crl_entry_job)                                             \
    X(CRL_COUNT_SOURCES, crl_count_sources, crl_entry_job)                                         \
    X(CRL_START_ARROWHEAD, crl_start_arrowhead, crl_entry_job)                                     \
    X(CRL_PLACE_ENTRY, crl_place_entry, crl_entry_job)

#define CRL_REPEATED_ANALYSIS_STEPS(X)                                                             \
    X(CRL_SEEK_ROOT, crl_seek_root, crl_forest_job)                                                \
    X(CRL_RAISE_HIGHEST, crl_raise_highest, crl_count_job)

#define CRL_ALL_STEPS(X) CRL_DISSECTION_STEPS(X) CRL_ANALYSIS_STEPS(X)
#define CRL_ALL_REPEATED_STEPS(X) CRL_REPEATED_DISSECTION_STEPS(X) CRL_REPEATED_ANALYSIS_STEPS(X)

#define CRL_ANALYSIS_NUMBERS                                                                       \
    CRL_ANALYSIS_STEPS(CRL_STEP_NUMBER) CRL_REPEATED_ANALYSIS_STEPS(CRL_STEP_NUMBER)
enum { CRL_NO_ANALYSIS_STEP = CRL_FIRST_FREE_STEP, CRL_ANALYSIS_NUMBERS CRL_NEXT_FREE_STEP };

#endif
