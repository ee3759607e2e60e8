#include "dense.h"

#include <stdlib.h>
#include <string.h>

static size_t dense_width(const dense *d) {
    return d->is_complex ? 2 : 1;
}

bool dense_from_matrix(const matrix *a, bool as_complex, dense *d, failure *why) {
    *d = (dense){.rows = a->rows, .cols = a->cols, .is_complex = as_complex || a->is_complex};
    int64_t count = (int64_t)a->rows * a->cols;
    if (count > MOST_ENTRIES) {
        return failure_set(why, "%d x %d values are more than the limit of %d", a->rows, a->cols,
                           MOST_ENTRIES);
    }
    d->values = calloc((size_t)count + 1, dense_width(d) * sizeof *d->values);
    if (!d->values) {
        return failure_set(why, "out of memory for %d x %d values", a->rows, a->cols);
    }
    size_t width = matrix_width(a);
    for (int i = 0; i < a->rows; i++) {
        for (int e = a->row_start[i]; e < a->row_start[i + 1]; e++) {
            size_t position = i + (size_t)a->col[e] * a->rows;
            memcpy(&d->values[position * dense_width(d)], &a->values[e * width],
                   width * sizeof *d->values);
        }
    }
    return true;
}

void dense_free(dense *d) {
    free(d->values);
    memset(d, 0, sizeof *d);
}

caracal_dense dense_view(const dense *d) {
    caracal_dense view = {
        .values = d->values,
        .rows = d->rows,
        .cols = d->cols,
        .type = d->is_complex ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE,
        .memory = CARACAL_MEMORY_HOST,
    };
    return view;
}

void dense_write(FILE *stream, const dense *d, const char *comment) {
    fprintf(stream, "%%%%MatrixMarket matrix array %s general\n",
            d->is_complex ? "complex" : "real");
    if (comment) {
        fprintf(stream, "%% %s\n", comment);
    }
    fprintf(stream, "%d %d\n", d->rows, d->cols);
    for (size_t e = 0; e < (size_t)d->rows * d->cols; e++) {
        if (d->is_complex) {
            fprintf(stream, "%.16e %.16e\n", d->values[2 * e], d->values[2 * e + 1]);
        } else {
            fprintf(stream, "%.16e\n", d->values[e]);
        }
    }
}
