/* From the pivots that a search has found to an analysis whose plan replays them.
 *
 * The fronts stay those of the search, less the ones that found no pivot. A pivot off the diagonal
 * becomes part of the matching, which adds its row's and its column's lines to the fronts below.
 * A pair within one diagonal block needs none of that, since the replay exchanges rows there. */
#include "search.h"

/* Whether step k of a front and the next are a pair. */
static int crl_starts_pair(const int32_t *line, int32_t k, int32_t count) {
    return k + 1 < count && line[CRL_L] != line[CRL_U] && line[CRL_L] == line[CRL_SIDES + CRL_U] &&
           line[CRL_U] == line[CRL_SIDES + CRL_L];
}

/* Lists the pivots that front f has found, as a chain of fronts. `column` has the caller's column
 * at each place of the searched pivot order. */
static void crl_list_pivots(const crl_symbolic *searched, const crl_pivots *pivots, int32_t f,
                            const int32_t *column, int32_t *row_of_col, crl_supernodes *fronts) {
    const int32_t *line = pivots->line + CRL_SIDES * pivots->first[f];
    int32_t step = fronts->first_pivot[fronts->count];
    int32_t pair_end = 0;
    for (int32_t k = 0; k < pivots->count[f]; k++, step++, line += CRL_SIDES) {
        if (k >= pair_end && pivots->pairs != CRL_MATCHES_PAIRS &&
            crl_starts_pair(line, k, pivots->count[f])) {
            int straddles = (step + 1 - fronts->first_pivot[fronts->count]) % CRL_BLOCK == 0;
            pair_end = straddles && pivots->pairs == CRL_KEEPS_PAIRS ? pair_end : k + 2;
            if (straddles && pivots->pairs == CRL_JOINS_PAIRS) {
                fronts->parent[fronts->count] = fronts->count + 1;
                fronts->first_pivot[++fronts->count] = step;
            }
        }
        fronts->order[step] = column[line[CRL_U]];
        row_of_col[column[line[CRL_U]]] =
            searched->row_of_col[column[line[k < pair_end ? CRL_U : CRL_L]]];
    }
    if (pivots->count[f] > 0) {
        fronts->first_pivot[++fronts->count] = step;
    }
}

/* Front f of the tree has become the chain that starts at first[f]. */
static void crl_link_chains(const crl_tree *tree, int32_t *first, crl_supernodes *fronts) {
    int32_t end = fronts->count;
    for (int32_t f = tree->count - 1; f >= 0; f--) {
        int32_t above = tree->parent[f] < 0 ? -1 : first[tree->parent[f]];
        if (first[f] < end) {
            fronts->parent[end - 1] = above;
            end = first[f];
        } else {
            first[f] = above;
        }
    }
}

static caracal_status crl_analyze_pivots(crl_context *ctx, const crl_symbolic *searched,
                                         const crl_pivots *pivots, crl_symbolic *made) {
    const crl_memory *mem = &ctx->mem;
    const crl_tree *tree = &searched->analysis.tree;
    crl_input input = searched->input;
    int32_t n = input.rows.n;
    input.threads = ctx->setup.threads;
    crl_supernodes fronts;
    memset(&fronts, 0, sizeof fronts);
    fronts.order = CRL_NEW(mem, int32_t, n);
    int64_t most_fronts = (int64_t)tree->count + n / (CRL_BLOCK - 1);
    fronts.first_pivot = CRL_NEW(mem, int32_t, most_fronts + 1);
    fronts.parent = CRL_NEW(mem, int32_t, most_fronts);
    made->row_of_col = CRL_NEW(mem, int32_t, n);
    int32_t *scratch = CRL_NEW(mem, int32_t, (int64_t)n + tree->count);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    if (fronts.order && fronts.first_pivot && fronts.parent && made->row_of_col && scratch) {
        crl_invert_permutation(n, searched->analysis.system.place[CRL_U], scratch);
        fronts.first_pivot[0] = 0;
        for (int32_t f = 0; f < tree->count; f++) {
            scratch[(int64_t)n + f] = fronts.count;
            crl_list_pivots(searched, pivots, f, scratch, made->row_of_col, &fronts);
        }
        crl_link_chains(tree, scratch + n, &fronts);
        if (ctx->analyzer) {
            status = ctx->analyzer->analyze_fronts(ctx->analyzer->data, mem, &input,
                                                   made->row_of_col, crl_blocks_of(made), &fronts,
                                                   &made->analysis, &ctx->message);
        } else {
            status = crl_analyze_fronts(mem, &input, made->row_of_col, crl_blocks_of(made), &fronts,
                                        &made->analysis, &ctx->message);
        }
    }
    crl_free(mem, scratch);
    crl_supernodes_free(mem, &fronts);
    return status;
}

/* Adds the entries of the fronts' factors and their flops, padding included, times `sign`. */
static void crl_add_front_sizes(const crl_tree *tree, int sign, crl_analysis *analysis) {
    for (int32_t f = 0; f < tree->count; f++) {
        int64_t pivots = crl_tree_pivots(tree, f);
        int64_t order = crl_tree_order(tree, f);
        analysis->lu_entries += sign * pivots * (2 * order - pivots);
        analysis->lu_flops += sign * crl_elimination_flops((double)order, (double)pivots);
    }
}

/* The counts of the analysis grow by as much as its fronts have. Counting the columns anew would
 * leave out the padding exactly, but take as long as all the rest. */
static void crl_count_growth(const crl_analysis *unpivoted, crl_analysis *analysis) {
    analysis->ordering = unpivoted->ordering;
    analysis->ata_cholesky_entries = unpivoted->ata_cholesky_entries;
    crl_add_front_sizes(&analysis->tree, 1, analysis);
    crl_add_front_sizes(&unpivoted->tree, -1, analysis);
    analysis->lu_entries = unpivoted->lu_entries + CRL_MAX(analysis->lu_entries, 0);
    analysis->lu_flops = unpivoted->lu_flops + CRL_MAX(analysis->lu_flops, 0);
}

CRL_INTERNAL caracal_status crl_order_by_pivots(crl_context *ctx, crl_symbolic *searched,
                                                const crl_pivots *pivots, crl_symbolic **pivoted) {
    crl_symbolic *made = crl_derive_symbolic(&ctx->mem, crl_unpivoted(searched));
    *pivoted = made;
    if (!made) {
        return CARACAL_OUT_OF_MEMORY;
    }
    made->is_pivoted = 1;
    made->delayed_pivots = searched->delayed_pivots + pivots->delayed;
    CRL_TRY(crl_analyze_pivots(ctx, searched, pivots, made));
    crl_count_growth(&crl_unpivoted(searched)->analysis, &made->analysis);
    return CARACAL_OK;
}
