/* Whatever flags the library was compiled with, no NaN or infinity in A or b passes as solved. */
#include "caracal.h"

#include <math.h>
#include <stdio.h>

enum { N = 2, ENTRIES = 4, MOST_REALS = 2 * (ENTRIES + N) };

/* A by rows and then b, in one of the four types. */
typedef struct system_values {
    int type;
    int width; /* the reals in a value */
    double doubles[MOST_REALS];
    float floats[MOST_REALS];
} system_values;

static void *value_at(system_values *v, int index) {
    if (v->type == CARACAL_FLOAT || v->type == CARACAL_COMPLEX_FLOAT) {
        return &v->floats[index * v->width];
    }
    return &v->doubles[index * v->width];
}

static void set_real(system_values *v, int index, double real) {
    v->doubles[index] = real;
    v->floats[index] = (float)real;
}

static system_values good_values(int type) {
    const double reals[] = {4, 1, 2, 3, 6, 8};
    int is_complex = type == CARACAL_COMPLEX_DOUBLE || type == CARACAL_COMPLEX_FLOAT;
    system_values v = {type, 1 + is_complex, {0}, {0}};
    for (int i = 0; i < ENTRIES + N; i++) {
        set_real(&v, i * v.width, reals[i]);
    }
    return v;
}

/* The analysis sees `first`, so that a bad value may also arrive with the factorization. */
static caracal_status solve_sparse(system_values first, system_values v) {
    const int start[] = {0, 2, 4};
    const int col[] = {0, 1, 0, 1};
    caracal_matrix A = caracal_csr(N, start, col, NULL);
    A.type = v.type;
    A.values = value_at(&first, 0);
    caracal_dense values = caracal_columns(v.type, ENTRIES, 1, value_at(&v, 0));
    caracal_dense b = caracal_columns(v.type, N, 1, value_at(&v, ENTRIES));
    caracal_solver *s = caracal_create(NULL);
    caracal_status status = caracal_analyze(s, &A);
    status = status == CARACAL_OK ? caracal_factor_view(s, &values) : status;
    status = status == CARACAL_OK ? caracal_solve_view(s, CARACAL_PLAIN, &b, &b) : status;
    caracal_destroy(s);
    return status;
}

static caracal_status solve_dense(system_values v) {
    caracal_distribution d = {.n = N};
    caracal_dense A = caracal_columns(v.type, N, N, value_at(&v, 0));
    caracal_dense b = caracal_columns(v.type, N, 1, value_at(&v, ENTRIES));
    caracal_dense_lu *lu = caracal_dense_create(NULL);
    caracal_status status = caracal_dense_analyze(lu, v.type, &d);
    status = status == CARACAL_OK ? caracal_dense_factor(lu, &A) : status;
    status = status == CARACAL_OK ? caracal_dense_solve(lu, &b, &b) : status;
    caracal_dense_destroy(lu);
    return status;
}

static int always_gives(caracal_status expected, system_values v) {
    return solve_sparse(v, v) == expected && solve_sparse(good_values(v.type), v) == expected &&
           solve_dense(v) == expected;
}

int main(void) {
    const int types[] = {CARACAL_DOUBLE, CARACAL_FLOAT, CARACAL_COMPLEX_DOUBLE,
                         CARACAL_COMPLEX_FLOAT};
    const double bad[] = {NAN, INFINITY, -INFINITY};
    int failed = 0;
    for (int t = 0; t < 4; t++) {
        system_values good = good_values(types[t]);
        failed |= !always_gives(CARACAL_OK, good);
        for (int index = 0; index < (ENTRIES + N) * good.width; index++) {
            for (int k = 0; k < 3; k++) {
                system_values v = good;
                set_real(&v, index, bad[k]);
                if (!always_gives(CARACAL_NOT_FINITE, v)) {
                    printf("type %d: %g as real %d went unnoticed\n", v.type, bad[k], index);
                    failed = 1;
                }
            }
        }
    }
    return failed;
}
