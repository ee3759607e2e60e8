/* Reads the entries of PETSc's matrix, and has Caracal analyze and factor them. */
#include "plugin.h"

#include <string.h>

static PetscErrorCode allocate_entries(entry_list *list) {
    return PetscMalloc3(list->count, &list->row, list->count, &list->col, list->count,
                        &list->values);
}

PetscErrorCode crl_petsc_free_entries(entry_list *list) {
    return PetscFree3(list->row, list->col, list->values);
}

/* PETSc's Cholesky reads the upper triangle, and SBAIJ stores it. Complex ones are symmetric unless
 * they are marked as Hermitian. */
static PetscErrorCode find_symmetry(Mat F, Mat A, int *symmetry) {
    PetscBool is_sbaij = PETSC_FALSE;
    PetscBool is_known = PETSC_FALSE;
    PetscBool is_hermitian = PETSC_FALSE;
    PetscCall(PetscObjectTypeCompareAny((PetscObject)A, &is_sbaij, MATSEQSBAIJ, MATMPISBAIJ, ""));
    PetscCall(MatIsHermitianKnown(A, &is_known, &is_hermitian));
    if (!is_sbaij && F->factortype == MAT_FACTOR_LU) {
        *symmetry = CARACAL_GENERAL;
    } else if (PetscDefined(USE_COMPLEX) && is_known && is_hermitian) {
        *symmetry = CARACAL_HERMITIAN;
    } else {
        *symmetry = CARACAL_SYMMETRIC;
    }
    return PETSC_SUCCESS;
}

/* Counts this rank's entries, and stores them if the list has its arrays. */
static PetscErrorCode walk_rows(Mat A, entry_list *list, PetscInt64 *count) {
    *count = 0;
    PetscCall(MatGetRowUpperTriangular(A));
    for (PetscInt row = A->rmap->rstart; row < A->rmap->rend; row++) {
        PetscInt length = 0;
        const PetscInt *cols = NULL;
        const PetscScalar *values = NULL;
        PetscCall(MatGetRow(A, row, &length, &cols, &values));
        for (PetscInt k = 0; k < length; k++) {
            if (list->symmetry != CARACAL_GENERAL && cols[k] < row) {
                continue;
            }
            if (list->values) {
                /* Assembly may leave rounding errors in what should be real. */
                int is_real = list->symmetry == CARACAL_HERMITIAN && cols[k] == row;
                list->row[*count] = (int)row;
                list->col[*count] = (int)cols[k];
                list->values[*count] = is_real ? PetscRealPart(values[k]) : values[k];
            }
            ++*count;
        }
        PetscCall(MatRestoreRow(A, row, &length, &cols, &values));
    }
    return MatRestoreRowUpperTriangular(A);
}

static int have_one_pattern(const entry_list *a, const entry_list *b) {
    size_t bytes = (size_t)a->count * sizeof(int);
    return a->symmetry == b->symmetry && a->count == b->count &&
           (bytes == 0 ||
            (memcmp(a->row, b->row, bytes) == 0 && memcmp(a->col, b->col, bytes) == 0));
}

/* The analysis stays only if the pattern does, on every rank. PETSc's own record of that would miss
 * a matrix that has become Hermitian, or another matrix that is passed to the same factor. */
static PetscErrorCode read_matrix(Mat F, Mat A) {
    factor_data *f = data_of(F);
    entry_list list = {0, CARACAL_GENERAL, NULL, NULL, NULL};
    PetscInt64 count = 0;
    PetscCall(find_symmetry(F, A, &list.symmetry));
    PetscCall(walk_rows(A, &list, &count));
    PetscCall(crl_petsc_learn_shares(f, count, &f->entries));
    list.count = (int)count;
    PetscCall(allocate_entries(&list));
    PetscCall(walk_rows(A, &list, &count));
    f->is_analyzed = f->is_analyzed && have_one_pattern(&list, &f->own);
    PetscCall(crl_petsc_free_entries(&f->own));
    f->own = list;
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &f->is_analyzed, 1, MPI_INT, MPI_LAND, f->comm));
    return PETSC_SUCCESS;
}

/* The indices come only if they are to be analyzed. */
static PetscErrorCode gather_matrix(const factor_data *f, entry_list *whole) {
    whole->count = f->rank == 0 ? f->entries.total : 0;
    whole->symmetry = f->own.symmetry;
    PetscCall(allocate_entries(whole));
    if (!f->is_analyzed) {
        PetscCall(crl_petsc_gather(f, &f->entries, MPI_INT, f->own.row, whole->row));
        PetscCall(crl_petsc_gather(f, &f->entries, MPI_INT, f->own.col, whole->col));
    }
    return crl_petsc_gather(f, &f->entries, MPIU_SCALAR, f->own.values, whole->values);
}

static caracal_status analyze(Mat F, const entry_list *list) {
    factor_data *f = data_of(F);
    caracal_matrix A = caracal_coo((int)F->rmap->N, list->count, list->row, list->col, NULL);
    A.values = list->values;
    A.type = VALUE_TYPE;
    A.symmetry = list->symmetry;
    A.triangle = list->symmetry == CARACAL_GENERAL ? CARACAL_LOWER : CARACAL_UPPER;
    if (f->nccl) {
        A.first_row = F->rmap->rstart;
        A.local_rows = F->rmap->n;
    }
    return caracal_analyze(f->solver, &A);
}

static caracal_status factor_entries(Mat F, const entry_list *list) {
    factor_data *f = data_of(F);
    caracal_set(f->solver, "asynchronous", "off"); /* whatever was set through the handle */
    caracal_status status = f->is_analyzed ? CARACAL_OK : analyze(F, list);
    f->is_analyzed = status == CARACAL_OK;
    if (status != CARACAL_OK) {
        return status;
    }
    caracal_dense values = caracal_columns(VALUE_TYPE, list->count, 1, list->values);
    return caracal_factor_view(f->solver, &values);
}

PetscErrorCode crl_petsc_factor_numeric(Mat F, Mat A, const MatFactorInfo *info) {
    (void)info;
    factor_data *f = data_of(F);
    PetscCall(crl_petsc_open_solver(F));
    PetscCall(MatFactorClearError(F));
    f->raises_failures = A->erroriffailure;
    PetscCall(read_matrix(F, A));
    entry_list whole = {0, CARACAL_GENERAL, NULL, NULL, NULL};
    if (f->is_gathered) {
        PetscCall(gather_matrix(f, &whole));
    }
    caracal_status status = CARACAL_OK;
    if (calls_caracal(f)) {
        /* Caracal makes and tests NaNs and infinities on purpose. */
        PetscCall(PetscFPTrapPush(PETSC_FP_TRAP_OFF));
        status = factor_entries(F, f->is_gathered ? &whole : &f->own);
        PetscCall(PetscFPTrapPop());
    }
    PetscCall(crl_petsc_free_entries(&whole));
    f->factor_entries = caracal_get_real(f->solver, "lu_entries");
    if (f->is_gathered) {
        PetscCallMPI(MPI_Bcast(&f->is_analyzed, 1, MPI_INT, 0, f->comm));
        PetscCallMPI(MPI_Bcast(&f->factor_entries, 1, MPI_DOUBLE, 0, f->comm));
    }
    F->assembled = PETSC_TRUE;
    PetscCall(crl_petsc_share_status(f, &status));
    F->factorerrortype = crl_petsc_reason_for(status);
    return crl_petsc_report(F, status, f->raises_failures);
}

/* The analysis waits for the first numeric factorization. Its matching wants real values, and those
 * that A has now may mean nothing. */
static PetscErrorCode factor_symbolic(Mat F) {
    data_of(F)->is_analyzed = 0;
    PetscCall(MatFactorClearError(F));
    return crl_petsc_open_solver(F);
}

PetscErrorCode crl_petsc_lu_symbolic(Mat F, Mat A, IS rows, IS cols, const MatFactorInfo *info) {
    (void)A;
    (void)rows;
    (void)cols;
    (void)info;
    return factor_symbolic(F);
}

PetscErrorCode crl_petsc_cholesky_symbolic(Mat F, Mat A, IS order, const MatFactorInfo *info) {
    (void)A;
    (void)order;
    (void)info;
    return factor_symbolic(F);
}
