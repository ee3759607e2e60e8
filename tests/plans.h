/* What the tests of the plan share. */
#ifndef PLANS_H
#define PLANS_H

#include "plan_check.h"
#include "ordering_cases.h"
#include "targets.h"

/* A CPU solver that has analyzed `a`, or NULL after a failed check. */
static inline caracal_solver *planned(const matrix *a, int ordering, target_hook target,
                                      int threads) {
    caracal_options options = {
        .backend = CARACAL_BACKEND_CPU, .ordering = ordering, .threads = threads};
    caracal_solver *s = caracal_create(&options);
    caracal_matrix A = matrix_view(a);
    s->context.setup.hooks.target = target;
    if (!CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK))) {
        caracal_destroy(s);
        return NULL;
    }
    return s;
}

/* The checker's verdict on the solver's plan. Its words become the solver's message. */
static inline caracal_status check_plan_of(caracal_solver *s) {
    return crl_check_plan(&s->context.mem, &s->factors.symbolic->analysis.tree, &s->factors.plan,
                          &s->context.message);
}

/* A spread plan in double precision, which no solver has placed. */
typedef struct spread_plan {
    crl_plan plan;
    crl_spread spread;
} spread_plan;

static inline void spread_plan_free(const caracal_solver *s, spread_plan *made) {
    crl_plan_free(&s->context.mem, &made->plan);
    crl_spread_free(&s->context.mem, &made->spread);
}

/* For the solver's tree. Each store gets `room` times the least that would do, or any size for 0.
 */
static inline bool make_spread_plan(const caracal_solver *s, target_hook target, int devices,
                                    double room, spread_plan *made) {
    const crl_analysis *analysis = &s->factors.symbolic->analysis;
    crl_spread_request request = {target(&s->context.device, CARACAL_DOUBLE), CARACAL_DOUBLE,
                                  devices, 0};
    request.target.symmetry = s->factors.plan.symmetry;
    crl_make_spread_plan(&s->context.mem, &analysis->tree, &analysis->system, &request, NULL,
                         &made->plan, &made->spread);
    request.store_bytes =
        room > 0 ? (int64_t)(room * (double)made->spread.least_store_bytes) : INT64_MAX;
    spread_plan_free(s, made);
    return crl_make_spread_plan(&s->context.mem, &analysis->tree, &analysis->system, &request, NULL,
                                &made->plan, &made->spread) == CARACAL_OK;
}

static inline caracal_status check_spread_plan(caracal_solver *s, const spread_plan *made) {
    return crl_check_spread_plan(&s->context.mem, &s->factors.symbolic->analysis.tree, &made->plan,
                                 &made->spread, sizeof(double), &s->context.message);
}

#endif
