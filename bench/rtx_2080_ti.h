/* A second machine for the simulator, with slow arithmetic in double precision and slow links. */
#ifndef BENCH_RTX_2080_TI_H
#define BENCH_RTX_2080_TI_H

#include "../src/scale_out/schedule/hardware.h"

/* Published rates. Its latencies are taken to be the H100's, except where arithmetic sets them. */
static inline crl_hardware rtx_2080_ti(void) {
    crl_hardware rtx = crl_h100();
    rtx.multiprocessors = 68;
    rtx.flops = 0.42e12;
    rtx.single_flops = 13.4e12;
    rtx.memory_rate = 616e9;
    /* PCIe 3.0 x16 joins these cards to the host and to each other. */
    rtx.host_link_rate = 0.7 * 15.75e9;
    rtx.host_duplex_rate = 0.7 * rtx.host_link_rate;
    rtx.peer_link_rate = rtx.host_link_rate;
    /* Half the time of a thread block that computes a tile of depth 512. */
    rtx.crowded_latency = CRL_TILE * CRL_TILE * 512.0 / (rtx.flops / rtx.multiprocessors);
    return rtx;
}

#endif
