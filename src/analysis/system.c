/* Permuting the matrix, and finding each entry's place in a front. */
#include "system.h"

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

static void crl_permute_rows(const crl_input *input, const int32_t *row_of_col,
                             const int32_t *order, crl_system *system) {
    crl_lines *rows = &system->lines[CRL_L];
    crl_sources *sources = &system->sources;
    int32_t entry = 0;
    int32_t source = 0;
    for (int32_t k = 0; k < system->n; k++) {
        int32_t row = row_of_col[order[k]];
        system->place[CRL_L][row] = k;
        rows->start[k] = entry;
        for (int32_t p = (int32_t)input->rows.start[row]; p < input->rows.start[row + 1]; p++) {
            if (sources->start) {
                sources->start[entry] = source;
            }
            rows->index[entry++] = system->place[CRL_U][input->rows.index[p]];
            int32_t end = crl_first_source(&input->sources, p + 1);
            for (int32_t s = crl_first_source(&input->sources, p); s < end; s++) {
                sources->source[source++] = input->sources.source[s];
            }
        }
    }
    rows->start[system->n] = entry;
    if (sources->start) {
        sources->start[entry] = source;
    }
}

/* Sorts the entries by arrowhead, leaving each one's other index in `target`. */
static void crl_sort_into_arrowheads(const crl_tree *tree, crl_system *system, int32_t *block_end) {
    const crl_lines *rows = &system->lines[CRL_L];
    crl_arrowheads *arrowheads = &system->arrowheads;
    int32_t n = system->n;
    for (int32_t front = 0; front < tree->count; front++) {
        int32_t pivots = crl_tree_pivots(tree, front);
        for (int32_t i = 0; i < pivots; i++) {
            int32_t end = CRL_MIN(CRL_ROUND_UP(i + 1, CRL_BLOCK), pivots);
            block_end[tree->first_pivot[front] + i] = tree->first_pivot[front] + end;
        }
    }
    int32_t *key = arrowheads->of_entry;
    for (int32_t i = 0; i < n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            key[p] = rows->index[p] < block_end[i] ? rows->index[p] : n + i;
        }
    }
    /* Shifted by one, so that filling each bucket turns its start into the next one's. */
    int32_t *next = arrowheads->start + 1;
    arrowheads->start[0] = 0;
    crl_bucket_starts(2 * n, system->entries, key, next);
    for (int32_t i = 0; i < n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int32_t place = next[key[p]]++;
            arrowheads->target[place] = key[p] < n ? i : rows->index[p];
            arrowheads->of_entry[p] = place;
        }
    }
}

static void crl_aim_arrowheads(const crl_tree *tree, crl_system *system, int32_t *position) {
    crl_arrowheads *arrowheads = &system->arrowheads;
    for (int32_t front = 0; front < tree->count; front++) {
        crl_mark_positions(tree, front, position);
        for (int side = 0; side < CRL_SIDES; side++) {
            const int32_t *start =
                arrowheads->start + (int64_t)side * system->n + tree->first_pivot[front];
            for (int32_t i = 0; i < crl_tree_pivots(tree, front); i++) {
                for (int32_t a = start[i]; a < start[i + 1]; a++) {
                    arrowheads->target[a] =
                        position[arrowheads->target[a]] * CRL_TILE + i % CRL_TILE;
                }
            }
        }
    }
}

CRL_INTERNAL caracal_status crl_build_system(const crl_memory *mem, const crl_input *input,
                                             const int32_t *row_of_col, const int32_t *order,
                                             const crl_tree *tree, crl_system *system) {
    int32_t n = input->rows.n;
    int32_t entries = (int32_t)input->rows.start[n];
    crl_lines *rows = &system->lines[CRL_L];
    crl_arrowheads *arrowheads = &system->arrowheads;
    memset(system, 0, sizeof *system);
    system->n = n;
    system->entries = entries;
    system->place[CRL_L] = CRL_NEW(mem, int32_t, n);
    system->place[CRL_U] = CRL_NEW(mem, int32_t, n);
    rows->start = CRL_NEW(mem, int32_t, n + 1);
    rows->index = CRL_NEW(mem, int32_t, entries);
    system->sources = input->sources;
    system->sources.start = input->sources.start ? CRL_NEW(mem, int32_t, entries + 1) : NULL;
    system->sources.source = CRL_NEW(mem, int32_t, crl_first_source(&input->sources, entries));
    arrowheads->start = CRL_NEW(mem, int32_t, 2 * (int64_t)n + 2);
    arrowheads->of_entry = CRL_NEW(mem, int32_t, entries);
    arrowheads->target = CRL_NEW(mem, int32_t, entries);
    int32_t *scratch = CRL_NEW(mem, int32_t, n);
    int has_room = system->place[CRL_L] && system->place[CRL_U] && rows->start && rows->index &&
                   (system->sources.start || !input->sources.start) && system->sources.source &&
                   arrowheads->start && arrowheads->of_entry && arrowheads->target && scratch;
    if (has_room) {
        crl_invert_permutation(n, order, system->place[CRL_U]);
        crl_permute_rows(input, row_of_col, order, system);
        crl_sort_into_arrowheads(tree, system, scratch);
        crl_aim_arrowheads(tree, system, scratch);
    }
    crl_free(mem, scratch);
    return has_room ? crl_find_long_lines(mem, n, rows) : CARACAL_OUT_OF_MEMORY;
}

static void crl_lines_free(const crl_memory *mem, crl_lines *lines) {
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
