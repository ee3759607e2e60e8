/* The lines, words and numbers of a matrix file. Its failures name the line. */
#ifndef TEXT_READER_H
#define TEXT_READER_H

#include <stdint.h>
#include <stdio.h>

#include "failure.h"

typedef struct text_reader {
    FILE *stream;
    char *buffer;
    size_t next; /* buffer[next..end) is read from the stream, but not yet handed out */
    size_t end;
    char *line; /* the current one, or NULL at the end; the caller may cut it up */
    long long line_number;
    failure *why;
} text_reader;

/* Moves to the first line that is not blank. Close the reader even if this fails. */
bool text_open(text_reader *text, FILE *stream, failure *why);
/* Leaves the stream open. */
void text_close(text_reader *text);

/* Moves to the next line that is not blank. The end of the file is no failure. */
bool text_advance(text_reader *text);

/* Records a cause on the current line, and returns false. */
PRINTF_LIKE(2, 3) bool text_fail(text_reader *text, const char *format, ...);

char *text_skip_blanks(char *cursor);
void text_to_lower(char *line);
int text_count_words(char *line);

/* Cuts a line into words, stores the first `capacity` of them, and returns how many it has. */
int text_split(char *line, char **words, int capacity);

/* Reads a whole word as an integer from `low` to `high`. Messages call it `what`. */
bool text_integer(text_reader *text, const char *word, const char *what, int64_t low, int64_t high,
                  int64_t *value);

/* Reads a whole word as a real, in C's spelling or Fortran's: 1.5D+03, or 1.5+103. */
bool text_real(text_reader *text, const char *word, double *value);

#endif
