#include "fortran_format.h"

#include <stdlib.h>
#include <string.h>

/* Nested repeats multiply, so the items are counted as they are carried out. */
enum { MOST_ITEMS = 8 * FORTRAN_MOST_FIELDS, DEEPEST_GROUP = 8 };

/* Carries out a format's items in turn, and lists the fields that they read. */
typedef struct interpreter {
    char *cursor;
    char *reversion; /* where the lines after the first begin */
    int column;
    int scale;
    int items;
    fortran_record *record;
} interpreter;

/* Takes the number that comes next, or gives `absent`. A huge one is clamped. */
static int take_number(interpreter *state, int absent) {
    const long clamp = 9999;
    char *start = state->cursor;
    long number = strtol(start, &state->cursor, 10);
    if (state->cursor == start) {
        return absent;
    }
    return (int)(number < -clamp || number > clamp ? clamp : number);
}

/* Takes the next character that is not blank, if it is one of `choices`. */
static bool take(interpreter *state, const char *choices) {
    state->cursor = text_skip_blanks(state->cursor);
    if (!*state->cursor || !strchr(choices, *state->cursor)) {
        return false;
    }
    state->cursor++;
    return true;
}

/* Takes the rest of a descriptor such as I5, F8.2, E20.12 or ES25.16E3, after its first letter. */
static bool take_fields(interpreter *state, int repeat, bool is_real) {
    fortran_record *record = state->record;
    take(state, "sn");
    int width = take_number(state, 0);
    int decimals = take(state, ".") ? take_number(state, 0) : 0;
    if (take(state, "e")) {
        take_number(state, 0);
    }
    if (width < 1 || width > FORTRAN_WIDEST_FIELD || record->count + repeat > FORTRAN_MOST_FIELDS) {
        return false;
    }
    for (int i = 0; i < repeat; i++) {
        record->field[record->count++] = (fortran_field){.column = state->column,
                                                         .width = width,
                                                         .decimals = is_real ? decimals : 0,
                                                         .scale = is_real ? state->scale : 0};
        state->column += width;
    }
    return true;
}

/* Takes the rest of Tn, which goes to column n, or of TRn, which skips n. Going back is refused,
 * since a line that misses its columns is read from left to right. */
static bool take_tab(interpreter *state) {
    int origin = take(state, "r") ? state->column : -1;
    int column = origin + take_number(state, -1);
    if (column < state->column) {
        return false;
    }
    state->column = column;
    return true;
}

static bool take_items(interpreter *state, int depth);

static bool take_group(interpreter *state, int repeat, int depth) {
    char *first_item = state->cursor;
    for (int i = 0; i < repeat; i++) {
        state->cursor = first_item;
        if (!take_items(state, depth)) {
            return false;
        }
    }
    return true;
}

static bool take_item(interpreter *state, int depth) {
    char *start = state->cursor;
    int number = take_number(state, 1);
    if (take(state, "p")) {
        state->scale = number;
        return abs(number) <= FORTRAN_WIDEST_FIELD;
    }
    if (number < 1) {
        return false;
    }
    if (take(state, "(")) {
        if (depth == 0) {
            state->reversion = start;
        }
        return depth < DEEPEST_GROUP && take_group(state, number, depth + 1);
    }
    if (take(state, "x")) {
        state->column += number;
        return true;
    }
    if (take(state, "t")) {
        return take_tab(state);
    }
    if (take(state, "i")) {
        return take_fields(state, number, false);
    }
    if (take(state, "edfg")) {
        return take_fields(state, number, true);
    }
    /* S, SP, SS and the colon matter only for writing, and BN is what reading does anyway. */
    if (take(state, "s")) {
        take(state, "ps");
        return true;
    }
    return take(state, "b") ? take(state, "n") : take(state, ":");
}

/* Takes items up to the closing parenthesis, and that too. */
static bool take_items(interpreter *state, int depth) {
    do {
        if (++state->items > MOST_ITEMS || !take_item(state, depth)) {
            return false;
        }
        take(state, ",");
    } while (!take(state, ")"));
    return true;
}

/* The scale factor stays in force from one line to the next. */
static bool take_record(interpreter *state, fortran_record *record) {
    state->cursor = state->reversion;
    state->column = 0;
    state->items = 0;
    state->record = record;
    record->count = 0;
    return take_items(state, 0) && record->count > 0;
}

bool fortran_format_read(text_reader *text, char **cursor, fortran_format *format) {
    interpreter state = {.cursor = *cursor};
    bool is_opened = take(&state, "(");
    state.reversion = state.cursor;
    if (!is_opened || !take_record(&state, &format->first_line) ||
        !take_record(&state, &format->later_lines)) {
        return text_fail(text,
                         "expected a Fortran format such as (16I5), (1X,8I9) or (1P,4E20.12) at "
                         "'%.20s'",
                         text_skip_blanks(*cursor));
    }
    *cursor = state.cursor;
    return true;
}
