/* PageRank of a made-up web, by sparse products and then by a direct solve.
 *
 * A surfer follows one of a page's links with the chance d, and otherwise jumps to any page. With
 * P(i, j) = 1 / (the links of j) for each link from j to i, the ranks are the solution of
 * x = d P x + 1, scaled to sum to 1. The scaling also accounts for pages without links.
 *
 *     cc -O2 pagerank.c -lm */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { PAGES = 2000, MOST_LINKS = 6, MOST_STEPS = 500 };

static const double damping = 0.85;

/* P's entries, with room for a diagonal. */
static int entries;
static int to[PAGES * (MOST_LINKS + 1)];
static int from[PAGES * (MOST_LINKS + 1)];
static double weight[PAGES * (MOST_LINKS + 1)];

static void add_entry(int row, int col, double value) {
    to[entries] = row;
    from[entries] = col;
    weight[entries++] = value;
}

/* Links favour the first pages. One that comes twice counts twice, as duplicates are summed. */
static void build_web(void) {
    uint32_t state = 1;
    for (int page = 0; page < PAGES; page++) {
        int links = page % (MOST_LINKS + 1);
        for (int link = 0; link < links; link++) {
            state = state * 1664525U + 1013904223U;
            add_entry((int)(PAGES * pow(state / 4294967296.0, 3)), page, 1.0 / links);
        }
    }
}

static void fill_with_ones(double *x) {
    for (int i = 0; i < PAGES; i++) {
        x[i] = 1;
    }
}

static void normalize(double *x) {
    double sum = 0;
    for (int i = 0; i < PAGES; i++) {
        sum += x[i];
    }
    for (int i = 0; i < PAGES; i++) {
        x[i] /= sum;
    }
}

static double distance(const double *x, const double *y) {
    double sum = 0;
    for (int i = 0; i < PAGES; i++) {
        sum += fabs(x[i] - y[i]);
    }
    return sum;
}

/* Repeats x = d P x + 1 until x stands still. */
static caracal_status rank_by_products(double *x) {
    static double next[PAGES];
    caracal_matrix P = caracal_coo(PAGES, entries, to, from, weight);
    caracal_spmv *p = caracal_spmv_create(NULL);
    caracal_status status = caracal_spmv_analyze(p, &P, CARACAL_SPMV_AUTO);

    int steps = 0;
    double moved = INFINITY;
    fill_with_ones(x);
    for (; status == CARACAL_OK && moved > 1e-12 * PAGES && steps < MOST_STEPS; steps++) {
        fill_with_ones(next);
        status = caracal_spmv_multiply(p, damping, x, 1, next);
        moved = distance(x, next);
        memcpy(x, next, sizeof next);
    }
    printf("%d products: %s\n", steps, caracal_spmv_message(p));
    caracal_spmv_destroy(p);
    normalize(x);
    return status;
}

/* Turns P into I - d P, and solves with a right-hand side of ones. */
static caracal_status rank_by_solving(double *x) {
    for (int e = 0; e < entries; e++) {
        weight[e] *= -damping;
    }
    for (int page = 0; page < PAGES; page++) {
        add_entry(page, page, 1);
    }
    caracal_matrix A = caracal_coo(PAGES, entries, to, from, weight);
    fill_with_ones(x);
    caracal_status status = caracal_spsolve(&A, x, x);
    printf("direct solve: %s\n", caracal_status_name(status));
    normalize(x);
    return status;
}

int main(void) {
    static double iterated[PAGES];
    static double solved[PAGES];
    build_web();
    if (rank_by_products(iterated) != CARACAL_OK || rank_by_solving(solved) != CARACAL_OK) {
        return 1;
    }
    double difference = distance(iterated, solved);
    printf("page 0 has the rank %.6f; the two rankings differ by %.1e\n", iterated[0], difference);
    return difference < 1e-10 ? 0 : 1;
}
