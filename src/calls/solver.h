/* The solver's handle, which only this folder sees. It holds the objects; each public call checks
 * its arguments, and hands on those objects that the work needs. */
#ifndef CRL_SOLVER_H
#define CRL_SOLVER_H

#include "inner.h"
#include "ranks.h"

/* What caracal_get_int and its siblings read. It is put together when they ask. */
typedef struct crl_results {
    const char *status;
    const char *backend;
    const char *device;
    const char *ordering;
    const char *matching;
    const char *factorization;
    const char *ladder_steps;
    int64_t rows;
    int64_t nnz;
    int64_t lu_entries;
    int64_t ata_cholesky_entries;
    int64_t blocks;
    int64_t fronts;
    int64_t largest_front;
    int64_t replaced_pivots;
    int64_t delayed_pivots;
    int64_t negative_eigenvalues;
    int64_t positive_eigenvalues;
    int64_t zero_eigenvalues;
    int64_t negative_pivots;
    int64_t failed_index;
    int64_t peak_device_bytes;
    int64_t predicted_device_bytes;
    int64_t pinned_host_bytes;
    int64_t devices;
    double lu_flops;
    double analyze_ms;
    double factor_ms;
    double solve_ms;
    crl_plan_summary plan;
    crl_accuracy accuracy;
} crl_results;

enum { CRL_LEADS_TEXTS = 5 };

/* How a call among ranks ended on the lead. Texts are copied, since its pointers are its own. */
typedef struct crl_ending {
    caracal_status status;
    crl_message message;
    crl_results results;
    char text[CRL_LEADS_TEXTS][CRL_STEPS_TEXT_BYTES];
} crl_ending;

/* The lower triangle of a structurally singular matrix, in coordinates, with its whole diagonal. */
typedef struct crl_padded {
    int32_t n;
    int type;
    int64_t entries;
    int32_t *row;
    int32_t *col;
    void *values; /* NULL if there is no such matrix */
} crl_padded;

struct caracal_solver {
    crl_context context;
    crl_factors factors; /* which point to the symbolic object, and own the plan */
    crl_workspace work;
    crl_recovery recovery;

    /* From each analysis on. */
    int is_analyzed;
    int is_structurally_singular;
    int backend; /* the option, but CARACAL_BACKEND_CPU where "auto" prefers that */
    double analyze_ms;
    double factor_ms;
    double solve_ms;
    crl_accuracy accuracy; /* of the last solve */
    crl_padded padded;
    crl_shares shares; /* these two are for ranks */
    crl_ending ending;

    /* What caracal_wait will report: the first failure of enqueued work, or else that of a call
     * which enqueued nothing. */
    caracal_status pending_status;
    crl_message pending_message;
    caracal_status refused_status;
    crl_message refused_message;
};

/* ---- solver.c ---- */

CRL_INTERNAL void crl_forget_analysis(caracal_solver *s);
/* The rows, or the entries, that this rank's calls give. */
CRL_INTERNAL int64_t crl_own_rows(const caracal_solver *s);
CRL_INTERNAL int64_t crl_own_entries(const caracal_solver *s);

/* ---- results.c ---- */

CRL_INTERNAL crl_results crl_results_of(const caracal_solver *s);
/* The lead ends a call with that status. Another rank works for it until then, and gets its status,
 * message and results. */
CRL_INTERNAL caracal_status crl_conclude_call(caracal_solver *s, caracal_status status);

/* ---- solve.c ---- */

/* Solves for views that crl_check_operands has passed. */
CRL_INTERNAL caracal_status crl_solve(caracal_solver *s, int op, const caracal_dense *b,
                                      const caracal_dense *x, crl_accuracy *accuracy);

/* ---- wait.c ---- */

/* Puts a verdict into the message, and one of a solve into `accuracy`. Returns its status. */
CRL_INTERNAL caracal_status crl_explain(caracal_solver *s, const crl_verdict *verdict,
                                        crl_accuracy *accuracy);
/* Collects pending asynchronous work, keeping its first failure for caracal_wait. */
CRL_INTERNAL void crl_collect_pending(caracal_solver *s);
/* crl_end_call for a factor or a solve. In asynchronous mode caracal_wait repeats its failure. */
CRL_INTERNAL caracal_status crl_end_enqueuing_call(caracal_solver *s, caracal_status status);

/* ---- padded.c ---- */

/* After an analysis has found these values structurally singular. It keeps only Hermitian ones. */
CRL_INTERNAL void crl_keep_padded(caracal_solver *s, const caracal_dense *view);
/* For the unchecked values of a later call to factor, though that call fails. */
CRL_INTERNAL void crl_renew_padded(caracal_solver *s, const caracal_dense *view);
/* Finds the inertia of the kept matrix, and forgets the matrix. */
CRL_INTERNAL void crl_count_padded(caracal_solver *s);
CRL_INTERNAL void crl_forget_padded(caracal_solver *s);

/* ---- inspect.c: for the calls that look into the factors ---- */

typedef caracal_status (*crl_inspection)(caracal_solver *s, void *answer);

/* A whole public call. The inspection finds factors that have been reviewed, and a solver that
 * blocks and checks its solutions. A NULL answer is refused. */
CRL_INTERNAL caracal_status crl_inspect(caracal_solver *s, crl_inspection inspection, void *answer);
/* Seeks the inertia of the present factors, and leaves the last call's status and message. */
CRL_INTERNAL void crl_seek_inertia(caracal_solver *s);

#endif
