/* Reads Matrix Market, Harwell-Boeing and Rutherford-Boeing files, told apart by their content.
 * A stored triangle is mirrored, duplicates are summed, stored zeros stay, and a pattern's entries
 * are 1. A failure gives the line and the cause, and leaves `a` zeroed. */
#ifndef MATRIX_FILE_H
#define MATRIX_FILE_H

#include <stdio.h>

#include "matrix.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The path "-" is standard input. */
bool matrix_file_read(const char *path, matrix *a, failure *why);
bool matrix_file_read_stream(FILE *stream, matrix *a, failure *why);

/* Makes the generated problem of that name, if there is one; otherwise reads the file. */
bool matrix_load(const char *name, matrix *a, failure *why);

#ifdef __cplusplus
}
#endif

#endif
