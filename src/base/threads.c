/* Threads and the clock. */
#include "threads.h"

#include <time.h>
#ifdef _OPENMP
#include <omp.h>
#endif

CRL_INTERNAL void crl_parallel_for(int threads, int64_t count, crl_job job, void *context) {
#ifdef _OPENMP
    if (threads > 1 && count > 1) {
#pragma omp parallel for schedule(dynamic, 1) num_threads(threads)
        for (int64_t index = 0; index < count; index++) {
            job(context, index, omp_get_thread_num());
        }
        return;
    }
#endif
    (void)threads;
    for (int64_t index = 0; index < count; index++) {
        job(context, index, 0);
    }
}

static int crl_team_worker(void) {
#ifdef _OPENMP
    return omp_get_thread_num();
#else
    return 0;
#endif
}

CRL_INTERNAL void crl_with_team(int threads, crl_job job, void *context) {
    (void)threads;
    /* Even one thread gets a region of its own, or its tasks would go to the caller's threads. */
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#pragma omp single nowait
#endif
    job(context, 0, crl_team_worker());
}

CRL_INTERNAL void crl_team_spawn(crl_job job, void *context, int64_t index) {
#ifdef _OPENMP
#pragma omp task firstprivate(job, context, index) /* clang 14 crashes without the list */
#endif
    job(context, index, crl_team_worker());
}

CRL_INTERNAL void crl_team_for(int64_t count, crl_job job, void *context) {
    if (count == 1) {
        job(context, 0, crl_team_worker());
        return;
    }
#ifdef _OPENMP
#pragma omp taskgroup
#endif
    for (int64_t index = 0; index < count; index++) {
        crl_team_spawn(job, context, index);
    }
}

CRL_INTERNAL int crl_thread_count(int requested) {
#ifdef _OPENMP
    return requested > 0 ? requested : omp_get_max_threads();
#else
    (void)requested;
    return 1;
#endif
}

CRL_INTERNAL double crl_now_ms(void) {
#if defined(_OPENMP)
    return 1e3 * omp_get_wtime();
#elif defined(TIME_UTC)
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
#else
    return 1e3 * (double)clock() / CLOCKS_PER_SEC;
#endif
}
