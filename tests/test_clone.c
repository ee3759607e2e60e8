/* Clones share an analysis, and nothing that one does disturbs another. */
#include <math.h>

#include "ladder_cases.h"
#include "ledger.h"

enum { THREADS = 4 };

static caracal_solver *analyzed(ledger *book, const matrix *a, bool has_values) {
    caracal_options options = backend_options();
    options.ordering = CARACAL_ORDERING_NATURAL;
    options.threads = 1;
    keep_ledger(book, &options);
    caracal_solver *s = caracal_create(&options);
    caracal_matrix A = matrix_view(a);
    A.values = has_values ? A.values : NULL;
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK));
    return s;
}

static bool factors_and_solves(caracal_solver *s, const matrix *a) {
    return is_status(s, refactor(s, a), CARACAL_OK) && solves(s, a, CARACAL_PLAIN) &&
           solves(s, a, CARACAL_TRANSPOSE);
}

static void a_clone_copies_no_analysis(caracal_solver *unused) {
    (void)unused;
    ledger book = {0};
    matrix a = generated("fem3d-5");
    caracal_solver *s = analyzed(&book, &a, true);
    double error = NAN;
    CHECK(factors_and_solves(s, &a));
    size_t bytes = book.bytes;
    caracal_solver *clone = caracal_clone(s, NULL);
    CHECK(book.bytes - bytes <= sizeof *clone + 16 * (size_t)a.rows);
    CHECK(caracal_get_int(clone, "lu_entries") == caracal_get_int(s, "lu_entries"));
    CHECK(solve_known(clone, &a, CARACAL_PLAIN, &error) == CARACAL_OUT_OF_ORDER);
    CHECK(factors_and_solves(clone, &a) &&
          clone->factors.symbolic->analysis.tree.row == s->factors.symbolic->analysis.tree.row);
    CHECK(strcmp(caracal_get_text(clone, "backend"), backend_name()) == 0);
    caracal_destroy(s);
    caracal_destroy(clone);
    CHECK(book.live == 0);
    matrix_free(&a);
}

/* One of three replans, and then each in turn is the first to go. The last has its own memory. */
static void solvers_part_ways_in_any_order(caracal_solver *unused) {
    (void)unused;
    matrix easy = easy_ring(false);
    matrix hard = hard_ring(false);
    for (int i = 0; i < 9; i++) {
        ledger book = {0};
        caracal_options plain = backend_options();
        caracal_solver *s[3] = {analyzed(&book, &easy, i % 2)};
        s[1] = caracal_clone(s[0], NULL);
        s[2] = caracal_clone(s[1], &plain);
        CHECK(factors_and_solves(s[i / 3], &hard) && is_matched(s[i / 3]));
        for (int gone = 0; gone < 3; gone++) {
            int next = (i + gone) % 3;
            CHECK(next == i / 3 || (factors_and_solves(s[next], &easy) && !is_matched(s[next])));
            caracal_destroy(s[next]);
        }
        CHECK(book.live == 0);
    }
    matrix_free(&easy);
    matrix_free(&hard);
}

static void the_original_may_analyze_again(caracal_solver *s) {
    matrix first = generated("cd2d-9");
    matrix second = generated("kkt-3");
    CHECK(factors(s, &first));
    caracal_solver *clone = caracal_clone(s, NULL);
    CHECK(factors(s, &second) && factors_and_solves(clone, &first));
    CHECK(factors(clone, &first) && solves(s, &second, CARACAL_TRANSPOSE));
    caracal_destroy(clone);
    matrix_free(&first);
    matrix_free(&second);
}

typedef struct sweep {
    const caracal_solver *original;
    int thread;
    bool ok;
} sweep;

/* The odd threads end on values that make them plan again. */
static void *sweep_frequencies(void *context) {
    sweep *work = context;
    work->ok = true;
    for (int step = 0; step < 4; step++) {
        caracal_solver *s = caracal_clone(work->original, NULL);
        bool is_hard = step == 3 && work->thread % 2;
        matrix a =
            is_hard ? hard_ring(true) : ring(1500, true, 1 + work->thread + step, 0.25, 0.125);
        work->ok &= factors_and_solves(s, &a) && is_matched(s) == is_hard;
        caracal_destroy(s);
        matrix_free(&a);
    }
    return NULL;
}

static void threads_sweep_frequencies(caracal_solver *unused) {
    (void)unused;
    ledger book = {0};
    matrix a = easy_ring(false);
    caracal_solver *s = analyzed(&book, &a, true);
    pthread_t threads[THREADS];
    sweep work[THREADS];
    for (int t = 0; t < THREADS; t++) {
        work[t] = (sweep){s, t, false};
        CHECK(pthread_create(&threads[t], NULL, sweep_frequencies, &work[t]) == 0);
    }
    for (int t = 0; t < THREADS; t++) {
        CHECK(pthread_join(threads[t], NULL) == 0 && work[t].ok);
    }
    caracal_destroy(s);
    CHECK(book.live == 0);
    matrix_free(&a);
}

static void odd_originals_and_options(caracal_solver *s) {
    caracal_matrix empty = caracal_csr(0, NULL, NULL, NULL);
    caracal_options bad = backend_options();
    bad.tolerance = -1;
    CHECK(!caracal_clone(NULL, NULL));
    caracal_solver *blank = caracal_clone(s, NULL);
    CHECK(caracal_factor(blank, NULL) == CARACAL_OUT_OF_ORDER);
    CHECK(caracal_analyze(s, &empty) == CARACAL_OK);
    caracal_solver *of_nothing = caracal_clone(s, NULL);
    CHECK(caracal_factor(of_nothing, NULL) == CARACAL_OK);
    CHECK(caracal_solve(of_nothing, NULL, NULL) == CARACAL_OK);
    caracal_solver *refused = caracal_clone(s, &bad);
    CHECK(caracal_factor(refused, NULL) == CARACAL_INVALID_INPUT);
    caracal_destroy(blank);
    caracal_destroy(of_nothing);
    caracal_destroy(refused);
}

static void each_allocation_may_fail(caracal_solver *unused) {
    (void)unused;
    ledger book = {0};
    matrix a = generated("cd2d-6");
    caracal_solver *s = analyzed(&book, &a, true);
    long live = book.live;
    for (long k = 1; has_refused(&book); k++) {
        refuse_from_now(&book, k);
        caracal_solver *clone = caracal_clone(s, NULL);
        caracal_status status = refactor(clone, &a);
        CHECK(status == CARACAL_OK || is_status(clone, status, CARACAL_OUT_OF_MEMORY));
        CHECK(!clone || status == CARACAL_OK || factors_and_solves(clone, &a));
        caracal_destroy(clone);
        CHECK(book.live == live);
    }
    book.last_refused = 0;
    CHECK(factors_and_solves(s, &a));
    caracal_destroy(s);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(a_clone_copies_no_analysis);
    RUN_ON_BACKENDS(solvers_part_ways_in_any_order);
    RUN_ON_BACKENDS(the_original_may_analyze_again);
    RUN_ON_BACKENDS(threads_sweep_frequencies);
    RUN_ON_BACKENDS(odd_originals_and_options);
    RUN_ON_BACKENDS(each_allocation_may_fail);
    return check_exit_code();
}
