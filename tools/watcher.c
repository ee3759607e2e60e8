/* ISO C cannot tell a terminal from a file, so this module needs POSIX. */
#define _POSIX_C_SOURCE 200809L

#include "watcher.h"

#include <stdio.h>
#include <time.h>
#include <unistd.h>

static const double quiet_seconds = 0.5;
static const double seconds_between_updates = 0.1;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

void watcher_clear(watcher *w) {
    if (w->shown > 0) {
        fprintf(stderr, "\r%*s\r", w->shown, "");
    }
    w->shown = 0;
}

static void show_line(void *context, const char *line) {
    watcher *w = context;
    if (w->shows_log) {
        watcher_clear(w);
        fprintf(stderr, "caracal: %s\n", line);
    }
}

/* The start of a stage is never skipped, since its next report may be long in coming. */
static int show_progress(void *context, const char *stage, double fraction) {
    watcher *w = context;
    double time = now();
    if (w->next_update == 0) {
        w->start = time;
        w->next_update = time + quiet_seconds;
    }
    if (time >= w->next_update || (fraction == 0 && w->shown > 0)) {
        w->shown =
            fprintf(stderr, "\r%-10s %3.0f%% %7.1f s", stage, 100 * fraction, time - w->start);
        w->next_update = time + seconds_between_updates;
    }
    return 0;
}

caracal_monitor watcher_monitor(watcher *w) {
    return (caracal_monitor){show_line, isatty(STDERR_FILENO) ? show_progress : NULL, w};
}
