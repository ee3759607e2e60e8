/* What the CPU executor's typed routines share. */
#ifndef CRL_CPU_CONTEXT_H
#define CRL_CPU_CONTEXT_H

#include "../base/threads.h"
#include "../execute/executor.h"

/* Each thread's scratch holds the largest small front, or a diagonal block and a panel's rows. */
enum {
    CRL_CPU_PANEL_VALUES = CRL_PANEL_ROWS * CRL_BLOCK,
    CRL_CPU_SCRATCH_VALUES = CRL_LARGEST_SMALL * CRL_LARGEST_SMALL + CRL_CPU_PANEL_VALUES
};

typedef struct crl_cpu crl_cpu;

/* The routines of one value type. */
typedef struct crl_cpu_routines {
    void (*stage)(const crl_cpu *cpu, const void *values);
    void (*run_block)(const crl_cpu *cpu, const crl_launch *launch, int32_t block, int worker);
    void (*gemm)(const crl_cpu *cpu, const crl_update_task *task); /* NULL without a BLAS */
    int32_t (*count_replaced)(const crl_resident *resident);
    void (*load)(const crl_resident *resident, const crl_vectors *v, const caracal_dense *b);
    void (*sweep)(const crl_resident *resident, const crl_vectors *v);
    void (*correct)(const crl_resident *resident, const crl_vectors *v, const crl_pass *pass);
    void (*residual)(const crl_resident *resident, const crl_vectors *v);
    void (*store)(const crl_resident *resident, const crl_vectors *v, const caracal_dense *x);
} crl_cpu_routines;

struct crl_cpu {
    const crl_memory *mem;
    int threads;
    const crl_plan *plan;
    const crl_resident *resident;
    const crl_cpu_routines *routines;
    void *scratch;
};

/* Raises a norm to `value`. A NaN gets in, and stays. */
static inline void crl_raise_norm(double *norm, double value) {
    if (*norm >= 0 && !(value <= *norm)) {
        *norm = value;
    }
}

#endif
