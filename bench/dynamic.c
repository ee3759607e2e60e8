#include "dynamic.h"

#include "front_plan.h"
#include "stream.h"

enum { NO_FRONT = -1 };

typedef struct scheduler {
    caracal_solver *solver;
    const crl_executor *executor;
    crl_executor stand_in;     /* the same but for `factor` */
    void *stream[CRL_STREAMS]; /* as many as a static plan may use */
    int64_t gemms;             /* launches for the BLAS */
    int64_t *first_launch;     /* [fronts + 1] */
    int32_t *children_left;    /* [fronts] */
    /* A stack, so that a parent goes before the leaves that still wait. Large fronts then keep the
     * GPU busy while the host issues small ones. */
    int32_t *ready;
    int32_t ready_fronts;
} scheduler;

/* The context that `factor` receives is the real executor's, so it cannot lead here. */
static scheduler attached;

static void start_from_leaves(scheduler *d) {
    const crl_plan *plan = &d->solver->factors.plan;
    d->ready_fronts = 0;
    for (int32_t f = plan->fronts - 1; f >= 0; f--) {
        d->children_left[f] = plan->front[f].children;
        if (d->children_left[f] == 0) {
            d->ready[d->ready_fronts++] = f;
        }
    }
}

static void issue_front(const scheduler *d, int32_t front, int stream) {
    for (int64_t l = d->first_launch[front]; l < d->first_launch[front + 1]; l++) {
        crl_launch launch = d->solver->factors.plan.launch[l];
        if (d->gemms > CRL_STREAMS) { /* too many to have a workspace each */
            launch.stream = stream;
        }
        d->executor->run_launch(d->solver->context.executor_state, &launch, d->stream[stream]);
    }
}

static void retire_front(scheduler *d, int32_t front) {
    int32_t parent = d->solver->factors.symbolic->analysis.tree.parent[front];
    if (parent >= 0 && --d->children_left[parent] == 0) {
        d->ready[d->ready_fronts++] = parent;
    }
}

/* A stream holds one front at a time, so polling needs no events. */
static void run_fronts(scheduler *d) {
    int32_t running[CRL_STREAMS];
    crl_fill(running, CRL_STREAMS, NO_FRONT);
    int32_t left = d->solver->factors.plan.fronts;
    for (int stream = 0; left > 0; stream = (stream + 1) % CRL_STREAMS) {
        if (running[stream] != NO_FRONT && !stream_is_busy(d->stream[stream])) {
            retire_front(d, running[stream]);
            running[stream] = NO_FRONT;
            left--;
        }
        if (running[stream] == NO_FRONT && d->ready_fronts > 0) {
            running[stream] = d->ready[--d->ready_fronts];
            issue_front(d, running[stream], stream);
        }
    }
}

/* With no launches to run, the executor only judges the factors. */
static void judge_factors(const scheduler *d) {
    crl_plan *plan = &d->solver->factors.plan;
    int64_t launches = plan->launches;
    plan->launches = 0;
    d->executor->factor(d->solver->context.executor_state, NULL, HUGE_VAL);
    plan->launches = launches;
}

static void factor_dynamically(void *context, crl_interval *times, double most_multiplier) {
    (void)most_multiplier;
    (void)context;
    (void)times;
    start_from_leaves(&attached);
    stream_wait(attached.solver->context.setup.stream); /* for the values to be staged */
    run_fronts(&attached);
    judge_factors(&attached);
}

static void index_launches(scheduler *d) {
    const crl_plan *plan = &d->solver->factors.plan;
    for (int64_t l = 0; l < plan->launches; l++) {
        d->first_launch[plan->launch[l].level + 1]++;
        d->gemms += plan->launch[l].kind == CRL_LAUNCH_GEMM;
    }
    for (int32_t f = 0; f < plan->fronts; f++) {
        d->first_launch[f + 1] += d->first_launch[f];
    }
}

caracal_status dynamic_attach(caracal_solver *s) {
    scheduler *d = &attached;
    size_t fronts = s->factors.symbolic->analysis.tree.count;
    *d = (scheduler){.solver = s,
                     .executor = s->context.executor,
                     .stand_in = *s->context.executor,
                     .first_launch = calloc(fronts + 1, sizeof *d->first_launch),
                     .children_left = calloc(fronts, sizeof *d->children_left),
                     .ready = calloc(fronts, sizeof *d->ready)};
    if (!d->first_launch || !d->children_left || !d->ready) {
        return CARACAL_OUT_OF_MEMORY;
    }
    for (int i = 0; i < CRL_STREAMS; i++) {
        if (!stream_create(&d->stream[i])) {
            return crl_fail(&s->context.message, CARACAL_GPU_ERROR, "cannot create a stream");
        }
    }
    CRL_TRY(front_plan_install(s));
    index_launches(d);
    d->stand_in.factor = factor_dynamically;
    s->context.executor = &d->stand_in;
    return CARACAL_OK;
}

void dynamic_detach(void) {
    scheduler *d = &attached;
    if (d->solver) {
        d->solver->context.executor = d->executor;
    }
    for (int i = 0; i < CRL_STREAMS; i++) {
        stream_destroy(d->stream[i]);
    }
    free(d->first_launch);
    free(d->children_left);
    free(d->ready);
    *d = (scheduler){0};
}
