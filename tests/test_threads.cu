/* The GPU inside a program with other threads, with graph captures of its own, and with children.
 */
#include <cuda_runtime.h>

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>
#include <vector>

#include "check.h"
#include "systems.h"

#define CHECK_CUDA(call) CHECK((call) == cudaSuccess)
#define RUN_ON_GPU(test) (gpu_is_present() ? test() : check_skip("no GPU"), check_finish(#test))

namespace {

/* ---- What a program does with Caracal. These run on any thread, so they make no checks. ---- */

struct problem {
    matrix a;
    std::vector<double> b;

    explicit problem(const char *name) : a(generated(name)) {
        double *known = matrix_known_rhs(&a, CARACAL_PLAIN);
        b.assign(known, known + a.rows);
        free(known);
    }
    problem(const problem &) = delete;
    ~problem() {
        matrix_free(&a);
    }

    bool has_solution(const double *x) const {
        return matrix_backward_error(&a, CARACAL_PLAIN, b.data(), x) <= 1e-14;
    }
};

const problem &small_mesh() {
    static const problem mesh("cd3d-16");
    return mesh;
}

/* Its largest fronts go to cuBLAS. */
const problem &large_mesh() {
    static const problem mesh("cd3d-45");
    return mesh;
}

caracal_options gpu_options(cudaStream_t stream = nullptr) {
    caracal_options options = caracal_defaults();
    options.backend = CARACAL_BACKEND_GPU;
    options.stream = stream;
    options.threads = 1;
    return options;
}

bool solves_mesh(caracal_solver *s, const problem &mesh) {
    const caracal_matrix A = matrix_view(&mesh.a);
    std::vector<double> x(mesh.b.size());
    return is_status(s, solve_doubles(s, &A, mesh.b.data(), x.data()), CARACAL_OK) &&
           is_status(s, caracal_wait(s), CARACAL_OK) && mesh.has_solution(x.data());
}

bool new_solver_solves(const caracal_options &options, const problem &mesh) {
    caracal_solver *s = caracal_create(&options);
    const bool ok = solves_mesh(s, mesh);
    caracal_destroy(s);
    return ok;
}

bool new_solver_traces(caracal_options options) {
    char path[] = "/tmp/caracal-trace-XXXXXX";
    close(mkstemp(path));
    options.trace = path;
    const bool ok = new_solver_solves(options, large_mesh());
    remove(path);
    return ok;
}

bool new_products_multiply(const caracal_options &options) {
    const problem &mesh = small_mesh();
    const caracal_matrix A = matrix_view(&mesh.a);
    std::vector<double> x(mesh.b.size());
    std::vector<double> y(mesh.b.size());
    for (int i = 0; i < mesh.a.rows; i++) {
        x[i] = matrix_known_solution(i);
    }
    caracal_spmv *p = caracal_spmv_create(&options);
    const bool ok = caracal_spmv_analyze(p, &A, CARACAL_SPMV_AUTO) == CARACAL_OK &&
                    caracal_spmv_multiply(p, 1, x.data(), 0, y.data()) == CARACAL_OK;
    caracal_spmv_destroy(p);
    return ok && is_close(y.data(), mesh.b.data(), mesh.a.rows);
}

/* The solver's own residual is the judge. */
bool new_dense_lu_solves(const caracal_options &options) {
    const int n = 600;
    uint64_t seed = 1;
    double *values = random_values(&seed, n * (n + 1));
    const caracal_dense A = caracal_columns(CARACAL_DOUBLE, n, n, values);
    const caracal_dense X = caracal_columns(CARACAL_DOUBLE, n, 1, values + n * n);
    caracal_distribution d = {};
    d.n = n;
    d.block = 128;
    caracal_dense_lu *lu = caracal_dense_create(&options);
    const bool ok = caracal_dense_analyze(lu, CARACAL_DOUBLE, &d) == CARACAL_OK &&
                    caracal_dense_factor(lu, &A) == CARACAL_OK &&
                    caracal_dense_solve(lu, &X, &X) == CARACAL_OK;
    if (!ok) {
        printf("  %s\n", caracal_dense_message(lu));
    }
    caracal_dense_destroy(lu);
    free(values);
    return ok;
}

bool named(const char *name, bool ok) {
    if (!ok) {
        printf("  failed: %s\n", name);
    }
    return ok;
}

bool everything_works(cudaStream_t stream) {
    const caracal_options plain = gpu_options(stream);
    caracal_options asynchronous = plain;
    caracal_options cached = plain;
    caracal_options spread = plain;
    asynchronous.asynchronous = CARACAL_ON;
    cached.memory_limit = 4 << 20;
    spread.device_count = 2;
    return named("plain", new_solver_solves(plain, small_mesh())) &&
           named("asynchronous", new_solver_solves(asynchronous, large_mesh())) &&
           named("trace", new_solver_traces(plain)) &&
           named("cache", new_solver_solves(cached, small_mesh())) &&
           named("two devices", new_solver_solves(spread, small_mesh())) &&
           named("dense", new_dense_lu_solves(plain)) &&
           named("dense on two devices", new_dense_lu_solves(spread)) &&
           named("products", new_products_multiply(plain));
}

/* ---- What the rest of the program does ---- */

struct owned_stream {
    cudaStream_t stream = nullptr;

    explicit owned_stream(unsigned flags) {
        CHECK_CUDA(cudaStreamCreateWithFlags(&stream, flags));
    }
    owned_stream(const owned_stream &) = delete;
    ~owned_stream() {
        cudaStreamDestroy(stream);
    }
    operator cudaStream_t() const {
        return stream;
    }
};

struct device_vector {
    double *data = nullptr;
    size_t count;

    explicit device_vector(const std::vector<double> &host) : count(host.size()) {
        CHECK_CUDA(cudaMalloc(&data, count * sizeof *data));
        CHECK_CUDA(cudaMemcpy(data, host.data(), count * sizeof *data, cudaMemcpyDefault));
        CHECK_CUDA(cudaDeviceSynchronize());
    }
    device_vector(const device_vector &) = delete;
    ~device_vector() {
        cudaFree(data);
    }
    std::vector<double> download() const {
        std::vector<double> host(count);
        CHECK_CUDA(cudaMemcpy(host.data(), data, count * sizeof *data, cudaMemcpyDefault));
        return host;
    }
};

__global__ void copy_after(long long cycles, double *to, const double *from, size_t count) {
    const long long start = clock64();
    while (clock64() - start < cycles) {
    }
    for (size_t i = threadIdx.x; i < count; i += blockDim.x) {
        to[i] = from[i];
    }
}

/* Whether a capture that lasts through `meanwhile` gives a graph. */
bool capture_survives(cudaStream_t stream, cudaStreamCaptureMode mode,
                      const std::function<void()> &meanwhile) {
    cudaGraph_t graph = nullptr;
    const bool has_begun = cudaStreamBeginCapture(stream, mode) == cudaSuccess;
    copy_after<<<1, 1, 0, stream>>>(0, nullptr, nullptr, 0);
    meanwhile();
    const bool has_ended = cudaStreamEndCapture(stream, &graph) == cudaSuccess;
    return has_begun && has_ended && cudaGraphDestroy(graph) == cudaSuccess;
}

/* Repeats a step on another thread for as long as `work` takes. Both must succeed throughout. */
void check_side_by_side(const std::function<bool()> &step, const std::function<bool()> &work) {
    std::atomic<bool> is_over(false);
    int failed_steps = 0;
    std::thread other([&] {
        while (!is_over) {
            failed_steps += !step();
            usleep(100);
        }
    });
    CHECK(work());
    is_over = true;
    other.join();
    CHECK(failed_steps == 0);
}

/* ---- Threads ---- */

/* It runs before other work, so that kernels are loaded and handles are made during a capture. */
void calls_leave_another_threads_capture_alone() {
    const owned_stream own(cudaStreamNonBlocking);
    for (cudaStreamCaptureMode mode :
         {cudaStreamCaptureModeGlobal, cudaStreamCaptureModeThreadLocal,
          cudaStreamCaptureModeRelaxed}) {
        for (unsigned flags : {cudaStreamDefault, cudaStreamNonBlocking}) {
            const owned_stream captured(flags);
            bool works = false;
            const auto work = [&] {
                works = everything_works(nullptr) && everything_works(own);
            };
            CHECK(capture_survives(captured, mode, [&] { std::thread(work).join(); }));
            CHECK(works);
        }
    }
}

void device_arrays_solve_during_another_threads_capture() {
    const problem &mesh = small_mesh();
    const caracal_matrix A = matrix_view(&mesh.a);
    for (int backend : {CARACAL_BACKEND_GPU, CARACAL_BACKEND_CPU}) {
        const owned_stream captured(cudaStreamDefault);
        const device_vector d_x(mesh.b);
        caracal_status status = CARACAL_INTERNAL_ERROR;
        const auto work = [&] {
            caracal_options options = gpu_options();
            options.backend = backend;
            caracal_solver *s = caracal_create(&options);
            status = solve_doubles(s, &A, d_x.data, d_x.data);
            caracal_destroy(s);
        };
        CHECK(capture_survives(captured, cudaStreamCaptureModeGlobal,
                               [&] { std::thread(work).join(); }));
        CHECK(status == CARACAL_OK && mesh.has_solution(d_x.download().data()));
    }
}

void captures_may_begin_at_any_moment() {
    const owned_stream captured(cudaStreamDefault);
    const auto capture = [&] {
        return capture_survives(captured, cudaStreamCaptureModeGlobal, [] { usleep(100); });
    };
    check_side_by_side(capture, [] { return everything_works(nullptr); });
}

void another_thread_may_synchronize_the_device() {
    check_side_by_side([] { return cudaDeviceSynchronize() == cudaSuccess; },
                       [] { return everything_works(nullptr) && everything_works(nullptr); });
}

void eight_threads_make_and_destroy_solvers() {
    std::atomic<int> failures(0);
    std::vector<std::thread> threads;
    for (int t = 0; t < 8; t++) {
        threads.emplace_back([&failures, t] {
            const caracal_options options = gpu_options(t % 2 ? cudaStreamPerThread : nullptr);
            for (int round = 0; round < 8; round++) {
                failures += !new_solver_solves(options, round % 4 ? large_mesh() : small_mesh());
            }
        });
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    CHECK(failures == 0);
}

void calls_give_the_thread_its_capture_mode_back() {
    cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal;
    CHECK_CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
    CHECK(everything_works(nullptr));
    CHECK_CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
    CHECK(mode == cudaStreamCaptureModeThreadLocal);
}

/* ---- The default stream ---- */

/* The default stream comes after earlier work on any blocking stream, and before later work. */
void the_default_stream_keeps_its_order() {
    const problem &mesh = large_mesh();
    const owned_stream blocking(cudaStreamDefault);
    caracal_options options = gpu_options();
    options.asynchronous = CARACAL_ON;
    caracal_solver *s = caracal_create(&options);
    CHECK(solves_mesh(s, mesh));
    for (cudaStream_t stream : {cudaStreamLegacy, blocking.stream, cudaStreamPerThread}) {
        const std::vector<double> zeros(mesh.b.size());
        const device_vector d_source(mesh.b);
        const device_vector d_x(zeros);
        const device_vector d_result(zeros);
        copy_after<<<1, 1024, 0, stream>>>(30000000, d_x.data, d_source.data, d_x.count);
        CHECK(is_status(s, caracal_solve(s, d_x.data, d_x.data), CARACAL_OK));
        copy_after<<<1, 1024, 0, stream>>>(0, d_result.data, d_x.data, d_x.count);
        CHECK(mesh.has_solution(d_result.download().data()));
    }
    caracal_destroy(s);
}

/* The second device copies its share of A on a stream of its own. */
void several_devices_wait_for_the_default_stream() {
    const int n = 256;
    std::vector<double> twice_identity(n * n);
    for (int i = 0; i < n; i++) {
        twice_identity[i * (n + 1)] = 2;
    }
    caracal_options options = gpu_options();
    options.device_count = 2;
    caracal_distribution d = {};
    d.n = n;
    d.block = 64;
    caracal_dense_lu *lu = caracal_dense_create(&options);
    CHECK(caracal_dense_analyze(lu, CARACAL_DOUBLE, &d) == CARACAL_OK);
    /* Twice, because loading a kernel waits for all work. */
    for (int round = 0; round < 2; round++) {
        const device_vector d_source(twice_identity);
        const device_vector d_A(std::vector<double>(n * n, 0.0));
        const caracal_dense A = caracal_columns(CARACAL_DOUBLE, n, n, d_A.data);
        copy_after<<<1, 1024>>>(30000000, d_A.data, d_source.data, d_A.count);
        if (!CHECK(caracal_dense_factor(lu, &A) == CARACAL_OK)) {
            printf("  %s\n", caracal_dense_message(lu));
        }
    }
    caracal_dense_destroy(lu);
}

/* ---- Forks and resets ---- */

bool holds_in_a_child(const std::function<bool()> &body) {
    fflush(stdout);
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        const bool ok = body();
        fflush(stdout);
        _exit(!ok);
    }
    int status = 0;
    return waitpid(child, &status, 0) == child && status == 0;
}

bool is_refused_for_the_fork(const caracal_solver *s, caracal_status status) {
    return is_status(s, status, CARACAL_NO_GPU) && strstr(caracal_message(s), "fork");
}

bool only_the_cpu_solves() {
    const caracal_matrix A = matrix_view(&large_mesh().a);
    const caracal_options options = gpu_options();
    caracal_solver *s = caracal_create(&options);
    const bool ok = is_refused_for_the_fork(s, caracal_analyze(s, &A)) &&
                    caracal_set(s, "backend", "auto") == CARACAL_OK &&
                    caracal_set(s, "asynchronous", "on") == CARACAL_OK && /* asks for the GPU */
                    solves_mesh(s, small_mesh()) &&
                    strcmp(caracal_get_text(s, "backend"), "cpu") == 0;
    caracal_destroy(s);
    return ok;
}

/* It runs before Caracal has seen CUDA. */
void a_child_solves_after_others_started_cuda() {
    if (cudaFree(nullptr) != cudaSuccess) {
        check_skip("no GPU");
        return;
    }
    CHECK(holds_in_a_child(only_the_cpu_solves));
}

void a_child_leaves_an_inherited_solver_to_its_parent() {
    const problem &mesh = small_mesh();
    for (int64_t memory_limit : {0, 4 << 20}) {
        caracal_options options = gpu_options();
        options.memory_limit = memory_limit;
        caracal_solver *s = caracal_create(&options);
        CHECK(solves_mesh(s, mesh));
        CHECK(holds_in_a_child([&] {
            std::vector<double> x(mesh.b.size());
            const bool ok = is_refused_for_the_fork(s, caracal_solve(s, mesh.b.data(), x.data())) &&
                            is_refused_for_the_fork(s, caracal_factor(s, mesh.a.values));
            caracal_destroy(s);
            return ok && only_the_cpu_solves();
        }));
        CHECK(factors(s, &mesh.a) && solves(s, &mesh.a, CARACAL_PLAIN));
        caracal_destroy(s);
    }
}

/* A reset destroys the streams and the handles that Caracal keeps between solvers. */
void new_solvers_work_after_a_device_reset() {
    for (int round = 0; round < 2; round++) {
        CHECK(everything_works(nullptr));
        CHECK_CUDA(cudaDeviceReset());
    }
}

} // namespace

int main(void) {
    RUN(a_child_solves_after_others_started_cuda);
    RUN_ON_GPU(calls_leave_another_threads_capture_alone);
    RUN_ON_GPU(device_arrays_solve_during_another_threads_capture);
    RUN_ON_GPU(captures_may_begin_at_any_moment);
    RUN_ON_GPU(another_thread_may_synchronize_the_device);
    RUN_ON_GPU(eight_threads_make_and_destroy_solvers);
    RUN_ON_GPU(calls_give_the_thread_its_capture_mode_back);
    RUN_ON_GPU(the_default_stream_keeps_its_order);
    RUN_ON_GPU(several_devices_wait_for_the_default_stream);
    RUN_ON_GPU(a_child_leaves_an_inherited_solver_to_its_parent);
    RUN_ON_GPU(new_solvers_work_after_a_device_reset);
    return check_exit_code();
}
