/* The dense LU: what the simulator predicts, and what the GPUs at hand measure beside cuSOLVER.
 *
 *     dense_lu [N [BLOCK...]]
 *
 * It measures one GPU, then two, four and so on, and all that are visible. Block 0, the default,
 * is the simulator's choice. */
#include <stdio.h>

#include "../src/dense/plan.h"
#include "device.h"
#include "rtx_2080_ti.h"

#ifdef CARACAL_CUDA
#include <cusolverDn.h>
#endif

enum { DEFAULT_N = 20000, PAPER_GPUS = 8, REPEATS = 5, MANY_SIDES = 256 };

static bool predict(const char *name, crl_hardware hardware, int n, int block) {
    crl_memory mem = caracal_defaults().allocator;
    for (int devices = 1; devices <= PAPER_GPUS; devices *= 2) {
        crl_dense_layout layout = {.n = n, .block = block, .is_checked = 1};
        crl_dense_forecast forecast;
        if (crl_choose_layout(&mem, &hardware, devices, &layout, &forecast) != CARACAL_OK) {
            return false;
        }
        printf("%-12s %d x %d %6d %9.1f %9.2f %9.0f%% %8.2f\n", name, layout.grid.rows,
               layout.grid.cols, layout.block, 1e3 * forecast.prediction.seconds, forecast.speedup,
               100 * forecast.speedup / devices, 1e-9 * (double)forecast.prediction.bytes_sent);
    }
    return true;
}

static bool predict_both(int n, int block) {
    printf("Predicted, N = %d\n", n);
    printf("GPU           grid  block        ms  speed-up efficiency  GB sent\n");
    bool ok =
        predict("RTX 2080 Ti", rtx_2080_ti(), n, block) && predict("H100", crl_h100(), n, block);
    printf("Khimich, Sydoruk and Pavliuk (2025) report 95%% on 8 RTX 2080 Ti, N up to 20,000.\n");
    return ok;
}

#ifdef CARACAL_CUDA
/* A random system, on the host and on GPU 0. */
typedef struct problem {
    int n;
    int sides;
    double *a;
    double *b;
    double *x;
    double *d_a;
    double *d_b;
    double *d_x;
} problem;

static double teraflops(int n, double ms) {
    return 2.0 / 3 * n * n * n / ms * 1e-9;
}

static size_t columns_bytes(const problem *p, int cols) {
    return (size_t)p->n * cols * sizeof(double);
}

static bool make_problem(problem *p, int n) {
    uint64_t seed = 1;
    *p = (problem){.n = n, .sides = CRL_MIN(n, MANY_SIDES)};
    p->a = malloc(columns_bytes(p, n));
    p->b = malloc(columns_bytes(p, p->sides));
    p->x = malloc(columns_bytes(p, 1));
    p->d_a = device_alloc(columns_bytes(p, n));
    p->d_b = device_alloc(columns_bytes(p, p->sides));
    p->d_x = device_alloc(columns_bytes(p, p->sides));
    if (!p->a || !p->b || !p->x || !p->d_a || !p->d_b || !p->d_x) {
        return false;
    }
    for (size_t i = 0; i < (size_t)n * n; i++) {
        p->a[i] = crl_random(&seed) * 0x1p-31 - 1;
    }
    for (size_t i = 0; i < (size_t)n * p->sides; i++) {
        p->b[i] = crl_random(&seed) * 0x1p-31 - 1;
    }
    return device_copy(p->d_a, p->a, columns_bytes(p, n)) &&
           device_copy(p->d_b, p->b, columns_bytes(p, p->sides));
}

static void free_problem(problem *p) {
    free(p->a);
    free(p->b);
    free(p->x);
    device_free(p->d_a);
    device_free(p->d_b);
    device_free(p->d_x);
}

static double largest_size(const double *values, int count) {
    double largest = 0;
    for (int i = 0; i < count; i++) {
        largest = fabs(values[i]) > largest || isnan(values[i]) ? fabs(values[i]) : largest;
    }
    return largest;
}

/* Of the first solution, on the host and without the library. */
static double backward_error(const problem *p) {
    int n = p->n;
    double *residual = calloc(2 * (size_t)n, sizeof *residual);
    double error = NAN;
    if (residual && device_copy(p->x, p->d_x, columns_bytes(p, 1))) {
        double *row_sum = residual + n;
        memcpy(residual, p->b, columns_bytes(p, 1));
        for (size_t j = 0; j < (size_t)n; j++) {
            for (int i = 0; i < n; i++) {
                residual[i] -= p->a[i + j * n] * p->x[j];
                row_sum[i] += fabs(p->a[i + j * n]);
            }
        }
        error = largest_size(residual, n) /
                (largest_size(row_sum, n) * largest_size(p->x, n) + largest_size(p->b, n));
    }
    free(residual);
    return error;
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* ms[0] is of a run that only warms up. */
static double median_ms(double ms[1 + REPEATS]) {
    qsort(ms + 1, REPEATS, sizeof *ms, compare_times);
    return ms[1 + REPEATS / 2];
}

/* It factors in place, and the copy that this takes is not timed. NaN on failure. */
static double measure_cusolver(const problem *p) {
    int n = p->n;
    int work = 0;
    double ms[1 + REPEATS] = {0};
    cusolverDnHandle_t handle = NULL;
    double *d_lu = device_alloc(columns_bytes(p, n));
    int *d_pivots = device_alloc(((size_t)n + 1) * sizeof(int)); /* and its info */
    bool ok = d_lu && d_pivots && !cusolverDnCreate(&handle) &&
              !cusolverDnDgetrf_bufferSize(handle, n, n, d_lu, n, &work);
    double *d_work = device_alloc(((size_t)work + 1) * sizeof(double));
    for (int run = 0; ok && run <= REPEATS; run++) {
        ok = d_work && device_copy(d_lu, p->d_a, columns_bytes(p, n));
        double start = device_clock_ms();
        ok = ok && !cusolverDnDgetrf(handle, n, n, d_lu, n, d_work, d_pivots, d_pivots + n);
        ms[run] = device_clock_ms() - start;
    }
    ok = ok && device_copy(p->d_x, p->d_b, columns_bytes(p, 1)) &&
         !cusolverDnDgetrs(handle, CUBLAS_OP_N, n, 1, d_lu, n, d_pivots, p->d_x, n, d_pivots + n);
    double median = ok ? median_ms(ms) : NAN;
    printf("cusolverDnDgetrf: %.1f ms, %.1f TFLOP/s, backward error %.1e\n", median,
           teraflops(n, median), ok ? backward_error(p) : NAN);
    if (handle) {
        cusolverDnDestroy(handle);
    }
    device_free(d_lu);
    device_free(d_pivots);
    device_free(d_work);
    return median;
}

/* Of factoring, or of solving for that many right-hand sides. NaN on failure. */
static double time_call(caracal_dense_lu *lu, const problem *p, int sides) {
    caracal_dense A = caracal_columns(CARACAL_DOUBLE, p->n, p->n, p->d_a);
    caracal_dense B = caracal_columns(CARACAL_DOUBLE, p->n, sides, p->d_b);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, p->n, sides, p->d_x);
    double ms[1 + REPEATS];
    for (int run = 0; run <= REPEATS; run++) {
        device_poison(p->d_x, columns_bytes(p, p->sides));
        double start = device_clock_ms();
        if (sides ? caracal_dense_solve(lu, &B, &X) : caracal_dense_factor(lu, &A)) {
            return NAN;
        }
        ms[run] = device_clock_ms() - start;
    }
    return median_ms(ms);
}

/* Returns the factorization's time, or NaN unless the answer is right. */
static double measure_caracal(const problem *p, int devices, int block, double cusolver_ms,
                              double one_gpu_ms) {
    caracal_options options = {.backend = CARACAL_BACKEND_GPU, .device_count = devices};
    caracal_distribution d = {.n = p->n, .block = block};
    for (int i = 0; i < devices; i++) {
        options.devices[i] = i;
    }
    caracal_dense_lu *lu = caracal_dense_create(&options);
    double factor = caracal_dense_analyze(lu, CARACAL_DOUBLE, &d) ? NAN : time_call(lu, p, 0);
    double many = isnan(factor) ? NAN : time_call(lu, p, p->sides);
    double one = isnan(many) ? NAN : time_call(lu, p, 1);
    double error = isnan(one) ? NAN : backward_error(p);
    double speedup = devices == 1 ? 1 : one_gpu_ms / factor;
    printf("%d x %d %6d %9.1f %9.1f %8.1f %10.2fx %9.0f%% %8.1f %12.1f %8.1e  %s\n", d.grid_rows,
           d.grid_cols, d.block, factor, caracal_dense_get(lu, "predicted_ms"),
           teraflops(p->n, factor), cusolver_ms / factor, 100 * speedup / devices, one, many, error,
           caracal_dense_message(lu));
    caracal_dense_destroy(lu);
    return error <= 1e-14 ? factor : NAN;
}

static bool measure_block(const problem *p, int block, double cusolver_ms) {
    int visible = 0;
    cudaGetDeviceCount(&visible);
    visible = CRL_MIN(visible, CARACAL_MOST_DEVICES);
    double one_gpu_ms = measure_caracal(p, 1, block, cusolver_ms, NAN);
    bool ok = !isnan(one_gpu_ms);
    for (int devices = 1; ok && devices < visible;) {
        devices = CRL_MIN(2 * devices, visible);
        ok = !isnan(measure_caracal(p, devices, block, cusolver_ms, one_gpu_ms));
    }
    return ok;
}

static bool measure_all(int n, const int *block, int blocks) {
    problem p;
    bool ok = make_problem(&p, n);
    if (ok) {
        printf("\nMeasured on %s, N = %d: medians of %d calls, with the data on GPU 0\n",
               device_name(), n, REPEATS);
        double cusolver_ms = measure_cusolver(&p);
        printf(" grid  block factor ms predicted  TFLOP/s vs cuSOLVER efficiency solve ms "
               "solve %3d ms    error\n",
               p.sides);
        for (int i = 0; i < blocks; i++) {
            ok &= measure_block(&p, block[i], cusolver_ms);
        }
    } else {
        fprintf(stderr, "dense_lu: out of memory\n");
    }
    free_problem(&p);
    return ok;
}
#endif

static bool read_number(const char *text, int least, int most, int *number) {
    char *end = NULL;
    long value = strtol(text, &end, 10);
    *number = (int)value;
    return end != text && !*end && value >= least && value <= most;
}

int main(int argc, char **argv) {
    int n = DEFAULT_N;
    int block[16] = {0};
    int blocks = CRL_MAX(argc - 2, 1);
    bool ok = blocks <= CRL_COUNT_OF(block) && (argc < 2 || read_number(argv[1], 1, 1000000, &n));
    for (int i = 2; ok && i < argc; i++) {
        ok = read_number(argv[i], 0, CRL_LARGEST_DENSE_BLOCK, &block[i - 2]);
    }
    if (!ok) {
        fprintf(stderr, "usage: dense_lu [N [BLOCK...]]\n");
        return 2;
    }
    ok = predict_both(n, block[0]);
#ifdef CARACAL_CUDA
    ok = ok && (!device_is_gpu() || measure_all(n, block, blocks));
#endif
    return ok ? 0 : 1;
}
