/* R-MAT (Chakrabarti, Zhan and Faloutsos, 2004), with the Graph 500 benchmark's probabilities. */
#include "spmv_graph.h"

#include "../src/base/base.h"

enum { EDGES_A_VERTEX = 16 };

static double uniform(uint64_t *state) {
    return crl_random(state) / 4294967296.0;
}

/* Each bit of an edge's two ends picks a quadrant, with the chances 0.57, 0.19, 0.19 and 0.05. */
static void add_edge(triplets *t, int scale, const int *label, uint64_t *state) {
    int row = 0;
    int col = 0;
    for (int bit = 0; bit < scale; bit++) {
        double draw = uniform(state);
        int quadrant = (draw >= 0.57) + (draw >= 0.76) + (draw >= 0.95);
        row = 2 * row + quadrant / 2;
        col = 2 * col + quadrant % 2;
    }
    triplets_add(t, label[row], label[col], uniform(state));
}

bool power_law_graph(int scale, matrix *a, failure *why) {
    if (scale < 1 || scale > GRAPH_LARGEST_SCALE) {
        return failure_set(why, "the scale of a graph must be from 1 to %d", GRAPH_LARGEST_SCALE);
    }
    int vertices = 1 << scale;
    uint64_t state = 1;
    int *label = calloc(vertices, sizeof *label);
    if (!label) {
        return failure_set(why, "out of memory");
    }
    for (int v = 0; v < vertices; v++) {
        int other = (int)((v + 1) * uniform(&state));
        label[v] = label[other];
        label[other] = v;
    }
    triplets t = {0};
    for (int edge = 0; edge < EDGES_A_VERTEX * vertices; edge++) {
        add_edge(&t, scale, label, &state);
    }
    free(label);
    return triplets_to_matrix(&t, vertices, vertices, a, why);
}
