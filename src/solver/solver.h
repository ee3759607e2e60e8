/* The solver object, and what the files behind the public calls share. */
#ifndef CRL_SOLVER_H
#define CRL_SOLVER_H

#include "../accuracy/host_lu.h"
#include "../analysis/analysis.h"
#include "../analysis/scaling.h"
#include "../base/progress.h"
#include "../execute/auxiliary.h"
#include "../scale_out/spread/spread.h"
#include "../scale_out/team/team.h"

enum { CRL_MOST_BUFFERS = 96 };

typedef struct crl_buffer {
    void *memory;
    size_t bytes;
    int is_pinned; /* in host memory, which the executor can address */
} crl_buffer;

/* An open executor, and the memory that the solver holds in it. */
typedef struct crl_machine {
    const crl_executor *executor;
    void *context;
    crl_device device;
    crl_buffer buffer[CRL_MOST_BUFFERS];
    int buffers;
    int calls_blas;
    int is_simulated;     /* the CPU stands in for a device, with memory of its own */
    int64_t memory_limit; /* the option, as it stood for the analysis */
    int64_t most_bytes;   /* unless 0, buffers beyond these are pinned */
    int64_t held_bytes;
    int64_t pinned_bytes;
    char *pinned; /* for large copies, from the first one on */
} crl_machine;

/* What caracal_get_int and its siblings read. */
typedef struct crl_results {
    const char *status;
    const char *backend;
    const char *device;
    const char *ordering;
    const char *matching;
    const char *precision;
    const char *ladder_steps;
    int64_t rows;
    int64_t nnz;
    int64_t lu_entries;
    int64_t ata_cholesky_entries;
    int64_t fronts;
    int64_t largest_front;
    int64_t launches;
    int64_t replaced_pivots;
    int64_t refinement_steps;
    int64_t failed_index;
    int64_t peak_device_bytes;
    int64_t predicted_device_bytes;
    int64_t least_memory_limit;
    int64_t pinned_host_bytes;
    int64_t cache_hits;
    int64_t cache_misses;
    int64_t cache_bytes_moved;
    int64_t devices;
    int64_t bytes_sent;
    double flop_imbalance;
    double lu_flops;
    double analyze_ms;
    double factor_ms;
    double solve_ms;
    double backward_error;
} crl_results;

/* Room for the correction of up to `room` replaced pivots. */
typedef struct crl_woodbury {
    int is_in_use; /* sweeps are followed by the correction */
    int32_t room;
    void *in_executor;
    void *pivot_change; /* the host's copies */
    int32_t *pivot_row;
    int32_t *line;     /* the replaced pivots' rows, then their columns */
    crl_number *pivot; /* of K, with signs that make their product its determinant */
} crl_woodbury;

typedef struct crl_krylov {
    void *vectors;
    crl_number *sums;
    struct crl_gmres *on_host;
} crl_krylov;

/* Everything that depends on the value type. Its arrays in the executor are the machine's buffers.
 */
typedef struct crl_numeric {
    int is_prepared;
    int is_factored;
    crl_plan plan;
    crl_resident resident;
    void *desks; /* a simulated device's workspace */

    /* These are zero for a plain plan. */
    crl_spread spread;
    void *host_store;
    caracal_solver *follower[CARACAL_MOST_DEVICES]; /* by device, in one process */
    caracal_status crew_status;                     /* the first failure of the enqueued work */
    crl_message crew_message;

    /* The rest are made when first needed, but for the narrow vectors. */
    crl_vectors narrow;
    crl_vectors wide;
    int32_t most_columns; /* of a group; 1 where the wide vectors do not fit, and 0 until known */
    void *staged_values;  /* the caller's arrays, when they are in the other memory */
    void *staged_narrow;
    void *staged_wide;
    crl_woodbury woodbury;
    crl_krylov krylov;
} crl_numeric;

enum {
    CRL_STEP_DOUBLE,
    CRL_STEP_WOODBURY,
    CRL_STEP_REFINE,
    CRL_STEP_GMRES,
    CRL_STEP_REGULARIZE,
    CRL_STEP_REPIVOT,
    CRL_STEP_REPLAN,
    CRL_STEP_HOST_LU
};

/* Room for every step's name, with a comma or the final zero. */
enum {
    CRL_STEP_NAME_BYTES = sizeof "regularize",
    CRL_RESULT_TEXT_BYTES = (CRL_STEP_HOST_LU + 1) * CRL_STEP_NAME_BYTES
};

/* What the accuracy ladder has done for the present values. The next ones start it afresh. */
typedef struct crl_ladder {
    int is_tended;          /* the host has seen to the replaced pivots */
    uint32_t factorization; /* of this one, as the executor counts them */
    int has_regularized;
    int is_regularized; /* the executor's factors are those of a nearby matrix */
    int has_repivoted;
    int has_replanned;
    int has_best_pivots; /* the plan and the scales are those that these values would get */
    int is_too_dear_for_host;
    int uses_host;
    int is_in_vain[CRL_SIDES]; /* a climb has left a solution ill-conditioned */
    int has_seen_singularity;  /* so every later x is examined for it */
    int has_zero_pivot;        /* so a solve that finds no solution is `singular` */
    crl_host_lu host_lu;
    unsigned steps;                   /* a bit for each that ran */
    char text[CRL_RESULT_TEXT_BYTES]; /* and their names */
} crl_ladder;

/* What the climbs for earlier values have taught. */
typedef struct crl_shortcuts {
    int regularizes_first;
    int granted; /* climbs that may go from there straight to the host's LU */
    int left;
} crl_shortcuts;

/* Host memory that only grows, so that solves which climb soon stop allocating. */
typedef struct crl_room {
    void *memory;
    int64_t bytes;
} crl_room;

enum { CRL_LEADS_TEXTS = 4 };

/* Counts the solvers that own some arrays together. */
typedef struct crl_share crl_share;

struct caracal_solver {
    caracal_options options;
    crl_memory mem;
    crl_setup setup;
    crl_message message;
    crl_results results;
    crl_progress progress;
    caracal_status pending_status; /* the failure that caracal_wait will report */
    crl_message pending_message;
    caracal_status refused_status; /* or else this: that of a call that enqueued nothing */
    crl_message refused_message;
    int has_joined_default_stream; /* in this call */
    int lends_to_products;         /* whose calls only enqueue, whatever the options say */

    int is_analyzed;
    int awaits_values; /* the analysis had none, so the first factorization scales and matches */
    int matching;      /* the option, as it stood for the analysis */
    int backend;       /* likewise, but CARACAL_BACKEND_CPU where "auto" prefers that */
    int is_mixed;      /* the factors are single, for values that are double; see precision.c */
    int keeps_double;  /* since single ones have not served */
    crl_order_request request;
    crl_input input;
    crl_share *input_share; /* of request.given too */
    crl_scaling scaling;
    crl_analysis analysis;
    crl_share *analysis_share;

    crl_team team;
    int32_t member; /* which of the team's devices this solver works on */
    /* Among ranks: where each one's rows and entries start, and the lead's results that are text.
     */
    int64_t *first_row_of_rank;
    int64_t *first_entry_of_rank;
    char leads_text[CRL_LEADS_TEXTS][CRL_RESULT_TEXT_BYTES];

    crl_machine machine;
    crl_numeric numeric;
    crl_ladder ladder;
    crl_shortcuts shortcuts;
    crl_room host_vectors;
    crl_room climbing_columns;
    int64_t tolerated_pivots; /* with more replaced ones, a new matching is tried */
};

static inline int crl_is_asynchronous(const caracal_solver *s) {
    return s->options.asynchronous == CARACAL_ON;
}

/* Single factors give a double's digits only by refinement. */
static inline int crl_checks(const caracal_solver *s) {
    return s->options.check != CARACAL_OFF || s->is_mixed;
}

static inline int crl_ladder_reaches(const caracal_solver *s, int step) {
    return s->options.ladder == CARACAL_LADDER_AUTO || s->options.ladder >= step;
}

static inline int crl_solves_on_host(const caracal_solver *s) {
    return s->ladder.uses_host && !crl_is_asynchronous(s);
}

static inline int crl_is_spread(const caracal_solver *s) {
    return s->numeric.plan.is_spread;
}

/* The tree of the plan's sweeps. */
static inline const crl_tree *crl_swept_tree(const caracal_solver *s) {
    return crl_is_spread(s) ? &s->numeric.spread.subfronts : &s->analysis.tree;
}

static inline int crl_has_ranks(const caracal_solver *s) {
    return s->options.communicator || s->setup.hooks.rank_link;
}

static inline crl_auxiliary crl_auxiliary_of(int kind) {
    crl_auxiliary job;
    memset(&job, 0, sizeof job);
    job.kind = kind;
    return job;
}

static inline void crl_run_auxiliary(const caracal_solver *s, const crl_auxiliary *job) {
    s->machine.executor->run_auxiliary(s->machine.context, job);
}

/* ---- solver.c ---- */

/* Every public call that returns a status starts with the first and ends with the second. */
CRL_INTERNAL void crl_begin_call(caracal_solver *s);
CRL_INTERNAL caracal_status crl_end_call(caracal_solver *s, caracal_status status);

CRL_INTERNAL caracal_status crl_need_room(caracal_solver *s, crl_room *room, int64_t values);

/* ---- monitor.c ---- */

/* Starts the progress of a call. One that does not block reports none. */
CRL_INTERNAL void crl_watch_call(caracal_solver *s, int blocks);
/* Logs a line, unless the status is negative, and returns the status. */
CRL_INTERNAL caracal_status crl_log(const caracal_solver *s, caracal_status status,
                                    const char *format, ...) CRL_PRINTF_LIKE;

/* ---- clone.c ---- */

/* Comes before the arrays that it will count the owners of. */
CRL_INTERNAL caracal_status crl_open_share(const caracal_solver *s, crl_share **share);
/* The last owner to drop these frees them. */
CRL_INTERNAL void crl_drop_input(caracal_solver *s);
CRL_INTERNAL void crl_drop_analysis(const caracal_solver *s, crl_analysis *analysis,
                                    crl_share **share);

/* ---- options.c ---- */

CRL_INTERNAL caracal_status crl_check_options(caracal_solver *s);
/* The word for the value of an option, such as "amd". */
CRL_INTERNAL const char *crl_option_word(const char *name, int value);
CRL_INTERNAL double crl_tolerance_for(const caracal_options *options, int type);
/* Makes options.trace the solver's own copy of `path`, or NULL for an empty one. */
CRL_INTERNAL caracal_status crl_keep_trace_path(caracal_solver *s, const char *path);

/* ---- machine.c ---- */

/* Sets s->backend for the matrix that has been read, without starting CUDA. */
CRL_INTERNAL caracal_status crl_choose_backend(caracal_solver *s, const caracal_matrix *A);
CRL_INTERNAL caracal_status crl_open_machine(caracal_solver *s);
CRL_INTERNAL void crl_close_machine(caracal_solver *s);
/* The parts of those two that leave the team alone. */
CRL_INTERNAL caracal_status crl_open_executor(caracal_solver *s, const crl_executor *executor);
CRL_INTERNAL void crl_close_executor(caracal_solver *s);
CRL_INTERNAL int crl_runs_on_gpu(const caracal_solver *s);

static inline int crl_has_own_memory(const caracal_solver *s) {
    return crl_runs_on_gpu(s) || s->machine.is_simulated;
}

/* ---- buffers.c ---- */

/* The most that the solver could hold on each of this process's devices. */
CRL_INTERNAL int64_t crl_available_bytes(const caracal_solver *s);
/* The least memory limit under which that many bytes are available. */
CRL_INTERNAL int64_t crl_limit_that_gives(const caracal_solver *s, int64_t bytes);
CRL_INTERNAL int crl_fits_device(const caracal_solver *s, int64_t held_bytes, size_t bytes);
/* Memory of the executor, held until crl_release_buffers. NULL, with a message, on failure. */
CRL_INTERNAL void *crl_hold_buffer(caracal_solver *s, size_t bytes);
CRL_INTERNAL void *crl_hold_pinned_buffer(caracal_solver *s, size_t bytes);
/* Makes `*buffer` hold that many bytes, unless it is there already. */
CRL_INTERNAL caracal_status crl_need_buffer(caracal_solver *s, void **buffer, size_t bytes);
/* Releases the buffers after the first `kept`. */
CRL_INTERNAL void crl_release_buffers(caracal_solver *s, int kept);

/* ---- locate.c ---- */

/* `memory` is what the array's view declares. */
CRL_INTERNAL caracal_status crl_locate(caracal_solver *s, const void *array, int memory,
                                       int *is_on_device);
/* Whether the executor can address the array where it is. One on another GPU needs a copy. */
CRL_INTERNAL caracal_status crl_is_in_reach(caracal_solver *s, const void *array, int memory,
                                            int *is_in_reach);
/* Ends a call: the caller's blocking streams then wait for the work that it leaves enqueued. */
CRL_INTERNAL void crl_rejoin_default_stream(caracal_solver *s);

/* ---- transfer.c ---- */

/* These two copy through CUDA, in the order of the caller's stream. */
CRL_INTERNAL caracal_status crl_transfer(caracal_solver *s, const crl_copy *copy, int waits);
CRL_INTERNAL caracal_status crl_transfer_bytes(caracal_solver *s, void *to, const void *from,
                                               size_t bytes, int waits);
/* Writes or reads the executor's memory, whichever it is, and waits. */
CRL_INTERNAL caracal_status crl_exchange(caracal_solver *s, void *to, const void *from,
                                         size_t bytes);
/* Points `*array` at the host. A copy that this takes is left in `*copy`, for the caller to free.
 */
CRL_INTERNAL caracal_status crl_bring_to_host(caracal_solver *s, const void **array, int memory,
                                              size_t bytes, void **copy);

/* ---- operands.c ---- */

static inline size_t crl_column_bytes(const caracal_dense *view) {
    return (size_t)view->rows * crl_value_bytes(view->type);
}

/* A view of packed columns in host memory, with its strides filled in. */
CRL_INTERNAL caracal_dense crl_host_columns(int type, int64_t rows, int64_t cols, void *values);
CRL_INTERNAL caracal_dense crl_some_columns(const caracal_dense *view, int64_t first,
                                            int64_t count);
CRL_INTERNAL caracal_dense crl_view_of_values(const caracal_matrix *A, int32_t entries);
/* Refuses values for the input that its symmetry rules out, if the host can see them. */
CRL_INTERNAL caracal_status crl_check_values(caracal_solver *s, const caracal_dense *values);
/* Where the executor is to find a packed column: where it is, or else in `*staged`, which is made
 * when first needed. Nothing is copied. */
CRL_INTERNAL caracal_status crl_reach_column(caracal_solver *s, const caracal_dense *column,
                                             void **staged, void **at_hand);
/* The same for a group of right-hand sides or solutions, with any strides. */
CRL_INTERNAL caracal_status crl_reachable_view(caracal_solver *s, const caracal_dense *view,
                                               caracal_dense *reachable);
/* Copies between a view of the caller's and its staged form, and touches nothing in the gaps. */
CRL_INTERNAL caracal_status crl_copy_dense(caracal_solver *s, const caracal_dense *to,
                                           const caracal_dense *from, int waits);
/* These copy between a packed column on the host and one of the caller's. */
CRL_INTERNAL caracal_status crl_collect_column(caracal_solver *s, const caracal_dense *to,
                                               const caracal_dense *from);
CRL_INTERNAL caracal_status crl_deliver_column(caracal_solver *s, const caracal_dense *to,
                                               const caracal_dense *from);

/* ---- numeric.c and placing.c ---- */

CRL_INTERNAL crl_target crl_target_of(const crl_device *device, int type);
/* Plans for a value type, and gives the executor all that it needs. */
CRL_INTERNAL caracal_status crl_prepare(caracal_solver *s, int type);
CRL_INTERNAL void crl_forget_numeric(caracal_solver *s);
CRL_INTERNAL caracal_status crl_need_columns(caracal_solver *s);
/* Sets numeric.most_columns. */
CRL_INTERNAL caracal_status crl_need_wide_vectors(caracal_solver *s);
/* crl_need_buffer, for values of the matrix's type. */
CRL_INTERNAL caracal_status crl_need_values(caracal_solver *s, void **buffer, int64_t values);

/* ---- run.c ---- */

/* Like the executor's `factor`, `sweep` and `finish`, but for any plan. */
CRL_INTERNAL void crl_run_factor(caracal_solver *s);
CRL_INTERNAL void crl_run_sweep(caracal_solver *s, const crl_vectors *v);
CRL_INTERNAL caracal_status crl_finish_work(caracal_solver *s, crl_outcome *outcome);

/* ---- commands.c and ranks.c ---- */

/* Gives all ranks the status and the message of the first that failed. */
CRL_INTERNAL caracal_status crl_agree(caracal_solver *s, caracal_status status);
/* This rank's rows or entries, by where each one's start; or `all` without ranks. */
CRL_INTERNAL int64_t crl_own_count(const caracal_solver *s, const int64_t *first, int64_t all);
CRL_INTERNAL caracal_status crl_analyze_among_ranks(caracal_solver *s, const caracal_matrix *A,
                                                    int has_order, const void *order);
CRL_INTERNAL caracal_status crl_factor_among_ranks(caracal_solver *s, const caracal_dense *view);
CRL_INTERNAL caracal_status crl_solve_among_ranks(caracal_solver *s, int op, const caracal_dense *B,
                                                  const caracal_dense *X);

/* ---- analyze.c ---- */

/* Points a view's index arrays at the host, and counts its entries. Free the three `copies`. */
CRL_INTERNAL caracal_status crl_bring_pattern(caracal_solver *s, caracal_matrix *A,
                                              int32_t *entries, void **copies);
/* The analysis of a checked view of all rows, in request.given if there is one. */
CRL_INTERNAL caracal_status crl_analyze_whole(caracal_solver *s, const caracal_matrix *A);

/* Fills s->input from a checked view, whose arrays may be on the device. */
CRL_INTERNAL caracal_status crl_read_pattern(caracal_solver *s, const caracal_matrix *A);
/* The view's values may be NULL. `matching` is the option. Free the result in any case. */
CRL_INTERNAL caracal_status crl_scale_by_values(caracal_solver *s, const caracal_dense *view,
                                                int matching, crl_scaling *scaling);
/* Orders for a scaling's matching. Drop the result in any case. */
CRL_INTERNAL caracal_status crl_make_analysis(caracal_solver *s, const crl_scaling *scaling,
                                              crl_analysis *analysis, crl_share **share);
/* Matches and scales by these values, orders again if the matching changed, and prepares. */
CRL_INTERNAL caracal_status crl_adapt_to_values(caracal_solver *s, const caracal_dense *values);
/* Puts the scaling and the analysis into the results. */
CRL_INTERNAL void crl_describe_analysis(caracal_solver *s);
CRL_INTERNAL void crl_forget_analysis(caracal_solver *s);

/* ---- factor.c ---- */

CRL_INTERNAL caracal_status crl_factor(caracal_solver *s, const caracal_dense *view);

CRL_INTERNAL caracal_status crl_stage_values(caracal_solver *s, const caracal_dense *values);
/* Factors the staged values, and waits. If the caller cancels, that leaves no factors. */
CRL_INTERNAL caracal_status crl_factor_staged(caracal_solver *s, crl_outcome *outcome);
/* The staged values, by rows in pivot order, in host memory. Free them even after a failure. */
CRL_INTERNAL caracal_status crl_read_matrix(caracal_solver *s, int is_scaled, void **values);

/* ---- solve.c ---- */

/* Checks views that should have that many rows, and gives them with their strides filled in. */
CRL_INTERNAL caracal_status crl_check_operands(caracal_solver *s, int op, const caracal_dense *B,
                                               const caracal_dense *X, int64_t rows,
                                               caracal_dense *b, caracal_dense *x);

CRL_INTERNAL caracal_status crl_solve(caracal_solver *s, int op, const caracal_dense *B,
                                      const caracal_dense *X);

/* ---- refine.c ---- */

enum { CRL_BY_REFINEMENT, CRL_BY_GMRES };

/* Right-hand sides that go through the executor together. GMRES takes one at a time. */
typedef struct crl_group {
    int op;
    int method;
    int64_t first_column; /* 0 starts a new verdict, and a later one adds to it */
    caracal_dense b;
    caracal_dense x;
} crl_group;

CRL_INTERNAL double crl_tolerance(const caracal_solver *s);
CRL_INTERNAL crl_vectors crl_vectors_of(const caracal_solver *s, const crl_group *group);
/* z from r, by the factors in use. r is lost. */
CRL_INTERNAL caracal_status crl_apply_factors(caracal_solver *s, const crl_vectors *v,
                                              int32_t columns);
/* An asynchronous call gets no outcome. */
CRL_INTERNAL caracal_status crl_solve_group(caracal_solver *s, const crl_group *group,
                                            crl_outcome *outcome);

/* ---- ladder.c and climb.c ---- */

static inline int crl_ends_climb(caracal_status status) {
    return status < 0 && status != CARACAL_SINGULAR;
}

CRL_INTERNAL void crl_note_step(caracal_solver *s, int step);
CRL_INTERNAL void crl_forget_ladder(caracal_solver *s);
/* Factors the staged values and corrects their pivots, with the statuses of crl_correct_pivots. */
CRL_INTERNAL caracal_status crl_factor_again(caracal_solver *s);
/* Corrects the pivots of the outcome's factors, and climbs where that fails. */
CRL_INTERNAL caracal_status crl_tend_factors(caracal_solver *s, const crl_outcome *outcome);
/* Whether the outcome's factors came from an asynchronous call or a graph, unseen by the host. */
CRL_INTERNAL int crl_factors_are_untended(const caracal_solver *s, const crl_outcome *outcome);
/* Improves the solutions of the group that has just missed its tolerance, and their verdict. */
CRL_INTERNAL caracal_status crl_climb_group(caracal_solver *s, const crl_group *group,
                                            crl_outcome *outcome);

/* ---- precision.c ---- */

/* Sets s->is_mixed for values of that type, and returns whether the prepared plan is for both. */
CRL_INTERNAL int crl_choose_precision(caracal_solver *s, int type);
/* The type of the factors for values of that type, and the reverse. */
CRL_INTERNAL int crl_factor_type(const caracal_solver *s, int value_type);
CRL_INTERNAL int crl_value_type(const caracal_solver *s, int factor_type);
/* Whether the factors are single, and the option "ladder" allows double ones in their place. */
CRL_INTERNAL int crl_may_climb_to_double(const caracal_solver *s);
/* Plans and factors again in double precision, like caracal_factor. `why` is for the log. */
CRL_INTERNAL caracal_status crl_climb_to_double(caracal_solver *s, const char *why);

/* ---- woodbury.c ---- */

/* Scaled pivots below this are replaced: as a rule, and in the ladder's step "repivot". */
CRL_INTERNAL double crl_tiny_pivot(int type);
CRL_INTERNAL double crl_doubtful_pivot(int type);
/* CARACAL_INACCURATE means too many pivots, and CARACAL_SINGULAR that no correction exists. */
CRL_INTERNAL caracal_status crl_correct_pivots(caracal_solver *s, int32_t rank);
CRL_INTERNAL void crl_corrected_sweep(caracal_solver *s, const crl_vectors *v, int32_t columns);
CRL_INTERNAL void crl_woodbury_free(const crl_memory *mem, crl_woodbury *woodbury);

/* ---- singular.c ---- */

/* Fails with CARACAL_SINGULAR for a column in pivot order, unless solves are to decide. */
CRL_INTERNAL caracal_status crl_meet_zero_pivot(caracal_solver *s, int32_t column);

/* ---- gmres.c ---- */

CRL_INTERNAL caracal_status crl_need_gmres(caracal_solver *s);
/* z from r, for the narrow vectors. r is lost. */
CRL_INTERNAL caracal_status crl_gmres_cycle(caracal_solver *s, const crl_vectors *v);

/* ---- replan.c ---- */

/* Whichever of the former and the new scaling and analysis is not the solver's at the moment. */
typedef struct crl_trial {
    caracal_dense values;
    crl_scaling scaling;
    crl_analysis analysis;
    crl_share *analysis_share;
    int has_analysis; /* not where only the scales differ */
    int is_in_place;
} crl_trial;

/* The staged values as the caller would give them, on the host. Free them even after a failure. */
CRL_INTERNAL caracal_status crl_recover_values(caracal_solver *s, caracal_dense *values);
/* Factors by a new scaling, with the statuses of crl_correct_pivots; CARACAL_INACCURATE also where
 * it is the present one. End the trial in any case: unless it is kept, that factors as before. */
CRL_INTERNAL caracal_status crl_begin_trial(caracal_solver *s, crl_trial *trial);
CRL_INTERNAL caracal_status crl_end_trial(caracal_solver *s, crl_trial *trial, int keeps);

/* ---- fallback.c ---- */

/* Makes ladder.host_lu, unless it is there. CARACAL_INACCURATE means that it is too dear. */
CRL_INTERNAL caracal_status crl_factor_on_host(caracal_solver *s);
/* Makes host_vectors hold a work vector of that width. */
CRL_INTERNAL caracal_status crl_need_host_vectors(caracal_solver *s, int32_t width);
CRL_INTERNAL caracal_status crl_sweep_on_host(caracal_solver *s, const crl_vectors *v,
                                              int32_t columns);

/* ---- verdict.c ---- */

/* Waits for the executor, and takes its outcome. */
CRL_INTERNAL caracal_status crl_read_outcome(caracal_solver *s, crl_outcome *outcome);
CRL_INTERNAL caracal_status crl_no_factors(caracal_solver *s);
/* crl_end_call for a factor or a solve. In asynchronous mode caracal_wait repeats its failure. */
CRL_INTERNAL caracal_status crl_end_enqueuing_call(caracal_solver *s, caracal_status status);
/* Puts a verdict into the results and the message, and returns its status. */
CRL_INTERNAL caracal_status crl_explain(caracal_solver *s, const crl_verdict *verdict);
/* Fails with CARACAL_SINGULAR for a column in pivot order. */
CRL_INTERNAL caracal_status crl_singular_column(caracal_solver *s, int32_t column);
/* Collects pending asynchronous work, keeping its first failure for caracal_wait. */
CRL_INTERNAL void crl_collect_pending(caracal_solver *s);

/* ---- trace.c ---- */

/* Runs the staged factorization, and writes its timeline to the file that the options name. */
CRL_INTERNAL caracal_status crl_factor_with_trace(caracal_solver *s);

#endif
