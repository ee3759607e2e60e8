#include "file_entries.h"

#include <inttypes.h>

/* Rows and columns cost memory even when empty, so a tiny file must not claim billions. */
enum { MOST_EMPTY_ROWS = 10000000 };

static int64_t array_entries(const file_entries *entries) {
    switch (entries->symmetry) {
    case CARACAL_GENERAL:
        return entries->rows * entries->cols;
    case CARACAL_SKEW_SYMMETRIC:
        return entries->rows * (entries->rows - 1) / 2;
    default:
        return entries->rows * (entries->rows + 1) / 2;
    }
}

static bool check_size(const file_entries *entries) {
    int64_t rows = entries->rows;
    int64_t cols = entries->cols;
    bool mirrored = entries->symmetry != CARACAL_GENERAL;
    if (mirrored && rows != cols) {
        return text_fail(entries->text,
                         "a matrix with a symmetry must be square, not %" PRId64 " x %" PRId64,
                         rows, cols);
    }
    if (entries->declared > MOST_ENTRIES) {
        return text_fail(entries->text, "%" PRId64 " entries are more than the limit of %d",
                         entries->declared, MOST_ENTRIES);
    }
    int64_t most_filled = mirrored ? 2 * entries->declared : entries->declared;
    if ((rows > cols ? rows : cols) - most_filled > MOST_EMPTY_ROWS) {
        return text_fail(entries->text,
                         "%" PRId64 " x %" PRId64 " with %" PRId64
                         " entries has more than the limit of %d empty rows or columns",
                         rows, cols, entries->declared, MOST_EMPTY_ROWS);
    }
    return true;
}

bool file_entries_set_size(file_entries *entries, const char *rows, const char *cols,
                           const char *count) {
    text_reader *text = entries->text;
    if (!text_integer(text, rows, "row count", 0, MOST_ENTRIES, &entries->rows) ||
        !text_integer(text, cols, "column count", 0, MOST_ENTRIES, &entries->cols)) {
        return false;
    }
    if (!count) {
        entries->declared = array_entries(entries);
    } else if (!text_integer(text, count, "entry count", 0, MOST_ENTRIES, &entries->declared)) {
        return false;
    }
    return check_size(entries);
}

/* Either triangle will do. With both, mirroring would silently double the entries. */
static bool check_triangle(file_entries *entries, int64_t row, int64_t col, const double value[2]) {
    if (entries->seen_lower && entries->seen_upper) {
        return text_fail(entries->text,
                         "entry (%" PRId64 ", %" PRId64 ") is across the diagonal from earlier "
                         "ones; store one triangle, or declare the matrix general",
                         row, col);
    }
    bool is_zero = value[0] == 0 && value[1] == 0;
    if (entries->symmetry == CARACAL_SKEW_SYMMETRIC && row == col && !is_zero) {
        return text_fail(entries->text,
                         "entry (%" PRId64 ", %" PRId64 ") of a skew-symmetric matrix must be 0",
                         row, col);
    }
    if (entries->symmetry == CARACAL_HERMITIAN && row == col && value[1] != 0) {
        return text_fail(entries->text,
                         "entry (%" PRId64 ", %" PRId64 ") of a Hermitian matrix must be real", row,
                         col);
    }
    return true;
}

bool file_entries_add(file_entries *entries, int64_t row, int64_t col, const double value[2]) {
    int symmetry = entries->symmetry;
    entries->seen_lower |= row > col;
    entries->seen_upper |= row < col;
    if (symmetry != CARACAL_GENERAL && !check_triangle(entries, row, col, value)) {
        return false;
    }
    triplets_add_complex(&entries->read, (int)row - 1, (int)col - 1, value[0], value[1]);
    if (symmetry != CARACAL_GENERAL && row != col) {
        double real = symmetry == CARACAL_SKEW_SYMMETRIC ? -value[0] : value[0];
        double imaginary = symmetry == CARACAL_SYMMETRIC ? value[1] : -value[1];
        triplets_add_complex(&entries->read, (int)col - 1, (int)row - 1, real, imaginary);
    }
    return true;
}
