/* The Harwell-Boeing format (Duff, Grimes and Lewis, 1992) and its successor, Rutherford-Boeing
 * (1997): four or five header lines, then a CSC matrix as column pointers, row indices and values.
 * Right-hand sides after the matrix are ignored. */
#include "file_entries.h"
#include "fortran_fields.h"

#include <stdlib.h>
#include <string.h>

typedef struct header {
    int value_fields; /* 0 for a pattern, 2 for complex values */
    bool has_right_hand_sides;
    fortran_format pointer_format;
    fortran_format index_format;
    fortran_format value_format;
} header;

/* ---- The header ---- */

/* Line 2 counts the lines in all, then of pointers, indices, values and maybe right-hand sides. */
static bool take_line_counts(char *line, header *head) {
    char *words[5];
    if (line[strspn(line, "0123456789 \t\r")]) {
        return false;
    }
    int count = text_split(line, words, 5);
    head->has_right_hand_sides = count == 5 && strtol(words[4], NULL, 10) > 0;
    return count == 4 || count == 5;
}

/* Line 3 starts with the type: the kind of values, the symmetry, and assembled or elemental. */
static bool starts_with_type(char *line) {
    text_to_lower(line);
    const char *type = text_skip_blanks(line);
    return strlen(type) > 3 && strchr("rcipq", type[0]) && strchr("urshz", type[1]) &&
           strchr("ae", type[2]);
}

/* The format has no signature, and its title may be blank: so look for lines 2 and 3. */
static bool find_type_line(text_reader *text, header *head) {
    long long first_line = text->line_number;
    bool follows_counts = false;
    for (int seen = 0; seen < 3 && text->line; seen++) {
        if (follows_counts && starts_with_type(text->line)) {
            return true;
        }
        follows_counts = take_line_counts(text->line, head);
        if (!text_advance(text)) {
            return false;
        }
    }
    return failure_set(text->why,
                       "line %lld: neither a Harwell-Boeing header nor a Matrix Market banner, "
                       "such as '%%%%MatrixMarket matrix coordinate real general'",
                       first_line);
}

static int symmetry_of(char letter) {
    switch (letter) {
    case 's':
        return CARACAL_SYMMETRIC;
    case 'h':
        return CARACAL_HERMITIAN;
    case 'z':
        return CARACAL_SKEW_SYMMETRIC;
    default:
        return CARACAL_GENERAL;
    }
}

static bool read_type_and_size(file_entries *entries, header *head) {
    text_reader *text = entries->text;
    char *type = text_skip_blanks(text->line);
    char *words[3];
    if (type[2] == 'e') {
        return text_fail(text, "type '%.3s' holds unassembled finite elements; assemble them first",
                         type);
    }
    if (text_split(type + 3, words, 3) < 3) {
        return text_fail(text, "expected 'TYPE ROWS COLUMNS ENTRIES'");
    }
    entries->symmetry = symmetry_of(type[1]);
    entries->read.is_complex = type[0] == 'c';
    head->value_fields = strchr("pq", type[0]) ? 0 : 1 + entries->read.is_complex;
    return file_entries_set_size(entries, words[0], words[1], words[2]);
}

static bool read_formats(text_reader *text, header *head) {
    if (!text_advance(text)) {
        return false;
    }
    char *cursor = text->line;
    if (!cursor) {
        return text_fail(text, "the file ends before its Fortran formats");
    }
    text_to_lower(cursor);
    return fortran_format_read(text, &cursor, &head->pointer_format) &&
           fortran_format_read(text, &cursor, &head->index_format) &&
           (head->value_fields == 0 || fortran_format_read(text, &cursor, &head->value_format));
}

static bool read_header(file_entries *entries, header *head) {
    text_reader *text = entries->text;
    return find_type_line(text, head) && read_type_and_size(entries, head) &&
           read_formats(text, head) && (!head->has_right_hand_sides || text_advance(text));
}

/* ---- The matrix ---- */

/* Grows only as far as the file really goes. */
typedef struct int_list {
    int *at;
    size_t count;
    size_t capacity;
} int_list;

static bool append(text_reader *text, int_list *list, int value) {
    if (list->count == list->capacity) {
        size_t capacity = 2 * list->capacity + 1024;
        int *moved = realloc(list->at, capacity * sizeof *moved);
        if (!moved) {
            return text_fail(text, "out of memory");
        }
        list->at = moved;
        list->capacity = capacity;
    }
    list->at[list->count++] = value;
    return true;
}

/* Pointers rise from 1 to one past the last entry. They are kept as offsets from 0. */
static bool read_pointers(file_entries *entries, const header *head, int_list *col_start) {
    fortran_fields fields = {.text = entries->text,
                             .format = &head->pointer_format,
                             .what = "column pointer",
                             .total = entries->cols + 1};
    int64_t last = entries->declared + 1;
    int64_t pointer = 1;
    for (int64_t j = 0; j <= entries->cols; j++) {
        int64_t low = j == entries->cols ? last : pointer;
        int64_t high = j == 0 ? 1 : last;
        if (!fortran_next_integer(&fields, low, high, &pointer) ||
            !append(entries->text, col_start, (int)(pointer - 1))) {
            return false;
        }
    }
    return true;
}

static bool read_rows(file_entries *entries, const header *head, int_list *rows) {
    fortran_fields fields = {.text = entries->text,
                             .format = &head->index_format,
                             .what = "row index",
                             .total = entries->declared};
    for (int64_t e = 0; e < entries->declared; e++) {
        int64_t row = 0;
        if (!fortran_next_integer(&fields, 1, entries->rows, &row) ||
            !append(entries->text, rows, (int)row)) {
            return false;
        }
    }
    return true;
}

static bool read_values(file_entries *entries, const header *head, const int_list *col_start,
                        const int_list *rows) {
    fortran_fields fields = {.text = entries->text,
                             .format = &head->value_format,
                             .what = "value",
                             .total = entries->declared * head->value_fields};
    size_t col = 0; /* from 1 */
    for (size_t e = 0; e < rows->count; e++) {
        while (col < col_start->count && (size_t)col_start->at[col] <= e) {
            col++;
        }
        double value[2] = {1, 0};
        for (int part = 0; part < head->value_fields; part++) {
            if (!fortran_next_real(&fields, &value[part])) {
                return false;
            }
        }
        if (!file_entries_add(entries, rows->at[e], (int64_t)col, value)) {
            return false;
        }
    }
    return true;
}

bool harwell_boeing_read(file_entries *entries) {
    header head = {0};
    int_list col_start = {0};
    int_list rows = {0};
    bool ok = read_header(entries, &head) && read_pointers(entries, &head, &col_start) &&
              read_rows(entries, &head, &rows) && read_values(entries, &head, &col_start, &rows);
    free(col_start.at);
    free(rows.at);
    return ok;
}
