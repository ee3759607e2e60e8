/* The CPU's shortcuts through an examination, beside the plain ways that they replace. */
#include "../src/calls/solver.h"
#include "../src/cpu/context.h"
#include "check.h"
#include "systems.h"

static crl_cpu *cpu_of(caracal_solver *s) {
    return (crl_cpu *)s->context.executor_state;
}

static crl_report *report_of(caracal_solver *s) {
    return s->factors.shard.resident.values.report;
}

static caracal_solver *analyzed(const matrix *a, int threads) {
    caracal_options options = {.backend = CARACAL_BACKEND_CPU, .threads = threads};
    caracal_solver *s = caracal_create(&options);
    caracal_matrix view = matrix_view(a);
    CHECK(is_status(s, caracal_analyze(s, &view), CARACAL_OK));
    return s;
}

static bool can_pair(void) {
    return crl_best_isa() >= CRL_ISA_AVX2;
}

/* Factors, and solves for a lone load, which asks for the screen or the probe. */
static void take_step(caracal_solver *s, const matrix *a, int op, double *x) {
    caracal_dense in_place = caracal_columns(CARACAL_DOUBLE, a->rows, 1, x);
    memset(x, 0, a->rows * sizeof *x);
    x[a->rows / 2] = 1;
    CHECK(is_status(s, refactor(s, a), CARACAL_OK));
    CHECK(is_status(s, caracal_solve_view(s, op, &in_place, &in_place), CARACAL_OK));
}

static void check_pairing(const char *problem, int op, int threads) {
    matrix a = generated(problem);
    caracal_solver *paired = analyzed(&a, threads);
    caracal_solver *plain = analyzed(&a, threads);
    double *x = zeroed(a.rows, sizeof *x);
    double *expected = zeroed(a.rows, sizeof *x);
    int side = op == CARACAL_PLAIN ? CRL_L : CRL_U;
    for (int step = 0; step < 3; step++) {
        cpu_of(plain)->pairing.v.width = 0;
        take_step(paired, &a, op, x);
        take_step(plain, &a, op, expected);
        CHECK(memcmp(x, expected, a.rows * sizeof *x) == 0);
        CHECK(report_of(paired)->probe[side].size > 0);
        CHECK(report_of(paired)->probe[side].size == report_of(plain)->probe[side].size);
        for (int p = 0; p < matrix_entries(&a); p++) {
            a.values[p] *= 1.25;
        }
    }
    CHECK(cpu_of(paired)->pairing.state == (can_pair() ? CRL_PAIRED : CRL_UNPAIRED));
    CHECK(cpu_of(plain)->pairing.state == CRL_UNPAIRED);
    free(x);
    free(expected);
    caracal_destroy(paired);
    caracal_destroy(plain);
    matrix_free(&a);
}

/* These have tiny and large fronts, symmetric factors, small blocks, and work for threads. */
static void pairing_changes_no_bit(void) {
    static const char *const problems[] = {"cd2d-20", "shift2d-20", "circuit-5", "kkt-5"};
    for (int op = CARACAL_PLAIN; op <= CARACAL_TRANSPOSE; op++) {
        for (int i = 0; i < LENGTH(problems); i++) {
            check_pairing(problems[i], op, 1);
        }
    }
    check_pairing("cd3d-22", CARACAL_PLAIN, 3);
}

static void pairing_follows_the_need_of_the_last_step(void) {
    enum { N = 40 };
    triplets t = {0};
    double ones[N];
    double x[N];
    for (int i = 0; i < N; i++) {
        triplets_add(&t, i, i, 4);
        triplets_add(&t, i, (i + 1) % N, 1);
        ones[i] = 1;
    }
    matrix a = built_from(&t, N);
    caracal_solver *s = analyzed(&a, 1);
    take_step(s, &a, CARACAL_PLAIN, x);
    for (int step = 0; step < 2; step++) {
        CHECK(refactor(s, &a) == CARACAL_OK && caracal_solve(s, ones, x) == CARACAL_OK);
        CHECK((cpu_of(s)->pairing.state == CRL_PAIRED) == (step == 0 && can_pair()));
    }
    for (int step = 0; step < 2; step++) {
        take_step(s, &a, CARACAL_PLAIN, x);
        CHECK((cpu_of(s)->pairing.state == CRL_PAIRED) == (step == 1 && can_pair()));
    }
    CHECK(caracal_solve(s, ones, x) == CARACAL_OK && cpu_of(s)->pairing.state == CRL_UNPAIRED);
    caracal_destroy(s);
    matrix_free(&a);
}

/* As a GPU's threads do it. `norm` has CRL_NORMS maxima. */
static void examine_plainly(const crl_examiner *examiner, double *norm) {
    const crl_system *system = &examiner->resident->structure.system;
    const int32_t *start = system->lines[CRL_L].start;
    for (int32_t line = 0; line < system->n; line++) {
        crl_examined_row row = crl_blank_row();
        crl_sum_examined_line(examiner, start[line], start[line + 1], 1, &row);
        crl_examine_line(examiner, line, &row, norm);
    }
}

/* A compiler may fuse other operations in the one way than in the other. */
static bool are_alike(double a, double b) {
    return isnan(a) ? isnan(b) : fabs(a - b) <= 1e-13 * fabs(b);
}

static void fill_wildly(uint64_t *seed, double *values, int count) {
    for (int i = 0; i < count; i++) {
        bool is_rounded = random_below(seed, 2);
        values[i] = random_value(seed) * (is_rounded ? pow(10, 8 * random_value(seed)) : 1);
        values[i] *= random_below(seed, 8) > 0;
    }
}

static void check_half(caracal_solver *s, uint64_t *seed, int32_t stage, int half) {
    const crl_resident *resident = &s->factors.shard.resident;
    const crl_vectors *v = &s->factors.shard.narrow;
    int n = resident->structure.system.n;
    double *r = v->r;
    double *z = v->z;
    fill_wildly(seed, resident->values.matrix, resident->structure.system.entries);
    fill_wildly(seed, resident->values.probe, n);
    fill_wildly(seed, v->x, n);
    fill_wildly(seed, z, n);
    z[random_below(seed, n)] = stage == CRL_STAGE_SCREEN && random_below(seed, 2) ? NAN : 1;
    crl_report *report = report_of(s);
    memset(report->norm, 0, sizeof report->norm);
    report->outcome.is_settled = 0;
    report->outcome.sets_rhs = 1;
    report->outcome.stage = stage;
    report->column[0].phase = stage == CRL_STAGE_ITERATE ? CRL_MEASURING : CRL_WAITING;
    report->probe[CRL_L].inverts_a = random_below(seed, 2);
    report->probe[CRL_L].is_repeated = random_below(seed, 2);
    report->probe[CRL_L].is_redrawn = random_below(seed, 2);
    crl_pass pass = {.factor_error = DBL_EPSILON, .type = CARACAL_DOUBLE, .rows = n, .columns = 1};
    int needs = crl_examination_needs(report, CRL_L, half, 0);
    crl_examiner examiner = {resident, v, &pass, half, 0, needs};
    double norm[CRL_NORMS] = {0};
    uint8_t *marks = resident->values.is_singular_row;
    memset(marks, 0, n);
    if (needs) {
        examine_plainly(&examiner, norm);
    }
    double *expected_r = copy_of(r, n * sizeof *r);
    uint8_t *expected_marks = copy_of(marks, n);
    memset(marks, 0, n);
    memset(r, 0, n * sizeof *r);
    s->context.executor->examine(cpu_of(s), v, &pass, half);
    bool agrees = memcmp(marks, expected_marks, n) == 0;
    for (int i = 0; half == CRL_BEFORE_SWEEP && i < n; i++) {
        agrees &= are_alike(r[i], expected_r[i]);
    }
    for (int i = 0; i < CRL_NORMS; i++) {
        agrees &= are_alike(report->norm[i][0], norm[i]);
    }
    if (!CHECK(agrees)) {
        printf("  stage %d, half %d\n", stage, half);
    }
    free(expected_r);
    free(expected_marks);
}

static void every_half_agrees_with_the_shared_routines(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 40; round++) {
        int n = 2 + round;
        triplets t = {0};
        for (int i = 0; i < n; i++) {
            triplets_add(&t, i, i, 100);
            for (int k = random_below(&seed, 14); k > 0; k--) {
                triplets_add(&t, i, random_below(&seed, n), 1);
            }
        }
        matrix a = built_from(&t, n);
        caracal_solver *s = analyzed(&a, 1);
        CHECK(factors(s, &a) && solves(s, &a, CARACAL_PLAIN));
        cpu_of(s)->isa = round % 4 == 0 ? CRL_ISA_BASE : crl_best_isa();
        cpu_of(s)->pairing.state = CRL_UNPAIRED;
        for (int32_t stage = CRL_STAGE_ITERATE; stage <= CRL_STAGE_BALANCE; stage++) {
            check_half(s, &seed, stage, CRL_BEFORE_SWEEP);
            check_half(s, &seed, stage, CRL_AFTER_SWEEP);
        }
        caracal_destroy(s);
        matrix_free(&a);
    }
}

int main(void) {
    RUN(pairing_changes_no_bit);
    RUN(pairing_follows_the_need_of_the_last_step);
    RUN(every_half_agrees_with_the_shared_routines);
    return check_exit_code();
}
