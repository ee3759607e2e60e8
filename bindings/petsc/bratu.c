/* Bratu's problem, -laplace(u) = lambda exp(u) on the unit square with u = 0 on its edges, by
 * Newton's method. It knows nothing of Caracal, which the command line brings in:
 *
 *     ./bratu -snes_monitor -ksp_type preonly -pc_type lu \
 *         -pc_factor_mat_solver_type caracal -dll_append PREFIX/lib/libcaracal_petsc.so */
#include <petscdmda.h>
#include <petscsnes.h>

#if PETSC_VERSION_LT(3, 19, 0)
#define PETSC_SUCCESS 0
#endif

/* Solutions end at about 6.81, so Newton's method needs several steps here. */
static const PetscReal lambda = 6.7;

/* The unknowns are the interior nodes. */
static PetscReal load_factor(const DMDALocalInfo *grid) {
    return lambda / (PetscReal)((grid->mx + 1) * (grid->my + 1));
}

static PetscScalar value_at(const DMDALocalInfo *grid, PetscScalar **u, PetscInt i, PetscInt j) {
    return i >= 0 && j >= 0 && i < grid->mx && j < grid->my ? u[j][i] : 0;
}

static PetscErrorCode residual(DMDALocalInfo *grid, void *unknowns, void *residuals, void *unused) {
    (void)unused;
    PetscScalar **u = (PetscScalar **)unknowns;
    PetscScalar **r = (PetscScalar **)residuals;
    for (PetscInt j = grid->ys; j < grid->ys + grid->ym; j++) {
        for (PetscInt i = grid->xs; i < grid->xs + grid->xm; i++) {
            PetscScalar around = value_at(grid, u, i - 1, j) + value_at(grid, u, i + 1, j) +
                                 value_at(grid, u, i, j - 1) + value_at(grid, u, i, j + 1);
            r[j][i] = 4 * u[j][i] - around - load_factor(grid) * PetscExpScalar(u[j][i]);
        }
    }
    return PETSC_SUCCESS;
}

static PetscErrorCode jacobian(DMDALocalInfo *grid, void *unknowns, Mat A, Mat J, void *unused) {
    (void)A;
    (void)unused;
    static const int steps[5][2] = {{0, 0}, {-1, 0}, {1, 0}, {0, -1}, {0, 1}};
    PetscScalar **u = (PetscScalar **)unknowns;
    for (PetscInt j = grid->ys; j < grid->ys + grid->ym; j++) {
        for (PetscInt i = grid->xs; i < grid->xs + grid->xm; i++) {
            MatStencil row = {.i = i, .j = j};
            for (int k = 0; k < 5; k++) {
                MatStencil col = {.i = i + steps[k][0], .j = j + steps[k][1]};
                PetscScalar value = k > 0 ? -1 : 4 - load_factor(grid) * PetscExpScalar(u[j][i]);
                if (col.i >= 0 && col.j >= 0 && col.i < grid->mx && col.j < grid->my) {
                    PetscCall(MatSetValuesStencil(J, 1, &row, 1, &col, &value, INSERT_VALUES));
                }
            }
        }
    }
    PetscCall(MatAssemblyBegin(J, MAT_FINAL_ASSEMBLY));
    return MatAssemblyEnd(J, MAT_FINAL_ASSEMBLY);
}

int main(int argc, char **argv) {
    DM grid = NULL;
    SNES newton = NULL;
    Vec u = NULL;
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCall(DMDACreate2d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, DM_BOUNDARY_NONE, DMDA_STENCIL_STAR,
                           40, 40, PETSC_DECIDE, PETSC_DECIDE, 1, 1, NULL, NULL, &grid));
    PetscCall(DMSetFromOptions(grid));
    PetscCall(DMSetUp(grid));
    PetscCall(DMDASNESSetFunctionLocal(grid, INSERT_VALUES, residual, NULL));
    PetscCall(DMDASNESSetJacobianLocal(grid, jacobian, NULL));
    PetscCall(DMCreateGlobalVector(grid, &u));
    PetscCall(SNESCreate(PETSC_COMM_WORLD, &newton));
    PetscCall(SNESSetDM(newton, grid));
    PetscCall(SNESSetFromOptions(newton));
    PetscCall(SNESSolve(newton, NULL, u));

    SNESConvergedReason reason = SNES_CONVERGED_ITERATING;
    PetscInt steps = 0;
    PetscReal peak = 0;
    PetscCall(SNESGetConvergedReason(newton, &reason));
    PetscCall(SNESGetIterationNumber(newton, &steps));
    PetscCall(VecNorm(u, NORM_INFINITY, &peak));
    PetscCall(PetscPrintf(PETSC_COMM_WORLD, "%s after %d steps, with a peak of %.9f\n",
                          SNESConvergedReasons[reason], (int)steps, (double)peak));
    PetscCall(VecDestroy(&u));
    PetscCall(SNESDestroy(&newton));
    PetscCall(DMDestroy(&grid));
    PetscCall(PetscFinalize());
    return reason > 0 ? 0 : 1;
}
