/* Caracal as a direct linear solver for SUNDIALS 6 and 7, in the place of SUNLinSol_KLU:
 *
 *     SUNLinearSolver S = SUNLinSol_Caracal(y, A, context);
 *
 * Compile sunlinsol_caracal.c with your program. If no other file holds Caracal's implementation,
 * give that one -DCARACAL_IMPLEMENTATION. */
#ifndef SUNLINSOL_CARACAL_H
#define SUNLINSOL_CARACAL_H

#include "caracal.h"

#include <sundials/sundials_linearsolver.h>
#include <sunmatrix/sunmatrix_sparse.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A is a square SUNSparseMatrix, CSR or CSC. y is a serial, OpenMP or Pthreads vector of its size.
 * Returns NULL for anything else, and when out of memory. Free it with SUNLinSolFree. */
SUNLinearSolver SUNLinSol_Caracal(N_Vector y, SUNMatrix A, SUNContext context);

/* The solver inside, for its options, messages and results. It belongs to S. */
caracal_solver *SUNLinSol_CaracalGetSolver(SUNLinearSolver S);

#ifdef __cplusplus
}
#endif

#endif /* SUNLINSOL_CARACAL_H */
