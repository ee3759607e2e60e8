#include "workload.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../tools/matrix_file.h"
#include "../tools/problems.h"
#include "device.h"

const char *const workload_suite[] = {
    "cd2d-300", "cd2d-1000", "cd2d-2000",  "cd3d-30",     "cd3d-60",      "cd3d-100", "cd3d-128",
    "fem3d-30", "fem3d-60",  "cloud-1000", "circuit-100", "circuit-1000", "kkt-50",   NULL};

/* Finds a trailing "+0.1i" and stores its value. Without one, returns the end of the request. */
static const char *find_shift(const char *request, double *shift) {
    const char *plus = strrchr(request, '+');
    if (plus) {
        char *end = NULL;
        *shift = strtod(plus, &end);
        if (strcmp(end, "i") == 0) {
            return plus;
        }
    }
    return request + strlen(request);
}

static bool add_to_imaginary_diagonal(matrix *a, double shift, failure *why) {
    triplets entries = {.is_complex = 1};
    int n = a->rows;
    for (int i = 0; i < n; i++) {
        for (int p = a->row_start[i]; p < a->row_start[i + 1]; p++) {
            const double *value = a->values + p * matrix_width(a);
            triplets_add_complex(&entries, i, a->col[p], value[0], a->is_complex ? value[1] : 0);
        }
        triplets_add_complex(&entries, i, i, 0, shift);
    }
    matrix_free(a);
    return triplets_to_matrix(&entries, n, n, a, why);
}

static void choose_name(workload *w, const char *source, const char *shift_text) {
    const char *slash = strrchr(source, '/');
    const char *base = slash ? slash + 1 : source;
    const char *dot = strrchr(base, '.');
    int length = (int)(dot ? (size_t)(dot - base) : strlen(base));
    snprintf(w->name, sizeof w->name, "%.*s%s", length, base, shift_text);
}

static bool load_matrix(const char *request, workload *w, failure *why) {
    double shift = 0;
    const char *shift_text = find_shift(request, &shift);
    char source[FILENAME_MAX];
    snprintf(source, sizeof source, "%.*s", (int)(shift_text - request), request);
    choose_name(w, source, shift_text);
    w->is_generated = problem_exists(source);
    if (!matrix_load(source, &w->a, why)) {
        return false;
    }
    if (w->a.rows != w->a.cols || matrix_entries(&w->a) == 0) {
        return failure_set(why, "the matrix must be square and have entries");
    }
    return !*shift_text || add_to_imaginary_diagonal(&w->a, shift, why);
}

size_t workload_column_bytes(const workload *w) {
    return w->a.rows * matrix_width(&w->a) * sizeof(double);
}

/* Each column has its own scale, so an answer in the wrong column is a wrong answer. */
static void make_column(const workload *w, int column, double *b) {
    double scale = 1 + (double)column / MANY_COLUMNS;
    size_t length = w->a.rows * matrix_width(&w->a);
    for (size_t i = 0; i < length; i++) {
        b[i] = scale * w->b[i];
    }
}

static bool upload_matrix(workload *w) {
    size_t entries = matrix_entries(&w->a);
    w->d_row_start = device_upload(w->a.row_start, (w->a.rows + 1) * sizeof(int));
    w->d_col = device_upload(w->a.col, entries * sizeof(int));
    w->d_values = device_upload(w->a.values, entries * matrix_width(&w->a) * sizeof(double));
    return w->d_row_start && w->d_col && w->d_values;
}

static bool upload_vectors(workload *w) {
    size_t bytes = workload_column_bytes(w);
    double *b = malloc(bytes);
    w->b = matrix_known_rhs(&w->a, CARACAL_PLAIN);
    w->d_b = device_alloc(MANY_COLUMNS * bytes);
    w->d_x = device_alloc(MANY_COLUMNS * bytes);
    bool ok = b && w->b && w->d_b && w->d_x;
    for (int column = 0; ok && column < MANY_COLUMNS; column++) {
        make_column(w, column, b);
        ok = device_copy((char *)w->d_b + column * bytes, b, bytes);
    }
    free(b);
    return ok;
}

static bool upload(workload *w, failure *why) {
    return (upload_matrix(w) && upload_vectors(w)) ||
           failure_set(why, "cannot put the problem on the device");
}

bool workload_load(const char *request, workload *w, failure *why) {
    *w = (workload){0};
    bool ok = load_matrix(request, w, why) && upload(w, why);
    if (!ok) {
        workload_free(w);
    }
    return ok;
}

bool workload_adopt(matrix *a, workload *w, failure *why) {
    *w = (workload){.a = *a};
    *a = (matrix){0};
    bool ok = upload(w, why);
    if (!ok) {
        workload_free(w);
    }
    return ok;
}

static double scale_of_line(int member, int line) {
    uint32_t hash = ((uint32_t)member * 2654435761U ^ (uint32_t)line) * 2246822519U;
    return member == 0 ? 1 : 1 + 0.1 * ldexp(hash ^ hash >> 15, -32);
}

bool workload_replicate(const workload *one, int members, workload *w, failure *why) {
    const matrix *a = &one->a;
    if ((int64_t)members * matrix_entries(a) > MOST_ENTRIES) {
        return failure_set(why, "the members have too many entries for one matrix");
    }
    triplets entries = {.is_complex = a->is_complex};
    for (int member = 0; member < members; member++) {
        int first = member * a->rows;
        for (int i = 0; i < a->rows; i++) {
            for (int p = a->row_start[i]; p < a->row_start[i + 1]; p++) {
                double scale = scale_of_line(member, i) * scale_of_line(member, a->col[p]);
                const double *value = a->values + p * matrix_width(a);
                triplets_add_complex(&entries, first + i, first + a->col[p], scale * value[0],
                                     a->is_complex ? scale * value[1] : 0);
            }
        }
    }
    matrix all;
    if (!triplets_to_matrix(&entries, members * a->rows, members * a->rows, &all, why) ||
        !workload_adopt(&all, w, why)) {
        return false;
    }
    memcpy(w->name, one->name, sizeof w->name);
    w->members = members;
    return true;
}

int workload_member_rows(const workload *w) {
    return w->members > 0 ? w->a.rows / w->members : w->a.rows;
}

int workload_member_entries(const workload *w) {
    return w->a.row_start[workload_member_rows(w)];
}

bool workload_set_values(workload *w, const double *values, failure *why) {
    size_t bytes = matrix_entries(&w->a) * matrix_width(&w->a) * sizeof(double);
    memcpy(w->a.values, values, bytes);
    return device_copy(w->d_values, values, bytes) ||
           failure_set(why, "cannot put the values on the device");
}

bool workload_set_rhs(workload *w, const double *b, failure *why) {
    memcpy(w->b, b, workload_column_bytes(w));
    return device_copy(w->d_b, b, workload_column_bytes(w)) ||
           failure_set(why, "cannot put the right-hand side on the device");
}

void workload_free(workload *w) {
    matrix_free(&w->a);
    free(w->b);
    device_free(w->d_row_start);
    device_free(w->d_col);
    device_free(w->d_values);
    device_free(w->d_b);
    device_free(w->d_x);
    *w = (workload){0};
}

double workload_backward_error(const workload *w, int column) {
    size_t bytes = workload_column_bytes(w);
    double *b = malloc(bytes);
    double *x = malloc(bytes);
    double error = NAN;
    if (b && x && device_copy(x, (const char *)w->d_x + column * bytes, bytes)) {
        make_column(w, column, b);
        error = matrix_backward_error(&w->a, CARACAL_PLAIN, b, x);
    }
    free(b);
    free(x);
    return error;
}
