/* Noticing a fork. The watch starts when the library is loaded, and not at its first call, because
 * the program or another library may start OpenMP's threads and fork before that call. */
#include "threads.h"

#if defined(_OPENMP) && !defined(_WIN32)
#include <errno.h>
#include <pthread.h>
#include <stdio.h>

#if defined(__GLIBC__) && 100 * __GLIBC__ + __GLIBC_MINOR__ >= 232
#include <sys/single_threaded.h>
#define CRL_IS_SINGLE_THREADED __libc_single_threaded
#else
#define CRL_IS_SINGLE_THREADED 0
#endif

/* This changes only as the library is being loaded, and inside fork(). */
static struct {
    int was_single_threaded; /* just before the latest fork */
    int has_lost_threads;
} crl_forks;

static void crl_before_fork(void) {
    __atomic_store_n(&crl_forks.was_single_threaded, CRL_IS_SINGLE_THREADED, __ATOMIC_RELAXED);
}

static void crl_after_fork_in_child(void) {
    crl_forks.has_lost_threads |= !crl_forks.was_single_threaded;
}

/* A child may load the library after the fork. Linux keeps that fact as PF_FORKNOEXEC, among the
 * flags in the ninth field of this file. See proc(5). */
static int crl_was_forked_before_loading(void) {
    enum { CRL_FORKED_WITHOUT_EXEC = 0x40 };
    char fields[256] = "";
    FILE *file = fopen("/proc/self/stat", "r");
    if (!file) {
        return 0;
    }
    fields[fread(fields, 1, sizeof fields - 1, file)] = '\0';
    fclose(file);
    /* The second field is the program's name in parentheses, which may hold any character. */
    const char *blank = strrchr(fields, ')');
    for (int field = 3; blank && field <= 9; field++) {
        blank = strchr(blank + 1, ' ');
    }
    return blank && (strtoul(blank, NULL, 10) & CRL_FORKED_WITHOUT_EXEC);
}

__attribute__((constructor)) static void crl_watch_for_forks(void) {
    int saved_errno = errno; /* a program starts with zero there */
    crl_forks.has_lost_threads = crl_was_forked_before_loading();
    pthread_atfork(crl_before_fork, NULL, crl_after_fork_in_child);
    errno = saved_errno;
}

CRL_INTERNAL int crl_has_lost_threads(void) {
    return crl_forks.has_lost_threads;
}
#else
CRL_INTERNAL int crl_has_lost_threads(void) {
    return 0;
}
#endif
