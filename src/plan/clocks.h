/* Vector clocks, which tell the waits that a step needs from those that are implied.
 *
 * Steps are numbered as they are added, each to a lane, within which they run in order. */
#ifndef CRL_CLOCKS_H
#define CRL_CLOCKS_H

#include "pool.h"

/* In these arrays, -1 is no step. */
typedef struct crl_clocks {
    int32_t lanes;
    int32_t steps;
    int32_t *lane;   /* of each step */
    int32_t *last;   /* in each lane */
    int32_t *needed; /* the last in each lane that the next step needs */
    int32_t *ended;  /* for each step, the last in each lane that is sure to end before it starts */
} crl_clocks;

/* Their arrays are the pool's temporaries. */
CRL_INTERNAL crl_clocks crl_new_clocks(crl_pool *pool, int32_t lanes, int64_t most_steps);

/* The next step must follow this one. */
CRL_INTERNAL void crl_clocks_need(crl_clocks *clocks, int32_t step);
/* Whether its needs make the next step follow all that a lane has so far. */
CRL_INTERNAL int crl_clocks_follow_lane(const crl_clocks *clocks, int32_t lane);
/* Adds the next step. Lists in `wait` the needs that nothing else implies, and counts them. */
CRL_INTERNAL int32_t crl_clocks_add(crl_clocks *clocks, int32_t lane, int32_t *wait);

#endif
