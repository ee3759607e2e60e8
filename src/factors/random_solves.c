/* What solves with random vectors show of the factors, and of the scaled matrix. */
#include "entries.h"

#include "../base/loops.h"
#include "../base/threads.h"
#include "../verdict/line_product.h"

static double crl_largest_value(int type, const void *values, int32_t n) {
    double largest = 0;
    for (int32_t i = 0; i < n; i++) {
        largest = crl_larger_error(largest, crl_number_size(crl_number_at(type, values, i)));
    }
    return largest;
}

static void crl_fill_at_random(int type, void *values, int32_t n, uint64_t seed) {
    for (int32_t i = 0; i < n; i++) {
        crl_number_put(type, values, i, crl_number_of(ldexp(crl_random(&seed), -31) - 1, 0));
    }
}

static size_t crl_host_vector_bytes(const crl_factors *f) {
    return (size_t)f->system.n * crl_value_bytes(f->type);
}

/* Copies between one of the narrow vectors and the host, where the vectors of the members in hand
 * are packed. */
static caracal_status crl_copy_vectors(crl_context *ctx, const crl_factors *f, void *to,
                                       const void *from, int is_upload) {
    size_t bytes = crl_host_vector_bytes(f);
    size_t pitch = (size_t)f->shard.narrow.member_bytes;
    size_t members = (size_t)f->shard.resident.members;
    crl_copy copy = {
        to, from, bytes, members, is_upload ? pitch : bytes, is_upload ? bytes : pitch};
    return members == 1 ? crl_memcpy(ctx, to, from, bytes) : crl_transfer(ctx, &copy, 1);
}

/* Sweeps for a right-hand side of the scaled matrix on the host, outside any solve. */
static caracal_status crl_sweep_for(crl_context *ctx, const crl_factors *f, const crl_vectors *v,
                                    const void *b) {
    crl_auxiliary unsettle = crl_auxiliary_of(CRL_AUX_UNSETTLE);
    crl_run_auxiliary(ctx, &unsettle);
    CRL_TRY(crl_copy_vectors(ctx, f, v->r, b, 1));
    crl_run_sweep(ctx, f, v);
    return crl_finish_work(ctx, f, NULL);
}

/* The job that multiplies z by the scaled matrix. */
static crl_auxiliary crl_product_job(const crl_factors *f) {
    crl_auxiliary job = crl_auxiliary_of(CRL_AUX_MULTIPLY);
    job.v = f->shard.narrow;
    job.v.side = CRL_L;
    job.target = job.v.x;
    return job;
}

/* The backward error of a solve without refinement, for a random right-hand side of the scaled
 * matrix, whose norm is near 1. `b` and `read` have space for a vector each. */
static caracal_status crl_error_of_solve(crl_context *ctx, const crl_factors *f, void *b,
                                         void *read, double *error) {
    int type = f->type;
    int32_t n = f->system.n;
    size_t bytes = crl_host_vector_bytes(f);
    crl_fill_at_random(type, b, n, 1);
    crl_auxiliary job = crl_product_job(f);
    CRL_TRY(crl_sweep_for(ctx, f, &job.v, b));
    crl_run_auxiliary(ctx, &job);
    CRL_TRY(crl_finish_work(ctx, f, NULL));

    CRL_TRY(crl_memcpy(ctx, read, job.v.z, bytes));
    /* A huge solution hides any residual, so its size counts only up to a point. */
    double of_b = crl_largest_value(type, b, n);
    double size = fmin(crl_largest_value(type, read, n), of_b / cbrt(crl_epsilon(type))) + of_b;
    CRL_TRY(crl_memcpy(ctx, read, job.target, bytes));
    for (int32_t i = 0; i < n; i++) {
        crl_number product = crl_number_scaled(crl_number_at(type, read, i), -1);
        crl_number_put(type, b, i, crl_number_sum(crl_number_at(type, b, i), product));
    }
    *error = crl_largest_value(type, b, n) / size;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_error_by_solving(crl_context *ctx, const crl_factors *f,
                                                 void *unused, double *error) {
    (void)unused;
    int32_t n = f->system.n;
    size_t size = crl_value_bytes(f->type);
    char *vectors = (char *)crl_alloc(&ctx->mem, 2 * (int64_t)n, size);
    caracal_status status =
        vectors ? crl_error_of_solve(ctx, f, vectors, vectors + (size_t)n * size, error)
                : CARACAL_OUT_OF_MEMORY;
    crl_free(&ctx->mem, vectors);
    return status;
}

/* ---- Whether refinement converges ---- */

/* to = factor (to + weight from) */
static void crl_add_values(int type, int32_t n, double factor, void *to, double weight,
                           const void *from) {
    for (int32_t i = 0; i < n; i++) {
        crl_number term = crl_number_scaled(crl_number_at(type, from, i), weight);
        crl_number_put(type, to, i,
                       crl_number_scaled(crl_number_sum(crl_number_at(type, to, i), term), factor));
    }
}

/* A random error must shrink by this much in all, which a part that does not shrink would prevent
 * unless it were as small by chance. */
#define CRL_PROVEN_SHRINKING 1e-11
/* Rounding can cancel a null vector by luck, so no one step counts for more than this. */
#define CRL_MOST_CREDITED_SHRINKING 1e-3

/* The arrays have a vector or a number for each member. */
typedef struct crl_convergence_test {
    const crl_factors *f;
    double shift;
    double most_left;
    int step;
    char *error;
    char *other;       /* the product with the error, and then the correction */
    double *shrinking; /* so far */
    int *converges;
} crl_convergence_test;

static int crl_is_undecided(const crl_convergence_test *test, int64_t member) {
    return test->converges[member] && !(test->shrinking[member] <= CRL_PROVEN_SHRINKING);
}

/* `other` has the correction for the member's error. */
static void crl_correct_error(void *context, int64_t member, int worker) {
    const crl_convergence_test *test = (const crl_convergence_test *)context;
    int type = test->f->type;
    int32_t n = test->f->system.n;
    size_t first = (size_t)member * crl_host_vector_bytes(test->f);
    char *error = test->error + first;
    (void)worker;
    if (!crl_is_undecided(test, member)) {
        return;
    }
    crl_add_values(type, n, 1, error, -1, test->other + first);
    double left = crl_largest_value(type, error, n);
    test->converges[member] = left <= (test->step == 0 ? DBL_MAX : test->most_left);
    test->shrinking[member] *= CRL_MAX(left, CRL_MOST_CREDITED_SHRINKING);
    if (left <= CRL_PROVEN_SHRINKING) { /* too little is left to go on with */
        crl_fill_at_random(type, error, n, (uint64_t)test->step + 2);
    } else {
        crl_add_values(type, n, 1 / left, error, 0, error);
    }
}

/* Takes each member's error through one step of refinement. A batch never has a shift, so that is
 * added to the first vector alone. */
static caracal_status crl_refine_errors(crl_context *ctx, crl_convergence_test *test) {
    const crl_factors *f = test->f;
    crl_auxiliary job = crl_product_job(f);
    CRL_TRY(crl_copy_vectors(ctx, f, job.v.z, test->error, 1));
    crl_run_auxiliary(ctx, &job);
    CRL_TRY(crl_finish_work(ctx, f, NULL));
    CRL_TRY(crl_copy_vectors(ctx, f, test->other, job.target, 0));
    crl_add_values(f->type, f->system.n, 1, test->other, test->shift, test->error);
    CRL_TRY(crl_sweep_for(ctx, f, &job.v, test->other));
    CRL_TRY(crl_copy_vectors(ctx, f, test->other, job.v.z, 0));
    int32_t members = f->shard.resident.members;
    crl_parallel_for(members > 1 ? ctx->setup.threads : 1, members, crl_correct_error, test);
    return CARACAL_OK;
}

static caracal_status crl_run_convergence_test(crl_context *ctx, crl_convergence_test *test) {
    const crl_factors *f = test->f;
    int32_t members = f->shard.resident.members;
    for (int32_t member = 0; member < members; member++) {
        crl_fill_at_random(f->type, test->error + (size_t)member * crl_host_vector_bytes(f),
                           f->system.n, 1);
        test->shrinking[member] = 1;
        test->converges[member] = 1;
    }
    for (int32_t member = 0; member < members; member++) {
        for (; crl_is_undecided(test, member); test->step++) {
            CRL_TRY(crl_refine_errors(ctx, test));
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_test_convergence(crl_context *ctx, const crl_factors *f,
                                                 double shift, double most_left, int *converges) {
    int32_t members = f->shard.resident.members;
    crl_convergence_test test = {f, shift, most_left, 0, NULL, NULL, NULL, NULL};
    test.error = (char *)crl_alloc(&ctx->mem, members, crl_host_vector_bytes(f));
    test.other = (char *)crl_alloc(&ctx->mem, members, crl_host_vector_bytes(f));
    test.shrinking = CRL_NEW(&ctx->mem, double, members);
    test.converges = converges;
    caracal_status status = test.error && test.other && test.shrinking
                                ? crl_run_convergence_test(ctx, &test)
                                : CARACAL_OUT_OF_MEMORY;
    crl_free(&ctx->mem, test.error);
    crl_free(&ctx->mem, test.other);
    crl_free(&ctx->mem, test.shrinking);
    return status;
}

/* ---- Whether tiny eigenvalues are zero ---- */

/* A correction is cut to this many bits, so that its products are exact in twofold numbers. */
enum { CRL_BITS_OF_CORRECTION = 32 };

/* An eigenvalue that the corrections have not met by the time they have lost this many bits is too
 * small for any double. */
enum { CRL_BITS_OF_NOTHING = DBL_MANT_DIG - DBL_MIN_EXP };

/* Refinement of A x = A v without any rounding in the residual (Wan, 2006). x is not kept. */
typedef struct crl_exact_refinement {
    const crl_lines *rows;
    int type;
    void *values;
    void *correction;
    crl_line_product *residual;
    int exponent; /* by which both are scaled next */
} crl_exact_refinement;

static double crl_shortened(double value) {
    return ldexp(rint(ldexp(value, CRL_BITS_OF_CORRECTION)), -CRL_BITS_OF_CORRECTION);
}

/* It also moves into the high part what cancellation has left in the low one. */
static crl_twofold crl_twofold_shifted(crl_twofold number, int exponent) {
    return crl_twofold_sum(crl_twofold_of(ldexp(number.high, exponent)),
                           crl_twofold_of(ldexp(number.low, exponent)));
}

static void crl_shorten_correction(const crl_exact_refinement *e, int32_t n) {
    for (int32_t i = 0; i < n; i++) {
        crl_number value =
            crl_number_shifted(crl_number_at(e->type, e->correction, i), e->exponent);
        crl_number_put(e->type, e->correction, i,
                       crl_number_of(-crl_shortened(value.re), -crl_shortened(value.im)));
    }
}

static void crl_correct_residuals(void *context, int32_t begin, int32_t end) {
    const crl_exact_refinement *e = (const crl_exact_refinement *)context;
    for (int32_t i = begin; i < end; i++) {
        crl_line_product *residual = &e->residual[i];
        residual->re = crl_twofold_shifted(residual->re, e->exponent);
        residual->im = crl_twofold_shifted(residual->im, e->exponent);
        for (int32_t p = e->rows->start[i]; p < e->rows->start[i + 1]; p++) {
            crl_add_twofold_term(residual, crl_number_at(e->type, e->values, p),
                                 crl_number_at(e->type, e->correction, e->rows->index[p]));
        }
    }
}

/* Applies the correction, and solves for the next. */
static caracal_status crl_refine_exactly(crl_context *ctx, const crl_factors *f,
                                         crl_exact_refinement *e) {
    int32_t n = f->system.n;
    crl_vectors v = crl_product_job(f).v;
    crl_shorten_correction(e, n);
    crl_for_ranges(crl_threads_for(ctx->setup.threads, f->system.entries), n, crl_correct_residuals,
                   e);
    for (int32_t i = 0; i < n; i++) {
        crl_number residual = crl_remainder_of(crl_number_of(0, 0), &e->residual[i], -1);
        crl_number_put(e->type, e->correction, i, residual);
    }
    CRL_TRY(crl_sweep_for(ctx, f, &v, e->correction));
    return crl_memcpy(ctx, e->correction, v.z, crl_host_vector_bytes(f));
}

/* A v lies in the range of A, and so do all residuals. A zero eigenvalue thus has no part in the
 * corrections. Any other keeps its part, if it is much smaller than the factors' shift. */
static caracal_status crl_outlast_corrections(crl_context *ctx, const crl_factors *f,
                                              crl_exact_refinement *e, double most_left,
                                              int *are_zero) {
    double last = HUGE_VAL;
    crl_fill_at_random(e->type, e->correction, f->system.n, 1);
    for (int lost_bits = 0; lost_bits < CRL_BITS_OF_NOTHING; lost_bits += e->exponent) {
        CRL_TRY(crl_refine_exactly(ctx, f, e));
        double size = crl_largest_value(e->type, e->correction, f->system.n);
        *are_zero = crl_is_finite(size) && size <= most_left * last;
        if (size == 0 || !*are_zero) {
            break;
        }
        last = frexp(size, &e->exponent);
        e->exponent = -e->exponent;
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_test_zeros(crl_context *ctx, const crl_factors *f, double most_left,
                                           int *are_zero) {
    crl_exact_refinement e = {&f->system.lines[CRL_L], f->type, NULL, NULL, NULL, 0};
    e.correction = crl_alloc(&ctx->mem, f->system.n, crl_value_bytes(f->type));
    e.residual = CRL_NEW_ZEROED(&ctx->mem, crl_line_product, f->system.n);
    caracal_status status =
        e.correction && e.residual ? crl_read_matrix(ctx, f, 1, &e.values) : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        status = crl_outlast_corrections(ctx, f, &e, most_left, are_zero);
    }
    crl_free(&ctx->mem, e.values);
    crl_free(&ctx->mem, e.correction);
    crl_free(&ctx->mem, e.residual);
    return status;
}
