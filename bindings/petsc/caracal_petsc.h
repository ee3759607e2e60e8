/* Caracal as a direct solver for PETSc 3.18 and later:
 *
 *     ./app -pc_type lu -pc_factor_mat_solver_type caracal -dll_append libcaracal_petsc.so
 *
 * A program that loads it in that way needs no change, and not this header. */
#ifndef CARACAL_PETSC_H
#define CARACAL_PETSC_H

#include "caracal.h"

#include <petscmat.h>

#define MATSOLVERCARACAL "caracal"

/* In the place of -dll_append. Call it after PetscInitialize, and before any PC gets its type. */
PETSC_EXTERN PetscErrorCode MatCaracalRegister(void);

/* The solver inside a factor matrix, for its options, messages and results. It belongs to F.
 * Collective. Without NCCL only rank 0's solver works, and the others have no results. */
PETSC_EXTERN PetscErrorCode MatCaracalGetSolver(Mat F, caracal_solver **solver);

#endif /* CARACAL_PETSC_H */
