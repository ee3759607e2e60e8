/* The strips of a split front. One of factors has the layout of a front with a single block column:
 * its inverses and its rows on side L, then the same on side U. With one side, D follows the
 * inverses. */
#include "spreader.h"

CRL_INTERNAL crl_range crl_update_columns(const crl_front *front, int32_t strip) {
    crl_range cols;
    cols.first = (strip - crl_block_columns(front)) * front->width;
    cols.end = CRL_MIN(cols.first + front->width, front->updates);
    return cols;
}

/* What comes before a side's rows. */
static int32_t crl_strip_head_values(crl_range cols, int sides) {
    int32_t count = cols.end - cols.first;
    return count * CRL_BLOCK + (sides == 1 ? CRL_ROUND_UP(count, 16) : 0);
}

CRL_INTERNAL int64_t crl_strip_values(const crl_front *front, int sides, int32_t strip) {
    if (strip >= crl_block_columns(front)) {
        crl_range cols = crl_update_columns(front, strip);
        return (int64_t)(cols.end - cols.first) * front->update_ld;
    }
    crl_range cols = crl_block_column(front, strip);
    int64_t panel = (int64_t)(cols.end - cols.first) * crl_panel_ld(front, cols.first);
    return sides * (crl_strip_head_values(cols, sides) + panel);
}

CRL_INTERNAL crl_front crl_strip_view(const crl_front *front, int sides, int32_t strip,
                                      int64_t offset) {
    crl_front view = *front;
    if (strip >= crl_block_columns(front)) {
        view.update = offset - (int64_t)crl_update_columns(front, strip).first * front->update_ld;
        return view;
    }
    crl_range cols = crl_block_column(front, strip);
    view.side_step = crl_strip_values(front, sides, strip) / sides;
    view.to_diagonal = cols.end * CRL_BLOCK - cols.first;
    view.inverse += offset - crl_inverse_offset(front, CRL_L, cols.first);
    view.panel += offset + crl_strip_head_values(cols, sides) -
                  crl_panel_offset(front, CRL_L, cols.first, cols.first);
    return view;
}

CRL_INTERNAL int32_t crl_strip_owner(const crl_spreader *spreader, int32_t front, int32_t strip) {
    const crl_mapping *mapping = &spreader->mapping[front];
    return mapping->is_shared ? (mapping->device + strip) % spreader->request->devices
                              : mapping->device;
}
