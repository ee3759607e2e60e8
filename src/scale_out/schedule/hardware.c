/* The machine that schedules are made for. */
#include "hardware.h"

/* Measured on an H100 SXM with 80 GB, except for NVLink. */
CRL_INTERNAL crl_hardware crl_h100(void) {
    crl_hardware h100;
    h100.multiprocessors = 132;
    h100.flops = 55e12;
    h100.single_flops = 48e12;
    h100.memory_rate = 2.99e12;
    h100.host_link_rate = 44e9;
    h100.host_duplex_rate = 31e9;
    h100.peer_link_rate = 0.7 * 450e9; /* a cautious share of the published rate */
    h100.kernel_latency = 2e-6;
    h100.copy_latency = 8e-6; /* cautious too: the slowest to the host took 6 */
    h100.crowded_latency = 25e-6;
    h100.issue_time = 8e-6; /* a kernel takes 4, and a call of cuBLAS 12 */
    return h100;
}
