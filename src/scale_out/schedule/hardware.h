/* A model of a machine, and of what work costs on it. Times are in seconds. */
#ifndef CRL_HARDWARE_H
#define CRL_HARDWARE_H

#include "../../plan/schedule.h"

typedef struct crl_hardware {
    int multiprocessors;
    double flops;            /* a second, in a large product in double precision */
    double single_flops;     /* the same in single precision */
    double memory_rate;      /* this and the next three are bytes a second */
    double host_link_rate;   /* each way, while the other is idle */
    double host_duplex_rate; /* each way, while both are busy */
    double peer_link_rate;   /* into a device, and out of it */
    double kernel_latency;   /* from the end of one kernel to the start of one that waits for it */
    double copy_latency;     /* likewise for a copy */
    double crowded_latency;  /* more, until less urgent work that fills the device makes room */
    double issue_time;       /* the host's, for one step */
} crl_hardware;

/* The most shared memory for a thread block of an H100. */
enum { CRL_H100_SHARED_BYTES = 227 * 1024 };

CRL_INTERNAL crl_hardware crl_h100(void);
/* On the whole device. `flops` counts a complex operation as one. */
CRL_INTERNAL double crl_arithmetic_seconds(const crl_hardware *hardware, int type, double flops);
CRL_INTERNAL crl_cost crl_launch_cost(const crl_hardware *hardware, const crl_plan *plan,
                                      const crl_launch *launch, int type);
/* The BLAS's C -= A B, where C is rows x cols. */
CRL_INTERNAL crl_cost crl_product_cost(const crl_hardware *hardware, int type, int64_t rows,
                                       int64_t cols, int64_t depth);
/* A kernel that is bound by reading and writing this many bytes in all. */
CRL_INTERNAL crl_cost crl_traffic_cost(const crl_hardware *hardware, double bytes);

#endif
