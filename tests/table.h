/* Reads the tab-separated tables that describe the files in the folder CARACAL_MATRICES. */
#ifndef TABLE_H
#define TABLE_H

#include <stdbool.h>
#include <stdio.h>

enum { TABLE_LINE = 2048, TABLE_COLUMNS = 32 };

typedef struct table_row {
    char text[TABLE_LINE];
    const char *cells[TABLE_COLUMNS];
    int count;
} table_row;

typedef struct table {
    FILE *stream;
    table_row heading;
    table_row row;
} table;

/* The path of a file in the folder. It lasts until the next call. */
const char *matrices_path(const char *prefix, const char *name, const char *suffix);

/* Fails when there is no such folder, or no such table in it. */
bool table_open(table *t, const char *name);
/* Moves to the next row, or closes the table and returns false. */
bool table_next(table *t);
/* The present row's cell under that heading, or "". */
const char *table_cell(const table *t, const char *heading);

#endif
