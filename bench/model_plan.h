/* What a GPU's solver would make of a matrix, made without a GPU and without room for factors. */
#ifndef BENCH_MODEL_PLAN_H
#define BENCH_MODEL_PLAN_H

#include "../src/calls/solver.h"
#include "../tools/matrix.h"

typedef struct model_plan {
    int type;
    crl_analysis analysis;
    crl_target target; /* an H100's */
    crl_plan plan;
    /* Predicted for one H100: */
    double staging_seconds;  /* to scale the values and put them in pivot order */
    double refactor_seconds; /* for that and the plan's launches */
} model_plan;

/* Free it even after a failure. */
bool model_plan_make(const matrix *a, model_plan *model, failure *why);
void model_plan_free(model_plan *model);

#endif
