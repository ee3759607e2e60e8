/* The parts of the CPU executor. Those that take a `context` are entries of its table, and
 * executor.h says what they do. */
#ifndef CRL_CPU_PARTS_H
#define CRL_CPU_PARTS_H

#include "context.h"

static inline int crl_cpu_is_settled(const crl_cpu *cpu) {
    return cpu->resident->values.report->outcome.is_settled;
}

/* ---- routines.c ---- */

CRL_INTERNAL const crl_cpu_routines *crl_cpu_routines_of(int type);

/* ---- launches.c ---- */

CRL_INTERNAL void crl_cpu_factor(void *context, crl_interval *times, double most_multiplier);
CRL_INTERNAL void crl_cpu_run_launch(void *context, const crl_launch *launch, void *stream);
CRL_INTERNAL void crl_cpu_judge_factors(void *context);

/* ---- search.c ---- */

CRL_INTERNAL void crl_search_on_cpu(void *context, const crl_search_batch *batch);

/* ---- couplings.c ---- */

/* Lists them by rows, and leaves room to list them by columns. */
CRL_INTERNAL caracal_status crl_cpu_prepare_couplings(crl_cpu *cpu);
CRL_INTERNAL void crl_cpu_need_couplings_by_columns(crl_cpu *cpu);
CRL_INTERNAL void crl_cpu_free_couplings(crl_cpu *cpu);

/* ---- sweeps.c ---- */

/* For the paired vectors and the slots' positions, which follow the threads' scratch. */
CRL_INTERNAL size_t crl_cpu_sweep_bytes(const crl_plan *plan, int type);
CRL_INTERNAL void crl_cpu_prepare_sweeps(crl_cpu *cpu);
CRL_INTERNAL void crl_cpu_sweep(void *context, const crl_vectors *given, int directions);
CRL_INTERNAL void crl_cpu_solve_levels(void *context, const crl_vectors *v,
                                       const crl_level_run *run);
CRL_INTERNAL void crl_cpu_sweep_segment(void *context, const crl_vectors *v,
                                        const crl_sweep_segment *segment, int is_backward,
                                        void *stream);
CRL_INTERNAL void crl_cpu_copy_slots(void *context, const crl_vectors *v, int32_t first,
                                     int32_t count, int packs, void *stream);

/* ---- passes.c ---- */

CRL_INTERNAL void crl_cpu_load(void *context, const crl_vectors *v, const caracal_dense *b);
CRL_INTERNAL void crl_cpu_correct(void *context, const crl_vectors *v, const crl_pass *pass,
                                  const caracal_dense *x);
CRL_INTERNAL void crl_cpu_residual(void *context, const crl_vectors *v, const crl_pass *pass);
CRL_INTERNAL void crl_cpu_examine(void *context, const crl_vectors *given, const crl_pass *pass,
                                  int half);
CRL_INTERNAL void crl_cpu_judge(void *context, const crl_vectors *v, const crl_pass *pass,
                                const caracal_dense *x);

#endif
