/* The operations of a SUNLinearSolver, in Caracal's calls. This file may hold the implementation
 * too, so its names keep clear of the prefix crl_. */
#include "sunlinsol_caracal.h"

#include <stdlib.h>
#include <string.h>

#if defined(SUNDIALS_DOUBLE_PRECISION)
enum { VALUE_TYPE = CARACAL_DOUBLE };
#elif defined(SUNDIALS_SINGLE_PRECISION)
enum { VALUE_TYPE = CARACAL_FLOAT };
#else
#error "Caracal needs a SUNDIALS in single or double precision"
#endif

/* SUNDIALS 7 renamed the failures that end an integration. */
#if SUNDIALS_VERSION_MAJOR >= 7
enum {
    BAD_INPUT = SUN_ERR_ARG_INCOMPATIBLE,
    NO_MEMORY = SUN_ERR_MEM_FAIL,
    SOLVER_FAILED = SUN_ERR_EXT_FAIL
};
#else
enum {
    BAD_INPUT = SUNLS_ILL_INPUT,
    NO_MEMORY = SUNLS_MEM_FAIL,
    SOLVER_FAILED = SUNLS_PACKAGE_FAIL_UNREC
};
#endif

typedef struct solver_content {
    caracal_solver *solver;
    sunindextype n;
    int sparse_type;       /* of the analyzed pattern: CSR_MAT or CSC_MAT */
    sunindextype *pattern; /* its n + 1 offsets, then its indices; NULL without an analysis */
    int last_flag;
} solver_content;

static solver_content *content_of(SUNLinearSolver S) {
    return (solver_content *)S->content;
}

/* A positive flag lets the integrator try again, as with a smaller step. SUNLS_RES_REDUCED would
 * seem to fit an inaccurate x, but integrators may take that for success. */
static int flag_for(caracal_status status) {
    switch (status) {
    case CARACAL_OK:
        return 0;
    case CARACAL_SINGULAR:
    case CARACAL_STRUCTURALLY_SINGULAR:
        return SUNLS_LUFACT_FAIL;
    case CARACAL_INACCURATE:
    case CARACAL_ILL_CONDITIONED:
    case CARACAL_NOT_FINITE:
        return SUNLS_PACKAGE_FAIL_REC;
    case CARACAL_INVALID_INPUT:
        return BAD_INPUT;
    case CARACAL_OUT_OF_MEMORY:
        return NO_MEMORY;
    default:
        return SOLVER_FAILED;
    }
}

/* ---- Matrices and vectors ---- */

static int is_host_vector(N_Vector v) {
    N_Vector_ID id = N_VGetVectorID(v);
    return id == SUNDIALS_NVEC_SERIAL || id == SUNDIALS_NVEC_OPENMP || id == SUNDIALS_NVEC_PTHREADS;
}

static int is_sparse_of_order(SUNMatrix A, sunindextype n) {
    return A && SUNMatGetID(A) == SUNMATRIX_SPARSE && SM_ROWS_S(A) == n && SM_COLUMNS_S(A) == n;
}

/* SM_NNZ_S is only the room for them. */
static sunindextype entries_of(SUNMatrix A) {
    return SM_INDEXPTRS_S(A)[SM_NP_S(A)];
}

static caracal_matrix view_of_matrix(SUNMatrix A) {
    caracal_matrix view;
    memset(&view, 0, sizeof view);
    view.rows = SM_ROWS_S(A);
    view.cols = SM_COLUMNS_S(A);
    view.start = SM_INDEXPTRS_S(A);
    if (SM_SPARSETYPE_S(A) == CSR_MAT) {
        view.format = CARACAL_CSR;
        view.col = SM_INDEXVALS_S(A);
    } else {
        view.format = CARACAL_CSC;
        view.row = SM_INDEXVALS_S(A);
    }
    view.values = SM_DATA_S(A);
    view.type = VALUE_TYPE;
    view.start_type = sizeof(sunindextype) == sizeof(int64_t) ? CARACAL_INT64 : CARACAL_INT32;
    view.index_type = view.start_type;
    return view;
}

static caracal_dense view_of_vector(N_Vector v) {
    return caracal_columns(VALUE_TYPE, N_VGetLength(v), 1, N_VGetArrayPointer(v));
}

/* ---- Setting up ---- */

static size_t index_bytes(sunindextype count) {
    return (size_t)count * sizeof(sunindextype);
}

/* A pattern can change at any setup: SUNMatScaleAddI, for one, adds missing diagonal entries. */
static int is_analyzed(const solver_content *c, SUNMatrix A) {
    return c->pattern && c->sparse_type == SM_SPARSETYPE_S(A) &&
           memcmp(c->pattern, SM_INDEXPTRS_S(A), index_bytes(c->n + 1)) == 0 &&
           memcmp(c->pattern + c->n + 1, SM_INDEXVALS_S(A), index_bytes(entries_of(A))) == 0;
}

static caracal_status analyze(solver_content *c, SUNMatrix A) {
    free(c->pattern);
    c->pattern = NULL;
    caracal_matrix view = view_of_matrix(A);
    caracal_status status = caracal_analyze(c->solver, &view);
    if (status != CARACAL_OK) {
        return status;
    }
    c->pattern = (sunindextype *)malloc(index_bytes(c->n + 1) + index_bytes(entries_of(A)));
    if (!c->pattern) {
        return CARACAL_OUT_OF_MEMORY;
    }
    c->sparse_type = SM_SPARSETYPE_S(A);
    memcpy(c->pattern, SM_INDEXPTRS_S(A), index_bytes(c->n + 1));
    memcpy(c->pattern + c->n + 1, SM_INDEXVALS_S(A), index_bytes(entries_of(A)));
    return CARACAL_OK;
}

static caracal_status factor(solver_content *c, SUNMatrix A) {
    if (!is_sparse_of_order(A, c->n) || entries_of(A) > SM_NNZ_S(A)) {
        return CARACAL_INVALID_INPUT;
    }
    caracal_set(c->solver, "asynchronous", "off"); /* SUNDIALS needs each verdict at once */
    caracal_status status = is_analyzed(c, A) ? CARACAL_OK : analyze(c, A);
    if (status != CARACAL_OK) {
        return status;
    }
    caracal_dense values = caracal_columns(VALUE_TYPE, entries_of(A), 1, SM_DATA_S(A));
    return caracal_factor_view(c->solver, &values);
}

/* ---- The operations ---- */

static SUNLinearSolver_Type get_type(SUNLinearSolver S) {
    (void)S;
    return SUNLINEARSOLVER_DIRECT;
}

static int setup(SUNLinearSolver S, SUNMatrix A) {
    solver_content *c = content_of(S);
    c->last_flag = flag_for(factor(c, A));
    return c->last_flag;
}

static int solve(SUNLinearSolver S, SUNMatrix A, N_Vector x, N_Vector b, sunrealtype tolerance) {
    (void)A;
    (void)tolerance;
    solver_content *c = content_of(S);
    caracal_dense B = view_of_vector(b);
    caracal_dense X = view_of_vector(x);
    c->last_flag = flag_for(caracal_solve_view(c->solver, CARACAL_PLAIN, &B, &X));
    return c->last_flag;
}

static sunindextype get_last_flag(SUNLinearSolver S) {
    return content_of(S)->last_flag;
}

static int destroy(SUNLinearSolver S) {
    solver_content *c = content_of(S);
    if (c) {
        caracal_destroy(c->solver);
        free(c->pattern);
        free(c);
    }
    SUNLinSolFreeEmpty(S);
    return 0;
}

SUNLinearSolver SUNLinSol_Caracal(N_Vector y, SUNMatrix A, SUNContext context) {
    if (!y || !is_host_vector(y) || !is_sparse_of_order(A, N_VGetLength(y))) {
        return NULL;
    }
    SUNLinearSolver S = SUNLinSolNewEmpty(context);
    if (!S) {
        return NULL;
    }
    S->ops->gettype = get_type;
    S->ops->setup = setup;
    S->ops->solve = solve;
    S->ops->lastflag = get_last_flag;
    S->ops->free = destroy;

    solver_content *c = (solver_content *)calloc(1, sizeof *c);
    S->content = c;
    if (c) {
        caracal_options options = caracal_defaults();
        options.memory = CARACAL_MEMORY_HOST;
        c->solver = caracal_create(&options);
        c->n = N_VGetLength(y);
    }
    if (!c || !c->solver) {
        destroy(S);
        return NULL;
    }
    return S;
}

caracal_solver *SUNLinSol_CaracalGetSolver(SUNLinearSolver S) {
    return content_of(S)->solver;
}
