/* The public calls of sparse products. */
#include "handle.h"

CARACAL_API caracal_spmv *caracal_spmv_create(const caracal_options *options) {
    caracal_spmv *p = (caracal_spmv *)crl_new_handle(options, sizeof(caracal_spmv));
    if (p) {
        p->context.only_enqueues = 1;
    }
    return p;
}

static void crl_spmv_forget(caracal_spmv *p) {
    crl_context *ctx = &p->context;
    crl_message unread;
    crl_select_device(ctx, 1);
    if (ctx->executor && crl_check_fork(ctx, &unread) == CARACAL_OK) {
        ctx->executor->unprepare(ctx->executor_state); /* which waits for the pending products */
    }
    crl_release_buffers(ctx, 0);
    crl_close_context(ctx);
    memset(&p->state, 0, sizeof p->state);
}

CARACAL_API void caracal_spmv_destroy(caracal_spmv *p) {
    if (p) {
        crl_spmv_forget(p);
        crl_free_handle(&p->context);
    }
}

static caracal_status crl_spmv_finish(caracal_spmv *p, int waits) {
    return p->state.multiplier->finish(p->context.executor_state, waits, &p->context.message);
}

/* ---- The caller's arrays ---- */

static caracal_status crl_spmv_check_column(caracal_spmv *p, const char *name,
                                            const caracal_dense *view, int32_t rows) {
    static const char *const type_names[] = {"double", "float", "complex double", "complex float"};
    crl_message *message = &p->context.message;
    if (!p->state.is_analyzed) {
        return crl_fail(message, CARACAL_OUT_OF_ORDER,
                        "there is no analysis: caracal_spmv_analyze must succeed first");
    }
    CRL_TRY(crl_check_fork(&p->context, message));
    caracal_dense checked;
    CRL_TRY(crl_check_column(name, view, rows, &checked, message));
    if (checked.type != p->state.product.type) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "%s has the type %s, but the matrix has %s",
                        name, type_names[checked.type], type_names[p->state.product.type]);
    }
    return CARACAL_OK;
}

/* crl_reach_column, for a column that the executor reads. */
static caracal_status crl_spmv_fetch(crl_context *ctx, const caracal_dense *view, void **staged,
                                     void **reachable) {
    CRL_TRY(crl_reach_column(ctx, view, staged, reachable));
    return *reachable == view->values
               ? CARACAL_OK
               : crl_transfer_bytes(ctx, *reachable, view->values, crl_column_bytes(view), 1);
}

/* ---- Values ---- */

static caracal_status crl_spmv_update(caracal_spmv *p, const caracal_dense *values) {
    crl_spmv_state *state = &p->state;
    void *reachable = NULL;
    CRL_TRY(crl_spmv_check_column(p, "the array of values", values, state->given_entries));
    CRL_TRY(crl_spmv_fetch(&p->context, values, &state->staged_values, &reachable));
    state->multiplier->update(p->context.executor_state, &state->product, reachable);
    caracal_status status = crl_spmv_finish(p, 0);
    state->has_values = status == CARACAL_OK;
    return status;
}

CARACAL_API caracal_status caracal_spmv_update_view(caracal_spmv *p, const caracal_dense *values) {
    if (!p) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_begin_call(&p->context);
    return crl_end_call(&p->context, crl_spmv_update(p, values));
}

CARACAL_API caracal_status caracal_spmv_update(caracal_spmv *p, const double *values) {
    caracal_dense view = caracal_columns(CARACAL_DOUBLE, p ? p->state.given_entries : 0, 1, values);
    return caracal_spmv_update_view(p, &view);
}

/* ---- Analysis ---- */

/* The arrays that a format does without are NULL, and stay so. */
#define CRL_SPMV_PLACE(type, field, count)                                                         \
    (placed->field = product->field                                                                \
                         ? (type *)crl_place_copy(&placer, product->field, count, sizeof(type))    \
                         : NULL)

static caracal_status crl_spmv_place_product(crl_context *ctx, const crl_sparse_product *product,
                                             crl_sparse_product *placed) {
    int64_t lanes = (int64_t)product->slices.count * CRL_SLICE_LANES;
    uint32_t *zeros = CRL_NEW_ZEROED(&ctx->mem, uint32_t, product->pieces + 1);
    crl_placer placer = {ctx, 0, 0, zeros ? CARACAL_OK : CARACAL_OUT_OF_MEMORY, NULL};
    *placed = *product;
    CRL_SPMV_PLACE(int32_t, lines.start, product->rows + 1);
    CRL_SPMV_PLACE(int32_t, lines.index, product->entries);
    CRL_SPMV_PLACE(crl_slice, slices.slice, product->slices.count);
    CRL_SPMV_PLACE(uint8_t, slices.shape, lanes);
    CRL_SPMV_PLACE(int32_t, slices.first_col, lanes);
    CRL_SPMV_PLACE(uint32_t, slices.deltas, product->slices.words + 1);
    CRL_SPMV_PLACE(crl_row_piece, piece, product->pieces);
    CRL_SPMV_PLACE(int32_t, sources.start, product->entries + 1);
    CRL_SPMV_PLACE(int32_t, sources.source, crl_first_source(&product->sources, product->entries));
    placed->counter =
        (uint32_t *)crl_place_copy(&placer, zeros, product->pieces + 1, sizeof *zeros);
    crl_free(&ctx->mem, zeros);
    size_t value_bytes = crl_value_bytes(product->type);
    placed->values = crl_place_new(&placer, product->entries + CRL_SLICE_LANES, value_bytes);
    placed->partial = crl_place_new(&placer, product->pieces, value_bytes);
    return placer.status;
}

static caracal_status crl_spmv_convert(caracal_spmv *p, const crl_input *input, int kernel,
                                       int type) {
    crl_context *ctx = &p->context;
    crl_sparse_product product;
    caracal_status status =
        crl_convert_input(&ctx->mem, input, kernel, type, crl_runs_on_gpu(ctx), &product);
    if (status == CARACAL_OK) {
        status = crl_spmv_place_product(ctx, &product, &p->state.product);
    }
    crl_product_free(&ctx->mem, &product);
    return status;
}

static const crl_multiplier *crl_multiplier_of(const crl_context *ctx) {
#ifdef CARACAL_CUDA
    if (crl_runs_on_gpu(ctx)) {
        return crl_cuda_multiplier();
    }
#endif
    (void)ctx;
    return crl_cpu_multiplier();
}

/* Many handles are never updated, so a staged copy of these values is not kept. */
static caracal_status crl_spmv_take_values(caracal_spmv *p, const crl_input *input,
                                           const caracal_matrix *A) {
    crl_context *ctx = &p->context;
    int buffers = ctx->memory.buffers;
    caracal_dense values = crl_view_of_values(A, p->state.given_entries);
    CRL_TRY(crl_check_values(ctx, input, &values));
    CRL_TRY(crl_spmv_update(p, &values));
    CRL_TRY(crl_spmv_finish(p, 1));
    crl_release_buffers(ctx, buffers);
    p->state.staged_values = NULL;
    return CARACAL_OK;
}

static caracal_status crl_spmv_analyze(caracal_spmv *p, const caracal_matrix *A, int kernel,
                                       crl_input *input) {
    crl_context *ctx = &p->context;
    CRL_TRY(crl_check_options(ctx));
    if (ctx->options.device_count > 0 || ctx->options.communicator ||
        ctx->options.memory_limit > 0) {
        return crl_fail(&ctx->message, CARACAL_UNSUPPORTED,
                        "products run whole on the current device, so the options devices, "
                        "communicator and memory_limit must not be set");
    }
    CRL_TRY(crl_check_any_view(A, &ctx->message));
    if (kernel < 0 || kernel > CARACAL_SPMV_COADELL) {
        return crl_fail(&ctx->message, CARACAL_INVALID_INPUT, "the kernel is %d, not 0 to %d",
                        kernel, CARACAL_SPMV_COADELL);
    }
    CRL_TRY(crl_read_pattern(ctx, A, input));
    CRL_TRY(crl_open_context(ctx, ctx->options.backend));
    CRL_TRY(crl_spmv_convert(p, input, kernel, A->type));
    p->state.cols = input->cols;
    p->state.given_entries = input->given_entries;
    p->state.multiplier = crl_multiplier_of(ctx);
    p->state.is_analyzed = 1;
    return A->values || p->state.given_entries == 0 ? crl_spmv_take_values(p, input, A)
                                                    : CARACAL_OK;
}

CARACAL_API caracal_status caracal_spmv_analyze(caracal_spmv *p, const caracal_matrix *A,
                                                int kernel) {
    if (!p) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_spmv_forget(p);
    crl_begin_call(&p->context);
    crl_input input;
    memset(&input, 0, sizeof input);
    caracal_status status = crl_spmv_analyze(p, A, kernel, &input);
    crl_input_free(&p->context.mem, &input);
    if (status != CARACAL_OK) {
        crl_spmv_forget(p);
    }
    return crl_end_call(&p->context, status);
}

/* ---- Products ---- */

static int crl_columns_overlap(const caracal_dense *a, const caracal_dense *b) {
    uintptr_t a_begin = (uintptr_t)a->values;
    uintptr_t b_begin = (uintptr_t)b->values;
    return CRL_MAX(a_begin, b_begin) <
           CRL_MIN(a_begin + crl_column_bytes(a), b_begin + crl_column_bytes(b));
}

static caracal_status crl_spmv_run(caracal_spmv *p, crl_number alpha, const caracal_dense *x,
                                   crl_number beta, const caracal_dense *y) {
    crl_context *ctx = &p->context;
    crl_spmv_state *state = &p->state;
    void *x_reachable = NULL;
    void *y_reachable = NULL;
    CRL_TRY(crl_spmv_fetch(ctx, x, &state->staged_x, &x_reachable));
    CRL_TRY(crl_number_size(beta) == 0 ? crl_reach_column(ctx, y, &state->staged_y, &y_reachable)
                                       : crl_spmv_fetch(ctx, y, &state->staged_y, &y_reachable));
    crl_operands operands = {alpha, beta, x_reachable, y_reachable};
    state->multiplier->multiply(ctx->executor_state, &state->product, &operands);
    CRL_TRY(crl_spmv_finish(p, 0));
    return y_reachable == y->values
               ? CARACAL_OK
               : crl_transfer_bytes(ctx, y->values, y_reachable, crl_column_bytes(y), 1);
}

static caracal_status crl_spmv_multiply(caracal_spmv *p, const void *alpha, const caracal_dense *x,
                                        const void *beta, const caracal_dense *y) {
    crl_message *message = &p->context.message;
    CRL_TRY(crl_spmv_check_column(p, "x", x, p->state.cols));
    CRL_TRY(crl_spmv_check_column(p, "y", y, p->state.product.rows));
    if (!p->state.has_values) {
        return crl_fail(message, CARACAL_OUT_OF_ORDER,
                        "the matrix has no values: caracal_spmv_update must succeed first");
    }
    if (!alpha || !beta) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "%s is NULL", alpha ? "beta" : "alpha");
    }
    if (crl_columns_overlap(x, y)) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "x and y overlap");
    }
    return crl_spmv_run(p, crl_number_at(x->type, alpha, 0), x, crl_number_at(y->type, beta, 0), y);
}

CARACAL_API caracal_status caracal_spmv_multiply_view(caracal_spmv *p, const void *alpha,
                                                      const caracal_dense *x, const void *beta,
                                                      const caracal_dense *y) {
    if (!p) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_begin_call(&p->context);
    return crl_end_call(&p->context, crl_spmv_multiply(p, alpha, x, beta, y));
}

CARACAL_API caracal_status caracal_spmv_multiply(caracal_spmv *p, double alpha, const double *x,
                                                 double beta, double *y) {
    caracal_dense x_view = caracal_columns(CARACAL_DOUBLE, p ? p->state.cols : 0, 1, x);
    caracal_dense y_view = caracal_columns(CARACAL_DOUBLE, p ? p->state.product.rows : 0, 1, y);
    return caracal_spmv_multiply_view(p, &alpha, &x_view, &beta, &y_view);
}

/* ---- Results ---- */

CARACAL_API const char *caracal_spmv_message(const caracal_spmv *p) {
    return p ? p->context.message.text : "out of host memory: there is no handle";
}

CARACAL_API int caracal_spmv_kernel(const caracal_spmv *p) {
    return p ? p->state.product.kernel : (int)CARACAL_SPMV_AUTO;
}

CARACAL_API double caracal_spmv_bytes_per_entry(const caracal_spmv *p) {
    int32_t entries = p ? p->state.product.entries : 0;
    return entries > 0 ? (double)crl_product_bytes(&p->state.product) / entries : 0;
}
