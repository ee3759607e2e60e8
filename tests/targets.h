/* Targets to plan for, as a solver's target_hook. */
#ifndef TARGETS_H
#define TARGETS_H

#include "../src/scale_out/schedule/hardware.h"
#include "../src/calls/solver.h"

typedef crl_target (*target_hook)(const crl_device *device, int type);

/* Small matrices get several block columns and coarse blocks, GEMMs, and a launch a class. */
static inline crl_target tiny_target(const crl_device *device, int type) {
    crl_target target = crl_target_of(device, type);
    target.multiprocessors = 1;
    target.update_bytes_floor = 0;
    target.gemm_flops = 1e6;
    target.block_column_width = CRL_TILE;
    return target;
}

/* Only the smallest class fits in shared memory, so even collectors are tiled. */
static inline crl_target cramped_target(const crl_device *device, int type) {
    crl_target target = crl_target_of(device, type);
    target.shared_bytes = crl_small_front_bytes(CRL_SMALL_ORDER(0), target.value_bytes);
    target.block_column_width = 2 * CRL_TILE;
    return target;
}

/* What an H100 gets, whatever the executor. */
static inline crl_target h100_target(const crl_device *device, int type) {
    crl_device h100 = *device;
    h100.shared_bytes = CRL_H100_SHARED_BYTES;
    h100.multiprocessors = 132;
    return crl_target_of(&h100, type);
}

#endif
