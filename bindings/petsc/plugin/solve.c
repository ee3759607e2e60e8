/* Solves with PETSc's vectors and dense matrices. Views named B and X hold this rank's rows. */
#include "plugin.h"

enum { COLUMNS_IN_ONE_SWEEP = 32 };

static PetscScalar *column_of(const caracal_dense *view, int64_t j) {
    return view->rows > 0 ? (PetscScalar *)view->values + j * view->col_stride : NULL;
}

static PetscErrorCode call_solve(const factor_data *f, int op, const caracal_dense *B,
                                 const caracal_dense *X, caracal_status *status) {
    if (calls_caracal(f)) {
        caracal_set(f->solver, "asynchronous", "off");
        PetscCall(PetscFPTrapPush(PETSC_FP_TRAP_OFF));
        *status = caracal_solve_view(f->solver, op, B, X);
        PetscCall(PetscFPTrapPop());
    }
    return PETSC_SUCCESS;
}

/* Rank 0 holds only as many columns as one sweep takes. It alone gets the status. */
static PetscErrorCode solve_gathered(const factor_data *f, int op, const caracal_dense *B,
                                     const caracal_dense *X, caracal_status *status) {
    int64_t rows = f->rank == 0 ? f->rows.total : 0;
    PetscScalar *room = NULL;
    PetscCall(PetscMalloc1(rows * PetscMin(B->cols, COLUMNS_IN_ONE_SWEEP), &room));
    for (int64_t first = 0; first < B->cols; first += COLUMNS_IN_ONE_SWEEP) {
        int64_t cols = PetscMin(B->cols - first, COLUMNS_IN_ONE_SWEEP);
        caracal_dense whole = caracal_columns(VALUE_TYPE, rows, cols, room);
        whole.col_stride = rows;
        for (int64_t j = 0; j < cols; j++) {
            PetscCall(crl_petsc_gather(f, &f->rows, MPIU_SCALAR, column_of(B, first + j),
                                       column_of(&whole, j)));
        }
        if (*status == CARACAL_OK) {
            PetscCall(call_solve(f, op, &whole, &whole, status));
        }
        for (int64_t j = 0; j < cols; j++) {
            PetscCallMPI(MPI_Scatterv(column_of(&whole, j), f->rows.count, f->rows.first,
                                      MPIU_SCALAR, column_of(X, first + j), (int)X->rows,
                                      MPIU_SCALAR, 0, f->comm));
        }
    }
    return PetscFree(room);
}

static PetscErrorCode solve_views(Mat F, int op, const caracal_dense *B, const caracal_dense *X,
                                  caracal_status *status) {
    factor_data *f = data_of(F);
    PetscCheck(F->assembled, f->comm, PETSC_ERR_ORDER, "The matrix has not been factored");
    PetscCheck(B->rows == F->rmap->n && X->rows == F->rmap->n, PETSC_COMM_SELF, PETSC_ERR_ARG_SIZ,
               "The right-hand side and the solution must be distributed like the matrix");
    *status = CARACAL_OK;
    /* In PETSc 3.18, MatMatSolve calls even a factor that has failed. */
    if (F->factorerrortype == MAT_FACTOR_NOERROR) {
        PetscCall((f->is_gathered ? solve_gathered : call_solve)(f, op, B, X, status));
    }
    return crl_petsc_share_status(f, status);
}

/* A failure must reach someone: it is the PC's reason, or else an error. It is not kept in F, whose
 * factors are still good, and which PETSc would then never call again. */
static PetscErrorCode report_solve(Mat F, caracal_status status) {
    factor_data *f = data_of(F);
    PC pc = NULL;
    PetscCall(crl_petsc_find_owner(f, &pc));
    PetscCall(crl_petsc_report(F, status, (PetscBool)(f->raises_failures || !pc)));
    if (!pc || F->factorerrortype != MAT_FACTOR_NOERROR) {
        return PETSC_SUCCESS;
    }
    /* An outer PC never forgets that an inner one failed. So numbers that are not finite are just
     * passed on, as PETSc's own factors do, for the outer solver to find in x. */
    if (status == CARACAL_NOT_FINITE && f->is_nested) {
        return PETSC_SUCCESS;
    }
    /* A success is told too, because KSPMatSolve and PCApply do not go through start_solve. */
    return PCSetFailedReason(pc, (PCFailedReason)crl_petsc_reason_for(status));
}

/* Infinities are how PETSc marks the result of a failed solve. */
static void mark_as_failed(const caracal_dense *X) {
    for (int64_t j = 0; j < X->cols; j++) {
        for (int64_t i = 0; i < X->rows; i++) {
            column_of(X, j)[i] = (PetscReal)INFINITY;
        }
    }
}

/* X is marked even if the failure is raised, since a program may catch the error and go on. */
static PetscErrorCode solve_and_report(Mat F, int op, const caracal_dense *B,
                                       const caracal_dense *X) {
    caracal_status status = CARACAL_OK;
    PetscCall(solve_views(F, op, B, X, &status));
    PetscErrorCode error = report_solve(F, status);
    if (status != CARACAL_OK || F->factorerrortype != MAT_FACTOR_NOERROR) {
        mark_as_failed(X);
    }
    return error;
}

static caracal_dense view_of(PetscInt rows, PetscInt cols, PetscInt stride, const void *values) {
    caracal_dense view = caracal_columns(VALUE_TYPE, rows, cols, values);
    view.col_stride = stride;
    return view;
}

static PetscErrorCode solve_vector(Mat F, int op, Vec b, Vec x) {
    PetscInt b_rows = 0;
    PetscInt x_rows = 0;
    const PetscScalar *b_values = NULL;
    PetscScalar *x_values = NULL;
    PetscCall(VecGetLocalSize(b, &b_rows));
    PetscCall(VecGetLocalSize(x, &x_rows));
    PetscCall(VecGetArrayRead(b, &b_values));
    PetscCall(VecGetArrayWrite(x, &x_values));
    caracal_dense B = view_of(b_rows, 1, b_rows, b_values);
    caracal_dense X = view_of(x_rows, 1, x_rows, x_values);
    PetscErrorCode error = solve_and_report(F, op, &B, &X);
    PetscCall(VecRestoreArrayWrite(x, &x_values));
    PetscCall(VecRestoreArrayRead(b, &b_values));
    PetscCall(error);
    return PETSC_SUCCESS;
}

static PetscErrorCode solve_matrix(Mat F, int op, Mat b, Mat x) {
    PetscInt b_stride = 0;
    PetscInt x_stride = 0;
    const PetscScalar *b_values = NULL;
    PetscScalar *x_values = NULL;
    PetscCall(MatDenseGetLDA(b, &b_stride));
    PetscCall(MatDenseGetLDA(x, &x_stride));
    PetscCall(MatDenseGetArrayRead(b, &b_values));
    PetscCall(MatDenseGetArray(x, &x_values)); /* it may be b, or have more columns to keep */
    caracal_dense B = view_of(b->rmap->n, b->cmap->N, b_stride, b_values);
    caracal_dense X = view_of(x->rmap->n, b->cmap->N, x_stride, x_values);
    PetscErrorCode error = solve_and_report(F, op, &B, &X);
    PetscCall(MatDenseRestoreArray(x, &x_values));
    PetscCall(MatDenseRestoreArrayRead(b, &b_values));
    PetscCall(error);
    return PETSC_SUCCESS;
}

PetscErrorCode crl_petsc_solve(Mat F, Vec b, Vec x) {
    return solve_vector(F, CARACAL_PLAIN, b, x);
}

PetscErrorCode crl_petsc_solve_transpose(Mat F, Vec b, Vec x) {
    return solve_vector(F, CARACAL_TRANSPOSE, b, x);
}

PetscErrorCode crl_petsc_solve_many(Mat F, Mat B, Mat X) {
    return solve_matrix(F, CARACAL_PLAIN, B, X);
}

PetscErrorCode crl_petsc_solve_many_transpose(Mat F, Mat B, Mat X) {
    return solve_matrix(F, CARACAL_TRANSPOSE, B, X);
}
