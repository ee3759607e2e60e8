/* Bringing cuttings of update matrices to the device that assembles them.
 *
 * Each other device packs its columns of them into one parcel. The parcels land in the inbox, after
 * the cuttings' own room, and one last gather fills that from them and from the device's own
 * pieces. Over all strips of a front, this is an all-to-all exchange. */
#include "spreader.h"

/* The cutting's columns from `col` on that lie in one piece. */
static crl_column_copy crl_find_columns(const crl_spreader *spreader, const crl_cutting *cutting,
                                        int32_t col) {
    int32_t f = spreader->planner.tree->child[cutting->child];
    const crl_front *child = &spreader->planner.plan->front[f];
    const crl_site *site = &spreader->site[f];
    crl_column_copy copy;
    copy.ld = child->update_ld;
    copy.rows = cutting->rows.end - cutting->rows.first;
    copy.from = cutting->rows.first + (int64_t)col * copy.ld;
    copy.to = cutting->offset + (int64_t)(col - cutting->cols.first) * copy.rows;
    if (crl_is_split(spreader, f)) {
        int32_t strip = crl_block_columns(child) + col / child->width;
        copy.piece = site->first_piece + strip;
        copy.cols = CRL_MIN(cutting->cols.end, crl_update_columns(child, strip).end) - col;
        copy.from += crl_strip_view(child, strip, 0).update;
    } else {
        copy.piece = spreader->block[spreader->block_of[f]].first_piece + CRL_BLOCK_OUTBOX;
        copy.cols = cutting->cols.end - col;
        copy.from += child->update;
    }
    return copy;
}

enum { CRL_PACKS, CRL_UNPACKS, CRL_COPIES_DIRECTLY };

/* Adds a copy for each run of the cuttings' columns that one device has, and returns how many
 * values they are. `landing` is where that device's parcel lies in `inbox`. */
static int64_t crl_copy_columns(crl_spreader *spreader, int32_t first, int32_t device, int mode,
                                int32_t inbox, int64_t landing) {
    int64_t packed = 0;
    for (int32_t i = first; i < spreader->cuttings && !spreader->planner.pool->failed; i++) {
        const crl_cutting *cutting = &spreader->cutting[i];
        for (int32_t col = cutting->cols.first; col < cutting->cols.end;) {
            crl_column_copy copy = crl_find_columns(spreader, cutting, col);
            col += copy.cols;
            if (spreader->piece[copy.piece].device != device) {
                continue;
            }
            if (mode == CRL_PACKS) {
                copy.to = packed;
            } else if (mode == CRL_UNPACKS) {
                copy.piece = inbox;
                copy.ld = copy.rows;
                copy.from = landing + packed;
            }
            packed += (int64_t)copy.rows * copy.cols;
            CRL_APPEND(spreader->planner.pool, spreader->copy, spreader->copies, copy);
        }
    }
    return packed;
}

/* For the copies from `first` on. The chore's use i + 1 is the source of its copy i. */
static void crl_add_gather(crl_spreader *spreader, int32_t target, int32_t first, int urgency) {
    crl_chore chore = crl_chore_of(CRL_CHORE_GATHER, urgency, 0, 0);
    chore.first_part = first;
    chore.parts = spreader->copies - first;
    crl_add_chore(spreader, chore);
    crl_add_use(spreader, target, CRL_WRITES);
    for (int32_t i = first; i < spreader->copies; i++) {
        crl_add_use(spreader, spreader->copy[i].piece, CRL_PEEKS);
    }
}

/* Makes the inbox larger by a parcel, and returns where that starts. */
static int64_t crl_send_parcel(crl_spreader *spreader, int32_t first, int32_t sender, int32_t inbox,
                               int urgency) {
    int64_t landing = spreader->piece[inbox].values;
    int32_t first_copy = spreader->copies;
    int64_t values = crl_copy_columns(spreader, first, sender, CRL_PACKS, inbox, 0);
    int32_t parcel = values > 0 ? crl_add_piece(spreader, sender, values, 0) : -1;
    if (parcel >= 0 && !spreader->planner.pool->failed) {
        spreader->piece[inbox].values += spreader->piece[parcel].values;
        crl_add_gather(spreader, parcel, first_copy, urgency);
        crl_add_send(spreader, inbox, landing, parcel, urgency);
    }
    return landing;
}

CRL_INTERNAL int32_t crl_gather_cuttings(crl_spreader *spreader, int32_t first, int32_t device,
                                         int urgency) {
    int32_t devices = spreader->request->devices;
    int64_t *landing = spreader->landing;
    int64_t values = 0;
    for (int32_t i = first; i < spreader->cuttings; i++) {
        crl_cutting *cutting = &spreader->cutting[i];
        cutting->offset = values;
        values += (int64_t)(cutting->rows.end - cutting->rows.first) *
                  (cutting->cols.end - cutting->cols.first);
    }
    int32_t inbox = crl_add_piece(spreader, device, values, 0);
    if (values == 0 || spreader->planner.pool->failed) {
        return inbox;
    }
    for (int32_t step = 1; step < devices; step++) {
        int32_t sender = (device + step) % devices;
        landing[sender] = crl_send_parcel(spreader, first, sender, inbox, urgency);
    }
    int32_t first_copy = spreader->copies;
    for (int32_t sender = 0; sender < devices; sender++) {
        crl_copy_columns(spreader, first, sender,
                         sender == device ? CRL_COPIES_DIRECTLY : CRL_UNPACKS, inbox,
                         landing[sender]);
    }
    crl_add_gather(spreader, inbox, first_copy, urgency);
    return inbox;
}
