/* The factors of one set of values, with the plan and the memory that they live in.
 *
 *                plan             factor               review
 *   UNPLANNED ---------> PLANNED --------> UNREVIEWED --------> REVIEWED -----> CORRECTED
 *     |   ^               |   ^               |   ^                |    correct     |
 *     |   +--- unplan ----+   +-- invalidate -+   +--- factor, or new values -------+
 *     v
 *   EMPTY         Any state can be unplanned, and any after PLANNED invalidated.
 *
 * UNPLANNED   There is no plan, and no buffer in the executor. On a rank other than the lead the
 *             state stays so, since only the lead keeps track.
 * PLANNED     The plan and all that it needs are on the devices, but the store is not to be used.
 *             Nothing has been factored yet, or that failed or was cancelled.
 * UNREVIEWED  A factorization has been enqueued, and solves may follow it. The host has not dealt
 *             with its replaced pivots. Asynchronous calls stop here.
 * REVIEWED    The host has seen the outcome of `factorization`. Either no pivot was replaced, or
 *             the replaced ones could not be corrected, and stay as they are.
 * CORRECTED   Likewise, but `woodbury` undoes all `replaced_pivots`, and every sweep applies it.
 * EMPTY       The factors of a matrix without rows, which need no plan.
 *
 * A caller's CUDA graph can factor without the host's knowledge. So REVIEWED and CORRECTED
 * hold only while the executor's count of factorizations is `factorization`: see crl_needs_review.
 * The symbolic object and the scaling change only while the factors are UNPLANNED. */
#ifndef CRL_FACTORS_H
#define CRL_FACTORS_H

#include "../accuracy/host_lu.h"
#include "../symbolic/symbolic.h"

typedef enum crl_factors_state {
    CRL_UNPLANNED,
    CRL_PLANNED,
    CRL_UNREVIEWED,
    CRL_REVIEWED,
    CRL_CORRECTED,
    CRL_EMPTY
} crl_factors_state;

/* One device's part of the factors, and the vectors that its sweeps work in. The arrays are buffers
 * of that device's context. */
typedef struct crl_shard {
    crl_resident resident;
    crl_vectors narrow;
    crl_vectors wide; /* made when first needed */
    void *scratch;    /* in host memory: what a simulated device has for a GPU's shared memory */
} crl_shard;

/* Memory for the correction of up to `capacity` replaced pivots. */
typedef struct crl_woodbury {
    int32_t capacity;
    void *in_executor;
    void *pivot_change; /* the host's copies */
    int32_t *pivot_row;
    int32_t *line;     /* the replaced pivots' rows, then their columns */
    crl_number *pivot; /* of K, with signs that make their product its determinant */
} crl_woodbury;

/* What has been made and learned for the present values, beside the store. */
typedef struct crl_diagnosis {
    int is_regularized;  /* the store has the factors of a nearby matrix */
    int has_best_pivots; /* the plan and the scales are those that these values would get */
    int has_zero_pivot;  /* so a solve that finds no solution is `singular` */
    int looks_singular;  /* so every later x is examined for that */
    int uses_host;       /* blocking solves take host_lu in place of the store */
    crl_host_lu host_lu;
} crl_diagnosis;

/* What the results tell of the last plan, even one that did not fit. Nothing is decided by it. */
typedef struct crl_plan_summary {
    const char *precision;
    int64_t launches;
    int64_t least_memory_limit;
    int64_t others_pinned_bytes; /* of this process's other devices */
    int64_t cache_hits;
    int64_t cache_misses;
    int64_t cache_bytes_moved;
    int64_t bytes_sent;
    double flop_imbalance;
} crl_plan_summary;

typedef struct crl_factors {
    crl_factors_state state;

    /* What they are the factors of. */
    crl_symbolic *symbolic;
    crl_system system;   /* the symbolic object's, with columns of their own once needed */
    crl_scaling scaling; /* but its row_of_col is the symbolic object's */
    int awaits_values;   /* the scaling has seen only the pattern */
    int type;            /* of the values */
    int is_mixed;        /* the factors are single, for values that are double */

    /* From PLANNED on. The plan does not change. */
    crl_plan plan;
    const crl_tree *swept_tree;
    crl_shard shard;                        /* of the context's own device */
    struct crl_spread_factors *spread;      /* the other shards; NULL for a plain plan */
    const struct crl_spread_driver *driver; /* which runs them */
    int32_t most_columns; /* of a group; 1 where the wide vectors do not fit, and 0 until known */
    void *staged_values;  /* the caller's, when they are in the other memory */
    crl_woodbury woodbury;

    /* From REVIEWED on. */
    uint32_t factorization;
    int32_t replaced_pivots;
    crl_diagnosis found;

    int exceeds_memory; /* the last plan was refused for the limit, or for the free memory */
    crl_plan_summary summary;
} crl_factors;

static inline int crl_has_factors(const crl_factors *f) {
    return f->state > CRL_PLANNED;
}

/* Whether the outcome is of factors that came from an asynchronous call or a graph. */
static inline int crl_needs_review(const crl_factors *f, const crl_outcome *outcome) {
    return f->state < CRL_REVIEWED || f->factorization != outcome->factorizations;
}

static inline int crl_factor_type(const crl_factors *f) {
    int single = crl_is_complex(f->type) ? CARACAL_COMPLEX_FLOAT : CARACAL_FLOAT;
    return f->is_mixed ? single : f->type;
}

/* Whether solves are checked. Mixed precision always is, since it cannot do without refinement. */
static inline int crl_checks(const crl_context *ctx, const crl_factors *f) {
    return ctx->options.check != CARACAL_OFF || f->is_mixed;
}

static inline double crl_tolerance(const crl_context *ctx, const crl_factors *f) {
    return crl_tolerance_for(&ctx->options, f->type);
}

static inline int crl_solves_on_host(const crl_context *ctx, const crl_factors *f) {
    return f->found.uses_host && !crl_is_asynchronous(ctx);
}

/* ---- factors.c: the states ---- */

/* Every change of state goes through this, which asserts that it is one of those drawn above. */
CRL_INTERNAL void crl_set_state(crl_factors *f, crl_factors_state state);
/* Returns the status. If it is negative, there are no factors any more. */
CRL_INTERNAL caracal_status crl_invalidate_on_failure(crl_factors *f, caracal_status status);
/* Makes the factors an owner of that symbolic object, which may be NULL, in place of their own. */
CRL_INTERNAL void crl_set_symbolic(const crl_context *ctx, crl_factors *f, crl_symbolic *symbolic);
CRL_INTERNAL crl_target crl_target_of(const crl_device *device, int type);
/* Plans for values of that type, and gives the devices all that they need. */
CRL_INTERNAL caracal_status crl_plan_factors(crl_context *ctx, crl_factors *f, int type,
                                             int is_mixed);
/* Waits for pending work, and releases all of the context's buffers. */
CRL_INTERNAL void crl_unplan_factors(crl_context *ctx, crl_factors *f);
/* For new values. */
CRL_INTERNAL void crl_forget_diagnosis(const crl_context *ctx, crl_factors *f);

/* ---- shard.c ---- */

/* What the context's memory would come to, with a shard whose store has that size. */
CRL_INTERNAL int64_t crl_count_shard(crl_context *ctx, const crl_factors *f, int64_t store_values);
/* Gives the context's executor the plan, and all the arrays that go with it. */
CRL_INTERNAL caracal_status crl_place_shard(crl_context *ctx, const crl_factors *f,
                                            int64_t store_values, crl_shard *shard);
CRL_INTERNAL void crl_release_shard(crl_context *ctx, crl_shard *shard);
CRL_INTERNAL size_t crl_vector_bytes(const crl_factors *f, int32_t width);
/* Adds the wide vectors. CARACAL_INACCURATE means that they do not fit. */
CRL_INTERNAL caracal_status crl_widen_shard(crl_context *ctx, const crl_factors *f,
                                            crl_shard *shard);
/* Sets f->most_columns. */
CRL_INTERNAL caracal_status crl_need_wide_vectors(crl_context *ctx, crl_factors *f);
/* Gives the executor the columns of A, for residuals with the transpose. */
CRL_INTERNAL caracal_status crl_need_columns(crl_context *ctx, crl_factors *f);

/* ---- values.c ---- */

CRL_INTERNAL caracal_status crl_stage_values(crl_context *ctx, crl_factors *f,
                                             const caracal_dense *values);
/* The staged values, by rows in pivot order, in host memory. Free them even after a failure. */
CRL_INTERNAL caracal_status crl_read_matrix(crl_context *ctx, const crl_factors *f, int is_scaled,
                                            void **values);
/* The same as the caller would give them. */
CRL_INTERNAL caracal_status crl_read_values(crl_context *ctx, const crl_factors *f,
                                            caracal_dense *values);

/* ---- run.c and trace.c ---- */

/* Like the executor's `factor`, `sweep` and `finish`, but for any plan. */
CRL_INTERNAL void crl_run_factor(crl_context *ctx, crl_factors *f, crl_interval *times);
CRL_INTERNAL void crl_run_sweep(crl_context *ctx, const crl_factors *f, const crl_vectors *v);
CRL_INTERNAL caracal_status crl_finish_work(crl_context *ctx, const crl_factors *f,
                                            crl_outcome *outcome);
/* Waits for the executor, takes its outcome, and clears its first failure. */
CRL_INTERNAL caracal_status crl_read_outcome(crl_context *ctx, const crl_factors *f,
                                             crl_outcome *outcome);
/* Tells the caller how far a factorization has come. If the caller cancels, it leaves nothing. */
CRL_INTERNAL caracal_status crl_tell_factoring(crl_context *ctx, crl_factors *f, double fraction);
/* Factors the staged values, and waits. */
CRL_INTERNAL caracal_status crl_factor_staged(crl_context *ctx, crl_factors *f,
                                              crl_outcome *outcome);
/* crl_run_factor, with its timeline written to the file that the options name. */
CRL_INTERNAL caracal_status crl_factor_with_trace(crl_context *ctx, crl_factors *f);

/* The sweeps' view of the vectors: in mixed precision, r and z are their single copies. */
static inline crl_vectors crl_swept_vectors(const crl_factors *f, const crl_vectors *v) {
    crl_vectors swept = *v;
    if (f->is_mixed) {
        swept.r = v->single_r;
        swept.z = v->single_z;
    }
    return swept;
}

/* ---- woodbury.c and singular.c ---- */

enum { CRL_MOST_CORRECTED = 2048 };

/* Scaled pivots below this are replaced: as a rule, and in the ladder's step "repivot". */
CRL_INTERNAL double crl_tiny_pivot(int type);
CRL_INTERNAL double crl_doubtful_pivot(int type);
/* Makes the correction of f->replaced_pivots. CARACAL_SINGULAR means that none exists. */
CRL_INTERNAL caracal_status crl_correct_pivots(crl_context *ctx, crl_factors *f);
CRL_INTERNAL void crl_corrected_sweep(crl_context *ctx, const crl_factors *f, const crl_vectors *v,
                                      int32_t columns);
CRL_INTERNAL void crl_woodbury_free(const crl_memory *mem, crl_woodbury *woodbury);
/* Fails with CARACAL_SINGULAR for a column in pivot order. */
CRL_INTERNAL caracal_status crl_singular_column(crl_context *ctx, const crl_factors *f,
                                                int32_t column);
/* The same for a zero pivot, unless solves are to decide. */
CRL_INTERNAL caracal_status crl_meet_zero_pivot(crl_context *ctx, crl_factors *f, int32_t column);

/* ---- Spread plans. src/scale_out/driver defines these, or else src/core_only. ---- */

typedef struct crl_spread_driver {
    /* These two only enqueue, and leave a failure for `finish`. */
    void (*factor)(crl_context *ctx, const crl_factors *f);
    void (*sweep)(crl_context *ctx, const crl_factors *f, const crl_vectors *v);
    caracal_status (*finish)(crl_context *ctx, const crl_factors *f, crl_outcome *outcome);
    caracal_status (*widen)(crl_context *ctx, crl_factors *f); /* crl_widen_shard, for all */
    /* Where an offset into the factors of one of the sweeps' fronts points. */
    const void *(*address)(const crl_factors *f, const crl_front *front, int64_t offset);
    void (*release)(crl_context *ctx, crl_factors *f);
} crl_spread_driver;

/* Replaces the plain plan, which would take `plain_bytes`, by a spread one, and places that. */
CRL_INTERNAL caracal_status crl_spread_factors_out(crl_context *ctx, crl_factors *f,
                                                   const crl_target *target, int64_t plain_bytes);

#endif
