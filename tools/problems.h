/* Generated problems, named FAMILY-SIZE, such as "cd3d-100". A name always gives the same matrix.
 *
 *   cd2d-K     convection-diffusion, 5 points, K^2 unknowns
 *   cd3d-K     convection-diffusion, 7 points, K^3 unknowns
 *   fem3d-K    27 points and 3 coupled unknowns a node, 3 K^3 unknowns
 *   cloud-K    K thousand random points in a cube, about 14 neighbours each, in random order
 *   kkt-K      optimal control of cd3d-K: [H J'; J 0], 3 K^3 unknowns, a zero diagonal block
 *   circuit-K  K thousand nodes: small cells, wires, 8 supply rails, voltage sources
 *   darcy-K    mixed Poisson on 6 K^3 tetrahedra: [M B'; B 0], 18 K^3 + 6 K^2 unknowns
 *   shift2d-K  the 5-point Laplacian less I, K^2 unknowns
 *   shift3d-K  the 7-point Laplacian less 4 I, K^3 unknowns; nonsingular if K + 1 is prime
 *   lower-K    a random lower triangle of K thousand rows, with rows and columns shuffled
 *   upwind-K   upwind transport, K^3 unknowns, triangular but for a core with diffusion */
#ifndef PROBLEMS_H
#define PROBLEMS_H

#include "matrix.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Whether the name is a family's, a dash and digits. */
bool problem_exists(const char *name);

/* Fails for an unknown name, a size out of range, or lack of memory; `a` is then zeroed. */
bool problem_make(const char *name, matrix *a, failure *why);

/* Each family in turn, such as "cd3d", then NULL. Stores a few words on it in `summary`. */
const char *problem_family(int index, const char **summary);

#ifdef __cplusplus
}
#endif

#endif
