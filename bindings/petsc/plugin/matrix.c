/* The factor matrix as an object of PETSc's, and the plugin's public calls. */
#include "plugin.h"

#include <string.h>

enum { MOST_ROWS = 1000000000 };

/* ---- What a factor tells ---- */

static PetscErrorCode get_inertia(Mat F, PetscInt *negative, PetscInt *zero, PetscInt *positive) {
    static const char *const names[] = {"negative_eigenvalues", "zero_eigenvalues",
                                        "positive_eigenvalues"};
    factor_data *f = data_of(F);
    PetscInt *wanted[] = {negative, zero, positive};
    PetscInt counts[] = {-1, -1, -1};
    PetscCall(PetscFPTrapPush(PETSC_FP_TRAP_OFF));
    for (int i = 0; i < 3 && calls_caracal(f); i++) {
        counts[i] = (PetscInt)caracal_get_int(f->solver, names[i]);
    }
    PetscCall(PetscFPTrapPop());
    if (f->is_gathered) {
        PetscCallMPI(MPI_Bcast(counts, 3, MPIU_INT, 0, f->comm));
    }
    PetscCheck(counts[0] >= 0, f->comm, PETSC_ERR_SUP,
               "Caracal: the inertia is unknown. The matrix must be real symmetric or Hermitian, "
               "and its factors must prove the signs");
    for (int i = 0; i < 3; i++) {
        if (wanted[i]) {
            *wanted[i] = counts[i];
        }
    }
    return PETSC_SUCCESS;
}

/* The factors' entries are counted as rank 0's, since Caracal tells only their sum. */
static PetscErrorCode get_info(Mat F, MatInfoType type, MatInfo *info) {
    const factor_data *f = data_of(F);
    memset(info, 0, sizeof *info);
    info->block_size = 1;
    if (f->is_analyzed && f->entries.total > 0) {
        info->nz_used = type != MAT_LOCAL || f->rank == 0 ? f->factor_entries : 0;
        info->nz_allocated = info->nz_used;
        info->fill_ratio_needed = f->factor_entries / f->entries.total;
    }
    return PETSC_SUCCESS;
}

static PetscErrorCode view(Mat F, PetscViewer viewer) {
    static const char *const names[] = {"status",    "backend",       "ordering",    "matching",
                                        "precision", "factorization", "ladder_steps"};
    const factor_data *f = data_of(F);
    PetscBool is_text = PETSC_FALSE;
    PetscCall(PetscObjectTypeCompare((PetscObject)viewer, PETSCVIEWERASCII, &is_text));
    if (!is_text || !f->solver) {
        return PETSC_SUCCESS;
    }
    PetscCall(PetscViewerASCIIPrintf(viewer, "Caracal %s, solving on %d of %d ranks\n",
                                     CARACAL_VERSION, f->nccl ? f->ranks : 1, f->ranks));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *text = caracal_get_text(f->solver, names[i]);
        PetscCall(PetscViewerASCIIPrintf(viewer, "  %s: %s\n", names[i], text ? text : ""));
    }
    return PETSC_SUCCESS;
}

static PetscErrorCode get_solver_type(Mat F, MatSolverType *type) {
    (void)F;
    *type = MATSOLVERCARACAL;
    return PETSC_SUCCESS;
}

PetscErrorCode MatCaracalGetSolver(Mat F, caracal_solver **solver) {
    PetscCheck(F && crl_petsc_is_our_factor(F), PETSC_COMM_SELF, PETSC_ERR_ARG_WRONG,
               "The matrix is not a factor of Caracal's");
    PetscCall(crl_petsc_open_solver(F));
    *solver = data_of(F)->solver;
    return PETSC_SUCCESS;
}

/* ---- Making a factor, and registering ---- */

static PetscErrorCode destroy(Mat F) {
    factor_data *f = data_of(F);
    caracal_destroy(f->solver);
    crl_petsc_close_nccl(f);
    PetscCall(crl_petsc_free_entries(&f->own));
    PetscCall(PetscFree2(f->rows.count, f->rows.first));
    PetscCall(PetscFree2(f->entries.count, f->entries.first));
    PetscCall(PetscContainerDestroy(&f->owner));
    PetscCall(PetscObjectComposeFunction((PetscObject)F, "MatFactorGetSolverType_C", NULL));
    return PetscFree(F->data);
}

int crl_petsc_is_our_factor(Mat F) {
    return F->ops->destroy == destroy;
}

static void set_operations(Mat F) {
    if (F->factortype == MAT_FACTOR_LU) {
        F->ops->lufactorsymbolic = crl_petsc_lu_symbolic;
        F->ops->lufactornumeric = crl_petsc_factor_numeric;
    } else {
        F->ops->choleskyfactorsymbolic = crl_petsc_cholesky_symbolic;
        F->ops->choleskyfactornumeric = crl_petsc_factor_numeric;
    }
    F->ops->solve = crl_petsc_solve;
    F->ops->solvetranspose = crl_petsc_solve_transpose;
    F->ops->matsolve = crl_petsc_solve_many;
    F->ops->matsolvetranspose = crl_petsc_solve_many_transpose;
    F->ops->getinertia = get_inertia;
    F->ops->getinfo = get_info;
    F->ops->view = view;
    F->ops->destroy = destroy;
}

static PetscErrorCode get_factor(Mat A, MatFactorType type, Mat *factor) {
    MPI_Comm comm = PetscObjectComm((PetscObject)A);
    PetscBool is_square = PETSC_FALSE;
    PetscCall(MatHasCongruentLayouts(A, &is_square));
    PetscCheck(is_square, comm, PETSC_ERR_SUP,
               "Caracal needs a square matrix, whose rows and columns are distributed alike");
    PetscCheck(A->rmap->N <= MOST_ROWS, comm, PETSC_ERR_SUP, "Caracal takes up to 10^9 rows");

    Mat F = NULL;
    PetscCall(MatCreate(comm, &F));
    PetscCall(PetscLayoutReference(A->rmap, &F->rmap));
    PetscCall(PetscLayoutReference(A->cmap, &F->cmap));
    PetscCall(PetscObjectChangeTypeName((PetscObject)F, MATSOLVERCARACAL));
    PetscCall(MatSetUp(F));
    PetscCall(PetscFree(F->solvertype));
    PetscCall(PetscStrallocpy(MATSOLVERCARACAL, &F->solvertype));
    PetscCall(
        PetscObjectComposeFunction((PetscObject)F, "MatFactorGetSolverType_C", get_solver_type));

    factor_data *f = NULL;
    PetscCall(PetscNew(&f));
    f->comm = PetscObjectComm((PetscObject)F);
    PetscCallMPI(MPI_Comm_rank(comm, &f->rank));
    PetscCallMPI(MPI_Comm_size(comm, &f->ranks));
    F->data = f;
    F->factortype = type;
    F->trivialsymbolic = PETSC_TRUE;
    F->canuseordering = PETSC_FALSE;
    set_operations(F);
    *factor = F;
    return PETSC_SUCCESS;
}

/* PETSc matches the start of a type's name, so kinds of AIJ such as seqaijcusparse come too. */
PetscErrorCode MatCaracalRegister(void) {
    static const MatType types[] = {MATSEQAIJ,  MATMPIAIJ,   MATSEQBAIJ,
                                    MATMPIBAIJ, MATSEQSBAIJ, MATMPISBAIJ};
    /* If MatSolverTypeRegister has to do this itself, it loses all of PETSc's own solvers. */
    PetscCall(MatInitializePackage());
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        PetscCall(MatSolverTypeRegister(MATSOLVERCARACAL, types[i], MAT_FACTOR_LU, get_factor));
        PetscCall(
            MatSolverTypeRegister(MATSOLVERCARACAL, types[i], MAT_FACTOR_CHOLESKY, get_factor));
    }
    return crl_petsc_wrap_preconditioners();
}

/* -dll_append calls this, by a name that it makes from that of libcaracal_petsc.so. */
PETSC_EXTERN PetscErrorCode PetscDLLibraryRegister_caracal_petsc(void);

PetscErrorCode PetscDLLibraryRegister_caracal_petsc(void) {
    return MatCaracalRegister();
}
