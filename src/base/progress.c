/* Progress goes by work and not by the clock, so one thread always reports at the same points. */
#include "progress.h"

#include "counter.h"

enum { CRL_MOST_PROGRESS_CALLS = 1000 }; /* of one stage */

static caracal_status crl_progress_status(crl_progress *progress) {
    return crl_count_up(&progress->cancels, 0) ? CARACAL_CANCELLED : CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_tell_progress(crl_progress *progress, const char *stage,
                                              double fraction) {
    if (!crl_is_watched(progress)) {
        return CARACAL_OK;
    }
    CRL_TRY(crl_progress_status(progress));
    if (progress->monitor.progress(progress->monitor.context, stage, CRL_MIN(fraction, 1.0))) {
        crl_count_up(&progress->cancels, 1);
    }
    return crl_progress_status(progress);
}

CRL_INTERNAL caracal_status crl_begin_stage(crl_progress *progress, const char *stage,
                                            int64_t total) {
    if (!crl_is_watched(progress)) {
        return CARACAL_OK;
    }
    progress->stage = stage;
    progress->total = CRL_MAX(total, 1);
    progress->done = 0;
    progress->told = 0;
    return crl_tell_progress(progress, stage, 0);
}

CRL_INTERNAL caracal_status crl_advance_stage(crl_progress *progress, int64_t work, int worker) {
    if (!crl_is_watched(progress)) {
        return CARACAL_OK;
    }
    int64_t done = crl_count_up(&progress->done, work);
    if (worker != 0 || done - progress->told <= progress->total / CRL_MOST_PROGRESS_CALLS) {
        return crl_progress_status(progress);
    }
    progress->told = done;
    return crl_tell_progress(progress, progress->stage, (double)done / (double)progress->total);
}
