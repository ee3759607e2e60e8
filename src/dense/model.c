/* The dense LU's performance model: what its jobs cost, and the layout that the simulator finds
 * quickest with those costs. */
#include "plan.h"

/* Simulating more block columns than this takes longer than their small blocks could save. */
enum { CRL_MOST_TRIED_BLOCKS = 160 };

/* These were measured on an H100. */
static const double crl_pivot_seconds = 2.2e-6;        /* a column's latency in a panel */
static const double crl_substitution_seconds = 2.4e-7; /* a row's in a triangular solve */
static const double crl_triangle_passes = 24; /* what cuBLAS's takes, in readings of its target */
static const double crl_scattered_entry_bytes = 256; /* the traffic that one swapped entry equals */
static const double crl_launches_a_strip = 5;        /* with its share of its group's */

/* The depth of the products for which the hardware's crowded_latency holds. */
static const double crl_crowding_depth = 512;

static double crl_busy_seconds(crl_cost cost) {
    return cost.alone * cost.share;
}

/* A panel is a chain of small launches. It holds some multiprocessors throughout, and while its
 * device is updating, each launch first waits for a product's thread blocks to leave them. */
static crl_cost crl_dense_panel_cost(const crl_hardware *hardware, const crl_dense_layout *layout,
                                     const crl_dense_shape *shape) {
    int type = layout->type;
    double rows = shape->rows;
    double cols = shape->cols;
    int32_t strip = CRL_STRIP_COLS_FOR(crl_value_bytes(type));
    int32_t group = CRL_MIN(shape->cols, CRL_STRIP_GROUP_COLS);
    double multiprocessors = hardware->multiprocessors;
    double pivoting =
        cols * (crl_pivot_seconds +
                multiprocessors *
                    crl_arithmetic_seconds(hardware, type, 2 * strip * (double)CRL_STRIP_ROWS));
    double held = CRL_MIN(ceil(rows / (double)CRL_STRIP_ROWS) / multiprocessors, 1);
    crl_cost in_group =
        crl_product_cost(hardware, type, shape->rows, CRL_MAX((group - strip) / 2, 1), strip);
    crl_cost beyond =
        crl_product_cost(hardware, type, shape->rows, CRL_MAX((shape->cols - group) / 2, 1), group);
    double products =
        cols / strip * crl_busy_seconds(in_group) + cols / group * crl_busy_seconds(beyond);
    double wait = hardware->crowded_latency * cols / crl_crowding_depth;
    double update =
        crl_arithmetic_seconds(hardware, type, 2 * rows * rows * cols) / crl_dense_devices(layout);
    double waiting = CRL_MIN(cols / strip * crl_launches_a_strip * wait, update);
    crl_cost cost;
    cost.alone = pivoting + products + waiting;
    cost.share = (held * pivoting + products) / cost.alone;
    return cost;
}

static crl_cost crl_triangle_cost(const crl_hardware *hardware, int type,
                                  const crl_dense_shape *shape) {
    double entries = (double)shape->rows * shape->cols;
    double bytes = crl_triangle_passes * entries * (double)crl_value_bytes(type);
    double busy = bytes / hardware->memory_rate +
                  crl_arithmetic_seconds(hardware, type, entries * shape->rows);
    crl_cost cost;
    cost.alone = CRL_MAX(busy, crl_substitution_seconds * shape->rows);
    cost.share = busy / cost.alone;
    return cost;
}

CRL_INTERNAL crl_cost crl_dense_cost(const crl_hardware *hardware, const crl_dense_layout *layout,
                                     const crl_dense_shape *shape) {
    double bytes = (double)shape->rows * shape->cols * (double)crl_value_bytes(layout->type);
    double moves = (double)shape->depth * shape->cols / layout->grid.rows;
    switch (shape->kind) {
    case CRL_DENSE_SUBTRACT_PRODUCT:
        return crl_product_cost(hardware, layout->type, shape->rows, shape->cols, shape->depth);
    case CRL_DENSE_SOLVE_LOWER:
    case CRL_DENSE_SOLVE_UPPER:
        return crl_triangle_cost(hardware, layout->type, shape);
    case CRL_DENSE_FACTOR:
        return crl_dense_panel_cost(hardware, layout, shape);
    case CRL_DENSE_EXCHANGE:
        return crl_traffic_cost(hardware, crl_scattered_entry_bytes * moves);
    case CRL_DENSE_COPY:
    case CRL_DENSE_SCALE:
        return crl_traffic_cost(hardware, 2 * bytes);
    default:
        return crl_traffic_cost(hardware, bytes);
    }
}

typedef struct crl_layout_search {
    const crl_memory *mem;
    const crl_hardware *hardware;
    crl_dense_layout best;
    crl_prediction prediction;
} crl_layout_search;

static caracal_status crl_try_layout(crl_layout_search *search, const crl_dense_layout *layout) {
    crl_dense_plan plan;
    crl_prediction prediction = {0, 0};
    caracal_status status = crl_make_dense_plan(search->mem, search->hardware, layout,
                                                crl_plan_dense_factorization, 1, &plan);
    if (status == CARACAL_OK) {
        status = crl_simulate(search->mem, search->hardware, &plan.schedule, &prediction);
    }
    crl_dense_plan_free(search->mem, &plan);
    CRL_TRY(status);
    if (prediction.seconds < search->prediction.seconds) {
        search->best = *layout;
        search->prediction = prediction;
    }
    return CARACAL_OK;
}

static caracal_status crl_try_blocks(crl_layout_search *search, crl_dense_layout layout) {
    static const int32_t block[] = {128, 256, 384, 512, 768, 1024};
    if (layout.block > 0) {
        return crl_try_layout(search, &layout);
    }
    for (int i = 0; i < CRL_COUNT_OF(block) && (i == 0 || block[i - 1] < layout.n); i++) {
        layout.block = block[i];
        if (crl_dense_blocks(&layout) <= CRL_MOST_TRIED_BLOCKS || i == CRL_COUNT_OF(block) - 1) {
            CRL_TRY(crl_try_layout(search, &layout));
        }
    }
    return CARACAL_OK;
}

static caracal_status crl_try_grids(crl_layout_search *search, int32_t devices,
                                    const crl_dense_layout *given) {
    search->prediction.seconds = DBL_MAX;
    for (int32_t rows = 1; rows <= devices; rows++) {
        crl_dense_layout layout = *given;
        layout.grid.rows = given->grid.rows > 0 ? given->grid.rows : rows;
        layout.grid.cols = given->grid.cols > 0 ? given->grid.cols : devices / rows;
        if (layout.grid.rows == rows && crl_dense_devices(&layout) == devices) {
            CRL_TRY(crl_try_blocks(search, layout));
        }
    }
    return CARACAL_OK;
}

CRL_INTERNAL caracal_status crl_choose_layout(const crl_memory *mem, const crl_hardware *hardware,
                                              int32_t devices, crl_dense_layout *layout,
                                              crl_dense_forecast *forecast) {
    crl_layout_search search = {mem, hardware, *layout, {0, 0}};
    CRL_TRY(crl_try_grids(&search, devices, layout));
    *layout = search.best;
    forecast->prediction = search.prediction;
    forecast->speedup = 1;
    if (devices > 1 && layout->n > 0) {
        crl_dense_layout alone = {{1, 1}, layout->n, 0, layout->type, layout->is_checked};
        CRL_TRY(crl_try_grids(&search, 1, &alone));
        forecast->speedup = search.prediction.seconds / forecast->prediction.seconds;
    }
    return CARACAL_OK;
}
