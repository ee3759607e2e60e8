/* The solvers that can be measured. */
#ifndef BENCH_CONTENDERS_H
#define BENCH_CONTENDERS_H

#include "measure.h"

/* ---- Caracal ---- */

enum { MOST_OPTIONS = 16, OPTION_SIZE = 64 };

/* Options for caracal_set. Start with a zeroed struct. */
typedef struct option_list {
    int count;
    char names[MOST_OPTIONS][OPTION_SIZE];
    char values[MOST_OPTIONS][OPTION_SIZE];
    char text[2 * MOST_OPTIONS * OPTION_SIZE]; /* all of them, for reports */
    double (*eviction)(double age);            /* the cache's policy, which is no public option */
} option_list;

/* Adds "NAME=VALUE", if Caracal accepts it. */
bool option_list_add(option_list *options, const char *assignment, failure *why);
/* Adds the option `backend`. For "cpu" it also keeps all later workloads on the host. */
bool option_list_add_backend(option_list *options, const char *backend, failure *why);

/* The options must outlive the contender and its measurements. */
contender contender_caracal(const option_list *options);
/* Caracal's batch calls, with the default options, for a workload that has members. */
contender contender_batch(void);

/* ---- cuDSS: in its own ordering, with its threading layer ---- */

/* General LU, unless the name says otherwise. A symmetric mode has a copy of the lower triangle. */
typedef enum peer_setting {
    PEER_NO_MATCHING,
    PEER_MATCHING, /* maximum product, with scaling */
    PEER_REFINED,  /* matching, and two steps of refinement */
    PEER_REFINED_NO_MATCHING,
    PEER_LDL_NO_MATCHING,
    PEER_LDL_REFINED_NO_MATCHING,
    PEER_LDL, /* it chooses its own matching */
    PEER_LDL_REFINED,
    PEER_CHOLESKY
} peer_setting;

/* Starts cuDSS for the whole process, or says why it cannot run. */
bool peer_start(failure *why);
void peer_stop(void);
/* Unless it is 0, later sessions use the hybrid memory mode with this many bytes on the device. */
void peer_limit_memory(int64_t bytes);

/* Needs peer_start to have succeeded. */
contender contender_cudss(peer_setting setting, double tolerance);
/* Measures it in the setting that refactors fastest among those that reach the tolerance. */
measurement measure_cudss_at_its_best(const workload *w, double tolerance);

#endif
