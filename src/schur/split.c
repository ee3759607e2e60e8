/* Splitting A's pattern into its interior and the kept unknowns, and the pattern of M. */
#include "schur.h"

static caracal_status crl_read_kept(const caracal_matrix *A, const void *kept,
                                    crl_schur_split *split, crl_message *message) {
    crl_fill(split->place, split->n, -1);
    for (int32_t j = 0; j < split->count; j++) {
        int64_t given = crl_index_at(kept, A->index_type, j);
        if (crl_is_outside(A, given, split->n)) {
            return crl_fail(message, CARACAL_INVALID_INPUT,
                            "item %d of kept is %lld, but the unknowns are %d to %d", j + A->base,
                            (long long)given, A->base, split->n - 1 + A->base);
        }
        int32_t unknown = (int32_t)given - A->base;
        if (split->place[unknown] >= 0) {
            message->index = given;
            return crl_fail(message, CARACAL_INVALID_INPUT,
                            "items %d and %d of kept are both unknown %lld",
                            split->place[unknown] + A->base, j + A->base, (long long)given);
        }
        split->place[unknown] = j;
        split->kept[j] = unknown;
    }
    return CARACAL_OK;
}

/* Sets `first_link` to where each column of A12 ends, and `position` to whether it is coupled. */
static void crl_schur_count_links(crl_schur_split *split) {
    split->some_interior = -1;
    for (int32_t row = 0; row < split->n; row++) {
        int32_t i = split->place[row];
        split->some_interior = i < 0 ? row : split->some_interior;
        for (int64_t p = split->start[row]; p < split->start[row + 1]; p++) {
            int32_t j = split->place[split->index[p]];
            if ((i < 0) != (j < 0)) {
                split->position[CRL_MAX(i, j)] = 1;
            }
            if (i < 0 && j >= 0) {
                split->first_link[j]++;
            }
        }
    }
    for (int32_t j = 0; j < split->count; j++) {
        split->first_link[j + 1] += split->first_link[j];
        split->coupled += split->position[j];
    }
}

static caracal_status crl_schur_list_links(const crl_memory *mem, crl_schur_split *split) {
    crl_schur_count_links(split);
    split->link_entry = CRL_NEW(mem, int32_t, split->first_link[split->count]);
    split->link_row = CRL_NEW(mem, int32_t, split->first_link[split->count]);
    if (!split->link_entry || !split->link_row) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t row = 0; row < split->n; row++) {
        for (int64_t p = split->start[row]; split->place[row] < 0 && p < split->start[row + 1];
             p++) {
            int32_t j = split->place[split->index[p]];
            if (j >= 0) {
                int32_t link = --split->first_link[j];
                split->link_entry[link] = (int32_t)p;
                split->link_row[link] = row;
            }
        }
    }
    int32_t next[] = {split->coupled, 0}; /* for those that are not coupled, and those that are */
    for (int32_t j = 0; j < split->count; j++) {
        split->position[j] = next[split->position[j]]++;
    }
    return CARACAL_OK;
}

/* `rows` gets the pattern of A11 beside a diagonal. Returns whether A11's own diagonal has gaps. */
static int crl_list_uncoupled(const crl_schur_split *split, crl_pattern *rows) {
    int32_t diagonals = 0;
    int64_t next = 0;
    for (int32_t row = 0; row < split->n; row++) {
        rows->start[row] = next;
        if (split->place[row] >= 0) {
            rows->index[next++] = row;
            continue;
        }
        for (int64_t p = split->start[row]; p < split->start[row + 1]; p++) {
            if (split->place[split->index[p]] < 0) {
                rows->index[next++] = split->index[p];
                diagonals += split->index[p] == row;
            }
        }
    }
    rows->start[split->n] = next;
    return diagonals < split->n - split->count;
}

/* M's couplings could cover for pivots that the interior lacks, so its solver would not notice. */
static caracal_status crl_check_interior(crl_context *ctx, const crl_input *input,
                                         const crl_schur_split *split) {
    const crl_memory *mem = &ctx->mem;
    crl_scaling scaling = {NULL, NULL, 0, 0, 0, 0};
    crl_input uncoupled = *input;
    uncoupled.rows.start = CRL_NEW(mem, int64_t, (int64_t)split->n + 1);
    uncoupled.rows.index = CRL_NEW(mem, int32_t, (int64_t)split->entries + split->count);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (uncoupled.rows.start && uncoupled.rows.index) {
        scaling.has_gaps = crl_list_uncoupled(split, &uncoupled.rows);
        status = crl_keep_diagonal(mem, &uncoupled, &scaling, &ctx->message);
    }
    crl_scaling_free(mem, &scaling);
    crl_pattern_free(mem, &uncoupled.rows);
    return status;
}

static void crl_append_weakened(crl_schur_split *split, int32_t *col, int32_t index,
                                int32_t origin) {
    col[split->weakened_entries] = index;
    split->origin[split->weakened_entries++] = origin;
}

/* The row stays sorted. */
static void crl_list_weakened_row(crl_schur_split *split, const caracal_matrix *view, int32_t row,
                                  int32_t *col) {
    int32_t i = split->place[row];
    int32_t last = view->symmetry == CARACAL_GENERAL ? split->n - 1 : row;
    int lacks_diagonal = i >= 0;
    for (int64_t p = split->start[row];; p++) {
        int32_t unknown = p < split->start[row + 1] ? split->index[p] : split->n;
        if (lacks_diagonal && unknown >= row) {
            lacks_diagonal = 0;
            split->of_diagonal[i] = split->weakened_entries;
            crl_append_weakened(split, col, row + view->base, CRL_SCHUR_NO_ORIGIN);
        }
        if (unknown > last) {
            return;
        }
        int kept_ends = (i >= 0) + (split->place[unknown] >= 0);
        if (kept_ends < 2) {
            crl_append_weakened(split, col, unknown + view->base,
                                kept_ends ? ~(int32_t)p : (int32_t)p);
        }
    }
}

/* M has A's base, so that its solver's messages name the caller's indices. */
static caracal_status crl_list_weakened(const crl_memory *mem, const crl_input *input,
                                        crl_schur_split *split, caracal_matrix *view) {
    int64_t most_entries = (int64_t)split->entries + split->count;
    int32_t *start = CRL_NEW(mem, int32_t, (int64_t)split->n + 1);
    int32_t *col = CRL_NEW(mem, int32_t, most_entries);
    split->origin = CRL_NEW(mem, int32_t, most_entries);
    *view = caracal_csr(split->n, start, col, NULL);
    view->base = input->base;
    view->symmetry = crl_declares_symmetry(input) ? input->symmetry : (int32_t)CARACAL_GENERAL;
    if (!start || !col || !split->origin) {
        return CARACAL_OUT_OF_MEMORY;
    }
    start[0] = view->base;
    for (int32_t row = 0; row < split->n; row++) {
        crl_list_weakened_row(split, view, row, col);
        start[row + 1] = split->weakened_entries + view->base;
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_split_matrix(crl_context *ctx, const caracal_matrix *A,
                                             const crl_input *input, int64_t count,
                                             const void *kept, crl_schur_split *split,
                                             caracal_matrix *weakened) {
    const crl_memory *mem = &ctx->mem;
    if (count < 0 || count > A->rows) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT,
                        "%lld unknowns are to be kept, but the matrix has %lld", (long long)count,
                        (long long)A->rows);
    }
    if (!kept && count > 0) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT, "kept is NULL");
    }
    if (crl_entries_of(input) + count > CRL_ENTRY_LIMIT) {
        return crl_fail(&ctx->message, CARACAL_UNSUPPORTED,
                        "the entries and the kept unknowns together are more than %d",
                        CRL_ENTRY_LIMIT);
    }
    split->n = input->rows.n;
    split->count = (int32_t)count;
    split->entries = crl_entries_of(input);
    split->start = input->rows.start;
    split->index = input->rows.index;
    split->sources = input->sources;
    split->kept = CRL_NEW(mem, int32_t, count);
    split->place = CRL_NEW(mem, int32_t, split->n);
    split->position = CRL_NEW_ZEROED(mem, int32_t, count);
    split->first_link = CRL_NEW_ZEROED(mem, int32_t, count + 1);
    split->of_diagonal = CRL_NEW(mem, int32_t, count);
    if (!split->kept || !split->place || !split->position || !split->first_link ||
        !split->of_diagonal) {
        return CARACAL_OUT_OF_MEMORY;
    }
    CRL_TRY(crl_read_kept(A, kept, split, &ctx->message));
    CRL_TRY(crl_check_interior(ctx, input, split));
    CRL_TRY(crl_schur_list_links(mem, split));
    return crl_list_weakened(mem, input, split, weakened);
}

CRL_INTERNAL void crl_schur_split_free(const crl_memory *mem, crl_schur_split *split) {
    crl_free(mem, split->kept);
    crl_free(mem, split->place);
    crl_free(mem, split->position);
    crl_free(mem, split->first_link);
    crl_free(mem, split->link_entry);
    crl_free(mem, split->link_row);
    crl_free(mem, split->origin);
    crl_free(mem, split->of_diagonal);
    memset(split, 0, sizeof *split);
}
