/* The caller's callbacks: the log, and whether a call reports its progress. */
#include "solver.h"

#include <stdarg.h>
#include <stdio.h>

CRL_INTERNAL void crl_watch_call(caracal_solver *s, int blocks) {
    memset(&s->progress, 0, sizeof s->progress);
    if (blocks) {
        s->progress.monitor = s->options.monitor;
    }
}

CRL_INTERNAL caracal_status crl_log(const caracal_solver *s, caracal_status status,
                                    const char *format, ...) {
    const caracal_monitor *monitor = &s->options.monitor;
    if (monitor->log && status >= CARACAL_OK) {
        char line[sizeof s->message.text + 64];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(line, sizeof line, format, arguments);
        va_end(arguments);
        (monitor->log)(monitor->context, line); /* <tgmath.h> makes log a macro */
    }
    return status;
}
