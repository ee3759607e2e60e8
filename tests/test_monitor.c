/* The log, and the progress callback that can cancel. */
#include <math.h>
#include <stdio.h>

#include "ladder_cases.h"
#include "ledger.h"

typedef struct watcher {
    pthread_t caller;
    long calls;
    long cancels_at; /* a call's number, or 0 */
    const char *counted_stage;
    long midway; /* calls in that stage, with a fraction between 0 and 1 */
    bool is_misused;
    char stages[256]; /* each once */
    char lines[2048];
} watcher;

static void append(char *text, size_t size, const char *line) {
    size_t length = strlen(text);
    snprintf(text + length, size - length, "%s\n", line);
}

static void hear_line(void *context, const char *line) {
    watcher *w = context;
    append(w->lines, sizeof w->lines, line);
}

static int hear_progress(void *context, const char *stage, double fraction) {
    watcher *w = context;
    w->is_misused |= !pthread_equal(w->caller, pthread_self()) || !(fraction >= 0 && fraction <= 1);
    if (!strstr(w->stages, stage)) {
        append(w->stages, sizeof w->stages, stage);
    }
    if (w->counted_stage && strcmp(stage, w->counted_stage) == 0) {
        w->midway += fraction > 0 && fraction < 1;
    }
    return ++w->calls == w->cancels_at;
}

static caracal_solver *watched_by(watcher *w, ledger *book) {
    caracal_options options = backend_options();
    w->caller = pthread_self();
    options.threads = 1;
    options.monitor = (caracal_monitor){hear_line, hear_progress, w};
    keep_ledger(book, &options);
    return caracal_create(&options);
}

static void the_log_tells_of_phases_steps_and_failures(caracal_solver *unused) {
    (void)unused;
    watcher w = {0};
    ledger book = {0};
    caracal_solver *s = watched_by(&w, &book);
    matrix hard = hard_ring(false);
    keep_the_given_order(s);
    CHECK(factors(s, &hard) && solves(s, &hard, CARACAL_PLAIN));
    hard.values[0] = NAN;
    CHECK(refactor(s, &hard) == CARACAL_NOT_FINITE);
    const char *const expected[] = {"analyze: ", "1500 rows",    "ladder: repivot\n", "factor: ",
                                    "solve: ",   "not_finite: ", caracal_message(s)};
    const char *rest = w.lines;
    for (int i = 0; rest && i < LENGTH(expected); i++) {
        rest = strstr(rest, expected[i]);
    }
    CHECK(rest);
    caracal_destroy(s);
    matrix_free(&hard);
}

typedef struct story {
    const char *matching;
    matrix first;
    matrix second;
    const char *stage; /* one that it must reach */
} story;

static caracal_status live_through(caracal_solver *s, const story *plot, int *steps_done) {
    caracal_matrix A = matrix_view(&plot->first);
    double answer = NAN;
    caracal_status status = *steps_done > 0 ? CARACAL_OK : caracal_analyze(s, &A);
    *steps_done = status == CARACAL_OK;
    status = status < 0 ? status : refactor(s, &plot->second);
    *steps_done += status == CARACAL_OK;
    status = status < 0 ? status : solve_known(s, &plot->second, CARACAL_TRANSPOSE, &answer);
    CHECK(status != CARACAL_OK || answer <= 1e-14);
    return status < 0 ? status : caracal_pivot_growth(s, &answer);
}

/* A cancelled solver has right factors or none, and keeps an analysis that was complete. */
static bool survives_cancel(caracal_solver *s, const story *plot, watcher *w) {
    int steps_done = 0;
    caracal_status status = live_through(s, plot, &steps_done);
    if (w->calls < w->cancels_at) {
        CHECK(is_status(s, status, CARACAL_OK));
        return false;
    }
    CHECK(is_status(s, status, CARACAL_CANCELLED) && w->calls == w->cancels_at);
    double error = NAN;
    status = solve_known(s, &plot->second, CARACAL_PLAIN, &error);
    CHECK(status == CARACAL_OUT_OF_ORDER ||
          (steps_done == 2 && status == CARACAL_OK && error <= 1e-14));
    return CHECK(is_status(s, live_through(s, plot, &steps_done), CARACAL_OK));
}

static void any_report_may_cancel(caracal_solver *unused) {
    (void)unused;
    story plots[] = {
        {"off", ring(400, false, 1, 0.25, 0.125), ring(400, false, 0.125, 1, 0.25), "pivoting"},
        {"auto", ring(400, false, 1, 0.25, 0.125), ring(400, false, 0.125, 1, 0.25), "reading"},
        {"off", with_zero_pivots(0, false, 1), with_zero_pivots(3, false, 2), "pivoting"}};
    for (story *plot = plots; plot < plots + LENGTH(plots); plot++) {
        watcher w = {0};
        ledger book = {0};
        caracal_solver *s = watched_by(&w, &book);
        set(s, "ordering", "natural");
        set(s, "matching", plot->matching);
        do {
            w.calls = 0;
            w.cancels_at += 1 + w.cancels_at / 16;
        } while (survives_cancel(s, plot, &w));
        CHECK(strstr(w.stages, plot->stage) && !w.is_misused);
        caracal_destroy(s);
        CHECK(book.live == 0);
        matrix_free(&plot->first);
        matrix_free(&plot->second);
    }
}

static long reports_midway(const char *stage, const matrix *a, const char *ordering) {
    watcher w = {.counted_stage = stage};
    ledger book = {0};
    caracal_solver *s = watched_by(&w, &book);
    set(s, "matching", "off");
    set(s, "ordering", ordering);
    CHECK(factors(s, a) && solves(s, a, CARACAL_PLAIN) && !w.is_misused);
    caracal_destroy(s);
    return w.midway;
}

static void long_stages_report_as_they_go(caracal_solver *unused) {
    (void)unused;
    matrix hard = hard_ring(false);
    /* A GPU has larger fronts, and so fewer levels. */
    CHECK(reports_midway("pivoting", &hard, "natural") > (on_gpu() ? 10 : 100));
    matrix_free(&hard);
    matrix grid = generated("cd3d-16");
    CHECK(reports_midway("ordering", &grid, "nd") > 30);
    CHECK(on_gpu() || reports_midway("factoring", &grid, "nd") > 20);
    matrix_free(&grid);
}

static void a_dissection_on_threads_may_be_cancelled(caracal_solver *unused) {
    (void)unused;
    watcher w = {.cancels_at = 1};
    ledger book = {0};
    caracal_solver *s = watched_by(&w, &book);
    matrix grid = generated("cd2d-100");
    caracal_matrix A = matrix_view(&grid);
    set(s, "threads", "3");
    for (; caracal_analyze(s, &A) == CARACAL_CANCELLED; w.cancels_at += 1 + w.cancels_at / 2) {
        CHECK(w.calls == w.cancels_at);
        w.calls = 0;
    }
    CHECK(w.calls < w.cancels_at && !w.is_misused);
    w.cancels_at = 0;
    CHECK(is_status(s, refactor(s, &grid), CARACAL_OK) && solves(s, &grid, CARACAL_PLAIN));
    caracal_destroy(s);
    CHECK(book.live == 0);
    matrix_free(&grid);
}

static void asynchronous_calls_report_nothing(caracal_solver *unused) {
    (void)unused;
    watcher w = {0};
    ledger book = {0};
    caracal_solver *s = watched_by(&w, &book);
    matrix a = generated("cd2d-9");
    double *x = zeroed(a.rows, sizeof *x);
    CHECK(factors(s, &a));
    set(s, "asynchronous", "on");
    w.calls = 0;
    CHECK(refactor(s, &a) == CARACAL_OK && caracal_solve(s, x, x) == CARACAL_OK);
    CHECK(caracal_wait(s) == CARACAL_OK && w.calls == 0);
    caracal_destroy(s);
    free(x);
    matrix_free(&a);
}

int main(void) {
    RUN_ON_BACKENDS(the_log_tells_of_phases_steps_and_failures);
    RUN_ON_BACKENDS(any_report_may_cancel);
    RUN_ON_BACKENDS(long_stages_report_as_they_go);
    run_on_backend(CARACAL_BACKEND_CPU, a_dissection_on_threads_may_be_cancelled,
                   "a_dissection_on_threads_may_be_cancelled");
    RUN_ON_BACKENDS(asynchronous_calls_report_nothing);
    return check_exit_code();
}
