/* The Matrix Market format (Boisvert, Pozo and Remington, 1996): a banner, comments, a size, and
 * then one entry a line. A `vector` is a matrix whose one column goes unsaid. A header that leaves
 * something out is completed from the entries, where those allow only one meaning. */
#include "file_entries.h"

#include <inttypes.h>
#include <string.h>

enum { UNSAID = -1 };

typedef struct layout {
    int dimensions;  /* 2, or 1 for a vector */
    int is_array;    /* entries come column by column, without indices */
    int value_words; /* 0 for a pattern, 2 for complex values; UNSAID until the first entry */
    bool lacks_symmetry;
    bool lacks_count; /* the banner says `coordinate`, but the size is an array's */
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

static const keyword *find_keyword(const keyword *list, const char *word) {
    while (list->word && strcmp(list->word, word) != 0) {
        list++;
    }
    return list->word ? list : NULL;
}

static bool read_keyword(text_reader *text, const char *word, const keyword *list, int *meaning) {
    const keyword *found = find_keyword(list, word);
    if (found) {
        *meaning = found->meaning;
        return true;
    }
    char choices[128] = "";
    for (const keyword *k = list; k->word; k++) {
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
    if (count < 3 || count > 5 || strcmp(words[0], "matrixmarket") != 0) {
        return text_fail(text, "expected a banner of five words on a line of its own, such as "
                               "'%%%%MatrixMarket matrix coordinate real general'");
    }
    bool has_symmetry = count == 5 || (count == 4 && find_keyword(symmetries, words[3]));
    bool has_field = count - has_symmetry == 4;
    form->value_words = UNSAID;
    form->lacks_symmetry = !has_symmetry;
    if (!read_keyword(text, words[1], objects, &form->dimensions) ||
        !read_keyword(text, words[2], formats, &form->is_array) ||
        (has_field && !read_keyword(text, words[3], fields, &form->value_words)) ||
        (has_symmetry && !read_keyword(text, words[count - 1], symmetries, &entries->symmetry))) {
        return false;
    }
    if (form->is_array && form->value_words == 0) {
        return text_fail(text, "an array cannot be a pattern");
    }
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

static bool is_vector(const file_entries *entries) {
    return entries->rows == 1 || entries->cols == 1;
}

static bool refuse_size(text_reader *text, const layout *form) {
    return text_fail(text, "expected the size, as 'ROWS%s%s'",
                     form->dimensions == 2 ? " COLUMNS" : "", form->is_array ? "" : " ENTRIES");
}

/* One number is the length of a column, or the order of a matrix with a symmetry. A vector may be
 * sized as a matrix or the other way round, and needs no count if it lists all of its entries. */
static bool read_size(file_entries *entries, layout *form) {
    text_reader *text = entries->text;
    if (!advance_past_comments(text)) {
        return false;
    }
    if (!text->line) {
        return text_fail(text, "the file ends before the size of the matrix");
    }
    char *words[3];
    int count = text_split(text->line, words, 3);
    if (count > (form->is_array ? 2 : 3)) {
        return refuse_size(text, form);
    }
    bool has_count = !form->is_array && count > form->dimensions;
    int dimensions = count - has_count;
    bool is_square =
        form->is_array && form->dimensions == 2 && entries->symmetry != CARACAL_GENERAL;
    const char *unsaid_cols = is_square ? words[0] : "1";
    form->lacks_count = !form->is_array && !has_count;
    bool must_be_vector = form->lacks_count || form->dimensions == 1;
    if (must_be_vector && dimensions == 2 && strcmp(words[0], "1") != 0 &&
        strcmp(words[1], "1") != 0) {
        return refuse_size(text, form);
    }
    form->dimensions = dimensions;
    return file_entries_set_size(entries, words[0], dimensions == 2 ? words[1] : unsaid_cols,
                                 has_count ? words[dimensions] : NULL);
}

/* Whether the size suits a vector that lists all of its entries. The second number of a `vector`
 * may be meant as its one column. */
static bool may_be_dense_vector(const file_entries *entries, const layout *form) {
    return is_vector(entries) && (entries->declared == entries->rows * entries->cols ||
                                  (form->dimensions == 1 && entries->declared == 1));
}

/* Takes the field from the words of the first entry. */
static bool infer_field(file_entries *entries, layout *form, int words) {
    int indices = form->is_array ? 0 : form->dimensions;
    bool may_lack_indices = indices > 0 && may_be_dense_vector(entries, form);
    /* A lone word is a value, unless it could be the index of a pattern. */
    if (may_lack_indices && words == 1 && (indices == 2 || form->lacks_count)) {
        form->value_words = 1;
        return true;
    }
    bool is_ambiguous = may_lack_indices && (words == 1 || (words == 2 && form->lacks_count));
    form->value_words = words - indices;
    if (is_ambiguous || form->value_words < 0 || form->value_words > 2) {
        return text_fail(entries->text,
                         "the banner has no field, and an entry of %d word%s does not settle it; "
                         "add real, complex or pattern",
                         words, words == 1 ? "" : "s");
    }
    return true;
}

/* The first entry, on the current line, settles what the header left open. */
static bool complete_layout(file_entries *entries, layout *form) {
    int words = text_count_words(entries->text->line);
    if (form->value_words == UNSAID && !infer_field(entries, form, words)) {
        return false;
    }
    if (!form->is_array && words == form->value_words && may_be_dense_vector(entries, form)) {
        form->is_array = true;
        entries->declared = entries->rows * entries->cols;
    }
    entries->read.is_complex = form->value_words == 2;
    return true;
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

static bool read_entries(file_entries *entries, layout *form) {
    text_reader *text = entries->text;
    entries->read.is_complex = form->value_words == 2;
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
        if ((done == 0 && !complete_layout(entries, form)) ||
            !read_entry(entries, form, row, col)) {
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

/* A banner without a symmetry means `general`, unless the entries could be a stored triangle. */
static bool check_unsaid_symmetry(const file_entries *entries, const layout *form) {
    if (form->lacks_symmetry && entries->rows == entries->cols &&
        entries->seen_lower != entries->seen_upper) {
        return text_fail(entries->text, "the entries fill one triangle, and the banner has no "
                                        "symmetry; add general or symmetric");
    }
    return true;
}

bool matrix_market_read(file_entries *entries) {
    layout form = {0};
    return read_banner(entries, &form) && read_size(entries, &form) &&
           read_entries(entries, &form) && read_end(entries) &&
           check_unsaid_symmetry(entries, &form);
}
