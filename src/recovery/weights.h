/* The weights of a singular matrix's rows, on the host. They last as long as the factors. */
#ifndef CRL_WEIGHTS_H
#define CRL_WEIGHTS_H

#include "recovery.h"

/* Sums over the rows of one part, each times its weight. */
typedef struct crl_part_loads {
    crl_line_total total;
    crl_number light;  /* those of adjacent rows, whose weights may be only rounding */
    double faint;      /* the size of those that are tiny beside the largest of all */
    double rounding;   /* of A x */
    int has_true_load; /* which is no noise */
} crl_part_loads;

typedef struct crl_weighed_part {
    /* Its weights cancel in every column, without the help of other rows. Changing its entries by
     * little more than their rounding then makes A singular, whatever the factors and the scales.
     */
    uint8_t is_null;
    uint8_t is_amplified; /* by about one over epsilon; a fine beam is not */
    uint8_t is_pinned;
    crl_part_loads loads; /* of the b in hand */
} crl_weighed_part;

/* Arrays are in pivot order, unless they say otherwise. A part goes by one of its rows. */
typedef struct crl_weights {
    const crl_system *system;
    int side;
    int type;
    int method; /* of the transposed solves */
    void *values;
    double *row_scale;
    int32_t *callers_row;
    int32_t *callers_column;

    int are_current; /* the last weighing has succeeded */
    int ignore_noise;
    int has_lost_pins; /* a large solution has drowned their unmet loads, and so their null vectors
                        */
    void *weight;      /* a sum of the left null vectors, in the caller's order */
    int32_t *part_of_row; /* or -1 for a row without weight */
    crl_weighed_part *part;
    int32_t *adjacent_row; /* of a row without weight: one with weight in the same column, or -1 */
    int32_t null_parts;
    int32_t singular_columns;
    double amplification; /* of random loads by the scaled factors */

    double *load_size; /* of each column, in the transposed system that gives the weights */
    void *loads;       /* the same as values, in the caller's order */
    int32_t *queue;    /* the singular columns, and then those that weight has reached */
    int32_t queued;
    uint8_t *is_queued;
    int32_t *joined_to; /* of each row with weight: a forest, whose trees are the parts */
} crl_weights;

static inline crl_number crl_weighed_entry(const crl_weights *w, const crl_lines *lines,
                                           int32_t p) {
    return crl_number_at(w->type, w->values, lines->entry ? lines->entry[p] : p);
}

static inline crl_number crl_weight_of_row(const crl_weights *w, int32_t row) {
    return crl_number_at(w->type, w->weight, w->callers_row[row]);
}

/* Makes `r->weights` anew, with the matrix but no weights yet. */
CRL_INTERNAL caracal_status crl_start_weighing(crl_recovery *r, int side, int method);
/* Both give CARACAL_INACCURATE where they find no null vector. */
CRL_INTERNAL caracal_status crl_weigh_rows(crl_recovery *r, crl_weights *w);
/* In a weak column the null vector may not have outweighed the load. So this gives the columns that
 * weight has reached loads in proportion to their terms. */
CRL_INTERNAL caracal_status crl_weigh_rows_again(crl_recovery *r, crl_weights *w);

#endif
