/* Floating parts that no pivot shows, and regular matrices that the probe takes for them. */
#include "ladder_cases.h"
#include "verdict_cases.h"

static void divide_rows_by_diagonals(matrix *a) {
    for (int row = 0; row < a->rows; row++) {
        int entries = a->row_start[row + 1] - a->row_start[row];
        double diagonal = largest_of(a->values + a->row_start[row], entries);
        for (int p = a->row_start[row]; p < a->row_start[row + 1]; p++) {
            a->values[p] /= diagonal;
        }
    }
}

/* The ways to hold a chain, and to let it go. */
enum { BY_A_DIAGONAL, BY_A_LINK, BY_A_FADING_LINK, BY_A_SWITCH, HOLDS };

/* A chain whose conductances rise evenly over some decades, and after it a node that is held. The
 * switch moves an arc from that node to one of the chain, so its row keeps one stored zero. */
static matrix graded_chain(int nodes, double decades, int hold, bool is_held) {
    triplets t = {0};
    int end = nodes - 2;
    double stiffest = pow(10, decades);
    for (int node = 1; node <= end; node++) {
        add_conductance(&t, node - 1, node, pow(stiffest, (double)node / end));
    }
    triplets_add(&t, end + 1, end + 1, stiffest);
    double tie = stiffest * (is_held ? 1 : 0);
    if (hold == BY_A_DIAGONAL) {
        triplets_add(&t, end, end, tie);
    } else if (hold == BY_A_SWITCH) {
        add_arc(&t, end, end + 1, tie);
        add_arc(&t, end, end - 2, stiffest - tie);
    } else {
        add_conductance(&t, end, end + 1, hold == BY_A_LINK ? tie : tie + 1e-20 * stiffest);
    }
    matrix a = built_from(&t, nodes);
    divide_rows_by_diagonals(&a);
    return a;
}

/* The load drains into the rounding of the stiff rows. */
static void a_chain_that_is_let_go_takes_no_load(caracal_solver *s) {
    for (int i = 0; i < HOLDS * FORMS; i++) {
        form f = form_number(i % FORMS);
        int nodes = 20 + 5 * i;
        double decades = (is_single(f) ? 3.5 : 8) * (1 + i % 3);
        matrix held = graded_chain(nodes, decades, i / FORMS, true);
        matrix floating = graded_chain(nodes, decades, i / FORMS, false);
        double *b = filled(nodes, 0);
        double *x = filled(nodes, 0);
        b[0] = 1;
        CHECK(is_status(s, solve_anew(s, f, &held, b, x), CARACAL_OK));
        CHECK(factor_as(s, f, &held, false) == CARACAL_OK);
        CHECK(is_status(s, solve_as(s, f, nodes, b, x), CARACAL_OK));
        CHECK(factor_as(s, f, &floating, false) == CARACAL_OK);
        CHECK(solve_as(s, f, nodes, b, x) != CARACAL_OK);
        CHECK(solve_anew(s, f, &floating, b, x) != CARACAL_OK);
        matrix_free(&held);
        matrix_free(&floating);
        free(b);
        free(x);
    }
}

/* The weight of the loaded node is below the range of floats. */
static void a_markov_chain_takes_no_load_of_one_sign(caracal_solver *s) {
    for (int i = 0; i < FORMS; i++) {
        int nodes = 100 + 30 * i;
        matrix a = birth_and_death(nodes, 1, 12, 0);
        double *x = filled(nodes, 0);
        x[nodes / 2] = i % 2 ? 1 : -1;
        CHECK(solve_anew(s, form_number(i), &a, x, x) != CARACAL_OK);
        matrix_free(&a);
        free(x);
    }
}

/* As a circuit simulator steps its least conductance down. */
static void a_leak_of_a_few_roundings_clears_no_later_values(caracal_solver *s) {
    enum { NODES = 100 };
    for (int i = 0; i < FORMS; i++) {
        form f = form_number(i);
        double epsilon = is_single(f) ? FLT_EPSILON : DBL_EPSILON;
        for (int roundings = 2048; roundings > 0; roundings /= 4) {
            uint64_t seed = i + 1;
            triplets t = {0};
            for (int node = 1; node < NODES; node++) {
                add_arc(&t, node - 1, node, 3 + random_value(&seed));
                add_arc(&t, node, node - 1, 1 + random_value(&seed) / 5);
                triplets_add(&t, node, node, roundings > 2 ? 4 * roundings * epsilon : 0);
            }
            matrix a = built_from(&t, NODES);
            double x[NODES] = {1};
            CHECK(factor_as(s, f, &a, roundings == 2048) == CARACAL_OK);
            CHECK((solve_as(s, f, NODES, x, x) == CARACAL_OK) == (roundings > 2));
            matrix_free(&a);
        }
    }
}

/* Each node but the last two has arcs to its neighbours, and the weights rise with its number.
 * Those two are held, and may feed the first. */
static matrix drifting_block(uint64_t *seed, int width, int length, bool is_fed) {
    triplets t = {0};
    int nodes = width * length;
    for (int node = 0; node < nodes; node++) {
        if (node >= width) {
            add_arc(&t, node - width, node, 4 + random_value(seed));
            add_arc(&t, node, node - width, 1 + random_value(seed) / 5);
        }
        if (node % width > 0) {
            add_conductance(&t, node - 1, node, 1);
        }
    }
    add_conductance(&t, nodes, nodes + 1, 1);
    triplets_add(&t, nodes, nodes, 1);
    triplets_add(&t, 0, nodes, is_fed ? -1 : 0);
    return built_from(&t, nodes + 2);
}

static void give_units_to_unknowns(uint64_t *seed, matrix *a) {
    double *unit = random_values(seed, a->rows);
    for (int p = 0; p < matrix_entries(a); p++) {
        a->values[p] *= 2 + unit[a->col[p]];
    }
    free(unit);
}

/* The longest have weights beyond the range of their type. */
static void no_feed_and_no_units_hide_a_floating_block(caracal_solver *s) {
    uint64_t seed = 1;
    for (int i = 0; i < 3 * FORMS; i++) {
        int kind = i / FORMS % 3;
        matrix a = drifting_block(&seed, 1 + i % 5 / 3, 25 + 15 * (7 * i % 36), kind != 0);
        double *x = filled(a.rows, 0);
        if (kind != 1) {
            give_units_to_unknowns(&seed, &a);
        }
        x[kind != 0 && i % 2 ? a.rows - 1 : 1] = 1;
        CHECK(solve_anew(s, form_number(i % FORMS), &a, x, x) != CARACAL_OK);
        matrix_free(&a);
        free(x);
    }
}

/* The weights fall from the first node, which has the hold, to the last. In that order no pivot is
 * small, and the units keep the rows from summing to zero. */
static matrix chain_with_units(uint64_t seed, int nodes, double hold) {
    triplets t = {0};
    for (int node = 1; node < nodes; node++) {
        add_arc(&t, node, node - 1, 4 + random_value(&seed));
        add_arc(&t, node - 1, node, 1 + random_value(&seed) / 5);
    }
    triplets_add(&t, 0, 0, hold);
    matrix a = built_from(&t, nodes);
    give_units_to_unknowns(&seed, &a);
    return a;
}

/* The second round takes the screen, and needs no blocking call. */
static void let_a_chain_with_units_go(caracal_solver *s, const char *asynchronous) {
    set(s, "ordering", "natural");
    for (int i = 0; i < FORMS; i++) {
        form f = form_number(i);
        int nodes = 40 + i;
        matrix held = chain_with_units(i + 1, nodes, 2);
        matrix floating = chain_with_units(i + 1, nodes, 0);
        double *b = filled(nodes, 0);
        double *x = filled(nodes, 0);
        b[nodes - 1] = 1;
        for (int round = 0; round < 2; round++) {
            set(s, "asynchronous", round == 0 ? "off" : asynchronous);
            CHECK(factor_as(s, f, &held, round == 0) == CARACAL_OK);
            CHECK(is_status(s, solve_as(s, f, nodes, b, x), CARACAL_OK));
        }
        caracal_status status = factor_as(s, f, &floating, false);
        CHECK(status != CARACAL_OK || solve_as(s, f, nodes, b, x) != CARACAL_OK);
        matrix_free(&held);
        matrix_free(&floating);
        free(b);
        free(x);
    }
}

static void held_values_do_not_clear_a_chain_with_units(caracal_solver *s) {
    let_a_chain_with_units_go(s, "off");
    let_a_chain_with_units_go(s, "on");
}

/* Its gains make the probe huge, which then takes more passes than refinement does. */
static void a_circuit_needs_no_blocking_call(caracal_solver *s) {
    matrix a = generated("circuit-100");
    caracal_matrix A = matrix_view(&a);
    double *b = filled(a.rows, 0);
    double *x = filled(a.rows, 0);
    b[a.rows / 2] = 1;
    set(s, "asynchronous", "on");
    CHECK(caracal_analyze(s, &A) == CARACAL_OK);
    for (int round = 0; round < 2; round++) {
        CHECK(caracal_factor(s, a.values) == CARACAL_OK && caracal_solve(s, b, x) == CARACAL_OK);
        CHECK(is_status(s, caracal_wait(s), CARACAL_OK));
    }
    matrix_free(&a);
    free(b);
    free(x);
}

/* With a unit diagonal, the null vector of a graded chain falls by many decades towards the load.
 */
static void no_symmetric_scaling_hides_a_floating_chain(caracal_solver *s) {
    enum { NODES = 80 };
    for (int i = 0; i < FORMS; i++) {
        form f = form_number(i);
        double ratio = is_single(f) ? 1.6 + 0.1 * i : 3 + i;
        triplets t = {0};
        for (int node = 1; node < NODES; node++) {
            double before = node == 1 ? 1 : 1 + 1 / ratio;
            double after = node == NODES - 1 ? 1 : 1 + ratio;
            triplets_add(&t, node - 1, node, -1 / sqrt(before * after));
            triplets_add(&t, node, node - 1, -1 / sqrt(before * after));
            triplets_add(&t, node, node, 1);
        }
        triplets_add(&t, 0, 0, 1);
        matrix a = built_from(&t, NODES);
        double x[NODES] = {1};
        CHECK(solve_anew(s, f, &a, x, x) != CARACAL_OK);
        matrix_free(&a);
    }
}

/* The block is too wide for the step `exact`, so the weights must reach the loads. */
static void slight_loads_that_cancel_are_solved(caracal_solver *s) {
    enum { WIDTH = 60, LENGTH_OF_BLOCK = 70 };
    uint64_t seed = 2;
    for (int i = 0; i < FORMS; i += 2) {
        matrix a = drifting_block(&seed, WIDTH, LENGTH_OF_BLOCK, false);
        double *b = filled(a.rows, 0);
        double *x = filled(a.rows, 0);
        for (int row = 0; row < a.rows; row++) {
            for (int p = a.row_start[row]; p < a.row_start[row + 1]; p++) {
                b[row] += a.col[p] == 1 ? a.values[p] : 0;
            }
        }
        CHECK(is_status(s, solve_anew(s, form_number(i), &a, b, x), CARACAL_OK));
        CHECK(fabs(x[1] - x[WIDTH * LENGTH_OF_BLOCK - 1] - 1) < 1e-9);
        matrix_free(&a);
        free(b);
        free(x);
    }
}

/* The next two chains have gains of 2 a row. Only an order that goes along them keeps their digits,
 * and a GPU would dissect them. */
static void order_along_chains(caracal_solver *s) {
    CHECK(caracal_set(s, "ordering", "amd") == CARACAL_OK);
}

/* Nothing floats in it. */
static void a_held_chain_with_a_drift_is_solved(caracal_solver *s) {
    order_along_chains(s);
    for (int i = 0; i < FORMS; i++) {
        int nodes = 100 + 20 * i;
        matrix a = birth_and_death(nodes, 2, 1, 1);
        double *x = filled(nodes, 0);
        x[0] = 1;
        CHECK(is_status(s, solve_anew(s, form_number(i), &a, x, x), CARACAL_OK));
        CHECK(fabs(x[nodes - 1] - 1) < 1e-5);
        matrix_free(&a);
        free(x);
    }
}

/* The rows of this recurrence sum to zero, and its probe overflows. */
static void gains_beyond_the_range_refuse_no_exact_x(caracal_solver *s) {
    enum { N = 2000 };
    const double terms[] = {1, -3, 2};
    triplets t = {0};
    for (int row = 0; row < N; row++) {
        for (int back = 0; back < LENGTH(terms) && back <= row; back++) {
            triplets_add(&t, row, row - back, terms[back]);
        }
    }
    matrix a = built_from(&t, N);
    order_along_chains(s);
    for (int i = 0; i < FORMS; i++) {
        double x[N] = {0};
        x[N - 2] = 1;
        CHECK(is_status(s, solve_anew(s, form_number(i), &a, x, x), CARACAL_OK));
        CHECK(x[N - 1] == 3);
    }
    matrix_free(&a);
}

static crl_report report_of(caracal_solver *s) {
    crl_report report;
    CHECK(crl_memcpy(&s->context, &report, s->factors.shard.resident.values.report,
                     sizeof report) == CARACAL_OK);
    return report;
}

static bool has_probed(caracal_solver *s, form f) {
    return report_of(s).probe[crl_side_of_op(f.op)].method != 0;
}

/* By the probe or by the screen. */
static bool is_cleared(caracal_solver *s, form f) {
    return report_of(s).grounding[crl_side_of_op(f.op)].clearance == CRL_CLEARED;
}

/* The columns' grounding is first known after the second factorization. */
static void new_values_with_the_old_grounding_are_not_probed(caracal_solver *s) {
    enum { NODES = 50, ROUNDS = 4 };
    for (int i = 0; i < FORMS; i += 2) {
        form f = form_number(i);
        for (int round = 0; round < ROUNDS; round++) {
            matrix a = birth_and_death(NODES, 1, 2 + 0.1 * round, 1);
            double *x = filled(NODES, 1);
            CHECK(factor_as(s, f, &a, round == 0) == CARACAL_OK);
            CHECK(is_status(s, solve_as(s, f, NODES, x, x), CARACAL_OK));
            CHECK(is_cleared(s, f) == (round < (f.op == CARACAL_PLAIN ? 1 : 2)));
            matrix_free(&a);
            free(x);
        }
    }
}

/* No row of these sums to zero, so only a b that leaves rows without loads can hide anything. */
static void later_values_are_only_screened_for_unloaded_rows(caracal_solver *s) {
    enum { NODES = 50 };
    form f = form_number(0);
    matrix a = rod(NODES, 1, 1);
    double *ones = filled(NODES, 1);
    double lone[NODES] = {1};
    double x[NODES];
    CHECK(solve_anew(s, f, &a, ones, x) == CARACAL_OK && !has_probed(s, f));
    CHECK(solve_as(s, f, NODES, lone, x) == CARACAL_OK && has_probed(s, f));
    CHECK(factor_as(s, f, &a, false) == CARACAL_OK);
    CHECK(solve_as(s, f, NODES, ones, x) == CARACAL_OK && !is_cleared(s, f));
    CHECK(solve_as(s, f, NODES, lone, x) == CARACAL_OK && is_cleared(s, f) && !has_probed(s, f));
    matrix_free(&a);
    free(ones);
}

int main(void) {
    RUN_ON_BACKENDS(a_chain_that_is_let_go_takes_no_load);
    RUN_ON_BACKENDS(a_markov_chain_takes_no_load_of_one_sign);
    RUN_ON_BACKENDS(a_leak_of_a_few_roundings_clears_no_later_values);
    RUN_ON_BACKENDS(no_feed_and_no_units_hide_a_floating_block);
    RUN_ON_BACKENDS(held_values_do_not_clear_a_chain_with_units);
    RUN_ON_BACKENDS(a_circuit_needs_no_blocking_call);
    RUN_ON_BACKENDS(no_symmetric_scaling_hides_a_floating_chain);
    RUN_ON_BACKENDS(slight_loads_that_cancel_are_solved);
    RUN_ON_BACKENDS(a_held_chain_with_a_drift_is_solved);
    RUN_ON_BACKENDS(gains_beyond_the_range_refuse_no_exact_x);
    RUN_ON_BACKENDS(new_values_with_the_old_grounding_are_not_probed);
    RUN_ON_BACKENDS(later_values_are_only_screened_for_unloaded_rows);
    return check_exit_code();
}
