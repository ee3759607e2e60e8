/* The fill, flops and time of each ordering, beside METIS where it is installed. */
#include <stdio.h>

#include "../ordering/amd.h"
#include "../ordering/ata.h"
#include "../ordering/colamd.h"
#include "../ordering/dissection.h"
#include "../ordering/parallel/dissection.h"
#include "../src/analysis/order.h"
#include "../src/calls/solver.h"
#include "../src/input/input.h"
#include "../tools/matrix_file.h"
#include "metis_order.h"
#include "workload.h"

static const char usage[] =
    "usage: orderings [OPTIONS] [PROBLEM...]\n"
    "  PROBLEM        a generated problem (cd3d-60) or a matrix file; by default the suite\n"
    "  --threads N    for nested dissection; by default OpenMP's number\n"
    "  --only LIST    some of metis,nd,amd,colamd,gpu; the last is the dissection on a GPU\n"
    "  --repeat N     report the fastest of N runs\n"
    "  --index FILE   an INDEX.tsv, with the entries that other programs' orderings give\n"
    "Prints tab-separated rows, and then the geometric means of the ratios. `entries` are those\n"
    "of the Cholesky factor of A + A' (for colamd, of A'A), `lu_flops` those of LU on that\n"
    "pattern, and `height` is the longest chain of pivots. No matching is applied.\n";

enum { EXIT_USAGE = 2, LINE_SIZE = 4096 };
enum { METIS, ND, AMD, COLAMD, GPU, ORDERINGS };
enum { ENTRIES, FLOPS, HEIGHT, MS, FIGURES };
enum { TO_LISTED = FIGURES, RATIOS }; /* after each figure's ratio to METIS's */

static const char *const ordering_names[ORDERINGS] = {"metis", "nd", "amd", "colamd", "gpu"};
static const char *const listed_headings[ORDERINGS] = {"nnzL_metis", "nnzL_metis", "nnzL_amd",
                                                       "nnzL_colamd_ata", "nnzL_metis"};
static const crl_memory system_memory = {NULL, NULL, NULL};

typedef struct run {
    int threads;
    int repeats;
    bool wanted[ORDERINGS];
    const char *index_path;
    double log_sum[ORDERINGS][RATIOS];
    int ratio_count[ORDERINGS][RATIOS];
} run;

static void require(bool holds, const char *subject, const char *cause) {
    if (!holds) {
        fprintf(stderr, "orderings: %s: %s\n", subject, cause);
        exit(EXIT_FAILURE);
    }
}

static void *zeroed(int64_t count, size_t size) {
    void *memory = calloc((size_t)count + 1, size);
    require(memory != NULL, "allocating", "out of memory");
    return memory;
}

#define ZEROED(type, count) ((type *)zeroed(count, sizeof(type)))

/* ---- Measuring ---- */

/* The graph of A + A'. */
static crl_graph graph_of(const crl_pattern *rows) {
    int32_t *identity = ZEROED(int32_t, rows->n);
    for (int32_t i = 0; i < rows->n; i++) {
        identity[i] = i;
    }
    crl_graph graph;
    int64_t lone_entries = 0;
    caracal_status status =
        crl_matched_graph(&system_memory, rows, identity, 1, &graph, &lone_entries);
    require(status == CARACAL_OK, "making the graph", "out of memory");
    free(identity);
    return graph;
}

/* The time leaves out opening the device. */
static double time_on_gpu(const crl_graph *graph, int threads, int32_t *order) {
    caracal_solver *s = caracal_create(NULL);
    require(s != NULL, "gpu", "out of memory");
    crl_context *ctx = &s->context;
    ctx->setup.threads = threads;
    require(crl_open_context(ctx, CARACAL_BACKEND_GPU) == CARACAL_OK, "gpu", ctx->message.text);
    crl_runner runner = crl_runner_of(ctx);
    double begin = crl_now_ms();
    caracal_status status = crl_parallel_dissection(&system_memory, &runner, graph, order, NULL);
    double ms = crl_now_ms() - begin;
    require(status != CARACAL_UNSUPPORTED, "gpu", "it leaves this graph to the host");
    require(status == CARACAL_OK, "gpu", ctx->message.text);
    caracal_destroy(s);
    return ms;
}

static double time_ordering(int ordering, const crl_pattern *rows, const crl_graph *graph,
                            int threads, int32_t *order) {
    if (ordering == GPU) {
        return time_on_gpu(graph, threads, order);
    }
    double begin = crl_now_ms();
    caracal_status status = CARACAL_OK;
    if (ordering == METIS) {
        failure why;
        require(metis_order(graph, order, &why), ordering_names[ordering], why.text);
    } else if (ordering == ND) {
        status = crl_nested_dissection(&system_memory, graph, threads, order, NULL, NULL, NULL);
    } else if (ordering == AMD) {
        status = crl_amd(&system_memory, graph, order);
    } else {
        int64_t entries = 0;
        status = crl_colamd(&system_memory, rows, order, &entries);
    }
    require(status == CARACAL_OK, ordering_names[ordering], "out of memory");
    return crl_now_ms() - begin;
}

static void require_permutation(int ordering, const int32_t *order, int32_t n) {
    bool *seen = ZEROED(bool, n);
    for (int32_t k = 0; k < n; k++) {
        bool is_new = order[k] >= 0 && order[k] < n && !seen[order[k]];
        require(is_new, ordering_names[ordering], "the result is not a permutation");
        seen[order[k]] = true;
    }
    free(seen);
}

static void count_fill(const crl_elimination *tree, double figure[FIGURES]) {
    int32_t *depth = ZEROED(int32_t, tree->n);
    for (int32_t step = tree->n - 1; step >= 0; step--) {
        depth[step] = tree->parent[step] < 0 ? 1 : depth[tree->parent[step]] + 1;
        figure[HEIGHT] = fmax(figure[HEIGHT], depth[step]);
        figure[ENTRIES] += tree->count[step];
    }
    figure[FLOPS] = crl_lu_flops(tree);
    free(depth);
}

/* Fills in `figure`, which starts as zeros. */
static void measure_ordering(const run *r, int ordering, const crl_pattern *rows,
                             const crl_graph *graph, double figure[FIGURES]) {
    int32_t *order = ZEROED(int32_t, graph->n);
    figure[MS] = INFINITY;
    for (int repeat = 0; repeat < r->repeats; repeat++) {
        figure[MS] = fmin(figure[MS], time_ordering(ordering, rows, graph, r->threads, order));
    }
    require_permutation(ordering, order, graph->n);
    crl_elimination tree;
    caracal_status status = ordering == COLAMD
                                ? crl_eliminate_ata(&system_memory, rows, order, &tree)
                                : crl_eliminate(&system_memory, graph, order, 1, &tree);
    require(status == CARACAL_OK, "counting the fill", "out of memory");
    count_fill(&tree, figure);
    crl_elimination_free(&system_memory, &tree);
    free(order);
}

/* ---- Reporting ---- */

/* The number in the index under `heading`, in the row that starts with `name`; 0 if none. */
static double listed_figure(const char *index_path, const char *name, const char *heading) {
    FILE *file = fopen(index_path, "r");
    char line[LINE_SIZE];
    require(file && fgets(line, sizeof line, file), index_path, "cannot be read");
    int column = 0;
    char *cell = strtok(line, "\t\n");
    for (; cell && strcmp(cell, heading) != 0; cell = strtok(NULL, "\t\n")) {
        column++;
    }
    require(cell != NULL, heading, "the index has no such column");
    do {
        cell = fgets(line, sizeof line, file) ? strtok(line, "\t") : NULL;
    } while (cell && strcmp(cell, name) != 0);
    for (; cell && column > 0; column--) {
        cell = strtok(NULL, "\t");
    }
    fclose(file);
    return cell ? strtod(cell, NULL) : 0;
}

static void print_ratio(run *r, int ordering, int ratio, double figure, double reference) {
    if (figure > 0 && reference > 0) {
        printf("\t%.3f", figure / reference);
        r->log_sum[ordering][ratio] += log(figure / reference);
        r->ratio_count[ordering][ratio]++;
    } else {
        printf("\t-");
    }
}

static void report_problem(run *r, const char *name, const crl_pattern *rows) {
    crl_graph graph = graph_of(rows);
    double figures[ORDERINGS][FIGURES] = {{0}};
    for (int ordering = 0; ordering < ORDERINGS; ordering++) {
        if (!r->wanted[ordering]) {
            continue;
        }
        double *figure = figures[ordering];
        double listed =
            r->index_path ? listed_figure(r->index_path, name, listed_headings[ordering]) : 0;
        measure_ordering(r, ordering, rows, &graph, figure);
        printf("%s\t%d\t%s\t%d\t%.0f\t%.4g\t%.0f\t%.1f", name, rows->n, ordering_names[ordering],
               ordering == ND ? r->threads : 1, figure[ENTRIES], figure[FLOPS], figure[HEIGHT],
               figure[MS]);
        for (int k = 0; k < FIGURES; k++) {
            print_ratio(r, ordering, k, figure[k], ordering == COLAMD ? 0 : figures[METIS][k]);
        }
        print_ratio(r, ordering, TO_LISTED, figure[ENTRIES], listed);
        printf("\n");
        fflush(stdout);
    }
    crl_pattern_free(&system_memory, &graph);
}

static void load_and_report(run *r, const char *request) {
    matrix a;
    failure why;
    require(matrix_load(request, &a, &why), request, why.text);
    require(a.rows == a.cols && a.rows > 0, request, "the matrix is empty or not square");
    caracal_matrix view = matrix_view(&a);
    crl_input input;
    crl_message message = {"out of memory", -1};
    require(crl_read_input(&system_memory, &view, 1, &input, &message) == CARACAL_OK, request,
            message.text);
    matrix_free(&a);
    const char *file_name = strrchr(request, '/') ? strrchr(request, '/') + 1 : request;
    char name[WORKLOAD_NAME_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(file_name, "."), file_name);
    report_problem(r, name, &input.rows);
    crl_input_free(&system_memory, &input);
}

static void print_means(const run *r) {
    for (int ordering = 0; ordering < ORDERINGS; ordering++) {
        if (!r->wanted[ordering]) {
            continue;
        }
        printf("mean\t-\t%s\t-\t-\t-\t-\t-", ordering_names[ordering]);
        for (int ratio = 0; ratio < RATIOS; ratio++) {
            int count = r->ratio_count[ordering][ratio];
            if (count > 0) {
                printf("\t%.3f", exp(r->log_sum[ordering][ratio] / count));
            } else {
                printf("\t-");
            }
        }
        printf("\n");
    }
}

/* ---- The command line ---- */

static int positive_number(const char *flag, const char *value) {
    char *end = NULL;
    long number = strtol(value, &end, 10);
    require(*end == '\0' && number >= 1 && number <= 1024, flag, "needs a number from 1 to 1024");
    return (int)number;
}

static void want_only(run *r, char *list) {
    memset(r->wanted, 0, sizeof r->wanted);
    for (const char *name = strtok(list, ","); name; name = strtok(NULL, ",")) {
        int ordering = 0;
        while (ordering < ORDERINGS && strcmp(name, ordering_names[ordering]) != 0) {
            ordering++;
        }
        require(ordering < ORDERINGS, name, "no such ordering");
        r->wanted[ordering] = true;
    }
}

static bool take_option(run *r, const char *flag, char *value) {
    if (strcmp(flag, "--threads") == 0) {
        r->threads = crl_thread_count(positive_number(flag, value));
    } else if (strcmp(flag, "--repeat") == 0) {
        r->repeats = positive_number(flag, value);
    } else if (strcmp(flag, "--only") == 0) {
        want_only(r, value);
    } else if (strcmp(flag, "--index") == 0) {
        r->index_path = value;
    } else {
        return false;
    }
    return true;
}

int main(int argc, char **argv) {
    run r = {crl_thread_count(0), 1, {true, true, true, true, false}, NULL, {{0}}, {{0}}};
    int problems = 0; /* gathered at the start of argv */
    for (int k = 1; k < argc; k++) {
        if (strncmp(argv[k], "--", 2) != 0) {
            argv[problems++] = argv[k];
        } else if (k + 1 < argc && take_option(&r, argv[k], argv[k + 1])) {
            k++;
        } else {
            bool is_help = strcmp(argv[k], "--help") == 0;
            fputs(usage, is_help ? stdout : stderr);
            return is_help ? EXIT_SUCCESS : EXIT_USAGE;
        }
    }
    if (!metis_is_present()) {
        fprintf(stderr, "orderings: built without METIS, so there are no ratios to it\n");
        r.wanted[METIS] = false;
    }
    printf("problem\tn\tordering\tthreads\tentries\tlu_flops\theight\tms\tentries_to_metis\t"
           "flops_to_metis\theight_to_metis\tms_to_metis\tentries_to_index\n");
    for (int k = 0; problems > 0 ? k < problems : workload_suite[k] != NULL; k++) {
        load_and_report(&r, problems > 0 ? argv[k] : workload_suite[k]);
    }
    print_means(&r);
    return EXIT_SUCCESS;
}
