/* Sorting the strongly connected components into the small blocks, their levels, and the core. */
#include "blocks.h"

#include "../../ordering/components.h"

/* Bits of a component. A large one has both, and so has any other that belongs to the core. */
enum { CRL_AFTER_LARGE = 1, CRL_BEFORE_LARGE = 2, CRL_IN_CORE = 3 };

typedef struct crl_components {
    const crl_pattern *rows;
    const int32_t *row_of_col;
    int32_t count;
    int32_t *of_col;
    int32_t *first_col; /* [count + 1] into `col` */
    int32_t *col;
    int32_t *bits;
    int32_t *level;
} crl_components;

/* Calls visit(parts, c, other) for each entry in component c's rows that lies in another. */
static inline void crl_for_couplings(const crl_components *parts, int32_t c,
                                     void (*visit)(const crl_components *, int32_t, int32_t)) {
    const crl_pattern *rows = parts->rows;
    for (int32_t k = parts->first_col[c]; k < parts->first_col[c + 1]; k++) {
        int32_t row = parts->row_of_col[parts->col[k]];
        for (int64_t p = rows->start[row]; p < rows->start[row + 1]; p++) {
            if (parts->of_col[rows->index[p]] != c) {
                visit(parts, c, parts->of_col[rows->index[p]]);
            }
        }
    }
}

static void crl_inherit_after(const crl_components *parts, int32_t c, int32_t earlier) {
    parts->bits[c] |= parts->bits[earlier] & CRL_AFTER_LARGE;
}

static void crl_pass_on_before(const crl_components *parts, int32_t c, int32_t earlier) {
    parts->bits[earlier] |= parts->bits[c] & CRL_BEFORE_LARGE;
}

static int crl_follows_core(int32_t bits) {
    return bits == CRL_AFTER_LARGE;
}

/* Levels count from 0 on each side of the core. */
static void crl_rise_above(const crl_components *parts, int32_t c, int32_t earlier) {
    if (crl_follows_core(parts->bits[c]) == crl_follows_core(parts->bits[earlier]) &&
        parts->bits[earlier] != CRL_IN_CORE) {
        parts->level[c] = CRL_MAX(parts->level[c], parts->level[earlier] + 1);
    }
}

/* Gives each component its level. Returns how many small blocks there are. */
static int32_t crl_level_components(const crl_components *parts, crl_blocks *blocks) {
    int has_large = 0; /* until then there is nothing to inherit */
    for (int32_t c = 0; c < parts->count; c++) {
        int is_large = parts->first_col[c + 1] - parts->first_col[c] > CRL_BLOCK;
        parts->bits[c] = is_large ? CRL_IN_CORE : 0;
        if (has_large && !is_large) {
            crl_for_couplings(parts, c, crl_inherit_after);
        }
        has_large |= is_large;
    }
    for (int32_t c = parts->count - 1; c >= 0; c--) {
        if (parts->bits[c] & CRL_BEFORE_LARGE) {
            crl_for_couplings(parts, c, crl_pass_on_before);
        }
    }
    int32_t levels[] = {0, 0}; /* before the core, and after it */
    int32_t small_blocks = 0;
    for (int32_t c = 0; c < parts->count; c++) {
        parts->level[c] = 0;
        if (parts->bits[c] != CRL_IN_CORE) {
            crl_for_couplings(parts, c, crl_rise_above);
            int32_t *side = &levels[crl_follows_core(parts->bits[c])];
            *side = CRL_MAX(*side, parts->level[c] + 1);
            small_blocks++;
        }
    }
    for (int32_t c = 0; c < parts->count; c++) {
        parts->level[c] += parts->bits[c] == CRL_IN_CORE      ? levels[0]
                           : crl_follows_core(parts->bits[c]) ? levels[0] + 1
                                                              : 0;
    }
    blocks->core_level = levels[0];
    blocks->levels = levels[0] + 1 + levels[1];
    return small_blocks;
}

/* `sorted` has room for the components, and `first` for one more than the levels. */
static void crl_number_blocks(const crl_components *parts, int32_t *sorted, int32_t *first,
                              crl_blocks *blocks) {
    crl_bucket_items(blocks->levels, parts->count, parts->level, first, sorted);
    int32_t block = 0;
    int32_t pivots = 0;
    for (int32_t level = 0; level < blocks->levels; level++) {
        int is_core = level == blocks->core_level;
        blocks->level_start[level] = pivots;
        if (is_core) {
            blocks->core = block;
            blocks->first_pivot[block++] = pivots;
        }
        for (int32_t i = first[level]; i < first[level + 1]; i++) {
            int32_t c = sorted[i];
            if (!is_core) {
                blocks->first_pivot[block++] = pivots;
            }
            for (int32_t k = parts->first_col[c]; k < parts->first_col[c + 1]; k++, pivots++) {
                blocks->of_col[parts->col[k]] = block - 1;
            }
        }
    }
    blocks->first_pivot[block] = pivots;
    blocks->level_start[blocks->levels] = pivots;
}

/* `length` has room for each column, and `longest` for each level. */
static void crl_count_couplings(const crl_components *parts, int32_t *length, int32_t *longest,
                                crl_blocks *blocks) {
    const crl_pattern *rows = parts->rows;
    crl_fill(length, rows->n, 0);
    crl_fill(longest, blocks->levels, 0);
    for (int32_t j = 0; j < rows->n; j++) {
        int32_t row = parts->row_of_col[j];
        int32_t in_row = 0;
        for (int64_t p = rows->start[row]; p < rows->start[row + 1]; p++) {
            int is_coupling = blocks->of_col[rows->index[p]] != blocks->of_col[j];
            in_row += is_coupling;
            length[rows->index[p]] += is_coupling;
        }
        int32_t *of_level = &longest[parts->level[parts->of_col[j]]];
        *of_level = CRL_MAX(*of_level, in_row);
        blocks->couplings += in_row;
    }
    for (int32_t j = 0; j < rows->n; j++) {
        int32_t *of_level = &longest[parts->level[parts->of_col[j]]];
        *of_level = CRL_MAX(*of_level, length[j]);
    }
    for (int32_t level = 0; level < blocks->levels; level++) {
        blocks->longest_lines += longest[level];
    }
}

static caracal_status crl_sort_components(const crl_memory *mem, const crl_components *parts,
                                          crl_blocks *blocks) {
    int32_t n = parts->rows->n;
    crl_bucket_items(parts->count, n, parts->of_col, parts->first_col, parts->col);
    int32_t small_blocks = crl_level_components(parts, blocks);
    if (small_blocks == 0) {
        memset(blocks, 0, sizeof *blocks);
        return CARACAL_OK;
    }
    blocks->count = small_blocks + 1;
    blocks->of_col = CRL_NEW(mem, int32_t, n);
    blocks->first_pivot = CRL_NEW(mem, int32_t, blocks->count + 1);
    blocks->level_start = CRL_NEW(mem, int32_t, blocks->levels + 1);
    int32_t *scratch = CRL_NEW(mem, int32_t, (int64_t)n + blocks->levels + 1);
    int has_room = blocks->of_col && blocks->first_pivot && blocks->level_start && scratch;
    if (has_room) {
        crl_number_blocks(parts, scratch, scratch + n, blocks);
        crl_count_couplings(parts, scratch, scratch + n, blocks);
    }
    crl_free(mem, scratch);
    return has_room ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

CRL_INTERNAL caracal_status crl_find_blocks(const crl_memory *mem, const crl_pattern *rows,
                                            const int32_t *row_of_col, crl_blocks *blocks) {
    int64_t n = rows->n;
    memset(blocks, 0, sizeof *blocks);
    int32_t *memory = CRL_NEW(mem, int32_t, 5 * n + 1);
    int32_t count = memory ? crl_strong_components(mem, rows, row_of_col, memory) : -1;
    caracal_status status = count < 0 ? CARACAL_OUT_OF_MEMORY : CARACAL_OK;
    if (count > 1) {
        crl_components parts = {rows,           row_of_col, count,          memory,
                                memory + 4 * n, memory + n, memory + 2 * n, memory + 3 * n};
        status = crl_sort_components(mem, &parts, blocks);
    }
    crl_free(mem, memory);
    return status;
}

CRL_INTERNAL void crl_blocks_free(const crl_memory *mem, crl_blocks *blocks) {
    crl_free(mem, blocks->of_col);
    crl_free(mem, blocks->first_pivot);
    crl_free(mem, blocks->level_start);
    memset(blocks, 0, sizeof *blocks);
}
