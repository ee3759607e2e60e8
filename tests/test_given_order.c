/* The caller's own order of elimination. */
#include <stdlib.h>
#include <string.h>

#include "backends.h"

static bool has_result(const caracal_solver *s, const char *name, const char *part) {
    return strstr(caracal_get_text(s, name), part) != NULL;
}

static bool analyzes(caracal_solver *s, const caracal_matrix *A, const void *order) {
    return is_status(s, caracal_analyze_in_order(s, A, order), CARACAL_OK) &&
           has_result(s, "ordering", "given");
}

static bool refuses(caracal_solver *s, const caracal_matrix *A, const void *order) {
    return is_status(s, caracal_analyze_in_order(s, A, order), CARACAL_INVALID_INPUT);
}

/* An arrow with its hub in column 0: no fill if that comes last, and all if it comes first. */
static const int arrow_start[] = {0, 4, 6, 8, 10};
static const int arrow_col[] = {0, 1, 2, 3, 0, 1, 0, 2, 0, 3};
static const double arrow_values[] = {9, 2, 2, 2, 1, 9, 1, 9, 1, 9};

static void the_order_lists_columns_and_not_their_places(caracal_solver *s) {
    caracal_matrix A = caracal_csr(4, arrow_start, arrow_col, arrow_values);
    CHECK(analyzes(s, &A, (int[]){1, 2, 3, 0}) && caracal_get_int(s, "lu_entries") == 10);
    CHECK(analyzes(s, &A, (int[]){3, 0, 1, 2}) && caracal_get_int(s, "lu_entries") == 12);
    CHECK(analyzes(s, &A, (int[]){0, 1, 2, 3}) && caracal_get_int(s, "lu_entries") == 16);
    CHECK(caracal_analyze(s, &A) == CARACAL_OK && caracal_get_int(s, "lu_entries") == 10);
    CHECK(!has_result(s, "ordering", "given"));
}

static void the_order_has_the_base_and_index_type_of_the_matrix(caracal_solver *s) {
    caracal_matrix A = caracal_csr(4, (int[]){1, 5, 7, 9, 11}, NULL, arrow_values);
    A.col = (int64_t[]){1, 2, 3, 4, 1, 2, 1, 3, 1, 4};
    A.index_type = CARACAL_INT64;
    A.base = 1;
    CHECK(analyzes(s, &A, (int64_t[]){2, 3, 4, 1}) && caracal_get_int(s, "lu_entries") == 10);
    CHECK(refuses(s, &A, (int64_t[]){1, 2, 3, 0}) && message_names(s, 0));
    CHECK(refuses(s, &A, (int64_t[]){2, 3, 4, 4294967297}) && message_names(s, 4294967297));
}

static void what_is_no_permutation_is_refused(caracal_solver *s) {
    caracal_matrix A = caracal_csr(4, arrow_start, arrow_col, arrow_values);
    CHECK(refuses(s, &A, NULL));
    CHECK(refuses(s, &A, (int[]){0, 1, 7, 3}) && message_names(s, 7));
    CHECK(refuses(s, &A, (int[]){0, -1, 2, 3}));
    CHECK(refuses(s, &A, (int[]){3, 1, 3, 0}) && caracal_get_int(s, "failed_index") == 3);
    CHECK(is_status(s, caracal_factor(s, arrow_values), CARACAL_OUT_OF_ORDER));
    CHECK(analyzes(s, &A, (int[]){3, 1, 2, 0}));
}

/* Without values, the matching and a second plan come after the caller's array is gone. */
static void the_order_outlasts_a_late_matching(caracal_solver *s) {
    uint64_t seed = 1;
    matrix a = random_matrix(&seed, 200, 3, DIAGONAL_SHUFFLED, false);
    caracal_matrix A = matrix_view(&a);
    int *order = random_permutation(&seed, a.rows);
    CHECK(analyzes(s, &A, order) && has_result(s, "matching", "on"));
    int64_t lu_entries = caracal_get_int(s, "lu_entries");
    A.values = NULL;
    CHECK(analyzes(s, &A, order));
    memset(order, 0, (size_t)a.rows * sizeof *order);
    CHECK(is_status(s, refactor(s, &a), CARACAL_OK));
    CHECK(has_result(s, "ordering", "given") && caracal_get_int(s, "lu_entries") == lu_entries);
    CHECK(solves(s, &a, CARACAL_PLAIN) && solves(s, &a, CARACAL_TRANSPOSE));
    free(order);
    matrix_free(&a);
}

/* The diagonal, and a cycle through all the columns. */
static matrix two_diagonals(int n, double on_diagonal, double elsewhere) {
    matrix a = {.rows = n, .cols = n};
    a.row_start = zeroed((size_t)n + 1, sizeof *a.row_start);
    a.col = zeroed(2 * (size_t)n, sizeof *a.col);
    a.values = zeroed(2 * (size_t)n, sizeof *a.values);
    for (int i = 0, p = 0; i < n; i++, p += 2) {
        a.col[p] = i;
        a.values[p] = on_diagonal;
        a.col[p + 1] = (i + 1) % n;
        a.values[p + 1] = elsewhere;
        a.row_start[i + 1] = p + 2;
    }
    return a;
}

static void the_order_outlasts_the_ladders_new_plan(caracal_solver *s) {
    enum { N = 20000 };
    uint64_t seed = 2;
    matrix before = two_diagonals(N, 4, 1);
    matrix after = two_diagonals(N, 0, 1);
    caracal_matrix A = matrix_view(&before);
    int *order = random_permutation(&seed, N);
    CHECK(analyzes(s, &A, order) && has_result(s, "matching", "off"));
    free(order);
    CHECK(is_status(s, refactor(s, &after), CARACAL_OK) && solves(s, &after, CARACAL_PLAIN));
    CHECK(strstr(caracal_get_text(s, "ladder_steps"), "replan") &&
          has_result(s, "ordering", "given"));
    matrix_free(&before);
    matrix_free(&after);
}

int main(void) {
    RUN_ON_BACKENDS(the_order_lists_columns_and_not_their_places);
    RUN_ON_BACKENDS(the_order_has_the_base_and_index_type_of_the_matrix);
    RUN_ON_BACKENDS(what_is_no_permutation_is_refused);
    RUN_ON_BACKENDS(the_order_outlasts_a_late_matching);
    RUN_ON_BACKENDS(the_order_outlasts_the_ladders_new_plan);
    return check_exit_code();
}
