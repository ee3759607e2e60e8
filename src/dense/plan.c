/* Adding jobs and sends to a DAG, with the memory that each touches. */
#include "plan.h"

CRL_INTERNAL void crl_dense_plan_free(const crl_memory *mem, crl_dense_plan *plan) {
    crl_schedule_free(mem, &plan->schedule);
    crl_free(mem, plan->job);
    memset(plan, 0, sizeof *plan);
}

CRL_INTERNAL caracal_status crl_make_dense_plan(const crl_memory *mem, const crl_hardware *hardware,
                                                const crl_dense_layout *layout,
                                                crl_dense_plan_steps *add_steps, int32_t width,
                                                crl_dense_plan *plan) {
    crl_dag *dag = crl_start_dag(mem, crl_dense_devices(layout));
    crl_dense_builder builder = {{mem, NULL, 0}, hardware, layout, plan, dag, CRL_URGENT};
    memset(plan, 0, sizeof *plan);
    add_steps(&builder, width);
    CRL_TRY(crl_finish_dag(dag, hardware, &plan->schedule));
    return crl_empty_pool(&builder.pool);
}

static crl_address crl_address_of(int32_t device, crl_local_array array) {
    crl_address address = {device, array.buffer, array.offset};
    return address;
}

/* From the first entry to the last. So steps on other rows of the same columns are ordered too. */
static int64_t crl_span_bytes(const crl_dense_builder *builder, crl_local_array array, int32_t rows,
                              int32_t cols) {
    return cols == 0 ? 0
                     : crl_array_from(builder->layout, array, rows, cols - 1).offset - array.offset;
}

/* A job reads a, and writes c unless it only measures it. */
typedef struct crl_job_footprint {
    int64_t a_bytes;
    int64_t b_bytes;
    int64_t c_bytes;
} crl_job_footprint;

static crl_job_footprint crl_job_footprint_of(const crl_dense_builder *builder,
                                              const crl_dense_job *job) {
    const crl_dense_shape *shape = &job->shape;
    crl_job_footprint bytes = {0, 0, crl_span_bytes(builder, job->c, shape->rows, shape->cols)};
    switch (shape->kind) {
    case CRL_DENSE_SUBTRACT_PRODUCT:
    case CRL_DENSE_EXPLAIN:
        bytes.a_bytes = crl_span_bytes(builder, job->a, shape->rows, shape->depth);
        bytes.b_bytes = crl_span_bytes(builder, job->b, shape->depth, shape->cols);
        break;
    case CRL_DENSE_SOLVE_LOWER:
    case CRL_DENSE_SOLVE_UPPER:
        bytes.a_bytes = crl_span_bytes(builder, job->a, shape->rows, shape->rows);
        break;
    case CRL_DENSE_FACTOR:
        bytes.b_bytes = (int64_t)sizeof(crl_row_move) * shape->cols;
        break;
    case CRL_DENSE_EXCHANGE:
        bytes.a_bytes = (int64_t)sizeof(crl_row_move) * shape->depth;
        bytes.b_bytes = crl_span_bytes(builder, job->b, shape->depth, shape->cols);
        break;
    case CRL_DENSE_SUM_ROWS:
        bytes.a_bytes = crl_span_bytes(builder, job->a, shape->rows, shape->cols);
        bytes.c_bytes = (int64_t)sizeof(double) * shape->rows;
        break;
    case CRL_DENSE_SUM_LINES:
        bytes.a_bytes = crl_span_bytes(builder, job->a, shape->rows, shape->depth);
        bytes.c_bytes = (int64_t)sizeof(crl_dense_line) * job->c.ld * shape->cols;
        break;
    case CRL_DENSE_SCALE:
        bytes.a_bytes = crl_span_bytes(builder, job->a, shape->rows, shape->cols);
        bytes.b_bytes = (int64_t)sizeof(double) * shape->rows;
        break;
    case CRL_DENSE_MEASURE:
        bytes.a_bytes = (int64_t)sizeof(double) * shape->rows;
        bytes.b_bytes = (int64_t)sizeof(crl_peaks) * shape->cols;
        break;
    default:
        bytes.a_bytes = crl_span_bytes(builder, job->a, shape->rows, shape->cols);
    }
    return bytes;
}

CRL_INTERNAL crl_dense_job crl_job_on(int kind, int32_t rows, int32_t cols, crl_local_array c) {
    crl_dense_job job = {{kind, rows, cols, 0, 0}, c, c, c};
    return job;
}

CRL_INTERNAL void crl_add_job(crl_dense_builder *builder, int32_t device,
                              const crl_dense_job *job) {
    crl_dense_plan *plan = builder->plan;
    const crl_dense_shape *shape = &job->shape;
    int is_product = shape->kind == CRL_DENSE_SUBTRACT_PRODUCT;
    if (shape->rows == 0 || shape->cols == 0 || (is_product && shape->depth == 0)) {
        return;
    }
    CRL_APPEND(&builder->pool, plan->job, plan->jobs, *job);
    crl_dag_add_work(builder->dag, device, (int32_t)plan->jobs - 1, builder->urgency,
                     crl_dense_cost(builder->hardware, builder->layout, shape));
    crl_job_footprint bytes = crl_job_footprint_of(builder, job);
    int reads_b = is_product || shape->kind == CRL_DENSE_SCALE || shape->kind == CRL_DENSE_EXPLAIN;
    crl_dag_accesses(builder->dag, crl_address_of(device, job->a), bytes.a_bytes, CRL_READS);
    crl_dag_accesses(builder->dag, crl_address_of(device, job->b), bytes.b_bytes, !reads_b);
    crl_dag_accesses(builder->dag, crl_address_of(device, job->c), bytes.c_bytes,
                     shape->kind != CRL_DENSE_MEASURE);
}

CRL_INTERNAL void crl_add_plain_job(crl_dense_builder *builder, int32_t device, int kind,
                                    int32_t rows, int32_t cols, crl_local_array a,
                                    crl_local_array c) {
    crl_dense_job job = crl_job_on(kind, rows, cols, c);
    job.a = a;
    crl_add_job(builder, device, &job);
}

CRL_INTERNAL void crl_add_product(crl_dense_builder *builder, int32_t device, int32_t rows,
                                  int32_t cols, int32_t depth, crl_local_array a, crl_local_array b,
                                  crl_local_array c) {
    crl_dense_job job = {{CRL_DENSE_SUBTRACT_PRODUCT, rows, cols, depth, 0}, a, b, c};
    crl_add_job(builder, device, &job);
}

CRL_INTERNAL int64_t crl_columns_bytes(const crl_dense_builder *builder, crl_local_array array,
                                       int32_t cols) {
    return crl_array_from(builder->layout, array, 0, cols).offset - array.offset;
}

CRL_INTERNAL void crl_add_array_send(crl_dense_builder *builder, int32_t from,
                                     crl_local_array source, int32_t to, crl_local_array target,
                                     int64_t bytes) {
    if (from != to && bytes > 0) {
        crl_dag_add_copy(builder->dag, CRL_DO_SEND, crl_address_of(to, target),
                         crl_address_of(from, source), bytes, builder->urgency);
    }
}

CRL_INTERNAL void crl_send_onward(crl_dense_builder *builder, int32_t *holder, int32_t to,
                                  crl_local_array array, int64_t bytes) {
    crl_add_array_send(builder, *holder, array, to, array, bytes);
    *holder = to;
}

CRL_INTERNAL void crl_add_turns(crl_dense_builder *builder, int32_t grid_row, crl_dense_job job,
                                int64_t bytes) {
    const crl_dense_layout *layout = builder->layout;
    int32_t turns = CRL_MIN(layout->grid.cols, crl_dense_blocks(layout));
    int32_t holder = crl_grid_owner(&layout->grid, grid_row, CRL_MAX(turns - 1, 0));
    int32_t *columns = job.shape.kind == CRL_DENSE_SUM_ROWS ? &job.shape.cols : &job.shape.depth;
    job.a = crl_given_array(layout);
    for (job.shape.first = 0; job.shape.first < turns; job.shape.first++) {
        int32_t device = crl_grid_owner(&layout->grid, grid_row, turns - 1 - job.shape.first);
        *columns = crl_cols_from(layout, device, 0);
        crl_send_onward(builder, &holder, device, job.c, bytes);
        crl_add_job(builder, device, &job);
    }
}
