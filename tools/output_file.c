/* ISO C can neither tell a file from a device nor follow a link, so this module needs POSIX. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier) */

#include "output_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_is_stdout(const char *path) {
    struct stat file;
    struct stat standard;
    return strcmp(path, "-") == 0 ||
           (stat(path, &file) == 0 && fstat(STDOUT_FILENO, &standard) == 0 &&
            file.st_dev == standard.st_dev && file.st_ino == standard.st_ino &&
            !S_ISCHR(file.st_mode));
}

bool output_replaces_file(const char *path) {
    struct stat file;
    return !output_is_stdout(path) && stat(path, &file) == 0 && S_ISREG(file.st_mode);
}

static bool is_device_or_pipe(const char *path) {
    struct stat file;
    return stat(path, &file) == 0 && !S_ISREG(file.st_mode) && !S_ISDIR(file.st_mode);
}

static void discard(output_file *out) {
    if (out->stream && out->stream != stdout) {
        fclose(out->stream);
    }
    if (out->temporary) {
        remove(out->temporary);
    }
    free(out->temporary);
    free(out->target);
    memset(out, 0, sizeof *out);
}

/* Records the cause in errno, and leaves nothing behind. */
static bool give_up(output_file *out, failure *why) {
    failure_set(why, "cannot write: %s", strerror(errno));
    discard(out);
    return false;
}

static bool create_temporary(output_file *out) {
    size_t size = strlen(out->target) + 32;
    char *name = malloc(size);
    if (!name) {
        return false;
    }
    snprintf(name, size, "%s.%ld.part", out->target, (long)getpid());
    out->stream = fopen(name, "wx");
    if (!out->stream) {
        free(name);
        return false;
    }
    out->temporary = name;
    return true;
}

/* The new file gets the old one's permissions, and only if those allow writing. */
static bool open_replacement(output_file *out, const char *path) {
    struct stat old;
    if (stat(path, &old) != 0) {
        out->target = strdup(path);
        return out->target && create_temporary(out);
    }
    if (S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return false;
    }
    out->target = realpath(path, NULL);
    return out->target && access(path, W_OK) == 0 && create_temporary(out) &&
           fchmod(fileno(out->stream), old.st_mode & 0777) == 0;
}

bool output_open(output_file *out, const char *path, failure *why) {
    memset(out, 0, sizeof *out);
    if (output_is_stdout(path)) {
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
    discard(&out);
    return ok;
}

bool output_finish(output_file *out, failure *why) {
    if (fflush(out->stream) != 0 || ferror(out->stream)) {
        return give_up(out, why);
    }
    if (out->temporary) {
        if (fsync(fileno(out->stream)) != 0 || rename(out->temporary, out->target) != 0) {
            return give_up(out, why);
        }
        free(out->temporary);
        out->temporary = NULL;
    }
    discard(out);
    return true;
}
