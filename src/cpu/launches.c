/* Factoring on the CPU: the plan's launches in turn, with their blocks shared among the threads. */
#include "parts.h"

typedef struct crl_cpu_launch {
    const crl_cpu *cpu;
    const crl_launch *launch;
    int32_t blocks_a_job;
    int32_t grain;
} crl_cpu_launch;

static void crl_cpu_run_blocks(void *context, int64_t job, int worker) {
    const crl_cpu_launch *run = (const crl_cpu_launch *)context;
    int32_t first = (int32_t)job * run->blocks_a_job;
    crl_range blocks = {first, CRL_MIN(first + run->blocks_a_job, run->launch->blocks)};
    run->cpu->routines->run_blocks(run->cpu, run->launch, blocks, run->grain, worker);
}

CRL_INTERNAL void crl_cpu_run_launch(void *context, const crl_launch *launch, void *stream) {
    (void)stream;
    const crl_cpu *cpu = (const crl_cpu *)context;
    /* The AVX kernels nearly match a BLAS, whose threads would compete with ours. Elsewhere it is
     * called outside any parallel loop, and has the cores to itself. */
    if (launch->kind == CRL_LAUNCH_GEMM && cpu->routines->gemm && cpu->isa == CRL_ISA_BASE &&
        cpu->plan->symmetry == CARACAL_GENERAL) {
        cpu->routines->gemm(cpu, &cpu->plan->update_task[launch->first_task]);
        return;
    }
    int threads = launch->flops + launch->values_moved < CRL_CPU_PARALLEL_WORK ? 1 : cpu->threads;
    crl_cpu_launch run = {cpu, launch, 0, CRL_CPU_GRAIN};
    while (threads > 1 && run.grain > 1 && launch->blocks < threads * run.grain * run.grain) {
        run.grain /= 2; /* so that each thread gets a piece */
    }
    for (int worker = 0; worker < threads; worker++) {
        *crl_largest_multiplier_of(cpu, worker) = CRL_HARMLESS_MULTIPLIER;
    }
    if (threads == 1) {
        crl_range all = {0, launch->blocks};
        cpu->routines->run_blocks(cpu, launch, all, run.grain, 0);
    } else {
        run.blocks_a_job = CRL_CEIL_DIV(launch->blocks, 32 * threads);
        crl_parallel_for(threads, CRL_CEIL_DIV(launch->blocks, run.blocks_a_job),
                         crl_cpu_run_blocks, &run);
    }
    float *so_far = &cpu->resident->values.report->largest_multiplier_so_far;
    for (int worker = 0; worker < threads; worker++) {
        double largest = CRL_MIN(*crl_largest_multiplier_of(cpu, worker), FLT_MAX);
        *so_far = largest > CRL_MAX(*so_far, CRL_HARMLESS_MULTIPLIER) ? (float)largest : *so_far;
    }
}

CRL_INTERNAL void crl_cpu_judge_factors(void *context) {
    const crl_cpu *cpu = (const crl_cpu *)context;
    crl_report *report = cpu->resident->values.report;
    const uint8_t *kind = cpu->resident->values.pivot_kind;
    int is_cancelled = cpu->progress && cpu->progress->cancels; /* and left some kinds unwritten */
    int32_t n = is_cancelled ? 0 : cpu->resident->structure.system.n;
    for (int32_t first = 0; first < n; first += 8) {
        uint64_t kinds = 1; /* eight at once, since nearly all are ordinary */
        if (n - first >= 8) {
            memcpy(&kinds, kind + first, sizeof kinds);
        }
        for (int32_t j = first; kinds != 0 && j < CRL_MIN(first + 8, n); j++) {
            report->pivots_so_far[kind[j] % CRL_PIVOT_KINDS] += kind[j] % CRL_PIVOT_KINDS != 0;
            report->negative_pivots_so_far += (kind[j] & CRL_IS_NEGATIVE_PIVOT) != 0;
        }
    }
    crl_judge_factors(report);
}

static int64_t crl_cpu_launch_work(const crl_launch *launch) {
    return (int64_t)(launch->flops + launch->values_moved);
}

static caracal_status crl_cpu_begin_progress(const crl_cpu *cpu) {
    int64_t work = 0;
    for (int64_t l = 0; crl_is_watched(cpu->progress) && l < cpu->plan->launches; l++) {
        work += crl_cpu_launch_work(&cpu->plan->launch[l]);
    }
    return crl_begin_stage(cpu->progress, "factoring", work);
}

CRL_INTERNAL void crl_cpu_factor(void *context, crl_interval *times, double most_multiplier) {
    const crl_cpu *cpu = (const crl_cpu *)context;
    crl_report *report = cpu->resident->values.report;
    caracal_status status = crl_cpu_begin_progress(cpu);
    for (int64_t l = 0; status == CARACAL_OK && l < cpu->plan->launches; l++) {
        if (times) {
            times[l].start = 1e3 * crl_now_ms();
        }
        crl_cpu_run_launch(context, &cpu->plan->launch[l], NULL);
        if (times) {
            times[l].end = 1e3 * crl_now_ms();
        }
        status = crl_advance_stage(cpu->progress, crl_cpu_launch_work(&cpu->plan->launch[l]), 0);
        if (report->largest_multiplier_so_far > most_multiplier) {
            crl_judge_factors(report);
            return;
        }
    }
    crl_cpu_judge_factors(context);
}
