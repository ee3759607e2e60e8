/* Screens every line outage of a power grid in one batch, by the DC power flow.
 *
 * The buses' angles solve B angle = power, where B is the Laplacian of the lines' susceptances.
 * Member k lacks line k, and the last member is the intact grid. An outage that cuts some buses off
 * leaves a singular B, which fails that member alone.
 *
 *     cc -O2 line_outages.c -lm && ./a.out */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A square mesh, and spurs that hang on it by one line each. */
enum { SIDE = 16, SPURS = 24, BUSES = SIDE * SIDE + SPURS, LINES = 2 * SIDE * (SIDE - 1) + SPURS };
enum { INTACT = LINES, MEMBERS = LINES + 1, ENTRIES = 4 * LINES + 1, SHOWN = 5 };

typedef struct line {
    int from;
    int to;
    double susceptance;
} line;

static line lines[LINES];
static int row[ENTRIES];
static int col[ENTRIES];
static double values[MEMBERS][ENTRIES];
static caracal_status statuses[MEMBERS];

/* The first right-hand side is the real one. But an island whose injections happen to cancel has
 * solutions, and would be ok. So the second draws power at every bus, which no island can meet. */
static double power[2][MEMBERS][BUSES];
static double angle[2][MEMBERS][BUSES];

static double uniform(void) {
    static uint32_t state = 1;
    state = 1664525 * state + 1013904223;
    return state / 4294967296.0;
}

static void build_grid(void) {
    int count = 0;
    for (int bus = 0; bus < BUSES; bus++) {
        int is_spur = bus >= SIDE * SIDE;
        if (is_spur) {
            int root = (int)(bus * uniform());
            lines[count++] = (line){root, bus, 5 + 10 * uniform()};
        }
        if (!is_spur && bus % SIDE > 0) {
            lines[count++] = (line){bus - 1, bus, 5 + 10 * uniform()};
        }
        if (!is_spur && bus >= SIDE) {
            lines[count++] = (line){bus - SIDE, bus, 5 + 10 * uniform()};
        }
        double injection = bus % 7 == 0 ? 3 : -uniform(); /* a generator, or a load */
        for (int member = 0; member < MEMBERS; member++) {
            power[0][member][bus] = injection;
            power[1][member][bus] = -1;
        }
    }
}

/* A line that is out keeps its entries, as zeros, so that all members have one pattern. */
static void build_members(void) {
    for (int entry = 0; entry < 4 * LINES; entry++) {
        const line *l = &lines[entry / 4];
        row[entry] = entry % 4 < 2 ? l->from : l->to;
        col[entry] = entry % 2 == 0 ? l->from : l->to;
        double value = row[entry] == col[entry] ? l->susceptance : -l->susceptance;
        for (int member = 0; member < MEMBERS; member++) {
            values[member][entry] = member == entry / 4 ? 0 : value;
        }
    }
    /* The last entry ties bus 0 to the reference, which makes up the balance. */
    for (int member = 0; member < MEMBERS; member++) {
        values[member][ENTRIES - 1] = 10;
    }
}

static int solve_members(void) {
    caracal_matrix A = caracal_coo(BUSES, ENTRIES, row, col, values[INTACT]);
    caracal_dense V = caracal_columns(CARACAL_DOUBLE, (int64_t)MEMBERS * ENTRIES, 1, values);
    caracal_dense P = caracal_columns(CARACAL_DOUBLE, (int64_t)MEMBERS * BUSES, 2, power);
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, (int64_t)MEMBERS * BUSES, 2, angle);
    caracal_batch *batch = caracal_batch_create(NULL);
    int is_solved = caracal_batch_analyze(batch, &A, MEMBERS) == CARACAL_OK;
    if (is_solved) {
        /* Each returns the worst member's status. Some must fail, so we ask for all of them. */
        caracal_batch_factor(batch, &V);
        caracal_batch_solve(batch, CARACAL_PLAIN, &P, &X);
        is_solved = caracal_batch_statuses(batch, statuses) == CARACAL_OK;
    }
    puts(caracal_batch_message(batch));
    caracal_batch_destroy(batch);
    return is_solved && statuses[INTACT] == CARACAL_OK;
}

static double flow(int member, int k) {
    const double *angles = angle[0][member];
    double difference = angles[lines[k].from] - angles[lines[k].to];
    return k == member ? 0 : fabs(lines[k].susceptance * difference);
}

/* The flow as a share of the line's rating, which leaves some room above its usual flow. */
static double loading(int member, int k) {
    return flow(member, k) / (1.1 * flow(INTACT, k) + 0.5);
}

typedef struct overload {
    int outage;
    int line;
    double loading;
} overload;

static int worst_first(const void *a, const void *b) {
    double excess = ((const overload *)a)->loading - ((const overload *)b)->loading;
    return (excess < 0) - (excess > 0);
}

static void print_worst_overloads(void) {
    overload worst[LINES] = {{0, 0, 0}};
    for (int outage = 0; outage < LINES; outage++) {
        for (int k = 0; k < LINES && statuses[outage] == CARACAL_OK; k++) {
            if (loading(outage, k) > worst[outage].loading) {
                worst[outage] = (overload){outage, k, loading(outage, k)};
            }
        }
    }
    qsort(worst, LINES, sizeof *worst, worst_first);
    for (int i = 0; i < SHOWN; i++) {
        printf("without line %3d, line %3d carries %.0f%% of its rating\n", worst[i].outage,
               worst[i].line, 100 * worst[i].loading);
    }
}

/* Counts the buses that the reference does not reach, by a search of the graph. */
static int buses_cut_off(int outage) {
    int is_reached[BUSES] = {1};
    int left = BUSES - 1;
    for (int before = BUSES; left < before;) {
        before = left;
        for (int k = 0; k < LINES; k++) {
            if (k != outage && is_reached[lines[k].from] != is_reached[lines[k].to]) {
                is_reached[lines[k].from] = 1;
                is_reached[lines[k].to] = 1;
                left--;
            }
        }
    }
    return left;
}

int main(void) {
    build_grid();
    build_members();
    if (!solve_members()) {
        return 1;
    }
    print_worst_overloads();

    int disagreements = 0;
    printf("outages that island a part:");
    for (int outage = 0; outage < LINES; outage++) {
        int has_failed = statuses[outage] != CARACAL_OK;
        if (has_failed) {
            printf(" %d", outage);
        }
        disagreements += has_failed != (buses_cut_off(outage) > 0);
    }
    printf("\na search for bridges disagrees on %d of %d lines\n", disagreements, LINES);
    return disagreements == 0 ? 0 : 1;
}
