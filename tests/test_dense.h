/* What the dense LU's tests share: the ways to make a team, and systems that are judged against the
 * whole matrix without the library. */
#ifndef TEST_DENSE_H
#define TEST_DENSE_H

#include <complex.h>

#include "../src/dense/dense.h"
#include "ranks.h"
#include "systems.h"

typedef struct way {
    const char *name;
    bool on_gpu;
    bool has_ranks;
    uint64_t shuffle_seed;
} way;

static const way simulated = {"simulated devices", false, false, 0};
static const way shuffled = {"shuffled devices", false, false, 7};
static const way simulated_ranks = {"simulated ranks", false, true, 0};
static const way logical = {"logical GPUs", true, false, 0};
static const way nccl = {"NCCL ranks", true, true, 0};

/* Where a test runs. */
typedef struct site {
    way by;
    int grid_rows;
    int grid_cols;
    void (*test)(const struct site *at);
    const test_rank *rank; /* NULL in one process */
} site;

static inline void test_as_rank(const test_rank *rank, const void *context) {
    site at = *(const site *)context;
    at.rank = rank;
    at.test(&at);
}

#define RUN_AT(by, rows, cols, test) run_at((site){by, rows, cols, test, NULL}, NO_VICTIM, #test)

static inline void run_at(site at, int victim, const char *name) {
    if (at.by.has_ranks) {
        run_ranks_losing(victim, at.grid_rows * at.grid_cols, at.by.on_gpu, test_as_rank, &at,
                         sizeof at);
    } else if (at.by.on_gpu && !gpu_is_present()) {
        check_skip("no GPU");
    } else {
        at.test(&at);
    }
    char label[128];
    snprintf(label, sizeof label, "%s on %d x %d %s", name, at.grid_rows, at.grid_cols, at.by.name);
    check_finish(label);
}

typedef void grid_tests(way by, int rows, int cols);

/* In every way, on the grids whose names have `wanted`. Returns the exit code. */
static inline int run_on_all_grids(grid_tests *run, const char *wanted) {
    /* On the last a row buffer passes through a third device. It is left to the CPU. */
    static const int grid[][2] = {{1, 1}, {1, 2}, {2, 2}, {2, 3}, {3, 2}};
    const way ways[] = {simulated, shuffled, simulated_ranks, logical, nccl};
    start_ranks();
    for (int w = 0; w < LENGTH(ways); w++) {
        for (int g = 0; g < LENGTH(grid) - ways[w].on_gpu; g++) {
            char name[64];
            snprintf(name, sizeof name, "%d x %d %s", grid[g][0], grid[g][1], ways[w].name);
            if (strstr(name, wanted)) {
                run(ways[w], grid[g][0], grid[g][1]);
            }
        }
    }
    return check_exit_code();
}

static inline caracal_options options_at(const site *at) {
    caracal_options options = caracal_defaults();
    options.backend = at->by.on_gpu ? CARACAL_BACKEND_GPU : CARACAL_BACKEND_CPU;
    options.threads = 1;
    options.timeout = 60;
    options.communicator = at->rank ? at->rank->communicator : NULL;
    options.device_count = at->rank ? 0 : at->grid_rows * at->grid_cols;
    for (int i = 0; i < options.device_count && !at->by.on_gpu; i++) {
        options.devices[i] = i;
    }
    return options;
}

static inline caracal_dense_lu *create_at(const site *at, const caracal_options *options) {
    caracal_dense_lu *lu = caracal_dense_create(options);
    if (lu) {
        use_test_transport(&lu->context.setup.hooks, at->rank ? at->rank->link : NULL,
                           at->by.shuffle_seed);
    }
    return lu;
}

static inline caracal_dense_lu *create_plain(const site *at, int check) {
    caracal_options options = options_at(at);
    options.check = check;
    return create_at(at, &options);
}

static inline bool gives(const caracal_dense_lu *lu, caracal_status status,
                         caracal_status expected) {
    if (status != expected) {
        printf("  %s, not %s: %s\n", caracal_status_name(status), caracal_status_name(expected),
               caracal_dense_message(lu));
    }
    return status == expected;
}

/* Every process has all of it, by columns. */
typedef struct dense_system {
    caracal_distribution d;
    int type;
    int n;
    int sides;
    double complex *a;
    double complex *b;
    double complex *x;
} dense_system;

static inline double complex *random_entries(uint64_t *seed, int type, int count) {
    double complex *entry = zeroed((size_t)count + 1, sizeof *entry);
    for (int i = 0; i < count; i++) {
        entry[i] = random_value(seed);
        entry[i] += type_is_complex(type) ? I * random_value(seed) : 0;
    }
    return entry;
}

static inline dense_system random_system(const site *at, int type, int n, int block, int sides) {
    uint64_t seed = (uint64_t)n;
    dense_system s = {{n, block, at->grid_rows, at->grid_cols, {0}}, type, n, sides, 0, 0, 0};
    s.a = random_entries(&seed, type, n * n);
    s.b = random_entries(&seed, type, n * sides);
    s.x = random_entries(&seed, type, n * sides);
    return s;
}

static inline void free_system(dense_system *s) {
    free(s->a);
    free(s->b);
    free(s->x);
}

static inline int64_t row_in_whole(const dense_system *s, int rank, int64_t i) {
    return rank < 0 ? i : caracal_global_row(&s->d, rank, i);
}

/* What a rank passes of A, or of n x cols values; or with rank -1, one process. Columns have a gap.
 * Free its values. */
static inline caracal_dense share_of(const dense_system *s, int rank, const double complex *whole,
                                     int cols) {
    bool deals_cols = rank >= 0 && whole == s->a;
    caracal_dense view = caracal_columns(s->type, rank < 0 ? s->n : caracal_local_rows(&s->d, rank),
                                         deals_cols ? caracal_local_cols(&s->d, rank) : cols, NULL);
    view.col_stride = view.rows + 3;
    view.values = zeroed((size_t)(view.col_stride * view.cols) + 1, type_bytes(s->type));
    for (int64_t j = 0; j < view.cols; j++) {
        int64_t col = deals_cols ? caracal_global_col(&s->d, rank, j) : j;
        for (int64_t i = 0; i < view.rows; i++) {
            double complex value = whole[row_in_whole(s, rank, i) + col * s->n];
            crl_number_put(s->type, view.values, i + j * view.col_stride,
                           crl_number_of(creal(value), cimag(value)));
        }
    }
    return view;
}

static inline int rank_at(const site *at) {
    return at->rank ? at->rank->index : -1;
}

static inline void keep_share_of_x(dense_system *s, int rank, const caracal_dense *X) {
    for (int64_t j = 0; j < X->cols; j++) {
        for (int64_t i = 0; i < X->rows; i++) {
            crl_number value = crl_number_at(s->type, X->values, i + j * X->col_stride);
            s->x[row_in_whole(s, rank, i) + j * s->n] = value.re + I * value.im;
        }
    }
}

/* Each rank takes the other rows from the last rank that has them, so that none goes unjudged. */
static inline void gather_x(const site *at, caracal_dense_lu *lu, dense_system *s,
                            const caracal_dense *X) {
    crl_message message;
    for (int last = at->grid_cols - 1; at->rank && last < at->rank->count; last += at->grid_cols) {
        caracal_dense theirs = share_of(s, last, s->x, s->sides);
        size_t bytes = (size_t)(theirs.col_stride * theirs.cols) * type_bytes(s->type);
        if (last == at->rank->index) {
            memcpy(theirs.values, X->values, bytes);
        }
        CHECK(crl_team_broadcast(&lu->team, last, theirs.values, bytes, &message) == CARACAL_OK);
        keep_share_of_x(s, last, &theirs);
        free(theirs.values);
    }
    keep_share_of_x(s, rank_at(at), X);
}

static inline caracal_status factor_system(const site *at, caracal_dense_lu *lu,
                                           const dense_system *s) {
    caracal_dense A = share_of(s, rank_at(at), s->a, s->n);
    caracal_status status = caracal_dense_factor(lu, &A);
    free(A.values);
    return status;
}

/* Solves in place, and keeps the answer in s->x. */
static inline caracal_status solve_system(const site *at, caracal_dense_lu *lu, dense_system *s) {
    caracal_dense B = share_of(s, rank_at(at), s->b, s->sides);
    caracal_status status = caracal_dense_solve(lu, &B, &B);
    if (status >= 0) {
        gather_x(at, lu, s, &B);
    }
    free(B.values);
    return status;
}

/* Every phase in turn, up to the first that fails. */
static inline caracal_status work_through(const site *at, caracal_dense_lu *lu, dense_system *s) {
    CRL_TRY(caracal_dense_analyze(lu, s->type, &s->d));
    CRL_TRY(factor_system(at, lu, s));
    return solve_system(at, lu, s);
}

/* The largest normwise backward error of the solutions. */
static inline double error_of(const dense_system *s) {
    double worst = 0;
    for (int side = 0; side < s->sides; side++) {
        const double complex *b = s->b + side * s->n;
        const double complex *x = s->x + side * s->n;
        double norm[4] = {0}; /* of r, A, x and b */
        for (int i = 0; i < s->n; i++) {
            long double complex rest = b[i];
            double sum = 0;
            for (int j = 0; j < s->n; j++) {
                rest -= (long double complex)s->a[i + j * s->n] * x[j];
                sum += cabs(s->a[i + j * s->n]);
            }
            double size[4] = {(double)cabsl(rest), sum, cabs(x[i]), cabs(b[i])};
            for (int k = 0; k < 4; k++) {
                norm[k] = crl_larger_error(norm[k], size[k]);
            }
        }
        worst = crl_larger_error(worst, norm[0] == 0 ? 0 : norm[0] / (norm[1] * norm[2] + norm[3]));
    }
    return worst;
}

static inline bool is_solved(const site *at, caracal_dense_lu *lu, dense_system *s) {
    if (!gives(lu, work_through(at, lu, s), CARACAL_OK)) {
        return false;
    }
    double error = error_of(s);
    if (!(error <= type_tolerance(s->type))) {
        printf("  type %d, n %d, block %d: backward error %.1e\n", s->type, s->n, s->d.block,
               error);
    }
    return error <= type_tolerance(s->type);
}

#endif
