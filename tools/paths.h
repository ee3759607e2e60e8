/* Which file a path leads to, whatever its spelling and its links. */
#ifndef PATHS_H
#define PATHS_H

#include <stdbool.h>

/* The absolute path without links, also of a file that is yet to be made. The caller frees it.
 * NULL leaves the cause in errno. */
char *path_resolve(const char *path);

/* Whether writing to `output` would change what `input` holds. "-" is standard output for the
 * first, and standard input for the second. */
bool path_overwrites(const char *output, const char *input);

/* Whether two outputs would end up in one place. "-" is standard output. */
bool path_outputs_collide(const char *one, const char *other);

/* Whether the path is "-", or another name for what standard output goes to. */
bool path_is_stdout(const char *path);

#endif
