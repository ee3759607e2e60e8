/* The schedule of a solve. The lead sends each device its rows of r. Going forward, the legs send
 * their slots on. Going backward, every device gets the z of the top fronts, and the lead all. */
#include "spreader.h"

typedef struct crl_sweep_drafter {
    const crl_spreader *spreader;
    const crl_spread *spread;
    crl_draft *draft;
    int64_t row_bytes;
} crl_sweep_drafter;

/* A device's sweep kernels share its ticket counter, so each declares all of z, which orders them.
 */
static void crl_draft_sweep_job(const crl_sweep_drafter *drafter, int32_t device, int32_t index,
                                int kind, double bytes) {
    crl_address r = {device, CRL_R_BUFFER, 0};
    crl_address z = {device, CRL_Z_BUFFER, 0};
    int64_t vector_bytes = drafter->spreader->system->n * drafter->row_bytes;
    crl_draft_work(drafter->draft, device, index * CRL_ERRANDS + kind, CRL_URGENT,
                   crl_traffic_cost(&drafter->spreader->hardware, bytes));
    crl_draft_reads(drafter->draft, r, vector_bytes);
    crl_draft_writes(drafter->draft, z, vector_bytes);
}

static void crl_draft_leg(const crl_sweep_drafter *drafter, int32_t index, int kind) {
    const crl_leg *leg = &drafter->spread->leg[index];
    double values = 0;
    for (int32_t i = 0; i < leg->fronts; i++) {
        values += (double)drafter->spreader->planner.plan->sweeps.front[leg->front[i]].side_step;
    }
    crl_draft_sweep_job(drafter, leg->device, index, kind,
                        values * (double)drafter->spreader->request->target.value_bytes);
}

static void crl_draft_handover(const crl_sweep_drafter *drafter, int32_t index, int kind) {
    const crl_handover *handover = &drafter->spread->handover[index];
    int32_t sender = drafter->spread->leg[handover->leg].device;
    int64_t bytes = handover->count * drafter->row_bytes;
    crl_address parcel = {kind == CRL_PACK_SLOTS ? sender : handover->receiver, CRL_PARCEL_BUFFER,
                          handover->first * drafter->row_bytes};
    crl_draft_sweep_job(drafter, parcel.device, index, kind, 2 * (double)bytes);
    crl_draft_writes(drafter->draft, parcel, bytes);
    if (kind == CRL_PACK_SLOTS) {
        crl_range rows = {handover->first, handover->first + handover->count};
        crl_draft_items(drafter->draft, handover->receiver, sender, CRL_PARCEL_BUFFER, rows,
                        drafter->row_bytes);
    }
}

/* Slots are unpacked only when the stage ends, so that no leg waits for another of its stage. */
static void crl_draft_forward(const crl_sweep_drafter *drafter) {
    const crl_spread *spread = drafter->spread;
    int32_t packed = 0;
    int32_t unpacked = 0;
    for (int32_t l = 0; l < spread->legs; l++) {
        for (; l > 0 && spread->leg[l].stage > spread->leg[l - 1].stage && unpacked < packed;
             unpacked++) {
            crl_draft_handover(drafter, unpacked, CRL_UNPACK_SLOTS);
        }
        crl_draft_leg(drafter, l, CRL_SWEEP_FORWARD);
        for (; packed < spread->handovers && spread->handover[packed].leg == l; packed++) {
            crl_draft_handover(drafter, packed, CRL_PACK_SLOTS);
        }
    }
}

/* Sends a leg's z to the other devices. That of stage 0 has no readers but the lead. */
static void crl_publish_leg(const crl_sweep_drafter *drafter, const crl_leg *leg) {
    const crl_spread *spread = drafter->spread;
    const int32_t *first_pivot = spread->links.first_pivot;
    for (int32_t i = 0; i < leg->fronts;) {
        crl_range rows = {first_pivot[leg->front[i]], first_pivot[leg->front[i]]};
        for (; i < leg->fronts && first_pivot[leg->front[i]] == rows.end; i++) {
            rows.end = first_pivot[leg->front[i] + 1];
        }
        /* The device before it gets z first, since it has the link that is swept next. */
        for (int32_t step = spread->devices - 1; step > 0; step--) {
            int32_t receiver = (leg->device + step) % spread->devices;
            if (leg->stage > 0 || receiver == 0) {
                crl_draft_items(drafter->draft, receiver, leg->device, CRL_Z_BUFFER, rows,
                                drafter->row_bytes);
            }
        }
    }
}

static void crl_draft_backward(const crl_sweep_drafter *drafter) {
    const crl_spread *spread = drafter->spread;
    int32_t unpublished = spread->legs - 1;
    for (int32_t l = spread->legs - 1; l >= 0; l--) {
        crl_draft_leg(drafter, l, CRL_SWEEP_BACKWARD);
        for (; (l == 0 || spread->leg[l - 1].stage < spread->leg[l].stage) && unpublished >= l;
             unpublished--) {
            crl_publish_leg(drafter, &spread->leg[unpublished]);
        }
    }
}

CRL_INTERNAL void crl_schedule_sweeps(const crl_spreader *spreader) {
    crl_spread *spread = spreader->spread;
    for (int is_wide = 0; is_wide <= 1; is_wide++) {
        crl_sweep_drafter drafter = {
            spreader, spread, crl_start_draft(spreader->planner.pool->mem, spread->devices),
            (int64_t)spreader->request->target.value_bytes * (is_wide ? CRL_WIDE : 1)};
        for (int32_t link = 0; link < spread->links.count;) {
            crl_pivot_run run = crl_next_pivot_run(spread, &link);
            crl_draft_items(drafter.draft, run.device, 0, CRL_R_BUFFER, run.pivots,
                            drafter.row_bytes);
        }
        crl_draft_forward(&drafter);
        crl_draft_backward(&drafter);
        spreader->planner.pool->failed |=
            crl_finish_draft(drafter.draft, &spreader->hardware, &spread->sweeping[is_wide]) !=
            CARACAL_OK;
    }
}
