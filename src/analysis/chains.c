/* Cutting supernodes into chains, for a batch on a GPU. A front with more than one diagonal block
 * is tiled, and takes several launches however small it is. A chain of small fronts is far less
 * work, as long as their update matrices are small too. */
#include "tree.h"

enum { CRL_LARGEST_CHAINED_FRONT = 80 };

static int32_t crl_links_of_chain(const crl_supernodes *supernodes, int32_t node) {
    int32_t pivots = supernodes->first_pivot[node + 1] - supernodes->first_pivot[node];
    int is_small = pivots + supernodes->updates[node] <= CRL_LARGEST_CHAINED_FRONT;
    return is_small ? CRL_CEIL_DIV(pivots, CRL_BLOCK) : 1;
}

/* Children hang from the first link. That is the largest front, so it gets the pivots that are left
 * over when each later link has a whole diagonal block. */
static void crl_list_chains(const crl_supernodes *whole, const int32_t *first_link,
                            crl_supernodes *cut) {
    for (int32_t node = 0; node < whole->count; node++) {
        int32_t last = first_link[node + 1] - 1;
        for (int32_t link = first_link[node]; link <= last; link++) {
            cut->first_pivot[link] = whole->first_pivot[node + 1] - (last + 1 - link) * CRL_BLOCK;
            cut->parent[link] = link + 1;
        }
        cut->first_pivot[first_link[node]] = whole->first_pivot[node];
        cut->parent[last] = whole->parent[node] < 0 ? -1 : first_link[whole->parent[node]];
    }
    cut->first_pivot[cut->count] = whole->first_pivot[whole->count];
}

CRL_INTERNAL caracal_status crl_cut_into_chains(const crl_memory *mem, const crl_graph *graph,
                                                int threads, crl_supernodes *supernodes) {
    int32_t *first_link = CRL_NEW(mem, int32_t, supernodes->count + 1);
    if (!first_link) {
        return CARACAL_OUT_OF_MEMORY;
    }
    first_link[0] = 0;
    for (int32_t node = 0; node < supernodes->count; node++) {
        first_link[node + 1] = first_link[node] + crl_links_of_chain(supernodes, node);
    }
    crl_supernodes whole = *supernodes;
    caracal_status status = CARACAL_OK;
    if (first_link[whole.count] > whole.count) {
        supernodes->count = first_link[whole.count];
        supernodes->first_pivot = CRL_NEW(mem, int32_t, supernodes->count + 1);
        supernodes->parent = CRL_NEW(mem, int32_t, supernodes->count);
        supernodes->updates = NULL;
        status = CARACAL_OUT_OF_MEMORY;
        if (supernodes->first_pivot && supernodes->parent) {
            crl_list_chains(&whole, first_link, supernodes);
            status = crl_count_update_rows(mem, graph, threads, supernodes);
        }
        whole.order = NULL;
        crl_supernodes_free(mem, &whole);
    }
    crl_free(mem, first_link);
    return status;
}
