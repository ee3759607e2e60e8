/* Making and checking the caller's views. */
#include "input.h"

static caracal_matrix crl_square_view(int format, int n, const double *values) {
    caracal_matrix A;
    memset(&A, 0, sizeof A);
    A.format = format;
    A.rows = n;
    A.cols = n;
    A.values = values;
    return A;
}

CARACAL_API caracal_matrix caracal_csr(int n, const int *row_start, const int *col,
                                       const double *values) {
    caracal_matrix A = crl_square_view(CARACAL_CSR, n, values);
    A.start = row_start;
    A.col = col;
    return A;
}

CARACAL_API caracal_matrix caracal_csc(int n, const int *col_start, const int *row,
                                       const double *values) {
    caracal_matrix A = crl_square_view(CARACAL_CSC, n, values);
    A.start = col_start;
    A.row = row;
    return A;
}

CARACAL_API caracal_matrix caracal_coo(int n, int64_t entries, const int *row, const int *col,
                                       const double *values) {
    caracal_matrix A = crl_square_view(CARACAL_COO, n, values);
    A.entries = entries;
    A.row = row;
    A.col = col;
    return A;
}

CARACAL_API caracal_dense caracal_columns(int type, int64_t rows, int64_t cols,
                                          const void *values) {
    caracal_dense view;
    memset(&view, 0, sizeof view);
    view.values = (void *)values;
    view.rows = rows;
    view.cols = cols;
    view.type = type;
    return view;
}

static caracal_status crl_check_square(const caracal_matrix *A, const char *purpose,
                                       crl_message *message) {
    if (A->rows != A->cols) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "the matrix is %lld x %lld, and %s needs a square one", (long long)A->rows,
                        (long long)A->cols, purpose);
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_check_any_view(const caracal_matrix *A, crl_message *message) {
    if (!A) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the matrix is NULL");
    }
    const struct {
        const char *name;
        int32_t value;
        int32_t largest;
    } fields[] = {{"format", A->format, CARACAL_COO},
                  {"type", A->type, CARACAL_COMPLEX_FLOAT},
                  {"start_type", A->start_type, CARACAL_INT64},
                  {"index_type", A->index_type, CARACAL_INT64},
                  {"base", A->base, 1},
                  {"symmetry", A->symmetry, CARACAL_SKEW_SYMMETRIC},
                  {"triangle", A->triangle, CARACAL_UPPER},
                  {"memory", A->memory, CARACAL_MEMORY_DEVICE}};
    for (int i = 0; i < CRL_COUNT_OF(fields); i++) {
        if (fields[i].value < 0 || fields[i].value > fields[i].largest) {
            return crl_fail(message, CARACAL_INVALID_INPUT, "the matrix's %s is %d, not 0 to %d",
                            fields[i].name, fields[i].value, fields[i].largest);
        }
    }
    if (!crl_all_zero(A->reserved, CRL_COUNT_OF(A->reserved))) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the matrix's reserved fields are not 0");
    }
    if (A->rows < 0 || A->cols < 0) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "the matrix is %lld x %lld: a negative size", (long long)A->rows,
                        (long long)A->cols);
    }
    if (A->symmetry != CARACAL_GENERAL) {
        CRL_TRY(crl_check_square(A, "storing one triangle", message));
    }
    if (A->rows > CRL_ROW_LIMIT || A->cols > CRL_ROW_LIMIT) {
        return crl_fail(message, CARACAL_UNSUPPORTED,
                        "the matrix is %lld x %lld; the limit is %d rows and columns",
                        (long long)A->rows, (long long)A->cols, CRL_ROW_LIMIT);
    }
    if (A->first_row != 0 || (A->local_rows != 0 && A->local_rows != A->rows)) {
        return crl_fail(
            message, CARACAL_UNSUPPORTED,
            "first_row and local_rows give a share of the matrix, which only a solver with a "
            "communicator takes");
    }
    if (crl_compressed_lines(A) > 0 && !A->start) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the matrix's start array is NULL");
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_check_view(const caracal_matrix *A, crl_message *message) {
    CRL_TRY(crl_check_any_view(A, message));
    return crl_check_square(A, "solving", message);
}

CRL_INTERNAL caracal_status crl_check_dense(const char *name, const caracal_dense *view,
                                            caracal_dense *checked, crl_message *message) {
    if (!view || (!view->values && view->rows > 0 && view->cols > 0)) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "%s is NULL", name);
    }
    if (view->type < 0 || view->type > CARACAL_COMPLEX_FLOAT) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "%s has the unknown type %d", name,
                        view->type);
    }
    if (view->memory < 0 || view->memory > CARACAL_MEMORY_DEVICE) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "%s has the unknown memory %d", name,
                        view->memory);
    }
    if (!crl_all_zero(view->reserved, CRL_COUNT_OF(view->reserved))) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the reserved fields of %s are not 0",
                        name);
    }
    if (view->rows < 0 || view->cols < 0 || view->row_stride < 0 || view->col_stride < 0) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "%s has a negative size or stride", name);
    }
    double span = (double)view->rows * (double)CRL_MAX(view->row_stride, 1);
    span += (double)view->cols * (view->col_stride ? (double)view->col_stride : span);
    if (view->cols > INT32_MAX || span > 1e17) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "%s has a size or stride too large for any array", name);
    }
    *checked = *view;
    checked->row_stride = view->row_stride ? view->row_stride : 1;
    checked->col_stride = view->col_stride ? view->col_stride : view->rows * checked->row_stride;
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_check_column(const char *name, const caracal_dense *view,
                                             int32_t rows, caracal_dense *checked,
                                             crl_message *message) {
    CRL_TRY(crl_check_dense(name, view, checked, message));
    if (checked->rows != rows || checked->cols != 1 || checked->row_stride != 1) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "%s is %lld x %lld with stride %lld, but must be one packed column of %d",
                        name, (long long)checked->rows, (long long)checked->cols,
                        (long long)checked->row_stride, rows);
    }
    return CARACAL_OK;
}

CRL_INTERNAL int64_t crl_dense_span(const caracal_dense *view) {
    return (view->rows - 1) * view->row_stride + (view->cols - 1) * view->col_stride + 1;
}

/* Views of one shape and type. Those that interleave count as apart only with equal strides. */
static int crl_views_overlap(const caracal_dense *a, const caracal_dense *b) {
    const caracal_dense *first = (uintptr_t)a->values < (uintptr_t)b->values ? a : b;
    const caracal_dense *second = first == a ? b : a;
    uintptr_t bytes = (uintptr_t)second->values - (uintptr_t)first->values;
    int64_t distance = (int64_t)(bytes / crl_value_bytes(a->type));
    if (a->rows == 0 || a->cols == 0 || distance >= crl_dense_span(first)) {
        return 0;
    }
    if (a->row_stride != b->row_stride || (a->cols > 1 && a->col_stride != b->col_stride) ||
        bytes % crl_value_bytes(a->type) != 0) {
        return 1;
    }
    for (int64_t cols_apart = 1 - a->cols; cols_apart < a->cols; cols_apart++) {
        int64_t rest = llabs(distance - cols_apart * a->col_stride);
        if (rest % a->row_stride == 0 && rest / a->row_stride < a->rows) {
            return 1;
        }
    }
    return 0;
}

CRL_INTERNAL caracal_status crl_check_apart(const caracal_dense *b, const caracal_dense *x,
                                            crl_message *message) {
    int columns_are_apart = x->cols <= 1 || x->col_stride > (x->rows - 1) * x->row_stride;
    int rows_are_apart = x->rows <= 1 || x->row_stride > (x->cols - 1) * x->col_stride;
    if (!columns_are_apart && !rows_are_apart) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "the strides of x make its rows and its columns overlap");
    }
    int is_in_place = x->values == b->values && x->row_stride == b->row_stride &&
                      (x->cols == 1 || x->col_stride == b->col_stride);
    if (!is_in_place && crl_views_overlap(b, x)) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "x overlaps b, so it must be b, with b's strides");
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_check_system(int op, const char *owner, int64_t rows, int type,
                                             const caracal_dense *b, const caracal_dense *x,
                                             crl_message *message) {
    if (op < CARACAL_PLAIN || op > CARACAL_CONJUGATE_TRANSPOSE) {
        return crl_fail(message, CARACAL_INVALID_INPUT, "the operation %d is unknown", op);
    }
    if (b->rows != rows || x->rows != b->rows || x->cols != b->cols) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "%s %lld rows, but b is %lld x %lld and x is %lld x %lld", owner,
                        (long long)rows, (long long)b->rows, (long long)b->cols, (long long)x->rows,
                        (long long)x->cols);
    }
    if (b->type != type || x->type != type) {
        return crl_fail(message, CARACAL_INVALID_INPUT,
                        "b and x must have the type of the factored values");
    }
    return crl_check_apart(b, x, message);
}
