/* SuperLU, through its expert driver. */
#include "cpu_peers.h"

#ifdef HAVE_SUPERLU
#include <superlu/slu_ddefs.h>
#include <superlu/slu_zdefs.h>

typedef struct superlu_state {
    superlu_options_t options;
    SuperLUStat_t statistics;
    GlobalLU_t memory;
    SuperMatrix a, lower, upper, b, x;
    double *values; /* the driver scales these two in place */
    double *rhs;
    int *orders;    /* of columns and of rows, then the elimination tree */
    double *scales; /* of rows and of columns */
    char equilibration;
} superlu_state;

/* Without right-hand sides the driver only factors. */
static bool drive(peer_job *job, fact_t fact, int right_hand_sides) {
    superlu_state *s = job->state;
    size_t n = (size_t)job->a->rows;
    double growth, condition, forward_error, backward_error;
    mem_usage_t usage;
    int info = 0;
    s->options.Fact = fact;
    s->b.ncol = right_hand_sides;
    s->x.ncol = right_hand_sides;
    if (fact != FACTORED) {
        memcpy(s->values, job->by_columns->values,
               matrix_entries(job->a) * matrix_width(job->a) * sizeof(double));
    }
    (job->a->is_complex ? zgssvx : dgssvx)(
        &s->options, &s->a, s->orders, s->orders + n, s->orders + 2 * n, &s->equilibration,
        s->scales, s->scales + n, &s->lower, &s->upper, NULL, 0, &s->b, &s->x, &growth, &condition,
        &forward_error, &backward_error, &s->memory, &usage, &s->statistics, &info);
    return info == 0;
}

static bool start(peer_job *job, bool is_symmetric) {
    const matrix *a = job->by_columns;
    int n = a->rows;
    superlu_state *s = calloc(1, sizeof *s);
    job->state = s;
    if (!s) {
        return false;
    }
    s->values = calloc(matrix_entries(a), matrix_width(a) * sizeof(double));
    s->rhs = malloc(peer_vector_bytes(job));
    s->orders = calloc(n, 3 * sizeof(int));
    s->scales = calloc(n, 2 * sizeof(double));
    if (!s->values || !s->rhs || !s->orders || !s->scales) {
        return false;
    }
    /* These only store their pointers, so they serve complex values too. */
    Dtype_t type = a->is_complex ? SLU_Z : SLU_D;
    dCreate_CompCol_Matrix(&s->a, n, n, matrix_entries(a), s->values, a->col, a->row_start, SLU_NC,
                           type, SLU_GE);
    dCreate_Dense_Matrix(&s->b, n, 1, s->rhs, n, SLU_DN, type, SLU_GE);
    dCreate_Dense_Matrix(&s->x, n, 1, job->x, n, SLU_DN, type, SLU_GE);
    StatInit(&s->statistics);
    set_default_options(&s->options);
    if (is_symmetric) {
        s->options.SymmetricMode = YES;
        s->options.ColPerm = MMD_AT_PLUS_A;
        s->options.DiagPivotThresh = 0.001;
    }
    return drive(job, DOFACT, 0);
}

static bool start_default(peer_job *job) {
    return start(job, false);
}

static bool start_symmetric(peer_job *job) {
    return start(job, true);
}

static bool refactor(peer_job *job) {
    return drive(job, SamePattern_SameRowPerm, 0);
}

static bool solve(peer_job *job) {
    const superlu_state *s = job->state;
    memcpy(s->rhs, job->b, peer_vector_bytes(job));
    return drive(job, FACTORED, 1);
}

const peer peer_superlu = {"superlu", start_default, refactor, solve};
const peer peer_superlu_symmetric = {"superlu_symmetric", start_symmetric, refactor, solve};
#else
const peer peer_superlu = {.name = "superlu"};
const peer peer_superlu_symmetric = {.name = "superlu_symmetric"};
#endif
