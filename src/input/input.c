/* Bringing every form of input to sorted rows. */
#include "input.h"

#include "../base/loops.h"

/* The caller's entries and their mirror images, in the order given. */
typedef struct crl_triplets {
    int32_t count;
    int32_t *row;
    int32_t *col;
    int32_t *source;
} crl_triplets;

static caracal_status crl_check_offsets(const caracal_matrix *A, crl_message *message) {
    int64_t previous = crl_index_at(A->start, A->start_type, 0);
    if (previous != A->base) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "the first offset is %lld, but the matrix's base is %d",
                        (long long)previous, A->base);
    }
    for (int64_t i = 0; i < crl_compressed_lines(A); i++) {
        int64_t offset = crl_index_at(A->start, A->start_type, i + 1);
        if (offset < previous) {
            message->index = i + A->base;
            return crl_fail(message, CARACAL_INVALID_INPUT,
                            "%s %lld ends at offset %lld, before its start at %lld",
                            A->format == CARACAL_CSR ? "row" : "column", (long long)message->index,
                            (long long)offset, (long long)previous);
        }
        previous = offset;
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_count_entries(const caracal_matrix *A, int32_t *entries,
                                              crl_message *message) {
    int64_t count = A->format == CARACAL_COO ? A->entries : 0;
    if (crl_compressed_lines(A) > 0) {
        CRL_TRY(crl_check_offsets(A, message));
        count = crl_index_at(A->start, A->start_type, crl_compressed_lines(A)) - A->base;
    }
    int32_t limit = A->symmetry == CARACAL_GENERAL ? CRL_ENTRY_LIMIT : CRL_ENTRY_LIMIT / 2;
    if (count < 0 || count > limit) {
        return crl_fail(message, count < 0 ? CARACAL_INVALID_INPUT : CARACAL_UNSUPPORTED,
                        "the matrix has %lld entries; the limits are 0 and %d", (long long)count,
                        limit);
    }
    int lacks_rows = A->format != CARACAL_CSR && !A->row;
    int lacks_cols = A->format != CARACAL_CSC && !A->col;
    if (count > 0 && (lacks_rows || lacks_cols)) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the matrix's %s array is NULL",
                        lacks_rows ? "row" : "col");
    }
    *entries = (int32_t)count;
    return CARACAL_OK;
}

/* Row and column are in the caller's base. */
static caracal_status crl_check_entry(const caracal_matrix *A, int64_t row, int64_t col,
                                      crl_message *message) {
    int row_is_outside = crl_is_outside(A, row, A->rows);
    if (row_is_outside || crl_is_outside(A, col, A->cols)) {
        int64_t last = (row_is_outside ? A->rows : A->cols) - 1 + A->base;
        message->index = row_is_outside ? col : row;
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "there is an entry in row %lld, column %lld, but indices run from %d to "
                        "%lld",
                        (long long)row, (long long)col, A->base, (long long)last);
    }
    if (crl_breaks_triangle(A, row, col)) {
        message->index = row;
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "the entry in row %lld, column %lld is outside the declared %s triangle",
                        (long long)row, (long long)col,
                        A->triangle == CARACAL_UPPER ? "upper" : "lower");
    }
    return CARACAL_OK;
}

static void crl_add_triplet(crl_triplets *list, int64_t row, int64_t col, int32_t source) {
    list->row[list->count] = (int32_t)row;
    list->col[list->count] = (int32_t)col;
    list->source[list->count++] = source;
}

/* Goes through a view's entries in their order. */
typedef struct crl_entry_cursor {
    int64_t line; /* the compressed row or column that holds the entry */
    int64_t row;  /* these two are in the caller's base */
    int64_t col;
} crl_entry_cursor;

static caracal_status crl_seek_entry(const caracal_matrix *A, int32_t p, crl_entry_cursor *at,
                                     crl_message *message) {
    while (A->format != CARACAL_COO &&
           crl_index_at(A->start, A->start_type, at->line + 1) - A->base <= p) {
        at->line++;
    }
    int64_t given = at->line + A->base;
    at->row =
        A->format == CARACAL_CSR ? A->first_row + given : crl_index_at(A->row, A->index_type, p);
    at->col = A->format == CARACAL_CSC ? given : crl_index_at(A->col, A->index_type, p);
    return crl_check_entry(A, at->row, at->col, message);
}

static caracal_status crl_list_triplets(const caracal_matrix *A, int32_t entries,
                                        crl_triplets *list, crl_message *message) {
    crl_entry_cursor at = {0, 0, 0};
    for (int32_t p = 0; p < entries; p++) {
        CRL_TRY(crl_seek_entry(A, p, &at, message));
        crl_add_triplet(list, at.row - A->base, at.col - A->base, p);
        if (A->symmetry != CARACAL_GENERAL && at.row != at.col) {
            crl_add_triplet(list, at.col - A->base, at.row - A->base, ~p);
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_list_share(const caracal_matrix *A, int32_t entries, int32_t *row,
                                           int32_t *col, crl_message *message) {
    crl_entry_cursor at = {0, 0, 0};
    int64_t first = A->first_row + A->base;
    for (int32_t p = 0; p < entries; p++) {
        CRL_TRY(crl_seek_entry(A, p, &at, message));
        if (at.row < first || at.row >= first + A->local_rows) {
            message->index = at.row;
            return crl_fail(
                message, CARACAL_INVALID_INPUT,
                "there is an entry in row %lld, but this rank has %lld rows from %lld on",
                (long long)at.row, (long long)A->local_rows, (long long)first);
        }
        row[p] = (int32_t)at.row;
        col[p] = (int32_t)at.col;
    }
    return CARACAL_OK;
}

static int crl_triplets_are_sorted(const crl_triplets *list) {
    for (int32_t p = 1; p < list->count; p++) {
        int same_row = list->row[p] == list->row[p - 1];
        if (same_row ? list->col[p] < list->col[p - 1] : list->row[p] < list->row[p - 1]) {
            return 0;
        }
    }
    return 1;
}

static int crl_triplets_new(const crl_memory *mem, int64_t room, crl_triplets *list) {
    list->count = 0;
    list->row = CRL_NEW(mem, int32_t, room);
    list->col = CRL_NEW(mem, int32_t, room);
    list->source = CRL_NEW(mem, int32_t, room);
    return list->row && list->col && list->source;
}

static void crl_triplets_free(const crl_memory *mem, crl_triplets *list) {
    crl_free(mem, list->row);
    crl_free(mem, list->col);
    crl_free(mem, list->source);
}

/* A stable counting sort by `key`, the list's rows or columns. It trades arrays with `spare`. */
static void crl_triplets_sort(int32_t n, const int32_t *key, crl_triplets *list,
                              crl_triplets *spare, int32_t *next) {
    crl_triplets sorted = *spare;
    sorted.count = list->count;
    crl_bucket_starts(n, list->count, key, next);
    for (int32_t p = 0; p < list->count; p++) {
        int32_t at = next[key[p]]++;
        sorted.row[at] = list->row[p];
        sorted.col[at] = list->col[p];
        sorted.source[at] = list->source[p];
    }
    *spare = *list;
    *list = sorted;
}

/* Whether each row's entries come by ascending column, as in CSC or a sorted triangle. */
static int crl_columns_ascend(int32_t n, const crl_triplets *list, int32_t *last_col) {
    crl_fill(last_col, n, 0);
    for (int32_t p = 0; p < list->count; p++) {
        if (list->col[p] < last_col[list->row[p]]) {
            return 0;
        }
        last_col[list->row[p]] = list->col[p];
    }
    return 1;
}

static caracal_status crl_sort_by_rows(const crl_memory *mem, int32_t n, int32_t cols,
                                       crl_triplets *list) {
    crl_triplets spare;
    int32_t *next = CRL_NEW(mem, int32_t, CRL_MAX(n, cols) + 1);
    int has_room = crl_triplets_new(mem, list->count, &spare) && next;
    if (has_room) {
        if (!crl_columns_ascend(n, list, next)) {
            crl_triplets_sort(cols, list->col, list, &spare, next);
        }
        crl_triplets_sort(n, list->row, list, &spare, next);
    }
    crl_triplets_free(mem, &spare);
    crl_free(mem, next);
    return has_room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

static int crl_repeats_previous(const crl_triplets *list, int32_t p) {
    return p > 0 && list->row[p] == list->row[p - 1] && list->col[p] == list->col[p - 1];
}

/* Joins the duplicates of a sorted list, and takes over its sources. */
static caracal_status crl_compress_triplets(const crl_memory *mem, crl_triplets *list,
                                            crl_input *input) {
    crl_pattern *rows = &input->rows;
    int32_t duplicates = 0;
    for (int32_t p = 0; p < list->count; p++) {
        duplicates += crl_repeats_previous(list, p);
    }
    int32_t entries = list->count - duplicates;
    int32_t *first_source = duplicates ? CRL_NEW(mem, int32_t, entries + 1) : NULL;
    input->sources.start = first_source;
    if (duplicates && !first_source) {
        return CARACAL_OUT_OF_MEMORY;
    }
    memset(rows->start, 0, ((size_t)rows->n + 1) * sizeof *rows->start);
    int32_t entry = 0;
    for (int32_t p = 0; p < list->count; p++) {
        if (crl_repeats_previous(list, p)) {
            continue;
        }
        if (first_source) {
            first_source[entry] = p;
        }
        rows->index[entry++] = list->col[p];
        rows->start[list->row[p] + 1]++;
    }
    if (first_source) {
        first_source[entries] = list->count;
    }
    for (int32_t i = 0; i < rows->n; i++) {
        rows->start[i + 1] += rows->start[i];
    }
    input->sources.source = list->source;
    list->source = NULL;
    return CARACAL_OK;
}

/* For the entries and their mirror images. */
static int64_t crl_room_for_entries(const crl_input *input) {
    return (int64_t)input->given_entries * (input->symmetry == CARACAL_GENERAL ? 1 : 2);
}

CRL_INTERNAL caracal_status crl_sort_input(const crl_memory *mem, const caracal_matrix *A,
                                           crl_input *input, crl_message *message) {
    crl_triplets list;
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (crl_triplets_new(mem, crl_room_for_entries(input), &list)) {
        status = crl_list_triplets(A, input->given_entries, &list, message);
    }
    if (status == CARACAL_OK && !crl_triplets_are_sorted(&list)) {
        status = crl_sort_by_rows(mem, input->rows.n, input->cols, &list);
    }
    if (status == CARACAL_OK) {
        status = crl_compress_triplets(mem, &list, input);
    }
    crl_triplets_free(mem, &list);
    return status;
}

typedef struct crl_row_copy {
    caracal_matrix from;
    crl_pattern to;
} crl_row_copy;

/* Copies rows of a CSR matrix. Gives up unless their columns are in range and strictly ascend. */
static int crl_copy_sorted_rows(void *context, int32_t begin, int32_t end) {
    const crl_row_copy *copy = (const crl_row_copy *)context;
    const caracal_matrix A = copy->from;
    int64_t p = crl_index_at(A.start, A.start_type, begin) - A.base;
    for (int32_t i = begin; i < end; i++) {
        int64_t stop = crl_index_at(A.start, A.start_type, i + 1) - A.base;
        for (int64_t previous = A.base - 1; p < stop; p++) {
            int64_t col = crl_index_at(A.col, A.index_type, p);
            if (col <= previous || col >= A.cols + A.base) {
                return 0;
            }
            copy->to.index[p] = (int32_t)(col - A.base);
            previous = col;
        }
        copy->to.start[i + 1] = stop;
    }
    return 1;
}

CRL_INTERNAL caracal_status crl_start_input(const crl_memory *mem, const caracal_matrix *A,
                                            int32_t *columns, int threads, crl_input *input,
                                            int *is_sorted, crl_message *message) {
    crl_pattern *rows = &input->rows;
    memset(input, 0, sizeof *input);
    rows->n = (int32_t)A->rows;
    rows->index = columns;
    input->cols = (int32_t)A->cols;
    input->base = A->base;
    input->symmetry = A->symmetry;
    input->sources.mirror[0] = A->symmetry == CARACAL_SKEW_SYMMETRIC ? -1 : 1;
    input->sources.mirror[1] = A->symmetry == CARACAL_SYMMETRIC ? 1 : -1;
    CRL_TRY(crl_count_entries(A, &input->given_entries, message));

    int64_t room = crl_room_for_entries(input);
    input->threads = crl_threads_for(threads, room);
    rows->start = CRL_NEW(mem, int64_t, rows->n + 1);
    rows->index = columns ? columns : CRL_NEW_FOR_THREADS(mem, input->threads, int32_t, room);
    if (!rows->start || !rows->index) {
        return CARACAL_OUT_OF_MEMORY;
    }
    rows->start[0] = 0;
    crl_row_copy copy = {*A, *rows};
    *is_sorted = A->format == CARACAL_CSR && A->symmetry == CARACAL_GENERAL && rows->n > 0 &&
                 crl_all_ranges(input->threads, rows->n, crl_copy_sorted_rows, &copy);
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_read_input(const crl_memory *mem, const caracal_matrix *A,
                                           int threads, crl_input *input, crl_message *message) {
    int is_sorted = 0;
    CRL_TRY(crl_start_input(mem, A, NULL, threads, input, &is_sorted, message));
    return is_sorted ? CARACAL_OK : crl_sort_input(mem, A, input, message);
}

CRL_INTERNAL void crl_input_free(const crl_memory *mem, crl_input *input) {
    crl_pattern_free(mem, &input->rows);
    crl_free(mem, input->sources.start);
    crl_free(mem, input->sources.source);
    memset(input, 0, sizeof *input);
}
