/* What the files of the PETSc plugin share. PETSc has no public way to define a factor matrix, so
 * they fill in its private structs, and must be compiled against the PETSc that will load them.
 *
 * A matrix on several ranks is solved in one of two ways. With CARACAL_NCCL and a GPU for each
 * rank, each passes its own rows to Caracal. Otherwise they are gathered, and rank 0 solves alone.
 */
#ifndef CRL_PETSC_PLUGIN_H
#define CRL_PETSC_PLUGIN_H

#include "../caracal_petsc.h"

#include <petsc/private/matimpl.h>
#include <petscpc.h>

#if PETSC_VERSION_LT(3, 19, 0)
#define PETSC_SUCCESS 0
#endif

#if defined(PETSC_USE_REAL_DOUBLE)
enum { VALUE_TYPE = PetscDefined(USE_COMPLEX) ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE };
#elif defined(PETSC_USE_REAL_SINGLE)
enum { VALUE_TYPE = PetscDefined(USE_COMPLEX) ? CARACAL_COMPLEX_FLOAT : CARACAL_FLOAT };
#else
#error "Caracal needs a PETSc in single or double precision"
#endif

enum { TEXT_SIZE = 512 };

/* The entries of some rows. Indices refer to the whole matrix. */
typedef struct entry_list {
    int count;
    int symmetry; /* CARACAL_GENERAL, or else the upper triangle alone is listed */
    int *row;
    int *col;
    PetscScalar *values;
} entry_list;

/* How many of some items each rank has, and where they start in the whole. */
typedef struct share_list {
    int *count;
    int *first;
    int total;
} share_list;

typedef struct factor_data {
    caracal_solver *solver; /* NULL until the options are read */
    void *nccl;             /* an ncclComm_t, if the ranks solve together */
    MPI_Comm comm;
    int rank;
    int ranks;
    int is_gathered; /* whether rank 0 solves for other ranks */
    int is_analyzed;
    entry_list own;     /* this rank's part of the last matrix */
    share_list rows;    /* only if gathered */
    share_list entries; /* of the last matrix */
    PetscLogDouble factor_entries;
    PetscBool raises_failures;
    PetscContainer owner; /* see preconditioner.c */
    int is_nested;        /* whether the owner's KSP works for another solver, such as multigrid */
} factor_data;

static inline factor_data *data_of(Mat F) {
    return (factor_data *)F->data;
}

static inline int calls_caracal(const factor_data *f) {
    return !f->is_gathered || f->rank == 0;
}

/* PETSC_INTERN would not do: it hides nothing if PETSc was configured without visibility. */
#pragma GCC visibility push(hidden)

/* ---- failures.c ---- */

MatFactorError crl_petsc_reason_for(caracal_status status);

/* Gives all ranks the status of the rank that called Caracal. */
PetscErrorCode crl_petsc_share_status(const factor_data *f, caracal_status *status);

/* Notes where the last call failed, if it did, on all ranks. Other numbers will not cure
 * MAT_FACTOR_OTHER, and its message is needed, so that is always raised as an error. */
PetscErrorCode crl_petsc_report(Mat F, caracal_status status, PetscBool raises);

/* ---- preconditioner.c ---- */

/* Makes each PCLU and PCCHOLESKY that is created from now on the owner of its factor. */
PetscErrorCode crl_petsc_wrap_preconditioners(void);

/* Gives NULL if there is none. */
PetscErrorCode crl_petsc_find_owner(const factor_data *f, PC *pc);

/* ---- ranks.c ---- */

/* Fills `shares` from each rank's count, `own`. Its arrays are allocated at the first call. */
PetscErrorCode crl_petsc_learn_shares(const factor_data *f, PetscInt64 own, share_list *shares);

/* Only rank 0 gets `whole`. */
PetscErrorCode crl_petsc_gather(const factor_data *f, const share_list *shares, MPI_Datatype type,
                                const void *own, void *whole);

/* Leaves f->nccl NULL on all ranks if they lack the GPUs. */
PetscErrorCode crl_petsc_open_nccl(factor_data *f, PetscBool may_share);
void crl_petsc_close_nccl(factor_data *f);

/* ---- options.c ---- */

/* Reads the options and creates F's solver, unless it has one. Collective. */
PetscErrorCode crl_petsc_open_solver(Mat F);

/* ---- factor.c ---- */

PetscErrorCode crl_petsc_lu_symbolic(Mat F, Mat A, IS rows, IS cols, const MatFactorInfo *info);
PetscErrorCode crl_petsc_cholesky_symbolic(Mat F, Mat A, IS order, const MatFactorInfo *info);
PetscErrorCode crl_petsc_factor_numeric(Mat F, Mat A, const MatFactorInfo *info);
PetscErrorCode crl_petsc_free_entries(entry_list *list);

/* ---- solve.c ---- */

PetscErrorCode crl_petsc_solve(Mat F, Vec b, Vec x);
PetscErrorCode crl_petsc_solve_transpose(Mat F, Vec b, Vec x);
PetscErrorCode crl_petsc_solve_many(Mat F, Mat B, Mat X);
PetscErrorCode crl_petsc_solve_many_transpose(Mat F, Mat B, Mat X);

/* ---- matrix.c ---- */

/* Whether F is a factor of this plugin's, and so has a factor_data. */
int crl_petsc_is_our_factor(Mat F);

#pragma GCC visibility pop

#endif /* CRL_PETSC_PLUGIN_H */
