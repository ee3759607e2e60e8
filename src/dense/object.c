/* A dense LU's life, its analysis and its results. */
#include "dense.h"

enum { CRL_DENSE_ROW_LIMIT = 1 << 22, CRL_DENSE_BLOCKS_LIMIT = 1 << 14 };

static void crl_forget_dense_analysis(caracal_dense_lu *lu) {
    crl_release_members(lu);
    crl_forget_second_opinion(lu);
    crl_dense_plan *plan[] = {&lu->factorization, &lu->first_pass, &lu->sweep, &lu->line_sums};
    for (int i = 0; i < CRL_COUNT_OF(plan); i++) {
        crl_dense_plan_free(&lu->context.mem, plan[i]);
    }
    lu->is_analyzed = 0;
    lu->is_factored = 0;
    lu->context.memory.peak_bytes = 0;
    lu->accuracy.backward_error = NAN;
    lu->accuracy.refinement_steps = 0;
}

CARACAL_API caracal_dense_lu *caracal_dense_create(const caracal_options *options) {
    caracal_dense_lu *lu = (caracal_dense_lu *)crl_new_handle(options, sizeof(caracal_dense_lu));
    if (lu) {
        lu->accuracy.backward_error = NAN;
    }
    return lu;
}

CARACAL_API void caracal_dense_destroy(caracal_dense_lu *lu) {
    if (!lu) {
        return;
    }
    crl_forget_dense_analysis(lu);
    crl_close_team(&lu->team);
    crl_free_handle(&lu->context);
}

/* Whether a grid of that many devices has these sides, of which 0 is any. */
static int crl_grid_can_have(int32_t devices, int32_t rows, int32_t cols) {
    if (rows < 0 || cols < 0) {
        return 0;
    }
    return rows > 0 && cols > 0 ? (int64_t)rows * cols == devices
                                : devices % CRL_MAX(rows + cols, 1) == 0;
}

static caracal_status crl_check_distribution(const caracal_distribution *d, int32_t devices,
                                             crl_message *message) {
    if (!d) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the distribution is NULL");
    }
    for (int i = 0; i < CRL_COUNT_OF(d->reserved); i++) {
        if (d->reserved[i] != 0) {
            return crl_fail(message, CARACAL_INVALID_INPUT,
                            "the distribution's reserved fields are not 0");
        }
    }
    if (d->n < 0 || d->n > CRL_DENSE_ROW_LIMIT) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "n is %lld, not 0 to %d", (long long)d->n,
                        CRL_DENSE_ROW_LIMIT);
    }
    int least_block = (int)CRL_MAX(CRL_CEIL_DIV(d->n, CRL_DENSE_BLOCKS_LIMIT), 1);
    if (d->block != 0 && (d->block < least_block || d->block > CRL_LARGEST_DENSE_BLOCK)) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the block is %d, not %d to %d", d->block,
                        least_block, CRL_LARGEST_DENSE_BLOCK);
    }
    if (!crl_grid_can_have(devices, d->grid_rows, d->grid_cols)) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "%d devices make no grid of %d x %d",
                        devices, d->grid_rows, d->grid_cols);
    }
    return CARACAL_OK;
}

static caracal_status crl_check_dense_request(caracal_dense_lu *lu, int type,
                                              const caracal_distribution *d) {
    crl_message *message = &lu->context.message;
    CRL_TRY(crl_check_options(&lu->context));
    if (type < 0 || type > CARACAL_COMPLEX_FLOAT) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the value type %d is unknown", type);
    }
    return crl_check_distribution(d, lu->team.members, message);
}

/* Ranks must arrive at the same schedule, so all plan for the same hardware, whatever they have. */
static caracal_status crl_plan_dense(caracal_dense_lu *lu) {
    crl_hardware hardware = crl_h100();
    CRL_TRY(crl_choose_layout(&lu->context.mem, &hardware, lu->team.members, &lu->layout,
                              &lu->forecast));
    CRL_TRY(crl_equip_members(lu));
    return crl_need_dense_plan(lu, crl_plan_dense_factorization, 1, &lu->factorization);
}

static caracal_status crl_analyze_dense(caracal_dense_lu *lu, int type, caracal_distribution *d) {
    const caracal_options *options = &lu->context.options;
    if (crl_is_inherited(&lu->team)) {
        crl_close_team(&lu->team);
    }
    if (!lu->team.transport) {
        CRL_TRY(crl_open_dense_team(lu));
    }
    CRL_TRY(crl_dense_agree(lu, crl_check_dense_request(lu, type, d)));
    crl_dense_layout layout = {
        {d->grid_rows, d->grid_cols}, (int32_t)d->n, d->block, type, options->check != CARACAL_OFF};
    double request[] = {(double)layout.grid.rows, (double)layout.grid.cols,
                        (double)layout.n,         (double)layout.block,
                        (double)layout.type,      (double)layout.is_checked,
                        options->tolerance};
    CRL_TRY(crl_match_ranks(lu, request, CRL_COUNT_OF(request),
                            "the distribution, the type, or the option check or tolerance"));
    lu->layout = layout;
    CRL_TRY(crl_dense_agree(lu, crl_plan_dense(lu)));
    d->block = lu->layout.block;
    d->grid_rows = lu->layout.grid.rows;
    d->grid_cols = lu->layout.grid.cols;
    lu->is_analyzed = 1;
    return CARACAL_OK;
}

CARACAL_API caracal_status caracal_dense_analyze(caracal_dense_lu *lu, int type,
                                                 caracal_distribution *d) {
    if (!lu) {
        return CARACAL_OUT_OF_MEMORY;
    }
    crl_begin_call(&lu->context);
    crl_forget_dense_analysis(lu);
    caracal_status status = crl_analyze_dense(lu, type, d);
    if (status != CARACAL_OK) {
        crl_forget_dense_analysis(lu);
    }
    return crl_end_call(&lu->context, status);
}

CARACAL_API const char *caracal_dense_message(const caracal_dense_lu *lu) {
    return lu ? lu->context.message.text : caracal_message(NULL);
}

CARACAL_API double caracal_dense_get(const caracal_dense_lu *lu, const char *name) {
    if (!lu || !name) {
        return NAN;
    }
    const crl_dense_forecast *forecast = &lu->forecast;
    const struct {
        const char *name;
        double value;
        int is_known;
    } table[] = {
        {"backward_error", lu->accuracy.backward_error, 1},
        {"refinement_steps", (double)lu->accuracy.refinement_steps, 1},
        {"failed_index", (double)lu->context.message.index, 1},
        {"peak_device_bytes", (double)lu->context.memory.peak_bytes, 1},
        {"predicted_ms", 1e3 * forecast->prediction.seconds, lu->is_analyzed},
        {"predicted_speedup", forecast->speedup, lu->is_analyzed},
        {"predicted_bytes_sent", (double)forecast->prediction.bytes_sent, lu->is_analyzed}};
    for (int i = 0; i < CRL_COUNT_OF(table); i++) {
        if (table[i].is_known && strcmp(table[i].name, name) == 0) {
            return table[i].value;
        }
    }
    return NAN;
}
