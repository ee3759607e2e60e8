/* What the CPU executor's typed routines share. */
#ifndef CRL_CPU_CONTEXT_H
#define CRL_CPU_CONTEXT_H

#include "../base/threads.h"
#include "../execute/executor.h"
#include "../plan/tasks.h"
#include "isa.h"

enum {
    CRL_CPU_PIECE = 4 * CRL_TILE, /* the order of what one thread updates at a time */
    CRL_CPU_DEPTH = 128,          /* of a slice of a product, whose operands fit the second cache */
    CRL_CPU_PANEL_ROWS = 4 * CRL_PANEL_ROWS
};

/* A matrix in the store. */
typedef struct crl_cpu_matrix {
    int64_t offset;
    int64_t ld;
    int32_t rows;
    int32_t cols;
    int is_by_rows;
} crl_cpu_matrix;

typedef struct crl_cpu crl_cpu;

/* The routines of one value type. */
typedef struct crl_cpu_routines {
    size_t desk_bytes;
    void (*stage)(const crl_cpu *cpu, const void *values);
    void (*run_block)(const crl_cpu *cpu, const crl_launch *launch, int32_t block, int worker);
    void (*gemm)(const crl_cpu *cpu, const crl_update_task *task); /* NULL without a BLAS */
    int32_t (*count_replaced)(const crl_resident *resident);
    void (*load)(const crl_resident *resident, const crl_vectors *v, const caracal_dense *b);
    void (*sweep_front)(const crl_cpu *cpu, const crl_vectors *v, int32_t front, int is_backward,
                        int worker);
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
    int isa;
    char *scratch; /* each thread's own: a desk while factoring, a front's rows while solving */
    size_t scratch_bytes; /* a thread */
};

static inline void *crl_cpu_scratch(const crl_cpu *cpu, int worker) {
    return cpu->scratch + (size_t)worker * cpu->scratch_bytes;
}

/* Raises a norm to `value`. A NaN gets in, and stays. */
static inline void crl_raise_norm(double *norm, double value) {
    if (*norm >= 0 && !(value <= *norm)) {
        *norm = value;
    }
}

#endif
