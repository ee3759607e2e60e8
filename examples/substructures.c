/* Joins two substructures along their common edge, by their Schur complements.
 *
 * Each is a square net of springs. The left one is tied to a wall. The right one is pulled at its
 * far edge and floats by itself, so its complement is singular. Their sum is not.
 *
 *     cc -O2 substructures.c -lm && ./a.out */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <math.h>
#include <stdio.h>

enum { SIDE = 30, NODES = SIDE * SIDE, MOST_ENTRIES = 8 * NODES };

/* Node x + SIDE y of a substructure has one unknown, its displacement. */
typedef struct substructure {
    int entries;
    int row[MOST_ENTRIES];
    int col[MOST_ENTRIES];
    double stiffness[MOST_ENTRIES];
    double load[NODES];
    double displacement[NODES];
    int edge[SIDE]; /* its nodes on the common edge, from the bottom up */
    caracal_schur *schur;
} substructure;

static substructure parts[2];

/* The system of the common edge. */
static double edge_matrix[SIDE * SIDE];
static double edge_load[SIDE];
static double edge_displacement[SIDE];

static void add_entry(substructure *part, int row, int col, double value) {
    part->row[part->entries] = row;
    part->col[part->entries] = col;
    part->stiffness[part->entries++] = value;
}

static void add_spring(substructure *part, int from, int to) {
    add_entry(part, from, from, 1);
    add_entry(part, to, to, 1);
    add_entry(part, from, to, -1);
    add_entry(part, to, from, -1);
}

static void build(substructure *part, int is_left) {
    for (int node = 0; node < NODES; node++) {
        if (node % SIDE > 0) {
            add_spring(part, node - 1, node);
        }
        if (node >= SIDE) {
            add_spring(part, node - SIDE, node);
        }
    }
    for (int y = 0; y < SIDE; y++) {
        int first = SIDE * y;
        int last = first + SIDE - 1;
        part->edge[y] = is_left ? last : first;
        if (is_left) {
            add_entry(part, first, first, 1);
        } else {
            part->load[last] = 1;
        }
    }
}

static int succeeds(const substructure *part, caracal_status status) {
    if (status != CARACAL_OK) {
        fprintf(stderr, "caracal: %s\n", caracal_schur_message(part->schur));
    }
    return status == CARACAL_OK;
}

/* Adds the part's complement and its condensed load to the system of the edge. */
static int condense(substructure *part) {
    double complement[SIDE * SIDE] = {0};
    double condensed[SIDE] = {0};
    caracal_matrix A = caracal_coo(NODES, part->entries, part->row, part->col, part->stiffness);
    caracal_dense values = caracal_columns(CARACAL_DOUBLE, part->entries, 1, part->stiffness);
    caracal_dense S = caracal_columns(CARACAL_DOUBLE, SIDE, SIDE, complement);
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, NODES, 1, part->load);
    caracal_dense G = caracal_columns(CARACAL_DOUBLE, SIDE, 1, condensed);
    part->schur = caracal_schur_create(NULL);
    if (!succeeds(part, caracal_schur_analyze(part->schur, &A, SIDE, part->edge)) ||
        !succeeds(part, caracal_schur_factor(part->schur, &values, &S)) ||
        !succeeds(part, caracal_schur_condense(part->schur, &B, &G))) {
        return 0;
    }
    for (int i = 0; i < SIDE * SIDE; i++) {
        edge_matrix[i] += complement[i];
    }
    for (int i = 0; i < SIDE; i++) {
        edge_load[i] += condensed[i];
    }
    return 1;
}

static int solve_edge(void) {
    caracal_distribution d = {.n = SIDE};
    caracal_dense S = caracal_columns(CARACAL_DOUBLE, SIDE, SIDE, edge_matrix);
    caracal_dense G = caracal_columns(CARACAL_DOUBLE, SIDE, 1, edge_load);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, SIDE, 1, edge_displacement);
    caracal_dense_lu *lu = caracal_dense_create(NULL);
    int is_solved = caracal_dense_analyze(lu, CARACAL_DOUBLE, &d) == CARACAL_OK &&
                    caracal_dense_factor(lu, &S) == CARACAL_OK &&
                    caracal_dense_solve(lu, &G, &X) == CARACAL_OK;
    if (!is_solved) {
        fprintf(stderr, "caracal: %s\n", caracal_dense_message(lu));
    }
    caracal_dense_destroy(lu);
    return is_solved;
}

static int expand(substructure *part) {
    caracal_dense X_kept = caracal_columns(CARACAL_DOUBLE, SIDE, 1, edge_displacement);
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, NODES, 1, part->load);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, NODES, 1, part->displacement);
    return succeeds(part, caracal_schur_expand(part->schur, &X_kept, &B, &X));
}

int main(void) {
    substructure *left = &parts[0];
    substructure *right = &parts[1];
    build(left, 1);
    build(right, 0);
    int is_solved =
        condense(left) && condense(right) && solve_edge() && expand(left) && expand(right);
    caracal_schur_destroy(left->schur);
    caracal_schur_destroy(right->schur);

    /* Each spring between the wall and the load stretches by 1. */
    double error = 0;
    for (int node = 0; node < NODES; node++) {
        error += fabs(left->displacement[node] - (node % SIDE + 1));
        error += fabs(right->displacement[node] - (node % SIDE + SIDE));
    }
    printf("the edge moves by %g and the far end by %g; the errors sum to %.1e\n",
           edge_displacement[0], right->displacement[NODES - 1], error);
    return is_solved && error < 1e-6 ? 0 : 1;
}
