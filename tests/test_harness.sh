#!/bin/sh
# The verdicts of check.h, on which every other test relies.
# shellcheck disable=SC2317,SC2329 # `check` calls the test.
set -u
. tests/route.sh

cat >sample.c <<'END'
#include "check.h"
static void holds(void) { CHECK(1); }
static void checks_nothing(void) {}
static void skips(void) { check_skip("a reason"); }
int main(void) {
    RUN(holds);
    RUN(checks_nothing);
    RUN(skips);
    return check_exit_code();
}
END

a_test_without_a_check_fails() {
    "$cc" -I"$repository/tests" sample.c && ! ./a.out >verdicts &&
        printf '%s\n' 'PASS holds' '  the test made no check' 'FAIL checks_nothing' \
            'SKIP skips (a reason)' | diff - verdicts
}

check a_test_without_a_check_fails a_test_without_a_check_fails
exit "$failed"
