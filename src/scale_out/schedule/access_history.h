/* The access history: for every byte of some buffers, the step that wrote it last and those that
 * have read it since. */
#ifndef CRL_ACCESS_HISTORY_H
#define CRL_ACCESS_HISTORY_H

#include "dag.h"

/* Bytes with one history. A buffer's extents cover it, and form a search tree. */
typedef struct crl_extent {
    int64_t first;
    int64_t end;
    int32_t child[2];
    int32_t writer;  /* these two are -1 for none */
    int32_t reading; /* the latest */
} crl_extent;

/* An item in a list of readers. Extents share the tails of their lists. */
typedef struct crl_reading {
    int32_t step;
    int32_t earlier;
} crl_reading;

typedef struct crl_access_history {
    crl_pool *pool;
    crl_dag *dag;
    int32_t *root; /* for each buffer */
    crl_extent *extent;
    int32_t extents;
    int32_t spare; /* unused extents, linked by child[0] */
    crl_reading *reading;
    int32_t readings;
} crl_access_history;

/* Close it even if the pool has failed. */
CRL_INTERNAL void crl_open_history(crl_pool *pool, crl_dag *dag, int32_t buffers,
                                   crl_access_history *history);
CRL_INTERNAL void crl_close_history(crl_access_history *history);
/* Records that the DAG's last step, numbered `step`, accesses the bytes from `first` to `end`,
 * and makes it follow the earlier steps that this conflicts with. */
CRL_INTERNAL void crl_record_access(crl_access_history *history, int32_t step, int32_t buffer,
                                    int64_t first, int64_t end, int writes);

#endif
