/* Simulated devices that take their steps in a random legal order, or that are ranks. */
#ifndef TRANSPORT_H
#define TRANSPORT_H

#include "../src/scale_out/team/team.h"

/* Carries bytes between ranks, in place of NCCL. Sending and receiving block for `timeout` seconds
 * at most, and return whether they succeeded. */
typedef struct test_link {
    int rank;
    int ranks;
    int (*send)(void *context, int to, const void *bytes, size_t count, double timeout);
    int (*receive)(void *context, int from, void *bytes, size_t count, double timeout);
    void *context;
    void (*disconnect)(void *context); /* makes the others' calls fail at once */
} test_link;

/* `link` is NULL without ranks. A seed of 0 keeps the schedule's order. */
void use_test_transport(crl_hooks *hooks, const test_link *link, uint64_t shuffle_seed);

#endif
