/* Turns Caracal's statuses into PETSc's reasons and errors, alike on all ranks. */
#include "plugin.h"

#include <stdio.h>

/* PCSetUp tries new values only after MAT_FACTOR_NUMERIC_ZEROPIVOT. So that stands for everything
 * that other values may cure. */
MatFactorError crl_petsc_reason_for(caracal_status status) {
    switch (status) {
    case CARACAL_OK:
        return MAT_FACTOR_NOERROR;
    case CARACAL_SINGULAR:
    case CARACAL_ILL_CONDITIONED:
    case CARACAL_INACCURATE:
    case CARACAL_NOT_FINITE:
    case CARACAL_NOT_DEFINITE:
        return MAT_FACTOR_NUMERIC_ZEROPIVOT;
    case CARACAL_STRUCTURALLY_SINGULAR:
        return MAT_FACTOR_STRUCT_ZEROPIVOT;
    case CARACAL_OUT_OF_MEMORY:
        return MAT_FACTOR_OUTMEMORY;
    default:
        return MAT_FACTOR_OTHER;
    }
}

static PetscErrorCode error_for(Mat F, MatFactorError reason) {
    switch (reason) {
    case MAT_FACTOR_OUTMEMORY:
        return PETSC_ERR_MEM;
    case MAT_FACTOR_OTHER:
        return PETSC_ERR_LIB;
    default:
        return F->factortype == MAT_FACTOR_LU ? PETSC_ERR_MAT_LU_ZRPVT : PETSC_ERR_MAT_CH_ZRPVT;
    }
}

PetscErrorCode crl_petsc_share_status(const factor_data *f, caracal_status *status) {
    int code = *status;
    if (f->is_gathered) {
        PetscCallMPI(MPI_Bcast(&code, 1, MPI_INT, 0, f->comm));
    }
    *status = (caracal_status)code;
    return PETSC_SUCCESS;
}

PetscErrorCode crl_petsc_report(Mat F, caracal_status status, PetscBool raises) {
    if (status == CARACAL_OK) {
        return PETSC_SUCCESS;
    }
    factor_data *f = data_of(F);
    PetscInt index = (PetscInt)caracal_get_int(f->solver, "failed_index");
    char message[TEXT_SIZE] = "";
    snprintf(message, sizeof message, "%s", caracal_message(f->solver));
    if (f->is_gathered) {
        PetscCallMPI(MPI_Bcast(&index, 1, MPIU_INT, 0, f->comm));
        PetscCallMPI(MPI_Bcast(message, TEXT_SIZE, MPI_CHAR, 0, f->comm));
    }
    F->factorerror_zeropivot_row = index;
    MatFactorError reason = crl_petsc_reason_for(status);
    PetscCheck(!raises && reason != MAT_FACTOR_OTHER, f->comm, error_for(F, reason),
               "Caracal: %s: %s", caracal_status_name(status), message);
    return PETSC_SUCCESS;
}
