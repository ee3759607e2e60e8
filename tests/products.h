/* Matrices for the tests of sparse products, and a judge that does not use the library. */
#ifndef PRODUCTS_H
#define PRODUCTS_H

#include "systems.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Those that can be asked for by name. */
enum { FIRST_KERNEL = CARACAL_SPMV_LIGHT_VECTOR, LAST_KERNEL = CARACAL_SPMV_COADELL };

/* Complex, with random values. Row i has up to `longest` entries, most far fewer and some none,
 * with gaps of up to `gap` between their columns. */
matrix uneven_matrix(uint64_t *seed, int rows, int cols, int longest, int gap);

/* y = alpha A x + beta y in one value type. A real type sees only the real parts. */
typedef struct product {
    const matrix *a;
    int type;
    double alpha[2];
    double beta[2];
    void *values; /* these have the type */
    void *x;
    void *y;
    void *former_y; /* NaN if beta is 0 */
} product;

/* With random vectors and a random alpha. `beta` is the real part and the imaginary part. */
product product_of(uint64_t *seed, const matrix *a, int type, double beta);
void product_free(product *t);
/* The bytes in that many of its values. */
size_t product_bytes(const product *t, int count);
caracal_matrix product_view(const product *t);

/* Multiplies with the product's alpha and beta, and any two arrays. */
caracal_status multiply_arrays(caracal_spmv *p, const product *t, const void *x, void *y);
/* These print the cause when they give false. */
bool is_product(const product *t, const void *y);
bool spmv_gives(const caracal_spmv *p, caracal_status status, caracal_status expected);
/* Whether the handle gets t->y right, from the former y. */
bool multiplies(caracal_spmv *p, const product *t);

#ifdef __cplusplus
}
#endif

#endif
