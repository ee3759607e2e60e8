/* Memory, seen through the allocator hooks: any allocation may fail, and none leaks. */
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends.h"
#include "ledger.h"

static caracal_solver *create_with(ledger *book, int ordering) {
    caracal_options options = backend_options();
    options.ordering = ordering;
    keep_ledger(book, &options);
    return caracal_create(&options);
}

/* Every phase in turn, up to the first that fails. */
static caracal_status work(caracal_solver *s, const matrix *a) {
    caracal_matrix A = matrix_view(a);
    caracal_status status = analyze_and_factor(s, &A, matrix_entries(a));
    for (int op = CARACAL_PLAIN; op <= CARACAL_TRANSPOSE && status == CARACAL_OK; op++) {
        double error = NAN;
        status = solve_known(s, a, op, &error);
        CHECK(status != CARACAL_OK || error <= 1e-14);
    }
    return status;
}

/* Returns whether the work came as far as the first refusal. It may get by without that memory. */
static bool survives_refusal(const matrix *a, int ordering, long first, long last) {
    ledger book = {.first_refused = first, .last_refused = last};
    caracal_solver *s = create_with(&book, ordering);
    caracal_status status = work(s, a);
    bool reached = book.requests >= first;
    bool ok = CHECK(status == CARACAL_OK || is_status(s, status, CARACAL_OUT_OF_MEMORY));
    if (s && status != CARACAL_OK) {
        ok &= CHECK(strstr(caracal_message(s), "memory"));
        book.last_refused = 0;
        ok &= CHECK(is_status(s, work(s, a), CARACAL_OK));
    }
    caracal_destroy(s);
    ok &= CHECK(book.live == 0);
    if (!ok) {
        printf("  with allocations %ld to %ld refused\n", first, last);
    }
    return reached && ok;
}

static void refuse_each_allocation(const matrix *a, int ordering, bool from_then_on) {
    long first = 1;
    while (survives_refusal(a, ordering, first, from_then_on ? LONG_MAX : first)) {
        first++;
    }
    CHECK(first > 10);
}

static void each_allocation_may_fail(caracal_solver *s) {
    (void)s;
    uint64_t seed = 1;
    matrix a = random_matrix(&seed, 60, 3, DIAGONAL_SHUFFLED, false);
    refuse_each_allocation(&a, CARACAL_ORDERING_AUTO, false);
    matrix_free(&a);
}

/* The analysis is the same on either backend, so these run on the CPU alone. */
static void all_allocations_from_any_one_on_may_fail(caracal_solver *s) {
    (void)s;
    matrix a = generated("cd2d-18");
    for (int ordering = CARACAL_ORDERING_AUTO; ordering <= CARACAL_ORDERING_NATURAL; ordering++) {
        refuse_each_allocation(&a, ordering, true);
    }
    matrix_free(&a);
}

static void refactoring_and_solving_allocate_nothing(caracal_solver *unused) {
    (void)unused;
    ledger book = {0};
    caracal_solver *s = create_with(&book, CARACAL_ORDERING_AUTO);
    matrix a = generated("cd2d-5");
    bool ok = CHECK(is_status(s, work(s, &a), CARACAL_OK));
    ledger after_first_round = book;
    for (int round = 0; ok && round < (on_gpu() ? 200 : 10000); round++) {
        a.values[0] += 0.25;
        ok = CHECK(is_status(s, refactor(s, &a), CARACAL_OK) && solves(s, &a, round % 2));
    }
    CHECK(book.live == after_first_round.live);
    CHECK(book.requests == after_first_round.requests);
    caracal_destroy(s);
    CHECK(book.live == 0);
    matrix_free(&a);
}

static void analyzing_again_frees_the_old_analysis(caracal_solver *unused) {
    (void)unused;
    ledger book = {0};
    caracal_solver *s = create_with(&book, CARACAL_ORDERING_AUTO);
    matrix a = generated("cd2d-5");
    CHECK(work(s, &a) == CARACAL_OK);
    long live_after_first = book.live;
    for (int round = 0; round < 3; round++) {
        CHECK(work(s, &a) == CARACAL_OK && book.live == live_after_first);
    }
    caracal_destroy(s);
    matrix_free(&a);
}

static void creating_and_destroying_leaks_nothing(caracal_solver *unused) {
    (void)unused;
    ledger book = {0};
    matrix a = generated("cd2d-5");
    bool ok = true;
    for (int round = 0; ok && round < (on_gpu() ? 10 : 1000); round++) {
        caracal_solver *s = create_with(&book, CARACAL_ORDERING_AUTO);
        ok = CHECK(is_status(s, work(s, &a), CARACAL_OK));
        caracal_destroy(s);
    }
    CHECK(book.requests > 0 && book.live == 0);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(each_allocation_may_fail);
    run_on_backend(CARACAL_BACKEND_CPU, all_allocations_from_any_one_on_may_fail,
                   "all_allocations_from_any_one_on_may_fail");
    RUN_ON_BACKENDS(refactoring_and_solving_allocate_nothing);
    RUN_ON_BACKENDS(analyzing_again_frees_the_old_analysis);
    RUN_ON_BACKENDS(creating_and_destroying_leaks_nothing);
    return check_exit_code();
}
