/* Making a schedule from steps in an order that would be right if they ran one by one, and from the
 * memory that each reads and writes. The waits, the streams and the order of issue follow.
 *
 * After running out of memory the calls do nothing, and finishing says so. */
#ifndef CRL_DAG_H
#define CRL_DAG_H

#include "hardware.h"

typedef struct crl_dag crl_dag;

/* NULL when out of memory, which the other calls accept. */
CRL_INTERNAL crl_dag *crl_start_dag(const crl_memory *mem, int32_t devices);
/* These three return the step's number within the DAG. A copy declares its own accesses. */
CRL_INTERNAL int32_t crl_dag_add_work(crl_dag *dag, int32_t device, int32_t job, int urgency,
                                      crl_cost cost);
CRL_INTERNAL int32_t crl_dag_add_nothing(crl_dag *dag, int32_t device, int urgency);
CRL_INTERNAL int32_t crl_dag_add_copy(crl_dag *dag, int action, crl_address to, crl_address from,
                                      int64_t bytes, int urgency);
/* These two are about the step that was added last. Writing includes reading. */
enum { CRL_READS, CRL_WRITES };
CRL_INTERNAL void crl_dag_accesses(crl_dag *dag, crl_address address, int64_t bytes, int writes);
CRL_INTERNAL void crl_dag_follows(crl_dag *dag, int32_t earlier_step); /* -1 is none */
/* Chooses streams and an order for that hardware, and frees the DAG. The same DAG always gives
 * the same schedule. Free the schedule even after a failure. */
CRL_INTERNAL caracal_status crl_finish_dag(crl_dag *dag, const crl_hardware *hardware,
                                           crl_schedule *schedule);
CRL_INTERNAL void crl_schedule_free(const crl_memory *mem, crl_schedule *schedule);

static inline int64_t crl_bytes_sent(const crl_schedule *schedule) {
    int64_t bytes = 0;
    for (int64_t s = 0; s < schedule->steps; s++) {
        bytes += schedule->step[s].action == CRL_DO_SEND ? schedule->step[s].bytes : 0;
    }
    return bytes;
}

#endif
