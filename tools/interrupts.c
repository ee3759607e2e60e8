/* ISO C lets a signal handler remove no file, so this module needs POSIX. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier) */

#include "interrupts.h"

#include <signal.h>
#include <stddef.h>
#include <unistd.h>

enum { MOST_UNFINISHED = 2 };

static const char *volatile unfinished[MOST_UNFINISHED];

/* The program still dies of the signal, so that a shell's loop around it stops too. */
static void remove_and_die(int number) {
    for (int i = 0; i < MOST_UNFINISHED; i++) {
        const char *path = unfinished[i];
        if (path) {
            unlink(path);
        }
    }
    signal(number, SIG_DFL);
    raise(number);
}

/* A signal that the caller ignores, as nohup does, stays ignored. */
static void catch_signals(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXCPU, SIGXFSZ};
    struct sigaction action = {.sa_handler = remove_and_die};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction before;
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler == SIG_DFL) {
            sigaction(numbers[i], &action, NULL);
        }
    }
}

static void replace(const char *old_path, const char *new_path) {
    for (int i = 0; i < MOST_UNFINISHED; i++) {
        if (unfinished[i] == old_path) {
            unfinished[i] = new_path;
            return;
        }
    }
}

void interrupts_remove(const char *path) {
    catch_signals();
    replace(NULL, path);
}

void interrupts_forget(const char *path) {
    replace(path, NULL);
}
