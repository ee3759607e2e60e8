/* Factoring and sweeping, by the executor's own plan or by a spread plan's schedules. */
#include "crew.h"

typedef struct crl_shift {
    caracal_solver *s;
    crl_vectors v[CARACAL_MOST_DEVICES]; /* of each local member */
    crl_buffers buffers[CARACAL_MOST_DEVICES];
} crl_shift;

CRL_INTERNAL caracal_solver *crl_member(caracal_solver *s, int32_t device) {
    return device == s->member ? s : s->numeric.follower[device];
}

static void crl_offer_buffer(crl_buffers *buffers, int index, void *memory, int64_t count,
                             size_t size) {
    buffers->memory[index] = memory;
    buffers->bytes[index] = count * (int64_t)size;
}

static void crl_run_launch(void *context, const crl_step *step, void *stream) {
    caracal_solver *s = ((crl_shift *)context)->s;
    const crl_machine *machine = &crl_member(s, step->device)->machine;
    /* A GPU's launches are only enqueued here, which says nothing of their progress. */
    if (crl_runs_on_gpu(s) || crl_advance_stage(&s->progress, 1, 0) == CARACAL_OK) {
        machine->executor->run_launch(machine->context, &s->numeric.plan.launch[step->job], stream);
    }
}

CRL_INTERNAL void crl_run_factoring(caracal_solver *s) {
    crl_shift shift;
    memset(&shift, 0, sizeof shift);
    shift.s = s;
    for (int32_t local = 0; local < s->team.locals; local++) {
        const crl_numeric *numeric = &crl_member(s, s->member + local)->numeric;
        const crl_resident *resident = &numeric->resident;
        const crl_device_usage *usage = &s->numeric.spread.usage[s->member + local];
        crl_buffers *own = &shift.buffers[local];
        size_t size = crl_value_bytes(resident->structure.factor_type);
        int32_t n = resident->structure.system.n;
        crl_offer_buffer(own, CRL_STORE_BUFFER, resident->values.store, usage->store_values, size);
        crl_offer_buffer(own, CRL_HOST_STORE_BUFFER, numeric->host_store, usage->host_values, size);
        crl_offer_buffer(own, CRL_SCALED_BUFFER, resident->values.scaled,
                         resident->structure.system.entries, size);
        crl_offer_buffer(own, CRL_PIVOT_ROW_BUFFER, resident->values.pivot_row, n, sizeof(int32_t));
        crl_offer_buffer(own, CRL_PIVOT_CHANGE_BUFFER, resident->values.pivot_change, n, size);
        crl_offer_buffer(own, CRL_TINY_PIVOT_BUFFER, &resident->values.report->tiny_pivot, 1,
                         sizeof(double));
    }
    if (!crl_runs_on_gpu(s)) {
        int64_t own_launches = s->numeric.plan.launches * s->team.locals / s->team.members;
        crl_begin_stage(&s->progress, "factoring", own_launches);
    }
    crl_team_run(&s->team, &s->numeric.spread.factoring, shift.buffers, crl_run_launch, &shift);
}

static void crl_run_sweep_step(void *context, const crl_step *step, void *stream) {
    const crl_shift *shift = (const crl_shift *)context;
    const crl_spread *spread = &shift->s->numeric.spread;
    const crl_machine *machine = &crl_member(shift->s, step->device)->machine;
    const crl_vectors *v = &shift->v[step->device - shift->s->member];
    int32_t index = step->job / CRL_SWEEP_JOBS;
    int kind = step->job % CRL_SWEEP_JOBS;
    if (kind == CRL_SWEEP_FORWARD || kind == CRL_SWEEP_BACKWARD) {
        machine->executor->sweep_segment(machine->context, v, &spread->segment[index],
                                         kind == CRL_SWEEP_BACKWARD, stream);
    } else {
        const crl_slot_transfer *transfer = &spread->transfer[index];
        machine->executor->copy_slots(machine->context, v, transfer->first, transfer->count,
                                      kind == CRL_PACK_SLOTS, stream);
    }
}

static crl_vectors crl_swept_vectors(const caracal_solver *s, const crl_vectors *v) {
    crl_vectors swept = *v;
    if (s->is_mixed) {
        swept.r = v->single_r;
        swept.z = v->single_z;
    }
    return swept;
}

CRL_INTERNAL void crl_run_sweeping(caracal_solver *s, int32_t width, int32_t side) {
    const crl_sweeps *sweeps = &s->numeric.plan.sweeps;
    size_t row_bytes = (size_t)width * crl_value_bytes(s->numeric.resident.structure.factor_type);
    int32_t n = s->numeric.resident.structure.system.n;
    crl_shift shift;
    memset(&shift, 0, sizeof shift);
    shift.s = s;
    for (int32_t local = 0; local < s->team.locals; local++) {
        const crl_numeric *numeric = &crl_member(s, s->member + local)->numeric;
        crl_vectors *v = &shift.v[local];
        *v = crl_swept_vectors(s, width == 1 ? &numeric->narrow : &numeric->wide);
        v->side = side;
        char *packets = (char *)v->slots + (size_t)sweeps->slots * row_bytes;
        crl_offer_buffer(&shift.buffers[local], CRL_R_BUFFER, v->r, n, row_bytes);
        crl_offer_buffer(&shift.buffers[local], CRL_Z_BUFFER, v->z, n, row_bytes);
        crl_offer_buffer(&shift.buffers[local], CRL_PACKET_BUFFER, packets, sweeps->sent_slots,
                         row_bytes);
    }
    crl_team_run(&s->team, &s->numeric.spread.sweeping[width > 1], shift.buffers,
                 crl_run_sweep_step, &shift);
}

/* Like the executor's own calls, it leaves a failure for crl_finish_work. */
static void crl_enqueue_command(caracal_solver *s, crl_command *command) {
    if (s->numeric.crew_status == CARACAL_OK) {
        s->numeric.crew_status = crl_give_command(s, command);
        s->numeric.crew_message = s->message;
    }
}

CRL_INTERNAL void crl_run_factor(caracal_solver *s) {
    if (!crl_is_spread(s)) {
        s->machine.executor->factor(s->machine.context, NULL);
        return;
    }
    crl_command command = crl_command_to(CRL_COMMAND_FACTOR);
    crl_enqueue_command(s, &command);
    s->machine.executor->judge_factors(s->machine.context);
}

static void crl_enqueue_sweep(caracal_solver *s, const crl_vectors *v) {
    if (!crl_is_spread(s)) {
        crl_vectors swept = crl_swept_vectors(s, v);
        s->machine.executor->sweep(s->machine.context, &swept, CRL_BOTH_SWEEPS);
        return;
    }
    crl_command command = crl_command_to(CRL_COMMAND_SWEEP);
    command.width = v->width;
    command.side = v->side;
    crl_enqueue_command(s, &command);
}

static void crl_convert_if_mixed(const caracal_solver *s, const crl_vectors *v, int kind) {
    if (s->is_mixed) {
        crl_auxiliary job = crl_auxiliary_of(kind);
        job.v = *v;
        crl_run_auxiliary(s, &job);
    }
}

CRL_INTERNAL void crl_run_sweep(caracal_solver *s, const crl_vectors *v) {
    crl_convert_if_mixed(s, v, CRL_AUX_TO_SINGLE);
    crl_enqueue_sweep(s, v);
    crl_convert_if_mixed(s, v, CRL_AUX_TO_DOUBLE);
}

/* Every member is asked, so that none keeps a failure for a later call. */
CRL_INTERNAL caracal_status crl_finish_work(caracal_solver *s, crl_outcome *outcome) {
    crl_numeric *numeric = &s->numeric;
    CRL_TRY(crl_check_team(&s->team, &s->message));
    if (!crl_is_spread(s)) {
        return s->machine.executor->finish(s->machine.context, outcome, &s->message);
    }
    for (int32_t local = s->team.locals; local >= 0; local--) {
        crl_message message = s->message;
        caracal_status status = CARACAL_OK;
        if (local == s->team.locals) {
            status = crl_team_wait(&s->team, outcome || s->team.has_ranks, &message);
        } else {
            const crl_machine *machine = &crl_member(s, s->member + local)->machine;
            status = machine->executor->finish(machine->context, local ? NULL : outcome, &message);
        }
        if (numeric->crew_status == CARACAL_OK) {
            numeric->crew_status = status;
            numeric->crew_message = message;
        }
    }
    caracal_status status = numeric->crew_status;
    numeric->crew_status = CARACAL_OK;
    s->message = numeric->crew_message;
    return status;
}
