#include "matrix_facts.h"

enum { ABSENT = -1 };

static int find_entry(const matrix *a, int row, int col) {
    if (row >= a->rows) {
        return ABSENT;
    }
    int low = a->row_start[row];
    int high = a->row_start[row + 1];
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (a->col[middle] == col) {
            return middle;
        }
        if (a->col[middle] < col) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return ABSENT;
}

/* An absent entry counts as zero. */
static bool entries_equal(const matrix *a, int entry, int other) {
    size_t width = matrix_width(a);
    for (size_t part = 0; part < width; part++) {
        double wanted = other == ABSENT ? 0 : a->values[other * width + part];
        if (a->values[entry * width + part] != wanted) {
            return false;
        }
    }
    return true;
}

matrix_facts matrix_facts_of(const matrix *a) {
    matrix_facts facts = {.abs_sum = matrix_abs_sum(a),
                          .symmetric = a->rows == a->cols,
                          .zero_diagonals = a->rows < a->cols ? a->rows : a->cols};
    int off_diagonal = 0;
    int mirrored = 0;
    for (int i = 0; i < a->rows; i++) {
        int length = a->row_start[i + 1] - a->row_start[i];
        facts.empty_rows += length == 0;
        facts.longest_row = length > facts.longest_row ? length : facts.longest_row;
        for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
            bool is_zero = entries_equal(a, e, ABSENT);
            facts.stored_zeros += is_zero;
            if (a->col[e] == i) {
                facts.zero_diagonals -= !is_zero;
                continue;
            }
            int mirror = find_entry(a, a->col[e], i);
            off_diagonal++;
            mirrored += mirror != ABSENT;
            facts.symmetric &= entries_equal(a, e, mirror);
        }
    }
    facts.pattern_symmetry = off_diagonal ? (double)mirrored / off_diagonal : 1;
    return facts;
}
