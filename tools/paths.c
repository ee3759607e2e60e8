/* ISO C can neither tell a file from a device nor follow a link, so this module needs POSIX. */
#define _XOPEN_SOURCE 700 /* NOLINT(bugprone-reserved-identifier) */

#include "paths.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first `length` bytes of the folder, a slash unless they end in one, and the name. */
static char *join(const char *folder, size_t length, const char *name) {
    size_t size = length + strlen(name) + 2;
    char *path = malloc(size);
    if (path) {
        bool needs_slash = length > 0 && folder[length - 1] != '/';
        snprintf(path, size, "%.*s%s%s", (int)length, folder, needs_slash ? "/" : "", name);
    }
    return path;
}

/* Up to and with the last slash. */
static size_t folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

static char *resolve_folder(const char *path) {
    size_t length = folder_length(path);
    char *folder = join(path, length, ".");
    char *real_folder = folder ? realpath(folder, NULL) : NULL;
    char *resolved = real_folder ? join(real_folder, strlen(real_folder), path + length) : NULL;
    free(folder);
    free(real_folder);
    return resolved;
}

char *path_resolve(const char *path) {
    char *resolved = realpath(path, NULL);
    if (resolved || errno != ENOENT) {
        return resolved;
    }
    /* A link to a file that is yet to be made. A loop of links would have given ELOOP above. */
    char link[PATH_MAX];
    ssize_t length = readlink(path, link, sizeof link - 1);
    if (length < 0) {
        return resolve_folder(path);
    }
    link[length] = '\0';
    char *next = join(path, link[0] == '/' ? 0 : folder_length(path), link);
    resolved = next ? path_resolve(next) : NULL;
    free(next);
    return resolved;
}

static bool is_dash(const char *path) {
    return strcmp(path, "-") == 0;
}

static bool look_up(const char *path, int descriptor_of_dash, struct stat *file) {
    return (is_dash(path) ? fstat(descriptor_of_dash, file) : stat(path, file)) == 0;
}

static bool is_same_file(const struct stat *one, const struct stat *other) {
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

/* A terminal or a socket may be both read and written, and loses nothing by it. */
bool path_overwrites(const char *output, const char *input) {
    struct stat written;
    struct stat read;
    return look_up(output, STDOUT_FILENO, &written) && look_up(input, STDIN_FILENO, &read) &&
           is_same_file(&written, &read) && (S_ISREG(read.st_mode) || S_ISBLK(read.st_mode));
}

bool path_outputs_collide(const char *one, const char *other) {
    struct stat first;
    struct stat second;
    if (look_up(one, STDOUT_FILENO, &first) && look_up(other, STDOUT_FILENO, &second)) {
        return is_same_file(&first, &second) && !S_ISCHR(first.st_mode);
    }
    char *first_path = path_resolve(one);
    char *second_path = path_resolve(other);
    bool collide = first_path && second_path && strcmp(first_path, second_path) == 0;
    free(first_path);
    free(second_path);
    return collide;
}

bool path_is_stdout(const char *path) {
    return is_dash(path) || path_outputs_collide(path, "-");
}
