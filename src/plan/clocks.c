/* Vector clocks (Fidge, 1988). */
#include "clocks.h"

CRL_INTERNAL crl_clocks crl_new_clocks(crl_pool *pool, int32_t lanes, int64_t most_steps) {
    crl_clocks clocks;
    clocks.lanes = lanes;
    clocks.steps = 0;
    clocks.lane = CRL_TEMPORARY(pool, int32_t, most_steps);
    clocks.last = CRL_TEMPORARY(pool, int32_t, lanes);
    clocks.needed = CRL_TEMPORARY(pool, int32_t, lanes);
    clocks.ended = CRL_TEMPORARY(pool, int32_t, most_steps * lanes);
    if (!pool->failed) {
        crl_fill(clocks.last, lanes, -1);
        crl_fill(clocks.needed, lanes, -1);
    }
    return clocks;
}

static int32_t *crl_ended_before(const crl_clocks *clocks, int32_t step) {
    return clocks->ended + (int64_t)step * clocks->lanes;
}

CRL_INTERNAL void crl_clocks_need(crl_clocks *clocks, int32_t step) {
    int32_t *needed = &clocks->needed[clocks->lane[step]];
    *needed = CRL_MAX(*needed, step);
}

CRL_INTERNAL int crl_clocks_follow_lane(const crl_clocks *clocks, int32_t lane) {
    int follows = clocks->needed[lane] == clocks->last[lane];
    for (int32_t other = 0; other < clocks->lanes && !follows; other++) {
        int32_t needed = clocks->needed[other];
        follows = needed >= 0 && crl_ended_before(clocks, needed)[lane] == clocks->last[lane];
    }
    return follows;
}

static void crl_learn_ended(const crl_clocks *clocks, int32_t step, int32_t *ended) {
    const int32_t *known = crl_ended_before(clocks, step);
    for (int32_t lane = 0; lane < clocks->lanes; lane++) {
        ended[lane] = CRL_MAX(ended[lane], known[lane]);
    }
}

CRL_INTERNAL int32_t crl_clocks_add(crl_clocks *clocks, int32_t lane, int32_t *wait) {
    int32_t *ended = crl_ended_before(clocks, clocks->steps);
    int32_t *needed = clocks->needed;
    int32_t waits = 0;
    needed[lane] = clocks->last[lane];
    crl_fill(ended, clocks->lanes, -1);
    for (int32_t other = 0; other < clocks->lanes; other++) {
        if (needed[other] >= 0) {
            crl_learn_ended(clocks, needed[other], ended);
        }
    }
    for (int32_t other = 0; other < clocks->lanes; other++) {
        if (other != lane && needed[other] > ended[other]) {
            wait[waits++] = needed[other];
        }
        ended[other] = CRL_MAX(ended[other], needed[other]);
        needed[other] = -1;
    }
    clocks->lane[clocks->steps] = lane;
    clocks->last[lane] = clocks->steps++;
    return waits;
}
