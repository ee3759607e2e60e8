/* An unweighted matching that starts from the diagonal. A gap is a row without a diagonal entry. */
#include "gaps.h"

#include "sorted.h"

/* Passes over all entries, after which the search gives up rather than take quadratic time. */
enum { CRL_GAPS_MOST_PASSES = 256 };

/* ---- Pairs: a gap and another row exchange their columns ---- */

/* Entry (gap, j) must be stored. Returns whether row j could take the gap's column in return. */
static inline int crl_gaps_exchange(const crl_pattern *rows, int32_t gap, int32_t j,
                                    int32_t *row_of_col) {
    if (crl_sorted_entry(rows, j, gap) < 0) {
        return 0;
    }
    row_of_col[j] = gap;
    row_of_col[gap] = j;
    return 1;
}

/* Gives each gap that is left the first row that will do: another such gap, or else a row that is
 * still on the diagonal. Returns whether all found one. */
static int crl_gaps_pair_greedily(const crl_pattern *rows, int with_gaps, int32_t *row_of_col) {
    int all_paired = 1;
    for (int32_t i = 0; i < rows->n; i++) {
        for (int64_t p = rows->start[i]; row_of_col[i] < 0 && p < rows->start[i + 1]; p++) {
            int32_t j = rows->index[p];
            if (row_of_col[j] == (with_gaps ? -1 : j)) {
                crl_gaps_exchange(rows, i, j, row_of_col);
            }
        }
        all_paired &= row_of_col[i] >= 0;
    }
    return all_paired;
}

/* Matches the diagonal, and pairs gaps with each other, since some may have no other neighbour. */
static void crl_gaps_start(const crl_pattern *rows, int32_t *row_of_col) {
    for (int32_t i = 0; i < rows->n; i++) {
        row_of_col[i] = crl_sorted_entry(rows, i, i) < 0 ? -1 : i;
    }
    crl_gaps_pair_greedily(rows, 1, row_of_col);
}

/* The unpaired gaps that have an entry in a column. */
typedef struct crl_gaps_claims {
    int32_t count;
    int32_t mixed; /* the exclusive or of them all, which names the last one */
} crl_gaps_claims;

/* A column that only one gap claims can go to that gap with no loss (Karp and Sipser, 1981), which
 * frees others in turn. That unravels constraints that are a discretized PDE from the boundary on,
 * where a greedy choice leaves paths across the whole mesh. `claims` is zeroed. */
static void crl_gaps_pair_sole_claims(const crl_pattern *rows, crl_gaps_claims *claims,
                                      int32_t *stack, int32_t *row_of_col) {
    for (int32_t i = 0; i < rows->n; i++) {
        for (int64_t p = rows->start[i]; row_of_col[i] < 0 && p < rows->start[i + 1]; p++) {
            claims[rows->index[p]].count++;
            claims[rows->index[p]].mixed ^= i;
        }
    }
    int32_t count = 0;
    for (int32_t j = 0; j < rows->n; j++) {
        if (claims[j].count == 1) {
            stack[count++] = j;
        }
    }
    while (count > 0) {
        int32_t j = stack[--count];
        int32_t gap = claims[j].mixed;
        if (claims[j].count != 1 || row_of_col[j] != j ||
            !crl_gaps_exchange(rows, gap, j, row_of_col)) {
            continue;
        }
        for (int64_t p = rows->start[gap]; p < rows->start[gap + 1]; p++) {
            claims[rows->index[p]].mixed ^= gap;
            if (--claims[rows->index[p]].count == 1) {
                stack[count++] = rows->index[p];
            }
        }
    }
}

/* ---- Augmenting paths, depth first (Pothen and Fan, 1990) ---- */

typedef struct crl_gaps_step {
    int32_t row;
    int32_t tried; /* of its entries */
    int32_t col;   /* the last of those */
} crl_gaps_step;

typedef struct crl_gaps_search {
    const crl_pattern *rows;
    int32_t *row_of_col;
    int32_t *visited_in; /* the last round that came to each column */
    crl_gaps_step *path;
    int32_t round;
    int64_t entries_left;
} crl_gaps_search;

/* The column to go on to, or -1. A free one comes first. Rounds take the rest in alternate
 * directions, so that they do not all go astray in the same way. */
static int32_t crl_gaps_next_col(crl_gaps_search *search, crl_gaps_step *step) {
    const int64_t *start = search->rows->start + step->row;
    const int32_t *cols = search->rows->index + start[0];
    int32_t length = (int32_t)(start[1] - start[0]);
    if (step->tried == 0) {
        search->entries_left -= 1 + (int64_t)length;
        for (int32_t k = 0; k < length; k++) {
            if (search->row_of_col[cols[k]] < 0) {
                return cols[k];
            }
        }
    }
    while (step->tried < length) {
        int32_t k = step->tried++;
        int32_t j = cols[search->round % 2 ? k : length - 1 - k];
        if (search->visited_in[j] != search->round) {
            return j;
        }
    }
    return -1;
}

/* Returns whether it matched the root, over columns that this round has not visited. */
static int crl_gaps_augment(crl_gaps_search *search, int32_t root) {
    crl_gaps_step *path = search->path;
    int32_t depth = 0;
    path[0].row = root;
    path[0].tried = 0;
    while (depth >= 0) {
        int32_t j = crl_gaps_next_col(search, &path[depth]);
        if (j < 0) {
            depth--;
            continue;
        }
        search->visited_in[j] = search->round;
        path[depth].col = j;
        if (search->row_of_col[j] < 0) {
            break;
        }
        depth++;
        path[depth].row = search->row_of_col[j];
        path[depth].tried = 0;
    }
    for (int32_t k = 0; k <= depth; k++) {
        search->row_of_col[path[k].col] = path[k].row;
    }
    return depth >= 0;
}

/* So far rows were only exchanged, so the free rows have the numbers of the free columns. */
static int crl_gaps_complete(crl_gaps_search *search, int32_t *roots) {
    int32_t count = 0;
    for (int32_t j = 0; j < search->rows->n; j++) {
        if (search->row_of_col[j] < 0) {
            roots[count++] = j;
        }
    }
    int32_t before = INT32_MAX;
    while (count > 0 && count < before && search->entries_left > 0) {
        before = count;
        count = 0;
        search->round++;
        for (int32_t k = 0; k < before; k++) {
            if (!crl_gaps_augment(search, roots[k])) {
                roots[count++] = roots[k];
            }
        }
    }
    return count == 0;
}

CRL_INTERNAL caracal_status crl_gaps_pair_up(const crl_memory *mem, const crl_pattern *rows,
                                             int32_t *row_of_col) {
    int32_t n = rows->n;
    crl_gaps_start(rows, row_of_col);
    if (crl_gaps_pair_greedily(rows, 0, row_of_col)) {
        return CARACAL_OK;
    }
    crl_gaps_claims *claims = CRL_NEW_ZEROED(mem, crl_gaps_claims, n);
    int32_t *list = CRL_NEW(mem, int32_t, n);
    crl_gaps_search search = {rows, row_of_col, NULL, NULL, 0, 0};
    search.visited_in = CRL_NEW_ZEROED(mem, int32_t, n);
    search.path = CRL_NEW(mem, crl_gaps_step, n);
    search.entries_left = CRL_GAPS_MOST_PASSES * (rows->start[n] + n);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (claims && list && search.visited_in && search.path) {
        crl_gaps_start(rows, row_of_col);
        crl_gaps_pair_sole_claims(rows, claims, list, row_of_col);
        int is_perfect =
            crl_gaps_pair_greedily(rows, 0, row_of_col) || crl_gaps_complete(&search, list);
        status = is_perfect ? CARACAL_OK : CARACAL_INACCURATE;
    }
    crl_free(mem, search.path);
    crl_free(mem, search.visited_in);
    crl_free(mem, list);
    crl_free(mem, claims);
    return status;
}
