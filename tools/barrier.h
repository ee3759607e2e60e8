/* The linear systems of an interior-point method, for the tests and the benchmarks. */
#ifndef BARRIER_H
#define BARRIER_H

#include "matrix.h"

/* [D C'; C 0], with side^2 variables on a grid and half as many constraints. The barrier terms in D
 * part towards 10^spread and 10^-spread, and nothing else depends on the spread. */
bool barrier_system(int side, double spread, matrix *a, failure *why);

#endif
