/* Seeded systems whose exact solutions are known, which count both kinds of lie: a wrong x that is
 * ok, and a good one that is refused. CARACAL_SLOW_TESTS runs twenty times as many.
 *
 * Each starts as G y = c in small whole numbers. Scaling its rows and columns by powers of two
 * rounds nothing, in any type. */
#include "verdict_cases.h"

/* Up to the second size, the factorization itself may report a zero pivot. */
enum { MOST_ROWS = 80, MOST_ROWS_OF_A_MISTAKE = 32 };

typedef enum kind { REGULAR, SINGULAR_WITH_SOLUTIONS, WITHOUT_SOLUTIONS, KINDS } kind;

typedef struct trial {
    kind kind;
    form form;
    matrix m;
    int floating; /* the unknowns below this may all shift by one constant of y */
    double y[MOST_ROWS];
    double b[MOST_ROWS];
    double col_scale[MOST_ROWS];
} trial;

static int signed_below(uint64_t *seed, int bound) {
    return (1 + random_below(seed, bound)) * (random_below(seed, 2) ? 1 : -1);
}

/* A connected network on the first nodes, and after it rows that have one dominant entry each. */
static matrix whole_matrix(uint64_t *seed, int n, int floating, double contrast) {
    triplets t = {0};
    for (int i = 1; i < floating; i++) {
        add_conductance(&t, i, random_below(seed, i), round(drawn_size(seed, contrast)));
        if (i % 3 == 0) {
            add_conductance(&t, i, random_below(seed, i), 1);
        }
    }
    int regular = n - floating;
    int *dominant = random_permutation(seed, regular);
    for (int i = 0; i < regular; i++) {
        triplets_add(&t, floating + i, floating + dominant[i], 16 * signed_below(seed, 2));
        for (int k = 0; k < 3; k++) {
            triplets_add(&t, floating + i, floating + random_below(seed, regular),
                         signed_below(seed, 3));
        }
    }
    free(dominant);
    return built_from(&t, n);
}

static double drawn_scale(uint64_t *seed, int most_exponent) {
    return ldexp(1, random_below(seed, 2 * most_exponent + 1) - most_exponent);
}

/* The regular part's solution may dwarf the floating part's. Some of y is zero. */
static trial draw_trial(uint64_t *seed, int index) {
    trial t = {.kind = (kind)random_below(seed, KINDS), .form = form_number(index)};
    int n = 4 + random_below(seed, random_below(seed, 2) ? 10 : MOST_ROWS - 3);
    if (t.kind == SINGULAR_WITH_SOLUTIONS && n <= MOST_ROWS_OF_A_MISTAKE) {
        n += MOST_ROWS_OF_A_MISTAKE;
    }
    int spread = (is_single(t.form) ? 7 : 30) * random_below(seed, 4);
    double dwarfing = t.kind == REGULAR ? 1 : drawn_scale(seed, 1 + spread) * 1024;
    t.floating = t.kind == REGULAR ? 0 : 2 + random_below(seed, n - 2);
    double contrast = t.kind == WITHOUT_SOLUTIONS ? 4 : 1;
    t.m = whole_matrix(seed, n, t.floating, contrast * (is_single(t.form) ? 1 : 3));
    for (int j = 0; j < n; j++) {
        t.y[j] = (j == 0 || random_below(seed, 4) ? signed_below(seed, 8) : 0);
        t.y[j] *= j < t.floating ? t.kind == SINGULAR_WITH_SOLUTIONS : dwarfing;
        t.col_scale[j] = drawn_scale(seed, spread);
    }
    for (int i = 0; i < n; i++) {
        double row_scale = drawn_scale(seed, spread);
        t.b[i] = t.kind == WITHOUT_SOLUTIONS && i == 1 ? row_scale : 0;
        for (int e = t.m.row_start[i]; e < t.m.row_start[i + 1]; e++) {
            t.b[i] += row_scale * t.m.values[e] * t.y[t.m.col[e]];
            t.m.values[e] *= row_scale * t.col_scale[t.m.col[e]];
        }
    }
    return t;
}

/* Analyzes and factors unrelated values of the same pattern, whatever comes of that. */
static void give_history(caracal_solver *s, const trial *t, uint64_t *seed) {
    matrix earlier = t->m;
    double decades = is_single(t->form) ? 8 : 24;
    earlier.values = zeroed(matrix_entries(&earlier), sizeof(double));
    for (int e = 0; e < matrix_entries(&earlier); e++) {
        earlier.values[e] = signed_below(seed, 1) * drawn_size(seed, decades);
    }
    factor_as(s, t->form, &earlier, true);
    free(earlier.values);
}

/* Whether each part of x is right in the units of y, and the floating one of moderate size. */
static bool is_right(const trial *t, double *x) {
    int n = t->m.rows;
    double limit = (is_single(t->form) ? 100 : 1e5) * type_tolerance(t->form.type);
    for (int j = 0; j < n; j++) {
        x[j] *= t->col_scale[j];
    }
    double shift = t->floating ? x[0] - t->y[0] : 0;
    for (int j = 0; j < t->floating; j++) {
        x[j] -= shift;
    }
    const double *y = t->y + t->floating;
    /* The rounding of a moderate x may leave 1e-9 of b in doubles. Floats stay well below their
     * share of 1e-2. */
    double most_shift = is_single(t->form) ? 1e4 : 1e-9 / DBL_EPSILON;
    return fabs(shift) <= most_shift &&
           (!t->floating || error_of(x, t->y, t->floating) <= 100 * limit) &&
           (largest_of(y, n - t->floating) == 0 ||
            error_of(x + t->floating, y, n - t->floating) <= limit);
}

static void count_lies(caracal_solver *s, bool is_asynchronous) {
    int trials = (on_gpu() ? 150 : 1500) * (getenv("CARACAL_SLOW_TESTS") ? 20 : 1);
    int wrong_but_ok = 0;
    int refused = 0;
    int solved = 0;
    caracal_set(s, "asynchronous", is_asynchronous ? "on" : "off");
    for (int index = 0; index < trials; index++) {
        uint64_t seed = (index + 1) * 0x9E3779B97F4A7C15U;
        trial t = draw_trial(&seed, index);
        double x[MOST_ROWS] = {0};
        bool has_history = random_below(&seed, 2);
        if (has_history) {
            give_history(s, &t, &seed);
        }
        caracal_status status = factor_as(s, t.form, &t.m, !has_history);
        status = status < 0 ? status : solve_as(s, t.form, t.m.rows, t.b, x);
        bool is_wrong = status == CARACAL_OK && (t.kind == WITHOUT_SOLUTIONS || !is_right(&t, x));
        /* Asynchronous calls cannot climb, so they may leave a doubt to a blocking one. */
        bool is_refused = status != CARACAL_OK && t.kind != WITHOUT_SOLUTIONS && !is_asynchronous;
        if (is_wrong || is_refused) {
            printf("  trial %d: kind %d, %d rows, %d floating, type %d, history %d: %s after %s\n",
                   index, t.kind, t.m.rows, t.floating, t.form.type, has_history,
                   caracal_status_name(status), caracal_get_text(s, "ladder_steps"));
        }
        wrong_but_ok += is_wrong;
        refused += is_refused;
        solved += status == CARACAL_OK;
        matrix_free(&t.m);
    }
    printf("  %d systems, %d solved: %d wrong but ok, %d refused\n", trials, solved, wrong_but_ok,
           refused);
    CHECK(wrong_but_ok == 0 && refused == 0 && solved > trials / 10);
}

static void no_blocking_status_lies(caracal_solver *s) {
    count_lies(s, false);
}

static void no_asynchronous_ok_lies(caracal_solver *s) {
    count_lies(s, true);
}

int main(void) {
    RUN_ON_BACKENDS(no_blocking_status_lies);
    RUN_ON_BACKENDS(no_asynchronous_ok_lies);
    return check_exit_code();
}
