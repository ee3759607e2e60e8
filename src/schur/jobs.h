/* The passes of a Schur complement over its arrays. Both executors share this one source: the CPU
 * loops over the items that the GPU gives to threads. Every output has one writer and one order of
 * summation. schur.h explains the matrix M, and has the notation. */
#ifndef CRL_SCHUR_JOBS_H
#define CRL_SCHUR_JOBS_H

#include "matrix_items.h"
#include "solve_items.h"
#include "trial_items.h"

CRL_SHARED int64_t crl_schur_items(const crl_schur_job *job) {
    const crl_schur_split *split = &job->split;
    switch (job->kind) {
    case CRL_SCHUR_GATHER:
        return split->entries;
    case CRL_SCHUR_WEAKEN:
        return split->weakened_entries;
    case CRL_SCHUR_DRAW:
    case CRL_SCHUR_SEEK_LEAK:
        return split->n;
    case CRL_SCHUR_LOAD:
    case CRL_SCHUR_CHECK_SOLVE:
    case CRL_SCHUR_EXPAND:
        return (int64_t)split->n * job->columns;
    case CRL_SCHUR_CONDENSE:
    case CRL_SCHUR_RESPOND:
        return (int64_t)split->count * job->columns;
    case CRL_SCHUR_MULTIPLY:
    case CRL_SCHUR_WEIGH:
        return (int64_t)split->count * CRL_SCHUR_SHARES;
    case CRL_SCHUR_COPY_UPDATE:
        return (int64_t)split->count * split->count;
    default:
        return split->count;
    }
}

CRL_SHARED void crl_schur_item(const crl_schur_job *job, int64_t item) {
    int32_t n = job->split.n;
    int32_t count = job->split.count;
    switch (job->kind) {
    case CRL_SCHUR_GATHER:
        crl_schur_gather(job, (int32_t)item);
        break;
    case CRL_SCHUR_WEAKEN:
        crl_schur_weaken(job, (int32_t)item);
        break;
    case CRL_SCHUR_DIAGONAL:
        crl_schur_diagonal(&job->split, (int32_t)item);
        break;
    case CRL_SCHUR_DRAW:
        crl_schur_draw(job, (int32_t)item);
        break;
    case CRL_SCHUR_LOAD:
        crl_schur_load(job, (int32_t)(item % n), (int32_t)(item / n));
        break;
    case CRL_SCHUR_CHECK_SOLVE:
        crl_schur_check_solve(job, (int32_t)(item % n), (int32_t)(item / n));
        break;
    case CRL_SCHUR_CONDENSE:
    case CRL_SCHUR_RESPOND:
        crl_schur_respond(job, (int32_t)(item % count), (int32_t)(item / count));
        break;
    case CRL_SCHUR_EXPAND:
        crl_schur_expand(job, (int32_t)(item % n), (int32_t)(item / n));
        break;
    case CRL_SCHUR_SEEK_LEAK:
        crl_schur_seek_leak(job, (int32_t)item);
        break;
    case CRL_SCHUR_MULTIPLY:
        crl_schur_multiply(job, (int32_t)(item % count), (int32_t)(item / count));
        break;
    case CRL_SCHUR_SIZE_ROWS:
        crl_schur_size_row(&job->split, (int32_t)item);
        break;
    case CRL_SCHUR_WEIGH:
        crl_schur_weigh(job, (int32_t)(item / CRL_SCHUR_SHARES),
                        (int32_t)(item % CRL_SCHUR_SHARES));
        break;
    case CRL_SCHUR_BALANCE:
        crl_schur_balance(job, (int32_t)item);
        break;
    case CRL_SCHUR_COMPARE:
        crl_schur_compare(job, (int32_t)item);
        break;
    case CRL_SCHUR_COPY_UPDATE:
        crl_schur_copy_update(job, (int32_t)(item % count), (int32_t)(item / count));
        break;
    default:
        crl_schur_add_corner(job, (int32_t)item);
    }
}

#ifdef __cplusplus
extern "C" {
#endif
/* caracal_kernels.cu defines it. It enqueues a job, given the state of the CUDA executor. */
caracal_status crl_cuda_run_schur_job(void *context, const crl_schur_job *job,
                                      crl_message *message);
#ifdef __cplusplus
}
#endif

#endif
