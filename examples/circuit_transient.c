/* A transient simulation as SPICE does it: modified nodal analysis, the trapezoidal rule, and
 * Newton's method at each time. The pattern is analyzed once and factored at every iteration.
 *
 * The circuit is a nonlinear transmission line: a ladder of inductors and varactor diodes. With
 * capacitances that fall as 1 / (1 + v / phi) it is a Toda lattice, whose solitons are known
 * exactly. The source sends one in, and it must arrive on time and in shape.
 *
 *     cc -O2 circuit_transient.c -lm */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <math.h>
#include <stdio.h>

/* The unknowns are the voltages of nodes 0 to SECTIONS, then the currents of the source and of the
 * inductors. */
enum { SECTIONS = 60, NODES = SECTIONS + 1, N = 2 * NODES };
enum { MOST_ENTRIES = 8 * NODES, STEPS = 3000, MOST_ITERATIONS = 20 };

static const double inductance = 2.5e-9;
static const double zero_bias_capacitance = 1e-12;
static const double junction_potential = 0.8;
static const double saturation_current = 1e-14;
static const double thermal_voltage = 0.02585;
static const double load_resistance = 50;
static const double time_step = 0.8e-12;

/* The equations are f(x, t) + dq(x)/dt = 0, where q holds charges and fluxes. */
typedef struct circuit {
    double x[N];
    double f[N];
    double q[N];
    double last_q[N]; /* at the last time that was accepted */
    double last_rate[N];
    int entries; /* of the Jacobian: one for each stamp, since Caracal sums duplicates */
    int row[MOST_ENTRIES];
    int col[MOST_ENTRIES];
    double jacobian[MOST_ENTRIES];
} circuit;

/* The exact voltage of a node, for a soliton that starts 10 sections before the line. */
static double soliton(int node, double time) {
    double phase = node + 10 - sinh(1) * time / sqrt(inductance * zero_bias_capacitance);
    return junction_potential * pow(sinh(1) / cosh(phase), 2);
}

/* ---- Devices. They stamp the same entries in the same order whatever x is. ---- */

static void stamp(circuit *c, int row, int col, double df_dx, double dq_dx) {
    c->row[c->entries] = row;
    c->col[c->entries] = col;
    c->jacobian[c->entries++] = df_dx + 2 / time_step * dq_dx;
}

/* A current that is an unknown leaves `node` with this sign, and its equation has that voltage. */
static void connect_branch(circuit *c, int branch, int node, double sign) {
    c->f[node] += sign * c->x[branch];
    c->f[branch] += sign * c->x[node];
    stamp(c, node, branch, sign, 0);
    stamp(c, branch, node, sign, 0);
}

/* Its row has no diagonal entry. Caracal's matching finds it another pivot. */
static void source_to_ground(circuit *c, int branch, int node, double voltage) {
    connect_branch(c, branch, node, 1);
    c->f[branch] -= voltage;
}

static void inductor(circuit *c, int branch, int from, int to) {
    connect_branch(c, branch, from, 1);
    connect_branch(c, branch, to, -1);
    c->q[branch] -= inductance * c->x[branch];
    stamp(c, branch, branch, 0, -inductance);
}

static void resistor_to_ground(circuit *c, int node, double resistance) {
    c->f[node] += c->x[node] / resistance;
    stamp(c, node, node, 1 / resistance, 0);
}

/* Shockley's current and the junction's charge. The anode is grounded. */
static void varactor_to_ground(circuit *c, int cathode) {
    double forward = saturation_current * exp(-c->x[cathode] / thermal_voltage);
    double depletion = 1 + c->x[cathode] / junction_potential;
    c->f[cathode] += saturation_current - forward;
    c->q[cathode] += zero_bias_capacitance * junction_potential * log(depletion);
    stamp(c, cathode, cathode, forward / thermal_voltage, zero_bias_capacitance / depletion);
}

/* The netlist: finds f, q and the Jacobian at x. */
static void load(circuit *c, double time) {
    c->entries = 0;
    for (int i = 0; i < N; i++) {
        c->f[i] = 0;
        c->q[i] = 0;
    }
    source_to_ground(c, NODES, 0, soliton(0, time));
    for (int node = 1; node <= SECTIONS; node++) {
        inductor(c, NODES + node, node - 1, node);
        varactor_to_ground(c, node);
    }
    resistor_to_ground(c, SECTIONS, load_resistance);
}

/* ---- The simulator ---- */

/* dq/dt by the trapezoidal rule. */
static double rate(const circuit *c, int i) {
    return 2 / time_step * (c->q[i] - c->last_q[i]) - c->last_rate[i];
}

/* Moves x, and stores how far. */
static caracal_status newton_iteration(caracal_solver *s, circuit *c, double time, double *moved) {
    double change[N];
    for (int i = 0; i < N; i++) {
        change[i] = c->f[i] + rate(c, i);
    }
    caracal_status status = caracal_factor(s, c->jacobian);
    if (status == CARACAL_OK) {
        status = caracal_solve(s, change, change);
    }
    if (status != CARACAL_OK) {
        return status;
    }
    *moved = 0;
    for (int i = 0; i < N; i++) {
        c->x[i] -= change[i];
        *moved = fmax(*moved, fabs(change[i]));
    }
    load(c, time);
    return CARACAL_OK;
}

/* Returns the iterations that it took to reach `time`, or 0 after a failure. */
static int advance(caracal_solver *s, circuit *c, double time) {
    load(c, time);
    for (int iteration = 1; iteration <= MOST_ITERATIONS; iteration++) {
        double moved = 0;
        if (newton_iteration(s, c, time, &moved) != CARACAL_OK) {
            fprintf(stderr, "at %g s: %s\n", time, caracal_message(s));
            return 0;
        }
        if (moved < 1e-6) {
            for (int i = 0; i < N; i++) {
                c->last_rate[i] = rate(c, i);
                c->last_q[i] = c->q[i];
            }
            return iteration;
        }
    }
    fprintf(stderr, "at %g s: Newton's method does not converge\n", time);
    return 0;
}

static int simulate(caracal_solver *s, circuit *c) {
    load(c, 0);
    caracal_matrix A = caracal_coo(N, c->entries, c->row, c->col, c->jacobian);
    if (caracal_analyze(s, &A) != CARACAL_OK) {
        fprintf(stderr, "caracal: %s\n", caracal_message(s));
        return 0;
    }
    int factorizations = 0;
    for (int step = 1; step <= STEPS; step++) {
        int iterations = advance(s, c, step * time_step);
        if (iterations == 0) {
            return 0;
        }
        factorizations += iterations;
    }
    printf("%d unknowns, %d time steps, %d factorizations\n", N, STEPS, factorizations);
    return 1;
}

int main(void) {
    static circuit line; /* at rest */
    caracal_solver *s = caracal_create(NULL);
    int finished = simulate(s, &line);
    caracal_destroy(s);
    if (!finished) {
        return 1;
    }

    int crest = 0;
    double error = 0;
    for (int node = 0; node < NODES; node++) {
        crest = line.x[node] > line.x[crest] ? node : crest;
        error = hypot(error, line.x[node] - soliton(node, STEPS * time_step));
    }
    printf("the crest of %.3f V is at node %d; the line is %.1f mV from the exact soliton\n",
           line.x[crest], crest, 1e3 * error);
    return error < 0.005 ? 0 : 1; /* the trapezoidal rule itself is off by half of this */
}
