/* A heat wave crosses a cube whose conductivity is its temperature: dT/dt = div(T grad T).
 *
 * Each implicit step takes its conductivities from the step before, so it has a new matrix. The GPU
 * assembles, factors and solves it, and the host only enqueues that work. The analysis does run on
 * the host, and would fetch a matrix that lay on the GPU. So the host gives it one of its own
 * making, once, and no matrix ever comes back.
 *
 *     nvcc -O2 -arch=native -DCARACAL_CUDA heat_wave.cu caracal_kernels.cu -lcublas -lcusolver */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int side = 32; /* inner nodes along an edge */
constexpr int n = side * side * side;
constexpr int faces = 6;
constexpr int stencil = faces + 1; /* a row has an entry for each face, then its diagonal */
constexpr int steps = 50;
constexpr double spacing = 1.0 / (side + 1);
constexpr double time_step = 0.02;
constexpr int block = 256;

/* ---- The grid and the equations ---- */

/* Coordinates run from 0 to side - 1. The walls are at -1 and at side. */
struct node {
    int at[3];
};

static __host__ __device__ node node_of(int row) {
    return {{row % side, row / side % side, row / side / side}};
}

static __host__ __device__ node across(node from, int face) {
    from.at[face / 2] += face % 2 == 0 ? -1 : 1;
    return from;
}

/* -1 for a node in a wall. */
static __host__ __device__ int row_of(node p) {
    for (int coordinate : p.at) {
        if (coordinate < 0 || coordinate == side) {
            return -1;
        }
    }
    return p.at[0] + side * (p.at[1] + side * p.at[2]);
}

/* A plane wave, which gives the start and the walls. It solves the discrete equations too. */
static __host__ __device__ double wave(node p, double time) {
    return 1 + spacing * (p.at[0] + 2 * p.at[1] + 3 * p.at[2]) + (1 + 4 + 9) * time;
}

/* Writes a row of the backward Euler step from `time`, and returns its right-hand side. */
static __host__ __device__ double assemble_row(int row, double time, const double *temperature,
                                               double *entries) {
    double diagonal = 1;
    double heat = temperature[row];
    for (int face = 0; face < faces; face++) {
        node neighbor = across(node_of(row), face);
        int col = row_of(neighbor);
        double beyond = col >= 0 ? temperature[col] : wave(neighbor, time);
        double conductance = (temperature[row] + beyond) / 2 * time_step / (spacing * spacing);
        diagonal += conductance;
        entries[face] = col >= 0 ? -conductance : 0;
        heat += col >= 0 ? 0 : conductance * wave(neighbor, time + time_step);
    }
    entries[faces] = diagonal;
    return heat;
}

/* A thread a row. */
static __global__ void assemble(double time, const double *temperature, double *values,
                                double *heat) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < n) {
        heat[row] = assemble_row(row, time, temperature, values + stencil * row);
    }
}

/* ---- Solving ---- */

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        std::exit(1);
    }
}

static void check(const caracal_solver *s, caracal_status status) {
    if (status != CARACAL_OK) {
        std::fprintf(stderr, "caracal: %s\n", caracal_message(s));
        std::exit(1);
    }
}

/* Any typical values will do, since they only choose the scaling. Without them, the first
 * factorization would fetch its own. A wall's entry points at the diagonal, which keeps all rows
 * equally long: duplicates are summed. */
static void analyze(caracal_solver *s, const std::vector<double> &temperature) {
    std::vector<int> row_start(n + 1);
    std::vector<int> col(stencil * n);
    std::vector<double> values(stencil * n);
    for (int row = 0; row < n; row++) {
        for (int k = 0; k < stencil; k++) {
            int neighbor = k < faces ? row_of(across(node_of(row), k)) : row;
            col[stencil * row + k] = neighbor >= 0 ? neighbor : row;
        }
        assemble_row(row, 0, temperature.data(), &values[stencil * row]);
        row_start[row + 1] = stencil * (row + 1);
    }
    caracal_matrix A = caracal_csr(n, row_start.data(), col.data(), values.data());
    check(s, caracal_analyze(s, &A));
}

/* Takes all steps. The stream keeps them in order, so one set of arrays serves them all. */
static void simulate(caracal_solver *s, cudaStream_t stream, std::vector<double> &temperature) {
    constexpr size_t bytes = n * sizeof(double);
    double *d_temperature = nullptr;
    double *d_heat = nullptr;
    double *d_values = nullptr;
    check(cudaMalloc(&d_temperature, bytes));
    check(cudaMalloc(&d_heat, bytes));
    check(cudaMalloc(&d_values, stencil * bytes));
    check(cudaMemcpyAsync(d_temperature, temperature.data(), bytes, cudaMemcpyDefault, stream));

    for (int step = 0; step < steps; step++) {
        assemble<<<(n + block - 1) / block, block, 0, stream>>>(step * time_step, d_temperature,
                                                                d_values, d_heat);
        check(cudaGetLastError());
        check(s, caracal_factor(s, d_values));
        check(s, caracal_solve(s, d_heat, d_temperature));
    }
    check(s, caracal_wait(s)); /* the verdict on every step's accuracy */

    check(cudaMemcpyAsync(temperature.data(), d_temperature, bytes, cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    cudaFree(d_temperature);
    cudaFree(d_heat);
    cudaFree(d_values);
}

int main() {
    std::vector<double> temperature(n);
    for (int row = 0; row < n; row++) {
        temperature[row] = wave(node_of(row), 0);
    }

    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    caracal_options options = caracal_defaults();
    options.backend = CARACAL_BACKEND_GPU;
    options.stream = stream;
    options.asynchronous = CARACAL_ON;
    options.ladder = CARACAL_LADDER_REPIVOT; /* the steps beyond it need the values on the host */
    caracal_solver *s = caracal_create(&options);
    analyze(s, temperature);
    simulate(s, stream, temperature);
    std::printf("%d steps of %d unknowns on %s\n", steps, n, caracal_get_text(s, "device"));
    caracal_destroy(s);
    cudaStreamDestroy(stream);

    int right = 0;
    for (int row = 0; row < n; row++) {
        right += std::fabs(temperature[row] - wave(node_of(row), steps * time_step)) < 1e-9;
    }
    std::printf("%d temperatures are within 1e-9 of the exact wave\n", right);
    return right == n ? 0 : 1;
}
