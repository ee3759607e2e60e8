/* The exponents x minimize the sum of (log2 |a_ij| + x_i + x_j)^2. Conjugate gradients solve the
 * normal equations, from a start that moves with any scaling of A. So they may stop early. */
#include "balance.h"

enum { CRL_MOST_BALANCING_STEPS = 100 };

/* Steps end once the sum of squares stands to fall by less than about this. */
#define CRL_BALANCED_ENOUGH 1e-3

typedef struct crl_balance {
    const crl_pattern *rows;
    const double *magnitude;
    double *x;
    double *terms; /* how many a row has, and at least 1: the preconditioner */
    double *residual;
    double *direction;
    double *product;
} crl_balance;

/* Takes the rows in queue[*head, *tail) and all that they reach. Each row that is reached gets the
 * exponent that makes one of its entries 1. */
static void crl_spread_exponents(const crl_balance *work, int32_t *queue, int32_t *head,
                                 int32_t *tail, uint8_t *is_reached) {
    const crl_pattern *rows = work->rows;
    for (; *head < *tail; ++*head) {
        int32_t i = queue[*head];
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int32_t j = rows->index[p];
            if (work->magnitude[p] > 0 && !is_reached[j]) {
                work->x[j] = -log2(work->magnitude[p]) - work->x[i];
                is_reached[j] = 1;
                queue[(*tail)++] = j;
            }
        }
    }
}

/* Diagonal entries fix their rows' exponents. A part that has none starts from its first row. */
static void crl_start_exponents(const crl_balance *work, int32_t *queue, uint8_t *is_reached) {
    const crl_pattern *rows = work->rows;
    int32_t head = 0;
    int32_t tail = 0;
    for (int32_t i = 0; i < rows->n; i++) {
        int64_t p = crl_pattern_find(rows, i, i);
        if (p >= 0 && work->magnitude[p] > 0) {
            work->x[i] = -log2(work->magnitude[p]) / 2;
            is_reached[i] = 1;
            queue[tail++] = i;
        }
    }
    for (int32_t i = 0; i < rows->n; i++) {
        crl_spread_exponents(work, queue, &head, &tail, is_reached);
        if (!is_reached[i]) {
            is_reached[i] = 1;
            queue[tail++] = i;
        }
    }
}

static void crl_start_residual(const crl_balance *work) {
    const crl_pattern *rows = work->rows;
    for (int32_t i = 0; i < rows->n; i++) {
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            if (work->magnitude[p] > 0) {
                work->residual[i] -=
                    log2(work->magnitude[p]) + work->x[i] + work->x[rows->index[p]];
                work->terms[i]++;
            }
        }
        work->terms[i] = CRL_MAX(work->terms[i], 1);
    }
}

/* Multiplies the direction by the normal equations' matrix, and returns the inner product. */
static double crl_curvature_of_direction(const crl_balance *work) {
    const crl_pattern *rows = work->rows;
    const double *direction = work->direction;
    double curvature = 0;
    for (int32_t i = 0; i < rows->n; i++) {
        double sum = 0;
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            sum += work->magnitude[p] > 0 ? direction[i] + direction[rows->index[p]] : 0;
        }
        work->product[i] = sum;
        curvature += sum * direction[i];
    }
    return curvature;
}

static void crl_improve_exponents(const crl_balance *work) {
    int32_t n = work->rows->n;
    double earlier = 1;
    for (int step = 0; step < CRL_MOST_BALANCING_STEPS; step++) {
        double size = 0;
        for (int32_t i = 0; i < n; i++) {
            size += work->residual[i] * work->residual[i] / work->terms[i];
        }
        for (int32_t i = 0; i < n; i++) {
            work->direction[i] =
                work->residual[i] / work->terms[i] + size / earlier * work->direction[i];
        }
        double curvature = size > CRL_BALANCED_ENOUGH ? crl_curvature_of_direction(work) : 0;
        if (!(curvature > 0)) {
            return;
        }
        for (int32_t i = 0; i < n; i++) {
            work->x[i] += size / curvature * work->direction[i];
            work->residual[i] -= size / curvature * work->product[i];
        }
        earlier = size;
    }
}

/* No scale may overflow, nor any scaled entry. */
static void crl_apply_exponents(const crl_balance *work, double *magnitude, int32_t *exponent) {
    const crl_pattern *rows = work->rows;
    for (int32_t i = 0; i < rows->n; i++) {
        exponent[i] = (int32_t)floor(fmin(fmax(work->x[i], -511), 511) + 0.5);
    }
    for (int32_t i = 0; i < rows->n; i++) {
        for (int64_t p = rows->start[i]; p < rows->start[i + 1]; p++) {
            int sum = exponent[i] + exponent[rows->index[p]];
            magnitude[p] = fmin(ldexp(magnitude[p], sum), DBL_MAX);
        }
    }
}

CRL_INTERNAL caracal_status crl_balance_symmetric(const crl_memory *mem, const crl_pattern *rows,
                                                  double *magnitude, int32_t *exponent) {
    int64_t n = rows->n;
    double *x = CRL_NEW_ZEROED(mem, double, 5 * n);
    uint8_t *is_reached = CRL_NEW_ZEROED(mem, uint8_t, n);
    caracal_status status = x && is_reached ? CARACAL_OK : CARACAL_OUT_OF_MEMORY;
    if (status == CARACAL_OK) {
        crl_balance work = {rows, magnitude, x, x + n, x + 2 * n, x + 3 * n, x + 4 * n};
        crl_start_exponents(&work, exponent, is_reached); /* which serves as the queue */
        crl_start_residual(&work);
        crl_improve_exponents(&work);
        crl_apply_exponents(&work, magnitude, exponent);
    }
    crl_free(mem, is_reached);
    crl_free(mem, x);
    return status;
}
