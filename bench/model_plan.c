#include "model_plan.h"

#include "simulate_graph.h"

/* The share of the memory's rate that scattered writes reach, fitted on an H100. */
#define SCATTER_MEMORY_SHARE 0.37

static const crl_memory system_memory = {0};

/* The solver only lends its context. */
static caracal_status analyze_for_gpu(crl_context *ctx, const matrix *a, model_plan *model) {
    caracal_matrix view = matrix_view(a);
    caracal_dense values = caracal_columns(view.type, matrix_entries(a), 1, a->values);
    values.memory = CARACAL_MEMORY_HOST;
    model->type = view.type;
    crl_scaling scaling = {0};
    crl_symbolic *ordered = NULL;
    crl_symbolic *pattern = crl_new_symbolic(&system_memory);
    caracal_status status =
        pattern ? crl_read_pattern(ctx, &view, &pattern->input) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        pattern->request.for_gpu = 1;
        status =
            crl_match_and_order(ctx, pattern, &values, CRL_MATCHING_ON_DEMAND, &scaling, &ordered);
    }
    if (status == CARACAL_OK) {
        model->analysis = ordered->analysis;
        ordered->analysis = (crl_analysis){0};
    }
    crl_scaling_free(&system_memory, &scaling);
    crl_drop_symbolic(ordered);
    crl_drop_symbolic(pattern);
    return status;
}

/* An entry is read once and written twice, and has two indices. */
static double staging_seconds(const crl_hardware *hardware, int type, int64_t entries) {
    double bytes = (double)entries * (double)(3 * crl_value_bytes(type) + 2 * sizeof(int32_t));
    double ramp = crl_traffic_cost(hardware, 0).alone;
    return bytes / (SCATTER_MEMORY_SHARE * hardware->memory_rate) + ramp;
}

static caracal_status plan_and_simulate(const matrix *a, model_plan *model) {
    const crl_hardware h100 = crl_h100();
    crl_device device = {.shared_bytes = CRL_H100_SHARED_BYTES,
                         .multiprocessors = h100.multiprocessors};
    crl_prediction prediction;
    model->target = crl_target_of(&device, model->type);
    CRL_TRY(crl_make_plan(&system_memory, &model->analysis.tree, &model->target, &model->plan));
    CRL_TRY(simulate_graph(&system_memory, &h100, &model->plan, model->type, &prediction));
    model->staging_seconds = staging_seconds(&h100, model->type, matrix_entries(a));
    model->refactor_seconds = model->staging_seconds + prediction.seconds;
    return CARACAL_OK;
}

bool model_plan_make(const matrix *a, model_plan *model, failure *why) {
    *model = (model_plan){0};
    caracal_solver *s = caracal_create(NULL);
    caracal_status status = s ? analyze_for_gpu(&s->context, a, model) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        status = plan_and_simulate(a, model);
    }
    if (status != CARACAL_OK) {
        failure_set(why, "%s: %s", caracal_status_name(status), caracal_message(s));
    }
    caracal_destroy(s);
    return status == CARACAL_OK;
}

void model_plan_free(model_plan *model) {
    crl_plan_free(&system_memory, &model->plan);
    crl_analysis_free(&system_memory, &model->analysis);
}
