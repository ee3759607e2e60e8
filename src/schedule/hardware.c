/* The machines, and what work costs on them. */
#include "hardware.h"

CRL_INTERNAL crl_hardware crl_h100(void) {
    crl_hardware h100 = {"H100", 132, 57e12, 2.99e12, 40e9, 0.8 * 450e9, 2e-6, 8e-6, 4e-6};
    return h100;
}

CRL_INTERNAL crl_hardware crl_rtx_2080_ti(void) {
    crl_hardware rtx = {"RTX 2080 Ti", 68, 0.42e12, 616e9, 12e9, 12e9, 2e-6, 8e-6, 4e-6};
    return rtx;
}

static crl_cost crl_cost_of(double busy, double latency) {
    crl_cost cost = {busy + latency, busy / (busy + latency)};
    return cost;
}

CRL_INTERNAL crl_cost crl_traffic_cost(const crl_hardware *hardware, double bytes) {
    return crl_cost_of(bytes / hardware->memory_rate, 2e-6);
}

CRL_INTERNAL crl_cost crl_product_cost(const crl_hardware *hardware, int type, int64_t rows,
                                       int64_t cols, int64_t depth) {
    double entries = (double)rows * (double)cols;
    double flops = (crl_is_complex(type) ? 8 : 2) * entries * (double)depth;
    double bytes = 2 * entries * (double)crl_value_bytes(type);
    return crl_cost_of(CRL_MAX(1.1 * flops / hardware->flops, 1.4 * bytes / hardware->memory_rate),
                       1e-5);
}

CRL_INTERNAL crl_cost crl_launch_cost(const crl_hardware *hardware, const crl_plan *plan,
                                      const crl_launch *launch, int type) {
    if (launch->kind == CRL_LAUNCH_GEMM) {
        const crl_update_task *task = &plan->update_task[launch->first_task];
        return crl_product_cost(hardware, type, task->rows, task->cols, task->depth);
    }
    double flops = (crl_is_complex(type) ? 4 : 1) * launch->flops;
    double bytes = launch->values_moved * (double)crl_value_bytes(type);
    return crl_cost_of(1.4 * flops / hardware->flops + bytes / hardware->memory_rate,
                       launch->kind == CRL_LAUNCH_UPDATE ? 5e-6 : 2e-5);
}
