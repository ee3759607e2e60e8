/* Children of a fork get their parent's answers, whatever threads it had. Needs OpenMP. */
#define _POSIX_C_SOURCE 200809L

#include "caracal.h"

#include <dirent.h>
#include <pthread.h>
#include <stdio.h>

#include "children.h"
#include "workload.h"

static uint64_t expected;
static handles inherited;

static int new_handles_work(void) {
    return use_new_handles(THREADS) == expected && use_new_handles(0) == expected;
}

static int inherited_handles_work(void) {
    int work = use_handles(&inherited) == expected;
    close_handles(&inherited);
    return work;
}

static int two_generations_work(void) {
    return holds_in_a_child(inherited_handles_work) && new_handles_work() &&
           holds_in_a_child(new_handles_work);
}

static int works_at_the_first_call(void) {
    return use_new_handles(THREADS) != 0;
}

/* The pool's threads outlive the call, and Linux lists them beside "." and "..". */
static int keeps_a_pool_and_forks(void) {
    int works = works_at_the_first_call();
#if defined(__GLIBC__) && 100 * __GLIBC__ + __GLIBC_MINOR__ >= 232
    struct dirent **threads;
    works &= scandir("/proc/self/task", &threads, NULL, NULL) >= 2 + THREADS;
#endif
    return works && holds_in_a_child(works_at_the_first_call);
}

static void *solve_and_fork(void *works) {
    *(int *)works = new_handles_work() && holds_in_a_child(new_handles_work);
    return NULL;
}

static int another_thread_forks(void) {
    pthread_t thread;
    int works = 0;
    return !pthread_create(&thread, NULL, solve_and_fork, &works) && !pthread_join(thread, NULL) &&
           works;
}

static int fails(int holds, const char *what) {
    if (!holds) {
        printf("failed: %s\n", what);
    }
    return !holds;
}

int main(void) {
    assemble();
    int failures = fails(holds_in_a_child(keeps_a_pool_and_forks), "a fork before any thread");

    start_the_pool();
    failures += fails(holds_in_a_child(works_at_the_first_call), "only the program had threads");

    expected = use_new_handles(THREADS);
    failures += fails(expected != 0, "the parent");
    failures += fails(holds_in_a_child(new_handles_work), "the parent destroyed its handles");

    failures += fails(open_handles(&inherited, THREADS) && use_handles(&inherited), "opening");
    failures += fails(holds_in_a_child(inherited_handles_work), "inherited handles");
    failures += fails(holds_in_a_child(two_generations_work), "grandchildren");
    failures += fails(another_thread_forks(), "a fork from another thread");
    failures += fails(inherited_handles_work(), "the parent after its forks");
    return failures;
}
