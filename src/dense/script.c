/* Adding jobs and sends to a DAG, with the memory that each touches. */
#include "script.h"

CRL_INTERNAL void crl_script_free(const crl_memory *mem, crl_script *script) {
    crl_schedule_free(mem, &script->schedule);
    crl_free(mem, script->job);
    memset(script, 0, sizeof *script);
}

CRL_INTERNAL crl_scribe crl_start_script(const crl_memory *mem, const crl_hardware *hardware,
                                         const crl_dense_layout *layout, crl_script *script) {
    crl_scribe scribe = {mem, hardware, layout, script, NULL, 0, 0, CRL_URGENT};
    memset(script, 0, sizeof *script);
    scribe.dag = crl_start_dag(mem, crl_dense_devices(layout));
    return scribe;
}

CRL_INTERNAL caracal_status crl_finish_script(crl_scribe *scribe) {
    CRL_TRY(crl_finish_dag(scribe->dag, scribe->hardware, &scribe->script->schedule));
    return scribe->lacks_memory ? CARACAL_OUT_OF_MEMORY : CARACAL_OK;
}

static crl_address crl_address_of(int32_t device, crl_sheet sheet) {
    crl_address address = {device, sheet.buffer, sheet.offset};
    return address;
}

/* From the first entry to the last. So steps on other rows of the same columns are ordered too. */
static int64_t crl_span_bytes(const crl_scribe *scribe, crl_sheet sheet, int32_t rows,
                              int32_t cols) {
    return cols == 0 ? 0
                     : crl_sheet_from(scribe->layout, sheet, rows, cols - 1).offset - sheet.offset;
}

/* A job reads a, and writes c unless it only measures it. */
typedef struct crl_job_footprint {
    int64_t a_bytes;
    int64_t b_bytes;
    int64_t c_bytes;
} crl_job_footprint;

static crl_job_footprint crl_job_footprint_of(const crl_scribe *scribe, const crl_dense_job *job) {
    const crl_dense_shape *shape = &job->shape;
    crl_job_footprint bytes = {0, 0, crl_span_bytes(scribe, job->c, shape->rows, shape->cols)};
    switch (shape->kind) {
    case CRL_DENSE_SUBTRACT_PRODUCT:
    case CRL_DENSE_EXPLAIN:
        bytes.a_bytes = crl_span_bytes(scribe, job->a, shape->rows, shape->depth);
        bytes.b_bytes = crl_span_bytes(scribe, job->b, shape->depth, shape->cols);
        break;
    case CRL_DENSE_SOLVE_LOWER:
    case CRL_DENSE_SOLVE_UPPER:
        bytes.a_bytes = crl_span_bytes(scribe, job->a, shape->rows, shape->rows);
        break;
    case CRL_DENSE_FACTOR:
        bytes.b_bytes = (int64_t)sizeof(crl_row_move) * shape->cols;
        break;
    case CRL_DENSE_EXCHANGE:
        bytes.a_bytes = (int64_t)sizeof(crl_row_move) * shape->depth;
        bytes.b_bytes = crl_span_bytes(scribe, job->b, shape->depth, shape->cols);
        break;
    case CRL_DENSE_SUM_ROWS:
        bytes.a_bytes = crl_span_bytes(scribe, job->a, shape->rows, shape->cols);
        bytes.c_bytes = (int64_t)sizeof(double) * shape->rows;
        break;
    case CRL_DENSE_SUM_LINES:
        bytes.a_bytes = crl_span_bytes(scribe, job->a, shape->rows, shape->depth);
        bytes.c_bytes = (int64_t)sizeof(crl_dense_line) * job->c.ld * shape->cols;
        break;
    case CRL_DENSE_SCALE:
        bytes.a_bytes = crl_span_bytes(scribe, job->a, shape->rows, shape->cols);
        bytes.b_bytes = (int64_t)sizeof(double) * shape->rows;
        break;
    case CRL_DENSE_MEASURE:
        bytes.a_bytes = (int64_t)sizeof(double) * shape->rows;
        bytes.b_bytes = (int64_t)sizeof(crl_peaks) * shape->cols;
        break;
    default:
        bytes.a_bytes = crl_span_bytes(scribe, job->a, shape->rows, shape->cols);
    }
    return bytes;
}

static void crl_note_access(const crl_scribe *scribe, int32_t device, crl_sheet sheet,
                            int64_t bytes, int writes) {
    if (bytes > 0) {
        (writes ? crl_dag_writes : crl_dag_reads)(scribe->dag, crl_address_of(device, sheet),
                                                  bytes);
    }
}

CRL_INTERNAL crl_dense_job crl_job_on(int kind, int32_t rows, int32_t cols, crl_sheet c) {
    crl_dense_job job = {{kind, rows, cols, 0, 0}, c, c, c};
    return job;
}

CRL_INTERNAL void crl_add_job(crl_scribe *scribe, int32_t device, const crl_dense_job *job) {
    crl_script *script = scribe->script;
    const crl_dense_shape *shape = &job->shape;
    int is_product = shape->kind == CRL_DENSE_SUBTRACT_PRODUCT;
    if (shape->rows == 0 || shape->cols == 0 || (is_product && shape->depth == 0)) {
        return;
    }
    void *grown =
        crl_grow(scribe->mem, script->job, &scribe->job_room, script->jobs + 1, sizeof *job);
    if (!grown) {
        scribe->lacks_memory = 1;
        return;
    }
    script->job = (crl_dense_job *)grown;
    script->job[script->jobs] = *job;
    crl_dag_add_work(scribe->dag, device, (int32_t)script->jobs++, scribe->urgency,
                     crl_dense_cost(scribe->hardware, scribe->layout, shape));
    crl_job_footprint bytes = crl_job_footprint_of(scribe, job);
    int reads_b = is_product || shape->kind == CRL_DENSE_SCALE || shape->kind == CRL_DENSE_EXPLAIN;
    crl_note_access(scribe, device, job->a, bytes.a_bytes, 0);
    crl_note_access(scribe, device, job->b, bytes.b_bytes, !reads_b);
    crl_note_access(scribe, device, job->c, bytes.c_bytes, shape->kind != CRL_DENSE_MEASURE);
}

CRL_INTERNAL void crl_add_plain_job(crl_scribe *scribe, int32_t device, int kind, int32_t rows,
                                    int32_t cols, crl_sheet a, crl_sheet c) {
    crl_dense_job job = crl_job_on(kind, rows, cols, c);
    job.a = a;
    crl_add_job(scribe, device, &job);
}

CRL_INTERNAL void crl_add_product(crl_scribe *scribe, int32_t device, int32_t rows, int32_t cols,
                                  int32_t depth, crl_sheet a, crl_sheet b, crl_sheet c) {
    crl_dense_job job = {{CRL_DENSE_SUBTRACT_PRODUCT, rows, cols, depth, 0}, a, b, c};
    crl_add_job(scribe, device, &job);
}

CRL_INTERNAL int64_t crl_columns_bytes(const crl_scribe *scribe, crl_sheet sheet, int32_t cols) {
    return crl_sheet_from(scribe->layout, sheet, 0, cols).offset - sheet.offset;
}

CRL_INTERNAL void crl_add_sheet_send(crl_scribe *scribe, int32_t from, crl_sheet source, int32_t to,
                                     crl_sheet target, int64_t bytes) {
    if (from != to && bytes > 0) {
        crl_dag_add_copy(scribe->dag, CRL_DO_SEND, crl_address_of(to, target),
                         crl_address_of(from, source), bytes, scribe->urgency);
    }
}

CRL_INTERNAL void crl_hand_on(crl_scribe *scribe, int32_t *holder, int32_t to, crl_sheet sheet,
                              int64_t bytes) {
    crl_add_sheet_send(scribe, *holder, sheet, to, sheet, bytes);
    *holder = to;
}

CRL_INTERNAL void crl_add_turns(crl_scribe *scribe, int32_t grid_row, crl_dense_job job,
                                int64_t bytes) {
    const crl_dense_layout *layout = scribe->layout;
    int32_t turns = CRL_MIN(layout->grid.cols, crl_dense_blocks(layout));
    int32_t holder = crl_grid_owner(&layout->grid, grid_row, CRL_MAX(turns - 1, 0));
    int32_t *columns = job.shape.kind == CRL_DENSE_SUM_ROWS ? &job.shape.cols : &job.shape.depth;
    job.a = crl_given_sheet(layout);
    for (job.shape.first = 0; job.shape.first < turns; job.shape.first++) {
        int32_t device = crl_grid_owner(&layout->grid, grid_row, turns - 1 - job.shape.first);
        *columns = crl_cols_from(layout, device, 0);
        crl_hand_on(scribe, &holder, device, job.c, bytes);
        crl_add_job(scribe, device, &job);
    }
}
