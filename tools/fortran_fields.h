/* A run of numbers laid out by a Fortran format. */
#ifndef FORTRAN_FIELDS_H
#define FORTRAN_FIELDS_H

#include "fortran_format.h"

/* Set the first four members, and zero the rest. The run starts on the next line. */
typedef struct fortran_fields {
    text_reader *text;
    const fortran_format *format;
    const char *what; /* a field's name in messages */
    int64_t total;
    int64_t done;
    const fortran_record *record; /* the current line's layout */
    int on_line;                  /* the fields that it must have */
    int next;                     /* among those */
    bool line_is_split;           /* its fields are in `words`; otherwise they go by column */
    size_t line_length;
    char *words[FORTRAN_MOST_FIELDS];
    char parted[FORTRAN_MOST_FIELDS * (FORTRAN_WIDEST_FIELD + 1)]; /* for words that touched */
    char field[FORTRAN_WIDEST_FIELD + 1];
} fortran_fields;

bool fortran_next_integer(fortran_fields *fields, int64_t low, int64_t high, int64_t *value);
bool fortran_next_real(fortran_fields *fields, double *value);

#endif
