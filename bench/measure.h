/* The one timing routine, which every solver goes through. */
#ifndef BENCH_MEASURE_H
#define BENCH_MEASURE_H

#include <stdint.h>

#include "workload.h"

typedef enum phase {
    PHASE_ANALYZE,
    PHASE_FACTOR,
    PHASE_REFACTOR,
    PHASE_SOLVE,
    PHASE_SOLVE_MANY, /* MANY_COLUMNS right-hand sides */
    PHASE_COUNT
} phase;

typedef enum verdict {
    VERDICT_FAILED, /* a call failed, and `why` says which */
    VERDICT_WRONG,  /* timed, but an answer missed the tolerance */
    VERDICT_OK
} verdict;

/* What a solver says of itself after a single solve. -1 where it does not say. */
typedef struct solver_facts {
    int64_t lu_entries;
    double lu_flops;
    int64_t peak_device_bytes;
    int64_t predicted_device_bytes;
    int64_t launches;
    int64_t refinement_steps;
    /* Of the cache and of several devices; these start as 0. */
    int64_t pinned_host_bytes;
    int64_t cache_hits;
    int64_t cache_misses;
    int64_t cache_bytes_moved;
    int64_t swept_host_bytes; /* of the factors that a solve reads from the host */
    int64_t bytes_sent;
    double flop_imbalance;
    /* Only Caracal says these. */
    caracal_status status; /* of the last call */
    int64_t delayed_pivots;
    char ladder_steps[64];
    int64_t input_bytes; /* of a copy of the problem that stands for the caller's own */
} solver_facts;

/* A solver with its settings. A session holds it on one workload. */
typedef struct contender {
    const char *name;
    const char *version;
    const char *setting;  /* names the settings in reports */
    const void *settings; /* for `open` */
    double tolerance;     /* a larger backward error is a wrong answer */
    bool skips_many;      /* PHASE_SOLVE_MANY is left out */
    void *(*open)(const void *settings, const workload *w, failure *why); /* NULL on failure */
    /* For a solver that keeps a copy of the values, once they have changed; otherwise NULL. */
    bool (*take_values)(void *session, const workload *w, failure *why);
    bool (*run)(void *session, phase p, failure *why);
    void (*describe)(void *session, solver_facts *facts);
    void (*close)(void *session);
} contender;

typedef struct measurement {
    contender by;
    char problem[WORKLOAD_NAME_SIZE];
    int rows;
    int entries;
    bool is_complex;
    verdict verdict;
    failure why;
    double backward_error;  /* the worst of the answers checked */
    double ms[PHASE_COUNT]; /* wall clock; medians for the phases that can repeat */
    int64_t held_bytes;     /* device memory held after a single solve, by the driver's count */
    solver_facts facts;
    int64_t fewest_entries; /* of the factors, among the settings tried that gave a right answer */
} measurement;

measurement measure(const contender *c, const workload *w);

/* ---- The parts of `measure`, for benchmarks that call the phases in an order of their own ---- */

/* Runs the phase once, and adds its time to *ms. */
bool time_phase(const contender *c, void *session, phase p, double *ms, failure *why);
/* NaN if a call fails. */
double median_phase_ms(const contender *c, void *session, phase p, failure *why);
solver_facts session_facts(const contender *c, void *session);
/* The larger of two errors, where NaN is the largest. */
double worse_error(double error, double other);

/* Solves a small problem unmeasured, so that loading kernels and libraries is charged to no row. */
bool warm_up(const contender *c, bool is_complex, failure *why);
/* The same for real values, with a problem that needs pivoting as well. */
bool warm_up_pivoting(const contender *c, failure *why);

#endif
