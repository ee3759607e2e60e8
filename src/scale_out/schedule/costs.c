/* What work costs. A kernel has three limits: the latency of its thread blocks, which run in waves,
 * its arithmetic and its traffic. They overlap, but not fully, so its time is the root of the sum
 * of their squares. The constants were fitted to launches timed one by one on an H100. */
#include "hardware.h"

/* Shares of the hardware's rates that kernels reach. */
#define CRL_PRODUCT_MEMORY_SHARE 0.8
#define CRL_PANEL_MEMORY_SHARE 0.5
#define CRL_TILE_FLOPS_SHARE 0.5 /* in narrow updates, and in any without tensor cores */
#define CRL_WIDE_TILE_FLOPS_SHARE 0.72

/* Latencies of one thread block. */
#define CRL_PANEL_PIVOT_LATENCY 0.35e-6
#define CRL_SMALL_PIVOT_LATENCY 0.9e-6
#define CRL_SMALL_ROW_LATENCY 0.08e-6 /* for assembling a front and storing it */
#define CRL_COMPLEX_PIVOT_FACTOR 1.6
#define CRL_TILE_LATENCY 3.6e-6
#define CRL_ASSEMBLED_TILE_LATENCY 11.5e-6

/* Filling the device at a kernel's start, and draining it at the end. */
#define CRL_PRODUCT_RAMP 10e-6
#define CRL_TRAFFIC_RAMP 2e-6

/* This many thread blocks keep other kernels off a multiprocessor. */
enum { CRL_BLOCKS_TO_FILL = 2 };

typedef struct crl_kernel_limits {
    double block_latency;
    int resident_blocks; /* on a multiprocessor */
    double arithmetic;   /* this and the next are seconds on the whole device */
    double traffic;
} crl_kernel_limits;

static double crl_overlapped(double a, double b) {
    return sqrt(a * a + b * b);
}

CRL_INTERNAL double crl_arithmetic_seconds(const crl_hardware *hardware, int type, double flops) {
    return (crl_is_complex(type) ? 4 : 1) * flops /
           (crl_is_single(type) ? hardware->single_flops : hardware->flops);
}

static double crl_traffic_seconds(const crl_hardware *hardware, int type, double values) {
    return values * (double)crl_value_bytes(type) / hardware->memory_rate;
}

/* Other work can use the device during the ramp. */
static crl_cost crl_ramped_cost(double busy, double ramp) {
    crl_cost cost = {busy + ramp, busy / (busy + ramp)};
    return cost;
}

CRL_INTERNAL crl_cost crl_traffic_cost(const crl_hardware *hardware, double bytes) {
    return crl_ramped_cost(bytes / (CRL_PRODUCT_MEMORY_SHARE * hardware->memory_rate),
                           CRL_TRAFFIC_RAMP);
}

static double crl_padded_flops(int64_t rows, int64_t cols, int64_t depth, int64_t tile) {
    int64_t entries = CRL_ROUND_UP(rows, tile) * CRL_ROUND_UP(cols, tile);
    return 2 * (double)entries * (double)depth;
}

/* Only C's traffic counts: that of A and B hides behind the arithmetic. */
CRL_INTERNAL crl_cost crl_product_cost(const crl_hardware *hardware, int type, int64_t rows,
                                       int64_t cols, int64_t depth) {
    double arithmetic =
        crl_arithmetic_seconds(hardware, type, crl_padded_flops(rows, cols, depth, CRL_TILE));
    double traffic = crl_traffic_seconds(hardware, type, 2 * (double)rows * (double)cols);
    return crl_ramped_cost(crl_overlapped(arithmetic, traffic / CRL_PRODUCT_MEMORY_SHARE),
                           CRL_PRODUCT_RAMP);
}

static double crl_pivot_factor(int type) {
    return crl_is_complex(type) ? CRL_COMPLEX_PIVOT_FACTOR : 1;
}

/* Each pivot of a small front costs one flop for each value that the front moves. */
static void crl_limit_small_launch(const crl_launch *launch, int type, crl_kernel_limits *limits) {
    int order = CRL_SMALL_ORDER(launch->size_class);
    double pivots = launch->flops / CRL_MAX(launch->values_moved, 1);
    int fitting = crl_small_fronts_at_once(order, crl_value_bytes(type), CRL_H100_SHARED_BYTES);
    limits->block_latency =
        pivots * crl_pivot_factor(type) * CRL_SMALL_PIVOT_LATENCY + order * CRL_SMALL_ROW_LATENCY;
    limits->resident_blocks = CRL_MAX(fitting, 1);
}

static void crl_limit_panel_launch(const crl_plan *plan, const crl_launch *launch, int type,
                                   crl_kernel_limits *limits) {
    int32_t pivots = 0;
    for (int32_t t = 0; t < launch->tasks; t++) {
        pivots = CRL_MAX(pivots, plan->panel_task[launch->first_task + t].pivots);
    }
    limits->block_latency = (pivots + 2) * crl_pivot_factor(type) * CRL_PANEL_PIVOT_LATENCY;
    limits->resident_blocks = type == CARACAL_COMPLEX_DOUBLE ? 2 : 3;
    limits->traffic /= CRL_PANEL_MEMORY_SHARE;
}

/* A warp computes a quarter of a tile, or nothing. Tiles that assemble mostly make wide updates. */
static void crl_limit_update_launch(const crl_hardware *hardware, const crl_plan *plan,
                                    const crl_launch *launch, int type, crl_kernel_limits *limits) {
    const crl_update_task *task = &plan->update_task[launch->first_task];
    double flops = 0;
    for (int32_t t = 0; t < launch->tasks; t++) {
        flops += crl_padded_flops(task[t].rows, task[t].cols, task[t].depth, CRL_TILE / 2);
    }
    int is_wide = crl_assembles(task) && !crl_is_single(type);
    limits->block_latency = crl_assembles(task) ? CRL_ASSEMBLED_TILE_LATENCY : CRL_TILE_LATENCY;
    limits->resident_blocks = type == CARACAL_COMPLEX_DOUBLE ? 2 : 4;
    limits->arithmetic = crl_arithmetic_seconds(hardware, type, flops) /
                         (is_wide ? CRL_WIDE_TILE_FLOPS_SHARE : CRL_TILE_FLOPS_SHARE);
    /* An assembled tile is written but not read. Its latency covers reading the children. */
    limits->traffic /= crl_assembles(task) ? 2 : CRL_PRODUCT_MEMORY_SHARE;
}

static crl_cost crl_kernel_cost(const crl_hardware *hardware, const crl_kernel_limits *limits,
                                int32_t blocks) {
    double spread = (double)CRL_MAX(blocks, 1) / hardware->multiprocessors;
    double waves = spread / limits->resident_blocks;
    double busy = crl_overlapped(limits->arithmetic / CRL_MIN(spread, 1), limits->traffic);
    crl_cost cost;
    cost.alone = crl_overlapped(limits->block_latency * CRL_MAX(waves, 1), busy);
    cost.share = CRL_MIN(spread / (double)CRL_BLOCKS_TO_FILL, 1);
    return cost;
}

CRL_INTERNAL crl_cost crl_launch_cost(const crl_hardware *hardware, const crl_plan *plan,
                                      const crl_launch *launch, int type) {
    if (launch->kind == CRL_LAUNCH_GEMM) {
        const crl_update_task *task = &plan->update_task[launch->first_task];
        return crl_product_cost(hardware, type, task->rows, task->cols, task->depth);
    }
    crl_kernel_limits limits = {0, 1, crl_arithmetic_seconds(hardware, type, launch->flops),
                                crl_traffic_seconds(hardware, type, launch->values_moved)};
    if (launch->kind == CRL_LAUNCH_SMALL) {
        crl_limit_small_launch(launch, type, &limits);
    } else if (launch->kind == CRL_LAUNCH_PANEL) {
        crl_limit_panel_launch(plan, launch, type, &limits);
    } else if (launch->kind == CRL_LAUNCH_UPDATE) {
        crl_limit_update_launch(hardware, plan, launch, type, &limits);
    }
    return crl_kernel_cost(hardware, &limits, launch->blocks);
}
