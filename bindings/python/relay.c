/* Passes the library's log and progress on to Python, but only when Python wants them.
 *
 * Each call of Python needs the GIL, and waits 5 ms for it while another thread computes. A stage
 * may report a thousand times, so the reports must be thinned out here, without the GIL. */
#define _POSIX_C_SOURCE 200809L /* NOLINT(bugprone-reserved-identifier) */

#include <stddef.h>
#include <time.h>

/* `Relay` in _library.py. */
typedef struct caracal_relay {
    void (*wake)(void); /* has Python read `line`, or else `stage` and `fraction` */
    const char *line;
    const char *stage;
    double fraction;
    double period; /* the least seconds between two reports of progress */
    double due;    /* the time of the next report, or 0 at the start of a call */
    int wants_log;
    int is_cancelled;
} caracal_relay;

/* That of the call which this thread is in. The monitor's context cannot hold it, because a clone
 * inherits that from its original. */
static __thread caracal_relay *crl_current_relay;

/* Returns the earlier one, to be put back after the call. */
caracal_relay *caracal_relay_swap(caracal_relay *relay) {
    caracal_relay *earlier = crl_current_relay;
    crl_current_relay = relay;
    return earlier;
}

void caracal_relay_log(void *context, const char *line) {
    caracal_relay *relay = crl_current_relay;
    (void)context;
    if (relay && relay->wants_log && !relay->is_cancelled) {
        relay->line = line;
        relay->wake();
        relay->line = NULL;
    }
}

int caracal_relay_progress(void *context, const char *stage, double fraction) {
    caracal_relay *relay = crl_current_relay;
    struct timespec time;
    (void)context;
    if (!relay) {
        return 0;
    }
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
    if (relay->due == 0) {
        relay->due = now + relay->period;
    }
    if (now >= relay->due && !relay->is_cancelled) {
        relay->due = now + relay->period;
        relay->stage = stage;
        relay->fraction = fraction;
        relay->wake();
    }
    return relay->is_cancelled;
}
