/* Each row of A is a clique in the graph of A'A. Eliminating the row's first column fills that
 * clique in anyway, so a star from the first column to the others gives the same factor (Gilbert,
 * Li, Ng and Peyton, 2001). */
#include "ata.h"

/* The column of a row, which is not empty, that is eliminated first. */
static int32_t crl_ata_centre(const crl_pattern *rows, int32_t i, const int32_t *place) {
    int32_t centre = rows->index[rows->start[i]];
    for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
        centre = place[rows->index[p]] < place[centre] ? rows->index[p] : centre;
    }
    return centre;
}

/* For each edge of each star, advances `next` at both ends. Stores the edge, unless `index` is
 * NULL. */
static void crl_ata_add_stars(const crl_pattern *rows, const int32_t *place, int64_t *next,
                              int32_t *index) {
    for (int32_t i = 0; i < rows->n; i++) {
        int32_t centre = rows->start[i] < rows->start[i + 1] ? crl_ata_centre(rows, i, place) : -1;
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int32_t j = rows->index[p];
            if (j == centre) {
                continue;
            }
            if (index) {
                index[next[centre]] = j;
                index[next[j]] = centre;
            }
            next[centre]++;
            next[j]++;
        }
    }
}

static void crl_ata_drop_repeats(crl_graph *graph, int32_t *listed_by) {
    int64_t kept = 0;
    int64_t p = 0;
    crl_fill(listed_by, graph->n, -1);
    for (int32_t v = 0; v < graph->n; v++) {
        for (; p < graph->start[v + 1]; p++) {
            if (listed_by[graph->index[p]] != v) {
                listed_by[graph->index[p]] = v;
                graph->index[kept++] = graph->index[p];
            }
        }
        graph->start[v + 1] = kept;
    }
}

/* stars->start holds n + 2 zeros, and `scratch` has room for n items. */
static void crl_ata_build_stars(const crl_pattern *rows, const int32_t *order, int32_t *scratch,
                                crl_graph *stars) {
    crl_invert_permutation(rows->n, order, scratch);
    crl_ata_add_stars(rows, scratch, stars->start + 2, NULL);
    for (int32_t v = 1; v < rows->n; v++) {
        stars->start[v + 1] += stars->start[v];
    }
    crl_ata_add_stars(rows, scratch, stars->start + 1, stars->index);
    crl_ata_drop_repeats(stars, scratch);
}

CRL_INTERNAL caracal_status crl_eliminate_ata(const crl_memory *mem, const crl_pattern *rows,
                                              const int32_t *order, crl_elimination *result) {
    memset(result, 0, sizeof *result);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    crl_graph stars = {rows->n, NULL, NULL};
    stars.start = CRL_NEW_ZEROED(mem, int64_t, (int64_t)rows->n + 2);
    stars.index = CRL_NEW(mem, int32_t, 2 * rows->start[rows->n]);
    int32_t *scratch = CRL_NEW(mem, int32_t, rows->n);
    if (stars.start && stars.index && scratch) {
        crl_ata_build_stars(rows, order, scratch, &stars);
        status = crl_eliminate(mem, &stars, order, 1, result);
    }
    crl_free(mem, scratch);
    crl_pattern_free(mem, &stars);
    return status;
}
