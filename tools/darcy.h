/* Poisson's equation in mixed form, with lowest-order Raviart-Thomas elements. */
#ifndef DARCY_H
#define DARCY_H

#include "matrix.h"

/* Adds [M B'; B 0] for a unit cube of side^3 cubes, each cut into 6 tetrahedra, and returns its
 * order. The unknowns are the fluxes through the faces, then the pressures in the tetrahedra. */
int darcy_add_entries(triplets *t, int side);

#endif
