/* Telling the caller how far a call has come, and hearing whether it should go on.
 * All of these accept NULL, and return CARACAL_OK or CARACAL_CANCELLED. */
#ifndef CRL_PROGRESS_H
#define CRL_PROGRESS_H

#include "base.h"

/* All zero for a call that nobody watches. */
typedef struct crl_progress {
    caracal_monitor monitor;
    const char *stage;
    int64_t total; /* the stage's work, in any unit */
    int64_t done;
    int64_t told;    /* what was done when the caller last heard */
    int64_t cancels; /* once it is not 0, the caller hears no more */
} crl_progress;

static inline int crl_is_watched(const crl_progress *progress) {
    return progress && progress->monitor.progress;
}

/* These two are for the thread that made the call. */
CRL_INTERNAL caracal_status crl_tell_progress(crl_progress *progress, const char *stage,
                                              double fraction);
CRL_INTERNAL caracal_status crl_begin_stage(crl_progress *progress, const char *stage,
                                            int64_t total);
/* Any worker may add to the stage's work. Worker 0, the caller's own thread, tells of it. */
CRL_INTERNAL caracal_status crl_advance_stage(crl_progress *progress, int64_t work, int worker);

#endif
