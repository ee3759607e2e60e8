/* The operations of execute/repair.h on the CPU. */
#ifndef CRL_CPU_REPAIR_H
#define CRL_CPU_REPAIR_H

#include "../execute/repair.h"
#include "context.h"

static inline void crl_cpu_repair(void *context, const crl_repair *job) {
    const crl_resident *resident = ((const crl_cpu *)context)->resident;
    int64_t items = crl_repair_items(resident, job);
    for (int64_t item = 0; item < items; item++) {
        if (crl_repair_has_lanes(job)) {
            crl_repair_lane(resident, job, item, 0, 1);
        } else {
            crl_repair_item(resident, job, item);
        }
    }
}

#endif
