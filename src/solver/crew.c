/* Choosing a spread plan that fits the memory, and giving it to the members. */
#include "crew.h"

/* The arrays beside the store may take this part of a device's memory. Those that do not fit stay
 * in host memory, where kernels read them too. */
enum { CRL_PARTS_FOR_ARRAYS = 4 };

static void crl_drop_plan(caracal_solver *s) {
    crl_plan_free(&s->mem, &s->numeric.plan);
    crl_spread_free(&s->mem, &s->numeric.spread);
}

static caracal_status crl_plan_request(caracal_solver *s, const crl_spread_request *request) {
    crl_drop_plan(s);
    return crl_make_spread_plan(&s->mem, &s->analysis.tree, &s->analysis.system, request,
                                s->setup.hooks.eviction, &s->numeric.plan, &s->numeric.spread);
}

static caracal_status crl_refuse_limit(caracal_solver *s, int64_t available, int64_t least) {
    s->results.least_memory_limit = crl_limit_that_gives(s, least);
    return crl_fail(
        &s->message, CARACAL_OUT_OF_MEMORY,
        "out of device memory: the limit or the free memory is about %lld bytes, and the "
        "least that would do is %lld",
        (long long)crl_limit_that_gives(s, available), (long long)s->results.least_memory_limit);
}

/* `request` comes with all the available bytes. If a store beside the arrays and the BLAS is too
 * small for the smallest macrotasks, it does without both. */
static caracal_status crl_plan_within(caracal_solver *s, crl_spread_request *request,
                                      int64_t plain_bytes) {
    const crl_machine *machine = &s->machine;
    int64_t available = request->store_bytes;
    int64_t plain_store = s->numeric.plan.store_values * (int64_t)request->target.value_bytes;
    int64_t arrays = plain_bytes - plain_store - (int64_t)crl_vector_bytes(s, 1);
    int64_t reserved = machine->held_bytes + (int64_t)sizeof(crl_report) + 1;
    int64_t for_blas = crl_runs_on_gpu(s) ? CRL_STREAMS * (int64_t)CRL_BLAS_WORKSPACE_BYTES : 0;
    for_blas += machine->calls_blas ? 0 : machine->device.blas_bytes;
    if (for_blas > available / CRL_PARTS_FOR_ARRAYS) {
        request->target.gemm_flops = HUGE_VAL;
        for_blas = 0;
    }
    request->store_bytes -= reserved + for_blas;
    request->store_bytes -= CRL_MIN(arrays + arrays / 8, available / CRL_PARTS_FOR_ARRAYS);
    request->store_bytes = CRL_MAX(request->store_bytes, 0);
    caracal_status status = crl_plan_request(s, request);
    int64_t least = reserved + s->numeric.spread.least_store_bytes;
    if (s->numeric.spread.least_store_bytes == 0) {
        return status;
    }
    if (least > available) {
        return crl_refuse_limit(s, available,
                                request->devices == 1 ? CRL_MIN(least, plain_bytes) : least);
    }
    request->target.gemm_flops = HUGE_VAL;
    request->store_bytes = available - reserved;
    return crl_plan_request(s, request);
}

CRL_INTERNAL void crl_describe_spread(caracal_solver *s) {
    const crl_spread *spread = &s->numeric.spread;
    crl_results *results = &s->results;
    results->flop_imbalance = crl_flop_imbalance(spread);
    results->bytes_sent = crl_bytes_sent(&spread->factoring);
    results->cache_hits = spread->counts.hits;
    results->cache_misses = spread->counts.misses;
    results->cache_bytes_moved = spread->counts.bytes_moved;
}

CRL_INTERNAL caracal_status crl_prepare_crew(caracal_solver *s, const crl_target *target, int type,
                                             int64_t plain_bytes) {
    crl_command command = crl_command_to(CRL_COMMAND_MEASURE);
    CRL_TRY(crl_give_command(s, &command));
    command.kind = CRL_COMMAND_PREPARE;
    command.is_mixed = s->is_mixed;
    command.request.target = *target;
    command.request.type = type;
    command.request.devices = s->team.members;
    CRL_TRY(crl_plan_within(s, &command.request, plain_bytes));
    return crl_give_command(s, &command);
}

/* It borrows the lead's team, analysis and plan. */
static caracal_status crl_hire_follower(caracal_solver *s, int32_t member, int type) {
    caracal_solver *follower = CRL_NEW_ZEROED(&s->mem, caracal_solver, 1);
    if (!follower) {
        return CARACAL_OUT_OF_MEMORY;
    }
    s->numeric.follower[member] = follower;
    follower->mem = s->mem;
    follower->options = s->options;
    follower->options.stream = crl_team_stream(&s->team, member);
    follower->setup = s->setup;
    follower->team = s->team;
    follower->member = member;
    follower->is_mixed = s->is_mixed;
    follower->analysis = s->analysis;
    follower->numeric.plan = s->numeric.plan;
    follower->numeric.spread = s->numeric.spread;
    crl_team_enter(&s->team, member);
    caracal_status status = crl_open_executor(follower, s->machine.executor);
    follower->machine.memory_limit = s->machine.memory_limit;
    follower->machine.most_bytes = s->machine.most_bytes;
    follower->machine.is_simulated = s->machine.is_simulated;
    if (status == CARACAL_OK) {
        status = crl_make_resident(follower, type);
    }
    crl_team_enter(&s->team, 0);
    s->message = status == CARACAL_OK ? s->message : follower->message;
    return status;
}

/* The lead's results speak for the device that has the most. */
static void crl_count_followers_memory(caracal_solver *s) {
    crl_results *results = &s->results;
    results->pinned_host_bytes = s->machine.pinned_bytes;
    for (int32_t member = 1; member < s->team.locals; member++) {
        const caracal_solver *follower = s->numeric.follower[member];
        results->peak_device_bytes =
            CRL_MAX(results->peak_device_bytes, follower->results.peak_device_bytes);
        results->predicted_device_bytes =
            CRL_MAX(results->predicted_device_bytes, follower->results.predicted_device_bytes);
        results->pinned_host_bytes += follower->machine.pinned_bytes;
    }
}

CRL_INTERNAL caracal_status crl_prepare_members(caracal_solver *s,
                                                const crl_spread_request *request) {
    crl_spread *spread = &s->numeric.spread;
    if (!crl_is_spread(s)) {
        CRL_TRY(crl_plan_request(s, request));
    }
    CRL_TRY(crl_make_resident(s, request->type));
    for (int32_t member = 1; member < s->team.locals; member++) {
        CRL_TRY(crl_hire_follower(s, member, request->type));
    }
    crl_count_followers_memory(s);
    CRL_TRY(crl_team_prepare(&s->team, &spread->factoring, &s->message));
    CRL_TRY(crl_team_prepare(&s->team, &spread->sweeping[0], &s->message));
    return crl_team_prepare(&s->team, &spread->sweeping[1], &s->message);
}

CRL_INTERNAL void crl_dismiss_followers(caracal_solver *s) {
    for (int32_t member = 1; member < s->team.locals && s->numeric.follower[member]; member++) {
        caracal_solver *follower = s->numeric.follower[member];
        crl_team_enter(&s->team, member);
        crl_release_resident(follower);
        crl_close_executor(follower);
        crl_team_enter(&s->team, 0);
        crl_free(&s->mem, follower);
    }
}

CRL_INTERNAL caracal_status crl_widen_members(caracal_solver *s) {
    for (int32_t member = 1; member < s->team.locals; member++) {
        caracal_solver *follower = s->numeric.follower[member];
        crl_team_enter(&s->team, member);
        caracal_status status = crl_place_wide_vectors(follower);
        crl_team_enter(&s->team, 0);
        s->message = status == CARACAL_OK ? s->message : follower->message;
        CRL_TRY(status);
    }
    caracal_status status = crl_place_wide_vectors(s);
    crl_count_followers_memory(s);
    return status;
}
