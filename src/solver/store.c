/* Reading the factors out of the executor's store. Nothing else on the host knows where they lie.
 */
#include "inspect.h"

#include "../execute/repair.h"

CRL_INTERNAL caracal_status crl_read_front_factors(caracal_solver *s, const crl_front *front,
                                                   void *host) {
    const crl_resident *resident = &s->numeric.resident;
    size_t size = crl_value_bytes(resident->type);
    return crl_exchange(s, host, (const char *)resident->store + (size_t)front->inverse * size,
                        (size_t)(CRL_SIDES * front->side_step) * size);
}

/* The executor gathers them, since a copy for each front would take far longer than factoring. */
CRL_INTERNAL caracal_status crl_read_inverse_pivots(caracal_solver *s, void *host) {
    const crl_resident *resident = &s->numeric.resident;
    crl_repair job;
    memset(&job, 0, sizeof job);
    job.kind = CRL_REPAIR_DIAGONAL;
    job.target = s->numeric.narrow.z;
    crl_run_repair(s, &job);
    CRL_TRY(s->machine.executor->finish(s->machine.context, NULL, &s->message));
    return crl_exchange(s, host, job.target,
                        (size_t)resident->system.n * crl_value_bytes(resident->type));
}
