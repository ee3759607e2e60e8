/* Running the passes of a spread plan. */
#include "spreader.h"

/* A chore aims at this part of a store, so that one is fetched and one written back as it runs. */
enum { CRL_CHORES_A_STORE = 3 };

CRL_INTERNAL void *crl_list_add(crl_spreader *spreader, crl_list *list, size_t size) {
    void *grown = NULL;
    if (!spreader->failed && list->count < INT32_MAX) {
        grown = crl_grow(spreader->planner.mem, list->items, &list->room, list->count + 1, size);
    }
    spreader->failed = !grown;
    list->items = grown ? grown : list->items;
    return memset(grown ? (char *)grown + (size_t)list->count++ * size : (char *)spreader->spare, 0,
                  size);
}

/* The most values that one chore needs on one device. */
static int64_t crl_largest_chore(const crl_spreader *spreader) {
    int64_t largest = 0;
    for (int64_t c = 0; c < spreader->chores.count; c++) {
        const crl_chore *chore = CRL_LIST_AT(spreader, chores, crl_chore, c);
        int64_t values = 0;
        for (int32_t u = 0; u < chore->uses; u++) {
            const crl_use *use = crl_use_of(spreader, chore, u);
            /* A send's source is on another device, and no larger than its target. */
            int counts = use->how != CRL_PEEKS && (u == 0 || chore->kind != CRL_CHORE_SEND);
            values += counts ? crl_piece_at(spreader, use->piece)->values : 0;
        }
        largest = CRL_MAX(largest, values);
    }
    return largest;
}

/* `largest` gets the values that the largest chore and the vectors need together. */
static caracal_status crl_cut_chores(crl_spreader *spreader, int64_t chore_values,
                                     int64_t *largest) {
    crl_list *lists[] = {&spreader->blocks, &spreader->pieces,   &spreader->chores,
                         &spreader->uses,   &spreader->cuttings, &spreader->copies};
    for (int i = 0; i < CRL_COUNT_OF(lists); i++) {
        lists[i]->count = 0;
    }
    spreader->chore_values = chore_values;
    CRL_TRY(crl_form_blocks(spreader));
    CRL_TRY(crl_list_chores(spreader));
    *largest = crl_largest_chore(spreader) + crl_bound_vector_rows(spreader);
    return CARACAL_OK;
}

/* Inboxes can make a chore larger than was aimed at. The smallest chores are those of an aim of 0,
 * and the least store is the one that holds those. */
static caracal_status crl_cut_chores_to_fit(crl_spreader *spreader, int64_t most_values) {
    const crl_tree *tree = spreader->planner.tree;
    int64_t vectors = crl_vector_rows(spreader->system->n, tree->first_row[tree->count]);
    int64_t aim = CRL_MAX(most_values - vectors, 0) / CRL_CHORES_A_STORE;
    int64_t largest = 0;
    CRL_TRY(crl_cut_chores(spreader, aim, &largest));
    if (largest <= most_values) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_cut_chores(spreader, 0, &largest));
    if (largest > most_values) {
        spreader->spread->least_store_bytes =
            largest * (int64_t)spreader->request->target.value_bytes;
        return CARACAL_OUT_OF_MEMORY;
    }
    do {
        aim /= 2;
        CRL_TRY(crl_cut_chores(spreader, aim, &largest));
    } while (largest > most_values);
    return CARACAL_OK;
}

static caracal_status crl_run_spreading_passes(crl_spreader *spreader) {
    const crl_spread_request *request = spreader->request;
    crl_plan *plan = spreader->planner.plan;
    int64_t most_values = request->store_bytes / (int64_t)request->target.value_bytes;
    CRL_TRY(crl_lay_out_factors(&spreader->planner));
    CRL_TRY(crl_link_children(&spreader->planner));
    CRL_TRY(crl_share_out_fronts(spreader));
    CRL_TRY(crl_cut_chores_to_fit(spreader, most_values));
    most_values -= crl_bound_vector_rows(spreader);
    for (int32_t device = 0; device < request->devices; device++) {
        CRL_TRY(crl_plan_cache(spreader, device, most_values));
        spreader->first_swap[device + 1] = spreader->swaps.count;
        plan->store_values =
            CRL_MAX(plan->store_values, spreader->spread->portion[device].store_values);
    }
    CRL_TRY(crl_link_strips(spreader));
    CRL_TRY(crl_cut_sweeps(spreader));
    CRL_TRY(crl_schedule_sweeps(spreader));
    return crl_schedule_factoring(spreader);
}

static void crl_spreader_free(const crl_spreader *spreader) {
    void *arrays[] = {spreader->site,         spreader->is_top,       spreader->first_link,
                      spreader->is_top_link,  spreader->order,        spreader->by_device,
                      spreader->first_swap,   spreader->blocks.items, spreader->pieces.items,
                      spreader->chores.items, spreader->uses.items,   spreader->cuttings.items,
                      spreader->copies.items, spreader->swaps.items};
    for (int i = 0; i < CRL_COUNT_OF(arrays); i++) {
        crl_free(spreader->planner.mem, arrays[i]);
    }
}

CRL_INTERNAL caracal_status crl_make_spread_plan(const crl_memory *mem, const crl_tree *tree,
                                                 const crl_system *system,
                                                 const crl_spread_request *request, crl_plan *plan,
                                                 crl_spread *spread) {
    crl_spreader spreader;
    memset(plan, 0, sizeof *plan);
    memset(spread, 0, sizeof *spread);
    memset(&spreader, 0, sizeof spreader);
    spreader.planner = crl_planner_of(mem, tree, &request->target, plan);
    spreader.system = system;
    spreader.request = request;
    spreader.hardware = crl_h100(); /* only the order that it gives to steps matters */
    spreader.spread = spread;
    spreader.site = CRL_NEW_ZEROED(mem, crl_site, tree->count);
    spreader.is_top = CRL_NEW_ZEROED(mem, uint8_t, tree->count);
    spreader.order = CRL_NEW(mem, int32_t, tree->count);
    spreader.by_device = CRL_NEW_ZEROED(mem, int64_t, request->devices);
    spreader.first_swap = CRL_NEW_ZEROED(mem, int64_t, request->devices + 1);
    plan->is_spread = 1;
    spread->devices = request->devices;
    spread->portion = CRL_NEW_ZEROED(mem, crl_portion, request->devices);
    plan->sequence = CRL_NEW(mem, int32_t, tree->count);
    plan->level = CRL_NEW(mem, crl_level, tree->count);
    int has_room = spreader.site && spreader.is_top && spreader.order && spreader.by_device &&
                   spreader.first_swap && spread->portion && plan->sequence && plan->level;
    caracal_status status = has_room ? crl_run_spreading_passes(&spreader) : CARACAL_OUT_OF_MEMORY;
    crl_spreader_free(&spreader);
    return status;
}

CRL_INTERNAL void crl_spread_free(const crl_memory *mem, crl_spread *spread) {
    crl_free(mem, spread->portion);
    crl_schedule_free(mem, &spread->factoring);
    crl_schedule_free(mem, &spread->sweeping[0]);
    crl_schedule_free(mem, &spread->sweeping[1]);
    crl_tree_free(mem, &spread->links);
    crl_free(mem, spread->device_of_link);
    crl_free(mem, spread->leg);
    crl_free(mem, spread->links_by_leg);
    crl_free(mem, spread->handover);
    memset(spread, 0, sizeof *spread);
}

CRL_INTERNAL double crl_flop_imbalance(const crl_spread *spread) {
    double flops = 0;
    double most_flops = 0;
    for (int32_t device = 0; spread->portion && device < spread->devices; device++) {
        flops += spread->portion[device].flops;
        most_flops = CRL_MAX(most_flops, spread->portion[device].flops);
    }
    return flops > 0 ? most_flops * spread->devices / flops : 1;
}
