/* How the time and memory of a whole analysis grow, on patterns that tempt it to be quadratic. */
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "../src/base/base.h"
#include "../tools/matrix.h"
#include "device.h"
#include "median.h"

static const char usage[] =
    "usage: growth\n"
    "Analyses seven kinds of matrix with 100,000 to 10,000,000 rows, on the GPU if there is one.\n"
    "Prints tab-separated rows: the median ms, the peak MiB on the host and on the device, and\n"
    "the MiB that the factorization needs there.\n";

enum { EXIT_USAGE = 2, COMPONENT_ROWS = 5, LEAST_ROWS = 100000, MOST_ROWS = 10000000 };

static const timer stopwatch = {device_clock_ms, 5, 500};

/* ---- The matrices ---- */

static void add_diagonal(triplets *t, int n) {
    for (int i = 0; i < n; i++) {
        triplets_add(t, i, i, 4 + i % 3);
    }
}

static void add_edge(triplets *t, int i, int j) {
    triplets_add(t, i, j, -1);
    triplets_add(t, j, i, -0.5);
}

static void add_tridiagonal(triplets *t, int n) {
    add_diagonal(t, n);
    for (int i = 1; i < n; i++) {
        add_edge(t, i - 1, i);
    }
}

/* The dense row and column come first, where they would fill everything. */
static void add_arrow(triplets *t, int n) {
    add_tridiagonal(t, n);
    for (int i = 2; i < n; i++) {
        add_edge(t, 0, i);
    }
}

static void add_star(triplets *t, int n) {
    add_diagonal(t, n);
    for (int i = 1; i < n; i++) {
        add_edge(t, 0, i);
    }
}

/* A vertex joins both ends of a random edge, so degrees follow a power law. Unlike a graph whose
 * vertices join any two others, this one has factors that fit a GPU at every size. */
static void add_power_law(triplets *t, int n) {
    add_edge(t, 0, 1);
    uint64_t random = 1;
    for (int i = 2; i < n && !t->overflowed; i++) {
        size_t edge = crl_random(&random) % t->count;
        int ends[2] = {t->row[edge], t->col[edge]};
        add_edge(t, ends[0], i);
        add_edge(t, ends[1], i);
    }
    add_diagonal(t, n);
}

static void add_components(triplets *t, int n) {
    add_diagonal(t, n);
    for (int i = 0; i < n; i++) {
        add_edge(t, i, i - i % COMPONENT_ROWS + (i + 1) % COMPONENT_ROWS);
    }
}

/* The matching has to put every row back. */
static void add_shuffled(triplets *t, int n) {
    add_tridiagonal(t, n);
    int *place = calloc(n, sizeof *place);
    t->overflowed |= !place;
    uint64_t random = 1;
    for (int i = 0; place && i < n; i++) {
        int other = (int)(crl_random(&random) % (uint32_t)(i + 1));
        place[i] = place[other];
        place[other] = i;
    }
    for (size_t p = 0; place && p < t->count; p++) {
        t->row[p] = place[t->row[p]];
    }
    free(place);
}

static const struct family {
    const char *name;
    void (*add)(triplets *t, int n);
} families[] = {
    {"tridiagonal", add_tridiagonal}, {"arrow", add_arrow},       {"star", add_star},
    {"power_law", add_power_law},     {"diagonal", add_diagonal}, {"components", add_components},
    {"shuffled", add_shuffled}};

/* ---- Counting host memory, which several threads take ---- */

typedef struct tally {
    atomic_size_t bytes;
    atomic_size_t peak;
} tally;

typedef union block_heading {
    size_t bytes;
    max_align_t alignment;
} block_heading;

static void *allocate_counted(void *context, size_t bytes) {
    tally *held = context;
    block_heading *block = malloc(sizeof *block + bytes);
    if (!block) {
        return NULL;
    }
    block->bytes = bytes;
    size_t total = atomic_fetch_add(&held->bytes, bytes) + bytes;
    size_t peak = held->peak;
    while (peak < total && !atomic_compare_exchange_weak(&held->peak, &peak, total)) {
    }
    return block + 1;
}

static void release_counted(void *context, void *memory) {
    block_heading *block = (block_heading *)memory - 1;
    ((tally *)context)->bytes -= block->bytes;
    free(block);
}

/* ---- Measuring ---- */

typedef struct analysis {
    caracal_matrix a;
    caracal_options options;
    int64_t lu_entries;
    int64_t device_bytes;
    int64_t predicted_bytes;
} analysis;

static bool analyze(void *context) {
    analysis *job = context;
    caracal_solver *s = caracal_create(&job->options);
    bool ok = caracal_analyze(s, &job->a) == CARACAL_OK;
    if (!ok) {
        fprintf(stderr, "growth: %s\n", caracal_message(s));
    }
    job->lu_entries = caracal_get_int(s, "lu_entries");
    job->device_bytes = caracal_get_int(s, "peak_device_bytes");
    job->predicted_bytes = caracal_get_int(s, "predicted_device_bytes");
    caracal_destroy(s);
    return ok;
}

static bool report(const struct family *family, int n) {
    triplets entries = {0};
    matrix a;
    failure why;
    family->add(&entries, n);
    if (!triplets_to_matrix(&entries, n, n, &a, &why)) {
        fprintf(stderr, "growth: %s\n", why.text);
        return false;
    }
    tally held = {0};
    analysis timed = {matrix_view(&a), caracal_defaults(), 0, 0, 0};
    analysis counted = timed;
    counted.options.allocator = (caracal_allocator){allocate_counted, release_counted, &held};
    double ms = analyze(&counted) ? median_ms(&stopwatch, analyze, &timed) : NAN;
    printf("%s\t%d\t%lld\t%.1f\t%.1f\t%.1f\t%.1f\n", family->name, n, (long long)timed.lu_entries,
           ms, (double)held.peak / (1 << 20), (double)timed.device_bytes / (1 << 20),
           (double)timed.predicted_bytes / (1 << 20));
    fflush(stdout);
    matrix_free(&a);
    return !isnan(ms);
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    bool ok = true;
    printf("matrix\tn\tlu_entries\tanalyze_ms\thost_mib\tdevice_mib\tfactorization_mib\n");
    for (int f = 0; f < CRL_COUNT_OF(families); f++) {
        for (int n = LEAST_ROWS; n <= MOST_ROWS; n *= 10) {
            ok &= report(&families[f], n);
        }
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
