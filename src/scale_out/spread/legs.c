/* Cutting the sweeps into legs. A link's stage counts the changes of device on the longest way up
 * to it, and a leg is one device's links of one stage. */
#include "spreader.h"

/* Turns zeros into each link's stage times the number of devices, plus its device. Returns a bound
 * on these keys. */
static int32_t crl_key_links(const crl_spread *spread, int32_t *key) {
    int32_t stages = 0;
    for (int32_t link = 0; link < spread->links.count; link++) {
        int32_t stage = key[link];
        int32_t parent = spread->links.parent[link];
        if (parent >= 0) {
            int crosses = spread->device_of_link[parent] != spread->device_of_link[link];
            key[parent] = CRL_MAX(key[parent], stage + crosses);
        }
        key[link] = stage * spread->devices + spread->device_of_link[link];
        stages = CRL_MAX(stages, stage + 1);
    }
    return stages * spread->devices;
}

/* Lists the spread's legs. `leg_of_link` starts as zeros, and holds the links' keys meanwhile. */
static void crl_find_legs(crl_pool *pool, crl_spread *spread, int32_t *leg_of_link) {
    int32_t keys = crl_key_links(spread, leg_of_link);
    int32_t *start = CRL_TEMPORARY(pool, int32_t, keys + 1);
    spread->links_by_leg = CRL_LASTING(pool, int32_t, spread->links.count);
    if (pool->failed) {
        return;
    }
    crl_bucket_items(keys, spread->links.count, leg_of_link, start, spread->links_by_leg);
    for (int32_t key = 0; key < keys; key++) {
        crl_leg leg;
        memset(&leg, 0, sizeof leg);
        leg.device = key % spread->devices;
        leg.stage = key / spread->devices;
        leg.front = spread->links_by_leg + start[key];
        for (; leg.fronts < start[key + 1] - start[key]; leg.fronts++) {
            leg_of_link[leg.front[leg.fronts]] = spread->legs;
        }
        if (leg.fronts > 0) {
            CRL_APPEND(pool, spread->leg, spread->legs, leg);
        }
    }
}

/* Sorts items by the legs in `key`, and otherwise keeps their order. Fills start[legs + 1]. */
static void crl_sort_by_leg(const crl_spreader *spreader, void *items, int32_t count, size_t size,
                            const int32_t *key, int32_t *start) {
    int32_t *order = CRL_TEMPORARY(spreader->planner.pool, int32_t, count);
    char *copy = (char *)crl_new_temporary(spreader->planner.pool, count, size);
    if (copy) {
        memcpy(copy, items, (size_t)count * size);
        crl_bucket_items(spreader->spread->legs, count, key, start, order);
        for (int32_t i = 0; i < count; i++) {
            memcpy((char *)items + (size_t)i * size, copy + (size_t)order[i] * size, size);
        }
    }
}

static void crl_sort_sweeps(const crl_spreader *spreader, const int32_t *leg_of_link) {
    crl_pool *pool = spreader->planner.pool;
    const crl_spread *spread = spreader->spread;
    const crl_sweeps *sweeps = &spreader->planner.plan->sweeps;
    int32_t most_items = CRL_MAX(sweeps->list[CRL_FORWARD_WIDE].tasks, sweeps->subtrees);
    int32_t *key = CRL_TEMPORARY(pool, int32_t, most_items);
    int32_t *start = CRL_TEMPORARY(pool, int32_t, spread->legs + 1);
    if (pool->failed) {
        return;
    }
    for (int32_t i = 0; i < sweeps->subtrees; i++) {
        key[i] = leg_of_link[sweeps->step[sweeps->subtree[i].first_step].front];
    }
    crl_sort_by_leg(spreader, sweeps->subtree, sweeps->subtrees, sizeof(crl_subtree), key, start);
    for (int32_t l = 0; l < spread->legs; l++) {
        spread->leg[l].first_subtree = start[l];
        spread->leg[l].subtrees = start[l + 1] - start[l];
    }
    for (int kind = 0; kind < CRL_SWEEP_LISTS; kind++) {
        const crl_sweep_list *list = &sweeps->list[kind];
        for (int32_t i = 0; i < list->tasks; i++) {
            key[i] = leg_of_link[list->task[i].front];
        }
        crl_sort_by_leg(spreader, list->task, list->tasks, sizeof(crl_sweep_task), key, start);
        for (int32_t l = 0; l < spread->legs; l++) {
            spread->leg[l].first_task[kind] = start[l];
            spread->leg[l].tasks[kind] = start[l + 1] - start[l];
        }
    }
}

/* Lists the slots that a leg sends to a device. */
static void crl_list_sent_slots(const crl_spreader *spreader, int32_t l, int32_t receiver) {
    crl_pool *pool = spreader->planner.pool;
    crl_spread *spread = spreader->spread;
    const crl_tree *links = &spread->links;
    crl_sweeps *sweeps = &spreader->planner.plan->sweeps;
    crl_handover handover = {l, receiver, sweeps->handed_slots, 0};
    for (int32_t i = 0; i < spread->leg[l].fronts; i++) {
        int32_t link = spread->leg[l].front[i];
        if (links->parent[link] >= 0 && spread->device_of_link[links->parent[link]] == receiver) {
            for (int32_t r = links->first_row[link]; r < links->first_row[link + 1]; r++) {
                CRL_APPEND(pool, sweeps->handed_slot, sweeps->handed_slots, sweeps->slot_of_row[r]);
            }
        }
    }
    handover.count = sweeps->handed_slots - handover.first;
    if (handover.count > 0) {
        CRL_APPEND(pool, spread->handover, spread->handovers, handover);
    }
}

CRL_INTERNAL void crl_cut_sweeps(const crl_spreader *spreader) {
    crl_spread *spread = spreader->spread;
    int32_t *leg_of_link = CRL_TEMPORARY(spreader->planner.pool, int32_t, spread->links.count);
    if (!leg_of_link) {
        return;
    }
    crl_find_legs(spreader->planner.pool, spread, leg_of_link);
    crl_sort_sweeps(spreader, leg_of_link);
    for (int32_t l = 0; l < spread->legs; l++) {
        for (int32_t step = 1; step < spread->devices; step++) {
            crl_list_sent_slots(spreader, l, (spread->leg[l].device + step) % spread->devices);
        }
    }
}
