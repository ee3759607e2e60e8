/* The schedule of a solve. The lead sends each device its rows of r. Going forward, the legs hand
 * their slots on. Going backward, every device gets the z of the top fronts, and the lead all. */
#include "spreader.h"

typedef struct crl_relay {
    const crl_spreader *spreader;
    const crl_spread *spread;
    crl_draft *draft;
    int64_t row_bytes;
} crl_relay;

/* A device's errands share its tickets, so they run one after another. */
static void crl_draft_errand(const crl_relay *relay, int32_t device, int32_t index, int errand,
                             double bytes) {
    crl_address r = {device, CRL_R_BUFFER, 0};
    crl_address z = {device, CRL_Z_BUFFER, 0};
    int64_t vector_bytes = relay->spreader->system->n * relay->row_bytes;
    crl_draft_work(relay->draft, device, index * CRL_ERRANDS + errand, CRL_URGENT,
                   crl_traffic_cost(&relay->spreader->hardware, bytes));
    crl_draft_reads(relay->draft, r, vector_bytes);
    crl_draft_writes(relay->draft, z, vector_bytes);
}

static void crl_draft_leg(const crl_relay *relay, int32_t index, int errand) {
    const crl_leg *leg = &relay->spread->leg[index];
    double values = 0;
    for (int32_t i = 0; i < leg->fronts; i++) {
        values += (double)relay->spreader->planner.plan->sweeps.front[leg->front[i]].side_step;
    }
    crl_draft_errand(relay, leg->device, index, errand,
                     values * (double)relay->spreader->request->target.value_bytes);
}

static void crl_draft_handover(const crl_relay *relay, int32_t index, int errand) {
    const crl_handover *handover = &relay->spread->handover[index];
    int32_t sender = relay->spread->leg[handover->leg].device;
    int64_t bytes = handover->count * relay->row_bytes;
    crl_address parcel = {errand == CRL_PACK_SLOTS ? sender : handover->receiver, CRL_PARCEL_BUFFER,
                          handover->first * relay->row_bytes};
    crl_draft_errand(relay, parcel.device, index, errand, 2 * (double)bytes);
    crl_draft_writes(relay->draft, parcel, bytes);
    if (errand == CRL_PACK_SLOTS) {
        crl_range rows = {handover->first, handover->first + handover->count};
        crl_draft_items(relay->draft, handover->receiver, sender, CRL_PARCEL_BUFFER, rows,
                        relay->row_bytes);
    }
}

/* Slots are unpacked only when the stage ends, so that no leg waits for another of its stage. */
static void crl_draft_forward(const crl_relay *relay) {
    const crl_spread *spread = relay->spread;
    int32_t packed = 0;
    int32_t unpacked = 0;
    for (int32_t l = 0; l < spread->legs; l++) {
        for (; l > 0 && spread->leg[l].stage > spread->leg[l - 1].stage && unpacked < packed;
             unpacked++) {
            crl_draft_handover(relay, unpacked, CRL_UNPACK_SLOTS);
        }
        crl_draft_leg(relay, l, CRL_SWEEP_FORWARD);
        for (; packed < spread->handovers && spread->handover[packed].leg == l; packed++) {
            crl_draft_handover(relay, packed, CRL_PACK_SLOTS);
        }
    }
}

/* No device needs the z of another's first stage, except for the lead in the end. */
static void crl_publish_leg(const crl_relay *relay, const crl_leg *leg) {
    const crl_spread *spread = relay->spread;
    const int32_t *first_pivot = spread->links.first_pivot;
    for (int32_t i = 0; i < leg->fronts;) {
        crl_range rows = {first_pivot[leg->front[i]], first_pivot[leg->front[i]]};
        for (; i < leg->fronts && first_pivot[leg->front[i]] == rows.end; i++) {
            rows.end = first_pivot[leg->front[i] + 1];
        }
        /* The device before it has the link that is swept next. */
        for (int32_t step = spread->devices - 1; step > 0; step--) {
            int32_t receiver = (leg->device + step) % spread->devices;
            if (leg->stage > 0 || receiver == 0) {
                crl_draft_items(relay->draft, receiver, leg->device, CRL_Z_BUFFER, rows,
                                relay->row_bytes);
            }
        }
    }
}

static void crl_draft_backward(const crl_relay *relay) {
    const crl_spread *spread = relay->spread;
    int32_t unpublished = spread->legs - 1;
    for (int32_t l = spread->legs - 1; l >= 0; l--) {
        crl_draft_leg(relay, l, CRL_SWEEP_BACKWARD);
        for (; (l == 0 || spread->leg[l - 1].stage < spread->leg[l].stage) && unpublished >= l;
             unpublished--) {
            crl_publish_leg(relay, &spread->leg[unpublished]);
        }
    }
}

CRL_INTERNAL caracal_status crl_schedule_sweeps(const crl_spreader *spreader) {
    crl_spread *spread = spreader->spread;
    for (int is_wide = 0; is_wide <= 1; is_wide++) {
        crl_relay relay = {
            spreader, spread, crl_start_draft(spreader->planner.mem, spread->devices),
            (int64_t)spreader->request->target.value_bytes * (is_wide ? CRL_WIDE : 1)};
        for (int32_t link = 0; link < spread->links.count;) {
            crl_pivot_run run = crl_next_pivot_run(spread, &link);
            crl_draft_items(relay.draft, run.device, 0, CRL_R_BUFFER, run.pivots, relay.row_bytes);
        }
        crl_draft_forward(&relay);
        crl_draft_backward(&relay);
        CRL_TRY(crl_finish_draft(relay.draft, &spreader->hardware, &spread->sweeping[is_wide]));
    }
    return CARACAL_OK;
}
