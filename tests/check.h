/* The test harness. Each test prints PASS, FAIL or SKIP and its name; build.sh counts the lines.
 * A test that neither makes a check nor is skipped fails. Only a test's own thread may make checks.
 *
 *     static void sums_duplicates(void) {
 *         CHECK(error <= 1e-14);
 *     }
 *     int main(void) {
 *         RUN(sums_duplicates);
 *         return check_exit_code();
 *     }
 */
#ifndef CHECK_H
#define CHECK_H

#include <stdio.h>

static int check_has_checked;
static int check_failed_checks;
static int check_failed_tests;
static const char *check_skip_reason;

/* Records a failure and goes on. Write comparisons so that NaN fails. Gives the condition back. */
#define CHECK(condition) check_that((condition) != 0, #condition, __FILE__, __LINE__)
#define RUN(test) (test(), check_finish(#test))

static inline int check_that(int holds, const char *text, const char *file, int line) {
    check_has_checked = 1;
    if (!holds) {
        printf("  %s:%d: %s\n", file, line, text);
        check_failed_checks++;
    }
    return holds;
}

/* Marks the running test as skipped. It should then return. */
static inline void check_skip(const char *reason) {
    check_skip_reason = reason;
}

/* Ends a test. Call it directly for tests that are rows of a table. */
static inline void check_finish(const char *name) {
    int is_empty = !check_has_checked && !check_skip_reason;
    if (is_empty) {
        printf("  the test made no check\n");
    }
    if (check_failed_checks || is_empty) {
        printf("FAIL %s\n", name);
        check_failed_tests++;
    } else if (check_skip_reason) {
        printf("SKIP %s (%s)\n", name, check_skip_reason);
    } else {
        printf("PASS %s\n", name);
    }
    fflush(stdout);
    check_has_checked = 0;
    check_failed_checks = 0;
    check_skip_reason = NULL;
}

static inline int check_exit_code(void) {
    return check_failed_tests != 0;
}

#endif
