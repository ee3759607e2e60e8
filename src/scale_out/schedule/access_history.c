/* The extents are kept in splay trees (Sleator and Tarjan, 1985), because a step's accesses tend to
 * lie near each other and near those of the step before. */
#include "access_history.h"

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
static int crl_cut_extent(crl_access_history *history, int32_t *root, int64_t offset) {
    int32_t whole = crl_splay(history->extent, *root, offset);
    crl_extent tail = history->extent[whole];
    *root = whole;
    if (tail.first == offset) {
        return 1;
    }
    tail.first = offset;
    tail.child[0] = whole;
    history->extent[whole].end = offset;
    history->extent[whole].child[1] = -1;
    if (history->spare >= 0) {
        *root = history->spare;
        history->spare = history->extent[*root].child[0];
        history->extent[*root] = tail;
    } else {
        *root = history->extents;
        CRL_APPEND(history->pool, history->extent, history->extents, tail);
    }
    return !history->pool->failed;
}

/* The readers follow the writer, so a wait for that is needed only where there are none. */
static void crl_follow_users(const crl_access_history *history, const crl_extent *extent) {
    if (extent->reading < 0) {
        crl_dag_follows(history->dag, extent->writer);
    }
    for (int32_t r = extent->reading; r >= 0; r = history->reading[r].earlier) {
        crl_dag_follows(history->dag, history->reading[r].step);
    }
}

/* The root takes in the extents up to `end`. */
static void crl_record_write(crl_access_history *history, int32_t step, crl_extent *root,
                             int64_t end) {
    crl_follow_users(history, root);
    while (root->end < end) {
        int32_t index = crl_splay(history->extent, root->child[1], root->end);
        crl_extent *next = &history->extent[index];
        crl_follow_users(history, next);
        root->end = next->end;
        root->child[1] = next->child[1];
        next->child[0] = history->spare;
        history->spare = index;
    }
    root->writer = step;
    root->reading = -1;
}

static void crl_add_reader(crl_access_history *history, int32_t step, crl_extent *extent) {
    if (extent->reading >= 0 && history->reading[extent->reading].step == step) {
        return;
    }
    const crl_reading *last = history->readings ? &history->reading[history->readings - 1] : NULL;
    if (!last || last->step != step || last->earlier != extent->reading) {
        crl_reading reading = {step, extent->reading};
        CRL_APPEND(history->pool, history->reading, history->readings, reading);
    }
    extent->reading = history->readings - 1;
}

CRL_INTERNAL void crl_record_access(crl_access_history *history, int32_t step, int32_t buffer,
                                    int64_t first, int64_t end, int writes) {
    int32_t *root = &history->root[buffer];
    if (first >= end || !crl_cut_extent(history, root, end) ||
        !crl_cut_extent(history, root, first)) {
        return;
    }
    if (writes) {
        crl_record_write(history, step, &history->extent[*root], end);
        return;
    }
    for (int64_t offset = first; offset < end; offset = history->extent[*root].end) {
        *root = crl_splay(history->extent, *root, offset);
        crl_dag_follows(history->dag, history->extent[*root].writer);
        crl_add_reader(history, step, &history->extent[*root]);
    }
}

CRL_INTERNAL void crl_open_history(crl_pool *pool, crl_dag *dag, int32_t buffers,
                                   crl_access_history *history) {
    const crl_extent untouched = {INT64_MIN, INT64_MAX, {-1, -1}, -1, -1};
    memset(history, 0, sizeof *history);
    history->pool = pool;
    history->dag = dag;
    history->spare = -1;
    history->root = CRL_TEMPORARY(pool, int32_t, buffers);
    for (int32_t b = 0; b < buffers && !pool->failed; b++) {
        history->root[b] = b;
        CRL_APPEND(pool, history->extent, history->extents, untouched);
    }
}

CRL_INTERNAL void crl_close_history(crl_access_history *history) {
    crl_free(history->pool->mem, history->extent);
    crl_free(history->pool->mem, history->reading);
}
