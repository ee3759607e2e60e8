/* The library as a guest in someone's process: safe on threads, silent, and repeatable. */
#define _POSIX_C_SOURCE 200809L

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "backends.h"

typedef struct run {
    uint64_t seed;
    int n;
    int backend;
    int threads;
    caracal_status status;
    uint64_t digest; /* of the bits of x */
} run;

/* FNV-1a. */
static uint64_t digest_of(const void *memory, size_t bytes) {
    uint64_t digest = 14695981039346656037U;
    for (size_t i = 0; i < bytes; i++) {
        digest = (digest ^ ((const unsigned char *)memory)[i]) * 1099511628211U;
    }
    return digest;
}

/* The diagonal is weak, so that pivoting and refinement take part. */
static void *solve_from_scratch(void *argument) {
    run *r = argument;
    uint64_t seed = r->seed;
    matrix a = random_matrix(&seed, r->n, 4, DIAGONAL_SHUFFLED, false);
    double *x = random_values(&seed, r->n);
    caracal_matrix A = matrix_view(&a);
    caracal_options options = {.backend = r->backend, .threads = r->threads};
    caracal_solver *s = caracal_create(&options);
    r->status = solve_doubles(s, &A, x, x);
    r->digest = digest_of(x, r->n * sizeof *x);
    caracal_destroy(s);
    free(x);
    matrix_free(&a);
    return NULL;
}

/* Takes no solver and does not ask for a GPU beforehand: the threads make the very first calls. */
static void eight_threads_match_serial_runs(int backend) {
    enum { THREADS = 8 };
    pthread_t threads[THREADS];
    run runs[THREADS];
    int started = 0;
    for (; started < THREADS; started++) {
        runs[started] = (run){.seed = started, .n = 300, .backend = backend, .threads = 1};
        if (!CHECK(!pthread_create(&threads[started], NULL, solve_from_scratch, &runs[started]))) {
            break;
        }
    }
    for (int i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
    }
    if (backend == CARACAL_BACKEND_GPU && !gpu_is_present()) {
        check_skip("no GPU");
        return;
    }
    for (int i = 0; i < started; i++) {
        run serial = runs[i];
        solve_from_scratch(&serial);
        CHECK(runs[i].status == CARACAL_OK && serial.status == CARACAL_OK);
        CHECK(runs[i].digest == serial.digest);
    }
}

static uint64_t repeatable_digest(int backend) {
    run r = {.seed = 1, .n = 1000, .backend = backend};
    solve_from_scratch(&r);
    CHECK(r.status == CARACAL_OK);
    return r.digest;
}

static void a_new_process_gives_the_same_bits(caracal_solver *s) {
    (void)s;
    uint64_t digest = repeatable_digest(current_backend);
    CHECK(repeatable_digest(current_backend) == digest);
    FILE *child = popen(on_gpu() ? "\"$THIS_TEST\" gpu" : "\"$THIS_TEST\" cpu", "r");
    if (CHECK(child)) {
        char line[32] = "";
        CHECK(fgets(line, sizeof line, child) && strtoull(line, NULL, 16) == digest);
        CHECK(pclose(child) == 0);
    }
}

static bool fails_in_every_way(caracal_solver *s) {
    const int start[] = {0, 2, 4};
    const double values[] = {1, 2, 2, 4};
    double x[] = {1, 3};
    caracal_matrix singular = caracal_csr(2, start, (int[]){0, 1, 0, 1}, values);
    caracal_matrix malformed = caracal_csr(2, start, (int[]){0, 1, 0, 7}, values);
    return caracal_solve(s, x, x) == CARACAL_OUT_OF_ORDER &&
           caracal_set(s, "colour", "red") == CARACAL_INVALID_INPUT &&
           solve_doubles(s, &singular, x, x) == CARACAL_SINGULAR &&
           solve_doubles(s, &malformed, x, x) == CARACAL_INVALID_INPUT;
}

static void failures_print_nothing(caracal_solver *s) {
    FILE *capture = tmpfile();
    if (!CHECK(capture)) {
        return;
    }
    fflush(NULL);
    int saved_stdout = dup(STDOUT_FILENO);
    int saved_stderr = dup(STDERR_FILENO);
    dup2(fileno(capture), STDOUT_FILENO);
    dup2(fileno(capture), STDERR_FILENO);
    bool failed = fails_in_every_way(s);
    fflush(NULL);
    dup2(saved_stdout, STDOUT_FILENO);
    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stdout);
    close(saved_stderr);
    CHECK(failed);
    CHECK(lseek(fileno(capture), 0, SEEK_END) == 0);
    fclose(capture);
}

/* With a backend's name as its argument, this is the new process of the test above. */
int main(int argc, char **argv) {
    if (argc > 1) {
        int backend = strcmp(argv[1], "gpu") == 0 ? CARACAL_BACKEND_GPU : CARACAL_BACKEND_CPU;
        printf("%" PRIx64 "\n", repeatable_digest(backend));
        return 0;
    }
    setenv("THIS_TEST", argv[0], 1);
    eight_threads_match_serial_runs(CARACAL_BACKEND_CPU);
    check_finish("eight_threads_match_serial_runs on cpu");
    eight_threads_match_serial_runs(CARACAL_BACKEND_GPU);
    check_finish("eight_threads_match_serial_runs on gpu");
    RUN_ON_BACKENDS(a_new_process_gives_the_same_bits);
    RUN_ON_BACKENDS(failures_print_nothing);
    return check_exit_code();
}
