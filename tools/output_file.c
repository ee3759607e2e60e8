/* ISO C can neither tell a file from a device nor follow a link, so this module needs POSIX. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier) */

#include "output_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "interrupts.h"
#include "paths.h"

bool output_replaces_file(const char *path) {
    struct stat file;
    return !path_is_stdout(path) && stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

static bool is_device_or_pipe(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
}

static void forget_temporary(output_file *out) {
    interrupts_forget(out->temporary);
    free(out->temporary);
    out->temporary = NULL;
}

void output_discard(output_file *out) {
    if (out->stream && out->stream != stdout) {
        fclose(out->stream);
    }
    if (out->temporary) {
        remove(out->temporary);
        forget_temporary(out);
    }
    free(out->target);
    memset(out, 0, sizeof *out);
}

/* Records the cause in errno, and leaves nothing behind. */
static bool give_up(output_file *out, failure *why) {
    failure_set(why, "cannot write: %s", strerror(errno));
    output_discard(out);
    return false;
}

/* A name that is taken may be an input's, or left by a run that was killed. It is passed over. */
static char *free_name_beside(const char *target) {
    size_t size = strlen(target) + 32;
    char *name = malloc(size);
    struct stat taken;
    for (long number = getpid(); name; number++) {
        snprintf(name, size, "%s.%ld.part", target, number);
        if (lstat(name, &taken) != 0) {
            break;
        }
    }
    return name;
}

static bool create_temporary(output_file *out) {
    out->temporary = free_name_beside(out->target);
    if (!out->temporary) {
        return false;
    }
    interrupts_remove(out->temporary);
    out->stream = fopen(out->temporary, "wx");
    if (!out->stream) {
        forget_temporary(out);
    }
    return out->stream != NULL;
}

/* The new file gets the old one's permissions, and only if those allow writing. */
static bool open_replacement(output_file *out, const char *path) {
    struct stat old;
    out->target = path_resolve(path);
    if (!out->target) {
        return false;
    }
    if (stat(path, &old) != 0) {
        return create_temporary(out);
    }
    if (S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return false;
    }
    return access(path, W_OK) == 0 && create_temporary(out) &&
           fchmod(fileno(out->stream), old.st_mode & 0777) == 0;
}

bool output_is_direct(const char *path) {
    return path_is_stdout(path) || is_device_or_pipe(path);
}

bool output_open(output_file *out, const char *path, failure *why) {
    memset(out, 0, sizeof *out);
    if (path_is_stdout(path)) {
        out->stream = stdout;
        return true;
    }
    if (is_device_or_pipe(path)) {
        out->stream = fopen(path, "w");
        return out->stream || give_up(out, why);
    }
    return open_replacement(out, path) || give_up(out, why);
}

bool output_check(const char *path, failure *why) {
    /* Opening and closing a pipe would tell its reader that all is done. */
    if (is_device_or_pipe(path)) {
        return true;
    }
    output_file out;
    bool ok = output_open(&out, path, why);
    output_discard(&out);
    return ok;
}

bool output_is_empty(const output_file *out) {
    struct stat file;
    return fstat(fileno(out->stream), &file) == 0 && file.st_size == 0;
}

bool output_finish(output_file *out, failure *why) {
    if (fflush(out->stream) != 0 || ferror(out->stream)) {
        return give_up(out, why);
    }
    if (out->temporary) {
        if (fsync(fileno(out->stream)) != 0 || rename(out->temporary, out->target) != 0) {
            return give_up(out, why);
        }
        forget_temporary(out);
    }
    output_discard(out);
    return true;
}
