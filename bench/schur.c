/* Schur complements beside cuDSS's Schur mode, with all arrays on the device. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef HAVE_CUDSS
#include <cudss.h>
#endif

#include "device.h"
#include "median.h"
#include "problem_table.h"
#include "workload.h"

static const char usage[] =
    "usage: schur PROBLEM...\n"
    "  PROBLEM  a generated problem (cd3d-60) or a matrix file, of real values\n"
    "Keeps 2,000 unknowns, or a quarter of a small matrix: the last ones, then scattered ones.\n"
    "Prints tab-separated rows of median ms. A refactorization includes writing the complement.\n"
    "`plain_ms` is Caracal's refactorization of the whole matrix, `error` that of S times a\n"
    "vector, and `solved_columns` those of S that Caracal has computed the slow way.\n";

static const char heading[] = "problem\tkept\tcount\tsolver\tfactorization\tanalyze_ms\trefactor_ms"
                              "\tplain_ms\terror\tsolved_columns";

enum { MOST_KEPT = 2000, ANALYSES = 3 };

#define MOST_ERROR 1e-10

static const timer stopwatch = {device_clock_ms, 21, 1000};

/* One choice of kept unknowns, and what S must make of a vector. */
typedef struct task {
    const workload *w;
    const char *layout;
    const char *factorization; /* that suits the matrix: "lu", "ldl" or "cholesky" */
    double plain_ms;
    int count;
    int *kept;    /* ascending, which is cuDSS's order */
    int *is_kept; /* for each unknown */
    double *x;    /* all unknowns; the kept ones are the vector */
    double *product;
    double *d_s;
} task;

static size_t complement_bytes(const task *t) {
    return (size_t)t->count * t->count * sizeof(double);
}

/* ---- The judge, which uses no Schur complement ---- */

/* Solves A's interior rows for x, with the identity in place of the kept ones. */
static bool solve_interior(task *t, failure *why) {
    const matrix *a = &t->w->a;
    triplets entries = {0};
    for (int i = 0; i < a->rows; i++) {
        t->x[i] = t->is_kept[i] ? cos(i) : 0;
        for (int p = a->row_start[i]; !t->is_kept[i] && p < a->row_start[i + 1]; p++) {
            if (t->is_kept[a->col[p]]) {
                t->x[i] -= a->values[p] * cos(a->col[p]);
            } else {
                triplets_add(&entries, i, a->col[p], a->values[p]);
            }
        }
        if (t->is_kept[i]) {
            triplets_add(&entries, i, i, 1);
        }
    }
    matrix interior;
    if (!triplets_to_matrix(&entries, a->rows, a->cols, &interior, why)) {
        return false;
    }
    caracal_matrix view = matrix_view(&interior);
    caracal_status status = caracal_spsolve(&view, t->x, t->x);
    matrix_free(&interior);
    return status == CARACAL_OK ||
           failure_set(why, "solving with the interior gives %s", caracal_status_name(status));
}

static bool prepare_judge(task *t, failure *why) {
    const matrix *a = &t->w->a;
    if (!solve_interior(t, why)) {
        return false;
    }
    for (int j = 0; j < t->count; j++) {
        t->product[j] = 0;
        for (int p = a->row_start[t->kept[j]]; p < a->row_start[t->kept[j] + 1]; p++) {
            t->product[j] += a->values[p] * t->x[a->col[p]];
        }
    }
    return true;
}

enum { WHOLE, LOWER_TRIANGLE, UPPER_TRIANGLE };

/* The worst row's error, over the size of its terms. */
static double error_of_part(const task *t, const double *s, int part) {
    double worst = 0;
    for (int i = 0; i < t->count; i++) {
        double residual = t->product[i];
        double size = fabs(residual);
        for (int j = 0; j < t->count; j++) {
            bool is_mirrored =
                (part == LOWER_TRIANGLE && i < j) || (part == UPPER_TRIANGLE && i > j);
            size_t place = is_mirrored ? j + (size_t)i * t->count : i + (size_t)j * t->count;
            double term = s[place] * t->x[t->kept[j]];
            residual -= term;
            size += fabs(term);
        }
        double error = residual == 0 ? 0 : fabs(residual) / size;
        worst = isnan(worst) || error <= worst ? worst : error;
    }
    return worst;
}

static double error_of_complement(const task *t, bool may_be_triangle) {
    double *s = malloc(complement_bytes(t));
    double error = NAN;
    if (s && device_copy(s, t->d_s, complement_bytes(t))) {
        for (int part = WHOLE; part <= (may_be_triangle ? UPPER_TRIANGLE : WHOLE); part++) {
            error = fmin(error, error_of_part(t, s, part));
        }
    }
    free(s);
    return error;
}

/* ---- Timing one solver ---- */

typedef struct entrant {
    const char *name;
    bool (*open)(void *session); /* afresh, and untimed */
    bool (*analyze)(void *session);
    bool (*factor)(void *session);
    double (*solved_columns)(void *session); /* or NULL, if it may write only a triangle */
} entrant;

static bool report_entrant(const task *t, const entrant *e, void *session, failure *why) {
    double analyze_ms[ANALYSES];
    for (int i = 0; i < ANALYSES; i++) {
        if (!e->open(session)) {
            return false;
        }
        double start = device_clock_ms();
        if (!e->analyze(session)) {
            return false;
        }
        analyze_ms[i] = device_clock_ms() - start;
    }
    if (!e->factor(session) || !device_poison(t->d_s, complement_bytes(t))) {
        return false;
    }
    double refactor_ms = median_ms(&stopwatch, e->factor, session);
    if (isnan(refactor_ms)) {
        return false;
    }
    double error = error_of_complement(t, !e->solved_columns);
    printf("%s\t%s\t%d\t%s\t%s\t%.1f\t%.2f\t%.2f\t%.1e\t%.0f\n", t->w->name, t->layout, t->count,
           e->name, t->factorization, median_of(analyze_ms, ANALYSES), refactor_ms, t->plain_ms,
           error, e->solved_columns ? e->solved_columns(session) : 0);
    return error <= MOST_ERROR || failure_set(why, "the complement of %s is wrong", e->name);
}

/* ---- Caracal ---- */

typedef struct own_session {
    const task *t;
    caracal_schur *c;
    failure *why;
} own_session;

static bool own_succeeds(const own_session *s, caracal_status status) {
    return status == CARACAL_OK || failure_set(s->why, "%s", caracal_schur_message(s->c));
}

static bool own_open(void *session) {
    own_session *s = session;
    caracal_schur_destroy(s->c);
    s->c = caracal_schur_create(NULL);
    return true;
}

static bool own_analyze(void *session) {
    const own_session *s = session;
    const workload *w = s->t->w;
    caracal_matrix a = caracal_csr(w->a.rows, w->d_row_start, w->d_col, w->d_values);
    return own_succeeds(s, caracal_schur_analyze(s->c, &a, s->t->count, s->t->kept));
}

static bool own_factor(void *session) {
    const own_session *s = session;
    const workload *w = s->t->w;
    caracal_dense values = caracal_columns(CARACAL_DOUBLE, matrix_entries(&w->a), 1, w->d_values);
    caracal_dense complement = caracal_columns(CARACAL_DOUBLE, s->t->count, s->t->count, s->t->d_s);
    return own_succeeds(s, caracal_schur_factor(s->c, &values, &complement));
}

static double own_solved_columns(void *session) {
    return caracal_schur_get(((const own_session *)session)->c, "solved_columns");
}

static bool report_caracal(const task *t, failure *why) {
    static const entrant caracal = {"caracal", own_open, own_analyze, own_factor,
                                    own_solved_columns};
    own_session s = {t, NULL, why};
    bool ok = report_entrant(t, &caracal, &s, why);
    caracal_schur_destroy(s.c);
    return ok;
}

/* ---- cuDSS ---- */

#ifdef HAVE_CUDSS

typedef struct peer_session {
    const task *t;
    failure *why;
    workload triangle; /* what a symmetric mode is given of the matrix */
    cudssHandle_t handle;
    cudssConfig_t config;
    cudssData_t data;
    cudssMatrix_t a;
    cudssMatrix_t b;
    cudssMatrix_t x;
    cudssMatrix_t complement;
} peer_session;

#define TRY(call) peer_succeeds(s, call, #call)

static bool peer_succeeds(const peer_session *s, cudssStatus_t status, const char *call) {
    return status == CUDSS_STATUS_SUCCESS || failure_set(s->why, "status %d from %s", status, call);
}

static bool load_triangle(peer_session *s) {
    const matrix *a = &s->t->w->a;
    triplets entries = {0};
    for (int i = 0; i < a->rows; i++) {
        for (int p = a->row_start[i]; p < a->row_start[i + 1] && a->col[p] <= i; p++) {
            triplets_add(&entries, i, a->col[p], a->values[p]);
        }
    }
    matrix lower;
    return triplets_to_matrix(&entries, a->rows, a->cols, &lower, s->why) &&
           workload_adopt(&lower, &s->triangle, s->why);
}

static bool wrap_columns(peer_session *s, cudssMatrix_t *wrapped, int rows, int cols, void *array) {
    return TRY(
        cudssMatrixCreateDn(wrapped, rows, cols, rows, array, CUDA_R_64F, CUDSS_LAYOUT_COL_MAJOR));
}

static bool wrap_arrays(peer_session *s) {
    const task *t = s->t;
    bool is_lu = strcmp(t->factorization, "lu") == 0;
    bool is_definite = strcmp(t->factorization, "cholesky") == 0;
    cudssMatrixType_t type = is_lu         ? CUDSS_MTYPE_GENERAL
                             : is_definite ? CUDSS_MTYPE_SPD
                                           : CUDSS_MTYPE_SYMMETRIC;
    const workload *w = is_lu ? t->w : &s->triangle;
    int n = t->w->a.rows;
    return (is_lu || load_triangle(s)) &&
           TRY(cudssMatrixCreateCsr(&s->a, n, n, matrix_entries(&w->a), w->d_row_start, NULL,
                                    w->d_col, w->d_values, CUDA_R_32I, CUDA_R_32I, CUDA_R_64F, type,
                                    is_lu ? CUDSS_MVIEW_FULL : CUDSS_MVIEW_LOWER,
                                    CUDSS_BASE_ZERO)) &&
           wrap_columns(s, &s->b, n, 1, t->w->d_b) && wrap_columns(s, &s->x, n, 1, t->w->d_x) &&
           wrap_columns(s, &s->complement, t->count, t->count, t->d_s);
}

/* Without its threading layer cuDSS orders on one core, which would be no fair comparison. */
static bool peer_begin(peer_session *s) {
    const char *layer = getenv("CUDSS_THREADING_LIB");
    int is_on = 1;
    return TRY(cudssCreate(&s->handle)) &&
           TRY(cudssSetThreadingLayer(s->handle, layer ? layer : "libcudss_mtlayer_gomp.so.1")) &&
           TRY(cudssConfigCreate(&s->config)) &&
           TRY(cudssConfigSet(s->config, CUDSS_CONFIG_SCHUR_MODE, &is_on, sizeof is_on)) &&
           wrap_arrays(s);
}

static void drop_data(peer_session *s) {
    if (s->data) {
        cudssDataDestroy(s->handle, s->data);
        s->data = NULL;
    }
}

static void peer_end(peer_session *s) {
    const cudssMatrix_t matrices[] = {s->a, s->b, s->x, s->complement};
    drop_data(s);
    for (size_t i = 0; i < sizeof matrices / sizeof(cudssMatrix_t); i++) {
        if (matrices[i]) {
            cudssMatrixDestroy(matrices[i]);
        }
    }
    if (s->config) {
        cudssConfigDestroy(s->config);
    }
    if (s->handle) {
        cudssDestroy(s->handle);
    }
    workload_free(&s->triangle);
}

static bool peer_open(void *session) {
    peer_session *s = session;
    drop_data(s);
    return TRY(cudssDataCreate(s->handle, &s->data));
}

static bool peer_analyze(void *session) {
    const peer_session *s = session;
    int64_t shape[3] = {0};
    size_t written = 0;
    return TRY(cudssDataSet(s->handle, s->data, CUDSS_DATA_USER_SCHUR_INDICES, s->t->is_kept,
                            (size_t)s->t->w->a.rows * sizeof(int))) &&
           TRY(cudssExecute(s->handle, CUDSS_PHASE_ANALYSIS, s->config, s->data, s->a, s->x,
                            s->b)) &&
           TRY(cudssDataGet(s->handle, s->data, CUDSS_DATA_SCHUR_SHAPE, shape, sizeof shape,
                            &written));
}

static bool peer_factor(void *session) {
    peer_session *s = session;
    size_t written = 0;
    return TRY(cudssExecute(s->handle, CUDSS_PHASE_FACTORIZATION, s->config, s->data, s->a, s->x,
                            s->b)) &&
           TRY(cudssDataGet(s->handle, s->data, CUDSS_DATA_SCHUR_MATRIX, &s->complement,
                            sizeof(cudssMatrix_t), &written));
}

static bool report_cudss(const task *t, failure *why) {
    static const entrant cudss = {"cudss", peer_open, peer_analyze, peer_factor, NULL};
    peer_session s = {.t = t, .why = why};
    bool ok = !device_is_gpu() || (peer_begin(&s) && report_entrant(t, &cudss, &s, why));
    peer_end(&s);
    return ok;
}

#else

static bool report_cudss(const task *t, failure *why) {
    (void)t;
    (void)why;
    return true;
}

#endif

/* ---- A problem ---- */

typedef struct plain_session {
    const workload *w;
    caracal_solver *solver;
} plain_session;

static bool plain_factor(void *session) {
    const plain_session *s = session;
    return caracal_factor(s->solver, s->w->d_values) == CARACAL_OK;
}

/* This also finds the matrix's symmetry, and whether it is definite. */
static bool time_whole_matrix(task *t, failure *why) {
    const workload *w = t->w;
    plain_session s = {w, caracal_create(NULL)};
    caracal_matrix a = caracal_csr(w->a.rows, w->d_row_start, w->d_col, w->d_values);
    bool ok = caracal_analyze(s.solver, &a) == CARACAL_OK && plain_factor(&s);
    if (ok) {
        const char *found = caracal_get_text(s.solver, "factorization");
        t->factorization = strcmp(found, "lu") == 0    ? "lu"
                           : strcmp(found, "ldl") == 0 ? "ldl"
                                                       : "cholesky";
        t->plain_ms = median_ms(&stopwatch, plain_factor, &s);
    } else {
        failure_set(why, "%s", caracal_message(s.solver));
    }
    caracal_destroy(s.solver);
    return ok;
}

/* A scattered unknown lies anywhere in its share of the numbers, so that they form no lattice. */
static void choose_kept(task *t, bool is_scattered) {
    int n = t->w->a.rows;
    int share = n / t->count;
    t->layout = is_scattered ? "scattered" : "last";
    memset(t->is_kept, 0, (size_t)n * sizeof(int));
    for (int j = 0; j < t->count; j++) {
        int offset = (int)(((unsigned)j * 2654435761U >> 8) % (unsigned)share);
        t->kept[j] = is_scattered ? (int)((int64_t)j * n / t->count) + offset : n - t->count + j;
        t->is_kept[t->kept[j]] = 1;
    }
}

/* It goes on after a failure, and `why` tells of the last. */
static bool report_layouts(task *t, failure *why) {
    bool ok = true;
    for (int is_scattered = 0; is_scattered <= 1; is_scattered++) {
        choose_kept(t, is_scattered);
        if (!prepare_judge(t, why)) {
            return false;
        }
        ok &= report_caracal(t, why);
        ok &= report_cudss(t, why);
    }
    return ok;
}

static bool report_problem(const char *problem, failure *why) {
    workload w;
    if (!workload_load(problem, &w, why)) {
        return false;
    }
    int n = w.a.rows;
    task t = {.w = &w, .count = n / 4 < MOST_KEPT ? n / 4 + 1 : MOST_KEPT};
    t.kept = calloc(t.count, sizeof(int));
    t.is_kept = calloc(n, sizeof(int));
    t.x = calloc(n, sizeof(double));
    t.product = calloc(t.count, sizeof(double));
    t.d_s = device_alloc(complement_bytes(&t));
    bool has_memory = t.kept && t.is_kept && t.x && t.product && t.d_s;
    bool ok = false;
    if (!has_memory || w.a.is_complex) {
        failure_set(why, "%s", has_memory ? "its values are complex" : "out of memory");
    } else {
        ok = time_whole_matrix(&t, why) && report_layouts(&t, why);
    }
    free(t.kept);
    free(t.is_kept);
    free(t.x);
    free(t.product);
    device_free(t.d_s);
    workload_free(&w);
    return ok;
}

int main(int argc, char **argv) {
    const problem_table table = {"schur", usage, heading, report_problem};
    return problem_table_run(&table, argc, argv);
}
