/* The slices of CoAdELL (Maggioni and Berger-Wolf, 2014): cutting rows, and coding columns. */
#include "handle.h"

#include "../base/loops.h"

/* ---- Cutting ---- */

/* A warp spends about as long on a slice's headers and sums as on this many steps. */
enum { CRL_SLICE_OVERHEAD = 8, CRL_LEAST_DEPTH = 4 };

static int32_t crl_lanes_needed(int32_t length, int depth) {
    return length <= depth ? 1 : CRL_CEIL_DIV(length, depth);
}

/* Adds a row, unless it needs more than the free lanes. */
static int crl_add_to_slice(crl_slice *slice, int32_t length, int depth_limit, int *free_lanes) {
    int32_t lanes = crl_lanes_needed(length, depth_limit);
    if (lanes > *free_lanes) {
        return 0;
    }
    *free_lanes -= lanes;
    slice->rows++;
    slice->depth = (uint8_t)CRL_MAX(slice->depth, CRL_CEIL_DIV(length, lanes));
    slice->widest = (uint8_t)CRL_MAX(slice->widest, lanes);
    return 1;
}

static crl_slice crl_slice_of_piece(const crl_row_piece *piece) {
    crl_slice slice = {piece->row, piece->begin, 0, 0, 0, 0, 0};
    int32_t length = piece->end - piece->begin;
    int free_lanes = CRL_SLICE_LANES;
    crl_add_to_slice(&slice, length, CRL_CEIL_DIV(length, CRL_SLICE_LANES), &free_lanes);
    return slice;
}

static crl_slice crl_slice_of_rows(const crl_pattern *rows, int32_t first, int depth_limit) {
    crl_slice slice = {first, 0, 0, 0, 0, 0, 0};
    int free_lanes = CRL_SLICE_LANES;
    for (int32_t row = first; row < rows->n; row++) {
        int32_t length = (int32_t)(rows->start[row + 1] - rows->start[row]);
        if (!crl_add_to_slice(&slice, length, depth_limit, &free_lanes)) {
            break;
        }
    }
    return slice;
}

static int32_t crl_slice_entries(const crl_pattern *rows, const crl_slice *slice) {
    return (int32_t)(rows->start[slice->first_row + slice->rows] - rows->start[slice->first_row]);
}

/* Entries and rows done in a step's time. */
static double crl_slice_pace(const crl_pattern *rows, const crl_slice *slice) {
    return (double)(crl_slice_entries(rows, slice) + slice->rows) /
           (CRL_SLICE_OVERHEAD + slice->depth);
}

/* A shallower slice takes fewer rows, but leaves fewer lanes idle beside a long one. It has no rows
 * if the first is too long for a warp. */
static crl_slice crl_quickest_slice(const crl_pattern *rows, int32_t first, int depth_limit) {
    crl_slice best = crl_slice_of_rows(rows, first, depth_limit);
    for (int depth = depth_limit / 2; depth >= CRL_LEAST_DEPTH; depth /= 2) {
        crl_slice other = depth < best.depth ? crl_slice_of_rows(rows, first, depth) : best;
        if (crl_slice_pace(rows, &other) > crl_slice_pace(rows, &best)) {
            best = other;
        }
    }
    return best;
}

static void crl_list_slice(crl_pool *pool, crl_slices *slices, crl_slice slice,
                           int32_t first_value) {
    slice.first_value = first_value;
    CRL_APPEND(pool, slices->slice, slices->count, slice);
}

CRL_INTERNAL caracal_status crl_cut_slices(const crl_memory *mem, const crl_pattern *rows,
                                           int depth_limit, crl_sparse_product *product) {
    crl_pool pool = {mem, NULL, 0};
    int32_t values = 0;
    for (int32_t i = 0; i < product->pieces; i++) {
        const crl_row_piece *piece = &product->piece[i];
        crl_list_slice(&pool, &product->slices, crl_slice_of_piece(piece), values);
        values += piece->end - piece->begin;
    }
    for (int32_t row = 0; row < rows->n;) {
        crl_slice slice = crl_quickest_slice(rows, row, depth_limit);
        if (slice.rows > 0) {
            crl_list_slice(&pool, &product->slices, slice, values);
            values += crl_slice_entries(rows, &slice);
        }
        row += CRL_MAX(slice.rows, 1);
    }
    return crl_empty_pool(&pool);
}

/* ---- Coding ---- */

typedef struct crl_slice_coder {
    const crl_pattern *rows;
    const crl_sparse_product *product;
} crl_slice_coder;

/* Its entries of the pattern are first + step * stride, for each step below its length. */
typedef struct crl_slice_lane {
    int32_t first;
    int32_t stride;
    int length;
    int starts_row;
} crl_slice_lane;

/* Fills in all lanes of a slice. */
static void crl_assign_lanes(const crl_slice_coder *coder, int32_t index, crl_slice_lane *lane) {
    const crl_slice *slice = &coder->product->slices.slice[index];
    const crl_row_piece *piece =
        index < coder->product->pieces ? &coder->product->piece[index] : NULL;
    const int64_t *start = coder->rows->start + slice->first_row;
    memset(lane, 0, CRL_SLICE_LANES * sizeof *lane);
    for (int row = 0; row < slice->rows; row++) {
        int32_t begin = piece ? piece->begin : (int32_t)start[row];
        int32_t length = (piece ? piece->end : (int32_t)start[row + 1]) - begin;
        int32_t lanes = crl_lanes_needed(length, slice->depth);
        for (int32_t i = 0; i < lanes; i++) {
            crl_slice_lane assigned = {begin + i, lanes, CRL_CEIL_DIV(length - i, lanes), i == 0};
            *lane++ = assigned;
        }
    }
}

static uint32_t crl_delta_at(const crl_pattern *rows, const crl_slice_lane *lane, int step) {
    int32_t entry = lane->first + step * lane->stride;
    return (uint32_t)(rows->index[entry] - rows->index[entry - lane->stride]);
}

/* Whether every lane that is not empty is a shifted copy of the first. */
static int crl_lanes_are_alike(const crl_pattern *rows, const crl_slice_lane *lane) {
    for (int i = 1; i < CRL_SLICE_LANES; i++) {
        if (lane[i].length != 0 && lane[i].length != lane[i - 1].length) {
            return 0;
        }
        for (int step = 1; step < lane[i].length; step++) {
            if (crl_delta_at(rows, &lane[i], step) != crl_delta_at(rows, lane, step)) {
                return 0;
            }
        }
    }
    return 1;
}

/* Sets each slice's delta_bytes, and leaves the number of its words in first_word. */
static void crl_choose_codings(void *context, int32_t begin, int32_t end) {
    const crl_slice_coder *coder = (const crl_slice_coder *)context;
    for (int32_t index = begin; index < end; index++) {
        crl_slice *slice = &coder->product->slices.slice[index];
        crl_slice_lane lane[CRL_SLICE_LANES];
        crl_assign_lanes(coder, index, lane);
        if (crl_lanes_are_alike(coder->rows, lane)) {
            slice->delta_bytes = CRL_SHARED_DELTAS;
            slice->first_word = CRL_MAX(slice->depth - 1, 0);
            continue;
        }
        uint32_t bits = 0;
        int32_t deltas = 0;
        for (int i = 0; i < CRL_SLICE_LANES; i++) {
            for (int step = 1; step < lane[i].length; step++, deltas++) {
                bits |= crl_delta_at(coder->rows, &lane[i], step);
            }
        }
        slice->delta_bytes = bits <= UINT8_MAX ? 1 : bits <= UINT16_MAX ? 2 : 4;
        slice->first_word = CRL_CEIL_DIV(deltas * slice->delta_bytes, (int32_t)sizeof(uint32_t));
    }
}

static void crl_put_delta(void *deltas, int bytes, int32_t place, uint32_t delta) {
    if (bytes == 1) {
        ((uint8_t *)deltas)[place] = (uint8_t)delta;
    } else if (bytes == 2) {
        ((uint16_t *)deltas)[place] = (uint16_t)delta;
    } else {
        ((uint32_t *)deltas)[place] = delta;
    }
}

static void crl_write_slice(const crl_slice_coder *coder, int32_t index) {
    const crl_slices *slices = &coder->product->slices;
    const crl_slice *slice = &slices->slice[index];
    crl_slice_lane lane[CRL_SLICE_LANES];
    crl_assign_lanes(coder, index, lane);
    for (int i = 0; i < CRL_SLICE_LANES; i++) {
        int64_t at = (int64_t)index * CRL_SLICE_LANES + i;
        slices->shape[at] = (uint8_t)(lane[i].length | (lane[i].starts_row ? CRL_STARTS_ROW : 0));
        slices->first_col[at] = lane[i].length > 0 ? coder->rows->index[lane[i].first] : 0;
    }
    int32_t value = slice->first_value;
    int32_t deltas = 0;
    for (int step = 0; step < slice->depth; step++) {
        for (int i = 0; i < CRL_SLICE_LANES; i++) {
            if (step >= lane[i].length) {
                continue;
            }
            coder->product->sources.source[value++] = lane[i].first + step * lane[i].stride;
            if (step > 0 && (i == 0 || slice->delta_bytes != CRL_SHARED_DELTAS)) {
                crl_put_delta(slices->deltas + slice->first_word, slice->delta_bytes, deltas++,
                              crl_delta_at(coder->rows, &lane[i], step));
            }
        }
    }
}

static void crl_write_slices(void *context, int32_t begin, int32_t end) {
    for (int32_t index = begin; index < end; index++) {
        crl_write_slice((const crl_slice_coder *)context, index);
    }
}

CRL_INTERNAL caracal_status crl_code_slices(const crl_memory *mem, const crl_input *input,
                                            crl_sparse_product *product) {
    crl_slices *slices = &product->slices;
    crl_slice_coder coder = {&input->rows, product};
    crl_for_ranges(input->threads, slices->count, crl_choose_codings, &coder);
    for (int32_t index = 0; index < slices->count; index++) {
        int32_t words = slices->slice[index].first_word;
        slices->slice[index].first_word = slices->words;
        slices->words += words;
    }
    int64_t lanes = (int64_t)slices->count * CRL_SLICE_LANES;
    slices->shape = CRL_NEW(mem, uint8_t, lanes);
    slices->first_col = CRL_NEW(mem, int32_t, lanes);
    slices->deltas = CRL_NEW_ZEROED(mem, uint32_t, slices->words + 1);
    product->sources.source = CRL_NEW(mem, int32_t, product->entries);
    if (!product->sources.source || !slices->shape || !slices->first_col || !slices->deltas) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_for_ranges(input->threads, slices->count, crl_write_slices, &coder);
    return CARACAL_OK;
}
