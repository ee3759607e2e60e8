/* Planning for one value type and the memory that there is. */
#include "crew.h"

CRL_INTERNAL crl_target crl_target_of(const crl_device *device, int type) {
    crl_target target;
    target.value_bytes = crl_value_bytes(type);
    target.shared_bytes = device->shared_bytes;
    target.multiprocessors = device->multiprocessors;
    /* Smaller coarse blocks would leave multiprocessors idle. */
    target.update_bytes_floor = (int64_t)device->multiprocessors * 2500000;
    /* Enough to fill every multiprocessor with a tile or two. */
    target.gemm_flops = 8e6 * device->multiprocessors / (crl_is_complex(type) ? 2 : 1);
    target.block_column_width = 512;
    target.threads = 1;
    return target;
}

/* For factors of that type. With one device and enough memory, the plain plan is all that there is.
 */
static caracal_status crl_plan_and_place(caracal_solver *s, int type) {
    crl_target target = s->setup.hooks.target ? s->setup.hooks.target(&s->machine.device, type)
                                              : crl_target_of(&s->machine.device, type);
    target.threads = s->setup.threads;
    CRL_TRY(crl_make_plan(&s->mem, &s->analysis.tree, &target, &s->numeric.plan));
    s->machine.most_bytes = 0;
    int64_t plain_bytes = crl_count_resident(s, type);
    s->machine.most_bytes = crl_available_bytes(s);
    if (s->team.members == 1 && plain_bytes <= s->machine.most_bytes) {
        return crl_make_resident(s, type);
    }
    return crl_prepare_crew(s, &target, type, plain_bytes);
}

CRL_INTERNAL caracal_status crl_prepare(caracal_solver *s, int type) {
    crl_forget_numeric(s);
    caracal_status status = crl_plan_and_place(s, crl_factor_type(s, type));
    s->numeric.is_prepared = status == CARACAL_OK;
    s->results.precision = s->is_mixed ? "mixed" : crl_is_single(type) ? "single" : "double";
    s->results.launches = s->numeric.plan.launches;
    crl_describe_spread(s);
    if (status != CARACAL_OK) {
        crl_forget_numeric(s);
    }
    return status;
}

CRL_INTERNAL void crl_forget_numeric(caracal_solver *s) {
    crl_collect_pending(s);
    crl_release_resident(s);
    crl_dismiss_followers(s);
    crl_plan_free(&s->mem, &s->numeric.plan);
    crl_spread_free(&s->mem, &s->numeric.spread);
    crl_woodbury_free(&s->mem, &s->numeric.woodbury);
    crl_free(&s->mem, s->numeric.krylov.on_host);
    memset(&s->numeric, 0, sizeof s->numeric);
}

CRL_INTERNAL caracal_status crl_need_wide_vectors(caracal_solver *s) {
    if (s->numeric.most_columns > 0) {
        return CARACAL_OK;
    }
    crl_command command = crl_command_to(CRL_COMMAND_WIDEN);
    caracal_status status = crl_give_command(s, &command);
    if (status < CARACAL_OK) {
        return status;
    }
    s->numeric.most_columns = status == CARACAL_OK ? (int32_t)CRL_WIDE : 1;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_need_values(caracal_solver *s, void **buffer, int64_t values) {
    return crl_need_buffer(s, buffer,
                           (size_t)values * crl_value_bytes(s->numeric.resident.structure.type));
}
