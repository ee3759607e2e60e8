/* Running the passes of a spread plan. */
#include "spreader.h"

/* A store should hold three macrotasks: one that runs, one being fetched and one being written
 * back. */
enum { CRL_MACROTASKS_A_STORE = 3 };

/* The most values that one macrotask needs on one device. */
static int64_t crl_largest_macrotask(const crl_spreader *spreader) {
    int64_t largest = 0;
    for (int64_t c = 0; c < spreader->macrotasks; c++) {
        const crl_macrotask *macrotask = &spreader->macrotask[c];
        int64_t values = 0;
        for (int32_t u = 0; u < macrotask->uses; u++) {
            const crl_use *use = crl_use_of(spreader, macrotask, u);
            /* A send's source is on another device, and no larger than its target. */
            int counts = use->mode != CRL_READS_IN_PLACE &&
                         (u == 0 || macrotask->kind != CRL_MACROTASK_SEND);
            values += counts ? spreader->piece[use->piece].values : 0;
        }
        largest = CRL_MAX(largest, values);
    }
    return largest;
}

/* `largest` gets the values that the largest macrotask and the vectors need together. */
static caracal_status crl_cut_macrotasks(crl_spreader *spreader, int64_t macrotask_values,
                                         int64_t *largest) {
    spreader->blocks = 0;
    spreader->pieces = 0;
    spreader->macrotasks = 0;
    spreader->uses = 0;
    spreader->submatrices = 0;
    spreader->copies = 0;
    spreader->macrotask_values = macrotask_values;
    crl_form_blocks(spreader);
    crl_list_macrotasks(spreader);
    CRL_TRY(crl_empty_pool(spreader->planner.pool));
    *largest = crl_largest_macrotask(spreader) + crl_bound_vector_rows(spreader);
    return CARACAL_OK;
}

/* Input buffers can make a macrotask larger than its target size. A target of 0 gives the smallest
 * macrotasks, and so the least store that can work. */
static caracal_status crl_fit_macrotasks(crl_spreader *spreader, int64_t most_values) {
    const crl_tree *tree = spreader->planner.tree;
    int64_t vectors = crl_vector_rows(spreader->system->n, tree->first_row[tree->count]);
    int64_t aim = CRL_MAX(most_values - vectors, 0) / CRL_MACROTASKS_A_STORE;
    int64_t largest = 0;
    CRL_TRY(crl_cut_macrotasks(spreader, aim, &largest));
    if (largest <= most_values) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_cut_macrotasks(spreader, 0, &largest));
    if (largest > most_values) {
        spreader->spread->least_store_bytes =
            largest * (int64_t)spreader->request->target.value_bytes;
        return CARACAL_OUT_OF_MEMORY;
    }
    do {
        aim /= 2;
        CRL_TRY(crl_cut_macrotasks(spreader, aim, &largest));
    } while (largest > most_values);
    return CARACAL_OK;
}

static caracal_status crl_run_spreading_passes(crl_spreader *spreader) {
    static void (*const last_passes[])(const crl_spreader *) = {
        crl_list_subfronts, crl_cut_sweeps, crl_schedule_sweeps, crl_place_fronts,
        crl_schedule_factoring};
    const crl_spread_request *request = spreader->request;
    crl_pool *pool = spreader->planner.pool;
    int64_t most_values = request->store_bytes / (int64_t)request->target.value_bytes;
    crl_planner plain = spreader->planner;
    plain.plan = &spreader->plain;
    crl_lay_out_factors(&plain);
    CRL_TRY(crl_empty_pool(pool));
    crl_measure_needs(&plain, spreader->need);
    CRL_TRY(crl_empty_pool(pool));
    spreader->planner.plan->fronts = spreader->plain.fronts;
    spreader->planner.plan->factor_values = spreader->plain.factor_values;
    crl_map_fronts(spreader);
    CRL_TRY(crl_empty_pool(pool));
    CRL_TRY(crl_fit_macrotasks(spreader, most_values));
    most_values -= crl_bound_vector_rows(spreader);
    for (int32_t device = 0; device < request->devices; device++) {
        crl_plan_cache(spreader, device, most_values);
        CRL_TRY(crl_empty_pool(pool));
    }
    for (int i = 0; i < CRL_COUNT_OF(last_passes); i++) {
        last_passes[i](spreader);
        CRL_TRY(crl_empty_pool(pool));
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_make_spread_plan(const crl_memory *mem, const crl_tree *tree,
                                                 const crl_system *system,
                                                 const crl_spread_request *request,
                                                 crl_eviction_policy *policy, crl_plan *plan,
                                                 crl_spread *spread) {
    crl_pool for_one_pass = {mem, NULL, 0};
    crl_pool for_all = {mem, NULL, 0};
    crl_spreader spreader;
    memset(plan, 0, sizeof *plan);
    memset(spread, 0, sizeof *spread);
    memset(&spreader, 0, sizeof spreader);
    spreader.planner = crl_planner_of(&for_one_pass, tree, &request->target, plan);
    spreader.system = system;
    spreader.request = request;
    spreader.hardware = crl_h100(); /* only the order that it gives to steps matters */
    spreader.policy = policy;
    spreader.spread = spread;
    spreader.mapping = CRL_TEMPORARY(&for_all, crl_mapping, tree->count);
    spreader.need = CRL_TEMPORARY(&for_all, int64_t, tree->count);
    spreader.block_of = CRL_TEMPORARY(&for_all, int32_t, tree->count);
    spreader.is_top = CRL_TEMPORARY(&for_all, uint8_t, tree->count);
    spreader.order = CRL_TEMPORARY(&for_all, int32_t, tree->count);
    spreader.destination = CRL_TEMPORARY(&for_all, int64_t, request->devices);
    spreader.first_swap = CRL_TEMPORARY(&for_all, int32_t, request->devices + 1);
    spreader.planner.block_of = spreader.block_of;
    plan->is_spread = 1;
    plan->symmetry = request->target.symmetry;
    plan->sequence = CRL_LASTING(&for_all, int32_t, tree->count);
    plan->level = CRL_LASTING(&for_all, crl_level, tree->count);
    spread->devices = request->devices;
    spread->usage = CRL_LASTING(&for_all, crl_device_usage, request->devices);
    caracal_status status =
        for_all.failed ? CARACAL_OUT_OF_MEMORY : crl_run_spreading_passes(&spreader);

    void *lists[] = {spreader.plain.front, spreader.front,     spreader.block,
                     spreader.piece,       spreader.macrotask, spreader.use,
                     spreader.submatrix,   spreader.copy,      spreader.swap};
    for (int i = 0; i < CRL_COUNT_OF(lists); i++) {
        crl_free(mem, lists[i]);
    }
    crl_empty_pool(&for_all);
    return status;
}

CRL_INTERNAL void crl_spread_free(const crl_memory *mem, crl_spread *spread) {
    crl_free(mem, spread->usage);
    crl_schedule_free(mem, &spread->factoring);
    crl_schedule_free(mem, &spread->sweeping[0]);
    crl_schedule_free(mem, &spread->sweeping[1]);
    crl_tree_free(mem, &spread->subfronts);
    crl_free(mem, spread->device_of_subfront);
    crl_free(mem, spread->segment);
    crl_free(mem, spread->subfronts_by_segment);
    crl_free(mem, spread->transfer);
    memset(spread, 0, sizeof *spread);
}

CRL_INTERNAL double crl_flop_imbalance(const crl_spread *spread) {
    double flops = 0;
    double most_flops = 0;
    for (int32_t device = 0; spread->usage && device < spread->devices; device++) {
        flops += spread->usage[device].flops;
        most_flops = CRL_MAX(most_flops, spread->usage[device].flops);
    }
    return flops > 0 ? most_flops * spread->devices / flops : 1;
}
