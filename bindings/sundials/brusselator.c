/* The Brusselator on a periodic square, under CVODE. It forms a Turing pattern, and the fast
 * diffusion of v makes it stiff.
 *
 *     du/dt = Du lap(u) + a - (b + 1) u + u^2 v
 *     dv/dt = Dv lap(v) + b u - u^2 v
 *
 * It prints u and v at each node at the final time, and CVODE's counts on the standard error. */
#include "sunlinsol_caracal.h"

#include <cvode/cvode.h>
#include <nvector/nvector_serial.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 32, NODES = SIDE * SIDE, SPECIES = 2, N = SPECIES * NODES };
enum { NEIGHBORS = 4, ROW_LENGTH = NEIGHBORS + SPECIES };

static const double a = 2;
static const double b = 4;
/* Du and Dv, over the square of the spacing. */
static const double diffusion[SPECIES] = {0.005 * NODES, 0.2 * NODES};
static const double final_time = 20;

/* Unknown SPECIES * node is u, and the next is v. This is the same species at a neighbor. */
static int beside(int unknown, int direction) {
    static const int moves[NEIGHBORS][2] = {{1, 0}, {SIDE - 1, 0}, {0, 1}, {0, SIDE - 1}};
    int node = unknown / SPECIES;
    int i = (node / SIDE + moves[direction][0]) % SIDE;
    int j = (node % SIDE + moves[direction][1]) % SIDE;
    return SPECIES * (i * SIDE + j) + unknown % SPECIES;
}

static void set_initial_state(N_Vector state) {
    sunrealtype *y = N_VGetArrayPointer(state);
    const double angle = 2 * acos(-1) / SIDE;
    for (int i = 0; i < SIDE; i++) {
        for (int j = 0; j < SIDE; j++) {
            y[SPECIES * (i * SIDE + j)] = a + sin(angle * i + cos(angle * j));
            y[SPECIES * (i * SIDE + j) + 1] = b / a + cos(angle * (i + 2 * j) + 1);
        }
    }
}

static int rates(sunrealtype time, N_Vector state, N_Vector change, void *user_data) {
    (void)time;
    (void)user_data;
    const sunrealtype *y = N_VGetArrayPointer(state);
    sunrealtype *rate = N_VGetArrayPointer(change);
    for (int first = 0; first < N; first += SPECIES) {
        double u = y[first];
        double v = y[first + 1];
        rate[first] = a - (b + 1) * u + u * u * v;
        rate[first + 1] = b * u - u * u * v;
    }
    for (int row = 0; row < N; row++) {
        for (int direction = 0; direction < NEIGHBORS; direction++) {
            rate[row] += diffusion[row % SPECIES] * (y[beside(row, direction)] - y[row]);
        }
    }
    return 0;
}

/* A row has the two species of its own node, then its neighbors. */
static void write_row(SUNMatrix J, int row, const sunrealtype *y) {
    int species = row % SPECIES;
    int first = row - species;
    double u = y[first];
    double v = y[first + 1];
    double reaction[SPECIES][SPECIES] = {{2 * u * v - b - 1, u * u}, {b - 2 * u * v, -u * u}};
    reaction[species][species] -= NEIGHBORS * diffusion[species];

    sunindextype *col = SM_INDEXVALS_S(J) + ROW_LENGTH * row;
    sunrealtype *value = SM_DATA_S(J) + ROW_LENGTH * row;
    for (int k = 0; k < ROW_LENGTH; k++) {
        col[k] = k < SPECIES ? first + k : beside(row, k - SPECIES);
        value[k] = k < SPECIES ? reaction[species][k] : diffusion[species];
    }
    SM_INDEXPTRS_S(J)[row + 1] = ROW_LENGTH * (row + 1);
}

static int jacobian(sunrealtype time, N_Vector state, N_Vector change, SUNMatrix J, void *user_data,
                    N_Vector work1, N_Vector work2, N_Vector work3) {
    (void)time, (void)change, (void)user_data, (void)work1, (void)work2, (void)work3;
    SM_INDEXPTRS_S(J)[0] = 0;
    for (int row = 0; row < N; row++) {
        write_row(J, row, N_VGetArrayPointer(state));
    }
    return 0;
}

static void require(int succeeded, const char *what) {
    if (!succeeded) {
        fprintf(stderr, "%s failed\n", what);
        exit(1);
    }
}

static void report(void *cvode, N_Vector state) {
    long steps = 0;
    long setups = 0;
    long iterations = 0;
    CVodeGetNumSteps(cvode, &steps);
    CVodeGetNumLinSolvSetups(cvode, &setups);
    CVodeGetNumNonlinSolvIters(cvode, &iterations);
    fprintf(stderr, "%ld steps, %ld factorizations, %ld solves\n", steps, setups, iterations);
    const sunrealtype *y = N_VGetArrayPointer(state);
    for (int first = 0; first < N; first += SPECIES) {
        printf("%.17g %.17g\n", y[first], y[first + 1]);
    }
}

int main(void) {
    SUNContext context = NULL;
    require(SUNContext_Create(0, &context) == 0, "SUNContext_Create");
    N_Vector y = N_VNew_Serial(N, context);
    SUNMatrix A = SUNSparseMatrix(N, N, ROW_LENGTH * N, CSR_MAT, context);
    SUNLinearSolver S = SUNLinSol_Caracal(y, A, context);
    void *cvode = CVodeCreate(CV_BDF, context);
    require(y && A && S && cvode, "allocation");

    set_initial_state(y);
    require(CVodeInit(cvode, rates, 0, y) == CV_SUCCESS, "CVodeInit");
    require(CVodeSStolerances(cvode, 1e-6, 1e-9) == CV_SUCCESS, "CVodeSStolerances");
    require(CVodeSetLinearSolver(cvode, S, A) == CV_SUCCESS, "CVodeSetLinearSolver");
    require(CVodeSetJacFn(cvode, jacobian) == CV_SUCCESS, "CVodeSetJacFn");
    sunrealtype time = 0;
    require(CVode(cvode, final_time, y, &time, CV_NORMAL) == CV_SUCCESS, "CVode");
    report(cvode, y);

    CVodeFree(&cvode);
    SUNLinSolFree(S);
    SUNMatDestroy(A);
    N_VDestroy(y);
    SUNContext_Free(&context);
    return 0;
}
