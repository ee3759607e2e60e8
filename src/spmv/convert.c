/* The choice of kernel, long rows, plain CSR, and where each stored value comes from. */
#include "handle.h"

enum { CRL_PIECE_LENGTH = CRL_MOST_DEPTH * CRL_SLICE_LANES };

/* A row with more than `long_length` entries is cut into equal pieces, which are as few as a warp's
 * depth allows. */
static caracal_status crl_split_long_rows(const crl_memory *mem, const crl_pattern *rows,
                                          int32_t long_length, crl_sparse_product *product) {
    crl_pool pool = {mem, NULL, 0};
    for (int32_t row = 0; row < rows->n; row++) {
        int64_t begin = rows->start[row];
        int64_t length = rows->start[row + 1] - begin;
        if (length <= long_length) {
            continue;
        }
        int32_t first = product->pieces;
        int32_t count = (int32_t)CRL_CEIL_DIV(length, CRL_PIECE_LENGTH);
        for (int32_t i = 0; i < count; i++) {
            crl_row_piece piece = {row, (int32_t)(begin + length * i / count),
                                   (int32_t)(begin + length * (i + 1) / count), first, count};
            CRL_APPEND(&pool, product->piece, product->pieces, piece);
        }
    }
    return crl_empty_pool(&pool);
}

/* Replaces `source`, which lists each stored value's entry of the pattern or is NULL where they are
 * in order, by the caller's values that those entries sum. */
static caracal_status crl_trace_sources(const crl_memory *mem, const crl_sources *given,
                                        crl_sparse_product *product) {
    crl_sources *sources = &product->sources;
    int32_t *entry = sources->source;
    int32_t entries = product->entries;
    if (!given->source) {
        return CARACAL_OK;
    }
    *sources = *given;
    sources->start = given->start ? CRL_NEW_ZEROED(mem, int32_t, entries + 1) : NULL;
    sources->source = CRL_NEW(mem, int32_t, crl_first_source(given, entries));
    int has_room = sources->source && (sources->start || !given->start);
    for (int32_t q = 0, listed = 0; has_room && q < entries; q++) {
        int32_t p = entry ? entry[q] : q;
        for (int32_t s = crl_first_source(given, p); s < crl_first_source(given, p + 1); s++) {
            sources->source[listed++] = given->source[s];
        }
        if (sources->start) {
            sources->start[q + 1] = listed;
        }
    }
    crl_free(mem, entry);
    return has_room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

/* Deep lanes spread a slice's headers over more entries. But a matrix needs about this many lanes
 * to fill a GPU, and without them its time is that of the deepest. */
enum { CRL_WANTED_LANES = 1 << 18, CRL_LEAST_DEPTH_LIMIT = 8 };

static int crl_depth_limit(int32_t entries) {
    int depth = CRL_LEAST_DEPTH_LIMIT;
    while (depth < CRL_MOST_DEPTH && depth * CRL_WANTED_LANES < entries) {
        depth *= 2;
    }
    return depth;
}

static caracal_status crl_convert_to_csr(const crl_memory *mem, const crl_input *input,
                                         crl_sparse_product *product) {
    const crl_pattern *rows = &input->rows;
    crl_lines *lines = &product->lines;
    lines->long_length = crl_lanes_a_line(rows->n, product->entries) * CRL_MOST_DEPTH;
    lines->start = CRL_NEW(mem, int32_t, rows->n + 1);
    lines->index = rows->index;
    if (!lines->start) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int32_t row = 0; row <= rows->n; row++) {
        lines->start[row] = (int32_t)rows->start[row];
    }
    return crl_split_long_rows(mem, rows, lines->long_length, product);
}

static caracal_status crl_convert_to_slices(const crl_memory *mem, const crl_input *input,
                                            crl_sparse_product *product) {
    int depth = crl_depth_limit(product->entries);
    CRL_TRY(crl_split_long_rows(mem, &input->rows, depth * CRL_SLICE_LANES, product));
    CRL_TRY(crl_cut_slices(mem, &input->rows, depth, product));
    return crl_code_slices(mem, input, product);
}

/* Slices win on a GPU unless nearly all rows are empty, since a lane's header is larger than an
 * offset. A CPU gains nothing from the lanes, and must decode them. */
static int crl_choose_format(const crl_pattern *rows, int for_gpu) {
    int is_nearly_empty = 8 * rows->start[rows->n] < rows->n;
    return for_gpu && !is_nearly_empty ? CARACAL_SPMV_COADELL : CARACAL_SPMV_LIGHT_WARP;
}

CRL_INTERNAL caracal_status crl_convert_input(const crl_memory *mem, const crl_input *input,
                                              int kernel, int type, int for_gpu,
                                              crl_sparse_product *product) {
    const crl_pattern *rows = &input->rows;
    memset(product, 0, sizeof *product);
    product->kernel = kernel == CARACAL_SPMV_AUTO ? crl_choose_format(rows, for_gpu) : kernel;
    product->type = type;
    product->rows = rows->n;
    product->entries = (int32_t)rows->start[rows->n];
    CRL_TRY(product->kernel == CARACAL_SPMV_COADELL ? crl_convert_to_slices(mem, input, product)
                                                    : crl_convert_to_csr(mem, input, product));
    return crl_trace_sources(mem, &input->sources, product);
}

CRL_INTERNAL void crl_product_free(const crl_memory *mem, crl_sparse_product *product) {
    crl_free(mem, product->lines.start);
    crl_free(mem, product->slices.slice);
    crl_free(mem, product->slices.shape);
    crl_free(mem, product->slices.first_col);
    crl_free(mem, product->slices.deltas);
    crl_free(mem, product->piece);
    crl_free(mem, product->sources.start);
    crl_free(mem, product->sources.source);
    memset(product, 0, sizeof *product);
}

CRL_INTERNAL int64_t crl_product_bytes(const crl_sparse_product *product) {
    const crl_slices *slices = &product->slices;
    size_t header = sizeof(crl_slice) + CRL_SLICE_LANES * (sizeof(uint8_t) + sizeof(int32_t));
    size_t indices = product->kernel == CARACAL_SPMV_COADELL
                         ? slices->count * header + slices->words * sizeof(uint32_t)
                         : ((size_t)product->rows + 1 + product->entries) * sizeof(int32_t);
    return (int64_t)(indices + product->pieces * sizeof(crl_row_piece) +
                     product->entries * crl_value_bytes(product->type));
}
