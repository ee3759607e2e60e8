/* Giving a finished plan the place of a host store, which is known only once it is allocated. */
#include "spread.h"

static void crl_locate_offset(int64_t *offset, int64_t distance) {
    *offset += crl_is_on_host(*offset) ? distance - CRL_ON_HOST : 0;
}

CRL_INTERNAL void crl_locate_host_store(crl_plan *plan, const crl_spread *spread, int32_t device,
                                        int64_t distance) {
    crl_sweeps *sweeps = &plan->sweeps;
    for (int32_t subfront = 0; subfront < sweeps->fronts; subfront++) {
        if (spread->device_of_subfront[subfront] == device) {
            crl_locate_offset(&sweeps->front[subfront].inverse, distance);
            crl_locate_offset(&sweeps->front[subfront].panel, distance);
        }
    }
    for (int32_t i = 0; i < sweeps->steps; i++) {
        sweeps->step[i].inverse = sweeps->front[sweeps->step[i].front].inverse;
    }
    for (int64_t i = 0; i < spread->factoring.steps; i++) {
        const crl_step *step = &spread->factoring.step[i];
        if (step->action != CRL_DO_WORK || step->device != device) {
            continue;
        }
        const crl_launch *launch = &plan->launch[step->job];
        for (int32_t t = 0; launch->kind == CRL_LAUNCH_COPY && t < launch->tasks; t++) {
            crl_locate_offset(&plan->update_task[launch->first_task + t].left, distance);
        }
    }
}
