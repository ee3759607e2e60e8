/* Writing a schedule step by step, with only the waits that nothing else implies. */
#ifndef CRL_WAITS_H
#define CRL_WAITS_H

#include "schedule.h"

typedef struct crl_issuer {
    const crl_schedule *draft;
    crl_schedule *schedule;
    int32_t *new_index; /* of the draft's steps. The rest goes by new index. */
    int64_t *needed;    /* scratch, for one step's waits */
    int32_t lanes;
    int32_t *last;        /* for each device and lane */
    int64_t *first_clock; /* a step has a clock for its device, and a send one for its sender */
    int32_t *clock;
} crl_issuer;

/* Close it even after a failure. */
CRL_INTERNAL caracal_status crl_open_issuer(const crl_memory *mem, const crl_schedule *draft,
                                            crl_schedule *schedule, crl_issuer *issuer);
CRL_INTERNAL void crl_close_issuer(const crl_memory *mem, crl_issuer *issuer);
/* The last step so far on a stream, or -1. */
CRL_INTERNAL int32_t crl_last_on_stream(const crl_issuer *issuer, int32_t device, int stream);
/* Whether a step of the draft must follow all that is so far on one of its device's streams. */
CRL_INTERNAL int crl_follows_stream(const crl_issuer *issuer, const crl_step *drafted, int stream);
/* Appends a step of the draft to the schedule. All that it waits for must be there. */
CRL_INTERNAL void crl_issue_step(crl_issuer *issuer, int32_t drafted, int stream);

#endif
