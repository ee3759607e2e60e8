/* bindings/petsc, through PETSc's calls. Every rank makes the same checks and prints its results.
 * It runs on any number of ranks, and with real or complex values. */
#include "caracal_petsc.h"
#include "check.h"

#include <petscksp.h>

#include <string.h>

#define MUST(call) PetscCallAbort(PETSC_COMM_SELF, call)

#ifdef PETSC_USE_COMPLEX
#define TWIST PetscCMPLX(0.6, 0.8)
#else
#define TWIST 1.0
#endif

enum { SIDE = 8, N = SIDE * SIDE, MANY = 37 };

/* ---- Systems ---- */

/* Rank 0 has no rows if there are three ranks or more. The rest have whole lines of the grid. */
static PetscInt own_rows(void) {
    int rank = 0;
    int ranks = 0;
    MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
    MPI_Comm_size(PETSC_COMM_WORLD, &ranks);
    if (ranks >= 3) {
        rank--;
        ranks--;
    }
    return rank < 0 ? 0 : (SIDE * (rank + 1) / ranks - SIDE * rank / ranks) * SIDE;
}

static void assemble(Mat A) {
    MUST(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
    MUST(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
}

static Mat empty_matrix(MatType type, PetscInt block) {
    Mat A = NULL;
    MUST(MatCreate(PETSC_COMM_WORLD, &A));
    MUST(MatSetSizes(A, own_rows(), own_rows(), N, N));
    MUST(MatSetBlockSize(A, block));
    MUST(MatSetType(A, type));
    MUST(MatSetUp(A));
    MUST(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
    return A;
}

/* A five-point stencil, whose diagonal is the number of neighbours plus `shift`. */
static void fill(Mat A, PetscReal shift, PetscScalar below, PetscScalar above) {
    static const PetscInt strides[] = {1, SIDE};
    PetscInt first = 0;
    PetscInt end = 0;
    MUST(MatGetOwnershipRange(A, &first, &end));
    for (PetscInt i = first; i < end; i++) {
        PetscReal diagonal = shift;
        for (int axis = 0; axis < 2; axis++) {
            PetscInt place = i / strides[axis] % SIDE;
            if (place > 0) {
                MUST(MatSetValue(A, i, i - strides[axis], below, INSERT_VALUES));
                diagonal++;
            }
            if (place < SIDE - 1) {
                MUST(MatSetValue(A, i, i + strides[axis], above, INSERT_VALUES));
                diagonal++;
            }
        }
        MUST(MatSetValue(A, i, i, diagonal, INSERT_VALUES));
    }
    assemble(A);
}

static Mat grid(MatType type, PetscInt block, PetscReal shift, PetscScalar below,
                PetscScalar above) {
    Mat A = empty_matrix(type, block);
    fill(A, shift, below, above);
    return A;
}

static Mat unsymmetric(void) {
    return grid(MATAIJ, 1, 1, -1.25 * TWIST, -0.5);
}

/* Its rows sum to zero, so a b of ones has no solution. */
static Mat neumann(void) {
    return grid(MATAIJ, 1, 0, -1, -1);
}

/* ---- Solving ---- */

static void factor_again(Mat F, Mat A) {
    MatFactorType type = MAT_FACTOR_NONE;
    MUST(MatGetFactorType(F, &type));
    MUST((type == MAT_FACTOR_LU ? MatLUFactorNumeric : MatCholeskyFactorNumeric)(F, A, NULL));
}

static Mat factor(Mat A, MatFactorType type) {
    Mat F = NULL;
    MUST(MatGetFactor(A, MATSOLVERCARACAL, type, &F));
    if (type == MAT_FACTOR_LU) {
        MUST(MatLUFactorSymbolic(F, A, NULL, NULL, NULL));
    } else {
        MUST(MatCholeskyFactorSymbolic(F, A, NULL, NULL));
    }
    factor_again(F, A);
    return F;
}

/* Whether F solves with A, and with its transpose. */
static int inverts(Mat F, Mat A) {
    Vec v[3] = {NULL, NULL, NULL};
    int is_right = 1;
    MUST(MatCreateVecs(A, &v[0], &v[1]));
    MUST(VecDuplicate(v[0], &v[2]));
    MUST(VecSetRandom(v[0], NULL));
    for (int transposed = 0; transposed < 2; transposed++) {
        PetscReal error = 0;
        MUST((transposed ? MatMultTranspose : MatMult)(A, v[0], v[1]));
        MUST((transposed ? MatSolveTranspose : MatSolve)(F, v[1], v[2]));
        MUST(VecAXPY(v[2], -1, v[0]));
        MUST(VecNorm(v[2], NORM_2, &error));
        is_right &= error <= 1e-10;
    }
    for (int i = 0; i < 3; i++) {
        MUST(VecDestroy(&v[i]));
    }
    return is_right;
}

static KSP solver_for(Mat A, KSPType method, PCType type) {
    KSP ksp = NULL;
    PC pc = NULL;
    MUST(KSPCreate(PETSC_COMM_WORLD, &ksp));
    MUST(KSPSetOperators(ksp, A, A));
    MUST(KSPSetType(ksp, method));
    MUST(KSPGetPC(ksp, &pc));
    MUST(PCSetType(pc, type));
    MUST(PCFactorSetMatSolverType(pc, MATSOLVERCARACAL));
    return ksp;
}

static PC pc_of(KSP ksp) {
    PC pc = NULL;
    MUST(KSPGetPC(ksp, &pc));
    return pc;
}

static Mat factor_of(KSP ksp) {
    Mat F = NULL;
    MUST(PCFactorGetMatrix(pc_of(ksp), &F));
    return F;
}

typedef struct outcome {
    PetscErrorCode error;
    KSPConvergedReason reason;
    PCFailedReason cause;
    PetscReal size; /* of x */
} outcome;

/* Solves for a constant b. */
static outcome solve(KSP ksp, PetscReal load) {
    outcome o;
    Mat A = NULL;
    PC pc = NULL;
    Vec b = NULL;
    Vec x = NULL;
    MUST(KSPGetOperators(ksp, &A, NULL));
    MUST(MatCreateVecs(A, &x, &b));
    MUST(VecSet(b, 1));
    MUST(VecScale(b, load));
    o.error = KSPSolve(ksp, b, x);
    MUST(KSPGetConvergedReason(ksp, &o.reason));
    MUST(KSPGetPC(ksp, &pc));
    MUST(PCGetFailedReason(pc, &o.cause));
    MUST(VecNorm(x, NORM_1, &o.size));
    MUST(VecDestroy(&b));
    MUST(VecDestroy(&x));
    return o;
}

static int succeeds(KSP ksp) {
    outcome o = solve(ksp, 1);
    return !o.error && o.reason > 0 && o.cause == PC_NOERROR && !PetscIsInfOrNanReal(o.size);
}

static int fails_by(KSP ksp, PCFailedReason cause) {
    outcome o = solve(ksp, 1);
    return !o.error && o.reason == KSP_DIVERGED_PC_FAILED && o.cause == cause &&
           PetscIsInfOrNanReal(o.size);
}

/* Whether it solves for a b that has solutions even if the matrix is singular. */
static int solves_a_compatible_system(KSP ksp) {
    Mat A = NULL;
    Vec b = NULL;
    Vec x = NULL;
    KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
    PCFailedReason cause = PC_NOERROR;
    PetscReal error = 0;
    MUST(KSPGetOperators(ksp, &A, NULL));
    MUST(MatCreateVecs(A, &x, &b));
    MUST(VecSetRandom(x, NULL));
    MUST(MatMult(A, x, b));
    MUST(KSPSolve(ksp, b, x));
    MUST(KSPGetConvergedReason(ksp, &reason));
    MUST(PCGetFailedReason(pc_of(ksp), &cause));
    MUST(VecScale(b, -1));
    MUST(MatMultAdd(A, x, b, b));
    MUST(VecNorm(b, NORM_2, &error));
    MUST(VecDestroy(&b));
    MUST(VecDestroy(&x));
    return reason > 0 && cause == PC_NOERROR && error <= 1e-10;
}

/* Rank 0's result, which is the one that counts, on all ranks. */
static int has_result(Mat F, const char *name, const char *expected) {
    caracal_solver *s = NULL;
    MUST(MatCaracalGetSolver(F, &s));
    const char *text = caracal_get_text(s, name);
    int has = text && strcmp(text, expected) == 0;
    MPI_Bcast(&has, 1, MPI_INT, 0, PETSC_COMM_WORLD);
    return has;
}

/* An error is expected, and PETSc is to return it in silence. */
#define RAISES(code, call)                                                                         \
    (PetscPushErrorHandler(PetscReturnErrorHandler, NULL), raised((code), (call)))

static int raised(PetscErrorCode expected, PetscErrorCode error) {
    MUST(PetscPopErrorHandler());
    return error == expected;
}

/* ---- Matrices ---- */

/* Destroys both matrices. */
static int factors_as(Mat stored, MatFactorType type, Mat meant) {
    Mat F = factor(stored, type);
    int is_right = inverts(F, meant);
    MUST(MatDestroy(&F));
    MUST(MatDestroy(&stored));
    MUST(MatDestroy(&meant));
    return is_right;
}

static void lu_takes_aij_and_baij(void) {
    CHECK(factors_as(unsymmetric(), MAT_FACTOR_LU, unsymmetric()));
    CHECK(factors_as(grid(MATBAIJ, 2, 1, -1.25 * TWIST, -0.5), MAT_FACTOR_LU, unsymmetric()));
}

static void cholesky_reads_the_upper_triangle(void) {
    CHECK(factors_as(grid(MATAIJ, 1, 1, 9, -TWIST), MAT_FACTOR_CHOLESKY,
                     grid(MATAIJ, 1, 1, -TWIST, -TWIST)));
}

static void both_take_sbaij(void) {
    for (PetscInt block = 1; block <= 2; block++) {
        CHECK(factors_as(grid(MATSBAIJ, block, 1, -TWIST, -TWIST), MAT_FACTOR_CHOLESKY,
                         grid(MATAIJ, 1, 1, -TWIST, -TWIST)));
        CHECK(factors_as(grid(MATSBAIJ, block, 1, -TWIST, -TWIST), MAT_FACTOR_LU,
                         grid(MATAIJ, 1, 1, -TWIST, -TWIST)));
    }
}

static void takes_an_empty_matrix(void) {
    Mat A = NULL;
    MatFactorError error = MAT_FACTOR_OTHER;
    MUST(MatCreateAIJ(PETSC_COMM_WORLD, 0, 0, 0, 0, 0, NULL, 0, NULL, &A));
    assemble(A);
    Mat F = factor(A, MAT_FACTOR_LU);
    MUST(MatFactorGetError(F, &error));
    CHECK(error == MAT_FACTOR_NOERROR);
    MUST(MatDestroy(&F));
    MUST(MatDestroy(&A));
}

/* Its columns lie further apart than they are long. */
static Mat dense(PetscInt gap) {
    Mat X = NULL;
    MUST(MatCreate(PETSC_COMM_WORLD, &X));
    MUST(MatSetSizes(X, own_rows(), PETSC_DECIDE, N, MANY));
    MUST(MatSetType(X, MATDENSE));
    MUST(MatDenseSetLDA(X, own_rows() + gap));
    MUST(MatSetUp(X));
    assemble(X);
    return X;
}

/* The sum of the errors of op(A) X = B, column by column. */
static PetscReal residual_of(Mat A, int transposed, Mat X, Mat B) {
    PetscReal sum = 0;
    Vec r = NULL;
    MUST(MatCreateVecs(A, &r, NULL));
    for (PetscInt j = 0; j < MANY; j++) {
        Vec column = NULL;
        PetscReal error = 0;
        MUST(MatDenseGetColumnVecRead(X, j, &column));
        MUST((transposed ? MatMultTranspose : MatMult)(A, column, r));
        MUST(MatDenseRestoreColumnVecRead(X, j, &column));
        MUST(MatDenseGetColumnVecRead(B, j, &column));
        MUST(VecAXPY(r, -1, column));
        MUST(MatDenseRestoreColumnVecRead(B, j, &column));
        MUST(VecNorm(r, NORM_2, &error));
        sum += error;
    }
    MUST(VecDestroy(&r));
    return sum;
}

static void solves_many_right_hand_sides(void) {
    Mat A = unsymmetric();
    Mat F = factor(A, MAT_FACTOR_LU);
    Mat B = dense(3);
    Mat X = dense(5);
    MUST(MatSetRandom(B, NULL));
    MUST(MatMatSolve(F, B, X));
    CHECK(residual_of(A, 0, X, B) <= 1e-10);
    MUST(MatMatSolveTranspose(F, B, X));
    CHECK(residual_of(A, 1, X, B) <= 1e-10);
    MUST(MatDestroy(&X));
    MUST(MatDestroy(&B));
    MUST(MatDestroy(&F));
    MUST(MatDestroy(&A));
}

/* ---- The inertia ---- */

/* The grid's eigenvalues are sums of two of a path's. */
static int has_inertia_of_grid(Mat F, PetscReal shift) {
    PetscInt expected[3] = {0, 0, 0};
    PetscInt found[3] = {-1, -1, -1};
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j < SIDE; j++) {
            double value = shift + 4 - 2 * cos(PETSC_PI * i / SIDE) - 2 * cos(PETSC_PI * j / SIDE);
            expected[fabs(value) < 1e-9 ? 1 : value < 0 ? 0 : 2]++;
        }
    }
    MUST(MatGetInertia(F, &found[0], &found[1], &found[2]));
    MUST(MatGetInertia(F, NULL, NULL, NULL));
    return memcmp(found, expected, sizeof found) == 0;
}

/* Phases on the links of a grid that cancel around each cell leave its eigenvalues as they are. */
static void counts_eigenvalues(void) {
    static const PetscReal shifts[] = {1, -2.5, 0};
    for (int i = 0; i < 3; i++) {
        PetscScalar link = shifts[i] == 0 ? -1 : -TWIST;
        Mat A = grid(i == 1 ? MATSBAIJ : MATAIJ, 1, shifts[i], PetscConj(link), link);
        MUST(MatSetOption(A, MAT_HERMITIAN, PETSC_TRUE));
        Mat F = factor(A, MAT_FACTOR_CHOLESKY);
        CHECK(has_inertia_of_grid(F, shifts[i]));
        Mat full = grid(MATAIJ, 1, shifts[i], PetscConj(link), link);
        CHECK(shifts[i] == 0 || inverts(F, full));
        MUST(MatDestroy(&full));
        MUST(MatDestroy(&F));
        MUST(MatDestroy(&A));
    }
}

static void an_unknown_inertia_is_an_error(void) {
    Mat A = unsymmetric();
    Mat F = factor(A, MAT_FACTOR_LU);
    PetscInt negative = 0;
    CHECK(RAISES(PETSC_ERR_SUP, MatGetInertia(F, &negative, NULL, NULL)));
    MUST(MatDestroy(&F));
    MUST(MatDestroy(&A));
}

/* ---- The analysis and the options ---- */

static void reuses_the_analysis_until_the_pattern_changes(void) {
    Mat A = unsymmetric();
    Mat F = factor(A, MAT_FACTOR_LU);
    /* This applies from the next analysis, and so tells whether there was one. */
    caracal_solver *s = NULL;
    MUST(MatCaracalGetSolver(F, &s));
    CHECK(caracal_set(s, "ordering", "natural") == CARACAL_OK);
    fill(A, 2, 0.5, -1);
    factor_again(F, A);
    CHECK(inverts(F, A) && !has_result(F, "ordering", "natural"));
    /* Only the last rank sees this. */
    MUST(MatSetValue(A, N - 1, 0, 1, INSERT_VALUES));
    assemble(A);
    factor_again(F, A);
    CHECK(inverts(F, A) && has_result(F, "ordering", "natural"));

    MatInfo info;
    MUST(MatGetInfo(F, MAT_GLOBAL_SUM, &info));
    CHECK(info.nz_used > 5 * N && info.nz_used < N * N && info.fill_ratio_needed > 1);
    MUST(MatDestroy(&F));
    MUST(MatDestroy(&A));
}

static void options_follow_the_prefix(void) {
    Mat A = unsymmetric();
    MUST(PetscOptionsSetValue(NULL, "-inner_mat_caracal_ordering", "natural"));
    for (int has_prefix = 0; has_prefix < 2; has_prefix++) {
        KSP ksp = solver_for(A, KSPPREONLY, PCLU);
        MUST(KSPSetOptionsPrefix(ksp, has_prefix ? "inner_" : NULL));
        CHECK(succeeds(ksp));
        CHECK(has_result(factor_of(ksp), "ordering", "natural") == has_prefix);
        MUST(KSPDestroy(&ksp));
    }
    MUST(PetscOptionsClearValue(NULL, "-inner_mat_caracal_ordering"));
    MUST(MatDestroy(&A));
}

/* No solve meets this tolerance, so one succeeds only if it is not checked. */
static void switches_take_petscs_booleans(void) {
    static const char *const values[] = {NULL,   "true",  "YES", "1", "on",
                                         "auto", "false", "No",  "0", "off"};
    enum { FIRST_FALSE = 6 };
    Mat A = unsymmetric();
    MUST(PetscOptionsSetValue(NULL, "-mat_caracal_tolerance", "1e-30"));
    for (size_t i = 0; i < sizeof values / sizeof *values; i++) {
        MUST(PetscOptionsSetValue(NULL, "-mat_caracal_check", values[i]));
        MUST(PetscOptionsSetValue(NULL, "-mat_caracal_matching", values[i]));
        KSP ksp = solver_for(A, KSPPREONLY, PCLU);
        CHECK(succeeds(ksp) == (i >= FIRST_FALSE));
        MUST(KSPDestroy(&ksp));
    }
    MUST(PetscOptionsSetValue(NULL, "-mat_caracal_check", "perhaps"));
    KSP ksp = solver_for(A, KSPPREONLY, PCLU);
    CHECK(RAISES(PETSC_ERR_ARG_WRONG, KSPSetUp(ksp)));
    MUST(KSPDestroy(&ksp));
    MUST(PetscOptionsClearValue(NULL, "-mat_caracal_matching"));
    MUST(PetscOptionsClearValue(NULL, "-mat_caracal_check"));
    MUST(PetscOptionsClearValue(NULL, "-mat_caracal_tolerance"));
    MUST(MatDestroy(&A));
}

static void factoring_in_place_is_refused(void) {
    Mat A = unsymmetric();
    for (int i = 0; i < 2; i++) {
        KSP ksp = solver_for(A, KSPPREONLY, i ? PCCHOLESKY : PCLU);
        MUST(PCFactorSetUseInPlace(pc_of(ksp), PETSC_TRUE));
        CHECK(RAISES(PETSC_ERR_SUP, KSPSetUp(ksp)));
        MUST(KSPDestroy(&ksp));
    }
    MUST(MatDestroy(&A));
}

static void misuse_is_an_error(void) {
    Mat A = unsymmetric();
    Mat F = NULL;
    caracal_solver *s = NULL;
    CHECK(RAISES(PETSC_ERR_ARG_WRONG, MatCaracalGetSolver(A, &s)));
    MUST(MatGetFactor(A, MATSOLVERCARACAL, MAT_FACTOR_LU, &F));
    MUST(PetscOptionsSetValue(NULL, "-mat_caracal_ordering", "best"));
    CHECK(RAISES(PETSC_ERR_ARG_WRONG, MatLUFactorSymbolic(F, A, NULL, NULL, NULL)));
    MUST(PetscOptionsClearValue(NULL, "-mat_caracal_ordering"));
    /* This matrix has no symmetry. */
    MUST(PetscOptionsSetValue(NULL, "-mat_caracal_factorization", "ldl"));
    MUST(MatLUFactorSymbolic(F, A, NULL, NULL, NULL));
    CHECK(RAISES(PETSC_ERR_LIB, MatLUFactorNumeric(F, A, NULL)));
    MUST(PetscOptionsClearValue(NULL, "-mat_caracal_factorization"));
    MUST(MatDestroy(&F));
    MUST(MatDestroy(&A));

    MUST(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, PETSC_DECIDE, 4, 5, 0, NULL, 0, NULL, &A));
    assemble(A);
    CHECK(RAISES(PETSC_ERR_SUP, MatGetFactor(A, MATSOLVERCARACAL, MAT_FACTOR_LU, &F)));
    MUST(MatDestroy(&A));
}

/* ---- Failures ---- */

static void new_values_cure_a_failed_factorization(void) {
    Mat A = unsymmetric();
    KSP ksp = solver_for(A, KSPPREONLY, PCLU);
    PetscInt row = N - 2;
    PetscReal pivot = 1;
    MUST(MatSetOption(A, MAT_KEEP_NONZERO_PATTERN, PETSC_TRUE));
    MUST(MatZeroRowsColumns(A, 1, &row, 0, NULL, NULL));
    CHECK(fails_by(ksp, PC_FACTOR_NUMERIC_ZEROPIVOT));
    MUST(MatFactorGetErrorZeroPivot(factor_of(ksp), &pivot, &row));
    CHECK(row == N - 2 && pivot == 0);
    fill(A, NAN, -1, -2);
    CHECK(fails_by(ksp, PC_FACTOR_NUMERIC_ZEROPIVOT));
    fill(A, 3, -1, -2);
    CHECK(succeeds(ksp));
    MUST(KSPDestroy(&ksp));
    MUST(MatDestroy(&A));
}

static void a_singular_pattern_has_its_own_reason(void) {
    Mat A = empty_matrix(MATAIJ, 1);
    MUST(MatSetValue(A, 0, 0, 1, INSERT_VALUES));
    assemble(A);
    KSP ksp = solver_for(A, KSPPREONLY, PCLU);
    CHECK(fails_by(ksp, PC_FACTOR_STRUCT_ZEROPIVOT));
    fill(A, 3, -1, -2);
    CHECK(succeeds(ksp));
    MUST(KSPDestroy(&ksp));
    MUST(MatDestroy(&A));
}

/* Each option makes a system fail that is solved without it. */
static void check_failure_under(const char *option, const char *value, PCFailedReason cause) {
    Mat A = grid(MATAIJ, 1, -2.3, -0.7, -0.7);
    MUST(MatSetOption(A, MAT_HERMITIAN, PETSC_TRUE));
    KSP ksp = solver_for(A, KSPPREONLY, PCCHOLESKY);
    CHECK(succeeds(ksp));
    MUST(KSPDestroy(&ksp));
    MUST(PetscOptionsSetValue(NULL, option, value));
    ksp = solver_for(A, KSPPREONLY, PCCHOLESKY);
    CHECK(fails_by(ksp, cause));
    MUST(PetscOptionsClearValue(NULL, option));
    MUST(KSPDestroy(&ksp));
    MUST(MatDestroy(&A));
}

static void other_statuses_are_reasons_too(void) {
    check_failure_under("-mat_caracal_memory_limit", "1K", PC_FACTOR_OUTMEMORY);
    check_failure_under("-mat_caracal_factorization", "cholesky", PC_FACTOR_NUMERIC_ZEROPIVOT);
    check_failure_under("-mat_caracal_tolerance", "1e-30", PC_FACTOR_NUMERIC_ZEROPIVOT);
}

static void a_failed_solve_reaches_the_ksp(void) {
    for (int i = 0; i < 4; i++) {
        Mat A = neumann();
        KSP ksp = solver_for(A, i % 2 ? KSPGMRES : KSPPREONLY, i / 2 ? PCCHOLESKY : PCLU);
        CHECK(solve(ksp, 0).reason > 0);
        CHECK(fails_by(ksp, PC_FACTOR_NUMERIC_ZEROPIVOT));
        fill(A, 1, -1, -1);
        MUST(KSPSetOperators(ksp, A, A));
        CHECK(succeeds(ksp));
        MUST(KSPDestroy(&ksp));
        MUST(MatDestroy(&A));
    }
}

static void a_failed_solve_does_not_affect_the_next(void) {
    Mat A = neumann();
    for (int i = 0; i < 4; i++) {
        KSP ksp = solver_for(A, i % 2 ? KSPGMRES : KSPPREONLY, i / 2 ? PCCHOLESKY : PCLU);
        CHECK(fails_by(ksp, PC_FACTOR_NUMERIC_ZEROPIVOT));
        CHECK(fails_by(ksp, PC_FACTOR_NUMERIC_ZEROPIVOT));
        CHECK(solves_a_compatible_system(ksp));
        CHECK(solve(ksp, NAN).reason < 0);
        CHECK(solves_a_compatible_system(ksp));
        MUST(KSPDestroy(&ksp));
    }
    MUST(MatDestroy(&A));
}

static void a_failed_factorization_outlasts_a_failed_solve(void) {
    Mat A = neumann();
    KSP ksp = solver_for(A, KSPPREONLY, PCLU);
    CHECK(fails_by(ksp, PC_FACTOR_NUMERIC_ZEROPIVOT));
    fill(A, NAN, -1, -1);
    for (int attempt = 0; attempt < 2; attempt++) {
        CHECK(solve(ksp, 0).reason == KSP_DIVERGED_PC_FAILED);
    }
    MUST(KSPDestroy(&ksp));
    MUST(MatDestroy(&A));
}

static void a_nan_does_not_disable_an_outer_pc(void) {
    Mat A = unsymmetric();
    KSP ksp = solver_for(A, KSPGMRES, PCREDUNDANT);
    KSP inner = NULL;
    MUST(PCRedundantGetKSP(pc_of(ksp), &inner));
    MUST(PCFactorSetMatSolverType(pc_of(inner), MATSOLVERCARACAL));
    CHECK(solve(ksp, NAN).reason < 0);
    CHECK(solves_a_compatible_system(ksp));
    CHECK(has_result(factor_of(inner), "status", "ok"));
    MUST(KSPDestroy(&ksp));
    MUST(MatDestroy(&A));
}

/* Only the first column has no solution, and later sweeps must not hide that. */
static void one_failed_column_fails_them_all(void) {
    Mat A = neumann();
    Mat B = dense(0);
    Mat X = dense(0);
    MUST(MatSetValue(B, 0, 0, 1, INSERT_VALUES));
    assemble(B);
    KSP ksp = solver_for(A, KSPPREONLY, PCLU);
    KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
    for (int attempt = 0; attempt < 2; attempt++) {
        MUST(MatZeroEntries(X));
        MUST(PetscPushErrorHandler(PetscReturnErrorHandler, NULL));
        /* PETSc 3.18 raises this error after any PC has failed, as it cannot mark a dense X. */
        int is_raised = raised(PETSC_ERR_SUP, KSPMatSolve(ksp, B, X));
        MUST(KSPGetConvergedReason(ksp, &reason));
        CHECK(is_raised || reason == KSP_DIVERGED_PC_FAILED);
        CHECK(PetscIsInfOrNanReal(residual_of(A, 0, X, B)));
    }
    MUST(MatSetValue(B, 1, 0, -1, INSERT_VALUES));
    assemble(B);
    MUST(KSPMatSolve(ksp, B, X));
    MUST(KSPGetConvergedReason(ksp, &reason));
    CHECK(reason > 0 && residual_of(A, 0, X, B) <= 1e-10);
    MUST(KSPDestroy(&ksp));
    MUST(MatDestroy(&X));
    MUST(MatDestroy(&B));
    MUST(MatDestroy(&A));
}

static void a_failed_solve_without_a_pc_is_an_error(void) {
    Mat A = neumann();
    Vec b = NULL;
    Vec x = NULL;
    MUST(MatCreateVecs(A, &x, &b));
    MUST(VecSet(b, 1));
    Mat F = factor(A, MAT_FACTOR_LU);
    CHECK(RAISES(PETSC_ERR_MAT_LU_ZRPVT, MatSolve(F, b, x)));
    PetscReal size = 1;
    MUST(VecSet(b, 0));
    MUST(MatSolve(F, b, x));
    MUST(VecNorm(x, NORM_1, &size));
    CHECK(size == 0);
    MUST(VecSet(b, 1));
    MUST(MatDestroy(&F));

    /* This factor outlives its PC. */
    KSP ksp = solver_for(A, KSPPREONLY, PCCHOLESKY);
    MUST(KSPSetUp(ksp));
    F = factor_of(ksp);
    MUST(PetscObjectReference((PetscObject)F));
    MUST(KSPDestroy(&ksp));
    CHECK(RAISES(PETSC_ERR_MAT_CH_ZRPVT, MatSolve(F, b, x)));
    MUST(MatDestroy(&F));
    MUST(VecDestroy(&x));
    MUST(VecDestroy(&b));
    MUST(MatDestroy(&A));
}

static void failures_are_errors_on_request(void) {
    Mat A = unsymmetric();
    Mat F = factor(A, MAT_FACTOR_LU);
    MUST(MatSetErrorIfFailure(A, PETSC_TRUE));
    MUST(MatZeroEntries(A));
    CHECK(RAISES(PETSC_ERR_MAT_LU_ZRPVT, MatLUFactorNumeric(F, A, NULL)));
    MUST(MatDestroy(&F));
    MUST(MatDestroy(&A));
}

/* Registering wraps the setup of every PCLU, whichever solver it has. */
static void petscs_own_failures_stay_reasons(void) {
    /* PETSc 3.18 leaks a matrix when it fails in place, even without Caracal. */
    int ways = PETSC_VERSION_GE(3, 26, 0) ? 2 : 1;
    for (int is_in_place = 0; is_in_place < ways; is_in_place++) {
        Mat A = NULL;
        PC pc = NULL;
        PCFailedReason cause = PC_NOERROR;
        MUST(MatCreateSeqAIJ(PETSC_COMM_SELF, 1, 1, 1, NULL, &A));
        MUST(MatSetValue(A, 0, 0, 0, INSERT_VALUES));
        assemble(A);
        MUST(PCCreate(PETSC_COMM_SELF, &pc));
        MUST(PCSetType(pc, PCLU));
        MUST(PCFactorSetUseInPlace(pc, (PetscBool)is_in_place));
        MUST(PCSetOperators(pc, A, A));
        MUST(PCSetUp(pc));
        MUST(PCGetFailedReason(pc, &cause));
        CHECK(cause == PC_FACTOR_NUMERIC_ZEROPIVOT);
        MUST(PCDestroy(&pc));
        MUST(MatDestroy(&A));
    }
}

int main(int argc, char **argv) {
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    /* A second call must do no harm, since -dll_append may have made the first. */
    MUST(MatCaracalRegister());
    MUST(MatCaracalRegister());
    RUN(lu_takes_aij_and_baij);
    RUN(cholesky_reads_the_upper_triangle);
    RUN(both_take_sbaij);
    RUN(takes_an_empty_matrix);
    RUN(solves_many_right_hand_sides);
    RUN(counts_eigenvalues);
    RUN(an_unknown_inertia_is_an_error);
    RUN(reuses_the_analysis_until_the_pattern_changes);
    RUN(options_follow_the_prefix);
    RUN(switches_take_petscs_booleans);
    RUN(factoring_in_place_is_refused);
    RUN(misuse_is_an_error);
    RUN(new_values_cure_a_failed_factorization);
    RUN(a_singular_pattern_has_its_own_reason);
    RUN(other_statuses_are_reasons_too);
    RUN(a_failed_solve_reaches_the_ksp);
    RUN(a_failed_solve_does_not_affect_the_next);
    RUN(a_failed_factorization_outlasts_a_failed_solve);
    RUN(a_nan_does_not_disable_an_outer_pc);
    RUN(one_failed_column_fails_them_all);
    RUN(a_failed_solve_without_a_pc_is_an_error);
    RUN(failures_are_errors_on_request);
    RUN(petscs_own_failures_stay_reasons);
    PetscCall(PetscFinalize());
    return check_exit_code();
}
