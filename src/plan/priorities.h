/* The priorities of list scheduling by critical path (Adam, Chandy and Dickson, 1974). The nodes of
 * a DAG are launches or steps. A node's bottom level is the time along the longest path that starts
 * with it, and the highest goes first. A queue is a skew heap (Sleator and Tarjan, 1986), named by
 * its first node, or -1 when empty. */
#ifndef CRL_PRIORITIES_H
#define CRL_PRIORITIES_H

#include "../base/base.h"

typedef struct crl_priority {
    double bottom_level;
    int32_t child[2]; /* in its queue */
} crl_priority;

/* Call it for each node from the last to the first, on an array that starts as zeros. The node
 * takes `time`, and waits for the nodes in wait[first .. first + waits). */
static inline void crl_rank_node(crl_priority *priority, int32_t node, double time,
                                 const int32_t *wait, int32_t first, int32_t waits) {
    priority[node].bottom_level += time;
    crl_fill(priority[node].child, 2, -1);
    for (int32_t w = first; w < first + waits; w++) {
        crl_priority *earlier = &priority[wait[w]];
        earlier->bottom_level = CRL_MAX(earlier->bottom_level, priority[node].bottom_level);
    }
}

/* Adds the queue `b`, which may be a single node, to `queue`. Ties go to the lower number. */
static inline void crl_enqueue(crl_priority *priority, int32_t *queue, int32_t b) {
    int32_t a = *queue;
    while (a >= 0 && b >= 0) {
        double lead = priority[a].bottom_level - priority[b].bottom_level;
        int32_t head = lead > 0 || (lead == 0 && a < b) ? a : b;
        b = head == a ? b : a;
        a = priority[head].child[1];
        priority[head].child[1] = priority[head].child[0];
        *queue = head;
        queue = &priority[head].child[0];
    }
    *queue = CRL_MAX(a, b);
}

static inline int32_t crl_dequeue(crl_priority *priority, int32_t *queue) {
    int32_t head = *queue;
    *queue = priority[head].child[0];
    crl_enqueue(priority, queue, priority[head].child[1]);
    return head;
}

#endif
