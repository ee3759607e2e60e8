/* A min-cost flow problem, min c'x with A x = b and x >= 0, and the arithmetic of Mehrotra's
 * predictor-corrector method (1992) for it. The caller solves the linear systems. */
#ifndef BENCH_FLOW_H
#define BENCH_FLOW_H

#include "../tools/matrix.h"

typedef struct flow_arc {
    int tail;
    int head;
    double cost;
    double x;      /* the flow */
    double z;      /* its dual slack */
    double target; /* what the last right-hand side asks of x z, to first order */
} flow_arc;

typedef struct flow_node {
    double supply;
    double y; /* the price; 0 for a node without a row */
} flow_node;

/* The unknowns of a linear system are the arcs' changes of x, then the rows' changes of y. */
typedef struct flow {
    int arc_count;
    int node_count;
    int row_count; /* of A: the first nodes */
    flow_arc *arcs;
    flow_node *nodes;
} flow;

/* A seeded problem on a side x side grid, at its starting point. The rows of all nodes sum to zero,
 * so keeping the last makes every system singular. Free it after a failure too. */
bool flow_create(int side, bool keeps_last_row, flow *f, failure *why);
void flow_free(flow *f);

/* [-D A'; A 0] with D = Z / X. Its pattern never changes. */
bool flow_system(const flow *f, matrix *a, failure *why);

/* A step is these three in turn. Each of the last two takes the solution for the one before. */
void flow_predictor_rhs(flow *f, double *rhs);
void flow_corrector_rhs(flow *f, const double *predictor, double *rhs);
void flow_advance(flow *f, const double *corrector);

double flow_cost(const flow *f);

/* The largest of the relative gap and the residuals of the constraints, which are 0 at an optimum.
 * `scratch` has room for a right-hand side. */
double flow_distance(const flow *f, double *scratch);

#endif
