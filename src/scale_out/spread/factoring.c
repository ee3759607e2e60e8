/* The schedule of a factorization: the lead sends each device its own entries of A; the macrotasks
 * run, each after its swaps; and the lead gets back the row exchanges and changed pivots. */
#include "spreader.h"

typedef struct crl_drafter {
    const crl_spreader *spreader;
    crl_builder builder;
    crl_draft *draft;
    int64_t value_bytes;
} crl_drafter;

static crl_address crl_address_in_store(const crl_drafter *drafter, int32_t device,
                                        int64_t offset) {
    int is_at_home = crl_is_at_home(offset);
    crl_address address = {device, is_at_home ? CRL_HOME_BUFFER : CRL_STORE_BUFFER,
                           (is_at_home ? offset - CRL_AT_HOME : offset) * drafter->value_bytes};
    return address;
}

static crl_address crl_address_of_use(const crl_drafter *drafter, const crl_use *use) {
    return crl_address_in_store(drafter, drafter->spreader->piece[use->piece].device, use->offset);
}

static int64_t crl_piece_bytes(const crl_drafter *drafter, int32_t piece) {
    return drafter->spreader->piece[piece].values * drafter->value_bytes;
}

static void crl_declare_uses(const crl_drafter *drafter, const crl_macrotask *macrotask) {
    for (int32_t u = 0; u < macrotask->uses; u++) {
        const crl_use *use = crl_use_of(drafter->spreader, macrotask, u);
        int64_t bytes = crl_piece_bytes(drafter, use->piece);
        if (bytes > 0 && use->mode == CRL_WRITES) {
            crl_draft_writes(drafter->draft, crl_address_of_use(drafter, use), bytes);
        } else if (bytes > 0) {
            crl_draft_reads(drafter->draft, crl_address_of_use(drafter, use), bytes);
        }
    }
}

static crl_cost crl_cost_of_copies(const crl_drafter *drafter, const crl_launch *launch) {
    const crl_spreader *spreader = drafter->spreader;
    const crl_update_task *task = &spreader->planner.plan->update_task[launch->first_task];
    double from_host = 0;
    for (int32_t t = 0; t < launch->tasks; t++) {
        from_host += crl_is_at_home(task[t].left) ? (double)task[t].rows * task[t].cols : 0;
    }
    crl_cost cost =
        crl_traffic_cost(&spreader->hardware, launch->values_moved * (double)drafter->value_bytes);
    cost.alone += from_host * (double)drafter->value_bytes / spreader->hardware.host_link_rate;
    return cost;
}

static int32_t crl_draft_launch(const crl_drafter *drafter, int32_t device, int64_t index) {
    const crl_spreader *spreader = drafter->spreader;
    const crl_plan *plan = spreader->planner.plan;
    const crl_launch *launch = &plan->launch[index];
    crl_cost cost =
        launch->kind == CRL_LAUNCH_COPY
            ? crl_cost_of_copies(drafter, launch)
            : crl_launch_cost(&spreader->hardware, plan, launch, spreader->request->type);
    spreader->spread->portion[device].flops += launch->flops;
    return crl_draft_work(drafter->draft, device, (int32_t)index, launch->urgency, cost);
}

/* A block's launches keep the waits that the builder found. Two empty steps, before and after them,
 * declare the accesses to the block's pieces. */
static void crl_draft_block(const crl_drafter *drafter, const crl_macrotask *macrotask,
                            int32_t device, int64_t first) {
    const crl_plan *plan = drafter->spreader->planner.plan;
    int32_t start = crl_draft_nothing(drafter->draft, device, macrotask->urgency);
    crl_declare_uses(drafter, macrotask);
    for (int64_t l = first; l < plan->launches; l++) {
        const crl_launch *launch = &plan->launch[l];
        crl_draft_launch(drafter, device, l);
        if (launch->waits == 0) {
            crl_draft_follows(drafter->draft, start);
        }
        for (int32_t w = launch->first_wait; w < launch->first_wait + launch->waits; w++) {
            crl_draft_follows(drafter->draft, start + 1 + (int32_t)(plan->wait[w] - first));
        }
    }
    crl_draft_nothing(drafter->draft, device, macrotask->urgency);
    crl_declare_uses(drafter, macrotask);
    for (int64_t l = drafter->builder.level_start; l < plan->launches; l++) {
        crl_draft_follows(drafter->draft, start + 1 + (int32_t)(l - first));
    }
}

static void crl_draft_macrotask(crl_drafter *drafter, const crl_macrotask *macrotask) {
    const crl_plan *plan = drafter->spreader->planner.plan;
    crl_address target = crl_address_of_use(drafter, crl_use_of(drafter->spreader, macrotask, 0));
    if (macrotask->kind == CRL_MACROTASK_SEND) {
        const crl_use *source = crl_use_of(drafter->spreader, macrotask, 1);
        target.offset += macrotask->destination * drafter->value_bytes;
        crl_draft_copy(drafter->draft, CRL_DO_SEND, target, crl_address_of_use(drafter, source),
                       crl_piece_bytes(drafter, source->piece), macrotask->urgency);
        return;
    }
    int64_t first = plan->launches;
    crl_launch_macrotask(drafter->spreader, &drafter->builder, macrotask);
    if (macrotask->kind == CRL_MACROTASK_BLOCK) {
        crl_draft_block(drafter, macrotask, target.device, first);
        return;
    }
    for (int64_t l = first; l < plan->launches; l++) {
        crl_draft_launch(drafter, target.device, l);
        crl_declare_uses(drafter, macrotask);
    }
}

static void crl_draft_swap(const crl_drafter *drafter, const crl_swap *swap) {
    int32_t device = drafter->spreader->piece[swap->piece].device;
    crl_address store = crl_address_in_store(drafter, device, swap->offset);
    crl_address host = crl_address_in_store(drafter, device, CRL_AT_HOME + swap->host_offset);
    int fetches = swap->action == CRL_DO_FETCH;
    crl_draft_copy(drafter->draft, swap->action, fetches ? store : host, fetches ? host : store,
                   crl_piece_bytes(drafter, swap->piece), CRL_SOON);
}

/* The swaps are listed device by device, and this merges them with the macrotasks. */
static void crl_draft_macrotasks(crl_drafter *drafter) {
    const crl_spreader *spreader = drafter->spreader;
    const crl_swap *swap = spreader->swap;
    int32_t devices = spreader->request->devices;
    int32_t *done = CRL_TEMPORARY(spreader->planner.pool, int32_t, devices);
    for (int32_t c = 0; c < spreader->macrotasks && !spreader->planner.pool->failed; c++) {
        for (int32_t d = 0; d < devices; d++) {
            for (int32_t i = spreader->first_swap[d] + done[d];
                 i < spreader->first_swap[d + 1] && swap[i].macrotask == c; i++) {
                crl_draft_swap(drafter, &swap[i]);
                done[d]++;
            }
        }
        crl_draft_macrotask(drafter, &spreader->macrotask[c]);
    }
}

/* Launches declare only their accesses to the store. For A's entries and the pivots' records, a
 * fence on each device stands in: one before all launches, and one after. */
static void crl_draft_fences(const crl_drafter *drafter) {
    for (int32_t device = 0; device < drafter->spreader->request->devices; device++) {
        crl_draft_nothing(drafter->draft, device, CRL_URGENT);
        for (int32_t buffer = 0; buffer <= CRL_TINY_PIVOT_BUFFER; buffer++) {
            crl_address all = {device, buffer, 0};
            int is_input = buffer == CRL_SCALED_BUFFER || buffer == CRL_TINY_PIVOT_BUFFER;
            (is_input ? crl_draft_reads : crl_draft_writes)(drafter->draft, all, CRL_AT_HOME);
        }
    }
}

static void crl_draft_inputs(const crl_drafter *drafter) {
    const crl_spread *spread = drafter->spreader->spread;
    const crl_system *system = drafter->spreader->system;
    crl_range one = {0, 1};
    for (int32_t device = 1; device < spread->devices; device++) {
        crl_draft_items(drafter->draft, device, 0, CRL_TINY_PIVOT_BUFFER, one, sizeof(double));
    }
    for (int32_t link = 0; link < spread->links.count;) {
        crl_pivot_run run = crl_next_pivot_run(spread, &link);
        for (int side = 0; side < CRL_SIDES; side++) {
            const int32_t *start = system->arrowheads.start + (int64_t)side * system->n;
            crl_range entries = {start[run.pivots.first], start[run.pivots.end]};
            crl_draft_items(drafter->draft, run.device, 0, CRL_SCALED_BUFFER, entries,
                            drafter->value_bytes);
        }
    }
}

static void crl_draft_outputs(const crl_drafter *drafter) {
    const crl_spread *spread = drafter->spreader->spread;
    for (int32_t link = 0; link < spread->links.count;) {
        crl_pivot_run run = crl_next_pivot_run(spread, &link);
        crl_draft_items(drafter->draft, 0, run.device, CRL_PIVOT_ROW_BUFFER, run.pivots,
                        sizeof(int32_t));
        crl_draft_items(drafter->draft, 0, run.device, CRL_PIVOT_CHANGE_BUFFER, run.pivots,
                        drafter->value_bytes);
    }
}

/* The schedule has the waits now. A launch's stream still picks its workspace. */
static void crl_adopt_streams(const crl_schedule *schedule, crl_plan *plan) {
    for (int64_t i = 0; i < schedule->steps; i++) {
        const crl_step *step = &schedule->step[i];
        if (step->action == CRL_DO_WORK) {
            crl_launch *launch = &plan->launch[step->job];
            launch->stream = step->stream;
            launch->waits = 0;
            launch->is_awaited = 0;
        }
    }
}

CRL_INTERNAL void crl_schedule_factoring(const crl_spreader *spreader) {
    crl_pool *pool = spreader->planner.pool;
    crl_schedule *schedule = &spreader->spread->factoring;
    crl_describe_children(&spreader->planner);
    crl_drafter drafter;
    drafter.spreader = spreader;
    drafter.value_bytes = (int64_t)spreader->request->target.value_bytes;
    drafter.draft = crl_start_draft(pool->mem, spreader->request->devices);
    crl_builder_start(&spreader->planner, &drafter.builder);

    crl_draft_inputs(&drafter);
    crl_draft_fences(&drafter);
    crl_draft_macrotasks(&drafter);
    crl_draft_fences(&drafter);
    crl_draft_outputs(&drafter);

    crl_builder_finish(&drafter.builder);
    pool->failed |= crl_finish_draft(drafter.draft, &spreader->hardware, schedule) != CARACAL_OK;
    crl_adopt_streams(schedule, spreader->planner.plan);
}
