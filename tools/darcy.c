/* A corner of a cube is named by three bits, one for each axis. Each tetrahedron is a path along
 * edges from corner 0 to corner 7, so all of them have one shape and one mass matrix. */
#include "darcy.h"

#include <stdlib.h>

enum { CORNERS = 8, PATHS = 6, VERTICES = 4 };

static const int paths[PATHS][VERTICES] = {{0, 1, 3, 7}, {0, 1, 5, 7}, {0, 2, 3, 7},
                                           {0, 2, 6, 7}, {0, 4, 5, 7}, {0, 4, 6, 7}};

/* The mass matrix times 24 / side, for outward fluxes. Face k lies opposite vertex k. */
static const int mass[VERTICES][VERTICES] = {
    {16, 4, -4, -8}, {4, 8, 0, -4}, {-4, 0, 8, 4}, {-8, -4, 4, 16}};

typedef struct face {
    int unknown;
    bool exists;
    bool has_direction; /* the flux leaves the first tetrahedron that has this face */
} face;

/* Each point has a place for every face that could start there, by the corners at which its other
 * two vertices lie. The places are thus in the lexicographic order of the vertices. */
typedef struct mesh {
    int side;
    face *places;
} mesh;

static size_t place_count(int side) {
    size_t line = (size_t)side + 1;
    return line * line * line * CORNERS * CORNERS;
}

static size_t point_at(int side, int cube, int corner) {
    size_t x = cube % side + corner % 2;
    size_t y = cube / side % side + corner / 2 % 2;
    size_t z = cube / side / side + corner / 4;
    return x + (side + 1) * (y + (side + 1) * z);
}

static face *face_opposite(const mesh *m, int cell, int vertex) {
    int cubes = m->side * m->side * m->side;
    const int *path = paths[cell / cubes];
    int first = path[vertex > 0 ? 0 : 1];
    int second = path[vertex > 1 ? 1 : 2];
    int third = path[vertex > 2 ? 2 : 3];
    size_t start = point_at(m->side, cell % cubes, first);
    return &m->places[(start * CORNERS + second - first) * CORNERS + third - first];
}

/* Returns the number of faces. */
static int number_faces(const mesh *m, int cells) {
    for (int cell = 0; cell < cells; cell++) {
        for (int k = 0; k < VERTICES; k++) {
            face_opposite(m, cell, k)->exists = true;
        }
    }
    int faces = 0;
    for (size_t place = 0; place < place_count(m->side); place++) {
        if (m->places[place].exists) {
            m->places[place].unknown = faces++;
        }
    }
    return faces;
}

static void add_cell(triplets *t, const mesh *m, int cell, int pressure) {
    int flux[VERTICES];
    int sign[VERTICES];
    for (int k = 0; k < VERTICES; k++) {
        face *f = face_opposite(m, cell, k);
        flux[k] = f->unknown;
        sign[k] = f->has_direction ? -1 : 1;
        f->has_direction = true;
    }
    for (int i = 0; i < VERTICES; i++) {
        for (int j = 0; j < VERTICES; j++) {
            if (mass[i][j] != 0) {
                triplets_add(t, flux[i], flux[j], sign[i] * sign[j] * mass[i][j] * m->side / 24.0);
            }
        }
        triplets_add(t, pressure, flux[i], sign[i]);
        triplets_add(t, flux[i], pressure, sign[i]);
    }
}

int darcy_add_entries(triplets *t, int side) {
    mesh m = {side, calloc(place_count(side), sizeof(face))};
    if (!m.places) {
        t->overflowed = true;
        return 0;
    }
    int cells = PATHS * side * side * side;
    int faces = number_faces(&m, cells);
    for (int cell = 0; cell < cells; cell++) {
        add_cell(t, &m, cell, faces + cell);
    }
    free(m.places);
    return faces + cells;
}
