/* The CPU executor: its table, its life, and the memory that it needs for a plan. */
#include "cpu.h"

#include "../execute/auxiliary.h"
#include "parts.h"

#include <stdio.h>

static caracal_status crl_cpu_open(const crl_setup *setup, void **context, crl_device *device,
                                   crl_message *message) {
    (void)message;
    crl_cpu *cpu = CRL_NEW_ZEROED(setup->mem, crl_cpu, 1);
    if (!cpu) {
        return CARACAL_OUT_OF_MEMORY;
    }
    cpu->mem = setup->mem;
    cpu->progress = setup->progress;
    cpu->threads = setup->threads;
    cpu->isa = crl_best_isa();
    snprintf(device->name, sizeof device->name, "%d thread%s", cpu->threads,
             cpu->threads == 1 ? "" : "s");
    device->shared_bytes =
        crl_small_front_bytes(CRL_LARGEST_SMALL, crl_value_bytes(CARACAL_COMPLEX_DOUBLE));
    device->solves_few = 1;
    device->solves_between = 1;
    device->multiprocessors = 1; /* whatever the threads, so that they do not change the plan */
    *context = cpu;
    return CARACAL_OK;
}

static void crl_cpu_close(void *context) {
    crl_cpu *cpu = (crl_cpu *)context;
    crl_cpu_free_couplings(cpu);
    crl_free(cpu->mem, context);
}

static size_t crl_cpu_scratch_bytes(const crl_plan *plan, int type) {
    size_t bytes = crl_cpu_routines_of(type)->workspace_bytes;
    for (int32_t f = 0; f < plan->fronts; f++) {
        size_t rows =
            (size_t)crl_stored_row(&plan->front[f], plan->front[f].pivots) + plan->front[f].updates;
        bytes = CRL_MAX(bytes, rows * CRL_WIDE * crl_value_bytes(type));
    }
    return CRL_ROUND_UP(bytes + CRL_TINY_SUM_BYTES, CRL_STRIP_BYTES);
}

/* The threads' scratch, with room to align it, and then what the sweeps keep. */
static size_t crl_cpu_workspace_bytes(const void *context, const crl_plan *plan, int type) {
    size_t threads = (size_t)((const crl_cpu *)context)->threads;
    return threads * crl_cpu_scratch_bytes(plan, type) + CRL_STRIP_BYTES +
           crl_cpu_sweep_bytes(plan, type);
}

static void crl_cpu_unprepare(void *context) {
    crl_cpu *cpu = (crl_cpu *)context;
    crl_cpu_free_couplings(cpu);
    cpu->resident = NULL;
}

static caracal_status crl_cpu_prepare(void *context, const crl_plan *plan,
                                      const crl_resident *resident, void *workspace,
                                      crl_message *message) {
    (void)message;
    crl_cpu *cpu = (crl_cpu *)context;
    crl_cpu_unprepare(cpu);
    cpu->plan = plan;
    cpu->resident = resident;
    cpu->routines = crl_cpu_routines_of(resident->structure.factor_type);
    cpu->value_routines = crl_cpu_routines_of(resident->structure.type);
    cpu->scratch = (char *)workspace + (CRL_STRIP_BYTES - (uintptr_t)workspace % CRL_STRIP_BYTES);
    cpu->scratch_bytes = crl_cpu_scratch_bytes(plan, resident->structure.factor_type);
    crl_cpu_prepare_sweeps(cpu);
    double *row_scale = resident->values.scale[CRL_L]; /* staging starts from the last ones */
    for (int32_t i = 0; row_scale && i < resident->structure.system.n; i++) {
        row_scale[i] = 1;
    }
    return crl_cpu_prepare_couplings(cpu);
}

static void crl_cpu_stage(void *context, const void *values) {
    const crl_cpu *cpu = (const crl_cpu *)context;
    cpu->value_routines->stage(cpu, values);
}

static caracal_status crl_cpu_finish(void *context, crl_outcome *outcome, crl_message *message) {
    (void)message;
    const crl_cpu *cpu = (const crl_cpu *)context;
    if (outcome) {
        *outcome = cpu->resident->values.report->outcome;
    }
    return CARACAL_OK;
}

static void crl_cpu_run_auxiliary(void *context, const crl_auxiliary *job) {
    const crl_resident *resident = ((const crl_cpu *)context)->resident;
    int64_t items = crl_aux_items(resident, job);
    for (int64_t item = 0; item < items; item++) {
        crl_aux_item(resident, job, item);
    }
}

CRL_INTERNAL const crl_executor *crl_cpu_executor(void) {
    static const crl_executor executor = {"cpu",
                                          CARACAL_VERSION,
                                          sizeof(crl_resident),
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL,
                                          NULL,
                                          crl_cpu_open,
                                          crl_cpu_close,
                                          crl_cpu_workspace_bytes,
                                          crl_cpu_prepare,
                                          crl_cpu_unprepare,
                                          crl_cpu_stage,
                                          crl_cpu_factor,
                                          crl_cpu_load,
                                          crl_cpu_sweep,
                                          crl_cpu_solve_levels,
                                          crl_cpu_correct,
                                          crl_cpu_residual,
                                          crl_cpu_examine,
                                          crl_cpu_judge,
                                          crl_cpu_finish,
                                          crl_cpu_run_auxiliary,
                                          crl_search_on_cpu,
                                          NULL,
                                          crl_cpu_run_launch,
                                          crl_cpu_judge_factors,
                                          crl_cpu_sweep_segment,
                                          crl_cpu_copy_slots};
    return &executor;
}
