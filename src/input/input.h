/* The caller's matrix in one form: whole rows, sorted, without duplicates. */
#ifndef CRL_INPUT_H
#define CRL_INPUT_H

#include "../../ordering/graph.h"
#include "../base/message.h"
#include "../base/number.h"

/* The most rows, and the most entries once a stored triangle is mirrored. */
#define CRL_ROW_LIMIT 1000000000
#define CRL_ENTRY_LIMIT (INT32_MAX - 1024)

/* Entry p of a pattern is the sum of the caller's values source[start[p] .. start[p + 1]).
 * A negative source s stands for the mirror image of value ~s. */
typedef struct crl_sources {
    int32_t *start;   /* NULL when there are no duplicates: entry p is source[p] alone */
    int32_t *source;  /* in a crl_input, NULL when the values come in the pattern's own order */
    double mirror[2]; /* what mirroring multiplies the real and the imaginary part by */
} crl_sources;

CRL_SHARED int32_t crl_first_source(const crl_sources *sources, int32_t entry) {
    return sources->start ? sources->start[entry] : entry;
}

CRL_SHARED int32_t crl_source_at(const crl_sources *sources, int32_t s) {
    return sources->source ? sources->source[s] : s;
}

/* The value of an entry of the pattern, from the caller's values. */
CRL_SHARED crl_number crl_entry_value(const crl_sources *sources, int32_t entry, int type,
                                      const void *values) {
    crl_number sum = crl_number_of(0, 0);
    int32_t end = crl_first_source(sources, entry + 1);
    for (int32_t s = crl_first_source(sources, entry); s < end; s++) {
        int32_t source = crl_source_at(sources, s);
        crl_number value = crl_number_at(type, values, source < 0 ? ~source : source);
        if (source < 0) {
            value = crl_number_of(sources->mirror[0] * value.re, sources->mirror[1] * value.im);
        }
        sum = crl_number_sum(sum, value);
    }
    return sum;
}

CRL_SHARED int crl_restricts_diagonal(int symmetry, int type) {
    return symmetry == CARACAL_SKEW_SYMMETRIC ||
           (symmetry == CARACAL_HERMITIAN && crl_is_complex(type));
}

/* For a symmetry that does. Rounding may leave a trace of an imaginary part in a computed Hermitian
 * matrix, such as B'B. */
CRL_SHARED int crl_suits_diagonal(int symmetry, int type, crl_number value) {
    if (symmetry == CARACAL_HERMITIAN) {
        return fabs(value.im) <= 16 * crl_epsilon(type) * fabs(value.re);
    }
    return value.re == 0 && value.im == 0;
}

typedef struct crl_input {
    crl_pattern rows;
    int32_t cols;
    crl_sources sources;
    int32_t given_entries; /* the length of the caller's array of values */
    int32_t base;
    int32_t symmetry;
    int threads; /* for passes over the entries */
    /* Where the device has rows.index already, or NULL. Only a call's own copy has it. */
    const int32_t *index_on_device;
} crl_input;

static inline int32_t crl_entries_of(const crl_input *input) {
    return (int32_t)input->rows.start[input->rows.n];
}

static inline size_t crl_index_bytes(int index_type) {
    return index_type == CARACAL_INT64 ? sizeof(int64_t) : sizeof(int32_t);
}

CRL_SHARED int64_t crl_index_at(const void *array, int index_type, int64_t i) {
    return index_type == CARACAL_INT64 ? ((const int64_t *)array)[i] : ((const int32_t *)array)[i];
}

/* These two take indices in the caller's base. */
CRL_SHARED int crl_is_outside(const caracal_matrix *A, int64_t index, int64_t lines) {
    return index < A->base || index >= lines + A->base;
}

CRL_SHARED int crl_breaks_triangle(const caracal_matrix *A, int64_t row, int64_t col) {
    return A->symmetry != CARACAL_GENERAL && (A->triangle == CARACAL_UPPER ? row > col : row < col);
}

/* Whether a view's columns may be those of a pattern as they stand. */
static inline int crl_has_plain_rows(const caracal_matrix *A) {
    return A->format == CARACAL_CSR && A->symmetry == CARACAL_GENERAL && A->base == 0 &&
           A->index_type != CARACAL_INT64;
}

/* The rows or columns that a view has offsets for. */
static inline int64_t crl_compressed_lines(const caracal_matrix *A) {
    return A->format == CARACAL_COO ? 0 : A->format == CARACAL_CSR ? A->rows : A->cols;
}

/* These check the fields of a view, without reading its arrays. The second wants it square. */
CRL_INTERNAL caracal_status crl_check_any_view(const caracal_matrix *A, crl_message *message);
CRL_INTERNAL caracal_status crl_check_view(const caracal_matrix *A, crl_message *message);
/* Checks a dense view's fields, and fills in its strides. `name` is what messages call it. */
CRL_INTERNAL caracal_status crl_check_dense(const char *name, const caracal_dense *view,
                                            caracal_dense *checked, crl_message *message);
/* The same for a view that must be one packed column of that many rows. */
CRL_INTERNAL caracal_status crl_check_column(const char *name, const caracal_dense *view,
                                             int32_t rows, caracal_dense *checked,
                                             crl_message *message);
/* Refuses a checked x that overlaps itself, or that overlaps b without being b. */
CRL_INTERNAL caracal_status crl_check_apart(const caracal_dense *b, const caracal_dense *x,
                                            crl_message *message);
/* Refuses a solve whose checked b and x do not suit factors with those rows and that type. The
 * `owner` of the rows is for the message, as in "the matrix has". */
CRL_INTERNAL caracal_status crl_check_system(int op, const char *owner, int64_t rows, int type,
                                             const caracal_dense *b, const caracal_dense *x,
                                             crl_message *message);
/* The values from a checked view's first to its last. */
CRL_INTERNAL int64_t crl_dense_span(const caracal_dense *view);
/* Checks a view's offsets, which must be on the host, and gives its number of entries. */
CRL_INTERNAL caracal_status crl_count_entries(const caracal_matrix *A, int32_t *entries,
                                              crl_message *message);

/* Checks the entries of a rank's share of the rows, and lists them in the view's base. */
CRL_INTERNAL caracal_status crl_list_share(const caracal_matrix *A, int32_t entries, int32_t *row,
                                           int32_t *col, crl_message *message);

/* Reads the pattern of a checked view on the host. Free the result even after a failure. */
CRL_INTERNAL caracal_status crl_read_input(const crl_memory *mem, const caracal_matrix *A,
                                           int threads, crl_input *input, crl_message *message);
/* Its two stages. The second is only for rows that are not sorted already. `columns` is NULL, or a
 * copy of A->col that the result takes over, which spares it one of its own. */
CRL_INTERNAL caracal_status crl_start_input(const crl_memory *mem, const caracal_matrix *A,
                                            int32_t *columns, int threads, crl_input *input,
                                            int *is_sorted, crl_message *message);
CRL_INTERNAL caracal_status crl_sort_input(const crl_memory *mem, const caracal_matrix *A,
                                           crl_input *input, crl_message *message);
CRL_INTERNAL void crl_input_free(const crl_memory *mem, crl_input *input);

/* Checks that `order`, in the index type and base of the checked view A, is a permutation of its
 * columns, and copies it with base 0. Free the copy even after a failure. */
CRL_INTERNAL caracal_status crl_read_given_order(const crl_memory *mem, const caracal_matrix *A,
                                                 const void *order, int32_t **copy,
                                                 crl_message *message);

/* Refuses host values with a diagonal entry that the declared symmetry rules out. */
CRL_INTERNAL caracal_status crl_check_diagonal(const crl_input *input, int type, const void *values,
                                               crl_message *message);
/* The absolute value of each entry of the pattern. Refuses values that are not finite, and those
 * that crl_check_diagonal does. */
CRL_INTERNAL caracal_status crl_input_magnitudes(const crl_input *input, int type,
                                                 const void *values, double *magnitude,
                                                 crl_message *message);
CRL_INTERNAL caracal_status crl_not_finite_entry(const crl_input *input, int32_t row, int32_t col,
                                                 crl_message *message);

#endif
