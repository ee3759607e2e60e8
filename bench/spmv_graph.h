/* A power-law graph for the benchmark of products. */
#ifndef BENCH_SPMV_GRAPH_H
#define BENCH_SPMV_GRAPH_H

#include "../tools/matrix.h"

enum { GRAPH_LARGEST_SCALE = 26 };

/* An R-MAT graph on 2^scale vertices in shuffled order, with 16 edges a vertex before duplicates
 * are summed. A scale always gives the same matrix. */
bool power_law_graph(int scale, matrix *a, failure *why);

#endif
