/* Threads and the clock. */
#include "threads.h"

#include <time.h>
#ifdef _OPENMP
#include <omp.h>
#endif

/* Teams need the tasks and task groups of OpenMP 4.0. Without them, as in MSVC's OpenMP 2.0, a team
 * is the calling thread alone. Everything else here keeps to OpenMP 2.0. */
#if defined(_OPENMP) && _OPENMP >= 201307
#define CRL_HAS_TASKS 1
#else
#define CRL_HAS_TASKS 0
#endif

#ifdef _OPENMP
/* The work of a parallel region: a job for each index in [first, end). */
typedef struct crl_region {
    int threads;
    int64_t first;
    int64_t end;
    crl_job job;
    void *context;
} crl_region;

/* GNU OpenMP runs outermost regions on a pool of threads. A forked child inherits the pool without
 * its threads, and would wait for them for ever. A nested region starts threads of its own, so a
 * child nests each region in one of a single thread, which needs nothing from the pool. */
static void crl_run_region(void (*run)(const crl_region *), const crl_region *region) {
    if (crl_has_lost_threads()) {
#pragma omp parallel num_threads(1)
        run(region);
    } else {
        run(region);
    }
}

static void crl_share_loop(const crl_region *loop) {
    int64_t index; /* MSVC's C compiler refuses a declaration in the head of a parallel loop */
#pragma omp parallel for schedule(dynamic, 1) num_threads(loop->threads)
    for (index = loop->first; index < loop->end; index++) {
        loop->job(loop->context, index, omp_get_thread_num());
    }
}

/* Without a pool, a loop waits for new threads to start, which takes a time slice when other
 * children fill the cores. So the caller works alone that long, and leaves the rest in `loop`. */
static void crl_begin_loop_alone(crl_region *loop) {
    const double time_slice_ms = 4;
    double deadline = crl_now_ms() + time_slice_ms;
    while (loop->first < loop->end && crl_now_ms() < deadline) {
        loop->job(loop->context, loop->first++, 0);
    }
    loop->threads = (int)CRL_MIN(loop->threads, loop->end - loop->first);
}
#endif

CRL_INTERNAL void crl_parallel_for(int threads, int64_t count, crl_job job, void *context) {
#ifdef _OPENMP
    if (threads > 1 && count > 1) {
        crl_region loop = {threads, 0, count, job, context};
        if (crl_has_lost_threads()) {
            crl_begin_loop_alone(&loop);
        }
        if (loop.first < loop.end) {
            crl_run_region(crl_share_loop, &loop);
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
#if CRL_HAS_TASKS
    return omp_get_thread_num();
#else
    return 0;
#endif
}

#if CRL_HAS_TASKS
static void crl_start_team(const crl_region *team) {
#pragma omp parallel num_threads(team->threads)
#pragma omp single nowait
    team->job(team->context, team->first, crl_team_worker());
}
#endif

CRL_INTERNAL void crl_with_team(int threads, crl_job job, void *context) {
#if CRL_HAS_TASKS
    /* Even one thread gets a region of its own, or its tasks would go to the caller's threads. */
    crl_region team = {threads, 0, 1, job, context};
    crl_run_region(crl_start_team, &team);
#else
    (void)threads;
    job(context, 0, crl_team_worker());
#endif
}

CRL_INTERNAL void crl_team_spawn(crl_job job, void *context, int64_t index) {
#if CRL_HAS_TASKS
#pragma omp task firstprivate(job, context, index) /* clang 14 crashes without the list */
#endif
    job(context, index, crl_team_worker());
}

CRL_INTERNAL void crl_team_for(int64_t count, crl_job job, void *context) {
    if (count == 1) {
        job(context, 0, crl_team_worker());
        return;
    }
#if CRL_HAS_TASKS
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
