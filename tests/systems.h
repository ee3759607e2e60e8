/* Systems for the tests of the public interface, and the steps that those tests share. */
#ifndef SYSTEMS_H
#define SYSTEMS_H

#include "../tools/matrix.h"

#ifdef __cplusplus
extern "C" {
#endif

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* Zeroed memory. A test cannot go on without it, so this exits rather than fail. */
void *zeroed(size_t count, size_t size);
void *copy_of(const void *memory, size_t bytes);

/* ---- Making systems ---- */

/* Uniform in [0, bound). */
int random_below(uint64_t *seed, int bound);
/* Uniform in [-1, 1), with so few bits that a float holds it, and a short sum of them too. */
double random_value(uint64_t *seed);
double *random_values(uint64_t *seed, size_t count);
int *random_permutation(uint64_t *seed, int n);

typedef enum diagonal {
    DIAGONAL_DOMINANT,
    DIAGONAL_ORDINARY, /* like any other entries */
    DIAGONAL_SHUFFLED  /* ordinary, in shuffled columns: most of the true diagonal is absent */
} diagonal;

/* A diagonal, and `per_row` entries at random in each row. */
matrix random_matrix(uint64_t *seed, int n, int per_row, diagonal kind, bool is_complex);
/* These two exit on failure. */
matrix generated(const char *name);
matrix built_from(triplets *t, int n);

/* ---- The four value types. `index` and `count` go by reals: a complex value has two. ---- */

bool type_is_complex(int type);
size_t type_bytes(int type);
/* The backward error that the library promises by default. */
double type_tolerance(int type);
double real_at(int type, const void *array, size_t index);
void set_real_at(int type, void *array, size_t index, double value);
void *converted(int type, const double *reals, size_t count);

/* ---- Steps. Those that give a bool print the cause when it is false. ---- */

bool gpu_is_present(void);

/* Analysis and factorization, then a solve too. Each stops at the first negative status. */
caracal_status analyze_and_factor(caracal_solver *s, const caracal_matrix *A, int64_t entries);
caracal_status solve_doubles(caracal_solver *s, const caracal_matrix *A, const double *b,
                             double *x);

/* Factors a's values after an analysis of its pattern. */
caracal_status refactor(caracal_solver *s, const matrix *a);
/* Solves for matrix_known_rhs, and measures the error without the library. */
caracal_status solve_known(caracal_solver *s, const matrix *a, int op, double *backward_error);

bool is_status(const caracal_solver *s, caracal_status status, caracal_status expected);
bool factors(caracal_solver *s, const matrix *a);
/* Whether the present factors solve op(A) x = b to 1e-14, and say so. */
bool solves(caracal_solver *s, const matrix *a, int op);
/* Whether x is the expected vector, to 1e-12. */
bool is_close(const double *x, const double *expected, int n);
/* Whether a text, or the solver's message, holds that number, and not as part of a longer one. */
bool text_names(const char *whole, long number);
bool message_names(const caracal_solver *s, long number);

#ifdef __cplusplus
}
#endif

#endif
