/* Timing a step that can be repeated. */
#ifndef BENCH_MEDIAN_H
#define BENCH_MEDIAN_H

#include <stdbool.h>

/* Milliseconds since some fixed moment: by the wall, and of this process's use of processors. */
double wall_ms(void);
double processor_ms(void);

/* Sorts the samples, of which there must be at least one. */
double median_of(double *samples, int count);

typedef struct timer {
    double (*now_ms)(void);
    int most_samples; /* up to 64 */
    double enough_ms; /* no sample starts after this */
} timer;

/* The median time of step(context), or NaN as soon as that fails. */
double median_ms(const timer *t, bool (*step)(void *context), void *context);

#endif
