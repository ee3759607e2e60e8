/* The schedule of a solve. The lead sends each device its rows of r. Going forward, the segments
 * send their slots on. Going backward, every device gets the z of the top fronts, and the lead gets
 * all of z. */
#include "spreader.h"

typedef struct crl_sweep_emitter {
    const crl_spreader *spreader;
    const crl_spread *spread;
    crl_dag *dag;
    int64_t row_bytes;
} crl_sweep_emitter;

/* A device's sweep kernels share its y and its slots, so they must not overlap. Each declares all
 * of z, which puts them in order. */
static void crl_emit_sweep_job(const crl_sweep_emitter *emitter, int32_t device, int32_t index,
                               int kind, double bytes) {
    crl_address r = {device, CRL_R_BUFFER, 0};
    crl_address z = {device, CRL_Z_BUFFER, 0};
    int64_t vector_bytes = emitter->spreader->system->n * emitter->row_bytes;
    crl_dag_add_work(emitter->dag, device, index * CRL_SWEEP_JOBS + kind, CRL_URGENT,
                     crl_traffic_cost(&emitter->spreader->hardware, bytes));
    crl_dag_accesses(emitter->dag, r, vector_bytes, CRL_READS);
    crl_dag_accesses(emitter->dag, z, vector_bytes, CRL_WRITES);
}

static void crl_emit_segment(const crl_sweep_emitter *emitter, int32_t index, int kind) {
    const crl_sweep_segment *segment = &emitter->spread->segment[index];
    double values = 0;
    for (int32_t i = 0; i < segment->fronts; i++) {
        values +=
            (double)emitter->spreader->planner.plan->sweeps.front[segment->front[i]].side_step;
    }
    crl_emit_sweep_job(emitter, segment->device, index, kind,
                       values * (double)emitter->spreader->request->target.value_bytes);
}

static void crl_emit_transfer(const crl_sweep_emitter *emitter, int32_t index, int kind) {
    const crl_slot_transfer *transfer = &emitter->spread->transfer[index];
    int32_t sender = emitter->spread->segment[transfer->segment].device;
    int64_t bytes = transfer->count * emitter->row_bytes;
    crl_address packet = {kind == CRL_PACK_SLOTS ? sender : transfer->receiver, CRL_PACKET_BUFFER,
                          transfer->first * emitter->row_bytes};
    crl_emit_sweep_job(emitter, packet.device, index, kind, 2 * (double)bytes);
    crl_dag_accesses(emitter->dag, packet, bytes, CRL_WRITES);
    if (kind == CRL_PACK_SLOTS) {
        crl_range rows = {transfer->first, transfer->first + transfer->count};
        crl_emit_items(emitter->dag, transfer->receiver, sender, CRL_PACKET_BUFFER, rows,
                       emitter->row_bytes);
    }
}

/* Slots are unpacked only when a stage ends, so that its segments never wait for each other. */
static void crl_emit_forward(const crl_sweep_emitter *emitter) {
    const crl_spread *spread = emitter->spread;
    int32_t packed = 0;
    int32_t unpacked = 0;
    for (int32_t l = 0; l < spread->segments; l++) {
        for (;
             l > 0 && spread->segment[l].stage > spread->segment[l - 1].stage && unpacked < packed;
             unpacked++) {
            crl_emit_transfer(emitter, unpacked, CRL_UNPACK_SLOTS);
        }
        crl_emit_segment(emitter, l, CRL_SWEEP_FORWARD);
        for (; packed < spread->transfers && spread->transfer[packed].segment == l; packed++) {
            crl_emit_transfer(emitter, packed, CRL_PACK_SLOTS);
        }
    }
}

/* Sends a segment's z to the other devices. In stage 0, only the lead needs it. */
static void crl_publish_segment(const crl_sweep_emitter *emitter,
                                const crl_sweep_segment *segment) {
    const crl_spread *spread = emitter->spread;
    const int32_t *first_pivot = spread->subfronts.first_pivot;
    for (int32_t i = 0; i < segment->fronts;) {
        crl_range rows = {first_pivot[segment->front[i]], first_pivot[segment->front[i]]};
        for (; i < segment->fronts && first_pivot[segment->front[i]] == rows.end; i++) {
            rows.end = first_pivot[segment->front[i] + 1];
        }
        /* The device before it gets z first, since it has the subfront that is swept next. */
        for (int32_t step = spread->devices - 1; step > 0; step--) {
            int32_t receiver = (segment->device + step) % spread->devices;
            if (segment->stage > 0 || receiver == 0) {
                crl_emit_items(emitter->dag, receiver, segment->device, CRL_Z_BUFFER, rows,
                               emitter->row_bytes);
            }
        }
    }
}

static void crl_emit_backward(const crl_sweep_emitter *emitter) {
    const crl_spread *spread = emitter->spread;
    int32_t unpublished = spread->segments - 1;
    for (int32_t l = spread->segments - 1; l >= 0; l--) {
        crl_emit_segment(emitter, l, CRL_SWEEP_BACKWARD);
        for (; (l == 0 || spread->segment[l - 1].stage < spread->segment[l].stage) &&
               unpublished >= l;
             unpublished--) {
            crl_publish_segment(emitter, &spread->segment[unpublished]);
        }
    }
}

CRL_INTERNAL void crl_schedule_sweeps(const crl_spreader *spreader) {
    crl_spread *spread = spreader->spread;
    for (int is_wide = 0; is_wide <= 1; is_wide++) {
        crl_sweep_emitter emitter = {
            spreader, spread, crl_start_dag(spreader->planner.pool->mem, spread->devices),
            (int64_t)spreader->request->target.value_bytes * (is_wide ? CRL_WIDE : 1)};
        for (int32_t subfront = 0; subfront < spread->subfronts.count;) {
            crl_pivot_run run = crl_next_pivot_run(spread, &subfront);
            crl_emit_items(emitter.dag, run.device, 0, CRL_R_BUFFER, run.pivots, emitter.row_bytes);
        }
        crl_emit_forward(&emitter);
        crl_emit_backward(&emitter);
        spreader->planner.pool->failed |= crl_finish_dag(emitter.dag, &spreader->hardware,
                                                         &spread->sweeping[is_wide]) != CARACAL_OK;
    }
}
