/* A Fortran format for numbers, such as (16I5), (1X,8I9) or (3(1P,E24.16)), as lists of fields. */
#ifndef FORTRAN_FORMAT_H
#define FORTRAN_FORMAT_H

#include "text_reader.h"

enum { FORTRAN_MOST_FIELDS = 256, FORTRAN_WIDEST_FIELD = 80 };

typedef struct fortran_field {
    int column; /* its first, from 0 */
    int width;
    int decimals;
    int scale; /* the k of kP */
} fortran_field;

typedef struct fortran_record {
    int count;
    fortran_field field[FORTRAN_MOST_FIELDS];
} fortran_record;

/* For each line after the first, Fortran goes back only to the format's last outermost group, if it
 * has one. So (1X,3(I5)) skips a column on the first line alone. */
typedef struct fortran_format {
    fortran_record first_line;
    fortran_record later_lines;
} fortran_format;

/* Reads the format in parentheses at *cursor, which is in lower case, and moves past it. */
bool fortran_format_read(text_reader *text, char **cursor, fortran_format *format);

#endif
