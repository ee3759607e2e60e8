/* Entries that assembly has left in place of zeros, as finite elements do. A weak link is as small
 * in the row of its strong end, but it counts in the column of its weak one. Noise counts in
 * neither. Nor does its mirror across the diagonal, which keeps scaled lines from faking it. And
 * it lies off the diagonal, within a part of A that other entries hold together. */
#include "factors.h"

#include "../verdict/examination.h"

/* A row and a column of like sizes may lie on both sides of the limit. */
#define CRL_NOISE_SLACK 8

enum { CRL_SEEN_ENTRY, CRL_WEAK_ENTRY, CRL_FAINT_ENTRY };

typedef struct crl_sifting {
    const crl_system *system;
    int type;
    void *values;
    double *least;       /* of each row and then each column: it swallows entries below this size */
    int32_t *own_column; /* of each row: the one with the same index in the caller's order */
    int32_t *mirrored_by; /* of each column: the last row with an entry there that is not faint */
    int32_t *joined_to;   /* of each column: a forest, whose trees are the parts */
} crl_sifting;

static double crl_size_of_entry(const crl_sifting *s, int32_t entry) {
    return crl_number_size(crl_number_at(s->type, s->values, entry));
}

static void crl_find_swallowed_sizes(const crl_sifting *s) {
    const crl_lines *rows = &s->system->lines[CRL_L];
    int32_t n = s->system->n;
    double share = crl_epsilon(s->type) / crl_swallowed_share(s->type);
    for (int32_t i = 0; i < n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            double size = share * crl_size_of_entry(s, p);
            s->least[i] += size;
            s->least[n + rows->index[p]] += size;
        }
    }
}

/* A weak entry is swallowed by its row or its column, and a faint one by both. */
static int crl_strength_of_entry(const crl_sifting *s, int32_t row, int32_t column, int32_t entry) {
    double size = crl_size_of_entry(s, entry);
    double in_row = s->least[row];
    double in_column = s->least[s->system->n + column];
    if (size >= CRL_MAX(in_row, in_column)) {
        return CRL_SEEN_ENTRY;
    }
    return size <= CRL_NOISE_SLACK * CRL_MIN(in_row, in_column) ? CRL_FAINT_ENTRY : CRL_WEAK_ENTRY;
}

static int32_t crl_part_of_column(const crl_sifting *s, int32_t column) {
    while (s->joined_to[column] != column) {
        s->joined_to[column] = s->joined_to[s->joined_to[column]];
        column = s->joined_to[column];
    }
    return column;
}

/* A row holds the mirrors of its own column's entries. */
static void crl_mark_mirrors(const crl_sifting *s, int32_t row) {
    const crl_lines *rows = &s->system->lines[CRL_L];
    for (int32_t p = rows->start[row]; p < rows->start[row + 1]; p++) {
        if (crl_strength_of_entry(s, row, rows->index[p], p) != CRL_FAINT_ENTRY) {
            s->mirrored_by[rows->index[p]] = row;
        }
    }
}

/* An entry without a mirror, as of a controlled source, carries no load across. */
static void crl_join_parts(const crl_sifting *s, int32_t row) {
    const crl_lines *columns = &s->system->lines[CRL_U];
    int32_t column = s->own_column[row];
    crl_mark_mirrors(s, row);
    for (int32_t p = columns->start[column]; p < columns->start[column + 1]; p++) {
        int32_t far_end = s->own_column[columns->index[p]];
        int strength = crl_strength_of_entry(s, columns->index[p], column, columns->entry[p]);
        if (strength != CRL_FAINT_ENTRY && s->mirrored_by[far_end] == row) {
            int32_t part = crl_part_of_column(s, column);
            s->joined_to[crl_part_of_column(s, far_end)] = part;
        }
    }
}

/* Drops the noise from the row's own column. */
static void crl_sift_column(const crl_sifting *s, int32_t row, crl_swallowed *swallowed) {
    const crl_lines *columns = &s->system->lines[CRL_U];
    int32_t column = s->own_column[row];
    crl_mark_mirrors(s, row);
    for (int32_t p = columns->start[column]; p < columns->start[column + 1]; p++) {
        int32_t entry = columns->entry[p];
        int32_t far_end = s->own_column[columns->index[p]];
        int strength = crl_strength_of_entry(s, columns->index[p], column, entry);
        if (strength == CRL_SEEN_ENTRY || crl_size_of_entry(s, entry) == 0) {
            continue;
        }
        if (strength == CRL_FAINT_ENTRY && far_end != column && s->mirrored_by[far_end] != row &&
            crl_part_of_column(s, far_end) == crl_part_of_column(s, column)) {
            crl_number_put(s->type, s->values, entry, crl_number_of(0, 0));
            swallowed->has_noise = 1;
        } else {
            swallowed->has_weak_link = 1;
        }
    }
}

static void crl_sift_matrix(const crl_sifting *s, crl_swallowed *swallowed) {
    int32_t n = s->system->n;
    for (int32_t i = 0; i < n; i++) {
        s->own_column[s->system->place[CRL_L][i]] = s->system->place[CRL_U][i];
        s->joined_to[i] = i;
    }
    crl_fill(s->mirrored_by, n, -1);
    crl_find_swallowed_sizes(s);
    for (int32_t row = 0; row < n; row++) {
        crl_join_parts(s, row);
    }
    for (int32_t row = 0; row < n; row++) {
        crl_sift_column(s, row, swallowed);
    }
}

CRL_INTERNAL caracal_status crl_drop_noise(crl_context *ctx, crl_factors *f, void *values,
                                           crl_swallowed *swallowed) {
    int32_t n = f->system.n;
    memset(swallowed, 0, sizeof *swallowed);
    CRL_TRY(crl_need_columns(ctx, f));
    crl_sifting s = {&f->system, f->type, values, NULL, NULL, NULL, NULL};
    s.least = CRL_NEW_ZEROED(&ctx->mem, double, 2 * (int64_t)n);
    s.own_column = CRL_NEW(&ctx->mem, int32_t, n);
    s.mirrored_by = CRL_NEW(&ctx->mem, int32_t, n);
    s.joined_to = CRL_NEW(&ctx->mem, int32_t, n);
    int has_memory = s.least && s.own_column && s.mirrored_by && s.joined_to;
    if (has_memory) {
        crl_sift_matrix(&s, swallowed);
    }
    crl_free(&ctx->mem, s.least);
    crl_free(&ctx->mem, s.own_column);
    crl_free(&ctx->mem, s.mirrored_by);
    crl_free(&ctx->mem, s.joined_to);
    return has_memory ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}
