#include "fortran_fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Whether each field holds one word that ends in its last column, and the line ends with them. */
static bool keeps_columns(const fortran_fields *fields) {
    char *line = fields->text->line;
    size_t end = 0;
    for (int i = 0; i < fields->on_line; i++) {
        const fortran_field *field = &fields->record->field[i];
        end = (size_t)field->column + field->width;
        if (end > fields->line_length) {
            return false;
        }
        const char *word = text_skip_blanks(line + field->column);
        if (word >= line + end || word + strcspn(word, " \t\r") < line + end) {
            return false;
        }
    }
    return !*text_skip_blanks(line + end);
}

/* The end of the real at `start`, if that is as printf's %E writes it, and otherwise NULL. */
static char *end_of_printed_real(char *start) {
    char *end = NULL;
    double value = strtod(start, &end);
    const char *digits = end;
    while (digits > start && isdigit((unsigned char)digits[-1])) {
        digits--;
    }
    bool has_exponent = end - digits >= 2 && digits - start > 2 && strchr("+-", digits[-1]);
    return has_exponent || !isfinite(value) ? end : NULL;
}

/* SciPy writes fields one column narrower than it declares, so a negative value with an exponent of
 * three digits touches the one before. A sign after a whole exponent can only start a new value. */
static bool part_at_signs(fortran_fields *fields) {
    char *cursor = text_skip_blanks(fields->text->line);
    char *word = fields->parted;
    for (int i = 0; i < fields->on_line; i++) {
        char *end = end_of_printed_real(cursor);
        if (!end || end - cursor > FORTRAN_WIDEST_FIELD || !strchr("+- \t\r", *end)) {
            return false;
        }
        size_t length = (size_t)(end - cursor);
        memcpy(word, cursor, length);
        word[length] = '\0';
        fields->words[i] = word;
        word += length + 1;
        cursor = text_skip_blanks(end);
    }
    return !*cursor;
}

/* Fields may touch, and then only their columns part them. But programs in other languages often
 * miss the declared columns, and then blanks or signs decide if they give the right count. */
static bool split_line(fortran_fields *fields) {
    char *line = fields->text->line;
    if (keeps_columns(fields)) {
        return false;
    }
    if (text_count_words(line) != fields->on_line) {
        return part_at_signs(fields);
    }
    text_split(line, fields->words, fields->on_line);
    return true;
}

static bool start_line(fortran_fields *fields) {
    text_reader *text = fields->text;
    if (!text_advance(text)) {
        return false;
    }
    if (!text->line) {
        return text_fail(text, "the file ends before %s %" PRId64 " of %" PRId64, fields->what,
                         fields->done + 1, fields->total);
    }
    int64_t left = fields->total - fields->done;
    fields->record = fields->done ? &fields->format->later_lines : &fields->format->first_line;
    fields->on_line = left < fields->record->count ? (int)left : fields->record->count;
    fields->next = 0;
    fields->line_length = strlen(text->line);
    fields->line_is_split = split_line(fields);
    return true;
}

/* Numbers end at their field's last column. One that does not was cut short or has moved, and
 * reading on by columns would give wrong values. Blanks inside count for nothing, as in Fortran. */
static const char *cut_field(fortran_fields *fields, const fortran_field *field) {
    const char *line = fields->text->line;
    size_t first = (size_t)field->column;
    size_t end = first + field->width;
    if (end > fields->line_length || isspace((unsigned char)line[end - 1])) {
        text_fail(fields->text, "expected a %s that fills columns %zu to %zu", fields->what,
                  first + 1, end);
        return NULL;
    }
    size_t length = 0;
    for (size_t column = first; column < end; column++) {
        if (line[column] != ' ') {
            fields->field[length++] = line[column];
        }
    }
    fields->field[length] = '\0';
    return fields->field;
}

/* NULL on failure. */
static const char *next_word(fortran_fields *fields, const fortran_field **field) {
    if (fields->next == fields->on_line && !start_line(fields)) {
        return NULL;
    }
    int position = fields->next++;
    fields->done++;
    *field = &fields->record->field[position];
    return fields->line_is_split ? fields->words[position] : cut_field(fields, *field);
}

bool fortran_next_integer(fortran_fields *fields, int64_t low, int64_t high, int64_t *value) {
    const fortran_field *field = NULL;
    const char *word = next_word(fields, &field);
    return word && text_integer(fields->text, word, fields->what, low, high, value);
}

bool fortran_next_real(fortran_fields *fields, double *value) {
    const fortran_field *field = NULL;
    const char *word = next_word(fields, &field);
    if (!word || !text_real(fields->text, word, value)) {
        return false;
    }
    /* Under E20.12 Fortran reads "4" as 4e-12, and readers in other languages as 4. */
    if (field->decimals > 0 && !strchr(word, '.') && *value != 0 && isfinite(*value)) {
        return text_fail(fields->text, "the value %.40s is ambiguous without a decimal point",
                         word);
    }
    bool has_exponent = strpbrk(word + 1, "EeDdQq+-") != NULL;
    if (!has_exponent) {
        *value /= pow(10, field->scale);
    }
    return true;
}
