#include "barrier.h"

#include <math.h>

#include "../src/base/base.h"

/* Uniform in [-1, 1). */
static double drawn(uint64_t *seed) {
    return ldexp(crl_random(seed), -31) - 1;
}

/* C's entries are 1 and -1, so that pivots cancel. */
bool barrier_system(int side, double spread, matrix *a, failure *why) {
    const int reach[] = {0, 1, 2, 3, side, side + 1};
    int variables = side * side;
    int n = variables + variables / 2;
    uint64_t seed = 5;
    triplets t = {0};
    for (int i = 0; i < variables; i++) {
        double share = drawn(&seed);
        triplets_add(&t, i, i, pow(10, spread * (share + copysign(1, share)) / 2));
    }
    for (int constraint = variables; constraint < n; constraint++) {
        for (int k = 0; k < CRL_COUNT_OF(reach); k++) {
            int variable = (2 * (constraint - variables) + reach[k]) % variables;
            double value = copysign(1, drawn(&seed));
            triplets_add(&t, constraint, variable, value);
            triplets_add(&t, variable, constraint, value);
        }
    }
    return triplets_to_matrix(&t, n, n, a, why);
}
