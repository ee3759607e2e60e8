/* A plan: the schedule of a dense factorization or solve, with the jobs that its steps name. */
#ifndef CRL_DENSE_PLAN_H
#define CRL_DENSE_PLAN_H

#include "../scale_out/schedule/simulator.h"
#include "layout.h"

/* A crl_dense_call before its buffers have addresses. */
typedef struct crl_dense_job {
    crl_dense_shape shape;
    crl_local_array a;
    crl_local_array b;
    crl_local_array c;
} crl_dense_job;

typedef struct crl_dense_plan {
    crl_schedule schedule;
    crl_dense_job *job;
    int64_t jobs;
    int32_t width; /* 0 until it is prepared; then its right-hand sides, or 1 for a factorization */
} crl_dense_plan;

/* Adds a plan's steps. A solve's are for `width` right-hand sides. */
typedef struct crl_dense_builder crl_dense_builder;
typedef void crl_dense_plan_steps(crl_dense_builder *builder, int32_t width);

/* Free a plan even after a failure. */
CRL_INTERNAL caracal_status crl_make_dense_plan(const crl_memory *mem, const crl_hardware *hardware,
                                                const crl_dense_layout *layout,
                                                crl_dense_plan_steps *add_steps, int32_t width,
                                                crl_dense_plan *plan);
CRL_INTERNAL void crl_dense_plan_free(const crl_memory *mem, crl_dense_plan *plan);

/* ---- model.c ---- */

typedef struct crl_dense_forecast {
    crl_prediction prediction;
    double speedup; /* over one device with its best block */
} crl_dense_forecast;

CRL_INTERNAL crl_cost crl_dense_cost(const crl_hardware *hardware, const crl_dense_layout *layout,
                                     const crl_dense_shape *shape);
/* Sets those of the block and the grid's sides that are 0, for the quickest factorization on that
 * many devices. The sides that are given must allow a grid. */
CRL_INTERNAL caracal_status crl_choose_layout(const crl_memory *mem, const crl_hardware *hardware,
                                              int32_t devices, crl_dense_layout *layout,
                                              crl_dense_forecast *forecast);

/* ---- plan.c: writing one. Empty jobs and sends are left out. ---- */

struct crl_dense_builder {
    crl_pool pool;
    const crl_hardware *hardware;
    const crl_dense_layout *layout;
    crl_dense_plan *plan;
    crl_dag *dag;
    int urgency; /* of the next steps */
};

/* The same columns on every device in one column of the grid. */
typedef struct crl_dense_columns {
    int32_t grid_col;
    int32_t count;
    crl_local_array values;
    crl_local_array row_buffer;
} crl_dense_columns;

/* A job that has only c so far. */
CRL_INTERNAL crl_dense_job crl_job_on(int kind, int32_t rows, int32_t cols, crl_local_array c);
CRL_INTERNAL void crl_add_job(crl_dense_builder *builder, int32_t device, const crl_dense_job *job);
/* For the kinds that take a and c alone. */
CRL_INTERNAL void crl_add_plain_job(crl_dense_builder *builder, int32_t device, int kind,
                                    int32_t rows, int32_t cols, crl_local_array a,
                                    crl_local_array c);
CRL_INTERNAL void crl_add_product(crl_dense_builder *builder, int32_t device, int32_t rows,
                                  int32_t cols, int32_t depth, crl_local_array a, crl_local_array b,
                                  crl_local_array c);
/* Of whole columns of an array. */
CRL_INTERNAL int64_t crl_columns_bytes(const crl_dense_builder *builder, crl_local_array array,
                                       int32_t cols);
CRL_INTERNAL void crl_add_array_send(crl_dense_builder *builder, int32_t from,
                                     crl_local_array source, int32_t to, crl_local_array target,
                                     int64_t bytes);
/* Sends bytes from `*holder` to the same place on `to`, which then is the holder. */
CRL_INTERNAL void crl_send_onward(crl_dense_builder *builder, int32_t *holder, int32_t to,
                                  crl_local_array array, int64_t bytes);

/* Runs a job on the part of A in each device of a grid row that has one, from the last device to
 * the first. Its c, of that many bytes, goes along. */
CRL_INTERNAL void crl_add_turns(crl_dense_builder *builder, int32_t grid_row, crl_dense_job job,
                                int64_t bytes);

/* ---- solve_plan.c: the steps of a solve, for `width` right-hand sides ---- */

/* Solves for CRL_DENSE_B in the grid's first column. It leaves x on all devices, and the peaks in
 * that column. */
CRL_INTERNAL void crl_plan_dense_first_pass(crl_dense_builder *builder, int32_t width);
/* Solves for CRL_DENSE_R in that column. All devices get the result, there and by columns. */
CRL_INTERNAL void crl_plan_dense_sweep(crl_dense_builder *builder, int32_t width);
/* Leaves the sums that the examiners ask for in CRL_DENSE_LINES of that column. */
CRL_INTERNAL void crl_plan_dense_line_sums(crl_dense_builder *builder, int32_t width);

/* ---- factor_plan.c ---- */

CRL_INTERNAL void crl_plan_dense_factorization(crl_dense_builder *builder, int32_t width);
/* Applies the factored panel k to some columns: its exchanges, its triangle and its product. */
CRL_INTERNAL void crl_add_elimination(crl_dense_builder *builder, int32_t k,
                                      const crl_dense_columns *columns);

#endif
