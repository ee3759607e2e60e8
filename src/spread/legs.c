/* Cutting the sweeps into legs. A link's stage counts the changes of device on the longest way up
 * to it, and a leg is one device's links of one stage. */
#include "spreader.h"

/* Fills the spread's legs, and leg_of_link. `stage` has room for a number a link. */
static caracal_status crl_find_legs(crl_spreader *spreader, int32_t *leg_of_link, int32_t *stage) {
    const crl_memory *mem = spreader->planner.mem;
    crl_spread *spread = spreader->spread;
    const crl_tree *links = &spread->links;
    int64_t *key = CRL_NEW(mem, int64_t, links->count);
    spread->links_by_leg = CRL_NEW(mem, int32_t, links->count);
    if (!key || !spread->links_by_leg) {
        crl_free(mem, key);
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_fill(stage, links->count, 0);
    for (int32_t link = 0; link < links->count; link++) {
        int32_t parent = links->parent[link];
        if (parent >= 0) {
            int crosses = spread->device_of_link[parent] != spread->device_of_link[link];
            stage[parent] = CRL_MAX(stage[parent], stage[link] + crosses);
        }
        key[link] =
            ((int64_t)stage[link] * spread->devices + spread->device_of_link[link]) << 32 | link;
    }
    qsort(key, (size_t)links->count, sizeof *key, crl_compare_int64);
    for (int32_t i = 0; i < links->count; i++) {
        spread->legs += i == 0 || key[i] >> 32 != key[i - 1] >> 32;
        spread->links_by_leg[i] = (int32_t)(key[i] & INT32_MAX);
        leg_of_link[spread->links_by_leg[i]] = spread->legs - 1;
    }
    crl_free(mem, key);
    spread->leg = CRL_NEW_ZEROED(mem, crl_leg, spread->legs);
    for (int32_t i = links->count - 1; spread->leg && i >= 0; i--) {
        int32_t link = spread->links_by_leg[i];
        crl_leg *leg = &spread->leg[leg_of_link[link]];
        leg->device = spread->device_of_link[link];
        leg->stage = stage[link];
        leg->front = &spread->links_by_leg[i];
        leg->fronts++;
    }
    return spread->leg ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
}

/* Sorts items by the legs in `key`, and otherwise keeps their order. Fills start[legs + 1]. */
static caracal_status crl_sort_by_leg(const crl_spreader *spreader, void *items, int32_t count,
                                      size_t size, const int32_t *key, int32_t *start) {
    const crl_memory *mem = spreader->planner.mem;
    int32_t *order = CRL_NEW(mem, int32_t, count);
    char *copy = (char *)crl_alloc(mem, count, size);
    caracal_status status = order && copy ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        memcpy(copy, items, (size_t)count * size);
        crl_bucket_items(spreader->spread->legs, count, key, start, order);
        for (int32_t i = 0; i < count; i++) {
            memcpy((char *)items + (size_t)i * size, copy + (size_t)order[i] * size, size);
        }
    }
    crl_free(mem, order);
    crl_free(mem, copy);
    return status;
}

/* `key` has room for the most tasks in a list, or subtrees. */
static caracal_status crl_sort_sweeps(const crl_spreader *spreader, const int32_t *leg_of_link,
                                      int32_t *key, int32_t *start) {
    const crl_spread *spread = spreader->spread;
    const crl_sweeps *sweeps = &spreader->planner.plan->sweeps;
    for (int32_t i = 0; i < sweeps->subtrees; i++) {
        key[i] = leg_of_link[sweeps->step[sweeps->subtree[i].first_step].front];
    }
    CRL_TRY(crl_sort_by_leg(spreader, sweeps->subtree, sweeps->subtrees, sizeof(crl_subtree), key,
                            start));
    for (int32_t l = 0; l < spread->legs; l++) {
        spread->leg[l].first_subtree = start[l];
        spread->leg[l].subtrees = start[l + 1] - start[l];
    }
    for (int kind = 0; kind < CRL_SWEEP_LISTS; kind++) {
        const crl_sweep_list *list = &sweeps->list[kind];
        for (int32_t i = 0; i < list->tasks; i++) {
            key[i] = leg_of_link[list->task[i].front];
        }
        CRL_TRY(
            crl_sort_by_leg(spreader, list->task, list->tasks, sizeof(crl_sweep_task), key, start));
        for (int32_t l = 0; l < spread->legs; l++) {
            spread->leg[l].first_task[kind] = start[l];
            spread->leg[l].tasks[kind] = start[l + 1] - start[l];
        }
    }
    return CARACAL_OK;
}

/* Adds the slots that a leg hands to a device, or only counts them while there is no room. */
static void crl_hand_over(const crl_spreader *spreader, int32_t l, int32_t receiver) {
    crl_spread *spread = spreader->spread;
    const crl_tree *links = &spread->links;
    const crl_leg *leg = &spread->leg[l];
    crl_sweeps *sweeps = &spreader->planner.plan->sweeps;
    crl_handover handover = {l, receiver, sweeps->handed_slots, 0};
    for (int32_t i = 0; i < leg->fronts; i++) {
        int32_t link = leg->front[i];
        if (links->parent[link] < 0 || spread->device_of_link[links->parent[link]] != receiver) {
            continue;
        }
        if (sweeps->handed_slot) {
            memcpy(sweeps->handed_slot + handover.first + handover.count,
                   sweeps->slot_of_row + links->first_row[link],
                   (size_t)crl_tree_updates(links, link) * sizeof(int32_t));
        }
        handover.count += crl_tree_updates(links, link);
    }
    if (handover.count > 0 && spread->handover) {
        spread->handover[spread->handovers] = handover;
    }
    spread->handovers += handover.count > 0;
    sweeps->handed_slots += handover.count;
}

static void crl_list_handovers(const crl_spreader *spreader) {
    crl_spread *spread = spreader->spread;
    spread->handovers = 0;
    spreader->planner.plan->sweeps.handed_slots = 0;
    for (int32_t l = 0; l < spread->legs; l++) {
        for (int32_t step = 1; step < spread->devices; step++) {
            crl_hand_over(spreader, l, (spread->leg[l].device + step) % spread->devices);
        }
    }
}

CRL_INTERNAL caracal_status crl_cut_sweeps(crl_spreader *spreader) {
    const crl_memory *mem = spreader->planner.mem;
    crl_spread *spread = spreader->spread;
    crl_sweeps *sweeps = &spreader->planner.plan->sweeps;
    int32_t links = spread->links.count;
    int32_t *leg_of_link = CRL_NEW(mem, int32_t, 2 * (int64_t)links + 1);
    int32_t *key = CRL_NEW(mem, int32_t, CRL_MAX(sweeps->list[CRL_FORWARD_WIDE].tasks, links));
    caracal_status status =
        leg_of_link && key ? crl_find_legs(spreader, leg_of_link, key) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        status = crl_sort_sweeps(spreader, leg_of_link, key, leg_of_link + links);
    }
    crl_free(mem, leg_of_link);
    crl_free(mem, key);
    CRL_TRY(status);

    crl_list_handovers(spreader);
    spread->handover = CRL_NEW(mem, crl_handover, spread->handovers);
    sweeps->handed_slot = CRL_NEW(mem, int32_t, sweeps->handed_slots);
    if (!spread->handover || !sweeps->handed_slot) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_list_handovers(spreader);
    return CARACAL_OK;
}
