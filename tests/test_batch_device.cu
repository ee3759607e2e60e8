/* Batches among a caller's own CUDA work: device arrays, asynchronous calls and graphs. */
#include <cuda_runtime.h>

#include <vector>

#include "batch_cases.h"

#define CHECK_CUDA(call) CHECK((call) == cudaSuccess)
#define RUN_ON_GPU(test) (gpu_is_present() ? test() : check_skip("no GPU"), check_finish(#test))

namespace {

/* Room for so many reals of any type. */
struct device_reals {
    void *data = nullptr;
    size_t count;

    explicit device_reals(size_t reals) : count(reals) {
        CHECK_CUDA(cudaMalloc(&data, count * sizeof(double)));
    }
    device_reals(const device_reals &) = delete;
    ~device_reals() {
        cudaFree(data);
    }
    /* A small copy returns before it lands, and a non-blocking stream would not wait for it. */
    void upload(const std::vector<double> &host) const {
        CHECK_CUDA(cudaMemcpy(data, host.data(), count * sizeof(double), cudaMemcpyHostToDevice));
        CHECK_CUDA(cudaStreamSynchronize(cudaStreamLegacy));
    }
    std::vector<double> download() const {
        std::vector<double> host(count);
        CHECK_CUDA(cudaMemcpy(host.data(), data, count * sizeof(double), cudaMemcpyDeviceToHost));
        return host;
    }
};

/* A family and its loads on the host and on the device, and a batch on a non-blocking stream. */
struct fixture {
    family f;
    loads l;
    int layout;
    size_t reals = 0;
    caracal_dense view;
    device_reals d_values;
    device_reals d_b;
    device_reals d_x;
    cudaStream_t stream = nullptr;
    cudaGraphExec_t graph = nullptr;
    caracal_batch *batch = nullptr;

    explicit fixture(family members, int op = CARACAL_PLAIN, int cols = 1, int given = PACKED)
        : f(members), l(random_loads(&f, op, cols)), layout(given),
          view(view_of_loads(&f, &l, layout, &reals)), d_values(f.members * reals_of_member(&f)),
          d_b(reals), d_x(reals) {
        CHECK_CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
        caracal_options options = caracal_defaults();
        options.backend = CARACAL_BACKEND_GPU;
        options.stream = stream;
        batch = caracal_batch_create(&options);
        upload();
    }
    fixture(const fixture &) = delete;
    ~fixture() {
        if (graph) {
            cudaGraphExecDestroy(graph);
        }
        caracal_batch_destroy(batch);
        cudaStreamDestroy(stream);
        loads_free(&l);
        family_free(&f);
    }

    const device_reals &x_array() const {
        return layout & IN_PLACE ? d_b : d_x;
    }
    void upload() const {
        std::vector<double> values(d_values.count);
        for (size_t i = 0; i < values.size(); i++) {
            set_real_at(f.type, values.data(), i, f.values[i]);
        }
        d_values.upload(values);
        std::vector<double> b(reals);
        d_x.upload(b);
        pack_b(&l, &view, b.data());
        d_b.upload(b);
    }
    void set(const char *name, const char *value) const {
        CHECK_BATCH(batch, caracal_batch_set(batch, name, value), CARACAL_OK);
    }
    bool analyze() const {
        caracal_matrix A = matrix_view(&f.pattern);
        A.type = f.type;
        A.values = static_cast<const double *>(d_values.data);
        return CHECK_BATCH(batch, caracal_batch_analyze(batch, &A, f.members), CARACAL_OK);
    }
    caracal_status factor() const {
        int64_t entries = (int64_t)f.members * matrix_entries(&f.pattern);
        caracal_dense values = caracal_columns(f.type, entries, 1, d_values.data);
        return caracal_batch_factor(batch, &values);
    }
    caracal_status solve() const {
        caracal_dense B = view;
        caracal_dense X = view;
        B.values = d_b.data;
        X.values = x_array().data;
        return caracal_batch_solve(batch, l.op, &B, &X);
    }
    bool factor_and_solve(caracal_status expected = CARACAL_OK) const {
        return CHECK_BATCH(batch, factor(), expected) && CHECK_BATCH(batch, solve(), expected);
    }
    bool is_solved_but_for(int failed) {
        std::vector<double> x = x_array().download();
        unpack_x(&l, &view, x.data(), reals);
        return solves_all_but(batch, &f, &l, failed);
    }
    /* Analyzes again, with a share of the memory that all members took. */
    bool go_in_parts() const {
        if (!analyze()) {
            return false;
        }
        limit_memory(batch, 0.4 * caracal_batch_get(batch, "peak_device_bytes"));
        return analyze() && CHECK(caracal_batch_get(batch, "parts") > 1);
    }
    /* One round of each kind, so that nothing is left to load or to allocate. */
    bool warm_up_and_go_asynchronous() const {
        bool has_run = factor_and_solve();
        set("asynchronous", "on");
        return has_run && factor_and_solve() &&
               CHECK_BATCH(batch, caracal_batch_wait(batch), CARACAL_OK);
    }
    bool capture() {
        cudaGraph_t captured = nullptr;
        CHECK_CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        bool is_enqueued = factor_and_solve();
        bool is_made = CHECK_CUDA(cudaStreamEndCapture(stream, &captured)) && is_enqueued &&
                       CHECK_CUDA(cudaGraphInstantiateWithFlags(&graph, captured, 0));
        if (captured) {
            cudaGraphDestroy(captured);
        }
        return is_made;
    }
    /* With the host's present values, by the graph if there is one. */
    caracal_status enqueue_and_wait() const {
        upload();
        CHECK(graph ? cudaGraphLaunch(graph, stream) == cudaSuccess : factor_and_solve());
        return caracal_batch_wait(batch);
    }
    void scale_values(double factor) const {
        for (size_t i = 0; i < d_values.count; i++) {
            f.values[i] *= factor;
        }
    }
};

family meshes(int members) {
    return real_family(generated("cd2d-14"), members);
}

family hermitian_grids(int members) {
    return family_of(shifted_grid(14, 13, 0.5), CARACAL_COMPLEX_FLOAT, CARACAL_HERMITIAN, members);
}

/* ---- Device arrays ---- */

void check_device_arrays(fixture &t) {
    std::vector<double> values = t.d_values.download();
    if (!t.factor_and_solve()) {
        return;
    }
    CHECK(t.is_solved_but_for(0) && has_none_alone(t.batch));
    CHECK(memcmp(t.d_values.download().data(), values.data(), values.size() * sizeof(double)) == 0);

    int last = t.f.members - 1;
    scale_line(&t.f, last, 17, 0, 0);
    t.upload();
    t.factor_and_solve(CARACAL_SINGULAR);
    CHECK(t.is_solved_but_for(1) && has_only_nan(&t.f, &t.l, last));
}

void device_arrays_come_in_any_layout() {
    const int counts[] = {1, 2, 4, 5, 33};
    for (int layout = 0; layout < LAYOUTS; layout++) {
        for (int cols : counts) {
            fixture t(cols % 2 ? meshes(9) : hermitian_grids(9), layout % 3, cols, layout);
            if (t.analyze()) {
                check_device_arrays(t);
            }
        }
    }
}

void device_arrays_go_in_parts() {
    for (int layout = 0; layout < LAYOUTS; layout++) {
        fixture t(meshes(101), layout % 3, 1 + layout % 3, layout);
        if (t.go_in_parts()) {
            check_device_arrays(t);
        }
    }
}

/* Its own solver works on the host, and the member keeps its x. */
void a_lone_member_is_solved_in_place_on_the_device() {
    fixture t(real_family(shifted_grid(9, 8, 0.5), 9), CARACAL_PLAIN, 3, BY_ROWS | IN_PLACE);
    *entry_of(&t.f, 4, 10, 11) *= 2;
    t.upload();
    CHECK(t.analyze() && t.factor_and_solve() && t.is_solved_but_for(0));
    CHECK(result_of(t.batch, "is_alone", 4) == 1 && result_of(t.batch, "is_alone", 3) == 0);
}

void the_cpu_solves_or_refuses_device_arrays() {
    fixture t(meshes(5));
    t.set("backend", "cpu");
    CHECK_BATCH(t.batch, analyze_family(t.batch, &t.f), CARACAL_OK);
    caracal_status status = t.factor();
    status = status < 0 ? status : t.solve();
    CHECK(status == CARACAL_OK ? t.is_solved_but_for(0) : status < 0);
}

/* The members around the end of the first launches' grid are the likeliest to be mixed up. */
void a_hundred_thousand_members_take_several_launches() {
    const int bad[] = {65534, 65535, 65536, 99999};
    fixture t(real_family(shifted_grid(10, 5, 0.5), 100000));
    if (!t.analyze() || !t.factor_and_solve()) {
        return;
    }
    CHECK(t.is_solved_but_for(0) && has_none_alone(t.batch));
    CHECK(result_of(t.batch, "positive_eigenvalues", 99999) == 50);
    for (int member : bad) {
        *entry_of(&t.f, member, 7, 7) = NAN;
    }
    t.set("asynchronous", "on");
    CHECK_BATCH(t.batch, t.enqueue_and_wait(), CARACAL_NOT_FINITE);
    CHECK(t.is_solved_but_for(LENGTH(bad)));
    for (int member : bad) {
        CHECK(status_of(t.batch, member) == CARACAL_NOT_FINITE);
    }
}

/* ---- Asynchronous calls and graphs ---- */

/* Members fail in one round, and must not be remembered in the next. */
void check_enqueued_rounds(fixture &t) {
    const int singular = 2;
    const int not_finite = t.f.members - 1;
    t.scale_values(2);
    CHECK_BATCH(t.batch, t.enqueue_and_wait(), CARACAL_OK);
    CHECK(t.is_solved_but_for(0));
    std::vector<double> x(t.l.x, t.l.x + t.l.reals * t.l.cols);
    std::vector<double> values(t.f.values, t.f.values + t.d_values.count);
    loads before = t.l;
    before.x = x.data();

    scale_line(&t.f, singular, 17, 0, 0);
    *entry_of(&t.f, not_finite, 3, 3) = INFINITY;
    CHECK(t.enqueue_and_wait() < CARACAL_OK);
    CHECK(t.is_solved_but_for(2) && caracal_batch_get(t.batch, "failed_members") == 2);
    CHECK(status_of(t.batch, singular) != CARACAL_OK);
    CHECK(status_of(t.batch, not_finite) == CARACAL_NOT_FINITE);
    for (int member = 0; member < not_finite; member++) {
        CHECK(member == singular || has_same_x(&t.f, &t.l, &before, member));
    }

    memcpy(t.f.values, values.data(), values.size() * sizeof(double));
    t.scale_values(0.25);
    CHECK_BATCH(t.batch, t.enqueue_and_wait(), CARACAL_OK);
    CHECK(t.is_solved_but_for(0));
}

void check_enqueued_work(bool captures, bool goes_in_parts) {
    for (int kind = 0; kind < 3; kind++) {
        family f = kind == 1 ? hermitian_grids(101) : meshes(101);
        fixture t(f, kind, 1 + 2 * kind, kind == 2 ? BY_ROWS | IN_PLACE : PACKED);
        bool is_ready = goes_in_parts ? t.go_in_parts() : t.analyze();
        if (is_ready && t.warm_up_and_go_asynchronous() && (!captures || t.capture())) {
            check_enqueued_rounds(t);
        }
    }
}

void asynchronous_members_fail_one_by_one() {
    check_enqueued_work(false, false);
}

void asynchronous_calls_go_in_parts() {
    check_enqueued_work(false, true);
}

void factor_and_solve_replay_in_the_callers_graph() {
    check_enqueued_work(true, false);
}

void parts_replay_in_the_callers_graph() {
    check_enqueued_work(true, true);
}

void tiled_fronts_replay_in_the_callers_graph() {
    fixture t(real_family(generated("cd3d-14"), 6));
    if (t.analyze() && t.warm_up_and_go_asynchronous() && t.capture()) {
        check_enqueued_rounds(t);
    }
}

/* The graph gives the member other values than its own solver has had. */
void a_blocking_solve_after_a_replay_sees_the_new_values() {
    fixture t(real_family(shifted_grid(9, 8, 0.5), 9));
    if (!t.analyze() || !t.warm_up_and_go_asynchronous() || !t.capture()) {
        return;
    }
    t.set("asynchronous", "off");
    for (int round = 0; round < 2; round++) {
        *entry_of(&t.f, 4, 10, 11) *= 2;
        CHECK(t.enqueue_and_wait() != CARACAL_OK);
        CHECK_BATCH(t.batch, t.solve(), CARACAL_OK);
        CHECK(t.is_solved_but_for(0));
    }
}

void the_inertia_follows_a_replay() {
    fixture t(real_family(shifted_grid(9, 8, 0.5), 9));
    if (!t.analyze() || !t.warm_up_and_go_asynchronous() || !t.capture()) {
        return;
    }
    t.set("asynchronous", "off");
    CHECK(result_of(t.batch, "negative_eigenvalues", 4) == 0);
    t.scale_values(-1);
    t.upload();
    CHECK_CUDA(cudaGraphLaunch(t.graph, t.stream));
    CHECK_BATCH(t.batch, t.solve(), CARACAL_OK);
    CHECK(result_of(t.batch, "negative_eigenvalues", 4) == t.f.pattern.rows);
}

} // namespace

int main(void) {
    RUN_ON_GPU(device_arrays_come_in_any_layout);
    RUN_ON_GPU(device_arrays_go_in_parts);
    RUN_ON_GPU(a_lone_member_is_solved_in_place_on_the_device);
    RUN_ON_GPU(the_cpu_solves_or_refuses_device_arrays);
    RUN_ON_GPU(a_hundred_thousand_members_take_several_launches);
    RUN_ON_GPU(asynchronous_members_fail_one_by_one);
    RUN_ON_GPU(asynchronous_calls_go_in_parts);
    RUN_ON_GPU(factor_and_solve_replay_in_the_callers_graph);
    RUN_ON_GPU(parts_replay_in_the_callers_graph);
    RUN_ON_GPU(tiled_fronts_replay_in_the_callers_graph);
    RUN_ON_GPU(a_blocking_solve_after_a_replay_sees_the_new_values);
    RUN_ON_GPU(the_inertia_follows_a_replay);
    return check_exit_code();
}
