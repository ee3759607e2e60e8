/* Benchmarks compare across versions, so the order of the random draws and of the sums below is
 * part of each problem. No expression draws twice: C leaves the order of two draws open. */
#include "problems.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "darcy.h"

typedef struct generator {
    triplets entries;
    uint64_t state;
} generator;

/* Uniform in [0, 1), from a linear congruential generator with Knuth's MMIX constants. */
static double draw(generator *g) {
    g->state = g->state * 6364136223846793005U + 1442695040888963407U;
    return (double)(g->state >> 11) / 9007199254740992.0;
}

static int draw_below(generator *g, int bound) {
    return (int)(bound * draw(g));
}

static void add(generator *g, int row, int col, double value) {
    triplets_add(&g->entries, row, col, value);
}

static void add_mirrored(generator *g, int i, int j, double value) {
    add(g, i, j, value);
    add(g, j, i, value);
}

/* A conductance between i and j, with a drift from i to j. */
static void add_link(generator *g, int i, int j, double conductance, double drift) {
    add(g, i, i, conductance + drift);
    add(g, i, j, -conductance - drift);
    add(g, j, j, conductance - drift);
    add(g, j, i, -conductance + drift);
}

/* ---- Grids ---- */

static int make_grid(generator *g, int side, int layers) {
    int plane = side * side;
    for (int i = 0; i < plane * layers; i++) {
        add(g, i, i, 1e-3);
        if (i % side + 1 < side) {
            add_link(g, i, i + 1, 1 + draw(g), 0.3);
        }
        if (i / side % side + 1 < side) {
            add_link(g, i, i + side, 1 + draw(g), 0.2);
        }
        if (i / plane + 1 < layers) {
            add_link(g, i, i + plane, 1 + draw(g), 0.1);
        }
    }
    return plane * layers;
}

static int make_cd2d(generator *g, int side) {
    return make_grid(g, side, 1);
}

static int make_cd3d(generator *g, int side) {
    return make_grid(g, side, side);
}

/* The unknowns are the states, then the controls, then the multipliers. */
static int make_kkt(generator *g, int side) {
    int points = make_cd3d(g, side);
    triplets *t = &g->entries;
    size_t constraint_entries = t->count;
    for (size_t e = 0; e < constraint_entries; e++) {
        t->row[e] += 2 * points;
        add(g, t->col[e], t->row[e], t->values[e]);
    }
    for (int state = 0; state < points; state++) {
        int control = points + state;
        int multiplier = 2 * points + state;
        double barrier = pow(10, 8 * draw(g) - 4);
        add(g, state, state, 1);
        add(g, control, control, barrier);
        add_mirrored(g, multiplier, control, -1);
    }
    return 3 * points;
}

enum { DIRECTIONS = 27 };

/* The cell of a cube that touches `cell` in that direction, or -1. One direction is `cell`. */
static int neighbour(int side, int cell, int direction) {
    int x = cell % side + direction % 3 - 1;
    int y = cell / side % side + direction / 3 % 3 - 1;
    int z = cell / side / side + direction / 9 - 1;
    if (x < 0 || y < 0 || z < 0 || x >= side || y >= side || z >= side) {
        return -1;
    }
    return x + side * (y + side * z);
}

static void couple_nodes(generator *g, int node, int other) {
    for (int row = 3 * node; row < 3 * node + 3; row++) {
        for (int col = 3 * other; col < 3 * other + 3; col++) {
            add(g, row, col, row == col ? 44 : -draw(g));
        }
    }
}

static int make_fem3d(generator *g, int side) {
    int nodes = side * side * side;
    for (int node = 0; node < nodes; node++) {
        for (int direction = 0; direction < DIRECTIONS; direction++) {
            int other = neighbour(side, node, direction);
            if (other >= 0) {
                couple_nodes(g, node, other);
            }
        }
    }
    return 3 * nodes;
}

/* ---- Clouds ---- */

typedef struct point {
    double x;
    double y;
    double z;
    const struct point *next_in_cell;
} point;

/* Cells are at least a radius wide, so a point's neighbours lie in the cells around its own. */
typedef struct cloud {
    double radius;
    int side;
    point *points;
    const point **first_in_cell;
} cloud;

static void link_if_close(generator *g, const cloud *c, const point *p, const point *q) {
    double dx = p->x - q->x;
    double dy = p->y - q->y;
    double dz = p->z - q->z;
    if (dx * dx + dy * dy + dz * dz < c->radius * c->radius) {
        add_link(g, (int)(p - c->points), (int)(q - c->points), 1 + draw(g), 0.5 * dx / c->radius);
    }
}

static void place_point(generator *g, cloud *c, int i) {
    point *p = &c->points[i];
    p->x = draw(g);
    p->y = draw(g);
    p->z = draw(g);
    int side = c->side;
    int home = (int)(side * p->x) + side * ((int)(side * p->y) + side * (int)(side * p->z));
    add(g, i, i, 1e-2);
    for (int direction = 0; direction < DIRECTIONS; direction++) {
        int cell = neighbour(side, home, direction);
        for (const point *q = cell < 0 ? NULL : c->first_in_cell[cell]; q; q = q->next_in_cell) {
            link_if_close(g, c, p, q);
        }
    }
    p->next_in_cell = c->first_in_cell[home];
    c->first_in_cell[home] = p;
}

static int make_cloud(generator *g, int thousands) {
    const double neighbours = 14;
    const double unit_ball_volume = 4.18879;
    int count = 1000 * thousands;
    cloud c;
    c.radius = cbrt(neighbours / (unit_ball_volume * count));
    c.side = (int)(1 / c.radius);
    c.points = calloc(count, sizeof(point));
    c.first_in_cell = (const point **)calloc((size_t)c.side * c.side * c.side, sizeof(point *));
    if (c.points && c.first_in_cell) {
        for (int i = 0; i < count; i++) {
            place_point(g, &c, i);
        }
    } else {
        g->entries.overflowed = true;
    }
    free(c.points);
    free((void *)c.first_in_cell);
    return count;
}

/* ---- Circuits: cells on a square. The unknowns are nodes, rails, then source currents. ---- */

enum { CELL_NODES = 20, RAILS = 8 };

/* Most wires end in a cell next door, and a few go far. */
static void add_wire(generator *g, int node, int cells) {
    int side = (int)sqrt(cells);
    int cell = node / CELL_NODES;
    int reach = draw(g) < 0.02 ? 12 : 2;
    int across = draw_below(g, reach);
    int down = draw_below(g, reach);
    int target = cell + across + side * down;
    if (target != cell && target < cells) {
        add_link(g, node, CELL_NODES * target + 5, 1e-2, 0);
    }
}

static void add_devices(generator *g, int node, int nodes) {
    int cell = node / CELL_NODES;
    int controller = CELL_NODES * cell + draw_below(g, CELL_NODES);
    double conductance = pow(10, 6 * draw(g) - 5);
    add(g, node, node, 1e-6);
    if (node % CELL_NODES != 0) {
        add_link(g, node, node - 1, conductance, 0);
    }
    if (node % 3 == 0 && controller != node) {
        add(g, node, controller, conductance * draw(g));
    }
    if (node % CELL_NODES == 7) {
        add_link(g, node, nodes + cell % RAILS, 1e-3, 0);
    }
    if (node % 10 == 0) {
        add_wire(g, node, nodes / CELL_NODES);
    }
}

static int make_circuit(generator *g, int thousands) {
    int nodes = 1000 * thousands;
    int unknowns = nodes + RAILS;
    for (int node = 0; node < nodes; node++) {
        add_devices(g, node, nodes);
        if (node % 200 == 3) {
            add_mirrored(g, node, unknowns++, 1);
        }
    }
    for (int rail = nodes; rail < nodes + RAILS; rail++) {
        add_mirrored(g, rail, unknowns++, 1);
    }
    return unknowns;
}

/* ---- Symmetric indefinite systems, on which pivots chosen beforehand fail ---- */

static int make_darcy(generator *g, int side) {
    return darcy_add_entries(&g->entries, side);
}

/* The Laplacian of a square or a cube with fixed boundary values, less shift times I. */
static int make_shifted(generator *g, int side, int dimensions, double shift) {
    int points = dimensions == 2 ? side * side : side * side * side;
    for (int i = 0; i < points; i++) {
        add(g, i, i, 2 * dimensions - shift);
        int stride = 1;
        for (int axis = 0; axis < dimensions; axis++) {
            if (i / stride % side > 0) {
                add_mirrored(g, i, i - stride, -1);
            }
            stride *= side;
        }
    }
    return points;
}

static int make_shift2d(generator *g, int side) {
    return make_shifted(g, side, 2, 1);
}

static int make_shift3d(generator *g, int side) {
    return make_shifted(g, side, 3, 4);
}

/* ---- Reducible systems, for which the pattern of A + A' fills far more than need be ---- */

/* A random order of 0 to count - 1, or NULL. The caller frees it. */
static int *draw_permutation(generator *g, int count) {
    int *order = calloc(count, sizeof *order);
    for (int i = 0; order && i < count; i++) {
        int other = draw_below(g, i + 1);
        order[i] = order[other];
        order[other] = i;
    }
    return order;
}

static int make_lower(generator *g, int thousands) {
    const int below_diagonal = 3;
    int n = 1000 * thousands;
    int *row = draw_permutation(g, n);
    int *col = draw_permutation(g, n);
    if (row && col) {
        for (int i = 0; i < n; i++) {
            add(g, row[i], col[i], 4);
            for (int k = 0; i > 0 && k < below_diagonal; k++) {
                int j = draw_below(g, i);
                add(g, row[i], col[j], 2 * draw(g) - 1);
            }
        }
    } else {
        g->entries.overflowed = true;
    }
    free(row);
    free(col);
    return n;
}

/* The core is the middle quarter of each axis. */
static bool is_in_core(int side, int cell) {
    const int position[] = {cell % side, cell / side % side, cell / side / side};
    for (int axis = 0; axis < 3; axis++) {
        if (4 * abs(2 * position[axis] - side) >= side) {
            return false;
        }
    }
    return true;
}

/* Transport alone is triangular. Diffusion in the core makes one irreducible block of it. */
static int make_upwind(generator *g, int side) {
    const double speed[] = {1, 0.7, 0.4};
    const int stride[] = {1, side, side * side};
    const double diffusion = 0.3;
    int cells = side * side * side;
    for (int i = 0; i < cells; i++) {
        bool diffuses = is_in_core(side, i);
        add(g, i, i, speed[0] + speed[1] + speed[2] + (diffuses ? 6 * diffusion : 0));
        for (int axis = 0; axis < 3; axis++) {
            if (i / stride[axis] % side == 0) {
                continue;
            }
            int upstream = i - stride[axis];
            add(g, i, upstream, -speed[axis]);
            if (diffuses && is_in_core(side, upstream)) {
                add_mirrored(g, i, upstream, -diffusion);
            }
        }
    }
    return cells;
}

/* ---- Names ---- */

typedef struct family {
    const char *name;
    int (*make)(generator *g, int size); /* returns the order of the matrix */
    int largest_size;                    /* keeps the entries, before summing, under 2^31 */
    const char *summary;
} family;

static const family families[] = {
    {"cd2d", make_cd2d, 15000, "convection-diffusion on a K x K grid"},
    {"cd3d", make_cd3d, 540, "convection-diffusion on a K x K x K grid"},
    {"fem3d", make_fem3d, 200, "3 unknowns a node of a K x K x K grid, 27 points"},
    {"cloud", make_cloud, 70000, "K thousand random points in a cube"},
    {"kkt", make_kkt, 410, "optimal control of cd3d-K, a saddle-point system"},
    {"circuit", make_circuit, 350000, "a circuit of K thousand nodes"},
    {"darcy", make_darcy, 250, "mixed Poisson on 6 K^3 tetrahedra, a saddle-point system"},
    {"shift2d", make_shift2d, 20000, "the Laplacian of a K x K grid less I, indefinite"},
    {"shift3d", make_shift3d, 670, "the Laplacian of a K x K x K grid less 4 I, indefinite"},
    {"lower", make_lower, 500000, "a shuffled random triangle of K thousand rows"},
    {"upwind", make_upwind, 800, "transport on a K x K x K grid, triangular but for its core"},
};
enum { FAMILIES = sizeof families / sizeof *families };

static const family *find_family(const char *name) {
    const char *dash = strchr(name, '-');
    if (!dash || !dash[1] || dash[1 + strspn(dash + 1, "0123456789")]) {
        return NULL;
    }
    size_t length = (size_t)(dash - name);
    for (int f = 0; f < FAMILIES; f++) {
        if (strlen(families[f].name) == length && strncmp(name, families[f].name, length) == 0) {
            return &families[f];
        }
    }
    return NULL;
}

bool problem_exists(const char *name) {
    return find_family(name) != NULL;
}

bool problem_make(const char *name, matrix *a, failure *why) {
    memset(a, 0, sizeof *a);
    const family *f = find_family(name);
    if (!f) {
        return failure_set(why, "no generated problem has this name");
    }
    long size = strtol(strchr(name, '-') + 1, NULL, 10);
    if (size < 1 || size > f->largest_size) {
        return failure_set(why, "the size of a %s problem must be from 1 to %d", f->name,
                           f->largest_size);
    }
    generator g = {.state = 1};
    int order = f->make(&g, (int)size);
    return triplets_to_matrix(&g.entries, order, order, a, why);
}

const char *problem_family(int index, const char **summary) {
    if (index < 0 || index >= FAMILIES) {
        return NULL;
    }
    *summary = families[index].summary;
    return families[index].name;
}
