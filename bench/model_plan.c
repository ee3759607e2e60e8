#include "model_plan.h"

#include "../src/base/threads.h"
#include "../src/schedule/hardware.h"

enum { H100_SHARED_BYTES = 227 * 1024 };

static const crl_memory system_memory = {0};

/* The solver only holds the input, the matching and the message. */
static caracal_status analyze_for_gpu(caracal_solver *s, const matrix *a, model_plan *model) {
    caracal_matrix view = matrix_view(a);
    caracal_dense values = caracal_columns(view.type, matrix_entries(a), 1, a->values);
    crl_order_request request = {.threads = crl_thread_count(0), .for_gpu = 1};
    values.memory = CARACAL_MEMORY_HOST;
    model->type = view.type;
    CRL_TRY(crl_read_input(&s->mem, &view, request.threads, &s->input, &s->message));
    CRL_TRY(crl_scale_by_values(s, &values, CRL_MATCHING_ON_DEMAND, &s->scaling));
    return crl_analyze(&system_memory, &s->input, s->scaling.row_of_col, &request, &model->analysis,
                       &s->message);
}

bool model_plan_make(const matrix *a, model_plan *model, failure *why) {
    *model = (model_plan){0};
    caracal_solver *s = caracal_create(NULL);
    caracal_status status = s ? analyze_for_gpu(s, a, model) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_device h100 = {.shared_bytes = H100_SHARED_BYTES,
                           .multiprocessors = crl_h100().multiprocessors};
        model->target = crl_target_of(&h100, model->type);
        status = crl_make_plan(&system_memory, &model->analysis.tree, &model->target, &model->plan);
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
