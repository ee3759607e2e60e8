/* Finds the PC that a factor belongs to, so that a failed solve can be reported to it.
 *
 * A singular matrix usually shows in Caracal's solve. But PCLU and PCCHOLESKY ask for failures only
 * while they set up, and KSPPREONLY would call any x converged. So we wrap their setup, to tell
 * each factor of ours which PC to report to.
 *
 * The PC and its factor share a container that points to the PC. The PC lets go of it when it is
 * destroyed or sets up again, so the pointer is good while the container has both references. */
#include "plugin.h"

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcimpl.h>

#include <string.h>

typedef struct wrapped_pc {
    PetscErrorCode (*create)(PC);
    PetscErrorCode (*set_up)(PC);
} wrapped_pc;

static wrapped_pc petscs_lu;
static wrapped_pc petscs_cholesky;

/* Runs as each KSPSolve starts. PETSc keeps a PC's reason until the matrix changes, but that of a
 * failed solve says nothing about the next b. The KSP has copied the reason by now, and a Krylov
 * method would give up on seeing it. */
static PetscErrorCode start_solve(PC pc, KSP ksp, Vec b, Vec x) {
    (void)b;
    (void)x;
    Mat F = NULL;
    PetscCall(PCFactorGetMatrix(pc, &F));
    if (F->factorerrortype == MAT_FACTOR_NOERROR) {
        PetscCall(PCSetFailedReason(pc, PC_NOERROR));
        ksp->reason = KSP_CONVERGED_ITERATING;
    }
    /* The indentation of its output is the one sign of nesting that all versions of PETSc keep. */
    data_of(F)->is_nested = ((PetscObject)ksp)->tablevel > 0;

    /* This function hides any that PCSetPreSolve gave, so PCPreSolve starts over without it. */
    pc->ops->presolve = NULL;
    pc->presolvedone--;
    PetscErrorCode error = PCPreSolve(pc, ksp);
    pc->ops->presolve = start_solve;
    return error;
}

static PetscErrorCode become_owner(PC pc) {
    Mat F = NULL;
    PetscCall(PCFactorGetMatrix(pc, &F));
    if (crl_petsc_is_our_factor(F)) {
        factor_data *f = data_of(F);
        PetscCall(PetscContainerDestroy(&f->owner));
        PetscCall(PetscContainerCreate(PETSC_COMM_SELF, &f->owner));
        PetscCall(PetscContainerSetPointer(f->owner, pc));
        PetscCall(PetscObjectCompose((PetscObject)pc, "caracal_owner", (PetscObject)f->owner));
        pc->ops->presolve = start_solve;
    }
    return PETSC_SUCCESS;
}

PetscErrorCode crl_petsc_find_owner(const factor_data *f, PC *pc) {
    PetscInt references = 0;
    void *pointer = NULL;
    if (f->owner) {
        PetscCall(PetscObjectGetReference((PetscObject)f->owner, &references));
        PetscCall(PetscContainerGetPointer(f->owner, &pointer));
    }
    *pc = references > 1 ? (PC)pointer : NULL;
    return PETSC_SUCCESS;
}

static PetscErrorCode set_up(PC pc, const wrapped_pc *wrapped) {
    pc->ops->presolve = NULL; /* the next factor may be another solver's */
    PetscBool is_in_place = PETSC_FALSE;
    PetscCall(PCFactorGetUseInPlace(pc, &is_in_place));
    if (!is_in_place) {
        PetscCall(wrapped->set_up(pc));
        return become_owner(pc);
    }
    MatSolverType type = NULL;
    PetscCall(PCFactorGetMatSolverType(pc, &type));
    PetscCheck(!type || strcmp(type, MATSOLVERCARACAL) != 0, PetscObjectComm((PetscObject)pc),
               PETSC_ERR_SUP, "Caracal does not support -pc_factor_in_place");
    return wrapped->set_up(pc);
}

static PetscErrorCode set_up_lu(PC pc) {
    return set_up(pc, &petscs_lu);
}

static PetscErrorCode set_up_cholesky(PC pc) {
    return set_up(pc, &petscs_cholesky);
}

static PetscErrorCode create_lu(PC pc) {
    PetscCall(petscs_lu.create(pc));
    petscs_lu.set_up = pc->ops->setup;
    pc->ops->setup = set_up_lu;
    return PETSC_SUCCESS;
}

static PetscErrorCode create_cholesky(PC pc) {
    PetscCall(petscs_cholesky.create(pc));
    petscs_cholesky.set_up = pc->ops->setup;
    pc->ops->setup = set_up_cholesky;
    return PETSC_SUCCESS;
}

static PetscErrorCode wrap_pc(PCType type, wrapped_pc *wrapped, PetscErrorCode (*create)(PC)) {
    PetscErrorCode (*present)(PC) = NULL;
    PetscCall(PCInitializePackage());
    PetscCall(PetscFunctionListFind(PCList, type, &present));
    if (present != create) {
        wrapped->create = present;
        PetscCall(PCRegister(type, create));
    }
    return PETSC_SUCCESS;
}

PetscErrorCode crl_petsc_wrap_preconditioners(void) {
    PetscCall(wrap_pc(PCLU, &petscs_lu, create_lu));
    return wrap_pc(PCCHOLESKY, &petscs_cholesky, create_cholesky);
}
