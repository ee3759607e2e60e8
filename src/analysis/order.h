/* Choosing the order of elimination. */
#ifndef CRL_ORDER_H
#define CRL_ORDER_H

#include "../base/progress.h"
#include "../base/runner.h"
#include "supernodes.h"

enum { CRL_ORDERING_GIVEN = CARACAL_ORDERING_NATURAL + 1 };

typedef struct crl_order_request {
    int ordering;   /* CARACAL_ORDERING_AUTO, ..., or CRL_ORDERING_GIVEN */
    int32_t *given; /* for CRL_ORDERING_GIVEN: the columns in order, which the caller owns */
    int threads;
    int for_gpu;            /* a GPU's costs choose the ordering and the fronts */
    crl_progress *progress; /* or NULL */
    int keeps_whole;        /* the block triangular form is not to be used */
    crl_runner *runner;     /* a device that analyzes large patterns, or NULL */
    size_t value_bytes;     /* of the factors, whose memory that device's is to keep within */
    int is_for_batch;       /* on a GPU, which the members keep busy however deep the tree is */
} crl_order_request;

static inline int crl_costs_of(const crl_order_request *request) {
    return request->is_for_batch ? CRL_FOR_BATCH_ON_GPU
           : request->for_gpu    ? CRL_FOR_GPU
                                 : CRL_FOR_CPU;
}

typedef struct crl_order_outcome {
    int ordering;                 /* the one that was taken */
    int64_t ata_cholesky_entries; /* what COLAMD tries to make small; 0 for the others */
    double seconds;               /* that a factorization is predicted to take */
    crl_supernodes supernodes;
} crl_order_outcome;

/* The graph of B + B', where row j of B is row row_of_col[j] of A, and A's rows are sorted.
 * `*lone_entries` becomes the number of B's that lack their mirror image. Free the graph in any
 * case. */
CRL_INTERNAL caracal_status crl_matched_graph(const crl_memory *mem, const crl_pattern *rows,
                                              const int32_t *row_of_col, int threads,
                                              crl_graph *graph, int64_t *lone_entries);

/* Orders that graph. Free the supernodes in any case. */
CRL_INTERNAL caracal_status crl_order(const crl_memory *mem, const crl_pattern *rows,
                                      const crl_graph *graph, const crl_order_request *request,
                                      crl_order_outcome *outcome);

/* Of a factorization. */
CRL_INTERNAL double crl_predicted_seconds(const crl_supernodes *supernodes, int for_gpu);

/* Whether a pattern is large enough for a device to analyze it. */
CRL_INTERNAL int crl_has_rows_for_device(int64_t rows);
CRL_INTERNAL int crl_suits_device(int64_t rows, int64_t entries);

/* Whether a CPU would factor and solve this pattern before a GPU had done its launches. */
CRL_INTERNAL caracal_status crl_is_quicker_on_cpu(const crl_memory *mem, const crl_pattern *rows,
                                                  int *is_quicker);

#endif
