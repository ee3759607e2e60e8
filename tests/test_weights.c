/* Singular systems that only the left null vectors decide: which loads cancel, and which are noise.
 */
#include "ladder_cases.h"
#include "verdict_cases.h"

/* Whether unit loads are refused with that count. */
static bool tells_deficiency_without_pins(caracal_solver *s, const matrix *m, const char *words) {
    double *x = filled(m->rows, 1);
    bool is_refused = factors(s, m) && caracal_solve(s, x, x) != CARACAL_OK;
    free(x);
    return is_refused && strstr(caracal_message(s), words) && !took(s, "pin");
}

/* Three free grids that are stiff in one half, so that the rounding of A x is far above that of b.
 */
static void loads_may_cancel_only_to_the_rounding_of_a(caracal_solver *s) {
    enum { SIDE = 12, PART = SIDE * SIDE, N = 3 * PART };
    uint64_t seed = 5;
    for (int i = 0; i < 2 * FORMS; i++) {
        form f = form_number(i % FORMS);
        if (is_single(f)) {
            continue;
        }
        triplets t = {0};
        double b[N] = {0};
        double x[N];
        for (int node = 0; node < N; node++) {
            double stiffness = node % PART < PART / 2 ? 1 : 1e6;
            if (node % SIDE > 0) {
                add_conductance(&t, node, node - 1, stiffness * drawn_size(&seed, 1));
            }
            if (node % PART >= SIDE) {
                add_conductance(&t, node, node - SIDE, stiffness * drawn_size(&seed, 1));
            }
            if (node % SIDE > 1) { /* noise from assembly */
                add_conductance(&t, node, node - 2, 1e-17 * stiffness * random_value(&seed));
            }
        }
        b[0] = b[PART] = 1;
        b[PART - 1] = b[2 * PART - 1] = -1;
        matrix m = built_from(&t, N);
        CHECK(is_status(s, solve_anew(s, f, &m, b, x), CARACAL_OK));
        b[PART] = 1.001;
        CHECK(solve_as(s, f, N, b, x) != CARACAL_OK);
        b[PART] = 1;
        b[N - 1] = 1e-9;
        CHECK(solve_as(s, f, N, b, x) != CARACAL_OK);
        b[N - 1] = 0;
        CHECK(is_status(s, solve_as(s, f, N, b, x), CARACAL_OK));
        matrix_free(&m);
    }
}

/* The link is lost in the rounding of its other end, beside a source's far larger currents. */
static void a_current_into_a_weak_node_is_no_noise(caracal_solver *s) {
    enum { NODES = 8, WEAK = NODES - 1, N = NODES + 2 };
    uint64_t seed = 6;
    for (int i = 0; i < (on_gpu() ? 48 : 480); i++) {
        form f = form_number(i % FORMS);
        double link = (is_single(f) ? 1e-10 : 1e-17) * drawn_size(&seed, 3);
        triplets t = {0};
        for (int node = 1; node < WEAK; node++) {
            add_conductance(&t, node, node - 1, 1e-2 * drawn_size(&seed, 1));
        }
        add_conductance(&t, WEAK, random_below(&seed, WEAK), link);
        add_voltage_source(&t, NODES, 0, 1);
        add_voltage_source(&t, NODES + 1, 2, 3 + random_below(&seed, WEAK - 3));
        matrix m = built_from(&t, N);
        double x[N] = {0};
        x[WEAK] = link;
        x[NODES] = 5;
        x[NODES + 1] = 3;
        CHECK(solve_anew(s, f, &m, x, x) != CARACAL_OK);
        matrix_free(&m);
    }
}

/* Such noise is what eliminating a boundary condition leaves in the rows of a floating part. */
static void noise_in_b_need_not_cancel(caracal_solver *s) {
    enum { NODES = 30, N = NODES + 1 };
    uint64_t seed = 7;
    for (int i = 0; i < FORMS; i++) {
        triplets t = {0};
        double b[N];
        double x[N];
        for (int node = 0; node < NODES; node++) {
            b[node] = 1e-16 * drawn_size(&seed, 1);
            add_conductance(&t, node, (node + 1) % NODES, drawn_size(&seed, 1));
            add_conductance(&t, node, (node + 2) % NODES, 1e-17 * random_value(&seed));
        }
        add_voltage_source(&t, NODES, 0, NODES / 2);
        b[NODES] = 5;
        matrix m = built_from(&t, N);
        CHECK(is_status(s, solve_anew(s, form_number(i), &m, b, x), CARACAL_OK));
        CHECK(fabs(x[0] - x[NODES / 2] - 5) < 1e-2);
        b[3] = 0.1;
        CHECK(solve_as(s, form_number(i), N, b, x) != CARACAL_OK);
        matrix_free(&m);
    }
}

/* Rounding leaves one row of this chain regular, and its end rows have no largest term. */
static void no_signs_of_the_unknowns_ground_a_short_chain(caracal_solver *s) {
    enum { N = 4 };
    const double conductance[] = {1.26, 1.52, 1.58};
    form f = {CARACAL_FLOAT, CARACAL_PLAIN, 1};
    for (int signs = 0; signs < 1 << N; signs++) {
        triplets t = {0};
        for (int node = 1; node < N; node++) {
            add_conductance(&t, node, node - 1, conductance[node - 1]);
        }
        matrix m = built_from(&t, N);
        for (int p = 0; p < matrix_entries(&m); p++) {
            m.values[p] *= signs >> m.col[p] & 1 ? -1 : 1;
        }
        double x[N] = {1};
        CHECK(solve_anew(s, f, &m, x, x) != CARACAL_OK);
        matrix_free(&m);
    }
}

/* A floating network with scaled rows, on whose left null vector the first random loads cancel. */
static void a_lucky_probe_hides_no_null_vector(caracal_solver *s) {
    enum { N = 5 };
    const double rows[N][N] = {{-24.126255, 9.5688553, 0, 14.557401, 0},
                               {0, -0.042824011, 0, -0.26344123, 0.30626523},
                               {0.43542877, 0.031686705, 0.24057424, -1.6729002, 0.96521056},
                               {10.541381, -22.442329, 4.9552236, 1.1670282, 5.7786965},
                               {0, 103.62529, -288.91696, 185.29166, 0}};
    triplets t = {0};
    for (int e = 0; e < N * N; e++) {
        if (rows[e / N][e % N] != 0) {
            triplets_add(&t, e / N, e % N, rows[e / N][e % N]);
        }
    }
    matrix m = built_from(&t, N);
    double x[N] = {-34.2132, 0.27931139, -1.0233564, -37.690441, -788.19507};
    CHECK(solve_anew(s, (form){CARACAL_FLOAT, CARACAL_PLAIN, 1}, &m, x, x) != CARACAL_OK);
    matrix_free(&m);
}

/* Two sources across the same nodes add a null vector, which the floating one can outshine. */
static void parallel_sources_must_agree(caracal_solver *s) {
    enum { MOST_NODES = 400 };
    uint64_t seed = 9;
    for (int i = 0; i < (on_gpu() ? 2 : 16) * FORMS; i++) {
        int nodes = 10 + random_below(&seed, MOST_NODES - 10);
        int plus = 1 + random_below(&seed, nodes - 1);
        triplets t = {0};
        double b[MOST_NODES + 2] = {0};
        double x[MOST_NODES + 2];
        for (int node = 1; node < nodes; node++) {
            int other = i % 2 ? node - 1 : random_below(&seed, node);
            add_conductance(&t, node, other, 0.7 * round(drawn_size(&seed, 1)));
            b[node] = i / FORMS % 2 * (random_below(&seed, 3) - 1);
            b[0] -= b[node];
        }
        add_voltage_source(&t, nodes, plus, 0);
        add_voltage_source(&t, nodes + 1, plus, 0);
        b[nodes] = 1;
        b[nodes + 1] = 2;
        matrix m = built_from(&t, nodes + 2);
        CHECK(solve_anew(s, form_number(i % FORMS), &m, b, x) != CARACAL_OK);
        matrix_free(&m);
    }
}

/* A floating ring, half of which lies behind transformers that shift the phase. So does its null
 * vector's. */
static void no_phase_shift_hides_an_imbalance(caracal_solver *s) {
    enum { N = 40 };
    uint64_t seed = 10;
    for (int i = 0; i < 24; i++) {
        int type = i % 2 ? CARACAL_COMPLEX_FLOAT : CARACAL_COMPLEX_DOUBLE;
        int start[N + 1] = {0};
        int col[3 * N];
        double values[3 * N][2];
        double b[N][2];
        double admittance[N];
        double net = 0;
        for (int node = 0; node < N; node++) {
            admittance[node] = drawn_size(&seed, 1);
            b[node][0] = random_value(&seed);
            net += b[node][0];
        }
        b[0][0] += (i % 2 ? 1e-2 : 1e-6) * N / 2 - net;
        for (int node = 0; node < N; node++) {
            int before = (node + N - 1) % N;
            const int ends[] = {before, node, (node + 1) % N};
            const double sizes[] = {-admittance[before], admittance[before] + admittance[node],
                                    -admittance[node]};
            double shift = node < N / 2 ? 0.5 : 0;
            for (int k = 0; k < LENGTH(ends); k++) {
                double angle = (ends[k] < N / 2 ? 0.5 : 0) - shift;
                col[3 * node + k] = ends[k];
                values[3 * node + k][0] = sizes[k] * cos(angle);
                values[3 * node + k][1] = sizes[k] * sin(angle);
            }
            start[node + 1] = 3 * (node + 1);
            b[node][1] = -b[node][0] * sin(shift);
            b[node][0] *= cos(shift);
        }
        caracal_matrix A = caracal_csr(N, start, col, NULL);
        caracal_dense V = caracal_columns(type, 3 * N, 1, converted(type, values[0], 6 * N));
        caracal_dense X = caracal_columns(type, N, 1, converted(type, b[0], 2 * N));
        A.type = type;
        A.values = V.values;
        CHECK(caracal_analyze(s, &A) == CARACAL_OK && caracal_factor_view(s, &V) == CARACAL_OK);
        CHECK(caracal_solve_view(s, CARACAL_PLAIN, &X, &X) != CARACAL_OK);
        free(V.values);
        free(X.values);
    }
}

/* The dependent row of the part without currents gets only rounding, from b as from |b|. */
static void sources_may_lie_in_several_floating_parts(caracal_solver *s) {
    enum { PART = 40, NODES = 2 * PART, N = NODES + 1 };
    uint64_t seed = 11;
    for (int i = 0; i < (on_gpu() ? 12 : 240); i++) {
        triplets t = {0};
        double b[N] = {0};
        for (int node = 0; node < NODES; node++) {
            if (node % PART > 0) {
                add_conductance(&t, node, node - 1 - random_below(&seed, node % PART),
                                drawn_size(&seed, 2));
            }
        }
        add_voltage_source(&t, NODES, 0, 1 + random_below(&seed, PART - 1));
        b[NODES] = 1;
        b[PART] = 1;
        b[NODES - 1] = -1;
        matrix m = built_from(&t, N);
        CHECK(is_status(s, solve_anew(s, form_number(i % FORMS), &m, b, b), CARACAL_OK));
        matrix_free(&m);
    }
}

/* Eliminating a stiff part's weak last node leaves a pivot that is not small. */
static void one_floating_part_explains_no_imbalance_of_another(caracal_solver *s) {
    enum { PART = 12, N = 2 * PART };
    uint64_t seed = 12;
    for (int i = 0; i < (on_gpu() ? 30 : 600); i++) {
        triplets t = {0};
        double b[N] = {0};
        for (int node = 0; node < N; node++) {
            if (node % PART > 0) {
                add_conductance(&t, node, node - 1, drawn_size(&seed, node < PART ? 1 : 3));
            }
        }
        matrix m = built_from(&t, N);
        for (int p = 0; p < matrix_entries(&m); p++) {
            m.values[p] = (float)m.values[p];
        }
        for (int node = 1; node < N; node++) {
            double current = node % PART > 0 ? random_value(&seed) : 0;
            b[node] += current;
            b[node - 1] -= current;
        }
        b[N - 1] += 0.1;
        CHECK(solve_anew(s, form_number((2 * i + 1) % FORMS), &m, b, b) != CARACAL_OK);
        matrix_free(&m);
    }
}

/* A chain of floats with conductances from 1 to 10, whose diagonal is rounded. */
static matrix rounded_rod(uint64_t *seed, int nodes, double ground, double *resistance) {
    triplets t = {0};
    triplets_add(&t, 0, 0, ground);
    *resistance = 0;
    for (int node = 1; node < nodes; node++) {
        double conductance = (float)drawn_size(seed, 1);
        add_conductance(&t, node, node - 1, conductance);
        *resistance += 1 / conductance;
    }
    matrix m = built_from(&t, nodes);
    for (int p = 0; p < matrix_entries(&m); p++) {
        m.values[p] = (float)m.values[p];
    }
    return m;
}

/* Elimination in double precision, for a tridiagonal matrix. */
static void solve_rod(const matrix *m, double *x) {
    double *pivot = filled(m->rows, 0);
    double *link = filled(m->rows, 0);
    for (int i = 0; i < m->rows; i++) {
        for (int p = m->row_start[i]; p < m->row_start[i + 1]; p++) {
            pivot[i] += m->col[p] == i ? m->values[p] : 0;
            link[i] += m->col[p] < i ? m->values[p] : 0;
        }
        if (i > 0) {
            pivot[i] -= link[i] * link[i] / pivot[i - 1];
            x[i] -= link[i] * x[i - 1] / pivot[i - 1];
        }
    }
    for (int i = m->rows - 1; i >= 0; i--) {
        x[i] = (x[i] - (i + 1 < m->rows ? link[i + 1] * x[i + 1] : 0)) / pivot[i];
    }
    free(pivot);
    free(link);
}

/* It is within a rounding of a singular matrix. The same solver must then see the ground go, which
 * takes it long enough that one form will do. */
static void a_grounded_rod_of_rounded_floats_is_regular(caracal_solver *s) {
    enum { NODES = 6000 };
    for (int i = 1; i < FORMS; i += 2) {
        form f = form_number(i);
        uint64_t seed = (uint64_t)i;
        double resistance = 0;
        matrix m = rounded_rod(&seed, NODES, 1, &resistance);
        double *b = filled(NODES, 1);
        double *x = filled(NODES, 0);
        double *right = filled(NODES, 1);
        solve_rod(&m, right);
        CHECK(is_status(s, solve_anew(s, f, &m, b, x), CARACAL_OK));
        CHECK(error_of(x, right, NODES) < 1e-5);
        CHECK(is_status(s, solve_as(s, f, NODES, b, x), CARACAL_OK));
        CHECK(error_of(x, right, NODES) < 1e-5);
        matrix_free(&m);
        m = rounded_rod(&seed, NODES, 0, &resistance);
        CHECK(factor_as(s, f, &m, false) == CARACAL_OK);
        CHECK(i > 1 || solve_as(s, f, NODES, b, x) != CARACAL_OK);
        free(b);
        free(x);
        free(right);
        matrix_free(&m);
    }
}

/* Its rows leak a few per cent of the current, which looks like an imbalance. */
static void a_floating_rod_of_rounded_floats_carries_a_current(caracal_solver *s) {
    enum { NODES = 8000 };
    for (int i = 1; i < FORMS; i += 2) {
        form f = form_number(i);
        uint64_t seed = (uint64_t)i;
        double resistance = 0;
        matrix m = rounded_rod(&seed, NODES, 0, &resistance);
        double *b = filled(NODES, 0);
        double *x = filled(NODES, 0);
        b[0] = 1;
        b[NODES - 1] = -1;
        CHECK(is_status(s, solve_anew(s, f, &m, b, x), CARACAL_OK));
        CHECK(fabs((x[0] - x[NODES - 1]) / resistance - 1) < 0.1);
        b[0] = 1.1;
        CHECK(i > 1 || solve_as(s, f, NODES, b, x) != CARACAL_OK);
        free(b);
        free(x);
        matrix_free(&m);
    }
}

static void a_floating_circuit_is_solved_beside_a_fine_beam(caracal_solver *s) {
    enum { NODES = 50, CELLS = 2000, N = CELLS + NODES + 1 };
    triplets t = {0};
    add_beam(&t, 0, CELLS);
    for (int node = 1; node < NODES; node++) {
        add_conductance(&t, CELLS + node, CELLS + node - 1, node);
    }
    add_voltage_source(&t, N - 1, CELLS + 3, CELLS + 40);
    matrix m = built_from(&t, N);
    double *x = filled(N, 1);
    memset(x + CELLS, 0, NODES * sizeof *x);
    CHECK(is_status(s, solve_anew(s, form_number(0), &m, x, x), CARACAL_OK));
    CHECK(fabs(x[CELLS / 2] / (5 * pow(CELLS + 1, 4) / 384) - 1) < 1e-5);
    CHECK(fabs(x[CELLS + 3] - x[CELLS + 40] - 1) < 1e-9);
    free(x);
    matrix_free(&m);
}

static void floating_parts_are_counted_without_new_factors(caracal_solver *s) {
    enum { SIDE = 15, PART = SIDE * SIDE, N = 3 * PART };
    triplets t = {0};
    for (int first = 0; first < N; first += PART) {
        add_free_grid(&t, first, SIDE, SIDE, 0.7);
    }
    matrix m = built_from(&t, N);
    CHECK(tells_deficiency_without_pins(s, &m, "at least 3"));
    matrix_free(&m);
}

/* The left null vectors die out along the grid, so only the right ones prove anything. */
static void repeated_unknowns_are_counted_without_pins(caracal_solver *s) {
    enum { SIDE = 60, N = SIDE * SIDE };
    const int repeated[] = {N / 5 + 7, N / 3 + 20, N / 2 + 40};
    uint64_t seed = 8;
    triplets t = {0};
    for (int j = 0; j < N; j++) {
        bool is_copy = false;
        bool is_copied = false;
        for (int k = 0; k < LENGTH(repeated); k++) {
            is_copied |= j == repeated[k];
            is_copy |= j == repeated[k] + 1;
        }
        const int neighbours[] = {j, j - 1, j + 1, j - SIDE, j + SIDE};
        for (int k = 0; k < LENGTH(neighbours) && !is_copy; k++) {
            double value = (k == 0 ? 7 : -1) * (1 + random_value(&seed) / 10);
            for (int copy = 0; copy <= is_copied && neighbours[k] >= 0 && neighbours[k] < N;
                 copy++) {
                triplets_add(&t, neighbours[k], j + copy, value);
            }
        }
    }
    matrix m = built_from(&t, N);
    CHECK(tells_deficiency_without_pins(s, &m, "at least 3"));
    matrix_free(&m);
}

enum {
    FLOW_SIDE = 12,
    FLOW_FACES = FLOW_SIDE * (FLOW_SIDE - 1), /* of each direction */
    FLOW_VELOCITIES = 2 * FLOW_FACES,
    FLOW_ORDER = FLOW_VELOCITIES + FLOW_SIDE * FLOW_SIDE
};

static void add_in_units(triplets *t, const double *unit, int i, int j, double value) {
    triplets_add(t, i, j, unit[i] * unit[j] * value);
    triplets_add(t, j, i, unit[i] * unit[j] * value);
}

/* Stokes' equations on a staggered grid, with a unit for each unknown. The pressures come last. */
static matrix enclosed_flow(const double *unit, double viscosity) {
    triplets t = {0};
    for (int face = 0; face < FLOW_VELOCITIES; face++) {
        int along = face % FLOW_FACES / FLOW_SIDE;
        int across = face % FLOW_SIDE;
        int stride = face < FLOW_FACES ? FLOW_SIDE : 1;
        int cell = FLOW_VELOCITIES + along * stride + across * (FLOW_SIDE / stride);
        add_in_units(&t, unit, face, face, 2 * viscosity);
        if (along > 0) {
            add_in_units(&t, unit, face, face - FLOW_SIDE, -viscosity);
        }
        if (across > 0) {
            add_in_units(&t, unit, face, face - 1, -viscosity);
        }
        add_in_units(&t, unit, face, cell, 1);
        add_in_units(&t, unit, face, cell + stride, -1);
    }
    return built_from(&t, FLOW_ORDER);
}

/* The units make floats round the continuity equations. A source of fluid still needs its sink. */
static void no_stray_weight_refuses_a_force(caracal_solver *s) {
    uint64_t seed = 9;
    for (int i = 0; i < 4 * FORMS; i++) {
        form f = form_number(i % FORMS);
        if (!is_single(f)) {
            continue;
        }
        double unit[FLOW_ORDER];
        double b[FLOW_ORDER];
        double x[FLOW_ORDER];
        for (int j = 0; j < FLOW_ORDER; j++) {
            unit[j] = pow(10, 1.5 * random_value(&seed));
            b[j] = j < FLOW_VELOCITIES;
        }
        matrix m = enclosed_flow(unit, 0.01);
        CHECK(is_status(s, solve_anew(s, f, &m, b, x), CARACAL_OK));
        b[FLOW_VELOCITIES] = 1e-2 * unit[FLOW_VELOCITIES];
        CHECK(solve_as(s, f, FLOW_ORDER, b, x) != CARACAL_OK);
        b[FLOW_ORDER - 1] = -1e-2 * unit[FLOW_ORDER - 1];
        CHECK(is_status(s, solve_as(s, f, FLOW_ORDER, b, x), CARACAL_OK));
        matrix_free(&m);
    }
}

/* A share of one momentum equation in a continuity equation gives it a true weight, though a slight
 * one. The viscosity keeps the rounding of A x far below that. */
static void a_force_of_slight_weight_is_refused(caracal_solver *s) {
    uint64_t seed = 10;
    for (int i = 0; i < 8 * FORMS; i++) {
        form f = form_number(i % FORMS);
        if (!is_single(f)) {
            continue;
        }
        double unit[FLOW_ORDER];
        double b[FLOW_ORDER] = {0};
        for (int j = 0; j < FLOW_ORDER; j++) {
            unit[j] = pow(10, 0.2 * random_value(&seed));
        }
        matrix flow = enclosed_flow(unit, 1);
        int face = random_below(&seed, FLOW_VELOCITIES);
        triplets t = {0};
        for (int row = 0; row < FLOW_ORDER; row++) {
            for (int p = flow.row_start[row]; p < flow.row_start[row + 1]; p++) {
                triplets_add(&t, row, flow.col[p], flow.values[p]);
                if (row == face) {
                    triplets_add(&t, FLOW_ORDER - 1, flow.col[p], 1e-5 * flow.values[p]);
                }
            }
        }
        matrix m = built_from(&t, FLOW_ORDER);
        b[face] = 1;
        CHECK(solve_anew(s, f, &m, b, b) != CARACAL_OK);
        matrix_free(&m);
        matrix_free(&flow);
    }
}

int main(void) {
    RUN_ON_BACKENDS(loads_may_cancel_only_to_the_rounding_of_a);
    RUN_ON_BACKENDS(a_current_into_a_weak_node_is_no_noise);
    RUN_ON_BACKENDS(noise_in_b_need_not_cancel);
    RUN_ON_BACKENDS(no_signs_of_the_unknowns_ground_a_short_chain);
    RUN_ON_BACKENDS(a_lucky_probe_hides_no_null_vector);
    RUN_ON_BACKENDS(no_phase_shift_hides_an_imbalance);
    RUN_ON_BACKENDS(parallel_sources_must_agree);
    RUN_ON_BACKENDS(sources_may_lie_in_several_floating_parts);
    RUN_ON_BACKENDS(one_floating_part_explains_no_imbalance_of_another);
    RUN_ON_BACKENDS(a_grounded_rod_of_rounded_floats_is_regular);
    RUN_ON_BACKENDS(a_floating_rod_of_rounded_floats_carries_a_current);
    RUN_ON_BACKENDS(a_floating_circuit_is_solved_beside_a_fine_beam);
    RUN_ON_BACKENDS(floating_parts_are_counted_without_new_factors);
    RUN_ON_BACKENDS(repeated_unknowns_are_counted_without_pins);
    RUN_ON_BACKENDS(no_stray_weight_refuses_a_force);
    RUN_ON_BACKENDS(a_force_of_slight_weight_is_refused);
    return check_exit_code();
}
