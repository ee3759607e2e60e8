/* The CPU executor: the table's entries, which hand each job to the routines of its type. */
#include "cpu.h"

#include "../base/counter.h"
#include "../execute/auxiliary.h"
#include "search.h"

#include <stdio.h>

/* What the platform puts before the name of a C function in its symbol. */
#define CRL_QUOTED(text) #text
#define CRL_EXPANDED_AND_QUOTED(macro) CRL_QUOTED(macro)
#define CRL_SYMBOL_PREFIX CRL_EXPANDED_AND_QUOTED(__USER_LABEL_PREFIX__)

/* Of bits that are not all zero. A float's exponent tells it. */
static inline int32_t crl_lowest_bit(uint32_t bits) {
    float lowest = (float)(bits & (~bits + 1));
    memcpy(&bits, &lowest, sizeof bits);
    return (int32_t)(bits >> (FLT_MANT_DIG - 1)) - (FLT_MAX_EXP - 1);
}

/* In the routines that the GPU shares, a team is one thread. */
#define CRL_TEAMWORK static inline
#define CRL_MEMBER 0
#define CRL_GROUP_SIZE 1
#define CRL_GROUP 0
#define CRL_GROUPS 1
#define CRL_GROUP_MAX(key) (key)
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares i. */
#define CRL_FOR_OWN_LINES(i, lines) for (int32_t i = 0; i < (lines); i++)
#define CRL_LOWEST_BIT(bits) crl_lowest_bit(bits)
#define CRL_ANY_OF_TEAM(is_so) (is_so)
#define CRL_OVERLAP_LOADS
#define CRL_AWAIT_GROUP() ((void)0)
#define CRL_AWAIT_TEAM() ((void)0)

#define CRL_TYPED(name) crl_d_##name
#define CRL_TYPE CARACAL_DOUBLE
#define CRL_IS_DOUBLE 1
#define CRL_REAL double
#define CRL_IS_COMPLEX 0
#define CRL_BLAS_GEMM "dgemm_"
#include "typed.inc"

#define CRL_TYPED(name) crl_s_##name
#define CRL_TYPE CARACAL_FLOAT
#define CRL_IS_DOUBLE 0
#define CRL_REAL float
#define CRL_IS_COMPLEX 0
#define CRL_BLAS_GEMM "sgemm_"
#include "typed.inc"

#define CRL_TYPED(name) crl_z_##name
#define CRL_TYPE CARACAL_COMPLEX_DOUBLE
#define CRL_IS_DOUBLE 1
#define CRL_REAL double
#define CRL_IS_COMPLEX 1
#define CRL_BLAS_GEMM "zgemm_"
#include "typed.inc"

#define CRL_TYPED(name) crl_c_##name
#define CRL_TYPE CARACAL_COMPLEX_FLOAT
#define CRL_IS_DOUBLE 0
#define CRL_REAL float
#define CRL_IS_COMPLEX 1
#define CRL_BLAS_GEMM "cgemm_"
#include "typed.inc"

static const crl_cpu_routines *const crl_cpu_routines_of[] = {&crl_d_routines, &crl_s_routines,
                                                              &crl_z_routines, &crl_c_routines};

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
    const crl_cpu *cpu = (const crl_cpu *)context;
    crl_free(cpu->mem, cpu->couplings[CRL_L].start);
    crl_free(cpu->mem, context);
}

static size_t crl_cpu_scratch_bytes(const crl_plan *plan, int type) {
    size_t bytes = crl_cpu_routines_of[type]->workspace_bytes;
    for (int32_t f = 0; f < plan->fronts; f++) {
        size_t rows =
            (size_t)crl_stored_row(&plan->front[f], plan->front[f].pivots) + plan->front[f].updates;
        bytes = CRL_MAX(bytes, rows * CRL_WIDE * crl_value_bytes(type));
    }
    return CRL_ROUND_UP(bytes + CRL_TINY_SUM_BYTES, CRL_STRIP_BYTES);
}

enum { CRL_SLOT_RUN = 8 };

/* The threads' scratch, the paired vectors and the slots' positions, with room to align them. */
static size_t crl_cpu_workspace_bytes(const void *context, const crl_plan *plan, int type) {
    size_t threads = (size_t)((const crl_cpu *)context)->threads;
    return threads * crl_cpu_scratch_bytes(plan, type) + CRL_STRIP_BYTES +
           (size_t)crl_paired_values(plan, type) * sizeof(double) + (size_t)plan->sweeps.slots +
           CRL_SLOT_RUN;
}

static void crl_cpu_prepare_sweeps(crl_cpu *cpu) {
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

/* Couplings have the last places among the scaled values, in the order of the rows' entries. */
static void crl_list_couplings(const crl_system *system, crl_lines *by_rows) {
    const crl_lines *rows = &system->lines[CRL_L];
    int32_t first_place = system->entries - system->couplings;
    int32_t count = 0;
    by_rows->start[0] = 0;
    for (int32_t i = 0; i < system->n; i++) {
        for (int32_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            by_rows->index[count] = rows->index[p];
            count += system->arrowheads.of_entry[p] >= first_place;
        }
        by_rows->start[i + 1] = count;
    }
}

static void crl_transpose_couplings(const crl_system *system, const crl_lines *by_rows,
                                    crl_lines *by_columns) {
    int32_t *next = by_columns->start + 1;
    by_columns->start[0] = 0;
    crl_bucket_starts(system->n, system->couplings, by_rows->index, next);
    for (int32_t i = 0; i < system->n; i++) {
        for (int32_t k = by_rows->start[i]; k < by_rows->start[i + 1]; k++) {
            int32_t at = next[by_rows->index[k]]++;
            by_columns->index[at] = i;
            by_columns->entry[at] = k;
        }
    }
}

/* Only the lead has A's rows, and solves the small blocks. */
static caracal_status crl_cpu_prepare_couplings(crl_cpu *cpu) {
    const crl_structure *structure = &cpu->resident->structure;
    const crl_system *system = &structure->system;
    if (!structure->level_start || !system->lines[CRL_L].start) {
        return CARACAL_OK;
    }
    int64_t starts = (int64_t)system->n + 2;
    int64_t room = (int64_t)system->couplings + 1;
    crl_lines *by_rows = &cpu->couplings[CRL_L];
    crl_lines *by_columns = &cpu->couplings[CRL_U];
    by_rows->start = CRL_NEW(cpu->mem, int32_t, 2 * starts + 3 * room);
    if (!by_rows->start) {
        return CARACAL_OUT_OF_MEMORY;
    }
    by_rows->index = by_rows->start + starts;
    by_columns->start = by_rows->index + room;
    by_columns->index = by_columns->start + starts;
    by_columns->entry = by_columns->index + room;
    crl_list_couplings(system, by_rows);
    cpu->has_couplings_by_columns = 0;
    return CARACAL_OK;
}

static void crl_cpu_unprepare(void *context) {
    crl_cpu *cpu = (crl_cpu *)context;
    crl_free(cpu->mem, cpu->couplings[CRL_L].start);
    memset(cpu->couplings, 0, sizeof cpu->couplings);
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
    cpu->routines = crl_cpu_routines_of[resident->structure.factor_type];
    cpu->value_routines = crl_cpu_routines_of[resident->structure.type];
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

static void crl_cpu_run_launch(void *context, const crl_launch *launch, void *stream) {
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

static void crl_cpu_judge_factors(void *context) {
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

static void crl_cpu_factor(void *context, crl_interval *times, double most_multiplier) {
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

static int crl_cpu_is_settled(const crl_cpu *cpu) {
    return cpu->resident->values.report->outcome.is_settled;
}

static int crl_cpu_skips_sweep(const crl_cpu *cpu) {
    return crl_cpu_is_settled(cpu) || cpu->pairing.state == CRL_RECALLING;
}

static void crl_cpu_run_patches(const crl_cpu *cpu, int kind, const crl_vectors *v,
                                const crl_pass *pass, crl_patch_job *job) {
    for (int c = 0; c < v->width; c++) {
        for (int i = 0; i < CRL_NORMS_A_STEP; i++) {
            job->norm.bits[i][c] = 0;
        }
        job->has_judged_unloaded[c] = 0;
    }
    job->kind = kind;
    job->resident = cpu->resident;
    job->v = v;
    job->pass = pass;
    cpu->value_routines->run_patches(cpu, job);
}

static void crl_cpu_load(void *context, const crl_vectors *v, const caracal_dense *b) {
    crl_cpu *cpu = (crl_cpu *)context;
    crl_report *report = cpu->resident->values.report;
    crl_patch_job job;
    crl_unsettle(&report->outcome);
    cpu->value_routines->load(cpu->resident, v, b);
    crl_cpu_run_patches(cpu, CRL_LOADING, v, NULL, &job);
    crl_report_step_norms(report, CRL_NORM_B, v->width, &job.norm);
    if (crl_begin_pairing(&cpu->pairing, report, v, cpu->isa)) {
        cpu->value_routines->screen(cpu, &cpu->pairing.v, CRL_BEFORE_SWEEP);
    }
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

/* Threads share out each level. One thread does better to take the factors in their stored order.
 */
static void crl_cpu_sweep(void *context, const crl_vectors *given, int directions) {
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

static void crl_cpu_solve_levels(void *context, const crl_vectors *v, const crl_level_run *run) {
    crl_cpu *cpu = (crl_cpu *)context;
    if (v->side == CRL_U && !cpu->has_couplings_by_columns) {
        crl_transpose_couplings(&cpu->resident->structure.system, &cpu->couplings[CRL_L],
                                &cpu->couplings[CRL_U]);
        cpu->has_couplings_by_columns = 1;
    }
    crl_cpu_level_run work = {cpu, v, *run};
    if (!crl_cpu_skips_sweep(cpu)) {
        crl_parallel_for(run->shares > CRL_CPU_GRAIN ? cpu->threads : 1, run->shares,
                         crl_cpu_solve_share, &work);
    }
}

static void crl_cpu_sweep_segment(void *context, const crl_vectors *v,
                                  const crl_sweep_segment *segment, int is_backward, void *stream) {
    (void)stream;
    const crl_cpu *cpu = (const crl_cpu *)context;
    for (int32_t i = 0; i < segment->fronts && !crl_cpu_is_settled(cpu); i++) {
        int32_t front = segment->front[is_backward ? segment->fronts - 1 - i : i];
        crl_cpu_sweep_front(cpu, v, front, is_backward, 0);
    }
}

static void crl_cpu_copy_slots(void *context, const crl_vectors *v, int32_t first, int32_t count,
                               int packs, void *stream) {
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

static void crl_cpu_correct(void *context, const crl_vectors *v, const crl_pass *pass,
                            const caracal_dense *x) {
    crl_cpu *cpu = (crl_cpu *)context;
    (void)x;
    crl_end_pairing(&cpu->pairing, pass);
    if (crl_iterates(&cpu->resident->values.report->outcome)) {
        crl_patch_job job;
        crl_cpu_run_patches(cpu, CRL_CORRECTING, v, pass, &job);
        crl_report_step_norms(cpu->resident->values.report, CRL_NORM_X, v->width, &job.norm);
    }
}

static void crl_cpu_residual(void *context, const crl_vectors *v, const crl_pass *pass) {
    const crl_cpu *cpu = (const crl_cpu *)context;
    if (crl_iterates(&cpu->resident->values.report->outcome)) {
        crl_patch_job job;
        crl_cpu_run_patches(cpu, CRL_CHECKING, v, pass, &job);
        crl_report_step_norms(cpu->resident->values.report, CRL_NORM_A, v->width, &job.norm);
    }
}

static void crl_cpu_examine_columns(const crl_cpu *cpu, const crl_vectors *v, const crl_pass *pass,
                                    int half) {
    const crl_report *report = cpu->resident->values.report;
    int is_like_screen = report->outcome.stage == CRL_STAGE_SCREEN ||
                         (half == CRL_BEFORE_SWEEP && crl_sweeps_for_first_loads(report, v->side));
    for (int column = 0; column < pass->columns; column++) {
        int needs = crl_examination_needs(report, v->side, half, column);
        crl_examiner examiner = {cpu->resident, v, pass, half, column, needs};
        if (needs && is_like_screen && column == 0) {
            cpu->value_routines->screen(cpu, v, half);
        } else if (needs) {
            cpu->value_routines->examine(cpu, &examiner);
        }
    }
}

static void crl_cpu_examine(void *context, const crl_vectors *given, const crl_pass *pass,
                            int half) {
    crl_cpu *cpu = (crl_cpu *)context;
    crl_pairing *pairing = &cpu->pairing;
    const crl_report *report = cpu->resident->values.report;
    if (crl_cpu_is_settled(cpu) ||
        (half == CRL_BEFORE_SWEEP && crl_recall_pairing(pairing, report))) {
        return;
    }
    crl_vectors v = *given;
    if (pairing->state == CRL_RECALLING) {
        v.z = pairing->v.z;
        pairing->state = CRL_PAIRED; /* the probe may follow the screen */
    }
    crl_cpu_examine_columns(cpu, &v, pass, half);
}

static void crl_cpu_judge(void *context, const crl_vectors *v, const crl_pass *pass,
                          const caracal_dense *x) {
    const crl_cpu *cpu = (const crl_cpu *)context;
    if (crl_cpu_is_settled(cpu)) {
        return;
    }
    for (int column = 0; column < v->width; column++) {
        crl_judge_column(cpu->resident->values.report, column, pass);
    }
    crl_judge_pass(cpu->resident->values.report, pass);
    cpu->value_routines->store(cpu->resident, v, x);
    int refines = 0;
    for (int column = 0; column < pass->columns && !crl_cpu_is_settled(cpu); column++) {
        refines |= cpu->resident->values.report->column[column].phase == CRL_REFINING;
    }
    if (refines && crl_extends_residuals(&cpu->resident->structure)) {
        crl_patch_job job;
        crl_cpu_run_patches(cpu, CRL_EXTENDING, v, pass, &job);
    }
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
