/* Writes a file so that a failure leaves the old one whole: the text goes to a temporary file
 * beside it, which takes its name once complete. Devices, pipes and "-" are written directly. */
#ifndef OUTPUT_FILE_H
#define OUTPUT_FILE_H

#include <stdio.h>

#include "failure.h"

typedef struct output_file {
    FILE *stream;
    char *target;    /* the path, with links followed */
    char *temporary; /* NULL when writing directly */
} output_file;

/* Whether the path is "-", or another name for what standard output goes to. */
bool output_is_stdout(const char *path);

/* Whether writing would replace a file. */
bool output_replaces_file(const char *path);

/* Tries the path without changing it, so that a mistake shows before any long work. */
bool output_check(const char *path, failure *why);

bool output_open(output_file *out, const char *path, failure *why);
/* Closes the stream and, if every write succeeded, puts the file in place. */
bool output_finish(output_file *out, failure *why);

#endif
