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

/* Makes the root an extent that starts at `offset`. Returns whether memory sufficed. */
static int crl_cut_extent(crl_ledger *ledger, int32_t *root, int64_t offset) {
    int32_t whole = crl_splay(ledger->extent, *root, offset);
    crl_extent tail = ledger->extent[whole];
    *root = whole;
    if (tail.first == offset) {
        return 1;
    }
    tail.first = offset;
    tail.child[0] = whole;
    ledger->extent[whole].end = offset;
    ledger->extent[whole].child[1] = -1;
    if (ledger->spare >= 0) {
        *root = ledger->spare;
        ledger->spare = ledger->extent[*root].child[0];
        ledger->extent[*root] = tail;
    } else {
        *root = ledger->extents;
        CRL_APPEND(ledger->pool, ledger->extent, ledger->extents, tail);
    }
    return !ledger->pool->failed;
}

/* The readers follow the writer, so a wait for that is needed only where there are none. */
static void crl_follow_users(const crl_ledger *ledger, const crl_extent *extent) {
    if (extent->reading < 0) {
        crl_draft_follows(ledger->draft, extent->writer);
    }
    for (int32_t r = extent->reading; r >= 0; r = ledger->reading[r].earlier) {
        crl_draft_follows(ledger->draft, ledger->reading[r].step);
    }
}

/* The root takes in the extents up to `end`. */
static void crl_record_write(crl_ledger *ledger, int32_t step, crl_extent *root, int64_t end) {
    crl_follow_users(ledger, root);
    while (root->end < end) {
        int32_t index = crl_splay(ledger->extent, root->child[1], root->end);
        crl_extent *next = &ledger->extent[index];
        crl_follow_users(ledger, next);
        root->end = next->end;
        root->child[1] = next->child[1];
        next->child[0] = ledger->spare;
        ledger->spare = index;
    }
    root->writer = step;
    root->reading = -1;
}

static void crl_add_reader(crl_ledger *ledger, int32_t step, crl_extent *extent) {
    if (extent->reading >= 0 && ledger->reading[extent->reading].step == step) {
        return;
    }
    const crl_reading *last = ledger->readings ? &ledger->reading[ledger->readings - 1] : NULL;
    if (!last || last->step != step || last->earlier != extent->reading) {
        crl_reading reading = {step, extent->reading};
        CRL_APPEND(ledger->pool, ledger->reading, ledger->readings, reading);
    }
    extent->reading = ledger->readings - 1;
}

CRL_INTERNAL void crl_ledger_record(crl_ledger *ledger, int32_t step, int32_t buffer, int64_t first,
                                    int64_t end, int writes) {
    int32_t *root = &ledger->root[buffer];
    if (first >= end || !crl_cut_extent(ledger, root, end) ||
        !crl_cut_extent(ledger, root, first)) {
        return;
    }
    if (writes) {
        crl_record_write(ledger, step, &ledger->extent[*root], end);
        return;
    }
    for (int64_t offset = first; offset < end; offset = ledger->extent[*root].end) {
        *root = crl_splay(ledger->extent, *root, offset);
        crl_draft_follows(ledger->draft, ledger->extent[*root].writer);
        crl_add_reader(ledger, step, &ledger->extent[*root]);
    }
}

CRL_INTERNAL void crl_open_ledger(crl_pool *pool, crl_draft *draft, int32_t buffers,
                                  crl_ledger *ledger) {
    const crl_extent untouched = {INT64_MIN, INT64_MAX, {-1, -1}, -1, -1};
    memset(ledger, 0, sizeof *ledger);
    ledger->pool = pool;
    ledger->draft = draft;
    ledger->spare = -1;
    ledger->root = CRL_TEMPORARY(pool, int32_t, buffers);
    for (int32_t b = 0; b < buffers && !pool->failed; b++) {
        ledger->root[b] = b;
        CRL_APPEND(pool, ledger->extent, ledger->extents, untouched);
    }
}

CRL_INTERNAL void crl_close_ledger(crl_ledger *ledger) {
    crl_free(ledger->pool->mem, ledger->extent);
    crl_free(ledger->pool->mem, ledger->reading);
}
