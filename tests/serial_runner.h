/* Runs the steps of a data-parallel algorithm on the host, one item after another. */
#ifndef SERIAL_RUNNER_H
#define SERIAL_RUNNER_H

#include "../src/base/runner.h"

/* Unless it is 0, the items run last first. */
extern int serial_runner_is_reversed;

extern const crl_runner_ops serial_runner_ops;

/* One that needs no context. It keeps its stack in `*memory`, which starts as garbage. */
crl_runner serial_runner(void **memory);

#endif
