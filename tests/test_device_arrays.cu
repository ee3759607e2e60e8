/* The solver among a caller's own CUDA work: device arrays, streams, graphs and device memory. */
#include <cuda_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "check.h"
#include "systems.h"

#define CHECK_CUDA(call) CHECK((call) == cudaSuccess)
#define CHECK_OK(s, call) CHECK(is_status(s, call, CARACAL_OK))
#define RUN_ON_GPU(test) (gpu_is_present() ? test() : check_skip("no GPU"), check_finish(#test))

namespace {

template <typename T>
struct device_array {
    T *data = nullptr;
    size_t count;

    device_array(const T *host, size_t length) : count(length) {
        CHECK_CUDA(cudaMalloc(&data, count * sizeof(T)));
        upload(host);
    }
    device_array(const device_array &) = delete;
    ~device_array() {
        cudaFree(data);
    }
    /* A small copy returns before it lands, and a non-blocking stream would not wait for it. */
    void upload(const T *host) {
        CHECK_CUDA(cudaMemcpy(data, host, count * sizeof(T), cudaMemcpyHostToDevice));
        CHECK_CUDA(cudaStreamSynchronize(cudaStreamLegacy));
    }
    std::vector<T> download() const {
        std::vector<T> host(count);
        CHECK_CUDA(cudaMemcpy(host.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
        return host;
    }
};

std::vector<double> known_rhs(const matrix &a) {
    double *b = matrix_known_rhs(&a, CARACAL_PLAIN);
    std::vector<double> copy(b, b + a.rows);
    free(b);
    return copy;
}

__global__ void scale_by(double *values, size_t count, double factor) {
    size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    if (i < count) {
        values[i] *= factor;
    }
}

/* A generated system on the host and on the device, and a solver on a non-blocking stream. */
struct fixture {
    matrix a;
    std::vector<double> b;
    device_array<int> d_start;
    device_array<int> d_col;
    device_array<double> d_values;
    device_array<double> d_b;
    device_array<double> d_x;
    cudaStream_t stream = nullptr;
    caracal_solver *s = nullptr;

    explicit fixture(const char *name = "cd3d-12", int backend = CARACAL_BACKEND_GPU)
        : a(generated(name)), b(known_rhs(a)), d_start(a.row_start, a.rows + 1),
          d_col(a.col, matrix_entries(&a)), d_values(a.values, matrix_entries(&a)),
          d_b(b.data(), b.size()), d_x(b.data(), b.size()) {
        CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        caracal_options options = caracal_defaults();
        options.backend = backend;
        options.stream = stream;
        s = caracal_create(&options);
    }
    ~fixture() {
        caracal_destroy(s);
        cudaStreamDestroy(stream);
        matrix_free(&a);
    }

    caracal_matrix view() const {
        return caracal_csr(a.rows, d_start.data, d_col.data, d_values.data);
    }
    caracal_status factor_and_solve() {
        caracal_status status = caracal_factor(s, d_values.data);
        return status < 0 ? status : caracal_solve(s, d_b.data, d_x.data);
    }
    caracal_status run() {
        caracal_matrix A = view();
        caracal_status status = caracal_analyze(s, &A);
        return status < 0 ? status : factor_and_solve();
    }
    /* One blocking round, so that nothing is left to load or to allocate. */
    bool warm_up_and_go_asynchronous() {
        return CHECK_OK(s, run()) && CHECK_OK(s, caracal_set(s, "asynchronous", "on")) &&
               CHECK_OK(s, factor_and_solve()) && CHECK_OK(s, caracal_wait(s));
    }
    /* These two change the host's copy at once, and the device's in the order of the stream. */
    void scale_values(double factor) {
        scale(a.values, d_values, factor);
    }
    void scale_b(double factor) {
        scale(b.data(), d_b, factor);
    }
    bool is_solution(const std::vector<double> &x) const {
        return matrix_backward_error(&a, CARACAL_PLAIN, b.data(), x.data()) <= 1e-14;
    }
    bool is_solved() const {
        return is_solution(d_x.download());
    }

  private:
    void scale(double *host, device_array<double> &device, double factor) {
        for (size_t i = 0; i < device.count; i++) {
            host[i] *= factor;
        }
        scale_by<<<(device.count + 255) / 256, 256, 0, stream>>>(device.data, device.count, factor);
    }
};

/* Gives up after so many cycles, so that a solver that wrongly waits for it cannot hang. */
__global__ void spin_until(const volatile int *open, long long most_cycles) {
    long long start = clock64();
    while (!*open && clock64() - start < most_cycles) {
    }
}

/* Holds a stream up until it goes out of scope, or for about so many seconds. */
struct gate {
    int *open = nullptr;
    cudaStream_t stream;

    gate(cudaStream_t held, double seconds) : stream(held) {
        CHECK_CUDA(cudaHostAlloc(&open, sizeof *open, cudaHostAllocMapped));
        *open = 0;
        spin_until<<<1, 1, 0, stream>>>(open, (long long)(seconds * 1.5e9));
    }
    gate(const gate &) = delete;
    ~gate() {
        *(volatile int *)open = 1;
        cudaStreamSynchronize(stream);
        cudaFreeHost(open);
    }
};

size_t free_device_bytes() {
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    CHECK_CUDA(cudaDeviceSynchronize());
    CHECK_CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
    return free_bytes;
}

/* ---- Arrays ---- */

void device_arrays_are_detected_and_left_unchanged() {
    fixture f;
    CHECK_OK(f.s, f.run());
    CHECK(f.is_solved() && f.d_b.download() == f.b);
    CHECK(f.d_values.download() == std::vector<double>(f.a.values, f.a.values + f.d_values.count));
    CHECK(f.d_col.download() == std::vector<int>(f.a.col, f.a.col + f.d_col.count));
}

void device_arrays_may_be_declared() {
    fixture f;
    CHECK_OK(f.s, caracal_set(f.s, "memory", "device"));
    CHECK_OK(f.s, f.run());
    CHECK(f.is_solved());
}

void host_and_device_arrays_mix() {
    fixture f;
    std::vector<double> x(f.b.size());
    caracal_matrix A = caracal_csr(f.a.rows, f.a.row_start, f.a.col, f.d_values.data);
    CHECK_OK(f.s, solve_doubles(f.s, &A, f.b.data(), f.d_x.data));
    CHECK(f.is_solved());
    CHECK_OK(f.s, caracal_factor(f.s, f.a.values));
    CHECK_OK(f.s, caracal_solve(f.s, f.d_b.data, x.data()));
    CHECK(f.is_solution(x));
}

void one_call_solves_in_place_on_the_device() {
    fixture f;
    caracal_matrix A = f.view();
    CHECK(caracal_spsolve(&A, f.d_x.data, f.d_x.data) == CARACAL_OK);
    CHECK(f.is_solved());
}

void the_cpu_backend_solves_or_refuses_device_arrays() {
    fixture f("cd2d-10", CARACAL_BACKEND_CPU);
    caracal_status status = f.run();
    CHECK(status == CARACAL_OK ? f.is_solved() : status < 0);
}

/* Seven systems by rows, in the first columns of a wider array, with the transpose. */
void strided_columns_solve_in_place_on_the_device() {
    const int cols = 7;
    const int width = 9;
    fixture f;
    int n = f.a.rows;
    uint64_t seed = 1;
    std::vector<double> B((size_t)n * width);
    for (double &value : B) {
        value = random_value(&seed);
    }
    device_array<double> d_X(B.data(), B.size());
    caracal_dense view = caracal_columns(CARACAL_DOUBLE, n, cols, d_X.data);
    view.row_stride = width;
    view.col_stride = 1;
    CHECK_OK(f.s, f.run());
    CHECK_OK(f.s, caracal_solve_view(f.s, CARACAL_TRANSPOSE, &view, &view));
    std::vector<double> X = d_X.download();
    for (int j = 0; j < width; j++) {
        std::vector<double> b(n);
        std::vector<double> x(n);
        for (int i = 0; i < n; i++) {
            b[i] = B[i * width + j];
            x[i] = X[i * width + j];
        }
        CHECK(j < cols ? matrix_backward_error(&f.a, CARACAL_TRANSPOSE, b.data(), x.data()) <= 1e-14
                       : x == b);
    }
}

/* ---- Streams ---- */

void blocking_calls_follow_earlier_work_on_the_stream() {
    fixture f;
    CHECK_OK(f.s, f.run());
    f.scale_b(1); /* loading a kernel would wait for the gate */
    gate delay(f.stream, 0.03);
    f.scale_values(2);
    f.scale_b(-3);
    CHECK_OK(f.s, f.factor_and_solve());
    CHECK(f.is_solved());
}

void blocking_calls_do_not_wait_for_other_streams() {
    fixture f;
    cudaStream_t other;
    CHECK_CUDA(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    CHECK_OK(f.s, f.run());
    CHECK_OK(f.s, f.factor_and_solve());
    {
        gate closed(other, 1);
        CHECK_OK(f.s, f.factor_and_solve());
        CHECK(cudaStreamQuery(other) == cudaErrorNotReady);
    }
    CHECK_CUDA(cudaStreamDestroy(other));
}

void asynchronous_calls_only_enqueue() {
    fixture f;
    f.scale_b(1);
    if (!f.warm_up_and_go_asynchronous()) {
        return;
    }
    {
        gate closed(f.stream, 1);
        f.scale_values(2);
        f.scale_b(-3);
        CHECK_OK(f.s, f.factor_and_solve());
        CHECK(cudaStreamQuery(f.stream) == cudaErrorNotReady);
    }
    CHECK_OK(f.s, caracal_wait(f.s));
    CHECK(f.is_solved());
}

void destroy_waits_for_pending_work() {
    fixture f;
    f.scale_b(1);
    if (!f.warm_up_and_go_asynchronous()) {
        return;
    }
    gate delay(f.stream, 0.03);
    f.scale_b(5);
    CHECK_OK(f.s, caracal_solve(f.s, f.d_b.data, f.d_x.data));
    caracal_destroy(f.s);
    f.s = nullptr;
    CHECK(f.is_solved());
}

/* A healthy round follows the bad one before the wait, and must not hide it. */
caracal_status wait_after_bad_round(fixture &f, const std::vector<double> &values) {
    device_array<double> d_bad(values.data(), values.size());
    caracal_factor(f.s, d_bad.data);
    caracal_solve(f.s, f.d_b.data, f.d_x.data);
    f.factor_and_solve();
    caracal_status status = caracal_wait(f.s);
    CHECK(f.is_solved());
    CHECK_OK(f.s, f.factor_and_solve());
    CHECK_OK(f.s, caracal_wait(f.s));
    return status;
}

void wait_reports_a_value_that_is_not_finite() {
    fixture f;
    std::vector<double> values = f.d_values.download();
    values[values.size() / 2] = NAN;
    if (f.warm_up_and_go_asynchronous()) {
        CHECK(is_status(f.s, wait_after_bad_round(f, values), CARACAL_NOT_FINITE));
    }
}

void wait_reports_a_singular_matrix_even_unchecked() {
    fixture f;
    std::vector<double> values = f.d_values.download();
    for (int e = f.a.row_start[100]; e < f.a.row_start[101]; e++) {
        values[e] = 0;
    }
    if (f.warm_up_and_go_asynchronous()) {
        CHECK(wait_after_bad_round(f, values) != CARACAL_OK);
        CHECK_OK(f.s, caracal_set(f.s, "check", "off"));
        CHECK(wait_after_bad_round(f, values) != CARACAL_OK);
    }
}

/* A uniform scale would not do: the scaled matrix, and so its factors, could stay as they were. */
void grow_diagonal(fixture &f) {
    for (int i = 0; i < f.a.rows; i++) {
        for (int e = f.a.row_start[i]; e < f.a.row_start[i + 1]; e++) {
            f.a.values[e] *= f.a.col[e] == i ? 2.5 + i % 3 : 1;
        }
    }
    f.d_values.upload(f.a.values);
}

void check_replays_in_the_callers_graph(fixture &f) {
    if (!f.warm_up_and_go_asynchronous()) {
        return;
    }
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    CHECK_CUDA(cudaStreamBeginCapture(f.stream, cudaStreamCaptureModeGlobal));
    CHECK_OK(f.s, f.factor_and_solve());
    if (!CHECK_CUDA(cudaStreamEndCapture(f.stream, &graph)) ||
        !CHECK_CUDA(cudaGraphInstantiateWithFlags(&replay, graph, 0))) {
        return;
    }
    scale_by<<<1, 1, 0, f.stream>>>(f.d_values.data, 1, NAN);
    CHECK_CUDA(cudaGraphLaunch(replay, f.stream));
    CHECK(is_status(f.s, caracal_wait(f.s), CARACAL_NOT_FINITE));
    for (int round = 0; round < 3; round++) {
        grow_diagonal(f);
        f.scale_values(2);
        f.scale_b(-3);
        CHECK_CUDA(cudaGraphLaunch(replay, f.stream));
        CHECK_OK(f.s, caracal_wait(f.s));
        CHECK(f.is_solved());
    }
    CHECK_CUDA(cudaGraphExecDestroy(replay));
    CHECK_CUDA(cudaGraphDestroy(graph));
}

void factor_and_solve_replay_in_the_callers_graph() {
    fixture f("cd3d-20");
    check_replays_in_the_callers_graph(f);
}

/* The graph holds the refinement too, without which single factors would miss the tolerance. */
void mixed_precision_replays_in_the_callers_graph() {
    fixture f("cd3d-20");
    CHECK_OK(f.s, caracal_set(f.s, "precision", "mixed"));
    check_replays_in_the_callers_graph(f);
    CHECK(strcmp(caracal_get_text(f.s, "precision"), "mixed") == 0);
    CHECK(caracal_get_int(f.s, "refinement_steps") >= 1);
}

void symmetric_factors_replay_in_the_callers_graph() {
    fixture f("darcy-6");
    CHECK_OK(f.s, caracal_set(f.s, "factorization", "ldl"));
    check_replays_in_the_callers_graph(f);
    CHECK(strcmp(caracal_get_text(f.s, "factorization"), "ldl") == 0);
    CHECK(caracal_get_int(f.s, "negative_eigenvalues") == 6L * 6 * 6 * 6);
}

/* The first call spoils the capture, so the second meets several errors of CUDA's in a row. */
void blocking_calls_fail_in_a_capture_and_leave_no_error_behind() {
    fixture f;
    CHECK_OK(f.s, f.run());
    CHECK_CUDA(cudaStreamBeginCapture(f.stream, cudaStreamCaptureModeGlobal));
    for (int call = 0; call < 2; call++) {
        CHECK(is_status(f.s, caracal_factor(f.s, f.d_values.data), CARACAL_GPU_ERROR));
        CHECK_CUDA(cudaGetLastError());
    }
    cudaGraph_t graph = nullptr;
    CHECK(cudaStreamEndCapture(f.stream, &graph) == cudaErrorStreamCaptureInvalidated);
    cudaGetLastError();
    f.scale_b(-3);
    CHECK_OK(f.s, f.factor_and_solve());
    CHECK(f.is_solved());
}

/* ---- Memory. These read the whole GPU's free memory, so nothing else may be using it. ---- */

void device_memory_is_flat_over_many_rounds() {
    fixture f;
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, f.a.rows, 1, f.d_b.data);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, f.a.rows, 1, f.d_x.data);
    size_t free_after_warm_up = 0;
    bool ok = CHECK_OK(f.s, f.run());
    for (int round = 0; ok && round < 300; round++) {
        ok = CHECK_OK(f.s, caracal_solve_view(f.s, CARACAL_TRANSPOSE, &B, &X)) &&
             CHECK_OK(f.s, f.factor_and_solve());
        if (round == 1) {
            free_after_warm_up = free_device_bytes();
        }
    }
    CHECK(free_device_bytes() >= free_after_warm_up);
}

void destroy_returns_the_device_memory() {
    size_t free_after_warm_up = 0;
    for (int round = 0; round < 8; round++) {
        if (round == 2) {
            free_after_warm_up = free_device_bytes();
        }
        fixture f("cd3d-20");
        CHECK_OK(f.s, f.run());
    }
    CHECK(free_device_bytes() >= free_after_warm_up);
}

/* Device hooks that refuse one allocation, and hand out the others full of NaN. */
struct device_ledger {
    int refused;
    int requests;
    size_t live_bytes;
    size_t peak_bytes;

    static void *allocate(void *context, size_t bytes, void *stream) {
        device_ledger &book = *static_cast<device_ledger *>(context);
        void *memory = nullptr;
        if (++book.requests != book.refused && CHECK_CUDA(cudaMalloc(&memory, bytes))) {
            CHECK_CUDA(cudaMemsetAsync(memory, 0xFF, bytes, static_cast<cudaStream_t>(stream)));
            book.live_bytes += bytes;
            book.peak_bytes = std::max(book.peak_bytes, book.live_bytes);
        }
        return memory;
    }
    static void release(void *context, void *memory, size_t bytes, void *) {
        static_cast<device_ledger *>(context)->live_bytes -= bytes;
        CHECK_CUDA(cudaFree(memory));
    }
};

/* Host arrays and a transpose, so that the solver needs its staging buffers too. */
caracal_status factor_and_solve_transposed(caracal_solver *s, const matrix &a) {
    caracal_matrix A = matrix_view(&a);
    caracal_status status = analyze_and_factor(s, &A, matrix_entries(&a));
    double error = NAN;
    status = status < 0 ? status : solve_known(s, &a, CARACAL_TRANSPOSE, &error);
    CHECK(status != CARACAL_OK || error <= 1e-14);
    return status;
}

void each_device_allocation_may_fail() {
    matrix a = generated("cd3d-12");
    device_ledger book = {};
    for (int refused = 1; book.requests >= book.refused; refused++) {
        book = device_ledger{refused, 0, 0, 0};
        caracal_options options = caracal_defaults();
        options.backend = CARACAL_BACKEND_GPU;
        options.device_allocator = {device_ledger::allocate, device_ledger::release, &book};
        caracal_solver *s = caracal_create(&options);
        caracal_status status = factor_and_solve_transposed(s, a);
        if (book.requests >= refused) {
            CHECK(is_status(s, status, CARACAL_OUT_OF_MEMORY));
            status = factor_and_solve_transposed(s, a);
        }
        CHECK_OK(s, status);
        CHECK(caracal_get_real(s, "peak_device_bytes") >= book.peak_bytes);
        caracal_destroy(s);
        CHECK(book.live_bytes == 0);
    }
    CHECK(book.requests > 0);
    matrix_free(&a);
}

/* The factors of this problem take about 250 MB, so the cache must switch itself on. */
void a_nearly_full_device_solves_within_what_is_free() {
    const size_t left_free = (size_t)128 << 20;
    fixture f("cd3d-40");
    void *ballast = nullptr;
    if (cudaMalloc(&ballast, free_device_bytes() - left_free) != cudaSuccess) {
        cudaGetLastError();
        check_skip("cannot fill the GPU");
        return;
    }
    CHECK_OK(f.s, f.run());
    CHECK(f.is_solved());
    CHECK(caracal_get_real(f.s, "peak_device_bytes") <= left_free);
    CHECK_CUDA(cudaFree(ballast));
    CHECK_OK(f.s, f.run());
    CHECK(f.is_solved());
}

} // namespace

int main(void) {
    RUN_ON_GPU(device_arrays_are_detected_and_left_unchanged);
    RUN_ON_GPU(device_arrays_may_be_declared);
    RUN_ON_GPU(host_and_device_arrays_mix);
    RUN_ON_GPU(one_call_solves_in_place_on_the_device);
    RUN_ON_GPU(the_cpu_backend_solves_or_refuses_device_arrays);
    RUN_ON_GPU(strided_columns_solve_in_place_on_the_device);
    RUN_ON_GPU(blocking_calls_follow_earlier_work_on_the_stream);
    RUN_ON_GPU(blocking_calls_do_not_wait_for_other_streams);
    RUN_ON_GPU(asynchronous_calls_only_enqueue);
    RUN_ON_GPU(destroy_waits_for_pending_work);
    RUN_ON_GPU(wait_reports_a_value_that_is_not_finite);
    RUN_ON_GPU(wait_reports_a_singular_matrix_even_unchecked);
    RUN_ON_GPU(factor_and_solve_replay_in_the_callers_graph);
    RUN_ON_GPU(mixed_precision_replays_in_the_callers_graph);
    RUN_ON_GPU(symmetric_factors_replay_in_the_callers_graph);
    RUN_ON_GPU(blocking_calls_fail_in_a_capture_and_leave_no_error_behind);
    RUN_ON_GPU(device_memory_is_flat_over_many_rounds);
    RUN_ON_GPU(destroy_returns_the_device_memory);
    RUN_ON_GPU(each_device_allocation_may_fail);
    RUN_ON_GPU(a_nearly_full_device_solves_within_what_is_free);
    return check_exit_code();
}
