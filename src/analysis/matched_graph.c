/* The graph of B + B'. Most patterns are symmetric or nearly so. A vertex therefore gets a copy of
 * its row, and only the lone entries, whose mirror images are absent, are transposed. */
#include "order.h"

#include "../base/loops.h"
#include "sorted.h"

typedef struct crl_symmetrizer {
    const crl_pattern *rows;
    const int32_t *row_of_col;
    uint8_t *is_lone;  /* by entry of A */
    uint8_t *has_lone; /* by row of B */
    int32_t *incoming; /* how many lone entries each column has */
    crl_graph *graph;
} crl_symmetrizer;

static void crl_mark_all_lone(void *context, int32_t begin, int32_t end) {
    memset(((const crl_symmetrizer *)context)->is_lone + begin, 1, (size_t)(end - begin));
}

/* Each entry from the diagonal on looks for its mirror image, and marks them both. In a symmetric
 * pattern, the image is the entry after the last one found in its row, so that is tried first. */
static void crl_find_mirror_images(void *context, int32_t begin, int32_t end) {
    const crl_symmetrizer work = *(const crl_symmetrizer *)context;
    const crl_pattern rows = *work.rows;
    crl_guesses guesses = {{0}};
    for (int32_t i = begin; i < end; i++) {
        int64_t first = rows.start[work.row_of_col[i]];
        int64_t last = rows.start[work.row_of_col[i] + 1] - 1;
        for (int64_t p = last; p >= first && rows.index[p] >= i; p--) {
            const int64_t *other = &rows.start[work.row_of_col[rows.index[p]]];
            int32_t length = (int32_t)(other[1] - other[0]);
            int32_t *guess = crl_guess_for(&guesses, rows.index[p]);
            int32_t at = crl_sorted_guess(rows.index + other[0], length, i, *guess);
            int64_t mirror = other[0] + at;
            *guess = at + 1;
            if (length > 0 && rows.index[mirror] == i) {
                work.is_lone[p] = 0;
                work.is_lone[mirror] = 0;
            }
        }
    }
}

/* Leaves the number of each row's off-diagonal entries in graph->start[i + 1]. */
static void crl_count_off_diagonals(void *context, int32_t begin, int32_t end) {
    const crl_symmetrizer work = *(const crl_symmetrizer *)context;
    const crl_pattern rows = *work.rows;
    for (int32_t i = begin; i < end; i++) {
        int32_t row = work.row_of_col[i];
        int32_t degree = 0;
        uint8_t has_lone = 0;
        for (int64_t p = rows.start[row]; p < rows.start[row + 1]; p++) {
            degree += rows.index[p] != i;
            has_lone |= work.is_lone[p];
        }
        work.has_lone[i] = has_lone;
        work.incoming[i] = 0;
        work.graph->start[i + 1] = degree;
    }
}

/* Counts each column's lone entries. Once the graph has its index array, this also lists their
 * rows, ascending, at the end of that vertex's room. */
static void crl_transpose_lone_entries(const crl_symmetrizer *work) {
    const crl_pattern *rows = work->rows;
    const crl_graph *graph = work->graph;
    for (int32_t i = rows->n - 1; i >= 0; i--) {
        if (!work->has_lone[i]) {
            continue;
        }
        int32_t row = work->row_of_col[i];
        for (int64_t p = rows->start[row], end = rows->start[row + 1]; p < end; p++) {
            int32_t j = rows->index[p];
            work->incoming[j] += work->is_lone[p];
            if (graph->index && work->is_lone[p]) {
                graph->index[graph->start[j + 1] - work->incoming[j]] = i;
            }
        }
    }
}

/* A vertex lists the earlier rows of its column, then the rest of its row, then the rest of its
 * column, which is in place already. */
static void crl_list_neighbours(const crl_symmetrizer *work, int32_t i) {
    const crl_pattern *rows = work->rows;
    int32_t *next = work->graph->index + work->graph->start[i];
    const int32_t *end = work->graph->index + work->graph->start[i + 1];
    const int32_t *incoming = end - work->incoming[i];
    int64_t first = rows->start[work->row_of_col[i]];
    int64_t stop = rows->start[work->row_of_col[i] + 1];
    int64_t p = first;
    for (; p < stop && rows->index[p] < i; p++) {
        while (incoming < end && *incoming < rows->index[p]) {
            *next++ = *incoming++;
        }
        if (!work->is_lone[p]) {
            *next++ = rows->index[p];
        }
    }
    while (incoming < end && *incoming < i) {
        *next++ = *incoming++;
    }
    for (p = work->has_lone[i] ? first : p; p < stop; p++) {
        if (rows->index[p] > i || work->is_lone[p]) {
            *next++ = rows->index[p];
        }
    }
}

static void crl_list_all_neighbours(void *context, int32_t begin, int32_t end) {
    for (int32_t i = begin; i < end; i++) {
        crl_list_neighbours((const crl_symmetrizer *)context, i);
    }
}

CRL_INTERNAL caracal_status crl_matched_graph(const crl_memory *mem, const crl_pattern *rows,
                                              const int32_t *row_of_col, int threads,
                                              crl_graph *graph, int64_t *lone_entries) {
    int32_t n = rows->n;
    *lone_entries = 0;
    crl_symmetrizer work = {rows, row_of_col, NULL, NULL, NULL, graph};
    work.is_lone = CRL_NEW_FOR_THREADS(mem, threads, uint8_t, rows->start[n]);
    work.has_lone = CRL_NEW(mem, uint8_t, n);
    work.incoming = CRL_NEW(mem, int32_t, n);
    graph->n = n;
    graph->start = CRL_NEW(mem, int64_t, n + 1);
    graph->index = NULL;
    if (work.is_lone && work.has_lone && work.incoming && graph->start) {
        crl_for_ranges(threads, (int32_t)rows->start[n], crl_mark_all_lone, &work);
        crl_for_ranges(threads, n, crl_find_mirror_images, &work);
        crl_for_ranges(threads, n, crl_count_off_diagonals, &work);
        crl_transpose_lone_entries(&work);
        graph->start[0] = 0;
        for (int32_t i = 0; i < n; i++) {
            graph->start[i + 1] += graph->start[i] + work.incoming[i];
            *lone_entries += work.incoming[i];
            work.incoming[i] = 0;
        }
        graph->index = CRL_NEW_FOR_THREADS(mem, threads, int32_t, graph->start[n]);
    }
    if (graph->index) {
        crl_transpose_lone_entries(&work);
        crl_for_ranges(threads, n, crl_list_all_neighbours, &work);
    }
    crl_free(mem, work.is_lone);
    crl_free(mem, work.has_lone);
    crl_free(mem, work.incoming);
    return graph->index ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}
