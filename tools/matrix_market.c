/* The Matrix Market format (Boisvert, Pozo and Remington, 1996): a banner, comments, a size, and
 * then one entry a line. A `vector` is a matrix whose one column goes unsaid. */
#include "file_entries.h"

#include <inttypes.h>
#include <string.h>

typedef struct layout {
    int dimensions;  /* 2, or 1 for a vector */
    int is_array;    /* entries come column by column, without indices */
    int value_words; /* 0 for a pattern, 2 for complex values */
} layout;

typedef struct keyword {
    const char *word; /* NULL ends a list */
    int meaning;
} keyword;

static const keyword objects[] = {{"matrix", 2}, {"vector", 1}, {NULL, 0}};
static const keyword formats[] = {{"coordinate", 0}, {"array", 1}, {NULL, 0}};
static const keyword fields[] = {
    {"real", 1},   {"complex", 2},          {"integer", 1}, {"pattern", 0},
    {"double", 1}, {"unsigned-integer", 1}, {NULL, 0},
};
static const keyword symmetries[] = {
    {"general", CARACAL_GENERAL},
    {"symmetric", CARACAL_SYMMETRIC},
    {"skew-symmetric", CARACAL_SKEW_SYMMETRIC},
    {"hermitian", CARACAL_HERMITIAN},
    {NULL, 0},
};

static bool read_keyword(text_reader *text, const char *word, const keyword *list, int *meaning) {
    char choices[128] = "";
    for (const keyword *k = list; k->word; k++) {
        if (strcmp(word, k->word) == 0) {
            *meaning = k->meaning;
            return true;
        }
        size_t used = strlen(choices);
        snprintf(choices + used, sizeof choices - used, "%s%s", used ? ", " : "", k->word);
    }
    return text_fail(text, "the banner has '%.40s' in place of one of: %s", word, choices);
}

static bool read_banner(file_entries *entries, layout *form) {
    text_reader *text = entries->text;
    char *words[5];
    text_to_lower(text->line);
    int count = text_split(text->line + strspn(text->line, "% \t"), words, 5);
    if (count != 5 || strcmp(words[0], "matrixmarket") != 0) {
        return text_fail(text, "expected a banner of five words on a line of its own, such as "
                               "'%%%%MatrixMarket matrix coordinate real general'");
    }
    if (!read_keyword(text, words[1], objects, &form->dimensions) ||
        !read_keyword(text, words[2], formats, &form->is_array) ||
        !read_keyword(text, words[3], fields, &form->value_words) ||
        !read_keyword(text, words[4], symmetries, &entries->symmetry)) {
        return false;
    }
    if (form->is_array && form->value_words == 0) {
        return text_fail(text, "an array cannot be a pattern");
    }
    entries->read.is_complex = form->value_words == 2;
    return true;
}

static bool advance_past_comments(text_reader *text) {
    do {
        if (!text_advance(text)) {
            return false;
        }
    } while (text->line && *text_skip_blanks(text->line) == '%');
    return true;
}

static bool read_size(file_entries *entries, const layout *form) {
    text_reader *text = entries->text;
    if (!advance_past_comments(text)) {
        return false;
    }
    if (!text->line) {
        return text_fail(text, "the file ends before the size of the matrix");
    }
    char *words[3];
    bool is_matrix = form->dimensions == 2;
    if (text_split(text->line, words, 3) != form->dimensions + !form->is_array) {
        return text_fail(text, "expected the size, as 'ROWS%s%s'", is_matrix ? " COLUMNS" : "",
                         form->is_array ? "" : " ENTRIES");
    }
    return file_entries_set_size(entries, words[0], is_matrix ? words[1] : "1",
                                 form->is_array ? NULL : words[form->dimensions]);
}

/* Reads the current line. An array's entry has no indices, so `row` and `col` must give them. */
static bool read_entry(file_entries *entries, const layout *form, int64_t row, int64_t col) {
    static const char *const index_names[] = {"", " ROW", " ROW COLUMN"};
    static const char *const value_names[] = {"", " VALUE", " REAL IMAGINARY"};
    text_reader *text = entries->text;
    int indices = form->is_array ? 0 : form->dimensions;
    char *words[4];
    int count = text_split(text->line, words, 4);
    if (count != indices + form->value_words) {
        return text_fail(text, "expected%s%s between blanks, but the line has %d word%s",
                         index_names[indices], value_names[form->value_words], count,
                         count == 1 ? "" : "s");
    }
    if (indices > 0 && !text_integer(text, words[0], "row index", 1, entries->rows, &row)) {
        return false;
    }
    if (indices > 1 && !text_integer(text, words[1], "column index", 1, entries->cols, &col)) {
        return false;
    }
    double value[2] = {1, 0};
    for (int part = 0; part < form->value_words; part++) {
        if (!text_real(text, words[indices + part], &value[part])) {
            return false;
        }
    }
    return file_entries_add(entries, row, col, value);
}

/* An array with a symmetry holds its lower triangle, and a skew one omits the diagonal too. */
static int64_t first_stored_row(const file_entries *entries, int64_t col) {
    if (entries->symmetry == CARACAL_GENERAL) {
        return 1;
    }
    return entries->symmetry == CARACAL_SKEW_SYMMETRIC ? col + 1 : col;
}

static bool read_entries(file_entries *entries, const layout *form) {
    text_reader *text = entries->text;
    int64_t col = 1;
    int64_t row = first_stored_row(entries, col);
    for (int64_t done = 0; done < entries->declared; done++) {
        if (!advance_past_comments(text)) {
            return false;
        }
        if (!text->line) {
            return text_fail(text, "the file ends after %" PRId64 " of its %" PRId64 " entries",
                             done, entries->declared);
        }
        if (!read_entry(entries, form, row, col)) {
            return false;
        }
        if (form->is_array && ++row > entries->rows) {
            row = first_stored_row(entries, ++col);
        }
    }
    return true;
}

static bool read_end(file_entries *entries) {
    if (!advance_past_comments(entries->text)) {
        return false;
    }
    if (entries->text->line) {
        return text_fail(entries->text, "more entries than the %" PRId64 " declared",
                         entries->declared);
    }
    return true;
}

bool matrix_market_read(file_entries *entries) {
    layout form = {0, 0, 0};
    return read_banner(entries, &form) && read_size(entries, &form) &&
           read_entries(entries, &form) && read_end(entries);
}
