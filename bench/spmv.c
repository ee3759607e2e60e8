/* Times Caracal's sparse products beside cuSPARSE's, with the data on the device. */
#include <stdio.h>

#ifdef HAVE_CUSPARSE
#include <cuda_profiler_api.h>
#include <cuda_runtime_api.h>

#include "../src/base/loops.h"
#include "../src/base/number.h"
#include "../src/base/threads.h"
#include "../tools/matrix_file.h"
#include "../tools/problems.h"
#include "device.h"
#include "spmv_graph.h"
#include "spmv_methods.h"
#include "workload.h"

static const char usage[] =
    "usage: spmv [--profile] [PROBLEM...]\n"
    "  PROBLEM     a generated problem (cd3d-60), a power-law graph on 2^K vertices (rmat-K), or\n"
    "              a file of real values; by default the suite and rmat-20\n"
    "  --profile   time nothing, and mark one product a row for ncu --profile-from-start off\n"
    "Rows go to standard output, tab-separated. The exit status is 1 if any product was wrong.\n";

enum { MOST_PROBLEMS = 128, REPEATS = 20, SAMPLES = 7, EXIT_USAGE = 2 };

typedef struct problem {
    const char *name;
    matrix a;
    bool is_loaded;
    failure why;
} problem;

typedef struct bench {
    bool is_profiling;
    cudaStream_t stream;
    double bandwidth; /* bytes a microsecond, read and written by a large copy */
    /* The automatic choice's speed over the better cuSPARSE algorithm's, by type. */
    int ratios[2];
    double log_ratio_sum[2];
    double least_ratio[2];
} bench;

/* ---- Timing ---- */

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

typedef struct work {
    bool (*enqueue)(prepared *p);
    prepared *p;
    cudaGraphExec_t graph; /* if not NULL, it stands for the calls */
} work;

static bool enqueue_repeats(const work *w, cudaStream_t stream) {
    if (w->graph) {
        return cudaGraphLaunch(w->graph, stream) == cudaSuccess;
    }
    bool ok = true;
    for (int i = 0; ok && i < REPEATS; i++) {
        ok = w->enqueue(w->p);
    }
    return ok;
}

/* The median microseconds of one repeat, by events, after a run to warm up. NaN on failure. */
static double time_repeats(const work *w, cudaStream_t stream) {
    cudaEvent_t start = NULL;
    cudaEvent_t end = NULL;
    float ms[SAMPLES] = {0};
    bool ok = !cudaEventCreate(&start) && !cudaEventCreate(&end) && enqueue_repeats(w, stream);
    for (int i = 0; ok && i < SAMPLES; i++) {
        ok = !cudaEventRecord(start, stream) && enqueue_repeats(w, stream) &&
             !cudaEventRecord(end, stream) && !cudaEventSynchronize(end) &&
             !cudaEventElapsedTime(&ms[i], start, end);
    }
    cudaEventDestroy(start);
    cudaEventDestroy(end);
    qsort(ms, SAMPLES, sizeof *ms, compare_floats);
    return ok ? 1e3 * ms[SAMPLES / 2] / REPEATS : NAN;
}

static double time_graph(work w, cudaStream_t stream) {
    cudaGraph_t graph = NULL;
    bool ok =
        !cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) && enqueue_repeats(&w, stream);
    ok = !cudaStreamEndCapture(stream, &graph) && ok && !cudaGraphInstantiate(&w.graph, graph, 0);
    double us = ok ? time_repeats(&w, stream) : NAN;
    cudaGraphExecDestroy(w.graph);
    cudaGraphDestroy(graph);
    return us;
}

static double measure_bandwidth(void) {
    const size_t bytes = (size_t)1 << 30;
    char *d_memory = device_alloc(2 * bytes);
    bool ok = d_memory && device_poison(d_memory, 2 * bytes) &&
              device_copy(d_memory + bytes, d_memory, bytes);
    double start = device_clock_ms();
    for (int i = 0; ok && i < REPEATS; i++) {
        ok = device_copy(d_memory + bytes, d_memory, bytes);
    }
    double us = 1e3 * (device_clock_ms() - start) / REPEATS;
    device_free(d_memory);
    return ok ? 2.0 * (double)bytes / us : NAN;
}

/* ---- A case's arrays, and its check ---- */

/* NULL values stand for x, whose entry i is matrix_known_solution(i). */
static void *uploaded_as(int type, const double *values, int count) {
    void *typed = malloc(count * crl_value_bytes(type));
    for (int i = 0; typed && i < count; i++) {
        crl_number_put(type, typed, i,
                       crl_number_of(values ? values[i] : matrix_known_solution(i), 0));
    }
    void *d_array = typed ? device_upload(typed, count * crl_value_bytes(type)) : NULL;
    free(typed);
    return d_array;
}

static bool upload_case(spmv_case *c) {
    const matrix *a = c->a;
    c->d_row_start = device_upload(a->row_start, (a->rows + 1) * sizeof(int));
    c->d_col = device_upload(a->col, matrix_entries(a) * sizeof(int));
    c->d_values = uploaded_as(c->type, a->values, matrix_entries(a));
    c->d_x = uploaded_as(c->type, NULL, a->cols);
    c->d_y = device_alloc(a->rows * crl_value_bytes(c->type));
    return c->d_row_start && c->d_col && c->d_values && c->d_x && c->d_y &&
           !cudaDeviceSynchronize();
}

static void free_case(spmv_case *c) {
    device_free(c->d_row_start);
    device_free(c->d_col);
    device_free(c->d_values);
    device_free(c->d_x);
    device_free(c->d_y);
}

typedef struct answer {
    const spmv_case *c;
    void *y;
} answer;

static int rows_are_right(void *context, int32_t begin, int32_t end) {
    const answer *given = context;
    const matrix *a = given->c->a;
    int type = given->c->type;
    int are_right = 1;
    for (int row = begin; row < end; row++) {
        long double error = crl_number_at(type, given->y, row).re;
        double size = 0;
        for (int p = a->row_start[row]; p < a->row_start[row + 1]; p++) {
            double term = a->values[p] * matrix_known_solution(a->col[p]);
            error -= term;
            size += fabs(term);
        }
        are_right &= fabsl(error) <= 32 * crl_epsilon(type) * size;
    }
    return are_right;
}

/* Runs one product into a poisoned y, and judges every row. */
static bool multiplies_right(const spmv_case *c, prepared *p) {
    size_t bytes = c->a->rows * crl_value_bytes(c->type);
    answer given = {c, malloc(bytes)};
    bool ok = given.y && device_poison(c->d_y, bytes) && !cudaDeviceSynchronize() &&
              method_multiply(p) && !cudaDeviceSynchronize() &&
              device_copy(given.y, c->d_y, bytes) &&
              crl_all_ranges(crl_thread_count(0), c->a->rows, rows_are_right, &given);
    free(given.y);
    return ok;
}

/* ---- Rows ---- */

static const char heading[] = "problem\ttype\trows\tentries\tmethod\tis_auto\tbytes_per_entry\t"
                              "megabytes\tprepare_ms\tupdate_us\tcalls_us\tgraph_us\tshare";

static void mark_for_profiler(prepared *p) {
    method_multiply(p);
    cudaProfilerStart();
    method_multiply(p);
    cudaProfilerStop();
}

/* Prints a method's row, and returns its time in a graph, or NaN if it failed. */
static double run_method(const bench *b, const char *name, const spmv_case *c, method *m) {
    failure why = {"the product is wrong"};
    bool is_auto = *m == METHOD_AUTO;
    double start = device_clock_ms();
    prepared *p = method_prepare(*m, c, &why);
    double prepare_ms = device_clock_ms() - start;
    double us = NAN;
    if (p && multiplies_right(c, p)) {
        const matrix *a = c->a;
        work product = {method_multiply, p, NULL};
        work update = {method_update, p, NULL};
        bool is_timed = !b->is_profiling;
        if (b->is_profiling) {
            mark_for_profiler(p);
        }
        *m = method_in_use(p);
        double update_us = is_timed && is_auto ? time_graph(update, b->stream) : 0;
        double calls_us = is_timed ? time_repeats(&product, b->stream) : 0;
        us = is_timed ? time_graph(product, b->stream) : 0;
        double bytes = method_bytes_per_entry(p) * matrix_entries(a) +
                       (double)crl_value_bytes(c->type) * (a->rows + a->cols);
        printf("%s\t%s\t%d\t%d\t%s\t%d\t%.2f\t%.1f\t%.1f\t%.1f\t%.2f\t%.2f\t%.2f\n", name,
               c->type == CARACAL_DOUBLE ? "fp64" : "fp32", a->rows, matrix_entries(a),
               method_names[*m], is_auto, method_bytes_per_entry(p), bytes / 1e6, prepare_ms,
               update_us, calls_us, us, is_timed ? bytes / us / b->bandwidth : 0);
        fflush(stdout);
    } else {
        fprintf(stderr, "spmv: %s by %s: %s\n", name, method_names[*m], why.text);
    }
    if (p) {
        method_free(p);
    }
    return us;
}

static bool run_case(bench *b, const problem *p, int type) {
    spmv_case c = {.a = &p->a, .type = type, .stream = b->stream};
    bool ok = upload_case(&c);
    if (!ok) {
        fprintf(stderr, "spmv: %s does not fit on the device\n", p->name);
    }
    double us[METHOD_COUNT] = {0};
    method chosen = METHOD_AUTO;
    for (method m = METHOD_AUTO; ok && m < METHOD_COUNT; m++) {
        if (m == METHOD_AUTO || m != chosen) {
            us[m] = run_method(b, p->name, &c, m == METHOD_AUTO ? &chosen : &m);
            ok = !isnan(us[m]);
        }
    }
    free_case(&c);
    if (ok && !b->is_profiling) {
        double ratio = fmin(us[METHOD_CUSPARSE_1], us[METHOD_CUSPARSE_2]) / us[METHOD_AUTO];
        b->least_ratio[type] = b->ratios[type]++ ? fmin(b->least_ratio[type], ratio) : ratio;
        b->log_ratio_sum[type] += log(ratio);
    }
    return ok;
}

static void print_summary(const bench *b) {
    for (int type = CARACAL_DOUBLE; type <= CARACAL_FLOAT && b->ratios[type] > 0; type++) {
        fprintf(stderr, "%s: auto is %.2fx the better cuSPARSE over %d problems, at least %.2fx\n",
                type == CARACAL_DOUBLE ? "fp64" : "fp32",
                exp(b->log_ratio_sum[type] / b->ratios[type]), b->ratios[type],
                b->least_ratio[type]);
    }
}

/* ---- Problems ---- */

static void load_problem(void *problems, int64_t index, int worker) {
    static const char graph[] = "rmat-";
    problem *p = (problem *)problems + index;
    (void)worker;
    if (strncmp(p->name, graph, strlen(graph)) == 0) {
        int scale = (int)strtol(p->name + strlen(graph), NULL, 10);
        p->is_loaded = power_law_graph(scale, &p->a, &p->why);
    } else {
        p->is_loaded = matrix_load(p->name, &p->a, &p->why) &&
                       (!p->a.is_complex || failure_set(&p->why, "its values are complex"));
    }
}

/* Returns how many there are. */
static int list_problems(int count, char **names, problem *problems) {
    for (int i = 0; i < count; i++) {
        problems[i].name = names[i];
    }
    if (count == 0) {
        for (; workload_suite[count]; count++) {
            problems[count].name = workload_suite[count];
        }
        problems[count++].name = "rmat-20";
    }
    return count;
}

int main(int argc, char **argv) {
    static problem problems[MOST_PROBLEMS];
    bench b = {.is_profiling = argc > 1 && strcmp(argv[1], "--profile") == 0};
    int first = 1 + b.is_profiling;
    if (argc - first > MOST_PROBLEMS || (first < argc && argv[first][0] == '-')) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (cudaStreamCreateWithFlags(&b.stream, cudaStreamNonBlocking) != cudaSuccess) {
        fputs("spmv: there is no GPU\n", stderr);
        return 1;
    }
    int count = list_problems(argc - first, argv + first, problems);
    crl_parallel_for(crl_thread_count(0), count, load_problem, problems);
    b.bandwidth = measure_bandwidth();
    fprintf(stderr, "%s copies %.0f GB/s\n", device_name(), b.bandwidth / 1e3);
    puts(heading);
    bool ok = true;
    for (problem *p = problems; p < problems + count; p++) {
        if (!p->is_loaded) {
            fprintf(stderr, "spmv: %s: %s\n", p->name, p->why.text);
        }
        ok &= p->is_loaded && run_case(&b, p, CARACAL_DOUBLE) && run_case(&b, p, CARACAL_FLOAT);
        matrix_free(&p->a);
    }
    print_summary(&b);
    return !ok;
}
#else
/* Without cuSPARSE there is nothing to compare with. */
int main(void) {
    fputs("spmv: this benchmark needs CUDA and cuSPARSE\n", stderr);
    return 1;
}
#endif
