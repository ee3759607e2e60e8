/* Floating networks whose rounded diagonals would mislead the factors. */
#include "ladder_cases.h"
#include "ledger.h"
#include "verdict_cases.h"

/* Each conductance leads to its node from the one before. */
static triplets chain_of(const double *conductance, int nodes) {
    triplets t = {0};
    for (int node = 1; node < nodes; node++) {
        add_conductance(&t, node - 1, node, conductance[node]);
    }
    return t;
}

static double *drawn_sizes(uint64_t *seed, int n, double decades) {
    double *sizes = filled(n, 0);
    for (int i = 0; i < n; i++) {
        sizes[i] = drawn_size(seed, decades);
    }
    return sizes;
}

/* Against the potentials of the chain as it was before rounding. Both start from zero. */
static double error_of_chain(const double *conductance, int nodes, const double *b, double *x) {
    double *right = filled(nodes, 0);
    double current = 0;
    for (int node = 1; node < nodes; node++) {
        current += b[node - 1];
        right[node] = right[node - 1] - current / conductance[node];
        x[node] -= x[0];
    }
    x[0] = 0;
    double error = error_of(x, right, nodes);
    free(right);
    return error;
}

static void scale_rows(uint64_t *seed, matrix *a, double *b, int bits) {
    for (int row = 0; row < a->rows; row++) {
        double scale = ldexp(1, random_below(seed, 2 * bits) - bits);
        b[row] *= scale;
        for (int p = a->row_start[row]; p < a->row_start[row + 1]; p++) {
            a->values[p] *= scale;
        }
    }
}

/* Rounding would divert all of the current. Two materials in turn round every row alike. */
static void a_rod_of_floats_is_solved_at_any_length(caracal_solver *s) {
    enum { NODES = 30000 };
    uint64_t seed = 1;
    for (int i = 1; i < FORMS; i += 4) {
        form f = form_number(i == 5 ? 11 : i);
        double *conductance = drawn_sizes(&seed, NODES, 3);
        double *b = filled(NODES, 0);
        double *x = filled(NODES, 0);
        for (int node = 0; node < NODES; node++) {
            conductance[node] = i == 1 ? (node % 2 ? 0.1 : 3.7) : conductance[node];
            b[node] = cos(4 * atan(1) * (node + 0.5) / NODES);
        }
        triplets t = chain_of(conductance, NODES);
        matrix a = built_from(&t, NODES);
        CHECK(is_status(s, solve_anew(s, f, &a, b, x), CARACAL_OK));
        CHECK(caracal_get_real(s, "backward_error") < 1e-6);
        CHECK(largest_of(x, NODES) < 1.01 * fabs(x[0] - x[NODES - 1]));
        CHECK(error_of_chain(conductance, NODES, b, x) < 1e-5);
        for (int node = 0; node < NODES; node++) {
            b[node] += 0.05;
        }
        CHECK(solve_as(s, f, NODES, b, x) != CARACAL_OK && !took(s, "double"));
        free(conductance);
        free(b);
        free(x);
        matrix_free(&a);
    }
}

/* Rounding x leaves under a hundredth of b. Every other chain has scaled rows, and some have a
 * source across one link, which fixes the difference that the current would make there. */
static void a_chain_of_high_contrast_carries_a_current(caracal_solver *s) {
    enum { NODES = 40 };
    uint64_t seed = 2;
    for (int i = 0; i < (on_gpu() ? 24 : 240); i++) {
        form f = form_number(i % FORMS);
        int sources = i / FORMS % 3;
        double *conductance = drawn_sizes(&seed, NODES, is_single(f) ? 4 : 13);
        double loads[NODES + 2] = {1};
        double b[NODES + 2];
        double x[NODES + 2] = {0};
        triplets t = chain_of(conductance, NODES);
        loads[NODES - 1] = -1;
        for (int k = 0; k < sources; k++) {
            add_voltage_source(&t, NODES + k, 10 + k, 11 + k);
            loads[NODES + k] = 2 / conductance[11 + k];
        }
        matrix a = built_from(&t, NODES + sources);
        memcpy(b, loads, sizeof b);
        if (i / FORMS % 2) {
            scale_rows(&seed, &a, b, 1);
        }
        CHECK(is_status(s, solve_anew(s, f, &a, b, x), CARACAL_OK));
        for (int k = 0; k < sources; k++) {
            CHECK(fabs(x[NODES + k] + 1) < 0.1);
            conductance[11 + k] /= 2;
        }
        CHECK(error_of_chain(conductance, NODES, loads, x) < 0.1);
        free(conductance);
        matrix_free(&a);
    }
}

/* Rounding x leaves more than b, but each link shows in a diagonal entry. */
static void floats_take_a_contrast_of_a_million(caracal_solver *s) {
    uint64_t seed = 6;
    for (int i = 0; i < 2 * FORMS; i++) {
        int nodes = 30 + 40 * i;
        double *conductance = drawn_sizes(&seed, nodes, 6);
        double *b = filled(nodes, 0);
        double *x = filled(nodes, 0);
        triplets t = chain_of(conductance, nodes);
        matrix a = built_from(&t, nodes);
        b[0] = 1;
        b[nodes - 1] = -1;
        CHECK(is_status(s, solve_anew(s, form_number((2 * i + 1) % FORMS), &a, b, x), CARACAL_OK));
        CHECK(error_of_chain(conductance, nodes, b, x) < 0.1);
        free(conductance);
        free(b);
        free(x);
        matrix_free(&a);
    }
}

/* The entry between two rods may be noise, and would carry the whole current. */
static void a_lost_link_joins_no_parts(caracal_solver *s) {
    enum { NODES = 60 };
    uint64_t seed = 8;
    for (int i = 0; i < FORMS; i++) {
        form f = form_number(i);
        double *conductance = drawn_sizes(&seed, NODES, 0.5);
        conductance[NODES / 2] = (is_single(f) ? FLT_EPSILON : DBL_EPSILON) / 10;
        triplets t = chain_of(conductance, NODES);
        matrix a = built_from(&t, NODES);
        double b[NODES] = {1};
        b[NODES - 1] = -1;
        CHECK(solve_anew(s, f, &a, b, b) != CARACAL_OK);
        free(conductance);
        matrix_free(&a);
    }
}

/* Links whose phases differ outweigh the diagonal, which is their sum. */
static void a_held_rod_of_floats_may_have_complex_links(caracal_solver *s) {
    enum { NODES = 4000 };
    uint64_t seed = 7;
    triplets t = {.is_complex = true};
    triplets_add_complex(&t, 0, 0, 1, 0);
    for (int node = 1; node < NODES; node++) {
        double re = drawn_size(&seed, 1);
        double im = re * random_value(&seed);
        for (int e = 0; e < 4; e++) {
            double sign = e / 2 == e % 2 ? 1 : -1;
            triplets_add_complex(&t, node - e / 2, node - e % 2, sign * re, sign * im);
        }
    }
    matrix a = built_from(&t, NODES);
    float *x = (float *)calloc(2 * (size_t)NODES, sizeof(float));
    caracal_dense view = caracal_columns(CARACAL_COMPLEX_FLOAT, NODES, 1, x);
    for (int is_lu = 0; is_lu <= 1; is_lu++) {
        for (int part = 0; part < 2 * NODES; part++) {
            x[part] = part % 2 ? 0 : 1;
        }
        set(s, "factorization", is_lu ? "lu" : "auto");
        CHECK(factors_in(s, CARACAL_COMPLEX_FLOAT, &a));
        CHECK(is_status(s, caracal_solve_view(s, CARACAL_PLAIN, &view, &view), CARACAL_OK));
        /* All the current leaves through the first node, less what the rows' rounding diverts. */
        CHECK(hypotf(x[0] - (float)NODES, x[1]) < 0.2 * NODES);
    }
    free(x);
    matrix_free(&a);
}

/* The held rod has a load of its own, which is for the factors. */
static void a_held_part_keeps_no_chain_from_its_links(caracal_solver *s) {
    enum { NODES = 40, HELD = 9, N = NODES + HELD };
    uint64_t seed = 3;
    for (int i = 0; i < (on_gpu() ? 12 : 120); i++) {
        form f = form_number(i % FORMS);
        double *conductance = drawn_sizes(&seed, NODES, is_single(f) ? 4 : 13);
        double b[N] = {1};
        double x[N] = {0};
        triplets t = chain_of(conductance, NODES);
        add_free_grid(&t, NODES, 1, HELD, 1);
        triplets_add(&t, NODES, NODES, 1);
        b[NODES - 1] = -1;
        b[N - 1] = 1;
        matrix a = built_from(&t, N);
        CHECK(is_status(s, solve_anew(s, f, &a, b, x), CARACAL_OK));
        CHECK(fabs(x[N - 1] - HELD) < 1e-3);
        CHECK(error_of_chain(conductance, NODES, b, x) < 0.1);
        free(conductance);
        matrix_free(&a);
    }
}

/* Refinement adds a null vector with each step, until rounding x leaves more than b. */
static void a_chain_of_two_materials_does_not_drift(caracal_solver *s) {
    uint64_t seed = 5;
    for (int i = 0; i < (on_gpu() ? 24 : 600); i++) {
        int nodes = 150 + i % 100;
        double stiff = 1000 * drawn_size(&seed, 1);
        double *conductance = filled(nodes, 0);
        double *b = filled(nodes, 0);
        double *x = filled(nodes, 0);
        for (int node = 1; node < nodes; node++) {
            conductance[node] = random_below(&seed, 2) ? stiff : 0.7;
            b[node] = random_below(&seed, 9) - 4;
            b[0] -= b[node];
        }
        triplets t = chain_of(conductance, nodes);
        matrix a = built_from(&t, nodes);
        CHECK(is_status(s, solve_anew(s, form_number((2 * i + 1) % FORMS), &a, b, x), CARACAL_OK));
        CHECK(largest_of(x, nodes) * stiff * FLT_EPSILON < 10 * largest_of(b, nodes));
        free(conductance);
        free(b);
        free(x);
        matrix_free(&a);
    }
}

/* The stiff rows at both ends swallow their links, and their scales hide the residual. So the
 * stored matrix has a moderate x, which drains the load. */
static void no_stiff_row_drains_a_load(caracal_solver *s) {
    const double conductance[] = {0, 4.95e8, 6.17, 1.28, 2.21e5};
    const int exponent[] = {-11, -13, 6, 15, -10};
    enum { NODES = LENGTH(exponent) };
    for (int i = 1; i < FORMS; i += 2) {
        triplets t = chain_of(conductance, NODES);
        matrix a = built_from(&t, NODES);
        double b[NODES] = {0, 0, ldexp(1, exponent[2])};
        for (int row = 0; row < NODES; row++) {
            for (int p = a.row_start[row]; p < a.row_start[row + 1]; p++) {
                a.values[p] = ldexp(a.values[p], exponent[row]);
            }
        }
        CHECK(solve_anew(s, form_number(i), &a, b, b) != CARACAL_OK);
        matrix_free(&a);
    }
}

/* Four units in the diagonal's last place hold the rod. It must not be solved as if it floated. */
static void a_slight_shift_is_no_rounding(caracal_solver *s) {
    enum { NODES = 20000 };
    const double shift = 8 * FLT_EPSILON;
    const double angle = 4 * atan(1) / NODES;
    triplets t = {0};
    double *b = filled(NODES, 0);
    double *right = filled(NODES, 0);
    add_free_grid(&t, 0, 1, NODES, 1);
    for (int node = 0; node < NODES; node++) {
        triplets_add(&t, node, node, shift);
        b[node] = cos(angle * (node + 0.5));
        right[node] = b[node] / (shift + angle * angle);
    }
    matrix a = built_from(&t, NODES);
    CHECK(is_status(s, solve_anew(s, form_number(1), &a, b, b), CARACAL_OK));
    CHECK(error_of(b, right, NODES) < 1e-4);
    free(b);
    free(right);
    matrix_free(&a);
}

/* Zeros round nothing, so they do not make the held node's row a long one. */
static void stored_zeros_excuse_no_ground(caracal_solver *s) {
    enum { NODES = 1600 };
    uint64_t seed = 7;
    double *conductance = drawn_sizes(&seed, NODES, 0.3);
    double ground = 648 * FLT_EPSILON * conductance[1];
    double *b = filled(NODES, 0);
    triplets t = chain_of(conductance, NODES);
    triplets_add(&t, 0, 0, ground);
    for (int node = 2; node < NODES; node++) {
        triplets_add(&t, 0, node, 0);
        triplets_add(&t, node, 0, 0);
    }
    matrix a = built_from(&t, NODES);
    b[NODES - 1] = 1;
    CHECK(is_status(s, solve_anew(s, form_number(1), &a, b, b), CARACAL_OK));
    CHECK(fabs(b[0] * ground - 1) < 0.1);
    free(conductance);
    free(b);
    matrix_free(&a);
}

static void any_allocation_for_the_links_may_fail(caracal_solver *unused) {
    enum { NODES = 40 };
    (void)unused;
    uint64_t seed = 4;
    form f = {CARACAL_DOUBLE, CARACAL_PLAIN, 1};
    double *conductance = drawn_sizes(&seed, NODES, 14);
    triplets t = chain_of(conductance, NODES);
    matrix a = built_from(&t, NODES);
    double b[NODES] = {1};
    double x[NODES] = {0};
    ledger book = {0};
    caracal_options options = backend_options();
    keep_ledger(&book, &options);
    caracal_solver *s = caracal_create(&options);
    b[NODES - 1] = -1;
    for (long k = 1; has_refused(&book) && CHECK(factor_as(s, f, &a, true) == CARACAL_OK); k++) {
        refuse_from_now(&book, k);
        caracal_status status = solve_as(s, f, NODES, b, x);
        CHECK(status == CARACAL_OK || is_status(s, status, CARACAL_OUT_OF_MEMORY));
        CHECK(status == CARACAL_OK || is_status(s, solve_as(s, f, NODES, b, x), CARACAL_OK));
    }
    CHECK(on_gpu() || error_of_chain(conductance, NODES, b, x) < 1e-12);
    caracal_destroy(s);
    CHECK(book.live == 0);
    free(conductance);
    matrix_free(&a);
}

/* The flows of a mesh, whose resistances of 1e-9 make many small pivots. */
static void small_pivots_refuse_no_x_that_leaves_only_rounding(caracal_solver *s) {
    enum { SIDE = 8, NODES = SIDE * SIDE, PIPES = 2 * SIDE * (SIDE - 1), N = NODES + PIPES };
    uint64_t seed = 4;
    for (int i = 0; i < (on_gpu() ? 6 : 60); i++) {
        triplets t = {0};
        double b[N] = {1};
        int pipe = NODES;
        for (int node = 0; node < NODES; node++) {
            const int neighbours[] = {node % SIDE ? node - 1 : -1, node - SIDE};
            for (int k = 0; k < LENGTH(neighbours); k++) {
                if (neighbours[k] >= 0) {
                    add_voltage_source(&t, pipe, node, neighbours[k]);
                    triplets_add(&t, pipe, pipe, random_below(&seed, 2) ? 2.7e-6 : 2.7e-15);
                    pipe++;
                }
            }
        }
        matrix a = built_from(&t, N);
        b[NODES - 1] = -1;
        CHECK(is_status(s, solve_anew(s, form_number(4 * i % FORMS), &a, b, b), CARACAL_OK));
        matrix_free(&a);
    }
}

int main(void) {
    RUN_ON_BACKENDS(a_rod_of_floats_is_solved_at_any_length);
    RUN_ON_BACKENDS(a_chain_of_high_contrast_carries_a_current);
    RUN_ON_BACKENDS(floats_take_a_contrast_of_a_million);
    RUN_ON_BACKENDS(a_lost_link_joins_no_parts);
    RUN_ON_BACKENDS(a_held_rod_of_floats_may_have_complex_links);
    RUN_ON_BACKENDS(a_held_part_keeps_no_chain_from_its_links);
    RUN_ON_BACKENDS(a_chain_of_two_materials_does_not_drift);
    RUN_ON_BACKENDS(no_stiff_row_drains_a_load);
    RUN_ON_BACKENDS(a_slight_shift_is_no_rounding);
    RUN_ON_BACKENDS(stored_zeros_excuse_no_ground);
    RUN_ON_BACKENDS(any_allocation_for_the_links_may_fail);
    RUN_ON_BACKENDS(small_pivots_refuse_no_x_that_leaves_only_rounding);
    return check_exit_code();
}
