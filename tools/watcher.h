/* What the program shows of the solver's work, on standard error: its log if that was asked for,
 * and on a terminal one line of progress once the work has gone on for a while. */
#ifndef WATCHER_H
#define WATCHER_H

#include <stdbool.h>

#include "caracal.h"

typedef struct watcher {
    bool shows_log;
    double start;       /* in seconds, at the first report */
    double next_update; /* 0 before that report */
    int shown;          /* the length of the line on the terminal */
} watcher;

/* The watcher starts zeroed, and must outlive the solver. */
caracal_monitor watcher_monitor(watcher *w);

/* Clears the line of progress. Call it before printing anything else. */
void watcher_clear(watcher *w);

#endif
