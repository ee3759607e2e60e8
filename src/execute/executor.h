/* What an executor does. It holds no policy: the plan and the solver say what to run.
 * The CPU executor fills this table in the host code, and caracal_kernels.cu fills it for CUDA. */
#ifndef CRL_EXECUTOR_H
#define CRL_EXECUTOR_H

#include "../analysis/equilibrate.h"
#include "../base/progress.h"
#include "../base/runner.h"
#include "../plan/plan.h"
#include "../verdict/verdict.h"
#include "search.h"
#include "symmetric.h"

/* A row is exchanged only when another's entry is more than this many times its own, as a power of
 * two. Exchanges are dear, and a matching has put large entries on the diagonal. */
enum { CRL_DIAGONAL_BONUS_BITS = 3 };

/* The power of two that brings a row's largest entry to between 1/2 and 1. The size of a finite
 * complex entry can overflow. */
CRL_SHARED double crl_row_scale(double largest) {
    int exponent = 0;
    frexp(crl_is_finite(largest) ? largest : DBL_MAX, &exponent);
    return ldexp(1.0, -CRL_MAX(exponent, DBL_MIN_EXP));
}

/* The nearest number that TF32 holds: a float whose lowest 13 bits are zero. */
CRL_SHARED float crl_nearest_tf32(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits + 0x1000U) & ~0x1fffU;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* What all sets of values with one pattern share. No kernel writes it. */
typedef struct crl_structure {
    int32_t type;        /* of `matrix`, b and x */
    int32_t factor_type; /* of `scaled` and `store`; it may be in the other precision */
    /* Panels round the rows that they solve to TF32, so tensor cores multiply them exactly. The
     * factors are then off by one rounding an entry, and not by one for each term of its sum. */
    int32_t uses_tf32;
    int32_t checks_symmetry; /* the plan relies on one that the view does not promise */
    int32_t scaled_entries;  /* a symmetric plan has only the arrowheads of side L */
    crl_system system;
    crl_tree tree; /* `row`, `position_in_parent` and the core's bounds only */
    crl_plan plan; /* without its levels, launches and waits */
    /* For a block triangular form, on the lead. */
    int32_t *level_start;             /* see crl_blocks */
    int32_t *front_of_row;            /* among the sweeps' fronts, or -1 in the core */
    int32_t *callers_line[CRL_SIDES]; /* for a batch on a GPU: the inverses of system.place */
} crl_structure;

/* The arrays of one set of values. The factors are those of diag(scale[CRL_L]) A
 * diag(scale[CRL_U]), but for the pivots that were replaced. Column j's is in row pivot_row[j]. */
typedef struct crl_values {
    void *matrix; /* A's values, by rows */
    void *scaled; /* scaled, by arrowheads */
    void *store;
    double *scale[CRL_SIDES]; /* powers of two */
    double *given_scale; /* the analysis's, of the columns. An LU plan has it for scale[CRL_U] */
    int32_t *pivot_row;
    uint8_t *pivot_kind; /* CRL_ORDINARY_PIVOT, ... */
    crl_report *report;
    void *probe;              /* scaled; see verdict/examination.h */
    uint8_t *is_singular_row; /* as the probe has found */
} crl_values;

/* A factorization as an executor sees it: in the executor's memory, and in pivot order. */
typedef struct crl_resident {
    crl_structure structure;
    crl_values values;
    /* Of a batch: see members.h. A solver has one member, and no seats. */
    int32_t members;       /* in hand; `values` are the first's */
    int32_t given_entries; /* of each, in the caller's array */
    int64_t seat_bytes;
} crl_resident;

/* The side of the factors that a sweep reads. */
CRL_SHARED int crl_swept_side(const crl_plan *plan, int solved_side, int is_forward) {
    return plan->symmetry != CARACAL_GENERAL ? (int)CRL_L : is_forward ? solved_side : !solved_side;
}

CRL_SHARED int crl_converts_values(const crl_structure *structure) {
    return structure->factor_type != structure->type;
}

/* The work vectors of a solve, in pivot order. Each has `width` values a row, side by side.
 * Those that a sweep is given have the factors' type. */
typedef struct crl_vectors {
    int32_t width;      /* 1, or see crl_device; columns beyond the caller's are zero */
    int32_t side;       /* CRL_L solves with A, and CRL_U with its transpose */
    int32_t conjugates; /* b on the way in, and x on the way out */
    void *b;
    void *x;
    void *r;     /* the scaled residual, which a sweep solves for */
    void *y;     /* after the forward sweep */
    void *z;     /* after the backward sweep */
    void *slots; /* see crl_sweeps; the packet rows follow them */
    /* A sweep gets these for r and z. They differ from those if the factors' type does, and in
     * mixed precision r and z are one array. */
    void *swept_r;
    void *swept_z;
    int64_t member_bytes; /* from one member's vectors to the next's */
} crl_vectors;

/* `lines` runs of `bytes` each, between any two memories. */
typedef struct crl_copy {
    void *to;
    const void *from;
    size_t bytes;
    size_t lines;
    size_t to_pitch;
    size_t from_pitch;
} crl_copy;

/* Each stream has a workspace for the BLAS, since launches that overlap must not share one. */
enum { CRL_BLAS_WORKSPACE_BYTES = 1 << 20 };

/* The row and the column of an entry of the vectors. The width is a power of two. */
CRL_SHARED int64_t crl_row_of_item(const crl_vectors *v, int64_t item) {
    int32_t width = v->width;
    return item >> ((width > 1) + (width > 2) + (width > 4) + (width > 8) + (width > 16));
}

CRL_SHARED int32_t crl_column_of_item(const crl_vectors *v, int64_t item) {
    return (int32_t)(item & (v->width - 1));
}

/* When a launch ran, in microseconds from some fixed moment. */
typedef struct crl_interval {
    double start;
    double end;
} crl_interval;

typedef struct crl_device {
    char name[256];
    size_t shared_bytes;
    int multiprocessors;
    int64_t blas_bytes; /* about what its BLAS takes for itself, if a plan calls it */
    int solves_few;     /* it takes vectors of width CRL_FEW too */
    int solves_between; /* and of each power of two between that and CRL_WIDE */
} crl_device;

/* The one way in for tests and benchmarks. No public call sets any of it, so users have zeros. */
typedef struct crl_hooks {
    /* Replaces crl_target_of. With a tiny target, small matrices reach every kind of launch. */
    crl_target (*target)(const crl_device *device, int type);
    double (*eviction)(double age); /* see crl_eviction_policy */
    /* Replaces the operations of simulated devices. tests/transport.c does, and reads these: */
    const struct crl_transport_ops *transport;
    const struct test_link *rank_link; /* unless NULL, the one simulated device is a rank */
    const crl_runner_ops *runner;      /* lets the CPU analyze as a GPU does */
    uint64_t shuffle_seed;
    int without_graph;  /* the GPU's launches are enqueued one by one */
    int one_stream;     /* and all on one stream */
    int has_gpu_fronts; /* a GPU's costs choose the ordering and the fronts, on the CPU too */
} crl_hooks;

typedef struct crl_setup {
    const crl_memory *mem;
    void *stream;
    int threads;
    crl_progress *progress; /* or NULL; a factorization that is cancelled leaves no factors */
    crl_hooks hooks;
} crl_setup;

enum { CRL_FORWARD_SWEEP = 1, CRL_BACKWARD_SWEEP = 2, CRL_BOTH_SWEEPS = 3 };

/* Levels of a block triangular form, upward from the first, or downward for a transpose. Each is
 * cut into shares that are solved side by side, so a run of several levels has only one. */
typedef struct crl_level_run {
    int32_t first;
    int32_t levels;
    int32_t shares;
} crl_level_run;

/* Where an array is, the host's places first. "This" GPU is the calling thread's current one. */
enum { CRL_IN_PAGEABLE_MEMORY, CRL_IN_PINNED_MEMORY, CRL_ON_THIS_GPU, CRL_ON_OTHER_GPU };

#define CRL_FORK_REMEDY                                                                            \
    "Start the child by spawn or exec, or analyze again with the backend auto or cpu"

typedef struct crl_auxiliary crl_auxiliary; /* see auxiliary.h */

/* The calls that return nothing are enqueued in order. `finish` reports the first that failed. */
typedef struct crl_executor {
    const char *name;
    const char *version; /* with resident_bytes, tells whether two files are of one release */
    size_t resident_bytes;

    /* These need no context, and are NULL for the CPU. */
    int (*is_forked)(void); /* from a process that had started CUDA; then call nothing else */
    /* Returns CRL_IN_PAGEABLE_MEMORY, ... `has_started` says that CUDA is known to be running. */
    int (*locate)(const void *pointer, int has_started);
    /* If it is the default stream, puts it in order with the caller's other blocking streams. */
    void (*join_default_stream)(void *stream);
    caracal_status (*copy)(void *stream, const crl_copy *copy, int waits, crl_message *message);
    void *(*allocate)(size_t bytes);
    void (*release)(void *memory);
    void *(*allocate_pinned)(size_t bytes); /* on the host */
    void (*release_pinned)(void *memory);

    caracal_status (*open)(const crl_setup *setup, void **context, crl_device *device,
                           crl_message *message);
    void (*close)(void *context);
    /* How much of the executor's memory `prepare` wants as a workspace. */
    size_t (*workspace_bytes)(const void *context, const crl_plan *plan, int type);
    /* The arguments stay valid and in place until `unprepare`, which also awaits pending work. */
    caracal_status (*prepare)(void *context, const crl_plan *plan, const crl_resident *resident,
                              void *workspace, crl_message *message);
    void (*unprepare)(void *context);

    /* Sums the caller's values, in the executor's memory, into `matrix` and `scaled`. */
    void (*stage)(void *context, const void *values);
    /* Runs the plan and judges the factors. Given `times`, it waits and times each launch. It may
     * stop at a multiplier above `most_multiplier`, and then counts no pivots. */
    void (*factor)(void *context, crl_interval *times, double most_multiplier);

    /* The dense views are in the executor's memory, with their strides filled in.
     * Once the outcome is settled, the calls between `load` and the next one change nothing. */
    void (*load)(void *context, const crl_vectors *v, const caracal_dense *b); /* sets b and r */
    /* Forward, y from r; backward, z from y. Either direction can run alone. */
    void (*sweep)(void *context, const crl_vectors *v, int directions);
    /* Takes the couplings out of r in those levels, and solves their small blocks for z. */
    void (*solve_levels)(void *context, const crl_vectors *v, const crl_level_run *run);
    /* x from z. In the first pass it may give x to the caller, in place of `judge`. */
    void (*correct)(void *context, const crl_vectors *v, const crl_pass *pass,
                    const caracal_dense *x);
    void (*residual)(void *context, const crl_vectors *v, const crl_pass *pass); /* r from x */
    /* Before a sweep it sets r, and after one it reads z, where the report asks for that. */
    void (*examine)(void *context, const crl_vectors *v, const crl_pass *pass, int half);
    /* Judges the pass. The caller then has each column of x that is the best so far. */
    void (*judge)(void *context, const crl_vectors *v, const crl_pass *pass,
                  const caracal_dense *x);

    /* Given `outcome`, waits for all work and reads it. That of several members has only what a
     * solve's next pass needs, and a last status that is ok if all of theirs are. */
    caracal_status (*finish)(void *context, crl_outcome *outcome, crl_message *message);

    /* Enqueues an operation that is not part of a plain factorization or solve. */
    void (*run_auxiliary)(void *context, const crl_auxiliary *job);

    /* Enqueues rounds of a search for pivots. They overwrite the store. */
    void (*search)(void *context, const crl_search_batch *batch);

    /* For the parts of an analysis that run on a device. NULL for the CPU. */
    const crl_runner_ops *runner;

    /* The rest stand in for `factor` and `sweep` where a schedule says what runs when. Kernels that
     * were compiled with CARACAL_CORE_ONLY leave them NULL. */

    /* launch->stream picks the BLAS's workspace, among those that the prepared plan uses. */
    void (*run_launch)(void *context, const crl_launch *launch, void *stream);
    /* Counts the small pivots, of which other devices may have made some, and judges. */
    void (*judge_factors)(void *context);
    /* A segment goes backward once for each time that it has gone forward. */
    void (*sweep_segment)(void *context, const crl_vectors *v, const crl_sweep_segment *segment,
                          int is_backward, void *stream);
    /* Copies some of the sent slots to their packet rows, or back. */
    void (*copy_slots)(void *context, const crl_vectors *v, int32_t first, int32_t count, int packs,
                       void *stream);
} crl_executor;

/* The CUDA executor, or NULL and why not. Only a fork turns the first answer into the second. */
CRL_INTERNAL const crl_executor *crl_find_cuda(crl_message *message);

/* Where an executor's memory comes from: the caller's hooks if given, or else CUDA. */
typedef struct crl_memory_source {
    const crl_executor *cuda; /* NULL for the CPU, which takes host memory */
    const crl_memory *mem;
    const caracal_device_allocator *hooks;
    void *stream;
} crl_memory_source;

CRL_INTERNAL void *crl_allocate_from(const crl_memory_source *supply, size_t bytes);
CRL_INTERNAL void crl_release_to(const crl_memory_source *supply, void *memory, size_t bytes);

#ifdef __cplusplus
extern "C" {
#endif
/* caracal_kernels.cu defines it. */
const crl_executor *crl_cuda_executor(void);
#ifdef __cplusplus
}
#endif

#endif
