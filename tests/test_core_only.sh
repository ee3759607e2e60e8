#!/bin/sh
# With CARACAL_CORE_ONLY the header still solves, and what it leaves out links and is refused.
# shellcheck disable=SC2086,SC2317,SC2329 # Flags are split, and tests are called through their names.
set -u
. tests/route.sh

cat >main.c <<'END'
#define CARACAL_CORE_ONLY
#define CARACAL_DEBUG
#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include <stdio.h>

#define EXPECT(condition) (failures += (condition) ? 0 : (puts("failed: " #condition), 1))

static int failures;
static const int row_start[] = {0, 2, 4};
static const int col[] = {0, 1, 0, 1};
static const double values[] = {2, 1, 1, 3};
static const double b[] = {3, 4};

static int is_left_out(caracal_status status, const char *message) {
    return status == CARACAL_UNSUPPORTED && strstr(message, "CARACAL_CORE_ONLY leaves out");
}

static int refuses(caracal_options options, const caracal_matrix *A) {
    caracal_solver *s = caracal_create(&options);
    caracal_status status = caracal_analyze(s, A);
    int is_refused = is_left_out(status, caracal_message(s));
    caracal_destroy(s);
    return is_refused;
}

static void solves_without_the_cache(const caracal_matrix *A) {
    double x[2];
    char least[32];
    EXPECT(caracal_spsolve(A, b, x) == CARACAL_OK && fabs(x[0] - 1) + fabs(x[1] - 1) < 1e-14);
    caracal_solver *s = caracal_create(NULL);
    caracal_set(s, "memory_limit", "1");
    caracal_status status = caracal_analyze(s, A);
    EXPECT(is_left_out(status, caracal_message(s)));
    snprintf(least, sizeof least, "%lld", (long long)caracal_get_int(s, "least_memory_limit"));
    caracal_set(s, "memory_limit", least);
    EXPECT(caracal_analyze(s, A) == CARACAL_OK && caracal_factor(s, values) == CARACAL_OK);
    EXPECT(caracal_solve(s, b, x) == CARACAL_OK);
    caracal_destroy(s);
}

static void refuses_the_rest(const caracal_matrix *A) {
    caracal_options options = caracal_defaults();
    options.device_count = 2;
    EXPECT(refuses(options, A));
    options = caracal_defaults();
    options.communicator = &options;
    EXPECT(refuses(options, A));

    caracal_dense_lu *lu = caracal_dense_create(NULL);
    EXPECT(is_left_out(caracal_dense_analyze(lu, CARACAL_DOUBLE, NULL), caracal_dense_message(lu)));
    EXPECT(caracal_dense_factor(lu, NULL) == CARACAL_UNSUPPORTED);
    EXPECT(caracal_dense_solve(lu, NULL, NULL) == CARACAL_UNSUPPORTED);
    caracal_dense_destroy(lu);

    caracal_schur *c = caracal_schur_create(NULL);
    EXPECT(is_left_out(caracal_schur_analyze(c, A, 0, NULL), caracal_schur_message(c)));
    caracal_schur_destroy(c);

    caracal_batch *batch = caracal_batch_create(NULL);
    EXPECT(is_left_out(caracal_batch_analyze(batch, A, 2), caracal_batch_message(batch)));
    EXPECT(caracal_batch_factor(batch, NULL) == CARACAL_UNSUPPORTED);
    EXPECT(caracal_batch_solve(batch, CARACAL_PLAIN, NULL, NULL) == CARACAL_UNSUPPORTED);
    caracal_batch_destroy(batch);

    double y[2];
    caracal_spmv *p = caracal_spmv_create(NULL);
    EXPECT(is_left_out(caracal_spmv_analyze(p, A, 0), caracal_spmv_message(p)));
    EXPECT(caracal_spmv_update(p, values) == CARACAL_UNSUPPORTED);
    EXPECT(caracal_spmv_multiply(p, 1, b, 0, y) == CARACAL_UNSUPPORTED);
    caracal_spmv_destroy(p);
}

int main(void) {
    caracal_matrix A = caracal_csr(2, row_start, col, values);
    solves_without_the_cache(&A);
    refuses_the_rest(&A);
    return failures;
}
END

# public_functions FLAG...: those that the implementation defines.
public_functions() {
    $cc -DCARACAL_IMPLEMENTATION "$@" -x c -c "$build/dist/caracal.h" -o header.o &&
        nm -g --defined-only header.o | awk '{ print $3 }'
}

defines_every_public_function() {
    public_functions >whole && public_functions -DCARACAL_CORE_ONLY >core && diff whole core
}

leaves_the_parts_out() {
    $cc -E -I"$build/dist" main.c >expanded &&
        ! grep -E 'crl_(make_spread_plan|dense_layout|sparse_product|give_command)' expanded
}

asserts_only_when_asked() {
    $cc -DCARACAL_IMPLEMENTATION -E -x c "$build/dist/caracal.h" >expanded &&
        ! grep -E '\b(__assert_fail|__assert_rtn|assert) *\(' expanded
}

check solves_and_refuses_in_c builds_and_runs $cc -std=c99 $strict -I"$build/dist" main.c
check_using c++ solves_and_refuses_in_cpp \
    builds_and_runs c++ -std=c++11 $strict -I"$build/dist" -x c++ main.c
check defines_every_public_function defines_every_public_function
check leaves_the_parts_out leaves_the_parts_out
check asserts_only_when_asked asserts_only_when_asked
exit "$failed"
