/* A context: what a handle works with, whatever it computes. Every kind of handle has one, and so
 * does each further device of a spread plan, and each further worker of a batch. */
#ifndef CRL_CONTEXT_H
#define CRL_CONTEXT_H

#include "../execute/auxiliary.h"

enum { CRL_MOST_BUFFERS = 96, CRL_SLAB_ALIGNMENT = 256 };

typedef struct crl_buffer {
    void *memory;
    size_t bytes;
    int is_pinned; /* in host memory, which the executor can address */
} crl_buffer;

/* The memory that a context holds in its executor. Buffers are released last first. */
typedef struct crl_memory_use {
    crl_buffer buffer[CRL_MOST_BUFFERS];
    int buffers;
    int includes_blas;  /* held_bytes counts what the BLAS takes for itself */
    int64_t limit;      /* the option, as it stood when the executor was opened */
    int64_t most_bytes; /* unless 0, buffers beyond these are pinned */
    int64_t held_bytes;
    int64_t pinned_bytes;
    int64_t peak_bytes; /* these two are 0 for the CPU, unless it simulates a device */
    int64_t predicted_bytes;
} crl_memory_use;

typedef struct crl_context {
    caracal_options options;
    crl_memory mem;
    crl_setup setup;   /* the executor's; setup.hooks is the seam for tests and benchmarks */
    int only_enqueues; /* its calls do not wait for the GPU, whatever the options say */
    const struct crl_analyzer *analyzer; /* NULL, but in the solver of a Schur complement */

    /* Of the present call, or the last. */
    caracal_status status;
    crl_message message;
    crl_progress progress;
    int has_joined_default_stream;
    const int32_t *index_on_device; /* in an analysis: the caller's columns, if the pattern's too */

    /* From crl_open_context to crl_close_context. */
    struct crl_team *team; /* only src/scale_out looks inside */
    int32_t devices;       /* in the team, and those of them that this process has */
    int32_t local_devices;
    int32_t member; /* which of them is this context's; 0 is the lead */
    const crl_executor *executor;
    void *executor_state;
    crl_device device;
    int is_simulated; /* the CPU stands in for a device, with memory of its own */
    crl_memory_use memory;
    char *bounce_buffer; /* pinned, for large copies, from the first one on */
} crl_context;

static inline int crl_is_asynchronous(const crl_context *ctx) {
    return ctx->options.asynchronous == CARACAL_ON;
}

static inline int crl_ladder_reaches(const crl_context *ctx, int step) {
    return ctx->options.ladder == CARACAL_LADDER_AUTO || ctx->options.ladder >= step;
}

static inline int crl_has_ranks(const crl_context *ctx) {
    return ctx->options.communicator || ctx->setup.hooks.rank_link;
}

static inline int crl_runs_on_gpu(const crl_context *ctx) {
    return ctx->executor && ctx->executor->allocate;
}

static inline int crl_has_own_memory(const crl_context *ctx) {
    return crl_runs_on_gpu(ctx) || ctx->is_simulated;
}

static inline void crl_run_auxiliary(const crl_context *ctx, const crl_auxiliary *job) {
    ctx->executor->run_auxiliary(ctx->executor_state, job);
}

static inline crl_auxiliary crl_auxiliary_of(int kind) {
    crl_auxiliary job;
    memset(&job, 0, sizeof job);
    job.kind = kind;
    return job;
}

/* ---- context.c ---- */

/* A zeroed handle of that size, whose first field is its context. NULL when out of memory. */
CRL_INTERNAL void *crl_new_handle(const caracal_options *options, size_t bytes);
CRL_INTERNAL void crl_free_handle(crl_context *ctx);
/* Opens the devices and an executor. `backend` is CARACAL_BACKEND_AUTO, ... */
CRL_INTERNAL caracal_status crl_open_context(crl_context *ctx, int backend);
CRL_INTERNAL void crl_close_context(crl_context *ctx);
/* The parts of those two that leave the devices alone. */
CRL_INTERNAL caracal_status crl_open_executor(crl_context *ctx, const crl_executor *executor);
CRL_INTERNAL void crl_close_executor(crl_context *ctx);
/* Fails with CARACAL_NO_GPU where a fork has inherited the context's GPU. */
CRL_INTERNAL caracal_status crl_check_fork(const crl_context *ctx, crl_message *message);

/* ---- call.c ---- */

/* Every public call that returns a status starts with the first and ends with the second. */
CRL_INTERNAL void crl_begin_call(crl_context *ctx);
CRL_INTERNAL caracal_status crl_end_call(crl_context *ctx, caracal_status status);
/* Starts the progress of a call. One that does not block reports none. */
CRL_INTERNAL void crl_watch_call(crl_context *ctx, int blocks);
/* Logs a line, unless the status is negative. */
CRL_INTERNAL void crl_log(const crl_context *ctx, caracal_status status, const char *format,
                          ...) CRL_PRINTF_LIKE;
CRL_INTERNAL caracal_status crl_no_factors(crl_context *ctx);

/* What the results tell of a solve. */
typedef struct crl_accuracy {
    double backward_error; /* NaN where it was not measured */
    int64_t refinement_steps;
} crl_accuracy;

/* Puts a solve's verdict into words, and returns its status. `base` is that of the caller's
 * indices. With an exactly zero pivot, a system without a solution counts as singular. */
CRL_INTERNAL caracal_status crl_explain_solution(crl_context *ctx, const crl_verdict *verdict,
                                                 int32_t base, int has_zero_pivot);

/* ---- options.c ---- */

CRL_INTERNAL caracal_status crl_check_options(crl_context *ctx);
CRL_INTERNAL caracal_status crl_set_option(crl_context *ctx, const char *name, const char *text);
/* The word for the value of an option, such as "amd". */
CRL_INTERNAL const char *crl_option_word(const char *name, int value);
CRL_INTERNAL double crl_tolerance_for(const caracal_options *options, int type);

/* ---- buffers.c ---- */

/* The most that could be held on each of this process's devices. */
CRL_INTERNAL int64_t crl_available_bytes(const crl_context *ctx);
/* The least memory limit under which that many bytes are available. */
CRL_INTERNAL int64_t crl_limit_that_gives(const crl_context *ctx, int64_t bytes);
CRL_INTERNAL int crl_fits_device(const crl_context *ctx, int64_t held_bytes, size_t bytes);
/* Memory of the executor, held until crl_release_buffers. NULL, with a message, on failure. */
CRL_INTERNAL void *crl_hold_buffer(crl_context *ctx, size_t bytes);
CRL_INTERNAL void *crl_hold_pinned_buffer(crl_context *ctx, size_t bytes);
/* Makes `*buffer` hold that many bytes, unless it is there already. */
CRL_INTERNAL caracal_status crl_need_buffer(crl_context *ctx, void **buffer, size_t bytes);
/* Releases the buffers after the first `kept`. */
CRL_INTERNAL void crl_release_buffers(crl_context *ctx, int kept);

/* Places a run of arrays in the executor's memory, or only adds up their sizes. A failure stays in
 * `status`, so one test at the end of the run is enough. */
typedef struct crl_placer {
    crl_context *ctx;
    int only_counts;
    int64_t bytes;
    caracal_status status;
    char *slab; /* what is left of the one buffer that the arrays share; or NULL */
} crl_placer;

/* Makes the arrays to come, of that many bytes in all, share one buffer where that pays. */
CRL_INTERNAL void crl_open_slab(crl_placer *placer, int64_t bytes);
CRL_INTERNAL void *crl_place_new(crl_placer *placer, int64_t count, size_t size);
CRL_INTERNAL void *crl_place_copy(crl_placer *placer, const void *array, int64_t count,
                                  size_t size);

/* ---- lend.c ---- */

/* Its `ops` are NULL on the CPU. */
CRL_INTERNAL crl_runner crl_runner_of(crl_context *ctx);

/* ---- locate.c ---- */

/* `memory` is what the array's view declares. */
CRL_INTERNAL caracal_status crl_locate(crl_context *ctx, const void *array, int memory,
                                       int *is_on_device);
/* Makes a view say where its array is, so that other threads need not ask CUDA. */
CRL_INTERNAL caracal_status crl_declare_place(crl_context *ctx, caracal_dense *view);
/* Whether the executor can address the array where it is. One on another GPU needs a copy. */
CRL_INTERNAL caracal_status crl_is_in_reach(crl_context *ctx, const void *array, int memory,
                                            int *is_in_reach);
/* Ends a call: the caller's blocking streams then wait for the work that it leaves enqueued. */
CRL_INTERNAL void crl_rejoin_default_stream(crl_context *ctx);

/* ---- transfer.c ---- */

/* These two copy through CUDA, in the order of the caller's stream. */
CRL_INTERNAL caracal_status crl_transfer(crl_context *ctx, const crl_copy *copy, int waits);
CRL_INTERNAL caracal_status crl_transfer_bytes(crl_context *ctx, void *to, const void *from,
                                               size_t bytes, int waits);
/* Copies between the host and the executor's memory, either way, and waits. */
CRL_INTERNAL caracal_status crl_memcpy(crl_context *ctx, void *to, const void *from, size_t bytes);
/* Points `*array` at the host. If that takes a copy, it is left in `*copy` to be freed. */
CRL_INTERNAL caracal_status crl_bring_to_host(crl_context *ctx, const void **array, int memory,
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
/* Points a view's index arrays at the host, and counts its entries. Free the three `copies`. */
CRL_INTERNAL caracal_status crl_bring_pattern(crl_context *ctx, caracal_matrix *A, int32_t *entries,
                                              void **copies);
/* crl_read_input, for a checked view whose arrays may be on the device. */
CRL_INTERNAL caracal_status crl_read_pattern(crl_context *ctx, const caracal_matrix *A,
                                             crl_input *input);
/* Refuses values that the input's symmetry rules out, if the host can see them. */
CRL_INTERNAL caracal_status crl_check_values(crl_context *ctx, const crl_input *input,
                                             const caracal_dense *values);
/* Where the executor is to find a packed column: where it is, or else in `*staged`, which is made
 * when first needed. Nothing is copied. */
CRL_INTERNAL caracal_status crl_reach_column(crl_context *ctx, const caracal_dense *column,
                                             void **staged, void **reachable);
/* Copies between a view of the caller's and its staged form, and touches nothing in the gaps. */
CRL_INTERNAL caracal_status crl_copy_dense(crl_context *ctx, const caracal_dense *to,
                                           const caracal_dense *from, int waits);
/* Copies between a packed column on the host and `callers`, which is either `to` or `from`. */
CRL_INTERNAL caracal_status crl_copy_column(crl_context *ctx, const caracal_dense *to,
                                            const caracal_dense *from,
                                            const caracal_dense *callers);
/* The same for several columns. */
CRL_INTERNAL caracal_status crl_copy_each_column(crl_context *ctx, const caracal_dense *to,
                                                 const caracal_dense *from,
                                                 const caracal_dense *callers);

/* ---- The devices: src/scale_out/team/devices.c ---- */

/* After a failure there is nothing to close. Closing accepts a context that has none. */
CRL_INTERNAL caracal_status crl_open_devices(crl_context *ctx, int is_on_gpu);
CRL_INTERNAL void crl_close_devices(crl_context *ctx);
/* Makes the context's device the thread's current one, or gives the thread its own back. */
CRL_INTERNAL void crl_select_device(const crl_context *ctx, int is_selected);
/* Of one of this process's devices; INT64_MAX on the CPU. */
CRL_INTERNAL int64_t crl_free_bytes_on(const crl_context *ctx, int32_t local);
/* Host memory that all of them can address. NULL on failure. */
CRL_INTERNAL void *crl_allocate_pinned(const crl_context *ctx, size_t bytes);
CRL_INTERNAL void crl_release_pinned(const crl_context *ctx, void *memory);
/* Gives all ranks the status and the message of the first that failed. */
CRL_INTERNAL caracal_status crl_agree(crl_context *ctx, caracal_status status);

#endif
