/* Floating parts that no pivot shows, and regular matrices that the probe takes for them. */
#include "ladder_cases.h"
#include "verdict_cases.h"

static void add_arc(triplets *t, int from, int to, double rate) {
    triplets_add(t, from, from, rate);
    triplets_add(t, from, to, -rate);
}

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

static matrix birth_and_death(int nodes, double birth, double death, double first_loss) {
    triplets t = {0};
    for (int node = 1; node < nodes; node++) {
        add_arc(&t, node - 1, node, birth);
        add_arc(&t, node, node - 1, death);
    }
    triplets_add(&t, 0, 0, first_loss);
    return built_from(&t, nodes);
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

static bool has_probed(caracal_solver *s, form f) {
    crl_report report;
    CHECK(crl_memcpy(&s->context, &report, s->factors.shard.resident.values.report,
                     sizeof report) == CARACAL_OK);
    return report.probe[f.op == CARACAL_PLAIN ? CRL_L : CRL_U].method != 0;
}

/* The columns' grounding is first known after the second factorization. */
static void new_values_with_the_old_grounding_are_not_probed(caracal_solver *s) {
    enum { NODES = 50, ROUNDS = 4 };
    for (int i = 0; i < FORMS; i += 2) {
        form f = form_number(i);
        for (int round = 0; round < ROUNDS; round++) {
            matrix a = birth_and_death(NODES, 1, 2 + 0.1 * round, 1);
            double x[NODES] = {1};
            CHECK(factor_as(s, f, &a, round == 0) == CARACAL_OK);
            CHECK(is_status(s, solve_as(s, f, NODES, x, x), CARACAL_OK));
            CHECK(has_probed(s, f) == (round < (f.op == CARACAL_PLAIN ? 1 : 2)));
            matrix_free(&a);
        }
    }
}

int main(void) {
    RUN_ON_BACKENDS(a_chain_that_is_let_go_takes_no_load);
    RUN_ON_BACKENDS(a_markov_chain_takes_no_load_of_one_sign);
    RUN_ON_BACKENDS(a_leak_of_a_few_roundings_clears_no_later_values);
    RUN_ON_BACKENDS(a_held_chain_with_a_drift_is_solved);
    RUN_ON_BACKENDS(gains_beyond_the_range_refuse_no_exact_x);
    RUN_ON_BACKENDS(new_values_with_the_old_grounding_are_not_probed);
    return check_exit_code();
}
