#include "systems.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../tools/problems.h"

static void require(bool condition, const char *cause) {
    if (!condition) {
        printf("  cannot set the test up: %s\n", cause);
        exit(EXIT_FAILURE);
    }
}

void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    require(memory != NULL, "out of memory");
    return memory;
}

void *copy_of(const void *memory, size_t bytes) {
    return memcpy(zeroed(bytes, 1), memory, bytes);
}

/* ---- Making systems ---- */

int random_below(uint64_t *seed, int bound) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (int)((*seed >> 32) * (uint64_t)bound >> 32);
}

double random_value(uint64_t *seed) {
    return random_below(seed, 1 << 17) / 65536.0 - 1;
}

double *random_values(uint64_t *seed, size_t count) {
    double *values = zeroed(count, sizeof *values);
    for (size_t i = 0; i < count; i++) {
        values[i] = random_value(seed);
    }
    return values;
}

int *random_permutation(uint64_t *seed, int n) {
    int *permutation = zeroed(n, sizeof *permutation);
    for (int i = 0; i < n; i++) {
        int j = random_below(seed, i + 1);
        permutation[i] = permutation[j];
        permutation[j] = i;
    }
    return permutation;
}

static void add_random(triplets *t, uint64_t *seed, int row, int col) {
    double real = random_value(seed);
    double imaginary = random_value(seed);
    triplets_add_complex(t, row, col, real, imaginary);
}

matrix random_matrix(uint64_t *seed, int n, int per_row, diagonal kind, bool is_complex) {
    triplets t = {.is_complex = is_complex};
    int *shuffled = random_permutation(seed, n);
    for (int i = 0; i < n; i++) {
        add_random(&t, seed, i, kind == DIAGONAL_SHUFFLED ? shuffled[i] : i);
        if (kind == DIAGONAL_DOMINANT) {
            triplets_add(&t, i, i, 2 * per_row + 2);
        }
        for (int k = 0; k < per_row; k++) {
            add_random(&t, seed, i, random_below(seed, n));
        }
    }
    free(shuffled);
    return built_from(&t, n);
}

matrix generated(const char *name) {
    matrix a;
    failure why;
    require(problem_make(name, &a, &why), why.text);
    return a;
}

matrix built_from(triplets *t, int n) {
    matrix a;
    failure why;
    require(triplets_to_matrix(t, n, n, &a, &why), why.text);
    return a;
}

/* ---- Value types ---- */

static bool type_is_single(int type) {
    return type == CARACAL_FLOAT || type == CARACAL_COMPLEX_FLOAT;
}

bool type_is_complex(int type) {
    return type == CARACAL_COMPLEX_DOUBLE || type == CARACAL_COMPLEX_FLOAT;
}

size_t type_bytes(int type) {
    return (type_is_single(type) ? sizeof(float) : sizeof(double)) << type_is_complex(type);
}

double type_tolerance(int type) {
    return type_is_single(type) ? 5e-6 : 1e-14;
}

double real_at(int type, const void *array, size_t index) {
    return type_is_single(type) ? ((const float *)array)[index] : ((const double *)array)[index];
}

void set_real_at(int type, void *array, size_t index, double value) {
    if (type_is_single(type)) {
        ((float *)array)[index] = (float)value;
    } else {
        ((double *)array)[index] = value;
    }
}

void *converted(int type, const double *reals, size_t count) {
    void *array = zeroed(count, type_bytes(type));
    for (size_t i = 0; i < count; i++) {
        set_real_at(type, array, i, reals[i]);
    }
    return array;
}

/* ---- Steps ---- */

bool gpu_is_present(void) {
    static int present = -1;
    if (present < 0) {
        const int index[] = {0, 1};
        const double value = 1;
        caracal_matrix A = caracal_csr(1, index, index, &value);
        caracal_solver *s = caracal_create(&(caracal_options){.backend = CARACAL_BACKEND_GPU});
        present = caracal_analyze(s, &A) != CARACAL_NO_GPU;
        caracal_destroy(s);
    }
    return present;
}

caracal_status analyze_and_factor(caracal_solver *s, const caracal_matrix *A, int64_t entries) {
    caracal_status status = caracal_analyze(s, A);
    caracal_dense values = caracal_columns(A->type, entries, 1, A->values);
    return status < 0 ? status : caracal_factor_view(s, &values);
}

caracal_status solve_doubles(caracal_solver *s, const caracal_matrix *A, const double *b,
                             double *x) {
    caracal_status status = caracal_analyze(s, A);
    if (status >= 0) {
        status = caracal_factor(s, A->values);
    }
    return status < 0 ? status : caracal_solve(s, b, x);
}

caracal_status refactor(caracal_solver *s, const matrix *a) {
    caracal_dense values = caracal_columns(matrix_view(a).type, matrix_entries(a), 1, a->values);
    return caracal_factor_view(s, &values);
}

caracal_status solve_known(caracal_solver *s, const matrix *a, int op, double *backward_error) {
    double *b = matrix_known_rhs(a, op);
    double *x = zeroed(a->rows, matrix_width(a) * sizeof *x);
    require(b != NULL, "out of memory");
    caracal_dense B = caracal_columns(matrix_view(a).type, a->rows, 1, b);
    caracal_dense X = caracal_columns(matrix_view(a).type, a->rows, 1, x);
    caracal_status status = caracal_solve_view(s, op, &B, &X);
    *backward_error = status < 0 ? NAN : matrix_backward_error(a, op, b, x);
    free(b);
    free(x);
    return status;
}

bool is_status(const caracal_solver *s, caracal_status status, caracal_status expected) {
    if (status != expected) {
        printf("  expected %s, not %s: %s\n", caracal_status_name(expected),
               caracal_status_name(status), caracal_message(s));
    }
    return status == expected;
}

bool factors(caracal_solver *s, const matrix *a) {
    caracal_matrix A = matrix_view(a);
    return is_status(s, analyze_and_factor(s, &A, matrix_entries(a)), CARACAL_OK);
}

bool solves(caracal_solver *s, const matrix *a, int op) {
    double error = NAN;
    if (!is_status(s, solve_known(s, a, op, &error), CARACAL_OK)) {
        return false;
    }
    if (!(error <= type_tolerance(CARACAL_DOUBLE))) {
        printf("  ok, but the backward error is %.1e\n", error);
        return false;
    }
    return true;
}

bool is_close(const double *x, const double *expected, int n) {
    for (int i = 0; i < n; i++) {
        if (!(fabs(x[i] - expected[i]) <= 1e-12)) {
            printf("  x[%d] is %.17g, not %.17g\n", i, x[i], expected[i]);
            return false;
        }
    }
    return true;
}

bool text_names(const char *whole, long number) {
    const char *text = whole;
    while (*text) {
        char *end = NULL;
        if (!isdigit((unsigned char)*text)) {
            text++;
        } else if (strtol(text, &end, 10) == number) {
            return true;
        } else {
            text = end;
        }
    }
    printf("  no %ld in: %s\n", number, whole);
    return false;
}

bool message_names(const caracal_solver *s, long number) {
    return text_names(caracal_message(s), number);
}
