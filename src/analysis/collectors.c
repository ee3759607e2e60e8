/* Collectors: fronts without pivots, which bound how many children a front has to add. */
#include "tree.h"

#include "keys.h"

enum { CRL_FAN_IN = 12, CRL_COLLECTOR_ORDER = 64 };
/* Children whose update matrices take this many times their parent's room get larger collectors
 * too. Otherwise all of them would be alive at once, as under a dense border. */
enum { CRL_CROWDED_FAMILY = 16 };

typedef struct crl_collecting {
    crl_tree tree; /* the new tree, so far */
    int32_t row_room;
    int32_t *number; /* in the new tree, of each front of the old one */
    int64_t *family; /* the children in hand: first update row << 32 | front; then room to sort */
    int is_crowded;
    int32_t *rows; /* of the collector in hand; these two have room for any front's */
    int32_t *joined;
} crl_collecting;

static int32_t crl_append_front(crl_tree *tree, int32_t pivots, const int32_t *rows,
                                int32_t updates) {
    int32_t front = tree->count++;
    tree->parent[front] = -1;
    tree->first_pivot[front + 1] = tree->first_pivot[front] + pivots;
    tree->first_row[front + 1] = tree->first_row[front] + updates;
    memcpy(tree->row + tree->first_row[front], rows, (size_t)updates * sizeof *rows);
    return front;
}

static int64_t crl_family_key(const crl_tree *tree, int32_t front) {
    return (int64_t)tree->row[tree->first_row[front]] << 32 | front;
}

/* Adds a front's update rows to the collector's, unless those would be more than `most`. */
static int crl_join_rows(const crl_collecting *work, int32_t front, int32_t most, int32_t *size) {
    const crl_tree *tree = &work->tree;
    int32_t *set = work->rows;
    int32_t *joined = work->joined;
    int32_t count = 0;
    int32_t i = 0;
    int32_t r = tree->first_row[front];
    while (i < *size || r < tree->first_row[front + 1]) {
        if (count == most) {
            return 0;
        }
        int32_t old_row = i < *size ? set[i] : INT32_MAX;
        int32_t new_row = r < tree->first_row[front + 1] ? tree->row[r] : INT32_MAX;
        joined[count++] = CRL_MIN(old_row, new_row);
        i += old_row <= new_row;
        r += new_row <= old_row;
    }
    memcpy(set, joined, (size_t)count * sizeof *set);
    *size = count;
    return 1;
}

static int32_t crl_member_of_family(const crl_collecting *work, int32_t index) {
    return (int32_t)(work->family[index] & INT32_MAX);
}

/* Joins a few children with much the same rows. This and the next return where their run ends. */
static int32_t crl_join_similar(const crl_collecting *work, int32_t first, int32_t size,
                                int32_t *updates) {
    int32_t own = crl_tree_updates(&work->tree, crl_member_of_family(work, first));
    int32_t most = CRL_MAX(work->is_crowded ? own + own / 2 : 0, (int32_t)CRL_COLLECTOR_ORDER);
    int32_t end = first;
    *updates = 0;
    while (end < CRL_MIN(size, first + CRL_FAN_IN) &&
           crl_join_rows(work, crl_member_of_family(work, end), most, updates)) {
        end++;
    }
    return end;
}

/* Joins any children, until their update matrices take several times the collector's. */
static int32_t crl_join_enough(const crl_collecting *work, int32_t first, int32_t size,
                               int32_t *updates) {
    double values = 0;
    int32_t end = first;
    *updates = 0;
    while (end < size && values <= (double)CRL_CROWDED_FAMILY / 2 * *updates * *updates) {
        int32_t child = crl_member_of_family(work, end++);
        double own = crl_tree_updates(&work->tree, child);
        crl_join_rows(work, child, INT32_MAX, updates);
        values += own * own;
    }
    return end;
}

/* Replaces runs of children by a collector each. Returns the family's new size. */
static int32_t crl_collect_family(crl_collecting *work, int32_t size, int joins_any) {
    crl_tree *tree = &work->tree;
    int64_t *family = work->family;
    crl_sort_keys(family, size, family + size);
    int32_t kept = 0;
    for (int32_t first = 0; first < size;) {
        int32_t updates = 0;
        int32_t end = (joins_any ? crl_join_enough : crl_join_similar)(work, first, size, &updates);
        if (end - first < 3 || updates > work->row_room) {
            for (end = joins_any ? end : first + 1; first < end; first++) {
                family[kept++] = family[first];
            }
            continue;
        }
        work->row_room -= updates;
        int32_t collector = crl_append_front(tree, 0, work->rows, updates);
        for (; first < end; first++) {
            tree->parent[family[first] & INT32_MAX] = collector;
        }
        family[kept++] = crl_family_key(tree, collector);
    }
    return kept;
}

static double crl_values_of_family(const crl_collecting *work, int32_t size) {
    double values = 0;
    for (int32_t i = 0; i < size; i++) {
        double updates = crl_tree_updates(&work->tree, crl_member_of_family(work, i));
        values += updates * updates;
    }
    return values;
}

static void crl_copy_front(crl_collecting *work, const crl_tree *old, int32_t front) {
    crl_tree *tree = &work->tree;
    int32_t size = 0;
    for (int32_t c = old->first_child[front]; c < old->first_child[front + 1]; c++) {
        work->family[size++] = crl_family_key(tree, work->number[old->child[c]]);
    }
    double order = crl_tree_order(old, front);
    double most_values = (double)CRL_CROWDED_FAMILY * order * order;
    work->is_crowded = crl_values_of_family(work, size) > most_values;
    /* Each round makes the tree deeper, so stop when one gains little. */
    for (int32_t before = INT32_MAX; size > 2 * CRL_FAN_IN && size <= before / 2;) {
        before = size;
        size = crl_collect_family(work, size, 0);
    }
    /* Children with unlike rows, as points seen by different cameras, are still all there. */
    most_values = CRL_MAX(most_values, CRL_HARMLESS_FAMILY);
    for (int32_t before = INT32_MAX;
         work->is_crowded && size < before && crl_values_of_family(work, size) > most_values;) {
        before = size;
        size = crl_collect_family(work, size, 1);
    }
    work->number[front] =
        crl_append_front(tree, crl_tree_pivots(old, front), old->row + old->first_row[front],
                         crl_tree_updates(old, front));
    for (int32_t i = 0; i < size; i++) {
        tree->parent[work->family[i] & INT32_MAX] = work->number[front];
    }
}

CRL_INTERNAL caracal_status crl_insert_collectors(const crl_memory *mem, crl_tree *tree) {
    int32_t largest_family = 0;
    for (int32_t front = 0; front < tree->count; front++) {
        int32_t size = tree->first_child[front + 1] - tree->first_child[front];
        largest_family = CRL_MAX(largest_family, size);
    }
    if (largest_family <= 2 * CRL_FAN_IN) {
        return CARACAL_OK;
    }
    /* A collector replaces three children or more, so they add fewer than half as many fronts. */
    int64_t fronts = (int64_t)tree->count + tree->count / 2;
    int32_t largest_order = crl_largest_front(tree);
    crl_collecting work;
    memset(&work, 0, sizeof work);
    work.row_room = tree->first_row[tree->count];
    work.number = CRL_NEW(mem, int32_t, tree->count);
    work.family = CRL_NEW(mem, int64_t, 2 * (int64_t)largest_family);
    work.rows = CRL_NEW(mem, int32_t, largest_order);
    work.joined = CRL_NEW(mem, int32_t, largest_order);
    work.tree.first_pivot = CRL_NEW_ZEROED(mem, int32_t, fronts + 1);
    work.tree.parent = CRL_NEW(mem, int32_t, fronts);
    work.tree.first_row = CRL_NEW_ZEROED(mem, int32_t, fronts + 1);
    work.tree.row = CRL_NEW(mem, int32_t, 2 * (int64_t)work.row_room);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (work.number && work.family && work.rows && work.joined && work.tree.first_pivot &&
        work.tree.parent && work.tree.first_row && work.tree.row) {
        for (int32_t front = 0; front < tree->count; front++) {
            crl_copy_front(&work, tree, front);
        }
        status = crl_list_children(mem, &work.tree);
    }
    crl_tree_free(mem, tree);
    *tree = work.tree;
    crl_free(mem, work.number);
    crl_free(mem, work.family);
    crl_free(mem, work.rows);
    crl_free(mem, work.joined);
    return status;
}
