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
    s->target_hook = target;
    if (!CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK))) {
        caracal_destroy(s);
        return NULL;
    }
    return s;
}

/* The checker's verdict on the solver's plan. Its words become the solver's message. */
static inline caracal_status check_plan_of(caracal_solver *s) {
    return crl_check_plan(&s->mem, &s->analysis.tree, &s->numeric.plan, &s->message);
}

#endif
