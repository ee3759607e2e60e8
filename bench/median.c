#define _POSIX_C_SOURCE 200809L
#include "median.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

enum { SAMPLE_ROOM = 64 };

static double read_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

double wall_ms(void) {
    return read_ms(CLOCK_MONOTONIC);
}

double processor_ms(void) {
    return read_ms(CLOCK_PROCESS_CPUTIME_ID);
}

static int by_value(const void *left, const void *right) {
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double median_of(double *samples, int count) {
    qsort(samples, count, sizeof *samples, by_value);
    return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

double median_ms(const timer *t, bool (*step)(void *context), void *context) {
    double samples[SAMPLE_ROOM];
    double spent = 0;
    int count = 0;
    do {
        double start = t->now_ms();
        if (!step(context)) {
            return NAN;
        }
        samples[count] = t->now_ms() - start;
        spent += samples[count++];
    } while (count < t->most_samples && count < SAMPLE_ROOM && spent < t->enough_ms);
    return median_of(samples, count);
}
