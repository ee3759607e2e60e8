/* Permuting the matrix, and finding each entry's place in a front. */
#include "system.h"

#include "../base/loops.h"

static caracal_status crl_find_long_lines(const crl_memory *mem, int32_t n, crl_lines *lines) {
    int64_t usual = CRL_MAX(lines->start[n] / CRL_MAX(n, 1), 8);
    lines->long_length = (int32_t)CRL_MIN(CRL_LONG_LINE_FACTOR * usual, INT32_MAX);
    lines->long_line = CRL_NEW(mem, int32_t, lines->start[n] / lines->long_length);
    if (!lines->long_line) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t i = 0; i < n; i++) {
        if (lines->start[i + 1] - lines->start[i] > lines->long_length) {
            lines->long_line[lines->long_lines++] = i;
        }
    }
    return CARACAL_OK;
}

typedef struct crl_permuter {
    const crl_input *input;
    const int32_t *row_of_col;
    const int32_t *order;
    const crl_tree *tree;
    crl_system *system;
    int32_t *first_source; /* [n + 1] by row; without duplicates, it is the rows' `start` */
} crl_permuter;

/* Turns lengths, in start[1 .. count], into starts. */
static void crl_lengths_to_starts(int64_t count, int32_t *start) {
    int32_t sum = 0;
    start[0] = 0;
    for (int64_t i = 1; i <= count; i++) {
        sum += start[i];
        start[i] = sum;
    }
}

static void crl_measure_rows(void *context, int32_t begin, int32_t end) {
    const crl_permuter *work = (const crl_permuter *)context;
    const int64_t *start = work->input->rows.start;
    for (int32_t k = begin; k < end; k++) {
        int32_t row = work->row_of_col[work->order[k]];
        work->system->place[CRL_L][row] = k;
        work->system->place[CRL_U][work->order[k]] = k;
        work->system->lines[CRL_L].start[k + 1] = (int32_t)(start[row + 1] - start[row]);
    }
}

static void crl_measure_sources(void *context, int32_t begin, int32_t end) {
    const crl_permuter *work = (const crl_permuter *)context;
    const int64_t *start = work->input->rows.start;
    const int32_t *first_source = work->input->sources.start;
    for (int32_t k = begin; k < end; k++) {
        int32_t row = work->row_of_col[work->order[k]];
        work->first_source[k + 1] = first_source[start[row + 1]] - first_source[start[row]];
    }
}

static void crl_permute_rows(void *context, int32_t begin, int32_t end) {
    const crl_permuter *work = (const crl_permuter *)context;
    const crl_input *input = work->input;
    const crl_lines *rows = &work->system->lines[CRL_L];
    const crl_sources *sources = &work->system->sources;
    const int32_t *place = work->system->place[CRL_U];
    int32_t entry = rows->start[begin];
    int32_t source = work->first_source[begin];
    for (int32_t k = begin; k < end; k++) {
        int32_t row = work->row_of_col[work->order[k]];
        int32_t first = (int32_t)input->rows.start[row];
        int32_t stop = (int32_t)input->rows.start[row + 1];
        for (int32_t p = first; p < stop; p++, entry++) {
            rows->index[entry] = place[input->rows.index[p]];
        }
        int32_t first_source = crl_first_source(&input->sources, first);
        for (int32_t p = first; sources->start && p < stop; p++) {
            sources->start[entry - (stop - p)] = source + (input->sources.start[p] - first_source);
        }
        int32_t stop_source = crl_first_source(&input->sources, stop);
        for (int32_t s = first_source; s < stop_source; s++) {
            sources->source[source++] = crl_source_at(&input->sources, s);
        }
    }
}

/* A row's entries before this column couple it to other blocks. */
static int32_t crl_couplings_end(const crl_tree *tree, int32_t front) {
    int32_t first = tree->first_pivot[front];
    return crl_is_in_core(tree, first) ? tree->core_first : first;
}

/* Finds the arrowheads' lengths, and each entry's rank in its own. A front's rows add only to the
 * arrowheads of its subtree. */
static void crl_rank_entries(void *context, int32_t begin, int32_t end) {
    const crl_permuter *work = (const crl_permuter *)context;
    const crl_tree *tree = work->tree;
    const crl_lines *rows = &work->system->lines[CRL_L];
    int32_t *rank = work->system->arrowheads.of_entry;
    int32_t *length = work->system->arrowheads.start + 1;
    int32_t n = work->system->n;
    int32_t first = tree->first_pivot[begin];
    crl_fill(length + first, tree->first_pivot[end] - first, 0);
    crl_fill(length + n + first, tree->first_pivot[end] - first, 0);
    for (int32_t front = begin; front < end; front++) {
        int32_t couplings_end = crl_couplings_end(tree, front);
        for (int32_t i = tree->first_pivot[front]; i < tree->first_pivot[front + 1]; i++) {
            int32_t block_end = crl_block_end(tree, front, i);
            for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
                int32_t j = rows->index[p];
                rank[p] = j < couplings_end ? -1 : length[j < block_end ? j : n + i]++;
            }
        }
    }
}

/* Turns ranks into places, and leaves each entry's other index in `target`. */
static void crl_place_entries(void *context, int32_t begin, int32_t end) {
    const crl_permuter *work = (const crl_permuter *)context;
    const crl_tree *tree = work->tree;
    const crl_lines *rows = &work->system->lines[CRL_L];
    const crl_arrowheads *arrowheads = &work->system->arrowheads;
    int32_t n = work->system->n;
    for (int32_t front = begin; front < end; front++) {
        for (int32_t i = tree->first_pivot[front]; i < tree->first_pivot[front + 1]; i++) {
            int32_t block_end = crl_block_end(tree, front, i);
            for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
                int32_t j = rows->index[p];
                if (arrowheads->of_entry[p] < 0) {
                    continue;
                }
                arrowheads->of_entry[p] += arrowheads->start[j < block_end ? j : n + i];
                arrowheads->target[arrowheads->of_entry[p]] = j < block_end ? i : j;
            }
        }
    }
}

static void crl_place_couplings(crl_system *system) {
    const crl_arrowheads *arrowheads = &system->arrowheads;
    int32_t place = arrowheads->start[2 * (int64_t)system->n];
    system->couplings = system->entries - place;
    for (int32_t p = 0; place < system->entries; p++) {
        if (arrowheads->of_entry[p] < 0) {
            arrowheads->target[place] = 0;
            arrowheads->of_entry[p] = place++;
        }
    }
}

static void crl_locate_arrowheads(const crl_tree *tree, int32_t front, const int32_t *start,
                                  crl_guesses *positions, int32_t *target) {
    for (int32_t i = 0; i < crl_tree_pivots(tree, front); i++) {
        for (int32_t a = start[i]; a < start[i + 1]; a++) {
            int32_t position =
                crl_tree_position(tree, front, target[a], *crl_guess_for(positions, target[a]));
            target[a] = crl_target_of_entry(position, i);
        }
    }
}

static void crl_locate_in_fronts(void *context, int32_t begin, int32_t end) {
    const crl_permuter *work = (const crl_permuter *)context;
    const crl_arrowheads *arrowheads = &work->system->arrowheads;
    const crl_tree *tree = work->tree;
    crl_guesses positions = {{0}};
    for (int32_t front = begin; front < end; front++) {
        int32_t position = crl_tree_pivots(tree, front);
        for (int32_t r = tree->first_row[front]; r < tree->first_row[front + 1]; r++) {
            *crl_guess_for(&positions, tree->row[r]) = position++;
        }
        const int32_t *start = arrowheads->start + tree->first_pivot[front];
        crl_locate_arrowheads(tree, front, start, &positions, arrowheads->target);
        crl_locate_arrowheads(tree, front, start + work->system->n, &positions, arrowheads->target);
    }
}

/* `scratch` serves first for the n + 1 rows, then for the fronts. */
static void crl_fill_system(crl_permuter *work, int32_t *scratch) {
    crl_system *system = work->system;
    const crl_tree *tree = work->tree;
    int threads = work->input->threads;
    int32_t n = system->n;
    work->first_source = system->sources.start ? scratch : system->lines[CRL_L].start;
    if (system->sources.start) {
        crl_for_ranges(threads, n, crl_measure_sources, work);
        crl_lengths_to_starts(n, work->first_source);
        system->sources.start[system->entries] = work->first_source[n];
    }
    crl_for_ranges(threads, n, crl_permute_rows, work);
    crl_for_subtrees(threads, tree->count, tree->parent, scratch, crl_rank_entries, work);
    crl_lengths_to_starts(2 * (int64_t)n, system->arrowheads.start);
    crl_for_ranges(threads, tree->count, crl_place_entries, work);
    crl_place_couplings(system);
    crl_for_ranges(threads, tree->count, crl_locate_in_fronts, work);
}

CRL_INTERNAL caracal_status crl_outline_system(const crl_memory *mem, const crl_input *input,
                                               const int32_t *row_of_col, const int32_t *order,
                                               crl_system *system) {
    int32_t n = input->rows.n;
    crl_lines *rows = &system->lines[CRL_L];
    memset(system, 0, sizeof *system);
    system->n = n;
    system->entries = (int32_t)input->rows.start[n];
    memcpy(system->sources.mirror, input->sources.mirror, sizeof system->sources.mirror);
    system->place[CRL_L] = CRL_NEW(mem, int32_t, n);
    system->place[CRL_U] = CRL_NEW(mem, int32_t, n);
    rows->start = CRL_NEW(mem, int32_t, n + 1);
    system->arrowheads.start = CRL_NEW(mem, int32_t, 2 * (int64_t)n + 1);
    if (!system->place[CRL_L] || !system->place[CRL_U] || !rows->start ||
        !system->arrowheads.start) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_permuter work = {input, row_of_col, order, NULL, system, NULL};
    crl_for_ranges(input->threads, n, crl_measure_rows, &work);
    crl_lengths_to_starts(n, rows->start);
    return crl_find_long_lines(mem, n, rows);
}

CRL_INTERNAL caracal_status crl_build_system(const crl_memory *mem, const crl_input *input,
                                             const int32_t *row_of_col, const int32_t *order,
                                             const crl_tree *tree, crl_system *system) {
    CRL_TRY(crl_outline_system(mem, input, row_of_col, order, system));
    int32_t entries = system->entries;
    crl_lines *rows = &system->lines[CRL_L];
    crl_arrowheads *arrowheads = &system->arrowheads;
    rows->index = CRL_NEW_FOR_THREADS(mem, input->threads, int32_t, entries);
    system->sources.start = input->sources.start ? CRL_NEW(mem, int32_t, entries + 1) : NULL;
    system->sources.source = CRL_NEW_FOR_THREADS(mem, input->threads, int32_t,
                                                 crl_first_source(&input->sources, entries));
    arrowheads->of_entry = CRL_NEW_FOR_THREADS(mem, input->threads, int32_t, entries);
    arrowheads->target = CRL_NEW_FOR_THREADS(mem, input->threads, int32_t, entries);
    int32_t *scratch = CRL_NEW(mem, int32_t, CRL_MAX(system->n + 1, tree->count));
    int has_room = rows->index && (system->sources.start || !input->sources.start) &&
                   system->sources.source && arrowheads->of_entry && arrowheads->target && scratch;
    if (has_room) {
        crl_permuter work = {input, row_of_col, order, tree, system, NULL};
        crl_fill_system(&work, scratch);
    }
    crl_free(mem, scratch);
    return has_room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL void crl_lines_free(const crl_memory *mem, crl_lines *lines) {
    crl_free(mem, lines->start);
    crl_free(mem, lines->index);
    crl_free(mem, lines->entry);
    crl_free(mem, lines->long_line);
    memset(lines, 0, sizeof *lines);
}

CRL_INTERNAL caracal_status crl_add_columns(const crl_memory *mem, crl_system *system) {
    const crl_lines *rows = &system->lines[CRL_L];
    crl_lines *cols = &system->lines[CRL_U];
    if (cols->start) {
        return CARACAL_OK;
    }
    cols->start = CRL_NEW(mem, int32_t, system->n + 2);
    cols->index = CRL_NEW(mem, int32_t, system->entries);
    cols->entry = CRL_NEW(mem, int32_t, system->entries);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (cols->start && cols->index && cols->entry) {
        int32_t *next = cols->start + 1;
        cols->start[0] = 0;
        crl_bucket_starts(system->n, system->entries, rows->index, next);
        for (int32_t i = 0; i < system->n; i++) {
            for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
                int32_t at = next[rows->index[p]]++;
                cols->index[at] = i;
                cols->entry[at] = p;
            }
        }
        status = crl_find_long_lines(mem, system->n, cols);
    }
    if (status != CARACAL_OK) {
        crl_lines_free(mem, cols);
    }
    return status;
}

CRL_INTERNAL void crl_system_free(const crl_memory *mem, crl_system *system) {
    for (int side = 0; side < CRL_SIDES; side++) {
        crl_free(mem, system->place[side]);
        crl_lines_free(mem, &system->lines[side]);
    }
    crl_free(mem, system->sources.start);
    crl_free(mem, system->sources.source);
    crl_free(mem, system->arrowheads.start);
    crl_free(mem, system->arrowheads.of_entry);
    crl_free(mem, system->arrowheads.target);
    memset(system, 0, sizeof *system);
}

CRL_INTERNAL int32_t crl_callers_index(const crl_system *system, int side, int32_t k) {
    int32_t i = 0;
    while (system->place[side][i] != k) {
        i++;
    }
    return i;
}
