#include "table.h"

#include <stdlib.h>
#include <string.h>

const char *matrices_path(const char *prefix, const char *name, const char *suffix) {
    static char path[4096];
    const char *folder = getenv("CARACAL_MATRICES");
    snprintf(path, sizeof path, "%s/%s%s%s", folder ? folder : "", prefix, name, suffix);
    return path;
}

static bool read_row(table *t, table_row *row) {
    if (!fgets(row->text, sizeof row->text, t->stream)) {
        fclose(t->stream);
        return false;
    }
    row->text[strcspn(row->text, "\r\n")] = '\0';
    row->count = 0;
    for (char *cell = row->text; cell && row->count < TABLE_COLUMNS;) {
        row->cells[row->count++] = cell;
        cell = strchr(cell, '\t');
        if (cell) {
            *cell++ = '\0';
        }
    }
    return true;
}

bool table_open(table *t, const char *name) {
    t->stream = getenv("CARACAL_MATRICES") ? fopen(matrices_path("", name, ""), "r") : NULL;
    return t->stream && read_row(t, &t->heading);
}

bool table_next(table *t) {
    return read_row(t, &t->row);
}

const char *table_cell(const table *t, const char *heading) {
    for (int i = 0; i < t->heading.count && i < t->row.count; i++) {
        if (strcmp(t->heading.cells[i], heading) == 0) {
            return t->row.cells[i];
        }
    }
    return "";
}
