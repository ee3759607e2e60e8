/* A batch: many members with one pattern, one plan, and a seat each. See execute/members.h.
 *
 *   model.c    chooses the analysis that all share, by one set of values: the model
 *   seats.c    plans for it, and finds how many seats fit the memory
 *   parts.c    takes the members through the executor, a part at a time
 *   lone.c     gives each member that the shared plan has failed a solver of its own
 *   records.c  keeps what has become of each member
 *   inertia.c  counts the signs of each member's eigenvalues, when they are asked for
 *
 * Where every member has a seat, its factors stay there. Otherwise the parts take turns in the
 * seats, and a solve factors each part again, from a copy of all values. */
#ifndef CRL_BATCH_H
#define CRL_BATCH_H

#include "../calls/inner.h"

/* What runs parts: a GPU, or one of the CPU's threads. */
typedef struct crl_batch_worker {
    crl_context context;
    crl_factors factors;
    crl_workspace work;
    crl_values first_seat;
    caracal_status status; /* the first failure of a part as a whole, in the present call */
    int has_failed_members;
} crl_batch_worker;

/* Members that go through an executor together. */
typedef struct crl_batch_part {
    int64_t first;
    int32_t count;
} crl_batch_part;

/* What a call asks of each member, beyond factoring. */
typedef struct crl_batch_task {
    int op;
    const caracal_dense *b; /* of all members, or NULL */
    const caracal_dense *x;
    int counts_signs; /* of the members whose inertia is unknown; it changes no record */
} crl_batch_task;

/* The analysis that was chosen for one set of values. */
typedef struct crl_model {
    crl_symbolic *symbolic; /* NULL if there is none */
    crl_scaling scaling;
    int factor_type;
} crl_model;

/* A member that has needed a solver of its own, for its present values. */
typedef struct crl_lone {
    caracal_solver *solver; /* NULL where it has failed, or too many are kept */
    caracal_status factor_status;
    int64_t call; /* the last call in which it was alone */
    crl_message message;
} crl_lone;

enum { CRL_NEGATIVE_COUNT, CRL_POSITIVE_COUNT, CRL_ZERO_COUNT, CRL_INERTIA_COUNTS };

/* What a new analysis sets back to zero. */
typedef struct crl_batch_state {
    int is_analyzed;
    int64_t members;
    int workers;
    crl_batch_worker *others; /* [workers - 1] all but the lead */

    /* From each plan on. Without seats, every member is alone. */
    int64_t plans;
    int is_planned;
    int has_clear_seats;
    void *copied_values;        /* in host memory, unless every member has a seat */
    crl_record *placed_records; /* the executor's; on the CPU they are `records` */
    void *saved_b;              /* for a solve in place */
    size_t saved_bytes;
    int64_t most_kept_solvers;

    int has_factors;
    int may_be_in_graph;    /* some call was asynchronous, so a graph may repeat it unseen */
    int has_been_hermitian; /* true of some model since the analysis */
    crl_model next_model;   /* one that may serve the members better, until it is adopted */

    crl_progress progress; /* by members; the lead's executor would report each one's launches */
    int64_t call;          /* counts the factorizations, solves and waits */
    crl_record *records;   /* the host's copy */
    int are_records_read;
    caracal_status whole_status; /* unless ok, the last call has failed as a whole */
    crl_message whole_message;
    int64_t failed_members;
    int64_t lone_members;
    crl_lone **lone; /* for each member, or NULL before any has needed it */
    int64_t kept_solvers;
    int32_t *inertia; /* CRL_INERTIA_COUNTS for each member, or NULL until it is sought */
} crl_batch_state;

struct caracal_batch {
    crl_batch_worker lead; /* its context is the batch's, and its factors have the model */
    crl_batch_state state;
    caracal_status refused_status; /* the first asynchronous call that enqueued nothing */
    crl_message refused_message;
};

static inline crl_batch_worker *crl_batch_worker_at(caracal_batch *batch, int index) {
    return index == 0 ? &batch->lead : &batch->state.others[index - 1];
}

/* Whether every member has a seat of its own. */
static inline int crl_seats_all(const caracal_batch *batch) {
    return batch->lead.factors.seats == batch->state.members;
}

static inline int crl_is_empty_batch(const caracal_batch *batch) {
    return batch->state.members == 0 || batch->lead.factors.symbolic->input.rows.n == 0;
}

/* The part's rows of a view that has `each` rows for every member. */
static inline caracal_dense crl_rows_of_part(const caracal_dense *view, int64_t each,
                                             crl_batch_part part) {
    caracal_dense rows = *view;
    int64_t skipped = part.first * each * view->row_stride;
    rows.values = crl_further_on(view->values, skipped * (int64_t)crl_value_bytes(view->type));
    rows.rows = part.count * each;
    return rows;
}

static inline crl_batch_part crl_only_member(int64_t member) {
    crl_batch_part part = {member, 1};
    return part;
}

/* ---- model.c ---- */

/* Analyzes for one member's values, which may be NULL. It plans only if there are some. */
CRL_INTERNAL caracal_status crl_model_on(caracal_batch *batch, const caracal_dense *values);
/* For values of all members: makes sure of a model that has seen their type, and of its plan. */
CRL_INTERNAL caracal_status crl_need_model(caracal_batch *batch, const caracal_dense *values);
/* Whether so many members have failed that another model is worth changing the others' bits. */
CRL_INTERNAL int crl_may_gain_by_model(const caracal_batch *batch);
/* Makes a solver's analysis the next model, if that differs and has served regular values. */
CRL_INTERNAL void crl_propose_model(caracal_batch *batch, caracal_solver *solver);
/* Tries a few failed members as the next model. `values` are those of all members. */
CRL_INTERNAL caracal_status crl_seek_better_model(caracal_batch *batch,
                                                  const caracal_dense *values);
/* Does nothing without a next model. */
CRL_INTERNAL caracal_status crl_adopt_next_model(caracal_batch *batch);
CRL_INTERNAL void crl_forget_next_model(caracal_batch *batch);

/* ---- seats.c ---- */

/* Opens the lead's context, and those of the other workers. */
CRL_INTERNAL caracal_status crl_open_workers(caracal_batch *batch, int backend);
CRL_INTERNAL void crl_close_workers(caracal_batch *batch);
/* For the lead's symbolic object and scaling. Without `wants_seats`, every member is alone. */
CRL_INTERNAL caracal_status crl_plan_batch(caracal_batch *batch, int type, int factor_type,
                                           int wants_seats);
CRL_INTERNAL void crl_unplan_batch(caracal_batch *batch);

/* ---- parts.c ---- */

typedef caracal_status (*crl_part_job)(caracal_batch *batch, crl_batch_worker *worker,
                                       crl_batch_part part, const void *data);

/* Points the worker's shard at the part's seats. */
CRL_INTERNAL void crl_take_seats(const caracal_batch *batch, crl_batch_worker *worker,
                                 crl_batch_part part);
/* Runs the job for every part, in its seats. */
CRL_INTERNAL caracal_status crl_run_parts(caracal_batch *batch, crl_part_job job, const void *data);
/* Enqueues what the seats in hand need before their first factorization. */
CRL_INTERNAL void crl_clear_seats(crl_batch_worker *worker);
/* Enqueues the factorization of the members in hand. `values` are theirs alone. */
CRL_INTERNAL caracal_status crl_factor_in_seats(crl_batch_worker *worker,
                                                const caracal_dense *values, int clears_seats);
/* For the members in hand, whose factors may have given way to another part's. */
CRL_INTERNAL caracal_status crl_need_factors_of(const caracal_batch *batch,
                                                crl_batch_worker *worker, crl_batch_part part);
CRL_INTERNAL caracal_dense crl_copied_values_of(const caracal_batch *batch, crl_batch_part part);

/* ---- lone.c ---- */

/* How many lone members may keep their solvers. Any others get new ones for each solve. */
CRL_INTERNAL int64_t crl_most_kept_solvers(const caracal_batch *batch);
/* NULL when out of memory. */
CRL_INTERNAL caracal_solver *crl_new_lone_solver(const caracal_batch *batch);
/* For the members whose records are not ok, which must have been read. */
CRL_INTERNAL caracal_status crl_run_lone_members(caracal_batch *batch, const crl_batch_task *task);
CRL_INTERNAL void crl_forget_lone_members(caracal_batch *batch);

/* ---- records.c ---- */

/* A factorization, a solve and a wait lie between these two. */
CRL_INTERNAL void crl_begin_batch_call(caracal_batch *batch);
CRL_INTERNAL caracal_status crl_end_batch_call(caracal_batch *batch, caracal_status status);
CRL_INTERNAL void crl_log_batch_call(const caracal_batch *batch, const char *phase,
                                     caracal_status status, double start_ms);
/* Enqueues the update of a part's records. */
CRL_INTERNAL void crl_record_part(const caracal_batch *batch, crl_batch_worker *worker,
                                  crl_batch_part part);
CRL_INTERNAL caracal_status crl_record_empty_solve(caracal_batch *batch);
CRL_INTERNAL caracal_status crl_need_records(caracal_batch *batch);
/* Call it before a plan is dropped with its records, whose failures a wait has yet to report. */
CRL_INTERNAL void crl_save_pending_records(caracal_batch *batch);
/* Call it before a new analysis. If a member has failed unseen, the next wait fails as a whole. */
CRL_INTERNAL void crl_defer_pending_failure(caracal_batch *batch);
/* NULL unless the member was alone in the last call. */
CRL_INTERNAL const crl_lone *crl_lone_of_call(const crl_batch_state *state, int64_t member);
CRL_INTERNAL const char *crl_words_for_member(const crl_batch_state *state, int64_t member);
/* Follows the parts of a blocking call. It reads the records only if some member has failed. */
CRL_INTERNAL caracal_status crl_find_failed_members(caracal_batch *batch);

/* ---- inertia.c ---- */

CRL_INTERNAL caracal_status crl_need_inertia(caracal_batch *batch);
CRL_INTERNAL void crl_forget_inertia(caracal_batch *batch);

#endif
