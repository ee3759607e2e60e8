/* Thin systems that no factors in doubles solve, and that the step `exact` does. */
#include "ladder_cases.h"
#include "ledger.h"
#include "verdict_cases.h"

static double rounding_in(form f) {
    return 4 * (is_single(f) ? FLT_EPSILON : DBL_EPSILON);
}

/* The mean times to leave a birth-and-death chain whose deaths and first loss are 1. All terms are
 * positive, so long doubles keep their digits. */
static double *times_to_leave(int nodes, double birth) {
    double *time = filled(nodes, 0);
    long double sum = 0;
    for (int node = 0; node < nodes; node++) {
        long double step_down = 0;
        for (int later = node; later < nodes; later++) {
            step_down = 1 + birth * step_down;
        }
        sum += step_down;
        time[node] = (double)sum;
    }
    return time;
}

/* The condition runs up to 1e35 for floats and 1e280 for doubles. Every other chain has an island
 * beside it. */
static void a_held_chain_is_solved_at_any_condition(caracal_solver *s) {
    enum { ISLAND = 5 };
    for (int i = 0; i < 4 * FORMS; i++) {
        form f = form_number(i % FORMS);
        int nodes = is_single(f) ? 28 + i : 40 + 12 * i;
        int island = i / FORMS % 2 ? ISLAND : 0;
        triplets t = {0};
        add_birth_and_death(&t, nodes, 3, 1, 1);
        add_free_grid(&t, nodes, 1, island, 1);
        matrix a = built_from(&t, nodes + island);
        double *right = times_to_leave(nodes, 3);
        double *x = filled(a.rows, 1);
        memset(x + nodes, 0, island * sizeof *x);
        CHECK(is_status(s, solve_anew(s, f, &a, x, x), CARACAL_OK));
        CHECK(error_of(x, right, nodes) < 100 * rounding_in(f));
        CHECK(largest_of(x + nodes, island) == 0);
        free(right);
        free(x);
        matrix_free(&a);
    }
}

/* The load is at the hold, so x is moderate, although the weights take the chain for a null part.
 */
static void an_island_keeps_no_rounded_chain_from_its_load(caracal_solver *s) {
    enum { ISLAND = 5 };
    uint64_t seed = 3;
    for (int i = 0; i < 4 * FORMS; i++) {
        int nodes = 40 + 5 * i;
        triplets t = {0};
        for (int node = 1; node < nodes; node++) {
            add_arc(&t, node - 1, node, 3 + random_value(&seed));
            add_arc(&t, node, node - 1, 1 + random_value(&seed) / 5);
        }
        triplets_add(&t, 0, 0, 1);
        add_free_grid(&t, nodes, 1, ISLAND, 1);
        matrix a = built_from(&t, nodes + ISLAND);
        double *x = filled(a.rows, 0);
        x[0] = 1;
        CHECK(is_status(s, solve_anew(s, form_number(i % FORMS), &a, x, x), CARACAL_OK));
        CHECK(largest_of(x + nodes, ISLAND) == 0);
        free(x);
        matrix_free(&a);
    }
}

static void a_loaded_island_is_not_hidden_by_a_huge_x(caracal_solver *s) {
    enum { NODES = 60, ISLAND = 5 };
    for (int i = 0; i < FORMS; i++) {
        triplets t = {0};
        add_birth_and_death(&t, NODES, 3, 1, 1);
        add_free_grid(&t, NODES, 1, ISLAND, i < FORMS / 2 ? 1 : 0.7);
        matrix a = built_from(&t, NODES + ISLAND);
        double x[NODES + ISLAND] = {0};
        x[NODES - 1] = 1;
        x[NODES + 1] = 1e-9;
        CHECK(solve_anew(s, form_number(i), &a, x, x) != CARACAL_OK);
        matrix_free(&a);
    }
}

/* The rounding of the diagonal leaks far more than the hold does. */
static void an_x_that_rounding_decides_is_not_taken(caracal_solver *s) {
    enum { NODES = 400 };
    uint64_t seed = 1;
    for (int i = 0; i < FORMS; i++) {
        triplets t = {0};
        for (int node = 1; node < NODES; node++) {
            add_arc(&t, node - 1, node, 3 + random_value(&seed));
            add_arc(&t, node, node - 1, 1 + random_value(&seed) / 5);
        }
        triplets_add(&t, 0, 0, 1);
        matrix a = built_from(&t, NODES);
        double x[NODES] = {0};
        x[NODES - 1] = 1;
        solve_anew(s, form_number(i), &a, x, x);
        CHECK(!took(s, "exact"));
        matrix_free(&a);
    }
}

/* Under a dissection the gains of each piece overflow. The load is near the end, so x is moderate.
 */
static void gains_need_no_order_along_their_chain(caracal_solver *s) {
    enum { N = 3000, TAIL = 10 };
    uint64_t seed = 2;
    CHECK(caracal_set(s, "ordering", "nd") == CARACAL_OK);
    for (int i = 0; i < FORMS; i++) {
        form f = form_number(i);
        triplets t = {0};
        double *right = filled(N, 0);
        double *x = filled(N, 0);
        x[N - TAIL] = 1;
        for (int row = 0; row < N; row++) {
            double gain = (float)(2.5 + random_value(&seed) / 2);
            triplets_add(&t, row, row, 1);
            triplets_add(&t, row, row > 0 ? row - 1 : 0, row > 0 ? -gain : 0);
            triplets_add(&t, row, row < N - 1 ? row + 1 : row, 0);
            right[row] = x[row] + (row > 0 ? gain * right[row - 1] : 0);
        }
        matrix a = built_from(&t, N);
        CHECK(is_status(s, solve_anew(s, f, &a, x, x), CARACAL_OK));
        CHECK(error_of(x, right, N) < TAIL * rounding_in(f));
        free(right);
        free(x);
        matrix_free(&a);
    }
}

static void any_allocation_for_the_long_factors_may_fail(caracal_solver *unused) {
    enum { NODES = 200 };
    (void)unused;
    form f = form_number(0);
    matrix a = birth_and_death(NODES, 3, 1, 1);
    double *right = times_to_leave(NODES, 3);
    double *b = filled(NODES, 1);
    double x[NODES];
    ledger book = {0};
    caracal_options options = backend_options();
    keep_ledger(&book, &options);
    caracal_solver *s = caracal_create(&options);
    CHECK(solve_anew(s, f, &a, b, x) == CARACAL_OK && took(s, "exact"));
    CHECK(solve_as(s, f, NODES, b, x) == CARACAL_OK);
    for (long k = 1; !on_gpu() && (k == 1 || has_refused(&book)); k++) {
        crl_forget_weights(&s->recovery);
        refuse_from_now(&book, k);
        caracal_status status = solve_as(s, f, NODES, b, x);
        CHECK(status == CARACAL_OK || is_status(s, status, CARACAL_OUT_OF_MEMORY));
        CHECK(status == CARACAL_OK || is_status(s, solve_as(s, f, NODES, b, x), CARACAL_OK));
        CHECK(error_of(x, right, NODES) < rounding_in(f));
    }
    caracal_destroy(s);
    CHECK(book.live == 0);
    free(right);
    free(b);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(a_held_chain_is_solved_at_any_condition);
    RUN_ON_BACKENDS(an_island_keeps_no_rounded_chain_from_its_load);
    RUN_ON_BACKENDS(a_loaded_island_is_not_hidden_by_a_huge_x);
    RUN_ON_BACKENDS(an_x_that_rounding_decides_is_not_taken);
    RUN_ON_BACKENDS(gains_need_no_order_along_their_chain);
    RUN_ON_BACKENDS(any_allocation_for_the_long_factors_may_fail);
    return check_exit_code();
}
