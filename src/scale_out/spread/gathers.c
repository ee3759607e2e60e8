/* Bringing submatrices of update matrices to the device that assembles them.
 *
 * Each other device packs its columns of them into one packet. The packets land in the input
 * buffer, after the submatrices' own room, and one last gather fills that from them and from the
 * device's own pieces. Over all strips of a front, this is an all-to-all exchange. */
#include "spreader.h"

/* The submatrix's columns from `col` on that lie in one piece. */
static crl_column_copy crl_find_columns(const crl_spreader *spreader,
                                        const crl_submatrix *submatrix, int32_t col) {
    int32_t f = spreader->planner.tree->child[submatrix->child];
    const crl_front *child = &spreader->front[f];
    const crl_mapping *mapping = &spreader->mapping[f];
    crl_column_copy copy;
    copy.ld = child->update_ld;
    copy.rows = submatrix->rows.end - submatrix->rows.first;
    copy.from = submatrix->rows.first + (int64_t)col * copy.ld;
    copy.to = submatrix->offset + (int64_t)(col - submatrix->cols.first) * copy.rows;
    if (crl_is_split(spreader, f)) {
        int32_t strip = crl_block_columns(child) + col / child->width;
        copy.piece = mapping->first_piece + strip;
        copy.cols = CRL_MIN(submatrix->cols.end, crl_update_columns(child, strip).end) - col;
        copy.from += crl_strip_view(child, crl_planned_sides(&spreader->planner), strip, 0).update;
    } else {
        copy.piece = spreader->block[spreader->block_of[f]].first_piece + CRL_BLOCK_OUTPUT;
        copy.cols = submatrix->cols.end - col;
        copy.from += child->update;
    }
    return copy;
}

enum { CRL_PACKS, CRL_UNPACKS, CRL_COPIES_DIRECTLY };

/* Adds a copy for each run of the submatrices' columns that one device has, and returns how many
 * values they are. `destination` is where that device's packet lies in `input`. */
static int64_t crl_copy_columns(crl_spreader *spreader, int32_t first, int32_t device, int mode,
                                int32_t input, int64_t destination) {
    int64_t packed = 0;
    for (int32_t i = first; i < spreader->submatrices && !spreader->planner.pool->failed; i++) {
        const crl_submatrix *submatrix = &spreader->submatrix[i];
        for (int32_t col = submatrix->cols.first; col < submatrix->cols.end;) {
            crl_column_copy copy = crl_find_columns(spreader, submatrix, col);
            col += copy.cols;
            if (spreader->piece[copy.piece].device != device) {
                continue;
            }
            if (mode == CRL_PACKS) {
                copy.to = packed;
            } else if (mode == CRL_UNPACKS) {
                copy.piece = input;
                copy.ld = copy.rows;
                copy.from = destination + packed;
            }
            packed += (int64_t)copy.rows * copy.cols;
            CRL_APPEND(spreader->planner.pool, spreader->copy, spreader->copies, copy);
        }
    }
    return packed;
}

/* For the copies from `first` on. The macrotask's use i + 1 is the source of its copy i. */
static void crl_add_gather(crl_spreader *spreader, int32_t target, int32_t first, int urgency) {
    crl_macrotask macrotask = crl_macrotask_of(CRL_MACROTASK_GATHER, urgency, 0, 0);
    macrotask.first_part = first;
    macrotask.parts = spreader->copies - first;
    crl_add_macrotask(spreader, macrotask);
    crl_add_use(spreader, target, CRL_WRITES);
    for (int32_t i = first; i < spreader->copies; i++) {
        crl_add_use(spreader, spreader->copy[i].piece, CRL_READS_IN_PLACE);
    }
}

/* Makes the input buffer larger by a packet, and returns where that starts. */
static int64_t crl_send_packet(crl_spreader *spreader, int32_t first, int32_t sender, int32_t input,
                               int urgency) {
    int64_t destination = spreader->piece[input].values;
    int32_t first_copy = spreader->copies;
    int64_t values = crl_copy_columns(spreader, first, sender, CRL_PACKS, input, 0);
    int32_t packet = values > 0 ? crl_add_piece(spreader, sender, values, 0) : -1;
    if (packet >= 0 && !spreader->planner.pool->failed) {
        spreader->piece[input].values += spreader->piece[packet].values;
        crl_add_gather(spreader, packet, first_copy, urgency);
        crl_add_send(spreader, input, destination, packet, urgency);
    }
    return destination;
}

CRL_INTERNAL int32_t crl_gather_submatrices(crl_spreader *spreader, int32_t first, int32_t device,
                                            int urgency) {
    int32_t devices = spreader->request->devices;
    int64_t *destination = spreader->destination;
    int64_t values = 0;
    for (int32_t i = first; i < spreader->submatrices; i++) {
        crl_submatrix *submatrix = &spreader->submatrix[i];
        submatrix->offset = values;
        values += (int64_t)(submatrix->rows.end - submatrix->rows.first) *
                  (submatrix->cols.end - submatrix->cols.first);
    }
    int32_t input = crl_add_piece(spreader, device, values, 0);
    if (values == 0 || spreader->planner.pool->failed) {
        return input;
    }
    for (int32_t step = 1; step < devices; step++) {
        int32_t sender = (device + step) % devices;
        destination[sender] = crl_send_packet(spreader, first, sender, input, urgency);
    }
    int32_t first_copy = spreader->copies;
    for (int32_t sender = 0; sender < devices; sender++) {
        crl_copy_columns(spreader, first, sender,
                         sender == device ? CRL_COPIES_DIRECTLY : CRL_UNPACKS, input,
                         destination[sender]);
    }
    crl_add_gather(spreader, input, first_copy, urgency);
    return input;
}
