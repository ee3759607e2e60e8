/* The SUNLinearSolver's layouts, changes of pattern and failures. test_sundials.sh builds this. */
#include "check.h"
#include "sunlinsol_caracal.h"

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>
#include <sunmatrix/sunmatrix_dense.h>

#include <math.h>
#include <string.h>

enum { N = 3 };

static SUNContext context;

typedef struct fixture {
    SUNMatrix A;
    N_Vector x;
    N_Vector b;
    SUNLinearSolver S;
} fixture;

static const double unsymmetric[N][N] = {{4, 1, 0}, {2, 3, 1}, {0, 5, 7}};

/* The matrix has more room than entries. */
static fixture open_fixture(int n, int sparse_type) {
    fixture f;
    f.A = SUNSparseMatrix(n, n, 3 * n, sparse_type, context);
    f.x = N_VNew_Serial(n, context);
    f.b = N_VNew_Serial(n, context);
    f.S = SUNLinSol_Caracal(f.x, f.A, context);
    CHECK(SUNLinSolInitialize(f.S) == 0);
    return f;
}

static void close_fixture(const fixture *f) {
    CHECK(SUNLinSolFree(f->S) == 0);
    SUNMatDestroy(f->A);
    N_VDestroy(f->x);
    N_VDestroy(f->b);
}

/* Zeros are left out of the pattern. */
static void store(SUNMatrix A, const double dense[N][N]) {
    sunindextype entries = 0;
    for (int outer = 0; outer < N; outer++) {
        for (int inner = 0; inner < N; inner++) {
            double value =
                SM_SPARSETYPE_S(A) == CSR_MAT ? dense[outer][inner] : dense[inner][outer];
            if (value != 0) {
                SM_INDEXVALS_S(A)[entries] = inner;
                SM_DATA_S(A)[entries++] = value;
            }
        }
        SM_INDEXPTRS_S(A)[outer + 1] = entries;
    }
}

/* Sets up for the fixture's matrix, and recovers x = (1, 2, 3) from SUNDIALS's own product. */
static int solves(const fixture *f) {
    for (int i = 0; i < N; i++) {
        NV_Ith_S(f->x, i) = i + 1;
    }
    SUNMatMatvec(f->A, f->x, f->b);
    N_VConst(0, f->x);
    int right = SUNLinSolSetup(f->S, f->A) == 0 && SUNLinSolSolve(f->S, f->A, f->x, f->b, 0) == 0;
    for (int i = 0; i < N; i++) {
        right = right && fabs(NV_Ith_S(f->x, i) - (i + 1)) <= 1e-12;
    }
    return right && SUNLinSolLastFlag(f->S) == 0;
}

static void solves_csr_and_csc(void) {
    static const int sparse_types[] = {CSR_MAT, CSC_MAT};
    for (int t = 0; t < 2; t++) {
        fixture f = open_fixture(N, sparse_types[t]);
        CHECK(SUNLinSolGetType(f.S) == SUNLINEARSOLVER_DIRECT);
        store(f.A, unsymmetric);
        CHECK(solves(&f));
        close_fixture(&f);
    }
}

/* The option "ordering" applies from the next analysis, so the result tells if there was one. */
static int ordering_is(const fixture *f, const char *name) {
    return strcmp(caracal_get_text(SUNLinSol_CaracalGetSolver(f->S), "ordering"), name) == 0;
}

static void analyzes_only_when_the_pattern_changes(void) {
    static const double no_diagonal[N][N] = {{0, 2, 0}, {0, 0, 3}, {4, 0, 0}};
    static const double new_values[N][N] = {{0, 5, 0}, {0, 0, 1}, {7, 0, 0}};
    fixture f = open_fixture(N, CSR_MAT);
    caracal_set(SUNLinSol_CaracalGetSolver(f.S), "ordering", "amd");
    store(f.A, no_diagonal);
    CHECK(solves(&f) && ordering_is(&f, "amd"));

    caracal_set(SUNLinSol_CaracalGetSolver(f.S), "ordering", "natural");
    store(f.A, new_values);
    CHECK(solves(&f) && ordering_is(&f, "amd"));

    CHECK(SUNMatScaleAddI(-0.5, f.A) == 0);
    CHECK(solves(&f) && ordering_is(&f, "natural"));
    close_fixture(&f);
}

static void notices_new_indices_and_a_new_layout(void) {
    static const double forward[N][N] = {{0, 2, 0}, {0, 0, 3}, {4, 0, 0}};
    static const double backward[N][N] = {{0, 0, 2}, {3, 0, 0}, {0, 4, 0}};
    fixture f = open_fixture(N, CSR_MAT);
    store(f.A, forward);
    CHECK(solves(&f));
    store(f.A, backward); /* has the same offsets */
    CHECK(solves(&f));

    SUNMatDestroy(f.A);
    f.A = SUNSparseMatrix(N, N, N, CSC_MAT, context);
    store(f.A, forward); /* has the same offsets and indices */
    CHECK(solves(&f));
    close_fixture(&f);
}

/* The first flag that is not success. Some singular matrices show only in the solve. */
static int first_failure(const fixture *f) {
    int flag = SUNLinSolSetup(f->S, f->A);
    if (flag == 0) {
        flag = SUNLinSolSolve(f->S, f->A, f->x, f->b, 0);
    }
    CHECK(SUNLinSolLastFlag(f->S) == flag);
    return flag;
}

static void bad_matrices_fail_recoverably(void) {
    static const struct {
        double dense[N][N];
        int flag;
    } cases[] = {{{{1, 2, 0}, {2, 4, 0}, {0, 0, 1}}, SUNLS_LUFACT_FAIL},
                 {{{1, 0, 2}, {0, 0, 0}, {3, 0, 4}}, SUNLS_LUFACT_FAIL},
                 {{{0, 0, 0}, {0, 0, 0}, {0, 0, 0}}, SUNLS_LUFACT_FAIL},
                 {{{4, 1, 0}, {2, NAN, 1}, {0, 5, 2}}, SUNLS_PACKAGE_FAIL_REC},
                 {{{.1, .2, .3}, {.4, .5, .6}, {.7, .8, .9}}, SUNLS_PACKAGE_FAIL_REC}};
    fixture f = open_fixture(N, CSC_MAT);
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        store(f.A, cases[k].dense);
        N_VConst(0, f.b);
        NV_Ith_S(f.b, 0) = 1;
        CHECK(first_failure(&f) == cases[k].flag);
        store(f.A, unsymmetric);
        CHECK(solves(&f));
    }
    close_fixture(&f);
}

static int decay(sunrealtype time, N_Vector y, N_Vector rate, void *A) {
    (void)time;
    int flag = SUNMatMatvec((SUNMatrix)A, y, rate);
    N_VScale(-1, rate, rate);
    return flag;
}

static int decay_jacobian(sunrealtype time, N_Vector y, N_Vector rate, SUNMatrix J, void *A,
                          N_Vector work1, N_Vector work2, N_Vector work3) {
    (void)time, (void)y, (void)rate, (void)work1, (void)work2, (void)work3;
    return SUNMatZero(J) || SUNMatCopy((SUNMatrix)A, J) || SUNMatScaleAdd(-2, J, (SUNMatrix)A);
}

/* CVODE's flag for y' = -A y, and its count of steps that failed in Newton's method. */
static int integrate(const char *option, const char *value, long *failed_steps) {
    static const double A[N][N] = {{4.1, 1.3, 0}, {2.7, 3.9, 1.1}, {0, 0.7, 2.3}};
    fixture f = open_fixture(N, CSR_MAT);
    SUNMatrix system = SUNMatClone(f.A);
    store(system, A);
    N_VConst(1, f.x);
    CHECK(caracal_set(SUNLinSol_CaracalGetSolver(f.S), option, value) == CARACAL_OK);

    void *cvode = CVodeCreate(CV_BDF, context);
    CHECK(CVodeInit(cvode, decay, 0, f.x) == 0 && CVodeSStolerances(cvode, 1e-6, 1e-9) == 0);
    CHECK(CVodeSetLinearSolver(cvode, f.S, f.A) == 0 && CVodeSetJacFn(cvode, decay_jacobian) == 0);
    CVodeSetUserData(cvode, system);
    sunrealtype time = 0;
    int flag = CVode(cvode, 1, f.x, &time, CV_NORMAL);
    CVodeGetNumNonlinSolvConvFails(cvode, failed_steps);
    CVodeFree(&cvode);
    SUNMatDestroy(system);
    close_fixture(&f);
    return flag;
}

static void cvode_rejects_steps_with_inaccurate_solves(void) {
    long failed_steps = -1;
    CHECK(integrate("tolerance", "1e-14", &failed_steps) == CV_SUCCESS && failed_steps == 0);
    int flag = integrate("tolerance", "1e-300", &failed_steps);
    CHECK(flag != CV_LSOLVE_FAIL && failed_steps > 0);
}

/* This test is built without CUDA. */
static void cvode_stops_at_other_failures(void) {
    long failed_steps = 0;
    CHECK(integrate("backend", "gpu", &failed_steps) == CV_LSETUP_FAIL);
}

static void refuses_what_does_not_fit(void) {
    fixture f = open_fixture(N, CSR_MAT);
    SUNMatrix others[] = {SUNDenseMatrix(N, N, context),
                          SUNSparseMatrix(N, N + 1, N, CSR_MAT, context),
                          SUNSparseMatrix(N + 1, N + 1, N, CSR_MAT, context)};
    CHECK(SUNLinSolSolve(f.S, f.A, f.x, f.b, 0) < 0);
    for (size_t k = 0; k < sizeof others / sizeof(SUNMatrix); k++) {
        CHECK(!SUNLinSol_Caracal(f.x, others[k], context));
        CHECK(SUNLinSolSetup(f.S, others[k]) < 0);
        SUNMatDestroy(others[k]);
    }
    store(f.A, unsymmetric);
    SM_INDEXVALS_S(f.A)[1] = N;
    CHECK(SUNLinSolSetup(f.S, f.A) < 0);
    store(f.A, unsymmetric);
    SM_INDEXPTRS_S(f.A)[N] = SM_NNZ_S(f.A) + 1;
    CHECK(SUNLinSolSetup(f.S, f.A) < 0);
    close_fixture(&f);
}

int main(void) {
    if (SUNContext_Create(0, &context) != 0) {
        return 1;
    }
    RUN(solves_csr_and_csc);
    RUN(analyzes_only_when_the_pattern_changes);
    RUN(notices_new_indices_and_a_new_layout);
    RUN(bad_matrices_fail_recoverably);
    RUN(cvode_rejects_steps_with_inaccurate_solves);
    RUN(cvode_stops_at_other_failures);
    RUN(refuses_what_does_not_fit);
    SUNContext_Free(&context);
    return check_exit_code();
}
