/* A run of numbers laid out by a Fortran format, such as (16I5) or (1P,4E20.12). */
#ifndef FORTRAN_FIELDS_H
#define FORTRAN_FIELDS_H

#include "text_reader.h"

enum { FORTRAN_MOST_FIELDS = 256, FORTRAN_WIDEST_FIELD = 80 };

typedef struct fortran_format {
    int per_line;
    int width;
    int decimals;
    int scale; /* the k of kP */
} fortran_format;

/* Reads the format in parentheses at *cursor, which is in lower case, and moves past it. */
bool fortran_format_read(text_reader *text, char **cursor, fortran_format *format);

/* Set the first four members, and zero the rest. The run starts on the next line. */
typedef struct fortran_fields {
    text_reader *text;
    fortran_format format;
    const char *what; /* a field's name in messages */
    int64_t total;
    int64_t done;
    bool line_is_split; /* the line's fields are in `words`; otherwise they go by column */
    size_t line_length;
    char *words[FORTRAN_MOST_FIELDS];
    char field[FORTRAN_WIDEST_FIELD + 1];
} fortran_fields;

bool fortran_next_integer(fortran_fields *fields, int64_t low, int64_t high, int64_t *value);
bool fortran_next_real(fortran_fields *fields, double *value);

#endif
