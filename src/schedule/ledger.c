/* The extents are kept in splay trees (Sleator and Tarjan, 1985), because a step's accesses tend to
 * lie near each other and near those of the step before. */
#include "ledger.h"

static int crl_extent_holds(const crl_extent *extent, int64_t offset) {
    return extent->first <= offset && offset < extent->end;
}

/* Returns the tree's new root: the extent that holds `offset`, which must be in the tree. */
static int32_t crl_splay(crl_extent *extent, int32_t root, int64_t offset) {
    int32_t passed[2]; /* the trees of the extents before the offset, and after it */
    int32_t *hook[2] = {&passed[0], &passed[1]};
    while (!crl_extent_holds(&extent[root], offset)) {
        int side = offset >= extent[root].end;
        int32_t child = extent[root].child[side];
        if (side ? offset >= extent[child].end : offset < extent[child].first) {
            extent[root].child[side] = extent[child].child[!side];
            extent[child].child[!side] = root;
            root = child;
        }
        *hook[!side] = root;
        hook[!side] = &extent[root].child[side];
        root = extent[root].child[side];
    }
    for (int side = 0; side < 2; side++) {
        *hook[side] = extent[root].child[side];
        extent[root].child[side] = passed[side];
    }
    return root;
}

/* Returns -1 when out of memory. */
static int32_t crl_new_extent(crl_ledger *ledger) {
    int32_t spare = ledger->spare;
    if (spare >= 0) {
        ledger->spare = ledger->extent[spare].child[0];
        return spare;
    }
    void *grown = crl_grow(ledger->mem, ledger->extent, &ledger->extent_room,
                           (int64_t)ledger->extents + 1, sizeof(crl_extent));
    if (!grown) {
        return -1;
    }
    ledger->extent = (crl_extent *)grown;
    return ledger->extents++;
}

/* Makes the root an extent that starts at `offset`. */
static int crl_cut_extent(crl_ledger *ledger, int32_t *root, int64_t offset) {
    int32_t whole = crl_splay(ledger->extent, *root, offset);
    *root = whole;
    if (ledger->extent[whole].first == offset) {
        return 1;
    }
    int32_t tail = crl_new_extent(ledger);
    if (tail < 0) {
        return 0;
    }
    crl_extent *extent = ledger->extent;
    extent[tail] = extent[whole];
    extent[tail].first = offset;
    extent[tail].child[0] = whole;
    extent[whole].end = offset;
    extent[whole].child[1] = -1;
    *root = tail;
    return 1;
}

static void crl_report_writer(const crl_ledger *ledger, const crl_extent *extent) {
    if (extent->writer >= 0) {
        ledger->on_conflict(ledger->context, extent->writer);
    }
}

/* The readers follow the writer, so it is reported only where there are none. */
static void crl_report_users(const crl_ledger *ledger, const crl_extent *extent) {
    if (extent->reading < 0) {
        crl_report_writer(ledger, extent);
    }
    for (int32_t r = extent->reading; r >= 0; r = ledger->reading[r].earlier) {
        ledger->on_conflict(ledger->context, ledger->reading[r].step);
    }
}

/* The root takes in the extents up to `end`. */
static void crl_record_write(crl_ledger *ledger, int32_t step, crl_extent *root, int64_t end) {
    crl_report_users(ledger, root);
    while (root->end < end) {
        int32_t index = crl_splay(ledger->extent, root->child[1], root->end);
        crl_extent *next = &ledger->extent[index];
        crl_report_users(ledger, next);
        root->end = next->end;
        root->child[1] = next->child[1];
        next->child[0] = ledger->spare;
        ledger->spare = index;
    }
    root->writer = step;
    root->reading = -1;
}

static int crl_add_reader(crl_ledger *ledger, int32_t step, crl_extent *extent) {
    if (extent->reading >= 0 && ledger->reading[extent->reading].step == step) {
        return 1;
    }
    const crl_reading *last = ledger->readings ? &ledger->reading[ledger->readings - 1] : NULL;
    if (!last || last->step != step || last->earlier != extent->reading) {
        void *grown = crl_grow(ledger->mem, ledger->reading, &ledger->reading_room,
                               (int64_t)ledger->readings + 1, sizeof(crl_reading));
        if (!grown) {
            return 0;
        }
        crl_reading reading = {step, extent->reading};
        ledger->reading = (crl_reading *)grown;
        ledger->reading[ledger->readings++] = reading;
    }
    extent->reading = ledger->readings - 1;
    return 1;
}

static int crl_record_read(crl_ledger *ledger, int32_t step, int32_t *root, int64_t first,
                           int64_t end) {
    for (int64_t offset = first; offset < end; offset = ledger->extent[*root].end) {
        *root = crl_splay(ledger->extent, *root, offset);
        crl_report_writer(ledger, &ledger->extent[*root]);
        if (!crl_add_reader(ledger, step, &ledger->extent[*root])) {
            return 0;
        }
    }
    return 1;
}

CRL_INTERNAL int crl_ledger_record(crl_ledger *ledger, int32_t step, int32_t buffer, int64_t first,
                                   int64_t end, int writes) {
    int32_t *root = &ledger->root[buffer];
    if (first >= end) {
        return 1;
    }
    if (!crl_cut_extent(ledger, root, end) || !crl_cut_extent(ledger, root, first)) {
        return 0;
    }
    if (!writes) {
        return crl_record_read(ledger, step, root, first, end);
    }
    crl_record_write(ledger, step, &ledger->extent[*root], end);
    return 1;
}

CRL_INTERNAL int crl_open_ledger(const crl_memory *mem, int32_t buffers,
                                 crl_conflict_handler *on_conflict, void *context,
                                 crl_ledger *ledger) {
    const crl_extent untouched = {INT64_MIN, INT64_MAX, {-1, -1}, -1, -1};
    memset(ledger, 0, sizeof *ledger);
    ledger->mem = mem;
    ledger->on_conflict = on_conflict;
    ledger->context = context;
    ledger->spare = -1;
    ledger->root = CRL_NEW(mem, int32_t, buffers);
    ledger->extent = CRL_NEW(mem, crl_extent, buffers);
    if (!ledger->root || !ledger->extent) {
        return 0;
    }
    ledger->extents = buffers;
    ledger->extent_room = buffers;
    for (int32_t b = 0; b < buffers; b++) {
        ledger->root[b] = b;
        ledger->extent[b] = untouched;
    }
    return 1;
}

CRL_INTERNAL void crl_close_ledger(crl_ledger *ledger) {
    crl_free(ledger->mem, ledger->root);
    crl_free(ledger->mem, ledger->extent);
    crl_free(ledger->mem, ledger->reading);
}
