/* The sparse assignment problem, by shortest augmenting paths. */
#include "assignment.h"

#include "../src/base/loops.h"
#include "augment.h"

CRL_INTERNAL void *crl_assignment_array(crl_scratch *scratch, int threads, int64_t bytes) {
    void *array = crl_scratch_push(scratch, bytes);
    if (array && threads > 1 && bytes >= 2 * (int64_t)CRL_HUGE_PAGE) {
        crl_fault_in(threads, array, (size_t)bytes);
    }
    return array;
}

CRL_INTERNAL int crl_assignment_push(crl_scratch *scratch, crl_assignment *assignment) {
    int32_t n = assignment->rows.pattern.n;
    int64_t entries = assignment->rows.pattern.start[n];
    int threads = assignment->threads;
    crl_assignment_room *room = &assignment->room;
    assignment->rows.cost = CRL_PUSH_FOR_THREADS(scratch, threads, double, entries);
    assignment->rows.mate = CRL_PUSH_FOR_THREADS(scratch, threads, int32_t, n);
    assignment->has_cols = 0;
    assignment->cols.cost = CRL_PUSH(scratch, double, entries);
    assignment->cols.pattern.n = n;
    assignment->cols.pattern.start = CRL_PUSH(scratch, int64_t, (int64_t)n + 2);
    room->distance = CRL_PUSH_FOR_THREADS(scratch, threads, double, n);
    room->parent = CRL_PUSH_FOR_THREADS(scratch, threads, int32_t, n);
    room->roots = CRL_PUSH(scratch, int32_t, n);
    room->heap = crl_heap_on(scratch, n);
    room->root = CRL_PUSH(scratch, int32_t, n);
    room->reached = CRL_PUSH(scratch, int32_t, n);
    room->settled = CRL_PUSH(scratch, int32_t, n);
    assignment->cols.pattern.index = CRL_PUSH(scratch, int32_t, entries);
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

/* Prices each row at its least cost, and matches it if that is on the diagonal. */
static void crl_assignment_start_rows(void *context, int32_t begin, int32_t end) {
    const crl_assignment *assignment = (const crl_assignment *)context;
    const crl_assignment_side rows = assignment->rows;
    for (int32_t i = begin; i < end; i++) {
        double least = CRL_ASSIGNMENT_BARRED;
        int64_t diagonal = -1;
        for (int64_t p = rows.pattern.start[i]; p < rows.pattern.start[i + 1]; p++) {
            least = CRL_MIN(rows.cost[p], least);
            diagonal = rows.pattern.index[p] == i ? p : diagonal;
        }
        rows.price[i] = least < CRL_AUGMENT_UNREACHED ? least : 0;
        rows.mate[i] = diagonal >= 0 && rows.cost[diagonal] == rows.price[i] ? i : -1;
        assignment->cols.mate[i] = rows.mate[i];
        assignment->cols.price[i] = rows.mate[i] < 0 ? CRL_ASSIGNMENT_BARRED : 0;
        assignment->room.distance[i] = CRL_AUGMENT_UNREACHED;
    }
}

/* Gives each free column the highest price that the rows allow. Often few are free, so one flat
 * loop looks for their entries, and spares the mispredicted branch at the end of each row. */
static void crl_assignment_start_cols(const crl_assignment *assignment) {
    const crl_assignment_side rows = assignment->rows;
    const crl_assignment_side cols = assignment->cols;
    int32_t i = 0;
    for (int64_t p = 0; p < rows.pattern.start[rows.pattern.n]; p++) {
        int32_t j = rows.pattern.index[p];
        if (cols.mate[j] < 0) {
            while (rows.pattern.start[i + 1] <= p) {
                i++;
            }
            cols.price[j] = CRL_MIN(rows.cost[p] - rows.price[i], cols.price[j]);
        }
    }
}

/* Matches the diagonal entries that the free columns' prices have left without slack. */
static void crl_assignment_match_diagonal(void *context, int32_t begin, int32_t end) {
    const crl_assignment *assignment = (const crl_assignment *)context;
    const crl_assignment_side rows = assignment->rows;
    const crl_assignment_side cols = assignment->cols;
    for (int32_t i = begin; i < end; i++) {
        if (rows.mate[i] >= 0) {
            continue;
        }
        if (cols.price[i] >= CRL_AUGMENT_UNREACHED) { /* the column has only barred entries */
            cols.price[i] = 0;
        }
        int64_t p = crl_pattern_find(&rows.pattern, i, i);
        if (p >= 0 && rows.cost[p] - rows.price[i] <= cols.price[i]) {
            rows.mate[i] = i;
            cols.mate[i] = i;
        }
    }
}

/* Gives each free row the first free column that it has no slack to. */
static void crl_assignment_match_greedily(const crl_assignment *assignment) {
    const crl_assignment_side rows = assignment->rows;
    const crl_assignment_side cols = assignment->cols;
    for (int32_t i = 0; i < rows.pattern.n; i++) {
        if (rows.mate[i] >= 0) {
            continue;
        }
        for (int64_t p = rows.pattern.start[i]; p < rows.pattern.start[i + 1]; p++) {
            int32_t j = rows.pattern.index[p];
            if (cols.mate[j] < 0 && rows.cost[p] - rows.price[i] <= cols.price[j]) {
                rows.mate[i] = j;
                cols.mate[j] = i;
                break;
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
        if (!from_rows && !assignment->has_cols) {
            crl_assignment_transpose(&assignment->rows, &assignment->cols);
            assignment->has_cols = 1;
        }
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
    crl_for_ranges(assignment->threads, n, crl_assignment_start_rows, assignment);
    crl_assignment_start_cols(assignment);
    crl_for_ranges(assignment->threads, n, crl_assignment_match_diagonal, assignment);
    crl_assignment_match_greedily(assignment);
    return crl_assignment_complete(assignment);
}

CRL_INTERNAL int crl_assignment_extend(crl_assignment *assignment) {
    int32_t n = assignment->rows.pattern.n;
    memset(assignment->rows.cost, 0, (size_t)assignment->rows.pattern.start[n] * sizeof(double));
    memset(assignment->rows.price, 0, (size_t)n * sizeof(double));
    memset(assignment->cols.price, 0, (size_t)n * sizeof(double));
    assignment->has_cols = 0;
    return crl_assignment_complete(assignment);
}
