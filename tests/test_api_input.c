/* Sparse views: every layout gives the same answer, and a bad one gets a status. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "backends.h"

/* ---- A matrix laid out as a view asks ---- */

typedef struct entry {
    int row;
    int col;
    double value[2];
} entry;

typedef struct layout {
    caracal_matrix view;
    int64_t entries;
    char *memory; /* holds all four arrays */
    size_t bytes;
} layout;

static void set_index(void *array, int type, int64_t position, int64_t value) {
    if (type == CARACAL_INT64) {
        ((int64_t *)array)[position] = value;
    } else {
        ((int32_t *)array)[position] = (int32_t)value;
    }
}

static bool is_stored(const caracal_matrix *form, int row, int col) {
    if (form->symmetry == CARACAL_GENERAL) {
        return true;
    }
    return form->triangle == CARACAL_LOWER ? row >= col : row <= col;
}

/* Every third entry comes as two unequal parts. */
static int list_entries(const matrix *a, const caracal_matrix *form, entry *list) {
    int count = 0;
    for (int i = 0; i < a->rows; i++) {
        for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
            if (!is_stored(form, i, a->col[e])) {
                continue;
            }
            double real = a->values[e * matrix_width(a)];
            double imaginary = a->is_complex ? a->values[2 * e + 1] : 0;
            double share = e % 3 == 0 ? 0.25 : 1;
            list[count++] = (entry){i, a->col[e], {share * real, share * imaginary}};
            if (share < 1) {
                list[count++] = (entry){i, a->col[e], {0.75 * real, 0.75 * imaginary}};
            }
        }
    }
    return count;
}

/* The row or column that holds an entry in a compressed format. COO is one long line. */
static int line_of(const entry *e, int format) {
    if (format == CARACAL_COO) {
        return 0;
    }
    return format == CARACAL_CSR ? e->row : e->col;
}

/* `form` gives the format, types, base and symmetry. Within a line the entries are shuffled. */
static layout lay_out(const matrix *a, caracal_matrix form) {
    uint64_t seed = 1;
    entry *list = zeroed(2 * (size_t)matrix_entries(a), sizeof *list);
    int count = list_entries(a, &form, list);
    int *order = random_permutation(&seed, count);
    size_t room = 16 * (size_t)(count + a->rows + 1);
    char *start = zeroed(4, room);
    char *row = start + room;
    char *col = row + room;
    char *values = col + room;
    size_t width = matrix_width(a);
    int placed = 0;
    for (int line = 0; line <= a->rows; line++) {
        set_index(start, form.start_type, line, placed + form.base);
        for (int k = 0; k < count; k++) {
            const entry *e = &list[order[k]];
            if (line_of(e, form.format) == line) {
                set_index(row, form.index_type, placed, e->row + form.base);
                set_index(col, form.index_type, placed, e->col + form.base);
                memcpy(values + placed * width * sizeof(double), e->value, width * sizeof(double));
                placed++;
            }
        }
    }
    free(order);
    free(list);
    form.rows = a->rows;
    form.cols = a->cols;
    form.entries = form.format == CARACAL_COO ? count : 0;
    form.start = form.format == CARACAL_COO ? NULL : start;
    form.row = form.format == CARACAL_CSR ? NULL : row;
    form.col = form.format == CARACAL_CSC ? NULL : col;
    form.values = values;
    form.type = matrix_view(a).type;
    return (layout){form, count, start, 4 * room};
}

/* The arrays must come back unchanged, and the solver must not need them afterwards. */
static void check_layout(caracal_solver *s, const matrix *a, caracal_matrix form) {
    layout given = lay_out(a, form);
    void *before = copy_of(given.memory, given.bytes);
    bool ok = CHECK(is_status(s, analyze_and_factor(s, &given.view, given.entries), CARACAL_OK));
    ok &= CHECK(memcmp(before, given.memory, given.bytes) == 0);
    memset(given.memory, 0xFF, given.bytes);
    ok &= CHECK(solves(s, a, CARACAL_PLAIN) && solves(s, a, CARACAL_CONJUGATE_TRANSPOSE));
    if (!ok) {
        printf("  format %d, start_type %d, index_type %d, base %d, symmetry %d, triangle %d\n",
               form.format, form.start_type, form.index_type, form.base, form.symmetry,
               form.triangle);
    }
    free(before);
    free(given.memory);
}

static void formats_widths_and_bases(caracal_solver *s) {
    uint64_t seed = 1;
    for (int format = CARACAL_CSR; format <= CARACAL_COO; format++) {
        for (int bits = 0; bits < 8; bits++) {
            matrix a = random_matrix(&seed, 50, 4, DIAGONAL_SHUFFLED, bits % 3 == 1);
            caracal_matrix form = {.format = format,
                                   .start_type = bits & 1,
                                   .index_type = bits >> 1 & 1,
                                   .base = bits >> 2};
            check_layout(s, &a, form);
            matrix_free(&a);
        }
    }
}

/* Strong 2 x 2 blocks keep it regular, also where the diagonal has to be zero. */
static matrix with_symmetry(uint64_t *seed, int symmetry, bool is_complex) {
    enum { N = 40 };
    double real_sign = symmetry == CARACAL_SKEW_SYMMETRIC ? -1 : 1;
    double imaginary_sign = symmetry == CARACAL_SYMMETRIC ? 1 : -1;
    triplets t = {.is_complex = is_complex};
    for (int i = 0; i < N; i++) {
        if (symmetry != CARACAL_SKEW_SYMMETRIC) {
            triplets_add(&t, i, i, random_value(seed));
        }
        for (int k = 0; k < 3 && i > 0; k++) {
            bool strong = k == 0 && i % 2 == 1;
            int j = strong ? i - 1 : random_below(seed, i);
            double real = strong ? 16 : random_value(seed);
            double imaginary = random_value(seed);
            triplets_add_complex(&t, i, j, real, imaginary);
            triplets_add_complex(&t, j, i, real_sign * real, imaginary_sign * imaginary);
        }
    }
    return built_from(&t, N);
}

static void one_stored_triangle(caracal_solver *s) {
    uint64_t seed = 1;
    for (int symmetry = CARACAL_SYMMETRIC; symmetry <= CARACAL_SKEW_SYMMETRIC; symmetry++) {
        for (int k = 0; k < 12; k++) {
            matrix a = with_symmetry(&seed, symmetry, k >= 6);
            caracal_matrix form = {.format = k % 3, .symmetry = symmetry, .triangle = k % 2};
            check_layout(s, &a, form);
            matrix_free(&a);
        }
    }
}

/* ---- Bad views ---- */

static const int good_start[] = {0, 2, 4};
static const int good_index[] = {0, 1, 0, 1};
static const double good_values[] = {4, 1, 2, 3};

static caracal_matrix good_csr(void) {
    return caracal_csr(2, good_start, good_index, good_values);
}

static caracal_matrix good_coo(void) {
    static const int row[] = {0, 0, 1, 1};
    return caracal_coo(2, 4, row, good_index, good_values);
}

static bool refuses(caracal_solver *s, caracal_matrix A) {
    return is_status(s, caracal_analyze(s, &A), CARACAL_INVALID_INPUT) && *caracal_message(s);
}

static bool still_solves(caracal_solver *s) {
    caracal_matrix A = good_csr();
    double x[] = {6, 8};
    return is_status(s, solve_doubles(s, &A, x, x), CARACAL_OK) && is_close(x, (double[]){1, 2}, 2);
}

static void a_diagonal_must_suit_the_symmetry(caracal_solver *s) {
    static const int row[] = {0, 1, 1, 1};
    static const int col[] = {0, 0, 1, 1};
    caracal_matrix A = caracal_coo(2, 4, row, col, (double[]){0, 3, 1, -1});
    A.symmetry = CARACAL_SKEW_SYMMETRIC;
    A.triangle = CARACAL_LOWER;
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK));
    A.values = (double[]){0, 3, 1, 0};
    CHECK(is_status(s, caracal_factor(s, A.values), CARACAL_INVALID_INPUT));
    CHECK(refuses(s, A) && strstr(caracal_message(s), "diagonal entry in row 1 is not zero"));

    A.symmetry = CARACAL_HERMITIAN;
    A.type = CARACAL_COMPLEX_DOUBLE;
    A.values = (double[]){4, 1e-17, 1, 1, 3, 1, 2, -1};
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK));
    const double not_real[] = {4, 1, 1, 1, 3, 0, 2, 0};
    A.values = not_real;
    CHECK(refuses(s, A) && strstr(caracal_message(s), "diagonal entry in row 0 is not real"));

    A.values = NULL;
    caracal_dense values = caracal_columns(A.type, 4, 1, not_real);
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_OK));
    CHECK(is_status(s, caracal_factor_view(s, &values), CARACAL_INVALID_INPUT));
    CHECK(still_solves(s));
}

static void fields_out_of_range_are_refused(caracal_solver *s) {
    caracal_matrix A;
    int32_t *fields[] = {&A.format, &A.type,     &A.start_type, &A.index_type,
                         &A.base,   &A.symmetry, &A.triangle,   &A.memory};
    for (int i = 0; i < 2 * LENGTH(fields); i++) {
        A = good_csr();
        *fields[i / 2] = i % 2 ? -1 : 99;
        if (!CHECK(refuses(s, A))) {
            printf("  field %d\n", i / 2);
        }
    }
    A = good_csr();
    A.reserved[7] = 1;
    CHECK(refuses(s, A));
    CHECK(is_status(s, caracal_analyze(s, NULL), CARACAL_INVALID_INPUT));
    CHECK(still_solves(s));
}

static void bad_sizes_are_refused(caracal_solver *s) {
    CHECK(refuses(s, caracal_csr(-1, good_start, good_index, good_values)));
    caracal_matrix A = good_csr();
    A.cols = 3;
    CHECK(refuses(s, A));
    A = good_coo();
    A.entries = -1;
    CHECK(refuses(s, A));
    A = good_coo();
    A.rows = INT64_MAX;
    A.cols = INT64_MAX;
    CHECK(caracal_analyze(s, &A) < 0);
    A = good_csr();
    A.first_row = 1;
    A.local_rows = 1;
    CHECK(is_status(s, caracal_analyze(s, &A), CARACAL_UNSUPPORTED));
    CHECK(still_solves(s));
}

static void missing_arrays_are_refused(caracal_solver *s) {
    CHECK(refuses(s, caracal_csr(2, NULL, good_index, good_values)));
    CHECK(refuses(s, caracal_csr(2, good_start, NULL, good_values)));
    CHECK(refuses(s, caracal_csc(2, good_start, NULL, good_values)));
    CHECK(refuses(s, caracal_coo(2, 4, NULL, good_index, good_values)));
    CHECK(refuses(s, caracal_coo(2, 4, good_index, NULL, good_values)));
    CHECK(still_solves(s));
}

static void bad_offsets_and_indices_are_refused(caracal_solver *s) {
    CHECK(refuses(s, caracal_csr(2, (int[]){0, 3, 2}, good_index, good_values)));
    CHECK(refuses(s, caracal_csr(2, (int[]){0, 1000000, 4}, good_index, good_values)));
    CHECK(refuses(s, caracal_csr(2, (int[]){0, 2, -4}, good_index, good_values)));
    CHECK(refuses(s, caracal_csr(2, (int[]){-1, 2, 4}, good_index, good_values)));
    CHECK(refuses(s, caracal_csr(2, good_start, (int[]){0, 1, -1, 1}, good_values)));
    CHECK(refuses(s, caracal_csc(2, good_start, (int[]){0, 1, 0, 2}, good_values)));
    CHECK(refuses(s, caracal_coo(2, 4, (int[]){0, 0, 1, 77}, good_index, good_values)));
    CHECK(message_names(s, 77));
    caracal_matrix A = good_csr();
    A.base = 1;
    CHECK(refuses(s, A));
    A = good_csr();
    A.index_type = CARACAL_INT64;
    A.col = (int64_t[]){0, 1, 0, ((int64_t)1 << 32) + 1}; /* 1, if cut to 32 bits */
    CHECK(refuses(s, A));
    CHECK(still_solves(s));
}

static void both_triangles_are_refused_where_one_is_declared(caracal_solver *s) {
    caracal_matrix A = good_coo();
    A.symmetry = CARACAL_SYMMETRIC;
    CHECK(refuses(s, A));
    A.triangle = CARACAL_UPPER;
    CHECK(refuses(s, A));
}

int main(void) {
    RUN_ON_BACKENDS(formats_widths_and_bases);
    RUN_ON_BACKENDS(one_stored_triangle);
    RUN_ON_BACKENDS(a_diagonal_must_suit_the_symmetry);
    RUN_ON_BACKENDS(fields_out_of_range_are_refused);
    RUN_ON_BACKENDS(bad_sizes_are_refused);
    RUN_ON_BACKENDS(missing_arrays_are_refused);
    RUN_ON_BACKENDS(bad_offsets_and_indices_are_refused);
    RUN_ON_BACKENDS(both_triangles_are_refused_where_one_is_declared);
    return check_exit_code();
}
