/* The solver object, and what the files behind the public calls share. */
#ifndef CRL_SOLVER_H
#define CRL_SOLVER_H

#include "../analysis/analysis.h"
#include "../analysis/scaling.h"
#include "../execute/executor.h"

enum { CRL_MOST_BUFFERS = 64 };

typedef struct crl_buffer {
    void *memory;
    size_t bytes;
} crl_buffer;

/* An open executor, and the memory that the solver holds in it. */
typedef struct crl_machine {
    const crl_executor *executor;
    void *context;
    crl_device device;
    crl_buffer buffer[CRL_MOST_BUFFERS];
    int buffers;
    int64_t held_bytes;
} crl_machine;

/* What caracal_get_int and its siblings read. */
typedef struct crl_results {
    const char *status;
    const char *backend;
    const char *device;
    const char *ordering;
    const char *matching;
    int64_t rows;
    int64_t nnz;
    int64_t lu_entries;
    int64_t fronts;
    int64_t largest_front;
    int64_t launches;
    int64_t replaced_pivots;
    int64_t refinement_steps;
    int64_t failed_index;
    int64_t peak_device_bytes;
    int64_t predicted_device_bytes;
    double lu_flops;
    double analyze_ms;
    double factor_ms;
    double solve_ms;
    double backward_error;
} crl_results;

/* Everything that depends on the value type. All of its arrays are the machine's buffers. */
typedef struct crl_numeric {
    int is_prepared;
    int is_factored;
    crl_plan plan;
    crl_resident resident;
    /* The rest are made when first needed, but for the narrow vectors. */
    crl_vectors narrow;
    crl_vectors wide;
    void *staged_values; /* the caller's arrays, when they are in the other memory */
    void *staged_narrow;
    void *staged_wide;
} crl_numeric;

struct caracal_solver {
    caracal_options options;
    crl_memory mem;
    crl_setup setup;
    /* Tests plan for a tiny target, so that small matrices reach every kind of launch. */
    crl_target (*target_hook)(const crl_device *device, int type);
    crl_message message;
    crl_results results;
    caracal_status pending_status; /* the failure that caracal_wait will report */
    crl_message pending_message;

    int is_analyzed;
    int awaits_values; /* the analysis had none, so the first factorization scales and matches */
    int matching;      /* the option, as it stood for the analysis */
    crl_order_request request;
    crl_input input;
    crl_scaling scaling;
    crl_analysis analysis;

    crl_machine machine;
    crl_numeric numeric;
};

static inline int crl_is_asynchronous(const caracal_solver *s) {
    return s->options.asynchronous == CARACAL_ON;
}

/* ---- solver.c ---- */

/* Every public call that returns a status starts with the first and ends with the second. */
CRL_INTERNAL void crl_begin_call(caracal_solver *s);
CRL_INTERNAL caracal_status crl_end_call(caracal_solver *s, caracal_status status);

/* ---- options.c ---- */

CRL_INTERNAL caracal_status crl_check_options(caracal_solver *s);
/* The word for the value of an option, such as "amd". */
CRL_INTERNAL const char *crl_option_word(const char *name, int value);
/* Makes options.trace the solver's own copy of `path`, or NULL for an empty one. */
CRL_INTERNAL caracal_status crl_keep_trace_path(caracal_solver *s, const char *path);

/* ---- machine.c ---- */

CRL_INTERNAL caracal_status crl_open_machine(caracal_solver *s);
CRL_INTERNAL void crl_close_machine(caracal_solver *s);
CRL_INTERNAL int crl_runs_on_gpu(const caracal_solver *s);
/* Memory of the executor, held until crl_release_buffers. NULL, with a message, on failure. */
CRL_INTERNAL void *crl_hold_buffer(caracal_solver *s, size_t bytes);
/* Releases the buffers after the first `kept`. */
CRL_INTERNAL void crl_release_buffers(caracal_solver *s, int kept);
/* `memory` is what the array's view declares. */
CRL_INTERNAL caracal_status crl_locate(caracal_solver *s, const void *array, int memory,
                                       int *is_on_device);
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

/* ---- numeric.c ---- */

CRL_INTERNAL crl_target crl_target_of(const crl_device *device, int type);
/* Plans for a value type, and gives the executor all that it needs. */
CRL_INTERNAL caracal_status crl_prepare(caracal_solver *s, int type);
CRL_INTERNAL void crl_forget_numeric(caracal_solver *s);
CRL_INTERNAL caracal_status crl_need_columns(caracal_solver *s);
CRL_INTERNAL caracal_status crl_need_wide_vectors(caracal_solver *s);
/* Makes `*buffer` hold that many values, unless it is there already. */
CRL_INTERNAL caracal_status crl_need_values(caracal_solver *s, void **buffer, int64_t values);

/* ---- analyze.c ---- */

/* Matches and scales by these values, orders again if the matching changed, and prepares. */
CRL_INTERNAL caracal_status crl_adapt_to_values(caracal_solver *s, int type, const void *values,
                                                int memory);
CRL_INTERNAL void crl_forget_analysis(caracal_solver *s);

/* ---- verdict.c ---- */

/* Waits for the executor, and takes its outcome. */
CRL_INTERNAL caracal_status crl_read_outcome(caracal_solver *s, crl_outcome *outcome);
/* Puts a verdict into the results and the message, and returns its status. */
CRL_INTERNAL caracal_status crl_explain(caracal_solver *s, const crl_verdict *verdict);
/* Collects pending asynchronous work, keeping its first failure for caracal_wait. */
CRL_INTERNAL void crl_collect_pending(caracal_solver *s);

/* ---- trace.c ---- */

/* Runs the staged factorization, and writes its timeline to the file that the options name. */
CRL_INTERNAL caracal_status crl_factor_with_trace(caracal_solver *s);

#endif
