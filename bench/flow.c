#include "flow.h"

#include <math.h>
#include <stdlib.h>

#include "../src/base/base.h"
#include "measure.h"

enum { LARGEST_COST = 10, LARGEST_SHIPMENT = 10, NODES_PER_SHIPMENT = 20 };

/* How far a step goes towards the boundary of x >= 0 and z >= 0. */
static const double step_share = 0.995;

/* ---- The problem ---- */

static int draw_below(uint64_t *seed, int bound) {
    return (int)((uint64_t)crl_random(seed) * bound >> 32);
}

/* With y = 0 and z = c, the start satisfies the dual constraints. */
static void add_arc(flow *f, int tail, int head, uint64_t *seed) {
    double cost = 1 + draw_below(seed, LARGEST_COST);
    f->arcs[f->arc_count++] =
        (flow_arc){.tail = tail, .head = head, .cost = cost, .x = LARGEST_SHIPMENT, .z = cost};
}

/* Arcs run both ways, so any supplies that sum to zero are feasible. Whole costs tie and most nodes
 * carry nothing, so the optimum is degenerate, as in practice. That makes the last systems hard. */
static void draw_problem(flow *f, int side) {
    uint64_t seed = 1;
    for (int node = 0; node < f->node_count; node++) {
        if (node % side > 0) {
            add_arc(f, node, node - 1, &seed);
            add_arc(f, node - 1, node, &seed);
        }
        if (node >= side) {
            add_arc(f, node, node - side, &seed);
            add_arc(f, node - side, node, &seed);
        }
    }
    for (int shipment = 0; shipment <= f->node_count / NODES_PER_SHIPMENT; shipment++) {
        int amount = 1 + draw_below(&seed, LARGEST_SHIPMENT);
        f->nodes[draw_below(&seed, f->node_count)].supply += amount;
        f->nodes[draw_below(&seed, f->node_count)].supply -= amount;
    }
}

bool flow_create(int side, bool keeps_last_row, flow *f, failure *why) {
    int nodes = side * side;
    *f = (flow){.node_count = nodes,
                .row_count = keeps_last_row ? nodes : nodes - 1,
                .arcs = calloc(4 * (size_t)nodes, sizeof(flow_arc)),
                .nodes = calloc(nodes, sizeof(flow_node))};
    if (!f->arcs || !f->nodes) {
        return failure_set(why, "out of memory");
    }
    draw_problem(f, side);
    return true;
}

void flow_free(flow *f) {
    free(f->arcs);
    free(f->nodes);
    *f = (flow){0};
}

double flow_cost(const flow *f) {
    double cost = 0;
    for (int j = 0; j < f->arc_count; j++) {
        cost += f->arcs[j].cost * f->arcs[j].x;
    }
    return cost;
}

/* ---- The linear systems ---- */

static void add_incidence(const flow *f, triplets *entries, int node, int arc, double sign) {
    if (node < f->row_count) {
        triplets_add(entries, f->arc_count + node, arc, sign);
        triplets_add(entries, arc, f->arc_count + node, sign);
    }
}

bool flow_system(const flow *f, matrix *a, failure *why) {
    triplets entries = {0};
    for (int j = 0; j < f->arc_count; j++) {
        const flow_arc *arc = &f->arcs[j];
        triplets_add(&entries, j, j, -arc->z / arc->x);
        add_incidence(f, &entries, arc->tail, j, 1);
        add_incidence(f, &entries, arc->head, j, -1);
    }
    int n = f->arc_count + f->row_count;
    return triplets_to_matrix(&entries, n, n, a, why);
}

/* c - A'y - z, then b - A x. */
static void find_residuals(const flow *f, double *residuals) {
    double *imbalance = residuals + f->arc_count;
    for (int node = 0; node < f->row_count; node++) {
        imbalance[node] = f->nodes[node].supply;
    }
    for (int j = 0; j < f->arc_count; j++) {
        const flow_arc *arc = &f->arcs[j];
        residuals[j] = arc->cost - (f->nodes[arc->tail].y - f->nodes[arc->head].y) - arc->z;
        if (arc->tail < f->row_count) {
            imbalance[arc->tail] -= arc->x;
        }
        if (arc->head < f->row_count) {
            imbalance[arc->head] += arc->x;
        }
    }
}

/* Newton's equation x z + z dx + x dz = target gives dz, which the systems therefore leave out. */
static double change_of_z(const flow_arc *arc, double dx) {
    return (arc->target - arc->z * dx) / arc->x - arc->z;
}

static void make_rhs(const flow *f, double *rhs) {
    find_residuals(f, rhs);
    for (int j = 0; j < f->arc_count; j++) {
        rhs[j] -= change_of_z(&f->arcs[j], 0);
    }
}

/* ---- The steps ---- */

typedef struct lengths {
    double primal;
    double dual;
} lengths;

/* Up to a full step, and up to that share of the way to the boundary. */
static lengths step_lengths(const flow *f, const double *direction, double share) {
    lengths step = {1, 1};
    for (int j = 0; j < f->arc_count; j++) {
        const flow_arc *arc = &f->arcs[j];
        double dx = direction[j];
        double dz = change_of_z(arc, dx);
        if (dx < 0) {
            step.primal = fmin(step.primal, -share * arc->x / dx);
        }
        if (dz < 0) {
            step.dual = fmin(step.dual, -share * arc->z / dz);
        }
    }
    return step;
}

static double duality_gap(const flow *f) {
    double gap = 0;
    for (int j = 0; j < f->arc_count; j++) {
        gap += f->arcs[j].x * f->arcs[j].z;
    }
    return gap;
}

static double gap_at_boundary(const flow *f, const double *direction) {
    lengths step = step_lengths(f, direction, 1);
    double gap = 0;
    for (int j = 0; j < f->arc_count; j++) {
        const flow_arc *arc = &f->arcs[j];
        double dx = direction[j];
        gap += (arc->x + step.primal * dx) * (arc->z + step.dual * change_of_z(arc, dx));
    }
    return gap;
}

void flow_predictor_rhs(flow *f, double *rhs) {
    for (int j = 0; j < f->arc_count; j++) {
        f->arcs[j].target = 0;
    }
    make_rhs(f, rhs);
}

/* The more the predictor would gain, the less the corrector stays near the central path. */
void flow_corrector_rhs(flow *f, const double *predictor, double *rhs) {
    double gap = duality_gap(f);
    double centre = pow(gap_at_boundary(f, predictor) / gap, 3) * gap / f->arc_count;
    for (int j = 0; j < f->arc_count; j++) {
        flow_arc *arc = &f->arcs[j];
        arc->target = centre - predictor[j] * change_of_z(arc, predictor[j]);
    }
    make_rhs(f, rhs);
}

void flow_advance(flow *f, const double *corrector) {
    lengths step = step_lengths(f, corrector, step_share);
    for (int j = 0; j < f->arc_count; j++) {
        flow_arc *arc = &f->arcs[j];
        arc->z += step.dual * change_of_z(arc, corrector[j]);
        arc->x += step.primal * corrector[j];
    }
    for (int node = 0; node < f->row_count; node++) {
        f->nodes[node].y += step.dual * corrector[f->arc_count + node];
    }
}

double flow_distance(const flow *f, double *scratch) {
    double distance = duality_gap(f) / (1 + flow_cost(f));
    find_residuals(f, scratch);
    for (int i = 0; i < f->arc_count + f->row_count; i++) {
        double scale = i < f->arc_count ? LARGEST_COST : LARGEST_SHIPMENT;
        distance = worse_error(distance, fabs(scratch[i]) / scale);
    }
    return distance;
}
