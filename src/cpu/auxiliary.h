/* The operations of execute/auxiliary.h on the CPU. */
#ifndef CRL_CPU_AUXILIARY_H
#define CRL_CPU_AUXILIARY_H

#include "../execute/auxiliary.h"
#include "context.h"

static inline void crl_cpu_run_auxiliary(void *context, const crl_auxiliary *job) {
    const crl_resident *resident = ((const crl_cpu *)context)->resident;
    int64_t items = crl_aux_items(resident, job);
    for (int64_t item = 0; item < items; item++) {
        if (crl_aux_has_lanes(job)) {
            crl_aux_lane(resident, job, item, 0, 1);
        } else {
            crl_aux_item(resident, job, item);
        }
    }
}

#endif
