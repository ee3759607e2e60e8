/* The CPU's sweeps: the order in which they take the fronts, and how threads share them. */
#include "parts.h"

/* The slots' positions are written so many at a time, so their array has that many to spare. */
enum { CRL_SLOT_RUN = 8 };

CRL_INTERNAL size_t crl_cpu_sweep_bytes(const crl_plan *plan, int type) {
    return (size_t)crl_paired_values(plan, type) * sizeof(double) + (size_t)plan->sweeps.slots +
           CRL_SLOT_RUN;
}

CRL_INTERNAL void crl_cpu_prepare_sweeps(crl_cpu *cpu) {
    const crl_sweeps *sweeps = &cpu->plan->sweeps;
    const crl_structure *structure = &cpu->resident->structure;
    double *paired = (double *)crl_cpu_scratch(cpu, cpu->threads);
    cpu->pairing = crl_new_pairing(cpu->plan, structure, paired);
    cpu->position_of_slot =
        (uint8_t *)(paired + crl_paired_values(cpu->plan, structure->factor_type));
    for (int worker = 0; worker < cpu->threads; worker++) {
        memset(crl_tiny_sums(cpu, worker), 0, CRL_TINY_SUM_BYTES);
    }
    cpu->core.first = 0;
    cpu->core.end = 0;
    for (int32_t f = 0; f < sweeps->fronts; f++) {
        const crl_front *front = &sweeps->front[f];
        const int32_t *first_slot = sweeps->first_slot + front->first_pivot + front->first_row;
        int32_t order = front->pivots + front->updates;
        int has_slots = first_slot[order] > first_slot[0];
        for (int32_t p = 0; has_slots && crl_is_swept_as_tiny(front) && p < order; p++) {
            /* Few rows have more slots than a run, and later rows overwrite what is too much. */
            int32_t slot = first_slot[p];
            do {
                memset(cpu->position_of_slot + slot, p, CRL_SLOT_RUN);
                slot += CRL_SLOT_RUN;
            } while (slot < first_slot[p + 1]);
        }
        if (crl_is_in_core(&structure->tree, front->first_pivot)) {
            cpu->core.first = cpu->core.end == 0 ? f : cpu->core.first;
            cpu->core.end = f + 1;
        }
    }
}

static int crl_cpu_skips_sweep(const crl_cpu *cpu) {
    return crl_cpu_is_settled(cpu) || cpu->pairing.state == CRL_RECALLING;
}

static void crl_cpu_sweep_front(const crl_cpu *cpu, const crl_vectors *v, int32_t front,
                                int is_backward, int worker) {
    crl_range alone = {front, front + 1};
    if (front >= cpu->core.first && front < cpu->core.end) {
        cpu->routines->sweep_fronts(cpu, v, alone, is_backward, worker);
    }
}

typedef struct crl_cpu_level {
    const crl_cpu *cpu;
    const crl_vectors *v;
    int is_backward;
    const int32_t *front;
    int32_t fronts;
    int32_t fronts_a_job;
} crl_cpu_level;

static void crl_cpu_sweep_fronts(void *context, int64_t job, int worker) {
    const crl_cpu_level *run = (const crl_cpu_level *)context;
    int32_t first = (int32_t)job * run->fronts_a_job;
    int32_t end = CRL_MIN(first + run->fronts_a_job, run->fronts);
    for (int32_t i = first; i < end; i++) {
        crl_cpu_sweep_front(run->cpu, run->v, run->front[i], run->is_backward, worker);
    }
}

static void crl_cpu_sweep_level(const crl_cpu *cpu, const crl_vectors *v, int is_backward,
                                const crl_level *level) {
    const int32_t *sequence = cpu->plan->sequence + level->first;
    double work = 0;
    for (int32_t i = 0; i < level->fronts && work < CRL_CPU_PARALLEL_WORK; i++) {
        work += 3.0 * (double)cpu->plan->front[sequence[i]].side_step * v->width;
    }
    int threads = work < CRL_CPU_PARALLEL_WORK ? 1 : cpu->threads;
    crl_cpu_level run = {
        cpu, v, is_backward, sequence, level->fronts, CRL_CEIL_DIV(level->fronts, 8 * threads)};
    crl_parallel_for(threads, CRL_CEIL_DIV(run.fronts, run.fronts_a_job), crl_cpu_sweep_fronts,
                     &run);
}

/* Threads share out each level. A single thread is quicker in the factors' stored order. */
CRL_INTERNAL void crl_cpu_sweep(void *context, const crl_vectors *given, int directions) {
    const crl_cpu *cpu = (const crl_cpu *)context;
    crl_vectors in_place = *given; /* a front reads its rows of y before it writes those of z */
    in_place.y = given->z;
    const crl_vectors *v = directions == CRL_BOTH_SWEEPS ? &in_place : given;
    const crl_plan *plan = cpu->plan;
    if (crl_cpu_skips_sweep(cpu)) {
        return;
    }
    int by_levels =
        cpu->threads > 1 && (double)plan->factor_values * v->width > 10 * CRL_CPU_PARALLEL_WORK;
    int last = directions != CRL_FORWARD_SWEEP;
    for (int is_backward = directions == CRL_BACKWARD_SWEEP; is_backward <= last; is_backward++) {
        if (!by_levels) {
            cpu->routines->sweep_fronts(cpu, v, cpu->core, is_backward, 0);
            continue;
        }
        for (int32_t step = 0; step < plan->levels; step++) {
            int32_t level = is_backward ? plan->levels - 1 - step : step;
            crl_cpu_sweep_level(cpu, v, is_backward, &plan->level[level]);
        }
    }
}

typedef struct crl_cpu_level_run {
    const crl_cpu *cpu;
    const crl_vectors *v;
    crl_level_run run;
} crl_cpu_level_run;

static void crl_cpu_solve_share(void *context, int64_t share, int worker) {
    const crl_cpu_level_run *work = (const crl_cpu_level_run *)context;
    work->cpu->routines->solve_share(work->cpu, work->v, work->run, (int32_t)share, worker);
}

CRL_INTERNAL void crl_cpu_solve_levels(void *context, const crl_vectors *v,
                                       const crl_level_run *run) {
    crl_cpu *cpu = (crl_cpu *)context;
    if (v->side == CRL_U) {
        crl_cpu_need_couplings_by_columns(cpu);
    }
    crl_cpu_level_run work = {cpu, v, *run};
    if (!crl_cpu_skips_sweep(cpu)) {
        crl_parallel_for(run->shares > CRL_CPU_GRAIN ? cpu->threads : 1, run->shares,
                         crl_cpu_solve_share, &work);
    }
}

CRL_INTERNAL void crl_cpu_sweep_segment(void *context, const crl_vectors *v,
                                        const crl_sweep_segment *segment, int is_backward,
                                        void *stream) {
    (void)stream;
    const crl_cpu *cpu = (const crl_cpu *)context;
    for (int32_t i = 0; i < segment->fronts && !crl_cpu_is_settled(cpu); i++) {
        int32_t front = segment->front[is_backward ? segment->fronts - 1 - i : i];
        crl_cpu_sweep_front(cpu, v, front, is_backward, 0);
    }
}

CRL_INTERNAL void crl_cpu_copy_slots(void *context, const crl_vectors *v, int32_t first,
                                     int32_t count, int packs, void *stream) {
    (void)stream;
    const crl_resident *resident = ((const crl_cpu *)context)->resident;
    const crl_sweeps *sweeps = &resident->structure.plan.sweeps;
    size_t row_bytes = (size_t)v->width * crl_value_bytes(resident->structure.factor_type);
    for (int32_t i = first; i < first + count; i++) {
        char *slot = (char *)v->slots + (size_t)sweeps->sent_slot[i] * row_bytes;
        char *packet = (char *)v->slots + ((size_t)sweeps->slots + (size_t)i) * row_bytes;
        memcpy(packs ? packet : slot, packs ? slot : packet, row_bytes);
    }
}
