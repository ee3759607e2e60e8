#include "products.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

matrix uneven_matrix(uint64_t *seed, int rows, int cols, int longest, int gap) {
    triplets t = {.is_complex = 1};
    for (int row = 0; row < rows && cols > 0; row++) {
        int length = longest / (1 + random_below(seed, 1 + longest / 3)) - random_below(seed, 5);
        int col = random_below(seed, 1 + cols / 4);
        for (; length > 0 && col < cols; length--, col += 1 + random_below(seed, gap)) {
            double real = random_value(seed);
            triplets_add_complex(&t, row, col, real, random_value(seed));
        }
    }
    matrix a;
    failure why;
    if (!triplets_to_matrix(&t, rows, cols, &a, &why)) {
        exit(EXIT_FAILURE);
    }
    return a;
}

static size_t parts_of(const product *t) {
    return type_is_complex(t->type) ? 2 : 1;
}

size_t product_bytes(const product *t, int count) {
    return count * type_bytes(t->type);
}

static void *random_vector(uint64_t *seed, const product *t, int count, bool is_nan) {
    void *vector = zeroed(product_bytes(t, count + 1), 1);
    for (size_t i = 0; i < count * parts_of(t); i++) {
        set_real_at(t->type, vector, i, is_nan ? NAN : random_value(seed));
    }
    return vector;
}

product product_of(uint64_t *seed, const matrix *a, int type, double beta) {
    product t = {.a = a, .type = type, .beta = {beta, beta}};
    t.alpha[0] = 2 + random_value(seed);
    t.alpha[1] = random_value(seed);
    t.values = zeroed(product_bytes(&t, matrix_entries(a) + 1), 1);
    for (size_t p = 0; p < (size_t)matrix_entries(a); p++) {
        for (size_t part = 0; part < parts_of(&t) && part < matrix_width(a); part++) {
            set_real_at(type, t.values, p * parts_of(&t) + part,
                        a->values[p * matrix_width(a) + part]);
        }
    }
    t.x = random_vector(seed, &t, a->cols, false);
    t.y = random_vector(seed, &t, a->rows, true);
    t.former_y = random_vector(seed, &t, a->rows, beta == 0);
    return t;
}

void product_free(product *t) {
    free(t->values);
    free(t->x);
    free(t->y);
    free(t->former_y);
}

caracal_matrix product_view(const product *t) {
    caracal_matrix A = matrix_view(t->a);
    A.type = t->type;
    A.values = t->values;
    return A;
}

caracal_status multiply_arrays(caracal_spmv *p, const product *t, const void *x, void *y) {
    void *alpha = converted(t->type, t->alpha, 2);
    void *beta = converted(t->type, t->beta, 2);
    caracal_dense x_view = caracal_columns(t->type, t->a->cols, 1, x);
    caracal_dense y_view = caracal_columns(t->type, t->a->rows, 1, y);
    caracal_status status = caracal_spmv_multiply_view(p, alpha, &x_view, beta, &y_view);
    free(alpha);
    free(beta);
    return status;
}

static double complex value_at(const product *t, const void *array, size_t index) {
    double real = real_at(t->type, array, index * parts_of(t));
    return parts_of(t) == 1 ? real : real + I * real_at(t->type, array, 2 * index + 1);
}

static double complex scalar_of(const product *t, const double *parts) {
    return parts_of(t) == 1 ? parts[0] : parts[0] + I * parts[1];
}

bool is_product(const product *t, const void *y) {
    const matrix *a = t->a;
    double complex alpha = scalar_of(t, t->alpha);
    double complex beta = scalar_of(t, t->beta);
    for (int row = 0; row < a->rows; row++) {
        long double complex sum = beta == 0 ? 0 : beta * value_at(t, t->former_y, row);
        double size = (double)cabsl(sum);
        for (int p = a->row_start[row]; p < a->row_start[row + 1]; p++) {
            double complex term = alpha * value_at(t, t->values, p) * value_at(t, t->x, a->col[p]);
            sum += term;
            size += fabs(creal(term)) + fabs(cimag(term));
        }
        double error = (double)cabsl(value_at(t, y, row) - sum);
        if (!(error <= type_tolerance(t->type) / 5 * size)) {
            printf("  type %d: row %d of %d is off by %g, among terms of %g in all\n", t->type, row,
                   a->rows, error, size);
            return false;
        }
    }
    return true;
}

bool spmv_gives(const caracal_spmv *p, caracal_status status, caracal_status expected) {
    if (status != expected) {
        printf("  %s, not %s: %s\n", caracal_status_name(status), caracal_status_name(expected),
               caracal_spmv_message(p));
    }
    return status == expected;
}

bool multiplies(caracal_spmv *p, const product *t) {
    memcpy(t->y, t->former_y, product_bytes(t, t->a->rows));
    return spmv_gives(p, multiply_arrays(p, t, t->x, t->y), CARACAL_OK) && is_product(t, t->y);
}
