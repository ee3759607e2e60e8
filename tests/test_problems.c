/* The generated problems, and the arithmetic by which the other tests judge the solver. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../tools/matrix_facts.h"
#include "../tools/problems.h"
#include "check.h"

typedef struct fingerprint {
    const char *name;
    int rows;
    int entries;
    uint32_t pattern;
    double weighted_sum; /* the last bits depend on the C library's pow */
} fingerprint;

static bool has_fingerprint(const matrix *a, const fingerprint *expected) {
    uint32_t pattern = 0;
    double sum = 0;
    for (int i = 0; i < a->rows; i++) {
        for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
            pattern = pattern * 31 + (uint32_t)(i + 7 * a->col[e]);
            sum += fabs(a->values[e]) * (1 + e % 11);
        }
    }
    return a->rows == expected->rows && a->cols == a->rows &&
           matrix_entries(a) == expected->entries && pattern == expected->pattern &&
           fabs(sum - expected->weighted_sum) <= 1e-12 * sum;
}

/* Published timings name these problems, so a name must keep its matrix. */
static void problems_never_change(void) {
    const fingerprint known[] = {
        {"cd2d-1", 1, 1, 0U, 0.001},
        {"cd2d-30", 900, 4380, 492133624U, 62823.7650841619},
        {"cd3d-12", 1728, 11232, 4040657752U, 171661.254764298},
        {"fem3d-6", 648, 36864, 1146696064U, 278745.504463522},
        {"cloud-3", 3000, 40488, 2694867722U, 679121.564100846},
        {"kkt-8", 1536, 8448, 4215690752U, 1951922.73178675},
        {"circuit-20", 20116, 68888, 94764154U, 345042.397141663},
        {"darcy-3", 540, 3294, 2430794342U, 19373},
        {"shift2d-30", 900, 4380, 492133624U, 37023},
        {"shift3d-12", 1728, 11232, 4040657752U, 77750},
        {"lower-2", 2000, 7973, 2773769266U, 65966.5261594969},
        {"upwind-20", 8000, 31100, 1686808244U, 199088.3},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        matrix a;
        failure why;
        if (!CHECK(problem_make(known[i].name, &a, &why) && has_fingerprint(&a, &known[i]))) {
            printf("  %s\n", known[i].name);
        }
        matrix_free(&a);
    }
}

static matrix_facts facts_of(const char *name) {
    matrix a;
    failure why;
    matrix_facts facts = {0};
    if (CHECK(problem_make(name, &a, &why))) {
        facts = matrix_facts_of(&a);
    }
    matrix_free(&a);
    return facts;
}

/* A solver that is given one triangle must be solving the same system. */
static void indefinite_problems_are_exactly_symmetric(void) {
    matrix_facts darcy = facts_of("darcy-5");
    CHECK(darcy.symmetric && darcy.stored_zeros == 0 && darcy.zero_diagonals == 6 * 5 * 5 * 5);
    CHECK(facts_of("shift2d-10").symmetric);
    CHECK(facts_of("shift3d-6").symmetric);
}

/* Strikes out the row's column, if it has exactly one left. */
static bool peel_row(const matrix *a, int row, bool *is_struck) {
    int left = 0;
    int last = 0;
    for (int e = a->row_start[row]; e < a->row_start[row + 1]; e++) {
        if (!is_struck[a->col[e]]) {
            last = a->col[e];
            left++;
        }
    }
    if (left == 1) {
        is_struck[last] = true;
    }
    return left == 1;
}

/* The unknowns that substitution alone cannot find, or -1. */
static int unknowns_past_substitution(const char *name) {
    matrix a;
    failure why;
    bool *is_struck = problem_make(name, &a, &why) ? calloc(a.rows, sizeof *is_struck) : NULL;
    int left = is_struck ? a.rows : -1;
    for (int before = left + 1; is_struck && left < before;) {
        before = left;
        for (int row = 0; row < a.rows; row++) {
            left -= peel_row(&a, row, is_struck);
        }
    }
    free(is_struck);
    matrix_free(&a);
    return left;
}

static void reducible_problems_are_reducible(void) {
    CHECK(unknowns_past_substitution("lower-2") == 0);
    /* The core starts at 7 on each axis, and holds up everything downstream. */
    CHECK(unknowns_past_substitution("upwind-16") == 9 * 9 * 9);
}

static bool makes(const char *family, const char *size, failure *why) {
    char name[64];
    snprintf(name, sizeof name, "%s-%s", family, size);
    matrix a;
    bool made = problem_make(name, &a, why);
    CHECK(problem_exists(name) && made == (a.rows > 0));
    matrix_free(&a);
    return made;
}

static void sizes_out_of_range_are_refused(void) {
    const char *sizes[] = {"0", "2000000", "4294967297", "99999999999999999999999"};
    const char *summary = NULL;
    failure why;
    int families = 0;
    for (; problem_family(families, &summary); families++) {
        const char *family = problem_family(families, &summary);
        CHECK(makes(family, "1", &why));
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
            CHECK(!makes(family, sizes[i], &why) && strstr(why.text, "must be from 1 to"));
        }
    }
    CHECK(families == 11);
}

static void other_names_are_not_problems(void) {
    const char *names[] = {"", "cd3d", "cd3d-", "cd3d--2", "cd3d-2.mtx", "./cd3d-2", "cd-2", "-2"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        matrix a;
        failure why;
        CHECK(!problem_exists(names[i]) && !problem_make(names[i], &a, &why));
    }
}

/* [[4, 1 + 2i], [2, 3]] out of order, with one entry in two parts. */
static matrix small_matrix(bool is_complex) {
    triplets t = {.is_complex = is_complex};
    triplets_add(&t, 1, 1, 3);
    triplets_add(&t, 0, 0, 1);
    triplets_add_complex(&t, 0, 1, 1, 2);
    triplets_add(&t, 1, 0, 2);
    triplets_add(&t, 0, 0, 3);
    matrix a;
    failure why;
    CHECK(triplets_to_matrix(&t, 2, 2, &a, &why));
    return a;
}

static void backward_error_of_real_systems(void) {
    matrix a = small_matrix(false);
    const double x[] = {1, 2};
    CHECK(matrix_entries(&a) == 4 && matrix_abs_sum(&a) == 10);
    CHECK(matrix_backward_error(&a, CARACAL_PLAIN, (double[]){6, 8}, x) == 0);
    CHECK(matrix_backward_error(&a, CARACAL_TRANSPOSE, (double[]){8, 7}, x) == 0);
    CHECK(matrix_backward_error(&a, CARACAL_PLAIN, (double[]){1, 10}, x) == 5.0 / (5 * 2 + 10));
    CHECK(matrix_backward_error(&a, CARACAL_TRANSPOSE, (double[]){4, 4}, x) == 4.0 / (6 * 2 + 4));
    CHECK(isnan(matrix_backward_error(&a, CARACAL_PLAIN, x, (double[]){NAN, 2})));
    CHECK(isnan(matrix_backward_error(&a, CARACAL_PLAIN, x, (double[]){1, INFINITY})));
    matrix_free(&a);
}

static void backward_error_of_complex_systems(void) {
    matrix a = small_matrix(true);
    const double x[] = {0, 1, 1, 0};
    const double b[3][4] = {{1, 6, 3, 2}, {2, 4, 1, 1}, {2, 4, 5, 1}};
    for (int op = CARACAL_PLAIN; op <= CARACAL_CONJUGATE_TRANSPOSE; op++) {
        CHECK(matrix_backward_error(&a, op, b[op], x) == 0);
        CHECK(matrix_backward_error(&a, op, b[(op + 1) % 3], x) > 0.1);
        double *known = matrix_known_rhs(&a, op);
        CHECK(known && matrix_backward_error(&a, op, known, (double[]){1, 0, 8.0 / 7, 0}) < 2e-16);
        free(known);
    }
    matrix_free(&a);
}

int main(void) {
    RUN(problems_never_change);
    RUN(indefinite_problems_are_exactly_symmetric);
    RUN(reducible_problems_are_reducible);
    RUN(sizes_out_of_range_are_refused);
    RUN(other_names_are_not_problems);
    RUN(backward_error_of_real_systems);
    RUN(backward_error_of_complex_systems);
    return check_exit_code();
}
