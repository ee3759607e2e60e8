#include "text_reader.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_LINE = 1 << 20, LONGEST_FORTRAN_REAL = 100 };

bool text_fail(text_reader *text, const char *format, ...) {
    failure cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    return failure_set(text->why, "line %lld: %s", text->line_number, cause.text);
}

/* ---- Lines ---- */

/* Moves the unread bytes to the front of the buffer, and fills the rest. */
static bool refill(text_reader *text) {
    text->end -= text->next;
    memmove(text->buffer, text->buffer + text->next, text->end);
    text->next = 0;
    text->end += fread(text->buffer + text->end, 1, LONGEST_LINE - text->end, text->stream);
    if (ferror(text->stream)) {
        return failure_set(text->why, "cannot read: %s", strerror(errno));
    }
    return true;
}

static char *find_newline(const text_reader *text) {
    return memchr(text->buffer + text->next, '\n', text->end - text->next);
}

static bool read_line(text_reader *text) {
    text->line = NULL;
    char *newline = find_newline(text);
    if (!newline) {
        if (!refill(text)) {
            return false;
        }
        if (text->end == 0) {
            return true;
        }
        newline = find_newline(text);
    }
    char *line = text->buffer + text->next;
    size_t length = newline ? (size_t)(newline - line) : text->end;
    text->line_number++;
    if (memchr(line, '\0', length)) {
        return text_fail(text, "a NUL byte; the file must be ASCII or UTF-8 text, not binary or "
                               "UTF-16");
    }
    if (length == LONGEST_LINE) {
        return text_fail(text, "longer than the limit of %d bytes", LONGEST_LINE - 1);
    }
    line[length] = '\0';
    text->next += length + (newline != NULL);
    text->line = line;
    return true;
}

bool text_advance(text_reader *text) {
    do {
        if (!read_line(text)) {
            return false;
        }
    } while (text->line && !*text_skip_blanks(text->line));
    return true;
}

static bool holds_at(const text_reader *text, size_t offset, const char *bytes) {
    size_t length = strlen(bytes);
    return offset + length <= text->end && memcmp(text->buffer + offset, bytes, length) == 0;
}

/* The collections serve their matrices packed, so this is the commonest wrong input. */
static bool refuse_packed(const text_reader *text) {
    static const struct {
        size_t offset;
        const char *signature;
        const char *tool;
    } packings[] = {
        {0, "\037\213", "gunzip"},   {0, "\3757zXZ", "unxz"},    {0, "BZh", "bunzip2"},
        {0, "(\265/\375", "unzstd"}, {0, "PK\003\004", "unzip"}, {257, "ustar", "tar xf"},
    };
    for (size_t p = 0; p < sizeof packings / sizeof *packings; p++) {
        if (holds_at(text, packings[p].offset, packings[p].signature)) {
            return failure_set(text->why,
                               "the file is compressed or an archive; unpack it first, with %s",
                               packings[p].tool);
        }
    }
    return true;
}

/* Such a file is one long line, and any other complaint about it would mislead. */
static bool refuse_bare_returns(text_reader *text) {
    char *carriage_return = text->line ? strchr(text_skip_blanks(text->line), '\r') : NULL;
    if (carriage_return && *text_skip_blanks(carriage_return)) {
        return text_fail(text, "lines end in a bare CR; save the file with LF or CRLF");
    }
    return true;
}

bool text_open(text_reader *text, FILE *stream, failure *why) {
    const char *byte_order_mark = "\357\273\277";
    *text = (text_reader){.stream = stream, .buffer = malloc(LONGEST_LINE), .why = why};
    if (!text->buffer) {
        return failure_set(why, "out of memory");
    }
    if (!refill(text) || !refuse_packed(text)) {
        return false;
    }
    if (holds_at(text, 0, byte_order_mark)) {
        text->next = strlen(byte_order_mark);
    }
    return text_advance(text) && refuse_bare_returns(text);
}

void text_close(text_reader *text) {
    free(text->buffer);
    text->buffer = NULL;
}

/* ---- Words ---- */

static bool is_blank(char c) {
    return c == ' ' || (c >= '\t' && c <= '\r');
}

char *text_skip_blanks(char *cursor) {
    while (is_blank(*cursor)) {
        cursor++;
    }
    return cursor;
}

static char *skip_word(char *cursor) {
    while (*cursor && !is_blank(*cursor)) {
        cursor++;
    }
    return cursor;
}

void text_to_lower(char *line) {
    for (; *line; line++) {
        *line = (char)tolower((unsigned char)*line);
    }
}

int text_count_words(char *line) {
    int count = 0;
    for (line = text_skip_blanks(line); *line; line = text_skip_blanks(skip_word(line))) {
        count++;
    }
    return count;
}

int text_split(char *line, char **words, int capacity) {
    int count = 0;
    for (line = text_skip_blanks(line); *line; line = text_skip_blanks(line)) {
        if (count < capacity) {
            words[count] = line;
        }
        count++;
        line = skip_word(line);
        if (*line) {
            *line++ = '\0';
        }
    }
    return count;
}

/* ---- Numbers ---- */

bool text_integer(text_reader *text, const char *word, const char *what, int64_t low, int64_t high,
                  int64_t *value) {
    char *end = NULL;
    *value = strtoll(word, &end, 10);
    if (end == word || *end) {
        return text_fail(text, "the %s '%.40s' is not an integer", what, word);
    }
    if (*value < low || *value > high) {
        return text_fail(text, "the %s %.40s is outside %" PRId64 " to %" PRId64, what, word, low,
                         high);
    }
    return true;
}

/* Finishes a word where strtod stopped at `rest`. Fortran writes D or Q for E, and drops the
 * letter before an exponent of three digits. */
static bool read_fortran_real(const char *word, const char *rest, double *value) {
    int mantissa_length = (int)(rest - word);
    if (strchr("DdQq", *rest)) {
        rest++;
    } else if (!strchr("+-", *rest) || !memchr(word, '.', (size_t)mantissa_length)) {
        return false;
    }
    char respelled[LONGEST_FORTRAN_REAL];
    int length = snprintf(respelled, sizeof respelled, "%.*se%s", mantissa_length, word, rest);
    char *end = NULL;
    *value = strtod(respelled, &end);
    return end - respelled == length;
}

bool text_real(text_reader *text, const char *word, double *value) {
    char *end = NULL;
    errno = 0;
    *value = strtod(word, &end);
    if (end == word || (*end && !read_fortran_real(word, end, value))) {
        return text_fail(text, "the value '%.40s' is not a number%s", word,
                         strchr(word, ',') ? "; write a decimal point, and no commas" : "");
    }
    if (errno == ERANGE && isinf(*value)) {
        return text_fail(text, "the value %.40s is too large for double precision", word);
    }
    return true;
}
