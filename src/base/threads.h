/* Threads and the clock. This is the only module that knows OpenMP, and it works without. */
#ifndef CRL_THREADS_H
#define CRL_THREADS_H

#include "base.h"

/* One piece of a parallel loop. `worker` is below the loop's thread count, and no two pieces with
 * the same worker run at once, so it can pick a workspace. */
typedef void (*crl_job)(void *context, int64_t index, int worker);

/* The first item of a chunk, when [0, n) is cut evenly. Chunk `chunks` starts at n. */
static inline int32_t crl_chunk_start(int32_t n, int chunks, int64_t chunk) {
    return (int32_t)(n * chunk / chunks);
}

/* Runs job for each index in [0, count), handing indices out in order as threads come free. */
CRL_INTERNAL void crl_parallel_for(int threads, int64_t count, crl_job job, void *context);

/* Teams serve work that unfolds as it runs. This one runs job(context, 0, worker) and returns when
 * it and everything that it spawned have ended. */
CRL_INTERNAL void crl_with_team(int threads, crl_job job, void *context);

/* From a team's job: has job(context, index, worker) run, at once or later, by any worker. */
CRL_INTERNAL void crl_team_spawn(crl_job job, void *context, int64_t index);

/* From a team's job: runs job for each index in [0, count), helped by the idle workers, and waits.
 * During this call or a spawn the caller's worker may run other jobs, but each to its end, so its
 * workspace can be a stack. */
CRL_INTERNAL void crl_team_for(int64_t count, crl_job job, void *context);

/* How many threads to use for the option "threads". */
CRL_INTERNAL int crl_thread_count(int requested);

/* A fork leaves behind every thread but the caller. This is true in a forked child, and in its
 * descendants, unless the parent is known to have had no other thread. Only a build with OpenMP
 * needs to know, so without it this is always false. */
CRL_INTERNAL int crl_has_lost_threads(void);

/* Milliseconds since some fixed moment. */
CRL_INTERNAL double crl_now_ms(void);

#endif
