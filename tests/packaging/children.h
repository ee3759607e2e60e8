/* Running a test in a forked child, which is ended if it hangs. */
#ifndef CHILDREN_H
#define CHILDREN_H

#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 3, PATIENCE_IN_SECONDS = 120 };

static int holds_in_a_child(int (*test)(void)) {
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_IN_SECONDS);
        _exit(!test());
    }
    int status = 1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* Leaves the calling thread with a pool, as any use of OpenMP by a program or a library does. */
static void start_the_pool(void) {
#pragma omp parallel num_threads(THREADS)
    (void)getpid();
}

#endif
