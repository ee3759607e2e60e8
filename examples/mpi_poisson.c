/* One process a GPU: each rank assembles its own planes of a 3D Poisson problem, and gets its own
 * part of the solution. No GPU holds all the factors.
 *
 *     nvcc -O2 -arch=native -ccbin mpicxx -Xcompiler -fopenmp -DCARACAL_CUDA -DCARACAL_NCCL \
 *         mpi_poisson.c caracal_kernels.cu -lcublas -lcusolver -lnccl -o mpi_poisson
 *     mpirun -n 4 ./mpi_poisson */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <cuda_runtime.h>
#include <math.h>
#include <mpi.h>
#include <nccl.h>
#include <stdio.h>

enum { SIDE = 32, PLANE = SIDE * SIDE, N = SIDE * PLANE, STENCIL = 7 };

static int row_start[N + 1];
static int col[STENCIL * N];
static double values[STENCIL * N];
static double x[N];

/* The ranks of a machine take its GPUs in turn. */
static ncclComm_t join_ranks(int rank, int ranks) {
    MPI_Comm machine;
    int local_rank = 0;
    int gpus = 0;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_free(&machine);
    if (cudaGetDeviceCount(&gpus) != cudaSuccess ||
        cudaSetDevice(local_rank % gpus) != cudaSuccess) {
        fprintf(stderr, "rank %d has no GPU\n", rank);
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    ncclUniqueId id;
    ncclComm_t communicator = NULL;
    if (rank == 0) {
        ncclGetUniqueId(&id);
    }
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (ncclCommInitRank(&communicator, ranks, id, rank) != ncclSuccess) {
        fprintf(stderr, "rank %d: %s\n", rank, ncclGetLastError(NULL));
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
    return communicator;
}

/* Offsets count from this rank's first row, and columns over the whole matrix. x gets the sums of
 * the rows, so that the solution is all ones. */
static void assemble(int first_row, int rows) {
    static const int strides[] = {1, SIDE, PLANE};
    int entries = 0;
    for (int i = 0; i < rows; i++) {
        int row = first_row + i;
        col[entries] = row;
        values[entries++] = 6;
        for (int axis = 0; axis < 3; axis++) {
            int coordinate = row / strides[axis] % SIDE;
            for (int step = -1; step <= 1; step += 2) {
                if (coordinate + step >= 0 && coordinate + step < SIDE) {
                    col[entries] = row + step * strides[axis];
                    values[entries++] = -1;
                }
            }
        }
        x[i] = STENCIL - (entries - row_start[i]);
        row_start[i + 1] = entries;
    }
}

int main(int argc, char **argv) {
    int rank = 0;
    int ranks = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    ncclComm_t communicator = join_ranks(rank, ranks);

    int first_row = SIDE * rank / ranks * PLANE;
    int rows = SIDE * (rank + 1) / ranks * PLANE - first_row;
    assemble(first_row, rows);
    caracal_matrix A = caracal_csr(N, row_start, col, values);
    A.first_row = first_row;
    A.local_rows = rows;

    /* Every rank makes the same calls, and gets the same statuses. */
    caracal_options options = caracal_defaults();
    options.communicator = communicator;
    caracal_solver *s = caracal_create(&options);
    caracal_status status = caracal_analyze(s, &A);
    if (status == CARACAL_OK) {
        status = caracal_factor(s, values);
    }
    if (status == CARACAL_OK) {
        status = caracal_solve(s, x, x);
    }
    double error = 0;
    for (int i = 0; i < rows; i++) {
        error = fmax(error, fabs(x[i] - 1));
    }
    printf("rank %d: %s, %d rows within %.1e of the solution, %.0f MB on its GPU\n", rank,
           caracal_message(s), rows, error, caracal_get_real(s, "peak_device_bytes") / 1e6);

    caracal_destroy(s);
    ncclCommDestroy(communicator);
    MPI_Finalize();
    return status == CARACAL_OK && error < 1e-9 ? 0 : 1;
}
