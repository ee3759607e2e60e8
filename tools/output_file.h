/* Writes a file so that a failure leaves the old one whole: the text goes to a temporary file
 * beside it, which takes its name once complete. A signal that ends the program removes it.
 * Devices, pipes and "-" are written directly. */
#ifndef OUTPUT_FILE_H
#define OUTPUT_FILE_H

#include <stdio.h>

#include "failure.h"

typedef struct output_file {
    FILE *stream;
    char *target;    /* the path, with links followed */
    char *temporary; /* NULL when writing directly */
} output_file;

/* Whether the path is written without a temporary file. */
bool output_is_direct(const char *path);

/* Whether writing would replace a file. */
bool output_replaces_file(const char *path);

/* Tries the path without changing it, so that a mistake shows before any long work. */
bool output_check(const char *path, failure *why);

bool output_open(output_file *out, const char *path, failure *why);
/* Whether the temporary file is still empty, for a caller that lets others write it by name. */
bool output_is_empty(const output_file *out);
/* Closes the stream and, if every write succeeded, puts the file in place. */
bool output_finish(output_file *out, failure *why);
/* Closes the stream, and leaves the old file as it was. */
void output_discard(output_file *out);

#endif
