/* The dense LU's operations on the host: plain loops, which simulated devices run. */
#include "lines.h"

#include "../base/loops.h"

typedef struct crl_dense_cpu {
    crl_dense_setup setup;
    crl_findings *findings;
} crl_dense_cpu;

typedef struct crl_dense_task {
    const crl_dense_call *call;
    int type;
    double row_tolerance;
    crl_findings *findings;
} crl_dense_task;

static char *crl_address_in(const crl_dense_task *task, crl_dense_array array, int64_t row,
                            int64_t col) {
    return (char *)array.values + (row + col * array.ld) * (int64_t)crl_value_bytes(task->type);
}

static crl_number crl_number_in(const crl_dense_task *task, crl_dense_array array, int64_t row,
                                int64_t col) {
    return crl_dense_entry(task->type, array, row, col);
}

/* y -= x factor. Doubles get a loop of their own, since most of the time is spent here. */
static void crl_subtract_multiple(int type, int32_t count, void *y, const void *x,
                                  crl_number factor) {
    if (type == CARACAL_DOUBLE) {
        for (int32_t i = 0; i < count; i++) {
            ((double *)y)[i] -= ((const double *)x)[i] * factor.re;
        }
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        crl_number rest =
            crl_number_less(crl_number_at(type, y, i), crl_number_at(type, x, i), factor);
        crl_number_put(type, y, i, rest);
    }
}

/* Subtracts c(pivot, col) times column `pivot` of `by` from the rows [first, end) of c's column. */
static void crl_eliminate_in_column(const crl_dense_task *task, crl_dense_array by, int32_t pivot,
                                    int32_t col, int32_t first, int32_t end) {
    crl_dense_array c = task->call->c;
    crl_subtract_multiple(task->type, end - first, crl_address_in(task, c, first, col),
                          crl_address_in(task, by, first, pivot),
                          crl_number_in(task, c, pivot, col));
}

static void crl_divide_entry(const crl_dense_task *task, int32_t row, int32_t col, crl_number by) {
    char *entry = crl_address_in(task, task->call->c, row, col);
    crl_number_put(task->type, entry, 0,
                   crl_number_quotient(crl_number_at(task->type, entry, 0), by));
}

static void crl_swap_entries(int type, void *one, void *other) {
    crl_number held = crl_number_at(type, one, 0);
    crl_number_put(type, one, 0, crl_number_at(type, other, 0));
    crl_number_put(type, other, 0, held);
}

static void crl_exchange_in_column(const crl_dense_task *task, int32_t col) {
    const crl_dense_call *call = task->call;
    const crl_row_move *move = (const crl_row_move *)call->a.values;
    for (int32_t i = 0; i < call->shape.depth; i++) {
        char *carried = crl_address_in(task, call->b, i, col);
        int32_t lower = move[i].lower - call->shape.first;
        if (call->shape.first == 0) {
            crl_number_put(task->type, carried, 0, crl_number_in(task, call->c, move[i].top, col));
        }
        if (lower >= 0 && lower < call->shape.rows) {
            crl_swap_entries(task->type, carried, crl_address_in(task, call->c, lower, col));
        }
    }
}

static void crl_measure_column(const crl_dense_task *task, int32_t col) {
    const crl_dense_call *call = task->call;
    crl_peaks peaks = {0, 0, 0, 0};
    for (int32_t i = 0; i < call->shape.rows; i++) {
        crl_number value = crl_number_in(task, call->c, i, col);
        crl_raise_peaks(&peaks, hypot(value.re, value.im), ((const double *)call->a.values)[i]);
    }
    ((crl_peaks *)call->b.values)[col] = peaks;
}

static void crl_examine_dense_column(const crl_dense_call *call, int32_t col) {
    crl_dense_examiner *examiner = (crl_dense_examiner *)call->b.values;
    for (int32_t row = 0; row < call->shape.rows; row++) {
        double norm[CRL_NORMS] = {0};
        crl_examine_dense_line(call, row, col, norm);
        for (int i = 0; i < CRL_NORMS; i++) {
            examiner->norm[i][col] = CRL_MAX(examiner->norm[i][col], crl_bits_of_size(norm[i]));
        }
    }
}

/* The product with x alone goes down A's columns, as they lie in memory. */
static void crl_sum_lines_of_column(const crl_dense_task *task, int32_t col) {
    const crl_dense_call *call = task->call;
    const crl_dense_examiner *examiner = (const crl_dense_examiner *)call->b.values;
    crl_dense_line *lines = crl_dense_line_of(call, 0, col);
    if (examiner->needs[col] != CRL_NEEDS_ONLY_X) {
        for (int32_t i = 0; i < call->shape.rows; i++) {
            crl_dense_line line = crl_sum_dense_line(task->type, call, i, col, 0, 1);
            crl_store_dense_line(call, i, col, &line);
        }
        return;
    }
    if (call->shape.first == 0) {
        memset(lines, 0, (size_t)call->shape.rows * sizeof *lines);
    }
    for (int32_t j = 0; j < call->shape.depth; j++) {
        crl_number x = crl_number_in(task, examiner->x.by_columns, j, col);
        for (int32_t i = 0; i < call->shape.rows; i++) {
            crl_add_twofold_term(&lines[i].with_known, crl_number_in(task, call->a, i, j), x);
        }
    }
}

static void crl_work_on_column(const crl_dense_task *task, int32_t col) {
    const crl_dense_call *call = task->call;
    int32_t rows = call->shape.rows;
    char *column = crl_address_in(task, call->c, 0, col);
    switch (call->shape.kind) {
    case CRL_DENSE_COPY:
        memcpy(column, crl_address_in(task, call->a, 0, col),
               (size_t)rows * crl_value_bytes(task->type));
        break;
    case CRL_DENSE_SCALE:
        for (int32_t i = 0; i < rows; i++) {
            double scale = crl_dense_row_scale(((const double *)call->b.values)[i]);
            crl_number_put(task->type, column, i,
                           crl_number_scaled(crl_number_in(task, call->a, i, col), scale));
        }
        break;
    case CRL_DENSE_EXPLAIN:
        for (int32_t i = 0; i < rows; i++) {
            crl_explain_residual(task->type, call, task->row_tolerance, i, col);
        }
        break;
    case CRL_DENSE_SUM_LINES:
        crl_sum_lines_of_column(task, col);
        break;
    case CRL_DENSE_EXAMINE:
        crl_examine_dense_column(call, col);
        break;
    case CRL_DENSE_SUBTRACT_PRODUCT:
        for (int32_t k = 0; k < call->shape.depth; k++) {
            crl_subtract_multiple(task->type, rows, column, crl_address_in(task, call->a, 0, k),
                                  crl_number_in(task, call->b, k, col));
        }
        break;
    case CRL_DENSE_SOLVE_LOWER:
        for (int32_t k = 0; k < rows; k++) {
            crl_eliminate_in_column(task, call->a, k, col, k + 1, rows);
        }
        break;
    case CRL_DENSE_SOLVE_UPPER:
        for (int32_t k = rows - 1; k >= 0; k--) {
            crl_divide_entry(task, k, col, crl_number_in(task, call->a, k, k));
            crl_eliminate_in_column(task, call->a, k, col, 0, k);
        }
        break;
    case CRL_DENSE_EXCHANGE:
        crl_exchange_in_column(task, col);
        break;
    default:
        crl_measure_column(task, col);
    }
}

static void crl_work_on_columns(void *task, int32_t begin, int32_t end) {
    for (int32_t col = begin; col < end; col++) {
        crl_work_on_column((const crl_dense_task *)task, col);
    }
}

static int32_t crl_pivot_row_of(const crl_dense_task *task, int32_t col) {
    int32_t best = col;
    double best_size = 0;
    for (int32_t i = col; i < task->call->shape.rows; i++) {
        double size = crl_number_size(crl_number_in(task, task->call->c, i, col));
        if (size > best_size) {
            best = i;
            best_size = size;
        }
    }
    return best;
}

static void crl_factor_dense_panel(const crl_dense_task *task) {
    const crl_dense_shape *shape = &task->call->shape;
    crl_dense_array c = task->call->c;
    int32_t swap[CRL_LARGEST_DENSE_BLOCK];
    for (int32_t k = 0; k < shape->cols; k++) {
        swap[k] = crl_pivot_row_of(task, k);
        for (int32_t j = 0; j < shape->cols; j++) {
            crl_swap_entries(task->type, crl_address_in(task, c, k, j),
                             crl_address_in(task, c, swap[k], j));
        }
        crl_number pivot = crl_number_in(task, c, k, k);
        uint64_t size = crl_mark_of(crl_bits_of_size(crl_number_size(pivot)));
        task->findings->least_pivot = CRL_MAX(task->findings->least_pivot, size);
        if (!crl_can_be_pivot(pivot)) {
            uint64_t mark = crl_mark_of((uint64_t)shape->first + k);
            task->findings->bad_pivot = CRL_MAX(task->findings->bad_pivot, mark);
            continue;
        }
        for (int32_t i = k + 1; i < shape->rows; i++) {
            crl_divide_entry(task, i, k, pivot);
        }
        for (int32_t j = k + 1; j < shape->cols; j++) {
            crl_eliminate_in_column(task, c, k, j, k + 1, shape->rows);
        }
    }
    for (int32_t k = 0; k < shape->cols; k++) {
        ((crl_row_move *)task->call->b.values)[k] = crl_move_of_pivot(swap, shape->cols, k);
    }
}

static void crl_sum_dense_rows(const crl_dense_task *task) {
    const crl_dense_shape *shape = &task->call->shape;
    crl_findings *findings = task->findings;
    double *sum = (double *)task->call->c.values;
    if (shape->first == 0) {
        memset(sum, 0, (size_t)shape->rows * sizeof *sum);
    }
    for (int32_t j = 0; j < shape->cols; j++) {
        for (int32_t i = 0; i < shape->rows; i++) {
            crl_number value = crl_number_in(task, task->call->a, i, j);
            sum[i] += hypot(value.re, value.im);
            findings->row_sum = CRL_MAX(findings->row_sum, crl_bits_of_size(sum[i]));
            if (!findings->bad_entry && !crl_number_is_finite(value)) {
                findings->bad_entry = crl_mark_of(i + (uint64_t)j * shape->rows);
            }
        }
    }
}

static void crl_dense_cpu_run(void *context, const crl_dense_call *call, int lane, void *stream) {
    const crl_dense_cpu *cpu = (const crl_dense_cpu *)context;
    const crl_dense_shape *shape = &call->shape;
    crl_dense_task task = {call, cpu->setup.type, cpu->setup.row_tolerance, cpu->findings};
    (void)lane;
    (void)stream;
    if (shape->kind == CRL_DENSE_FACTOR) {
        crl_factor_dense_panel(&task);
    } else if (shape->kind == CRL_DENSE_SUM_ROWS) {
        crl_sum_dense_rows(&task);
    } else {
        int64_t work = (int64_t)shape->rows * shape->cols * CRL_MAX(shape->depth, 1);
        crl_for_ranges(crl_threads_for(cpu->setup.threads, work), shape->cols, crl_work_on_columns,
                       &task);
    }
}

static caracal_status crl_dense_cpu_open(const crl_dense_setup *setup, void **context,
                                         size_t *workspace_bytes, crl_message *message) {
    crl_dense_cpu *cpu = CRL_NEW_ZEROED(setup->mem, crl_dense_cpu, 1);
    (void)message;
    *context = cpu;
    if (!cpu) {
        return CARACAL_OUT_OF_MEMORY;
    }
    cpu->setup = *setup;
    *workspace_bytes = sizeof(crl_findings);
    return CARACAL_OK;
}

static void crl_dense_cpu_close(void *context) {
    crl_free(((crl_dense_cpu *)context)->setup.mem, context);
}

static void crl_dense_cpu_reset(void *context, void *workspace, void *stream) {
    (void)stream;
    memset(workspace, 0, sizeof(crl_findings));
    ((crl_dense_cpu *)context)->findings = (crl_findings *)workspace;
}

static caracal_status crl_dense_cpu_finish(void *context, crl_message *message) {
    (void)context;
    (void)message;
    return CARACAL_OK;
}

CRL_INTERNAL const crl_dense_kernels *crl_cpu_dense_kernels(void) {
    static const crl_dense_kernels kernels = {crl_dense_cpu_open, crl_dense_cpu_close,
                                              crl_dense_cpu_reset, crl_dense_cpu_run,
                                              crl_dense_cpu_finish};
    return &kernels;
}
