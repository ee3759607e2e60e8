/* Reading the factors out of the devices' stores. Nothing else on the host knows where they lie. */
#include "crew.h"
#include "inspect.h"

static caracal_status crl_read_from_front(caracal_solver *s, const crl_front *front, int64_t offset,
                                          int64_t values, void *host) {
    int64_t subfront = front - s->numeric.plan.sweeps.front;
    int32_t device = crl_is_spread(s) ? s->numeric.spread.device_of_subfront[subfront] : 0;
    const crl_resident *resident = &crl_member(s, device)->numeric.resident;
    int64_t size = (int64_t)crl_value_bytes(resident->structure.type);
    return crl_exchange(s, host, (const char *)resident->values.store + offset * size,
                        (size_t)(values * size));
}

CRL_INTERNAL caracal_status crl_read_front_factors(caracal_solver *s, const crl_front *front,
                                                   void *host) {
    return crl_read_from_front(s, front, front->inverse, CRL_SIDES * front->side_step, host);
}

static caracal_status crl_read_spread_pivots(caracal_solver *s, void *host) {
    const crl_sweeps *sweeps = &s->numeric.plan.sweeps;
    int type = s->numeric.resident.structure.type;
    crl_number inverse[CRL_BLOCK * CRL_BLOCK]; /* room for any type */
    for (const crl_front *front = sweeps->front; front < sweeps->front + sweeps->fronts; front++) {
        for (int32_t col = 0; col < front->pivots; col += CRL_BLOCK) {
            int64_t order = crl_sweep_rows(front, col);
            CRL_TRY(crl_read_from_front(s, front, crl_inverse_offset(front, CRL_U, col),
                                        order * order, inverse));
            for (int32_t i = 0; i < order; i++) {
                crl_number_put(type, host, front->first_pivot + col + i,
                               crl_number_at(type, inverse, i * (order + 1)));
            }
        }
    }
    return CARACAL_OK;
}

/* One executor can gather them, which is far quicker than a copy for each block. */
CRL_INTERNAL caracal_status crl_read_inverse_pivots(caracal_solver *s, void *host) {
    if (crl_is_spread(s)) {
        return crl_read_spread_pivots(s, host);
    }
    const crl_resident *resident = &s->numeric.resident;
    crl_auxiliary job = crl_auxiliary_of(CRL_AUX_DIAGONAL);
    job.target = s->numeric.narrow.z;
    crl_run_auxiliary(s, &job);
    CRL_TRY(crl_finish_work(s, NULL));
    return crl_exchange(s, host, job.target,
                        (size_t)resident->structure.system.n *
                            crl_value_bytes(resident->structure.type));
}
