#include "fortran_fields.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Formats ---- */

/* Takes the number at *cursor, or gives `absent`. A huge one is clamped, to be refused later. */
static int take_number(char **cursor, int absent) {
    const long clamp = 9999;
    char *start = *cursor;
    long number = strtol(start, cursor, 10);
    if (*cursor == start) {
        return absent;
    }
    return (int)(number < -clamp || number > clamp ? clamp : number);
}

/* Takes the next character that is not blank, if it is one of `choices`. */
static bool take(char **cursor, const char *choices) {
    *cursor = text_skip_blanks(*cursor);
    if (!**cursor || !strchr(choices, **cursor)) {
        return false;
    }
    (*cursor)++;
    return true;
}

/* Takes what may follow an opening parenthesis: a scale factor, then a repeat count. */
static int take_repeat(char **cursor, fortran_format *format) {
    int number = take_number(cursor, 1);
    if (!take(cursor, "p")) {
        return number;
    }
    format->scale = number;
    take(cursor, ",");
    return take_number(cursor, 1);
}

/* Takes a descriptor such as I5, F8.2, E20.12 or ES25.16E3. */
static bool take_descriptor(char **cursor, fortran_format *format) {
    if (!take(cursor, "iedfg")) {
        return false;
    }
    take(cursor, "sn");
    format->width = take_number(cursor, 0);
    if (take(cursor, ".")) {
        format->decimals = take_number(cursor, 0);
    }
    if (take(cursor, "e")) {
        take_number(cursor, 0);
    }
    return take(cursor, ")");
}

static bool take_format(char **cursor, fortran_format *format) {
    if (!take(cursor, "(")) {
        return false;
    }
    format->per_line = take_repeat(cursor, format);
    if (!take(cursor, "(")) {
        return take_descriptor(cursor, format);
    }
    format->per_line *= take_repeat(cursor, format);
    return take_descriptor(cursor, format) && take(cursor, ")");
}

bool fortran_format_read(text_reader *text, char **cursor, fortran_format *format) {
    const char *start = text_skip_blanks(*cursor);
    memset(format, 0, sizeof *format);
    if (!take_format(cursor, format) || format->per_line < 1 ||
        format->per_line > FORTRAN_MOST_FIELDS || format->width < 1 ||
        format->width > FORTRAN_WIDEST_FIELD || abs(format->scale) > FORTRAN_WIDEST_FIELD) {
        return text_fail(
            text, "expected a Fortran format such as (16I5) or (1P,4E20.12) at '%.20s'", start);
    }
    return true;
}

/* ---- Fields ---- */

/* Fields may touch, and then only their columns part them. But programs in other languages often
 * miss the declared width, so blanks decide wherever they give the right number of fields. */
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
    int expected = left < fields->format.per_line ? (int)left : fields->format.per_line;
    fields->line_length = strlen(text->line);
    fields->line_is_split = text_count_words(text->line) == expected;
    if (fields->line_is_split) {
        text_split(text->line, fields->words, expected);
    }
    return true;
}

/* Numbers end at their field's last column. One that does not was cut short or has moved, and
 * reading on by columns would give wrong values. Blanks inside count for nothing, as in Fortran. */
static const char *cut_field(fortran_fields *fields, int position) {
    const char *line = fields->text->line;
    size_t first = (size_t)position * fields->format.width;
    size_t end = first + fields->format.width;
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
static const char *next_field(fortran_fields *fields) {
    int position = (int)(fields->done % fields->format.per_line);
    if (position == 0 && !start_line(fields)) {
        return NULL;
    }
    fields->done++;
    return fields->line_is_split ? fields->words[position] : cut_field(fields, position);
}

bool fortran_next_integer(fortran_fields *fields, int64_t low, int64_t high, int64_t *value) {
    const char *word = next_field(fields);
    return word && text_integer(fields->text, word, fields->what, low, high, value);
}

bool fortran_next_real(fortran_fields *fields, double *value) {
    const char *word = next_field(fields);
    if (!word || !text_real(fields->text, word, value)) {
        return false;
    }
    /* Under E20.12 Fortran reads "4" as 4e-12, and readers in other languages as 4. */
    if (fields->format.decimals > 0 && !strchr(word, '.') && *value != 0 && isfinite(*value)) {
        return text_fail(fields->text, "the value %.40s is ambiguous without a decimal point",
                         word);
    }
    bool has_exponent = strpbrk(word + 1, "EeDdQq+-") != NULL;
    if (!has_exponent) {
        *value /= pow(10, fields->format.scale);
    }
    return true;
}
