/* What the file formats share: the size, its limits, and entries that stand for their mirrors.
 * Memory grows with the entries read, never with what a header promises. */
#ifndef FILE_ENTRIES_H
#define FILE_ENTRIES_H

#include "matrix.h"
#include "text_reader.h"

typedef struct file_entries {
    text_reader *text;
    int64_t rows;
    int64_t cols;
    int64_t declared; /* the entries that the file stores */
    int symmetry;     /* CARACAL_GENERAL, ... */
    bool seen_lower;
    bool seen_upper;
    triplets read;
} file_entries;

/* Reads the size, once the symmetry is set. A NULL count means a dense array. */
bool file_entries_set_size(file_entries *entries, const char *rows, const char *cols,
                           const char *count);

/* Adds an entry and its mirror. Indices start at 1, and the caller has checked their range. */
bool file_entries_add(file_entries *entries, int64_t row, int64_t col, const double value[2]);

/* The formats. Each starts at the current line, which is the file's first that is not blank. */
bool matrix_market_read(file_entries *entries);
bool harwell_boeing_read(file_entries *entries);

#endif
