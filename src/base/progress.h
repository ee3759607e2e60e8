/* Reporting a call's progress to the caller, who may cancel it.
 * All of these accept NULL, and return CARACAL_OK or CARACAL_CANCELLED. */
#ifndef CRL_PROGRESS_H
#define CRL_PROGRESS_H

#include "base.h"

/* All zero for a call without a progress callback. */
typedef struct crl_progress {
    caracal_monitor monitor;
    const char *stage;
    int64_t total; /* the stage's work, in any unit */
    int64_t done;
    int64_t told;    /* `done` at the last report */
    int64_t cancels; /* once it is not 0, nothing more is reported */
} crl_progress;

static inline int crl_is_watched(const crl_progress *progress) {
    return progress && progress->monitor.progress;
}

/* These two are for the thread that made the call. */
CRL_INTERNAL caracal_status crl_tell_progress(crl_progress *progress, const char *stage,
                                              double fraction);
CRL_INTERNAL caracal_status crl_begin_stage(crl_progress *progress, const char *stage,
                                            int64_t total);
/* Any worker may add to the stage's work. Worker 0, the caller's own thread, reports it. */
CRL_INTERNAL caracal_status crl_advance_stage(crl_progress *progress, int64_t work, int worker);

#endif
