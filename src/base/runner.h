/* Data-parallel algorithms on a device. Such an algorithm is a sequence of steps, which the host
 * enqueues. A step calls one function for each of many items, in no order. Items that change the
 * same integer use atomic operations. Where one reads what another may be writing, either value
 * must lead to the same result in the end. So a loop on the host gives the result that a GPU does.
 *
 * A repeated step goes over its items in rounds. Its function also gets the round, and returns
 * whether it has more to do. The step ends with the first round in which no item has. */
#ifndef CRL_RUNNER_H
#define CRL_RUNNER_H

#include "base.h"

/* Keys that are not negative, each with a value. */
typedef struct crl_pairs {
    int32_t count;
    int32_t *key;
    int32_t *value;
} crl_pairs;

/* A pass of a radix sort counts the digits in each run of this many keys. */
enum { CRL_MOST_DIGIT_BITS = 8, CRL_SORTED_RUN = 2048 };

/* A stable copy of the pairs, in the order of one digit of their keys. */
typedef struct crl_sort_pass {
    crl_pairs from;
    crl_pairs to;
    int32_t shift;
    int32_t digits;
    int32_t *counts; /* room for one by digit and run, and one more */
} crl_sort_pass;

/* All but the last only enqueue. */
typedef struct crl_runner_ops {
    void (*run)(void *context, int step, int32_t items, const void *job);
    void (*repeat)(void *context, int step, int32_t items, const void *job, int32_t most_rounds,
                   int32_t *scratch);
    /* array[i], for i in [0, count], becomes the sum of the items before i. */
    void (*sum_prefixes)(void *context, int32_t *array, int32_t count, int32_t *scratch);
    void (*sort_by_digit)(void *context, const crl_sort_pass *pass, int32_t *scratch);
    void (*set_bytes)(void *context, void *memory, int value, size_t bytes);
    /* NULL, or quicker than the lender's copy. It returns 0 after a failure, which that reports. */
    int (*read)(void *context, const int32_t *number, int32_t *copy);
} crl_runner_ops;

enum { CRL_RUNNER_SCRATCH = 1024 }; /* the length of each `scratch` above */

/* Bytes for a stack's small arrays, and for the gaps that align its others. */
enum { CRL_STACK_SLACK = 1 << 16 };

/* Whoever owns the device. */
typedef struct crl_lender {
    void *(*lend)(void *owner, int64_t bytes); /* NULL if that much is not to be had */
    void (*take_back)(void *owner);
    /* Between the host and the device, either way. It waits, and reports any step that failed. */
    caracal_status (*copy)(void *owner, void *to, const void *from, size_t bytes);
} crl_lender;

enum { CRL_MOST_STACK_BUFFERS = 12 };

/* Its arrays are a stack in buffers of the device. To pop some, assign an earlier value to
 * `top`. After a failure nothing runs and every read gives 0, so one test at the end is enough. */
typedef struct crl_runner {
    const crl_runner_ops *ops; /* NULL where there is no device */
    void *context;
    const crl_lender *lender;
    void *owner;
    int buffers;
    char *buffer[CRL_MOST_STACK_BUFFERS];
    int64_t end[CRL_MOST_STACK_BUFFERS]; /* of each, on the scale of `top` */
    int64_t top;
    int may_grow;          /* by further buffers, which are borrowed when the others run out */
    caracal_status status; /* CARACAL_OUT_OF_MEMORY if the stack was refused, or is too small */
} crl_runner;

CRL_INTERNAL void crl_open_stack(crl_runner *runner, int64_t bytes);
/* In memory of the device that the caller has, and keeps. */
CRL_INTERNAL void crl_open_stack_in(crl_runner *runner, void *memory, int64_t bytes);
CRL_INTERNAL void crl_close_stack(crl_runner *runner);
CRL_INTERNAL void *crl_runner_push(crl_runner *runner, int64_t bytes);
CRL_INTERNAL void crl_runner_set(crl_runner *runner, void *memory, int value, int64_t bytes);
/* An array whose bytes all have that value. */
CRL_INTERNAL void *crl_runner_push_set(crl_runner *runner, int64_t bytes, int value);
#define CRL_STACK(runner, type, count)                                                             \
    ((type *)crl_runner_push(runner, (int64_t)sizeof(type) * (count)))
#define CRL_STACK_ZEROS(runner, type, count)                                                       \
    ((type *)crl_runner_push_set(runner, (int64_t)sizeof(type) * (count), 0))
#define CRL_STACK_SET_BITS(runner, type, count)                                                    \
    ((type *)crl_runner_push_set(runner, (int64_t)sizeof(type) * (count), 0xff))
/* A copy of an array of the host, or NULL for NULL. */
CRL_INTERNAL void *crl_runner_push_copy(crl_runner *runner, const void *array, int64_t bytes);
#define CRL_STACK_COPY(runner, type, array, count)                                                 \
    ((type *)crl_runner_push_copy(runner, array, (int64_t)sizeof(type) * (count)))

CRL_INTERNAL void crl_run_step(crl_runner *runner, int step, int32_t items, const void *job);
CRL_INTERNAL void crl_repeat_step(crl_runner *runner, int step, int32_t items, const void *job,
                                  int32_t most_rounds);
CRL_INTERNAL void crl_sum_prefixes(crl_runner *runner, int32_t *array, int32_t count);
CRL_INTERNAL crl_pairs crl_stack_pairs(crl_runner *runner, int32_t count);
/* A stable sort by keys up to `largest`. The pairs may trade arrays with the spare ones. */
CRL_INTERNAL void crl_sort_pairs(crl_runner *runner, crl_pairs *pairs, crl_pairs *spare,
                                 int32_t largest);
/* Between the host and the device, either way. These two wait for all that is enqueued. */
CRL_INTERNAL void crl_runner_copy(crl_runner *runner, void *to, const void *from, int64_t bytes);
CRL_INTERNAL int32_t crl_runner_read(crl_runner *runner, const int32_t *number);
#define CRL_FETCH(runner, to, from, count)                                                         \
    crl_runner_copy(runner, to, from, (int64_t)sizeof *(to) * (count))

#endif
