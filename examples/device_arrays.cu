/* Assembles a diffusion problem on the GPU and solves it there, all on the caller's stream. Only
 * the answer comes back, to be checked.
 *
 *     nvcc -O2 -arch=native -DCARACAL_CUDA device_arrays.cu caracal_kernels.cu \
 *         -lcublas -lcusolver */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int side = 200; /* of a periodic square grid */
constexpr int n = side * side;
constexpr int stencil = 5;
constexpr int block = 256;

static void check(cudaError_t error) {
    if (error != cudaSuccess) {
        std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(error));
        std::exit(1);
    }
}

template <typename T>
static T *device_array(int count) {
    T *array = nullptr;
    check(cudaMalloc(&array, count * sizeof(T)));
    return array;
}

static __host__ __device__ double exact(int node) {
    return 2 + sin(0.01 * node);
}

static __device__ int node_at(int i, int j) {
    return (i + side) % side * side + (j + side) % side;
}

/* A thread writes a row of I - Laplacian, and the entry of b that makes `exact` the solution.
 * Columns need not be sorted. */
static __global__ void assemble(int *row_start, int *col, double *val, double *b) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row <= n) {
        row_start[row] = stencil * row;
    }
    if (row >= n) {
        return;
    }
    int i = row / side;
    int j = row % side;
    int nodes[stencil] = {row, node_at(i - 1, j), node_at(i + 1, j), node_at(i, j - 1),
                          node_at(i, j + 1)};
    b[row] = 0;
    for (int k = 0; k < stencil; k++) {
        double weight = k == 0 ? 5 : -1;
        col[stencil * row + k] = nodes[k];
        val[stencil * row + k] = weight;
        b[row] += weight * exact(nodes[k]);
    }
}

/* Caracal sees by itself that the arrays are on the device. */
static bool solve(cudaStream_t stream, const int *d_row_start, const int *d_col,
                  const double *d_val, const double *d_b, double *d_x) {
    caracal_options options = caracal_defaults();
    options.stream = stream;
    caracal_solver *s = caracal_create(&options);
    caracal_matrix A = caracal_csr(n, d_row_start, d_col, d_val);
    bool solved = caracal_analyze(s, &A) == CARACAL_OK && caracal_factor(s, d_val) == CARACAL_OK &&
                  caracal_solve(s, d_b, d_x) == CARACAL_OK;
    if (solved) {
        std::printf("%d unknowns on the %s, backward error %.1e\n", n,
                    caracal_get_text(s, "backend"), caracal_get_real(s, "backward_error"));
    } else {
        std::fprintf(stderr, "caracal: %s\n", caracal_message(s));
    }
    caracal_destroy(s);
    return solved;
}

static bool is_exact(cudaStream_t stream, const double *d_x) {
    std::vector<double> x(n);
    check(cudaMemcpyAsync(x.data(), d_x, n * sizeof(double), cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    int right = 0;
    for (int node = 0; node < n; node++) {
        right += std::fabs(x[node] - exact(node)) < 1e-12;
    }
    std::printf("%d of them match the exact solution\n", right);
    return right == n;
}

int main() {
    cudaStream_t stream = nullptr;
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    int *d_row_start = device_array<int>(n + 1);
    int *d_col = device_array<int>(stencil * n);
    double *d_val = device_array<double>(stencil * n);
    double *d_b = device_array<double>(n);
    double *d_x = device_array<double>(n);

    /* No wait is needed after this: Caracal's work follows it on the stream. */
    assemble<<<n / block + 1, block, 0, stream>>>(d_row_start, d_col, d_val, d_b);
    check(cudaGetLastError());
    bool right = solve(stream, d_row_start, d_col, d_val, d_b, d_x) && is_exact(stream, d_x);

    cudaFree(d_row_start);
    cudaFree(d_col);
    cudaFree(d_val);
    cudaFree(d_b);
    cudaFree(d_x);
    cudaStreamDestroy(stream);
    return right ? 0 : 1;
}
