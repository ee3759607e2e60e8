/* Sparse products among a caller's own CUDA work: device arrays, streams and graphs. */
#include <cuda_runtime.h>

#include <cstdlib>
#include <cstring>
#include <vector>

#include "check.h"
#include "products.h"

#define CHECK_CUDA(call) CHECK((call) == cudaSuccess)
#define CHECK_OK(p, call) CHECK(spmv_gives(p, call, CARACAL_OK))
#define RUN_ON_GPU(test) (gpu_is_present() ? test() : check_skip("no GPU"), check_finish(#test))

namespace {

/* A complex product on the host and on the device, and a non-blocking stream. */
struct fixture {
    uint64_t seed = 1;
    matrix a = uneven_matrix(&seed, 5000, 9000, 3000, 3);
    product t = product_of(&seed, &a, CARACAL_COMPLEX_DOUBLE, 0.5);
    size_t y_bytes = product_bytes(&t, a.rows);
    caracal_options options = caracal_defaults();
    caracal_matrix d_A = product_view(&t);
    cudaStream_t stream = nullptr;
    void *d_x = nullptr;
    void *d_y = nullptr;
    std::vector<char *> allocations;

    fixture() {
        CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        options.stream = stream;
        d_A.start = upload(a.row_start, (a.rows + 1) * sizeof(int));
        d_A.col = upload(a.col, matrix_entries(&a) * sizeof(int));
        d_A.values = upload(t.values, product_bytes(&t, matrix_entries(&a)));
        d_x = upload(t.x, product_bytes(&t, a.cols));
        d_y = upload(t.former_y, y_bytes);
    }
    fixture(const fixture &) = delete;
    ~fixture() {
        for (char *memory : allocations) {
            cudaFree(memory);
        }
        cudaStreamDestroy(stream);
        product_free(&t);
        matrix_free(&a);
    }

    void copy(void *to, const void *from, size_t bytes) const {
        CHECK_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
        CHECK_CUDA(cudaStreamSynchronize(stream));
    }
    /* Aligned as a real is, and not as a complex value. */
    void *upload(const void *host, size_t bytes) {
        char *memory = nullptr;
        CHECK_CUDA(cudaMalloc(&memory, sizeof(double) + bytes));
        allocations.push_back(memory);
        copy(memory + sizeof(double), host, bytes);
        return memory + sizeof(double);
    }
    /* Reads y into t.y, judges it, and puts the former y back on the device. */
    bool y_is_right() const {
        copy(t.y, d_y, y_bytes);
        copy(d_y, t.former_y, y_bytes);
        return is_product(&t, t.y);
    }
};

void both_backends_take_device_arrays() {
    fixture f;
    for (int backend : {CARACAL_BACKEND_AUTO, CARACAL_BACKEND_CPU}) {
        f.options.backend = backend;
        caracal_spmv *p = caracal_spmv_create(&f.options);
        for (int kernel = FIRST_KERNEL; kernel <= LAST_KERNEL; kernel++) {
            CHECK_OK(p, caracal_spmv_analyze(p, &f.d_A, kernel));
            CHECK_OK(p, multiply_arrays(p, &f.t, f.d_x, f.d_y));
            CHECK(f.y_is_right());
            CHECK_OK(p, multiply_arrays(p, &f.t, f.t.x, f.d_y));
            CHECK(f.y_is_right());
        }
        caracal_spmv_destroy(p);
    }
}

/* Capturing fails if a call allocates or waits. */
void graphs_replay_updates_and_products_bit_for_bit() {
    fixture f;
    caracal_dense values = caracal_columns(f.t.type, matrix_entries(&f.a), 1, f.d_A.values);
    f.d_A.values = nullptr;
    caracal_spmv *p = caracal_spmv_create(&f.options);
    for (int kernel = FIRST_KERNEL; kernel <= LAST_KERNEL; kernel++) {
        cudaGraph_t graph = nullptr;
        cudaGraphExec_t replay = nullptr;
        CHECK_OK(p, caracal_spmv_analyze(p, &f.d_A, kernel));
        CHECK_CUDA(cudaStreamBeginCapture(f.stream, cudaStreamCaptureModeGlobal));
        CHECK_OK(p, caracal_spmv_update_view(p, &values));
        CHECK_OK(p, multiply_arrays(p, &f.t, f.d_x, f.d_y));
        CHECK_CUDA(cudaStreamEndCapture(f.stream, &graph));
        CHECK_CUDA(cudaGraphInstantiate(&replay, graph, 0));
        for (int change = 0; change < 2; change++) {
            for (int i = 0; i < 2 * matrix_entries(&f.a); i++) {
                static_cast<double *>(f.t.values)[i] = random_value(&f.seed) / 3;
            }
            f.copy(values.values, f.t.values, product_bytes(&f.t, matrix_entries(&f.a)));
            CHECK_CUDA(cudaGraphLaunch(replay, f.stream));
            CHECK(f.y_is_right());
            void *first = copy_of(f.t.y, f.y_bytes);
            for (int run = 0; run < 10; run++) {
                CHECK_CUDA(cudaGraphLaunch(replay, f.stream));
                CHECK(f.y_is_right() && memcmp(first, f.t.y, f.y_bytes) == 0);
            }
            free(first);
        }
        cudaGraphExecDestroy(replay);
        cudaGraphDestroy(graph);
    }
    caracal_spmv_destroy(p);
}

/* Products overlap at their ends, yet each must see the whole of the one before. A shift by a row
 * is exact, and carries a stale entry to the end. */
void a_product_may_read_the_one_before() {
    enum { N = 300000, PRODUCTS = 50 };
    fixture f;
    std::vector<int> row(N);
    std::vector<int> col(N);
    std::vector<double> ones(N, 1);
    std::vector<double> x(N);
    for (int i = 0; i < N; i++) {
        row[i] = i;
        col[i] = (i + N - 1001) % N;
    }
    caracal_matrix A = caracal_coo(N, N, row.data(), col.data(), ones.data());
    caracal_spmv *p = caracal_spmv_create(&f.options);
    for (int kernel = FIRST_KERNEL; kernel <= LAST_KERNEL; kernel++) {
        x.assign(row.begin(), row.end());
        double *d_vector[] = {static_cast<double *>(f.upload(x.data(), N * sizeof(double))),
                              static_cast<double *>(f.upload(ones.data(), N * sizeof(double)))};
        CHECK_OK(p, caracal_spmv_analyze(p, &A, kernel));
        for (int i = 0; i < PRODUCTS; i++) {
            CHECK_OK(p, caracal_spmv_multiply(p, 1, d_vector[i % 2], 0, d_vector[1 - i % 2]));
        }
        f.copy(x.data(), d_vector[PRODUCTS % 2], N * sizeof(double));
        int wrong = 0;
        for (int i = 0; i < N; i++) {
            wrong += x[(i + 1001 * PRODUCTS) % N] != i;
        }
        CHECK(wrong == 0);
    }
    caracal_spmv_destroy(p);
}

} // namespace

int main() {
    RUN_ON_GPU(both_backends_take_device_arrays);
    RUN_ON_GPU(graphs_replay_updates_and_products_bit_for_bit);
    RUN_ON_GPU(a_product_may_read_the_one_before);
    return check_exit_code();
}
