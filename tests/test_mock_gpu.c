/* Arrays on a second GPU, forks, and the order of the default stream, with the CPU in place of
 * CUDA. This program defines the tables of caracal_kernels.cu itself. */
#define _POSIX_C_SOURCE 200809L
#include "../src/cpu/cpu.h"
#include "../src/dense/dense.h"
#include "../src/schur/schur.h"
#include "../src/spmv/handle.h"
#include "../src/scale_out/team/transport.h"
#include "check.h"
#include "systems.h"

#ifdef CARACAL_CUDA

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* ---- The mock ---- */

enum { GPU_BYTES = 1 << 26 };

/* Its memory is handed out once, and never taken back. */
typedef struct mock_gpu {
    char *memory;
    size_t used;
} mock_gpu;

static mock_gpu own_gpu;
static mock_gpu other_gpu; /* touching its memory faults, except in a copy */
static bool is_forked;
static int joins;

static void *take(mock_gpu *gpu, size_t bytes) {
    void *memory = gpu->memory + gpu->used;
    gpu->used += CRL_ROUND_UP(bytes, 256);
    CHECK(gpu->used <= GPU_BYTES);
    return memory;
}

static bool holds(const mock_gpu *gpu, const void *pointer) {
    return (uintptr_t)pointer - (uintptr_t)gpu->memory < GPU_BYTES;
}

static void use_cuda(void) {
    CHECK(!is_forked);
}

static int mock_is_forked(void) {
    return is_forked;
}

static int mock_locate(const void *pointer, int has_started) {
    (void)has_started;
    use_cuda();
    if (holds(&own_gpu, pointer)) {
        return CRL_ON_THIS_GPU;
    }
    return holds(&other_gpu, pointer) ? CRL_ON_OTHER_GPU : CRL_IN_PAGEABLE_MEMORY;
}

static void mock_join(void *stream) {
    (void)stream;
    use_cuda();
    joins++;
}

static caracal_status mock_copy(void *stream, const crl_copy *copy, int waits,
                                crl_message *message) {
    (void)stream;
    (void)waits;
    (void)message;
    use_cuda();
    mprotect(other_gpu.memory, GPU_BYTES, PROT_READ | PROT_WRITE);
    for (size_t line = 0; line < copy->lines && copy->bytes > 0; line++) {
        memcpy((char *)copy->to + line * copy->to_pitch,
               (const char *)copy->from + line * copy->from_pitch, copy->bytes);
    }
    mprotect(other_gpu.memory, GPU_BYTES, PROT_NONE);
    return CARACAL_OK;
}

static void *mock_allocate(size_t bytes) {
    use_cuda();
    return take(&own_gpu, bytes);
}

static void mock_release(void *memory) {
    (void)memory;
    use_cuda();
}

static void mock_close(void *context) {
    use_cuda();
    crl_cpu_executor()->close(context);
}

static void mock_unprepare(void *context) {
    use_cuda();
    crl_cpu_executor()->unprepare(context);
}

static caracal_status mock_finish(void *context, crl_outcome *outcome, crl_message *message) {
    use_cuda();
    return crl_cpu_executor()->finish(context, outcome, message);
}

const crl_executor *crl_cuda_executor(void) {
    static crl_executor mock;
    mock = *crl_cpu_executor();
    mock.name = "gpu";
    mock.is_forked = mock_is_forked;
    mock.locate = mock_locate;
    mock.join_default_stream = mock_join;
    mock.copy = mock_copy;
    mock.allocate = mock_allocate;
    mock.release = mock_release;
    mock.allocate_pinned = malloc;
    mock.release_pinned = free;
    mock.close = mock_close;
    mock.unprepare = mock_unprepare;
    mock.finish = mock_finish;
    return &mock;
}

static void mock_enter(crl_transport *transport, int32_t local) {
    (void)transport;
    (void)local;
    use_cuda();
}

static void mock_close_team(crl_transport *transport) {
    (void)transport;
    use_cuda();
}

static int64_t mock_free_bytes(crl_transport *transport, int32_t local) {
    (void)transport;
    (void)local;
    use_cuda();
    return GPU_BYTES;
}

const crl_transport_ops *crl_cuda_transport(void) {
    static crl_transport_ops mock;
    mock = *crl_simulated_transport();
    mock.enter = mock_enter;
    mock.close = mock_close_team;
    mock.free_bytes = mock_free_bytes;
    return &mock;
}

const crl_multiplier *crl_cuda_multiplier(void) {
    return crl_cpu_multiplier();
}

const crl_dense_kernels *crl_cuda_dense_kernels(void) {
    return crl_cpu_dense_kernels();
}

/* A kernel would fault on the host's memory. */
caracal_status crl_cuda_run_schur_job(void *context, const crl_schur_job *job,
                                      crl_message *message) {
    const void *arrays[] = {job->given,         job->b.values,      job->x_kept.values,
                            job->loads.values,  job->solved.values, job->target.values,
                            job->factors.store, job->split.index,   job->split.sources.source,
                            job->split.start,   job->split.fault,   job->factors.place_of_row};
    (void)context;
    (void)message;
    use_cuda();
    for (int i = 0; i < LENGTH(arrays); i++) {
        CHECK(!arrays[i] || holds(&own_gpu, arrays[i]));
    }
    for (int64_t item = 0; item < crl_schur_items(job); item++) {
        crl_schur_item(job, item);
    }
    return CARACAL_OK;
}

/* ---- Arrays and solvers ---- */

static void copy_bytes(void *to, const void *from, size_t bytes) {
    crl_copy copy = {to, from, bytes, 1, bytes, bytes};
    mock_copy(NULL, &copy, 1, NULL);
}

static void *put_on(mock_gpu *gpu, const void *host, size_t bytes) {
    void *array = take(gpu, bytes);
    copy_bytes(array, host, bytes);
    return array;
}

static caracal_matrix put_matrix_on(mock_gpu *gpu, const matrix *a) {
    size_t entries = (size_t)matrix_entries(a);
    return caracal_csr(a->rows, put_on(gpu, a->row_start, ((size_t)a->rows + 1) * sizeof(int)),
                       put_on(gpu, a->col, entries * sizeof(int)),
                       put_on(gpu, a->values, entries * sizeof(double)));
}

static bool holds_values(const double *array, const double *expected, int count) {
    double *values = zeroed((size_t)count, sizeof *values);
    copy_bytes(values, array, (size_t)count * sizeof *values);
    bool are_close = is_close(values, expected, count);
    free(values);
    return are_close;
}

static caracal_options options_for(int backend, int memory) {
    return (caracal_options){.backend = backend, .memory = memory, .threads = 1};
}

enum { ROWS = 100, SIDES = 5 };

/* b and x have SIDES equal columns. */
static struct {
    matrix a;
    double b[SIDES * ROWS];
    double x[SIDES * ROWS];
    double dense[ROWS * ROWS];
} known;

static void make_known_system(void) {
    known.a = generated("cd2d-10");
    double *b = matrix_known_rhs(&known.a, CARACAL_PLAIN);
    for (int i = 0; i < SIDES * ROWS; i++) {
        known.b[i] = b[i % ROWS];
        known.x[i] = matrix_known_solution(i % ROWS);
    }
    for (int i = 0; i < ROWS; i++) {
        for (int e = known.a.row_start[i]; e < known.a.row_start[i + 1]; e++) {
            known.dense[i + ROWS * known.a.col[e]] = known.a.values[e];
        }
    }
    free(b);
}

/* ---- Another GPU ---- */

static void check_sparse_solver(caracal_options options) {
    caracal_matrix A = put_matrix_on(&other_gpu, &known.a);
    caracal_solver *s = caracal_create(&options);
    CHECK(is_status(s, analyze_and_factor(s, &A, matrix_entries(&known.a)), CARACAL_OK));
    for (int cols = 1; cols <= SIDES; cols += SIDES - 1) {
        void *values = put_on(&other_gpu, known.b, sizeof known.b);
        caracal_dense X = caracal_columns(CARACAL_DOUBLE, ROWS, cols, values);
        CHECK(is_status(s, caracal_solve_view(s, CARACAL_PLAIN, &X, &X), CARACAL_OK));
        CHECK(is_status(s, caracal_wait(s), CARACAL_OK));
        CHECK(holds_values(values, known.x, cols * ROWS));
    }
    caracal_destroy(s);
}

static void check_products(caracal_options options) {
    caracal_matrix A = put_matrix_on(&other_gpu, &known.a);
    double *x = put_on(&other_gpu, known.x, sizeof known.x);
    double *y = put_on(&other_gpu, known.b, sizeof known.b);
    caracal_spmv *p = caracal_spmv_create(&options);
    CHECK(caracal_spmv_analyze(p, &A, CARACAL_SPMV_AUTO) == CARACAL_OK);
    CHECK(caracal_spmv_update(p, A.values) == CARACAL_OK);
    CHECK(caracal_spmv_multiply(p, 2, x, -1, y) == CARACAL_OK);
    CHECK(holds_values(y, known.b, ROWS));
    caracal_spmv_destroy(p);
}

static caracal_status solve_dense(caracal_dense_lu *lu, const double *values, double *b) {
    caracal_distribution d = {.n = ROWS};
    caracal_dense A = caracal_columns(CARACAL_DOUBLE, ROWS, ROWS, values);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, ROWS, SIDES, b);
    CRL_TRY(caracal_dense_analyze(lu, CARACAL_DOUBLE, &d));
    CRL_TRY(caracal_dense_factor(lu, &A));
    return caracal_dense_solve(lu, &X, &X);
}

static void check_dense_lu(caracal_options options) {
    double *b = put_on(&other_gpu, known.b, sizeof known.b);
    caracal_dense_lu *lu = caracal_dense_create(&options);
    CHECK(solve_dense(lu, put_on(&other_gpu, known.dense, sizeof known.dense), b) == CARACAL_OK);
    CHECK(holds_values(b, known.x, SIDES * ROWS));
    caracal_dense_destroy(lu);
}

enum { KEPT = 10 };

/* The last unknowns are kept, so their values are the end of each column of x. */
static void check_schur_complement(caracal_options options, mock_gpu *gpu) {
    static const double zeros[KEPT * KEPT] = {0};
    int kept[KEPT];
    for (int j = 0; j < KEPT; j++) {
        kept[j] = ROWS - KEPT + j;
    }
    caracal_matrix A = put_matrix_on(gpu, &known.a);
    caracal_dense values = caracal_columns(CARACAL_DOUBLE, matrix_entries(&known.a), 1, A.values);
    caracal_dense S = caracal_columns(CARACAL_DOUBLE, KEPT, KEPT, put_on(gpu, zeros, sizeof zeros));
    caracal_dense G = caracal_columns(CARACAL_DOUBLE, KEPT, SIDES, take(gpu, sizeof zeros));
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, ROWS, SIDES, NULL);
    caracal_dense X_kept = G;
    B.values = put_on(gpu, known.b, sizeof known.b);
    X_kept.values = (double *)put_on(gpu, known.x, sizeof known.x) + kept[0];
    X_kept.col_stride = ROWS;
    caracal_schur *c = caracal_schur_create(&options);
    CHECK(caracal_schur_analyze(c, &A, KEPT, kept) == CARACAL_OK);
    CHECK(caracal_schur_factor(c, &values, &S) == CARACAL_OK);
    CHECK(caracal_schur_get(c, "solved_columns") == (options.device_count > 1 ? KEPT : 0));
    CHECK(caracal_schur_condense(c, &B, &G) == CARACAL_OK);
    CHECK(caracal_schur_expand(c, &X_kept, &B, &B) == CARACAL_OK);
    CHECK(holds_values(B.values, known.x, SIDES * ROWS));
    double complement[KEPT * KEPT];
    double product[KEPT] = {0};
    copy_bytes(complement, S.values, sizeof complement);
    for (int i = 0; i < KEPT * KEPT; i++) {
        product[i % KEPT] += complement[i] * known.x[kept[i / KEPT]];
    }
    CHECK(holds_values(G.values, product, KEPT));
    caracal_schur_destroy(c);
}

static void schur_complements_take_arrays_on_either_gpu(void) {
    for (int variant = 0; variant < 8; variant++) {
        caracal_options options =
            options_for(variant & 1 ? CARACAL_BACKEND_GPU : CARACAL_BACKEND_CPU,
                        variant & 2 ? CARACAL_MEMORY_DEVICE : CARACAL_MEMORY_AUTO);
        options.device_count = variant & 4 ? 2 : 0;
        check_schur_complement(options, &other_gpu);
        check_schur_complement(options, &own_gpu);
    }
}

/* In the second round the last member needs a solver of its own, whose arrays are the host's. */
static void check_batch(caracal_options options, int members) {
    int64_t entries = matrix_entries(&known.a);
    size_t bytes = (size_t)entries * sizeof(double);
    caracal_matrix A = put_matrix_on(&other_gpu, &known.a);
    double *values = take(&other_gpu, members * bytes);
    caracal_dense all = caracal_columns(CARACAL_DOUBLE, members * entries, 1, values);
    caracal_batch *batch = caracal_batch_create(&options);
    CHECK(caracal_batch_analyze(batch, &A, members) == CARACAL_OK);
    for (int member = 0; member < members; member++) {
        copy_bytes(values + member * entries, known.a.values, bytes);
    }
    for (int round = 0; round < 2; round++) {
        const double infinity = INFINITY;
        caracal_status expected = round == 0 ? CARACAL_OK : CARACAL_NOT_FINITE;
        void *b = put_on(&other_gpu, known.b, sizeof known.b);
        caracal_dense X = caracal_columns(CARACAL_DOUBLE, (int64_t)members * ROWS, 2, b);
        CHECK(caracal_batch_factor(batch, &all) == expected);
        CHECK(caracal_batch_solve(batch, CARACAL_PLAIN, &X, &X) == expected);
        CHECK(holds_values(b, known.x, (round == 0 ? 2 * members : members - 1) * ROWS));
        copy_bytes(values + members * entries - 1, &infinity, sizeof infinity);
    }
    caracal_batch_destroy(batch);
}

/* The mock's executor is the CPU's, which takes one member at a time. */
static void batches_take_arrays_on_another_gpu(void) {
    for (int variant = 0; variant < 8; variant++) {
        caracal_options options =
            options_for(variant & 1 ? CARACAL_BACKEND_GPU : CARACAL_BACKEND_CPU,
                        variant & 2 ? CARACAL_MEMORY_DEVICE : CARACAL_MEMORY_AUTO);
        options.memory_limit = variant & 4 ? 1 : 0;
        check_batch(options, variant & 1 ? 1 : 2);
    }
}

/* Another type needs a new plan, and the members' records on the GPU go with the old one. */
static void a_batch_keeps_a_pending_failure_through_a_new_plan(void) {
    const int index[] = {0, 1};
    const double values[] = {1, NAN};
    const float single = 1;
    caracal_options options = options_for(CARACAL_BACKEND_GPU, CARACAL_MEMORY_AUTO);
    options.asynchronous = CARACAL_ON;
    caracal_batch *batch = caracal_batch_create(&options);
    caracal_matrix A = caracal_csr(1, index, index, values);
    caracal_dense not_finite = caracal_columns(CARACAL_DOUBLE, 1, 1, values + 1);
    caracal_dense regular = caracal_columns(CARACAL_FLOAT, 1, 1, &single);
    CHECK(caracal_batch_analyze(batch, &A, 1) == CARACAL_OK);
    CHECK(caracal_batch_factor(batch, &not_finite) == CARACAL_OK);
    CHECK(caracal_batch_factor(batch, &regular) == CARACAL_OK);
    CHECK(caracal_batch_wait(batch) == CARACAL_NOT_FINITE);
    caracal_batch_destroy(batch);
}

static void arrays_on_another_gpu_are_copied(void) {
    const caracal_options all[] = {options_for(CARACAL_BACKEND_GPU, CARACAL_MEMORY_AUTO),
                                   options_for(CARACAL_BACKEND_GPU, CARACAL_MEMORY_DEVICE),
                                   options_for(CARACAL_BACKEND_CPU, CARACAL_MEMORY_AUTO),
                                   options_for(CARACAL_BACKEND_CPU, CARACAL_MEMORY_DEVICE)};
    for (int i = 0; i < LENGTH(all); i++) {
        caracal_options options = all[i];
        check_sparse_solver(options);
        check_products(options);
        check_dense_lu(options);
        options.asynchronous = CARACAL_ON;
        check_sparse_solver(options);
    }
}

/* ---- The default stream ---- */

static int joins_in_solve(caracal_solver *s, const double *b, double *x) {
    joins = 0;
    CHECK(is_status(s, caracal_solve(s, b, x), CARACAL_OK));
    return joins;
}

static void only_calls_with_device_arrays_join_the_default_stream(void) {
    caracal_options options = options_for(CARACAL_BACKEND_GPU, CARACAL_MEMORY_AUTO);
    caracal_solver *s = caracal_create(&options);
    caracal_matrix A = matrix_view(&known.a);
    double x[ROWS];
    double *d_b = put_on(&own_gpu, known.b, sizeof known.b);
    double *d_x = take(&own_gpu, sizeof x);
    joins = 0;
    CHECK(is_status(s, solve_doubles(s, &A, known.b, x), CARACAL_OK) && joins == 0);
    CHECK(joins_in_solve(s, d_b, d_x) == 1);
    CHECK(caracal_set(s, "asynchronous", "on") == CARACAL_OK);
    CHECK(joins_in_solve(s, d_b, d_x) == 2); /* before its work, and after */
    caracal_destroy(s);
}

/* ---- Forks ---- */

static bool names_the_fork(caracal_status status, const char *message) {
    return status == CARACAL_NO_GPU && strstr(message, "fork") && strstr(message, "or cpu");
}

static bool is_refused(const caracal_solver *s, caracal_status status) {
    return names_the_fork(status, caracal_message(s));
}

static bool solves_on_cpu(caracal_solver *s) {
    caracal_matrix A = matrix_view(&known.a);
    double x[ROWS];
    return is_status(s, solve_doubles(s, &A, known.b, x), CARACAL_OK) &&
           is_close(x, known.x, ROWS) && strcmp(caracal_get_text(s, "backend"), "cpu") == 0;
}

/* Returns true in the child, and false in the parent once the child has ended. */
static bool enter_child(void) {
    fflush(stdout);
    pid_t child = fork();
    int status = 0;
    is_forked = child == 0;
    CHECK(is_forked || (waitpid(child, &status, 0) == child && status == 0));
    return is_forked;
}

static void leave_child(void) {
    fflush(stdout);
    _exit(check_failed_checks != 0);
}

static void check_inherited_solver(const char *option, const char *value) {
    caracal_options options = options_for(CARACAL_BACKEND_GPU, CARACAL_MEMORY_AUTO);
    caracal_solver *s = caracal_create(&options);
    caracal_matrix A = matrix_view(&known.a);
    double x[ROWS];
    CHECK(caracal_set(s, option, value) == CARACAL_OK);
    CHECK(is_status(s, solve_doubles(s, &A, known.b, x), CARACAL_OK));
    if (enter_child()) {
        CHECK(is_refused(s, caracal_solve(s, known.b, x)));
        CHECK(is_refused(s, caracal_condition(s, x)));
        CHECK(is_refused(s, caracal_factor(s, known.a.values)));
        CHECK(is_refused(s, caracal_solve(s, known.b, x)));
        caracal_solver *clone = caracal_clone(s, NULL);
        CHECK(is_refused(clone, caracal_factor(clone, known.a.values)));
        caracal_destroy(clone);
        CHECK(is_refused(s, caracal_analyze(s, &A)));
        CHECK(caracal_set(s, "backend", "auto") == CARACAL_OK);
        CHECK(solves_on_cpu(s));
        leave_child();
    }
    if (enter_child()) {
        caracal_destroy(s);
        leave_child();
    }
    caracal_destroy(s);
}

static void an_inherited_solver_is_refused_until_it_analyzes_again(void) {
    check_inherited_solver("asynchronous", "off");
    check_inherited_solver("asynchronous", "on");
    check_inherited_solver("devices", "0,0");
}

static void inherited_products_and_dense_lus_are_refused_too(void) {
    caracal_options options = options_for(CARACAL_BACKEND_AUTO, CARACAL_MEMORY_AUTO);
    caracal_matrix A = matrix_view(&known.a);
    double x[SIDES * ROWS];
    caracal_dense dense = caracal_columns(CARACAL_DOUBLE, ROWS, ROWS, known.dense);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, ROWS, 1, x);
    caracal_spmv *p = caracal_spmv_create(&options);
    caracal_dense_lu *lu = caracal_dense_create(&options);
    memcpy(x, known.b, sizeof x);
    CHECK(caracal_spmv_analyze(p, &A, CARACAL_SPMV_AUTO) == CARACAL_OK);
    CHECK(solve_dense(lu, known.dense, x) == CARACAL_OK);
    if (enter_child()) {
        CHECK(names_the_fork(caracal_spmv_update(p, known.a.values), caracal_spmv_message(p)));
        CHECK(names_the_fork(caracal_spmv_multiply(p, 1, known.x, 0, x), caracal_spmv_message(p)));
        CHECK(names_the_fork(caracal_dense_solve(lu, &X, &X), caracal_dense_message(lu)));
        CHECK(names_the_fork(caracal_dense_factor(lu, &dense), caracal_dense_message(lu)));
        CHECK(caracal_spmv_analyze(p, &A, CARACAL_SPMV_AUTO) == CARACAL_OK);
        CHECK(caracal_spmv_multiply(p, 1, known.x, 0, x) == CARACAL_OK);
        CHECK(is_close(x, known.b, ROWS));
        CHECK(solve_dense(lu, known.dense, x) == CARACAL_OK && is_close(x, known.x, ROWS));
        leave_child();
    }
    caracal_spmv_destroy(p);
    caracal_dense_destroy(lu);
}

static void a_new_solver_in_a_child_takes_the_cpu(void) {
    if (enter_child()) {
        caracal_options options = options_for(CARACAL_BACKEND_AUTO, CARACAL_MEMORY_AUTO);
        options.asynchronous = CARACAL_ON; /* which would choose the GPU */
        caracal_solver *s = caracal_create(&options);
        caracal_matrix A = matrix_view(&known.a);
        CHECK(solves_on_cpu(s));
        A.memory = CARACAL_MEMORY_DEVICE;
        CHECK(is_refused(s, caracal_analyze(s, &A)));
        leave_child();
    }
}

int main(void) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    if (posix_memalign((void **)&own_gpu.memory, page, GPU_BYTES) != 0 ||
        posix_memalign((void **)&other_gpu.memory, page, GPU_BYTES) != 0) {
        return EXIT_FAILURE;
    }
    make_known_system();
    RUN(arrays_on_another_gpu_are_copied);
    RUN(schur_complements_take_arrays_on_either_gpu);
    RUN(batches_take_arrays_on_another_gpu);
    RUN(a_batch_keeps_a_pending_failure_through_a_new_plan);
    RUN(only_calls_with_device_arrays_join_the_default_stream);
    RUN(an_inherited_solver_is_refused_until_it_analyzes_again);
    RUN(inherited_products_and_dense_lus_are_refused_too);
    RUN(a_new_solver_in_a_child_takes_the_cpu);
    matrix_free(&known.a);
    mprotect(other_gpu.memory, GPU_BYTES, PROT_READ | PROT_WRITE);
    free(other_gpu.memory);
    free(own_gpu.memory);
    return check_exit_code();
}

#else

int main(void) {
    check_skip("built without GPU support");
    check_finish("mock_gpu");
    return check_exit_code();
}

#endif
