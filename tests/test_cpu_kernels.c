/* The CPU executor on every instruction set that this processor runs, and on any threads. */
#include "../src/cpu/context.h"
#include "../src/calls/solver.h"
#include "check.h"
#include "systems.h"

enum { COLUMNS = 2 * CRL_FEW + 1 };

/* A system of one value type, with room for its solutions. */
typedef struct typed_system {
    matrix a; /* in double precision, with the values that the type can hold */
    int type;
    void *values;
    double *exact_b;
    void *b; /* COLUMNS copies */
    void *x;
    size_t column_bytes;
} typed_system;

/* Rounds the numbers to the type's precision, and stores them in it. */
static void narrow(int type, double *numbers, size_t count, void *to) {
    for (size_t i = 0; i < count; i++) {
        set_real_at(type, to, i, numbers[i]);
        numbers[i] = real_at(type, to, i);
    }
}

/* Takes over `t`, which is n x n. */
static typed_system system_of(triplets *t, int n, int type) {
    typed_system s = {.a = built_from(t, n), .type = type, .column_bytes = n * type_bytes(type)};
    s.values = zeroed(matrix_entries(&s.a), type_bytes(type));
    s.exact_b = matrix_known_rhs(&s.a, CARACAL_PLAIN);
    s.b = zeroed(COLUMNS, s.column_bytes);
    s.x = zeroed(COLUMNS, s.column_bytes);
    narrow(type, s.a.values, matrix_entries(&s.a) * matrix_width(&s.a), s.values);
    for (int c = 0; c < COLUMNS; c++) {
        narrow(type, s.exact_b, n * matrix_width(&s.a), (char *)s.b + c * s.column_bytes);
    }
    return s;
}

static void system_free(typed_system *s) {
    matrix_free(&s->a);
    free(s->values);
    free(s->exact_b);
    free(s->b);
    free(s->x);
}

/* Two dense blocks of `pivots` rows, joined by a dense border, so that a front has that shape. The
 * large entries of each pair of rows lie off the diagonal, so that the rows must be exchanged. */
static typed_system bordered_system(int pivots, int border, int type) {
    int n = 2 * pivots + border;
    uint64_t seed = n;
    triplets t = {.is_complex = crl_is_complex(type)};
    for (int i = 0; i < n; i++) {
        int first = i < 2 * pivots ? i / pivots * pivots : 2 * pivots;
        int partner = i < 2 * pivots && ((i - first) ^ 1) < pivots ? first + ((i - first) ^ 1) : i;
        for (int j = 0; j < n; j++) {
            if (i >= 2 * pivots || j >= 2 * pivots || i / pivots == j / pivots) {
                double re = random_value(&seed) / 2 + (j == partner ? 8 + n : 0);
                triplets_add_complex(&t, i, j, re, random_value(&seed) / 2);
            }
        }
    }
    return system_of(&t, n, type);
}

static typed_system generated_system(const char *name, int type) {
    matrix a = generated(name);
    int n = a.rows;
    triplets t = {.is_complex = crl_is_complex(type)};
    for (int i = 0; i < n; i++) {
        for (int p = a.row_start[i]; p < a.row_start[i + 1]; p++) {
            triplets_add_complex(&t, i, a.col[p], a.values[p], a.col[p] == i ? 0.1 : 0);
        }
    }
    matrix_free(&a);
    return system_of(&t, n, type);
}

/* Without refinement, which would hide a fault in the factors. */
static caracal_solver *factored(const typed_system *s, int ordering, int threads, int isa) {
    caracal_options options = {.backend = CARACAL_BACKEND_CPU,
                               .ordering = ordering,
                               .matching = CARACAL_OFF,
                               .threads = threads,
                               .check = CARACAL_OFF};
    caracal_solver *solver = caracal_create(&options);
    caracal_matrix view = matrix_view(&s->a);
    view.type = s->type;
    view.values = s->values;
    caracal_dense values = caracal_columns(s->type, matrix_entries(&s->a), 1, s->values);
    if (CHECK(caracal_analyze(solver, &view) == CARACAL_OK)) {
        ((crl_cpu *)solver->context.executor_state)->isa = isa;
        CHECK(caracal_factor_view(solver, &values) == CARACAL_OK);
    }
    return solver;
}

/* Solves for some columns, and judges the last. */
static bool solves_columns(caracal_solver *solver, typed_system *s, int columns) {
    caracal_dense b = caracal_columns(s->type, s->a.rows, columns, s->b);
    caracal_dense x = caracal_columns(s->type, s->a.rows, columns, s->x);
    bool ok = caracal_solve_view(solver, CARACAL_PLAIN, &b, &x) == CARACAL_OK;
    size_t reals = s->a.rows * matrix_width(&s->a);
    double *last = zeroed(reals, sizeof *last);
    for (size_t i = 0; i < reals; i++) {
        last[i] = real_at(s->type, s->x, (columns - 1) * reals + i);
    }
    ok &=
        matrix_backward_error(&s->a, CARACAL_PLAIN, s->exact_b, last) <= 50 * crl_epsilon(s->type);
    free(last);
    return ok;
}

/* One column, and vectors of each width. Only dense factors take that of 16. */
static bool solves_at_every_width(caracal_solver *solver, typed_system *s) {
    bool holds = solves_columns(solver, s, 1) && solves_columns(solver, s, CRL_FEW - 1) &&
                 solves_columns(solver, s, COLUMNS) && solves_columns(solver, s, CRL_FEW + 1);
    solver->context.device.solves_between = 0; /* so that any factors take the wide vectors */
    return holds && solves_columns(solver, s, COLUMNS);
}

static void check_shape(int pivots, int border, int type) {
    typed_system s = bordered_system(pivots, border, type);
    for (int isa = 0; isa <= crl_best_isa(); isa++) {
        caracal_solver *solver = factored(&s, CARACAL_ORDERING_NATURAL, 1, isa);
        if (!CHECK(solves_at_every_width(solver, &s))) {
            printf("  %d pivots, border %d, type %d, instructions %d\n", pivots, border, type, isa);
        }
        caracal_destroy(solver);
    }
    system_free(&s);
}

/* The shapes straddle the sizes of vectors, blocks, small fronts, slices, pieces and panels. The
 * last has two block columns, so it reaches the BLAS. */
static void every_kernel_factors_every_shape(void) {
    static const int shapes[][2] = {{1, 1},    {2, 7},     {6, 3},    {16, 16}, {17, 16},
                                    {30, 1},   {32, 33},   {3, 125},  {32, 96}, {34, 5},
                                    {10, 119}, {130, 259}, {40, 515}, {530, 60}};
    for (int type = CARACAL_DOUBLE; type <= CARACAL_COMPLEX_FLOAT; type++) {
        for (int i = 0; i < CRL_COUNT_OF(shapes); i++) {
            check_shape(shapes[i][0], shapes[i][1], type);
        }
    }
}

/* Three blocks around a border, whose pivots serve in their order. Some are negative. */
static typed_system dominant_system(int pivots, int border, int type, int symmetry) {
    int n = 3 * pivots + border;
    uint64_t seed = n;
    triplets t = {.is_complex = crl_is_complex(type)};
    for (int i = 0; i < n; i++) {
        double sign = i % 3 == 1 ? -1 : 1;
        triplets_add_complex(&t, i, i, sign * n, symmetry == CARACAL_HERMITIAN ? 0 : sign);
        for (int j = i < 3 * pivots ? i / pivots * pivots : 0; j < i; j++) {
            double re = random_value(&seed) / 2;
            double im = random_value(&seed) / 2;
            triplets_add_complex(&t, i, j, re, im);
            triplets_add_complex(&t, j, i, symmetry == CARACAL_GENERAL ? re / 3 : re,
                                 symmetry == CARACAL_HERMITIAN ? -im : im);
        }
    }
    return system_of(&t, n, type);
}

static void check_tiny_shape(int pivots, int border, int type, int symmetry) {
    typed_system s = dominant_system(pivots, border, type, symmetry);
    for (int isa = 0; isa <= crl_best_isa(); isa++) {
        caracal_solver *solver = factored(&s, CARACAL_ORDERING_NATURAL, 1, isa);
        if (!CHECK(solves_at_every_width(solver, &s))) {
            printf("  %d pivots, border %d, type %d, symmetry %d, instructions %d\n", pivots,
                   border, type, symmetry, isa);
        }
        caracal_destroy(solver);
    }
    system_free(&s);
}

/* Each number of pivots has code of its own, and so has each number of vectors in a column. */
static void every_tiny_front_is_factored_and_swept(void) {
    static const int symmetries[] = {CARACAL_GENERAL, CARACAL_SYMMETRIC, CARACAL_HERMITIAN};
    static const int borders[] = {0, 1, 2, 3, 4, 7, 8, 14, 17, 23, 31};
    for (int pivots = 1; pivots <= CRL_BLOCK; pivots += pivots <= CRL_TINY_PIVOTS + 1 ? 1 : 7) {
        for (int b = 0; b < CRL_COUNT_OF(borders); b++) {
            for (int i = 0; i < CRL_COUNT_OF(symmetries); i++) {
                check_tiny_shape(pivots, borders[b], CARACAL_DOUBLE, symmetries[i]);
                check_tiny_shape(pivots, borders[b], CARACAL_COMPLEX_DOUBLE, symmetries[i]);
            }
        }
    }
}

static caracal_status factor_again(caracal_solver *solver, const typed_system *s) {
    caracal_dense values = caracal_columns(s->type, matrix_entries(&s->a), 1, s->values);
    return caracal_factor_view(solver, &values);
}

/* Staging starts from the row scales of the last values. */
static void earlier_values_do_not_change_the_bits(void) {
    typed_system s = generated_system("cd2d-12", CARACAL_DOUBLE);
    caracal_solver *solver = factored(&s, CARACAL_ORDERING_AMD, 1, crl_best_isa());
    double *values = s.values;
    double *expected = zeroed(1, s.column_bytes);
    CHECK(solves_columns(solver, &s, 1));
    memcpy(expected, s.x, s.column_bytes);
    for (int sign = 1; sign >= -1; sign -= 2) {
        for (int i = 0; i < s.a.rows; i++) {
            for (int p = s.a.row_start[i]; p < s.a.row_start[i + 1]; p++) {
                values[p] = ldexp(values[p], sign * (i % 7 - 3) * 100);
            }
        }
        CHECK(factor_again(solver, &s) == CARACAL_OK);
    }
    CHECK(solves_columns(solver, &s, 1));
    CHECK(memcmp(expected, s.x, s.column_bytes) == 0);
    free(expected);
    caracal_destroy(solver);
    system_free(&s);
}

/* Each real number of a small matrix changes its sign in turn, or becomes 1 if it is zero. */
static void any_loss_of_symmetry_is_seen(void) {
    static const int cases[][2] = {{CARACAL_DOUBLE, CARACAL_HERMITIAN},
                                   {CARACAL_COMPLEX_DOUBLE, CARACAL_HERMITIAN},
                                   {CARACAL_COMPLEX_DOUBLE, CARACAL_SYMMETRIC}};
    for (int c = 0; c < CRL_COUNT_OF(cases); c++) {
        typed_system s = dominant_system(2, 2, cases[c][0], cases[c][1]);
        int width = (int)matrix_width(&s.a);
        double *values = s.values;
        for (int i = 0; i < s.a.rows; i++) {
            for (int k = s.a.row_start[i] * width; k < s.a.row_start[i + 1] * width; k++) {
                caracal_solver *solver = factored(&s, CARACAL_ORDERING_AMD, 1, crl_best_isa());
                CHECK(solver->factors.plan.symmetry == cases[c][1]);
                int keeps_symmetry = s.a.col[k / width] == i && values[k] != 0;
                values[k] = values[k] == 0 ? 1 : -values[k];
                CHECK(factor_again(solver, &s) == CARACAL_OK);
                CHECK((solver->factors.plan.symmetry == cases[c][1]) == keeps_symmetry);
                values[k] = s.a.values[k];
                caracal_destroy(solver);
            }
        }
        system_free(&s);
    }
}

static void norms_by_bits_are_the_usual_ones(void) {
    const double sizes[] = {0, DBL_MIN / 4, DBL_MIN, 0.3, 1, DBL_MAX, INFINITY, NAN, -NAN};
    for (int i = 0; i < CRL_COUNT_OF(sizes); i++) {
        for (int j = 0; j < CRL_COUNT_OF(sizes); j++) {
            uint64_t largest = 0;
            crl_raise_bits(&largest, sizes[i]);
            crl_raise_bits(&largest, sizes[j]);
            double expected = isnan(sizes[i]) ? NAN : crl_larger_error(sizes[i], sizes[j]);
            double found = crl_number_of_bits(largest);
            CHECK(isnan(expected) ? isnan(found) : found == expected);
            double least =
                crl_lesser_load(1, crl_lesser_load(CRL_FEW, HUGE_VAL, sizes[i]), sizes[j]);
            CHECK(crl_inverse_load(least) ==
                  fmax(crl_inverse_load(sizes[i]), crl_inverse_load(sizes[j])));
        }
    }
}

/* Mostly near 1, but also zero, subnormal, huge or not finite. */
static double any_size(uint64_t *seed) {
    const double odd[] = {0, 0, DBL_MIN / 64, DBL_MIN, 1e-200, 1e200, DBL_MAX, INFINITY, NAN};
    int kind = (int)(fabs(random_value(seed)) * 6 * CRL_COUNT_OF(odd));
    return kind < CRL_COUNT_OF(odd) ? odd[kind] : pow(10, 12 * random_value(seed));
}

static void the_sieve_passes_no_row_that_matters(void) {
    static crl_report report;
    crl_resident resident = {.values.report = &report};
    crl_pass pass = {.row_tolerance = 1e-14, .type = CARACAL_DOUBLE};
    crl_patch_job job = {.resident = &resident, .pass = &pass};
    crl_patch patch = {CRL_ONE_ENTRY, 0, 1, 0, 1};
    uint64_t seed = 1;
    int passed = 0;
    int missed = 0;
    for (int i = 0; i < 300000; i++) {
        int doubt = i / 2 % (CRL_ROW_UNMET + 1);
        job.norm.bits[CRL_NORM_DOUBT - CRL_NORM_A][0] = 0;
        crl_raise_bits(&job.norm.bits[CRL_NORM_DOUBT - CRL_NORM_A][0], doubt);
        for (int norm = 0; norm < CRL_NORM_A; norm++) {
            report.norm[norm][0] = any_size(&seed);
        }
        crl_row row = {0, 0, any_size(&seed), 1, pow(10, 20 * random_value(&seed))};
        row.terms = row.load + any_size(&seed);
        row.residual = row.terms * 1e-15 * any_size(&seed);
        /* After the first row without a load, others like it are let through. */
        job.has_judged_unloaded[0] = doubt != CRL_ROW_CLEAR;
        crl_sieve sieve = crl_sieve_for(&job, patch);
        if (crl_passes_sieve(&sieve, i % 2 ? 1 : CRL_FEW, 0, &row, pass.type)) {
            crl_row_verdict verdict = crl_judge_row(&report, &pass, 0, &row);
            missed += verdict.doubt > doubt || verdict.componentwise != 0;
            passed++;
        }
    }
    CHECK(missed == 0);
    CHECK(passed > 10000);
}

static void anchored_sums_have_twice_the_precision(void) {
    uint64_t seed = 1;
    for (int count = 1; count <= 200; count++) {
        double a[200];
        double b[200];
        crl_line_product expected = {{0, 0}, {0, 0}, 0};
        for (int i = 0; i < count; i++) {
            a[i] = random_value(&seed) * pow(10, 8 * random_value(&seed));
            b[i] = random_value(&seed);
            crl_add_twofold_term(&expected, crl_number_of(a[i], 0), crl_number_of(b[i], 0));
        }
        crl_anchored_sums sum;
        crl_anchor_sum(&sum, 0, expected.terms);
        for (int i = 0; i < count; i++) {
            crl_add_anchored(&sum, 0, a[i], b[i]);
        }
        double rest = crl_less_anchored(expected.re.high, &sum, 0);
        CHECK(fabs(rest + expected.re.low) <=
              8 * count * DBL_EPSILON * DBL_EPSILON * expected.terms);
    }
}

static void last_digits_are_found(void) {
    for (int exponent = -1000; exponent <= 960; exponent += 7) {
        for (int digits = 0; digits < DBL_MANT_DIG; digits++) {
            double odd = digits == 0 ? 1 : ldexp(1, digits) + 1;
            CHECK(crl_inverse_of_last_digit(ldexp(-odd, exponent)) == ldexp(1, -exponent));
        }
    }
    CHECK(crl_inverse_of_last_digit(0) == 0);
}

/* One thread visits only the rows near those whose scales change, and several visit all. */
static void threads_do_not_change_rebalanced_scales(void) {
    typed_system s = generated_system("shift2d-90", CARACAL_DOUBLE);
    caracal_solver *alone = factored(&s, CARACAL_ORDERING_AMD, 1, crl_best_isa());
    caracal_solver *together = factored(&s, CARACAL_ORDERING_AMD, 3, crl_best_isa());
    double *values = s.values;
    for (int i = 0; i < s.a.rows; i++) {
        for (int p = s.a.row_start[i]; p < s.a.row_start[i + 1]; p++) {
            values[p] = ldexp(values[p], 40 * ((i % 97 == 0) + (s.a.col[p] % 97 == 0)));
        }
    }
    alone->context.executor->stage(alone->context.executor_state, values);
    together->context.executor->stage(together->context.executor_state, values);
    const crl_resident *one = &alone->factors.shard.resident;
    const crl_resident *other = &together->factors.shard.resident;
    size_t scaled_bytes = one->structure.scaled_entries * sizeof(double);
    CHECK(memcmp(one->values.scale[CRL_L], one->values.given_scale, s.column_bytes) != 0);
    for (int side = 0; side < CRL_SIDES; side++) {
        CHECK(memcmp(one->values.scale[side], other->values.scale[side], s.column_bytes) == 0);
    }
    CHECK(memcmp(one->values.scaled, other->values.scaled, scaled_bytes) == 0);
    caracal_destroy(alone);
    caracal_destroy(together);
    system_free(&s);
}

static void threads_do_not_change_the_bits(void) {
    for (int type = CARACAL_DOUBLE; type <= CARACAL_COMPLEX_FLOAT; type++) {
        typed_system s = generated_system("cd3d-22", type);
        caracal_solver *alone = factored(&s, CARACAL_ORDERING_ND, 1, crl_best_isa());
        caracal_solver *together = factored(&s, CARACAL_ORDERING_ND, 3, crl_best_isa());
        void *expected = zeroed(COLUMNS, s.column_bytes);
        for (int columns = 1; columns <= COLUMNS; columns += 2) {
            CHECK(solves_columns(alone, &s, columns));
            memcpy(expected, s.x, columns * s.column_bytes);
            CHECK(solves_columns(together, &s, columns));
            CHECK(memcmp(expected, s.x, columns * s.column_bytes) == 0);
        }
        free(expected);
        caracal_destroy(alone);
        caracal_destroy(together);
        system_free(&s);
    }
}

static void quick_row_scales_are_the_usual_ones(void) {
    for (int exponent = DBL_MIN_EXP - DBL_MANT_DIG - 1; exponent <= DBL_MAX_EXP; exponent++) {
        double power = ldexp(1, exponent);
        double below = nextafter(power, 0);
        CHECK(crl_quick_row_scale(power) == crl_row_scale(power));
        CHECK(crl_quick_row_scale(below) == crl_row_scale(below));
    }
    CHECK(crl_quick_row_scale(NAN) == crl_row_scale(NAN));
}

int main(void) {
    RUN(every_kernel_factors_every_shape);
    RUN(every_tiny_front_is_factored_and_swept);
    RUN(earlier_values_do_not_change_the_bits);
    RUN(any_loss_of_symmetry_is_seen);
    RUN(norms_by_bits_are_the_usual_ones);
    RUN(the_sieve_passes_no_row_that_matters);
    RUN(anchored_sums_have_twice_the_precision);
    RUN(last_digits_are_found);
    RUN(threads_do_not_change_rebalanced_scales);
    RUN(threads_do_not_change_the_bits);
    RUN(quick_row_scales_are_the_usual_ones);
    return check_exit_code();
}
