/* The weights of a singular matrix's rows, on the host. They last as long as the factors. */
#ifndef CRL_WEIGHTS_H
#define CRL_WEIGHTS_H

#include "recovery.h"

#include "../verdict/examination.h"

/* The errors of a part's entries may all have one sign, as on a uniform mesh. So they add up, to
 * this many epsilons of its terms. */
#define CRL_ROUNDING_OF_PART 4

/* Terms that sum to this many epsilons of their sizes cancel, but for the rounding of a sweep. */
#define CRL_ROUNDING_OF_SWEEP 500

/* An x of moderate size may leave this share of b, in rows that are stiff or have other units. */
#define CRL_MOST_MODERATE_RESIDUAL 0.1

/* Sums over the rows of one part, each times its weight. */
typedef struct crl_part_loads {
    crl_line_total total;
    crl_number light;  /* those of adjacent rows, whose weights may be only rounding */
    double faint;      /* the size of those that are tiny beside the largest of all */
    double rounding;   /* of A x */
    int has_true_load; /* which is no noise */
} crl_part_loads;

/* Sums over the terms of w' A x in one part, and those of w' A v for a null vector v. */
typedef struct crl_inflation {
    double of_x; /* their sizes */
    double of_null;
    crl_number overlap; /* over the square, this is the multiple of v that x holds */
    double square;
    crl_line_total rest; /* of x without that */
} crl_inflation;

typedef struct crl_weighed_part {
    /* Its weights cancel in every column, without the help of other rows. Changing its entries by
     * little more than their rounding then makes A singular, whatever the factors and
     * the scales. */
    uint8_t is_null;
    uint8_t is_amplified; /* by about one over epsilon; a fine beam is not */
    uint8_t is_pinned;
    crl_part_loads loads; /* of the b in hand */
    double largest_load;  /* of that b, without weights; for dependent.c */
    crl_inflation inflation;
} crl_weighed_part;

/* Arrays are in pivot order, unless they say otherwise. A part goes by one of its rows. */
typedef struct crl_weights {
    const crl_system *system;
    int side;
    int type;
    int method;          /* of the transposed solves */
    int has_light_loads; /* the columns without pins get only a small share of `load_size` */
    void *values;
    double *row_scale;
    int32_t *callers_row;
    int32_t *callers_column;

    int are_current; /* the last weighing has succeeded */
    int ignore_noise;
    int has_lost_pins;    /* rounding has drowned their unmet loads, and so their null vectors */
    void *weight;         /* a sum of the left null vectors, in the caller's order */
    int32_t *part_of_row; /* or -1 for a row without weight */
    crl_weighed_part *part;
    int32_t *adjacent_row; /* of a row without weight: one with weight in the same column, or -1 */
    int32_t null_parts;
    int32_t singular_columns;
    double amplification; /* of random loads by the scaled factors */
    double leak;          /* the largest scaled entry of w' A, over that; or infinity */

    double *load_size; /* of each column, in the transposed system that gives the weights */
    void *loads;       /* as values, in the caller's order */
    int32_t *queue;    /* the singular columns, and then those that weight has reached */
    int32_t queued;
    uint8_t *is_queued;
    int32_t *joined_to; /* of each row with weight: a forest, whose trees are the parts */

    void *swept;  /* what a single sweep solves for, in the caller's order */
    void *result; /* of that sweep */

    /* For inflation.c. */
    void *null_vector; /* a sum of the right ones, in the caller's order */
    int has_null_vector;

    /* For strays.c. */
    void *pure_weight; /* a lone pin's left null vector, in the caller's order */
    uint8_t *is_stray; /* of each row: only the rounding of A has given it weight */
    int has_strays;

    /* For dependent.c. */
    double *imbalance; /* of each row, or 0 once it is explained */
    double *excused;   /* what each row's rounding may add to an imbalance, times its weight */
} crl_weights;

/* One right-hand side, and the x that was doubted. */
typedef struct crl_doubted {
    int op;
    const caracal_dense *b;
    const caracal_dense *x; /* on the host; only if it may be cleared */
    const crl_column_state *state;
    int is_pinned;
    int32_t small_pivots;
    int is_lopsided;    /* the pattern is not symmetric */
    int is_exact;       /* A's floats have no rounding that could explain an imbalance */
    int seems_balanced; /* under the weights */
} crl_doubted;

/* Entry p of the rows or of the columns, from values that are stored by rows. */
static inline crl_number crl_entry_of_lines(const crl_lines *lines, int type, const void *values,
                                            int32_t p) {
    return crl_number_at(type, values, crl_entry_at(lines, p));
}

static inline crl_number crl_weighed_entry(const crl_weights *w, const crl_lines *lines,
                                           int32_t p) {
    return crl_entry_of_lines(lines, w->type, w->values, p);
}

/* The conjugate transpose is solved as the transpose, for the conjugates of b and x. */
static inline crl_number crl_as_transposed(int op, crl_number value) {
    return op == CARACAL_CONJUGATE_TRANSPOSE ? crl_number_conjugate(value) : value;
}

/* A row for the weights' own side, or else a column, times a vector in the caller's order. */
static inline crl_line_product crl_line_times(const crl_weights *w, int side, int32_t line,
                                              const void *x, int conjugates) {
    const crl_lines *lines = &w->system->lines[side];
    const int32_t *callers = side == w->side ? w->callers_column : w->callers_row;
    crl_line_product product = {{0, 0}, {0, 0}, 0};
    for (int32_t p = lines->start[line]; p < lines->start[line + 1]; p++) {
        crl_number factor = crl_number_at(w->type, x, callers[lines->index[p]]);
        crl_add_twofold_term(&product, crl_weighed_entry(w, lines, p),
                             conjugates ? crl_number_conjugate(factor) : factor);
    }
    return product;
}

static inline int crl_is_pinned_column(const crl_weights *w, int32_t column) {
    crl_number load = crl_number_at(w->type, w->loads, w->callers_column[column]);
    return crl_number_size(load) > 2 * w->load_size[column];
}

static inline crl_number crl_weight_of_row(const crl_weights *w, int32_t row) {
    return crl_number_at(w->type, w->weight, w->callers_row[row]);
}

static inline crl_number crl_load_of_row(const crl_weights *w, const crl_doubted *doubted,
                                         int32_t row) {
    crl_number load = crl_number_at(w->type, doubted->b->values, w->callers_row[row]);
    return crl_as_transposed(doubted->op, load);
}

static inline crl_line_product crl_row_times_x(const crl_weights *w, const crl_doubted *doubted,
                                               int32_t row) {
    int conjugates = doubted->op == CARACAL_CONJUGATE_TRANSPOSE;
    return crl_line_times(w, w->side, row, doubted->x->values, conjugates);
}

static inline double crl_largest_scaled_load(const crl_weights *w, const crl_doubted *doubted) {
    double largest = 0;
    for (int32_t row = 0; row < w->system->n; row++) {
        double load = crl_number_size(crl_load_of_row(w, doubted, row));
        largest = fmax(largest, load * w->row_scale[row]);
    }
    return largest;
}

/* With or without the light loads. */
static inline double crl_least_imbalance(const crl_part_loads *loads) {
    return fmin(crl_number_size(loads->total.sum),
                crl_number_size(crl_number_sum(loads->total.sum, loads->light)));
}

/* ---- weights.c ---- */

/* Solves with A for CRL_L, or else with its transpose, for host vectors in the caller's order.
 * Whatever the verdict on x, only a solve that gives none is CARACAL_INACCURATE. */
CRL_INTERNAL caracal_status crl_solve_aside(crl_recovery *r, int side, int method, void *b,
                                            void *x);

/* Makes `r->weights` anew, with the matrix but no weights yet. */
CRL_INTERNAL caracal_status crl_start_weighing(crl_recovery *r, int side, int method);
/* This and crl_weigh_rows_again give CARACAL_INACCURATE where they find no null vector. */
CRL_INTERNAL caracal_status crl_weigh_rows(crl_recovery *r, crl_weights *w);
/* Follows crl_weigh_rows, where the weights are to refute b. */
CRL_INTERNAL void crl_measure_leak(crl_weights *w);
/* In a weak column the null vector may not have outweighed the load. So this gives the columns that
 * weight has reached loads in proportion to their terms. */
CRL_INTERNAL caracal_status crl_weigh_rows_again(crl_recovery *r, crl_weights *w);

/* Whether some part is amplified, but not null. */
CRL_INTERNAL int crl_has_unfinished_part(const crl_weights *w);
/* Whether another weighing may still help, after so many. Each takes a null vector a dozen decades
 * further into weak rows, until its part is null. */
CRL_INTERNAL int crl_may_weigh_again(const crl_weights *w, int weighings);

/* ---- inflation.c ---- */

/* For factors whose weights have cleared b. CARACAL_INACCURATE means that only a null vector in x
 * makes its rounding large enough to explain the imbalance of some part. */
CRL_INTERNAL caracal_status crl_check_inflation(crl_recovery *r, const crl_doubted *doubted);

/* ---- strays.c ---- */

/* For factors with one pin, that have weights. It fills `is_stray`. CARACAL_INACCURATE means that
 * the other rows are no set of dependent constraints, so that the marks say nothing. */
CRL_INTERNAL caracal_status crl_find_stray_weights(crl_recovery *r, crl_weights *w);

/* ---- dependent.c ---- */

/* For pinned factors that have weights. CARACAL_INACCURATE means that rounding does not explain the
 * imbalance in some dependent row. */
CRL_INTERNAL caracal_status crl_check_dependent_rows(crl_recovery *r, const crl_doubted *doubted);

#endif
