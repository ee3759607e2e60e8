/* The fill, flops and time of each ordering, beside METIS where it is installed. */
#include <stdio.h>

#ifdef HAVE_METIS
#include <metis.h>
#endif

#include "../ordering/amd.h"
#include "../ordering/colamd.h"
#include "../ordering/dissection.h"
#include "../ordering/elimination.h"
#include "../src/base/threads.h"
#include "../tools/matrix_file.h"
#include "workload.h"

static const char usage[] =
    "usage: orderings [OPTIONS] [PROBLEM...]\n"
    "  PROBLEM        a generated problem (cd3d-60) or a matrix file; by default the suite\n"
    "  --threads N    for nested dissection; by default OpenMP's number\n"
    "  --only LIST    some of metis,nd,amd,colamd\n"
    "  --repeat N     report the fastest of N runs\n"
    "  --index FILE   an INDEX.tsv, with the entries that other programs' orderings give\n"
    "Prints tab-separated rows, and then the geometric means of the ratios. `entries` are those "
    "of\n"
    "the Cholesky factor of A + A' (for colamd, of A'A), `lu_flops` those of LU on that pattern,\n"
    "and `height` is the longest chain of pivots. No matching is applied.\n";

enum { EXIT_USAGE = 2, LINE_SIZE = 4096 };
enum { METIS, ND, AMD, COLAMD, ORDERINGS };
enum { ENTRIES, FLOPS, HEIGHT, MS, FIGURES };
enum { TO_LISTED = FIGURES, RATIOS }; /* after each figure's ratio to METIS's */

static const char *const ordering_names[ORDERINGS] = {"metis", "nd", "amd", "colamd"};
static const char *const listed_headings[ORDERINGS] = {"nnzL_metis", "nnzL_metis", "nnzL_amd",
                                                       "nnzL_colamd_ata"};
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

/* ---- Graphs ---- */

static void pattern_free(crl_pattern *pattern) {
    free(pattern->start);
    free(pattern->index);
}

static crl_pattern pattern_of(const matrix *a) {
    crl_pattern rows = {a->rows, ZEROED(int64_t, a->rows), ZEROED(int32_t, matrix_entries(a))};
    for (int i = 0; i <= a->rows; i++) {
        rows.start[i] = a->row_start[i];
    }
    memcpy(rows.index, a->col, (size_t)matrix_entries(a) * sizeof *rows.index);
    return rows;
}

static void drop_loops_and_duplicates(crl_graph *graph) {
    int32_t *seen_by = ZEROED(int32_t, graph->n);
    int64_t kept = 0;
    crl_fill(seen_by, graph->n, -1);
    for (int32_t v = 0; v < graph->n; v++) {
        int64_t p = graph->start[v];
        graph->start[v] = kept;
        for (seen_by[v] = v; p < graph->start[v + 1]; p++) {
            if (seen_by[graph->index[p]] != v) {
                seen_by[graph->index[p]] = v;
                graph->index[kept++] = graph->index[p];
            }
        }
    }
    graph->start[graph->n] = kept;
    free(seen_by);
}

/* The graph that joins hub[i] to the columns of each row i. With no hubs, that of A + A'. */
static crl_graph graph_of(const crl_pattern *rows, const int32_t *hub) {
    int32_t n = rows->n;
    crl_graph graph = {n, ZEROED(int64_t, n), ZEROED(int32_t, 2 * rows->start[n])};
    for (int32_t i = 0; i < n; i++) {
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            graph.start[hub ? hub[i] : i]++;
            graph.start[rows->index[p]]++;
        }
    }
    for (int32_t v = 0; v < n; v++) {
        graph.start[v + 1] += graph.start[v];
    }
    for (int32_t i = n - 1; i >= 0; i--) {
        for (int64_t p = rows->start[i + 1] - 1; p >= rows->start[i]; p--) {
            graph.index[--graph.start[hub ? hub[i] : i]] = rows->index[p];
            graph.index[--graph.start[rows->index[p]]] = hub ? hub[i] : i;
        }
    }
    drop_loops_and_duplicates(&graph);
    return graph;
}

/* Fills in as A'A does in this order: a row's first column makes a clique of the others. */
static crl_graph column_graph(const crl_pattern *rows, const int32_t *order) {
    int32_t *place = ZEROED(int32_t, rows->n);
    int32_t *first_column = ZEROED(int32_t, rows->n);
    crl_invert_permutation(rows->n, order, place);
    for (int32_t i = 0; i < rows->n; i++) {
        int32_t first = rows->n - 1;
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            first = CRL_MIN(first, place[rows->index[p]]);
        }
        first_column[i] = order[first];
    }
    crl_graph graph = graph_of(rows, first_column);
    free(place);
    free(first_column);
    return graph;
}

/* ---- Measuring ---- */

#ifdef HAVE_METIS
static double time_metis(const crl_graph *graph, int32_t *order) {
    require(sizeof(idx_t) == sizeof(int32_t), "METIS", "its indices are not of 32 bits");
    require(graph->start[graph->n] <= INT32_MAX, "METIS", "too many edges");
    idx_t n = graph->n;
    idx_t *start = ZEROED(idx_t, n);
    idx_t *place = ZEROED(idx_t, n);
    for (idx_t v = 0; v <= n; v++) {
        start[v] = (idx_t)graph->start[v];
    }
    double begin = crl_now_ms();
    int status = METIS_NodeND(&n, start, (idx_t *)graph->index, NULL, NULL, (idx_t *)order, place);
    double ms = crl_now_ms() - begin;
    require(status == METIS_OK, "METIS", "it failed");
    free(start);
    free(place);
    return ms;
}
#endif

static double time_ordering(int ordering, const crl_pattern *rows, const crl_graph *graph,
                            int threads, int32_t *order) {
#ifdef HAVE_METIS
    if (ordering == METIS) {
        return time_metis(graph, order);
    }
#endif
    double begin = crl_now_ms();
    caracal_status status = CARACAL_OK;
    if (ordering == ND) {
        status = crl_nested_dissection(&system_memory, graph, threads, order);
    } else if (ordering == AMD) {
        status = crl_amd(&system_memory, graph, order);
    } else {
        status = crl_colamd(&system_memory, rows, order);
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

static void count_fill(const crl_graph *graph, const int32_t *order, double figure[FIGURES]) {
    crl_elimination tree;
    caracal_status status = crl_eliminate(&system_memory, graph, order, &tree);
    require(status == CARACAL_OK, "counting the fill", "out of memory");
    int32_t *depth = ZEROED(int32_t, graph->n);
    for (int32_t step = graph->n - 1; step >= 0; step--) {
        depth[step] = tree.parent[step] < 0 ? 1 : depth[tree.parent[step]] + 1;
        figure[HEIGHT] = fmax(figure[HEIGHT], depth[step]);
        figure[ENTRIES] += tree.count[step];
    }
    figure[FLOPS] = crl_lu_flops(&tree);
    free(depth);
    crl_elimination_free(&system_memory, &tree);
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
    if (ordering == COLAMD) {
        crl_graph columns = column_graph(rows, order);
        count_fill(&columns, order, figure);
        pattern_free(&columns);
    } else {
        count_fill(graph, order, figure);
    }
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
    crl_graph graph = graph_of(rows, NULL);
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
    pattern_free(&graph);
}

static void load_and_report(run *r, const char *request) {
    matrix a;
    failure why;
    require(matrix_load(request, &a, &why), request, why.text);
    require(a.rows == a.cols && a.rows > 0, request, "the matrix is empty or not square");
    crl_pattern rows = pattern_of(&a);
    matrix_free(&a);
    const char *file_name = strrchr(request, '/') ? strrchr(request, '/') + 1 : request;
    char name[WORKLOAD_NAME_SIZE];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(file_name, "."), file_name);
    report_problem(r, name, &rows);
    pattern_free(&rows);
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
    run r = {crl_thread_count(0), 1, {true, true, true, true}, NULL, {{0}}, {{0}}};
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
#ifndef HAVE_METIS
    fprintf(stderr, "orderings: built without METIS, so there are no ratios to it\n");
    r.wanted[METIS] = false;
#endif
    printf("problem\tn\tordering\tthreads\tentries\tlu_flops\theight\tms\tentries_to_metis\t"
           "flops_to_metis\theight_to_metis\tms_to_metis\tentries_to_index\n");
    for (int k = 0; problems > 0 ? k < problems : workload_suite[k] != NULL; k++) {
        load_and_report(&r, problems > 0 ? argv[k] : workload_suite[k]);
    }
    print_means(&r);
    return EXIT_SUCCESS;
}
