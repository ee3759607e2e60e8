/* The sparse assignment problem, by shortest augmenting paths. */
#include "assignment.h"

#include "../src/base/loops.h"
#include "augment.h"

CRL_INTERNAL int crl_assignment_push(crl_scratch *scratch, const crl_pattern *rows, int threads,
                                     crl_assignment *assignment) {
    int64_t n = rows->n;
    int64_t entries = rows->start[n];
    assignment->threads = threads;
    assignment->rows.pattern = *rows;
    assignment->rows.cost = CRL_PUSH(scratch, double, entries);
    assignment->rows.vertex = CRL_PUSH(scratch, crl_assignment_vertex, n);
    assignment->cols.pattern.n = rows->n;
    assignment->cols.pattern.start = CRL_PUSH(scratch, int64_t, n + 2);
    assignment->cols.pattern.index = CRL_PUSH(scratch, int32_t, entries);
    assignment->cols.cost = CRL_PUSH(scratch, double, entries);
    assignment->cols.vertex = CRL_PUSH(scratch, crl_assignment_vertex, n);
    assignment->heap = CRL_PUSH(scratch, crl_assignment_label, n);
    assignment->reached = CRL_PUSH(scratch, int32_t, n);
    assignment->settled = CRL_PUSH(scratch, int32_t, n);
    assignment->roots = CRL_PUSH(scratch, int32_t, n);
    return !scratch->failed;
}

static void crl_assignment_transpose(const crl_assignment_side *rows, crl_assignment_side *cols) {
    const crl_pattern *pattern = &rows->pattern;
    int64_t *next = cols->pattern.start + 1; /* each ends as the start of the following column */
    memset(cols->pattern.start, 0, ((size_t)pattern->n + 2) * sizeof *next);
    for (int64_t p = 0; p < pattern->start[pattern->n]; p++) {
        next[pattern->index[p] + 1]++;
    }
    for (int32_t j = 1; j < pattern->n; j++) {
        next[j] += next[j - 1];
    }
    for (int32_t i = 0; i < pattern->n; i++) {
        for (int64_t p = pattern->start[i]; p < pattern->start[i + 1]; p++) {
            int64_t place = next[pattern->index[p]]++;
            cols->pattern.index[place] = i;
            cols->cost[place] = rows->cost[p];
        }
    }
}

/* Frees each vertex, at the highest price that the other side's prices allow; NULL means zeros. */
static void crl_assignment_start_side(const crl_assignment_side *side,
                                      const crl_assignment_vertex *other, int32_t begin,
                                      int32_t end) {
    const crl_pattern *pattern = &side->pattern;
    for (int32_t v = begin; v < end; v++) {
        double price = CRL_ASSIGNMENT_BARRED;
        for (int64_t p = pattern->start[v]; p < pattern->start[v + 1]; p++) {
            double room = side->cost[p] - (other ? other[pattern->index[p]].price : 0);
            price = CRL_MIN(price, room);
        }
        crl_assignment_vertex vertex = {0, CRL_AUGMENT_UNREACHED, -1, -1, -1, -1};
        vertex.price = price < CRL_AUGMENT_UNREACHED ? price : 0;
        side->vertex[v] = vertex;
    }
}

static void crl_assignment_start_rows(void *context, int32_t begin, int32_t end) {
    crl_assignment_start_side(&((const crl_assignment *)context)->rows, NULL, begin, end);
}

static void crl_assignment_start_cols(void *context, int32_t begin, int32_t end) {
    const crl_assignment *assignment = (const crl_assignment *)context;
    crl_assignment_start_side(&assignment->cols, assignment->rows.vertex, begin, end);
}

/* Gives each free row the first free column that it has no slack to. */
static void crl_assignment_match_greedily(crl_assignment *assignment, int only_diagonal) {
    const crl_pattern *pattern = &assignment->rows.pattern;
    for (int32_t i = 0; i < pattern->n; i++) {
        crl_assignment_vertex *row = &assignment->rows.vertex[i];
        for (int64_t p = pattern->start[i]; row->mate < 0 && p < pattern->start[i + 1]; p++) {
            int32_t j = pattern->index[p];
            crl_assignment_vertex *col = &assignment->cols.vertex[j];
            if ((j == i || !only_diagonal) && col->mate < 0 &&
                assignment->rows.cost[p] - row->price <= col->price) {
                row->mate = j;
                col->mate = i;
            }
        }
    }
}

/* Where many entries tie, one tree takes over the forest and few paths come of it. Depth-first
 * passes do better there, so they run for as long as each matches a fair share of the roots. */
static void crl_assignment_use_ties(crl_augment *search) {
    int32_t before = 0;
    int backwards = 0;
    do {
        before = search->root_count;
        crl_augment_tight(search, backwards);
        backwards = !backwards;
    } while (search->root_count < before - before / 8);
}

/* Where prices slope along a chain, roots taken in order each search all that came before. */
static void crl_assignment_shuffle(int32_t *roots, int32_t count, uint64_t *seed) {
    for (int32_t k = 1; k < count; k++) {
        uint32_t other = crl_random(seed) % (uint32_t)(k + 1);
        int32_t root = roots[k];
        roots[k] = roots[other];
        roots[other] = root;
    }
}

/* Searching from one root at a time is fastest while paths are short, but the last roots would
 * each search most of the graph. So each round ends with one search from all that are left. The
 * rounds alternate sides, because a forest leaves its trees without slack: from the same side, a
 * root that touched an old tree would take all of it. */
static int crl_assignment_complete(crl_assignment *assignment) {
    const crl_pattern *pattern = &assignment->rows.pattern;
    int64_t budget = pattern->start[pattern->n] / 2;
    uint64_t seed = 0;
    int was_slow = 0;
    int32_t postpone_below = INT32_MAX; /* falls each time, so that the rounds must end */
    for (int from_rows = 1;; from_rows = !from_rows) {
        crl_augment search = crl_augment_begin(assignment, from_rows);
        int32_t at_start = search.root_count;
        if (was_slow) {
            crl_assignment_use_ties(&search);
            crl_assignment_shuffle(search.roots, search.root_count, &seed);
        }
        /* A dense row can lie on every shortest path, which then allows one path a round. */
        if (was_slow && search.root_count < postpone_below) {
            postpone_below = search.root_count - search.root_count / 4;
            crl_augment_postpone_hubs(&search);
        }
        crl_augment_each(&search, budget);
        int32_t before_forest = search.root_count;
        crl_augment_all(&search);
        if (search.root_count == 0 || search.root_count == before_forest) {
            return search.root_count == 0;
        }
        was_slow = search.root_count > at_start - at_start / 4;
    }
}

CRL_INTERNAL int crl_assignment_solve(crl_assignment *assignment) {
    int32_t n = assignment->rows.pattern.n;
    crl_assignment_transpose(&assignment->rows, &assignment->cols);
    crl_for_ranges(assignment->threads, n, crl_assignment_start_rows, assignment);
    crl_for_ranges(assignment->threads, n, crl_assignment_start_cols, assignment);
    crl_assignment_match_greedily(assignment, 1);
    crl_assignment_match_greedily(assignment, 0);
    return crl_assignment_complete(assignment);
}

static void crl_assignment_forget_costs(crl_assignment_side *side) {
    memset(side->cost, 0, (size_t)side->pattern.start[side->pattern.n] * sizeof(double));
    for (int32_t v = 0; v < side->pattern.n; v++) {
        side->vertex[v].price = 0;
    }
}

CRL_INTERNAL int crl_assignment_extend(crl_assignment *assignment) {
    crl_assignment_forget_costs(&assignment->rows);
    crl_assignment_forget_costs(&assignment->cols);
    return crl_assignment_complete(assignment);
}

/* Takes the mean of two valid sets of prices: the best for the columns in which none is above its
 * row, and the best for the rows in which none is above its column. */
CRL_INTERNAL void crl_assignment_balance(crl_assignment *assignment) {
    for (int from_rows = 0; from_rows <= 1; from_rows++) {
        crl_augment search = crl_augment_begin(assignment, from_rows);
        crl_augment_find_rises(&search);
    }
    for (int32_t i = 0; i < assignment->rows.pattern.n; i++) {
        crl_assignment_vertex *row = &assignment->rows.vertex[i];
        crl_assignment_vertex *col = &assignment->cols.vertex[row->mate];
        double shift = (row->distance - col->distance) / 2;
        row->price += shift;
        col->price -= shift;
    }
}
