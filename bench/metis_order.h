/* METIS's nested dissection, for the benchmarks that compare with it. */
#ifndef BENCH_METIS_ORDER_H
#define BENCH_METIS_ORDER_H

#include "../ordering/graph.h"
#include "../tools/failure.h"

bool metis_is_present(void);

/* order[k] becomes the vertex to eliminate k-th, at METIS's default settings. */
bool metis_order(const crl_graph *graph, int32_t *order, failure *why);

#endif
