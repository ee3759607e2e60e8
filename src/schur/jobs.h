/* The passes of a Schur complement over its arrays. Both executors share this one source: the CPU
 * loops over the items that the GPU gives to threads. Every output has one writer and one order of
 * summation. schur.h explains the matrix M, and has the notation. */
#ifndef CRL_SCHUR_JOBS_H
#define CRL_SCHUR_JOBS_H

#include "../execute/executor.h"

/* What the jobs can find. Whichever item finds one sets its flag to 1. */
enum {
    CRL_SCHUR_BAD_ENTRY, /* of A: it is not finite */
    CRL_SCHUR_OVERFLOW,  /* of a result */
    CRL_SCHUR_LEAK,      /* the coupling in M is not negligible */
    CRL_SCHUR_MISMATCH,  /* W v is not A21 x1 */
    CRL_SCHUR_FAULTS
};

/* An entry of M's diagonal that A does not give. */
#define CRL_SCHUR_NO_ORIGIN INT32_MIN

/* The factor that makes A12 and A21 negligible in M. Its square lies far below the rounding, and
 * leaves W most of the range. */
static inline double crl_schur_weak_coupling(int type) {
    return ldexp(1.0, crl_is_single(type) ? -24 : -100);
}

/* Each row of W v is summed in this many shares. */
enum { CRL_SCHUR_SHARES = 64 };

/* A sum, and that of its terms' sizes. */
typedef struct crl_schur_sum {
    crl_number value;
    double size;
} crl_schur_sum;

/* A with its split, and M's values. Unknowns count from 0, and j is a place in `kept`. */
typedef struct crl_schur_split {
    int32_t type;
    int32_t n;
    int32_t count;   /* of the kept unknowns */
    int32_t coupled; /* those of them that share an entry with the interior */
    int32_t entries;
    int32_t weakened_entries; /* of M */
    int32_t some_interior;    /* an unknown, or -1 */

    int64_t *start; /* A by whole rows, without duplicates */
    int32_t *index;
    crl_sources sources;
    int32_t *kept;       /* [count] */
    int32_t *place;      /* [n] each unknown's j, or -1 in the interior */
    int32_t *position;   /* [count] in the root front, where the coupled ones come first */
    int32_t *first_link; /* [count + 1] into the next two, which list A12 by columns */
    int32_t *link_entry;
    int32_t *link_row;
    int32_t *origin;      /* for each entry of M, A's entry p; ~p where that is a coupling */
    int32_t *of_diagonal; /* [count] M's entry that holds D */

    /* Only the executor has these. */
    void *values;          /* of A */
    void *weakened;        /* of M */
    double *diagonal;      /* [count] D */
    crl_schur_sum *shares; /* [CRL_SCHUR_SHARES count] */
    double *row_size;      /* [count] of the terms of W v */
    int32_t *fault;        /* [CRL_SCHUR_FAULTS] */
} crl_schur_split;

/* What the jobs read of M's factors. */
typedef struct crl_schur_factors {
    const double *scale[CRL_SIDES]; /* in pivot order */
    const int32_t *place_of_row;
    /* The collector's update matrix. */
    const void *store;
    int64_t update;
    int32_t update_ld;
    int32_t update_mask;
    int32_t type;
    int32_t symmetry;
} crl_schur_factors;

enum {
    CRL_SCHUR_GATHER,      /* A's values from the caller's */
    CRL_SCHUR_WEAKEN,      /* M's from A's */
    CRL_SCHUR_DIAGONAL,    /* D */
    CRL_SCHUR_DRAW,        /* b and x_kept of the trial */
    CRL_SCHUR_LOAD,        /* loads, from b and x_kept */
    CRL_SCHUR_CONDENSE,    /* target = b2 - A21 x1 */
    CRL_SCHUR_RESPOND,     /* target = A21 x1 + A22 x2 */
    CRL_SCHUR_EXPAND,      /* target = x1 and x2 */
    CRL_SCHUR_SEEK_LEAK,   /* in the trial */
    CRL_SCHUR_CHECK_SOLVE, /* for a leak under the caller's loads */
    CRL_SCHUR_MULTIPLY,    /* the shares of W v */
    CRL_SCHUR_SIZE_ROWS,   /* row_size, from those */
    CRL_SCHUR_WEIGH,       /* the shares of each column's largest part in a row's size */
    CRL_SCHUR_BALANCE,     /* a new v, from those */
    CRL_SCHUR_COMPARE,     /* W v with A21 x1 */
    CRL_SCHUR_COPY_UPDATE, /* target = W */
    CRL_SCHUR_ADD_CORNER   /* target += A22 */
};

/* The columns of the trial. Each has a random x2, and that of the second is v. */
enum { CRL_SCHUR_LOADED, CRL_SCHUR_UNLOADED, CRL_SCHUR_TRIAL_COLUMNS };

/* Its views are in the executor's memory, with their strides filled in. */
typedef struct crl_schur_job {
    int32_t kind;
    int32_t columns;
    int32_t first_unit; /* unless -1, x2 is the identity's columns from this one on */
    double coupling;
    double tolerance;
    crl_schur_split split;
    crl_schur_factors factors;
    const void *given; /* the caller's values */
    caracal_dense b;   /* this and the next are zero if they have no values */
    caracal_dense x_kept;
    caracal_dense loads; /* M solved = loads */
    caracal_dense solved;
    caracal_dense target;
} crl_schur_job;

CRL_SHARED int64_t crl_schur_items(const crl_schur_job *job) {
    const crl_schur_split *split = &job->split;
    switch (job->kind) {
    case CRL_SCHUR_GATHER:
        return split->entries;
    case CRL_SCHUR_WEAKEN:
        return split->weakened_entries;
    case CRL_SCHUR_DRAW:
    case CRL_SCHUR_SEEK_LEAK:
        return split->n;
    case CRL_SCHUR_LOAD:
    case CRL_SCHUR_CHECK_SOLVE:
    case CRL_SCHUR_EXPAND:
        return (int64_t)split->n * job->columns;
    case CRL_SCHUR_CONDENSE:
    case CRL_SCHUR_RESPOND:
        return (int64_t)split->count * job->columns;
    case CRL_SCHUR_MULTIPLY:
    case CRL_SCHUR_WEIGH:
        return (int64_t)split->count * CRL_SCHUR_SHARES;
    case CRL_SCHUR_COPY_UPDATE:
        return (int64_t)split->count * split->count;
    default:
        return split->count;
    }
}

/* ---- Entries of the arrays ---- */

CRL_SHARED int crl_schur_is_finite(crl_number value) {
    return crl_is_finite(value.re) && crl_is_finite(value.im);
}

CRL_SHARED crl_number crl_schur_at(const caracal_dense *view, int64_t row, int64_t col) {
    if (!view->values) {
        return crl_number_of(0, 0);
    }
    return crl_number_at(view->type, view->values, row * view->row_stride + col * view->col_stride);
}

CRL_SHARED void crl_schur_put(const caracal_dense *view, int64_t row, int64_t col,
                              crl_number value) {
    crl_number_put(view->type, view->values, row * view->row_stride + col * view->col_stride,
                   value);
}

CRL_SHARED void crl_schur_put_result(const crl_schur_job *job, int64_t row, int64_t col,
                                     crl_number value) {
    double most = crl_is_single(job->split.type) ? FLT_MAX : DBL_MAX;
    if (!crl_schur_is_finite(value) || fabs(value.re) > most || fabs(value.im) > most) {
        job->split.fault[CRL_SCHUR_OVERFLOW] = 1;
    }
    crl_schur_put(&job->target, row, col, value);
}

CRL_SHARED crl_number crl_schur_entry(const crl_schur_split *split, int64_t p) {
    return crl_number_at(split->type, split->values, p);
}

CRL_SHARED crl_number crl_schur_kept_value(const crl_schur_job *job, int32_t j, int32_t col) {
    if (job->first_unit >= 0) {
        return crl_number_of(j == job->first_unit + col, 0);
    }
    return crl_schur_at(&job->x_kept, j, col);
}

/* Entry (i, j) of W, for two places in `kept`. */
CRL_SHARED crl_number crl_schur_update_at(const crl_schur_job *job, int32_t i, int32_t j) {
    const crl_schur_split *split = &job->split;
    const crl_schur_factors *factors = &job->factors;
    int32_t row = split->position[i];
    int32_t col = split->position[j];
    if (row >= split->coupled || col >= split->coupled) {
        return crl_number_of(0, 0);
    }
    int is_mirrored = factors->symmetry != CARACAL_GENERAL && row < col;
    int64_t offset = crl_update_offset(factors->update_ld, factors->update_mask,
                                       is_mirrored ? col : row, is_mirrored ? row : col);
    crl_number value = crl_number_at(factors->type, factors->store, factors->update + offset);
    if (factors->symmetry == CARACAL_HERMITIAN) {
        value.im = row == col ? 0 : is_mirrored ? -value.im : value.im;
    }
    int32_t first_pivot = split->n - split->count;
    double of_row = factors->scale[CRL_L][first_pivot + row] * job->coupling;
    double of_col = factors->scale[CRL_U][first_pivot + col] * job->coupling;
    return crl_number_scaled(crl_number_scaled(value, 1 / of_col), 1 / of_row);
}

CRL_SHARED void crl_schur_add_term(crl_schur_sum *sum, crl_number a, crl_number b) {
    crl_number term = crl_number_product(a, b);
    sum->value = crl_number_sum(sum->value, term);
    sum->size += crl_number_size(term);
}

/* A row's entries in the interior's columns, times x1. */
CRL_SHARED crl_schur_sum crl_schur_interior_terms(const crl_schur_job *job, int32_t row,
                                                  int32_t col) {
    const crl_schur_split *split = &job->split;
    crl_schur_sum sum = {{0, 0}, 0};
    for (int64_t p = split->start[row]; p < split->start[row + 1]; p++) {
        int32_t unknown = split->index[p];
        if (split->place[unknown] < 0) {
            crl_schur_add_term(&sum, crl_schur_entry(split, p),
                               crl_schur_at(&job->solved, unknown, col));
        }
    }
    return sum;
}

/* Its entries in the kept columns, times x2. */
CRL_SHARED crl_schur_sum crl_schur_kept_terms(const crl_schur_job *job, int32_t row, int32_t col) {
    const crl_schur_split *split = &job->split;
    crl_schur_sum sum = {{0, 0}, 0};
    if (job->first_unit < 0 && !job->x_kept.values) {
        return sum;
    }
    for (int64_t p = split->start[row]; p < split->start[row + 1]; p++) {
        int32_t j = split->place[split->index[p]];
        if (j >= 0) {
            crl_schur_add_term(&sum, crl_schur_entry(split, p), crl_schur_kept_value(job, j, col));
        }
    }
    return sum;
}

/* ---- The values ---- */

CRL_SHARED void crl_schur_gather(const crl_schur_job *job, int32_t p) {
    const crl_schur_split *split = &job->split;
    crl_number_put(split->type, split->values, p,
                   crl_entry_value(&split->sources, p, split->type, job->given));
    if (!crl_schur_is_finite(crl_schur_entry(split, p))) {
        split->fault[CRL_SCHUR_BAD_ENTRY] = 1;
    }
}

CRL_SHARED void crl_schur_weaken(const crl_schur_job *job, int32_t q) {
    const crl_schur_split *split = &job->split;
    int32_t origin = split->origin[q];
    if (origin != CRL_SCHUR_NO_ORIGIN) {
        crl_number value = crl_schur_entry(split, origin < 0 ? ~origin : origin);
        crl_number_put(split->type, split->weakened, q,
                       origin < 0 ? crl_number_scaled(value, job->coupling) : value);
    }
}

/* The largest finite part among a row's entries in the interior's columns. */
CRL_SHARED double crl_schur_row_size(const crl_schur_split *split, int32_t row) {
    double largest = 0;
    for (int64_t p = split->start[row]; p < split->start[row + 1]; p++) {
        crl_number value = crl_schur_entry(split, p);
        if (split->place[split->index[p]] < 0 && crl_schur_is_finite(value)) {
            largest = fmax(largest, fmax(fabs(value.re), fabs(value.im)));
        }
    }
    return largest;
}

/* D is in the units of its rows, and does not raise the norm of M above that of A. */
CRL_SHARED void crl_schur_diagonal(const crl_schur_split *split, int32_t j) {
    double size = crl_schur_row_size(split, split->kept[j]);
    if (size == 0 && split->some_interior >= 0) {
        size = crl_schur_row_size(split, split->some_interior);
    }
    split->diagonal[j] = size > 0 ? size : 1;
    crl_number_put(split->type, split->weakened, split->of_diagonal[j],
                   crl_number_of(split->diagonal[j], 0));
}

/* ---- Before a solve, and after ---- */

CRL_SHARED double crl_schur_most_load(const crl_schur_split *split) {
    return crl_is_single(split->type) ? 1e35 : 1e300;
}

CRL_SHARED double crl_schur_row_scale(const crl_schur_job *job, int32_t row) {
    return job->factors.scale[CRL_L][job->factors.place_of_row[row]];
}

/* The largest load that a kept unknown of size 1 puts on a scaled row of the interior. */
CRL_SHARED double crl_schur_influence(const crl_schur_job *job, int32_t j) {
    const crl_schur_split *split = &job->split;
    double largest = 0;
    for (int32_t link = split->first_link[j]; link < split->first_link[j + 1]; link++) {
        double size = crl_number_size(crl_schur_entry(split, split->link_entry[link]));
        largest = fmax(largest, size * crl_schur_row_scale(job, split->link_row[link]));
    }
    return largest;
}

/* Without loads, M's kept rows would be sums that may cancel, which puts a solve in doubt. These
 * make its kept unknowns a small share of x2. They shrink with x2's influence, since its units
 * could otherwise make them overflow, or drown the interior's loads. */
CRL_SHARED crl_number crl_schur_kept_load(const crl_schur_job *job, int32_t j, int32_t col) {
    double share = fmin(crl_schur_influence(job, j), 1.0) / 1024;
    crl_number unknown = crl_number_scaled(crl_schur_kept_value(job, j, col), share);
    double most = crl_schur_most_load(&job->split) / crl_number_size(unknown);
    return crl_number_scaled(unknown, fmin(job->split.diagonal[j], most));
}

CRL_SHARED void crl_schur_load(const crl_schur_job *job, int32_t row, int32_t col) {
    int32_t j = job->split.place[row];
    crl_number b = crl_schur_at(&job->b, row, col);
    crl_number added;
    if (j < 0) {
        added = crl_number_scaled(crl_schur_kept_terms(job, row, col).value, -1);
    } else {
        added = crl_schur_kept_load(job, j, col);
        b = crl_number_scaled(b, 0); /* what is not finite stays so, and the solve refuses it */
    }
    crl_schur_put(&job->loads, row, col, crl_number_sum(b, added));
}

/* The size of what M's kept unknowns add to a row of the interior. */
CRL_SHARED double crl_schur_leak(const crl_schur_job *job, int32_t row, int32_t col) {
    const crl_schur_split *split = &job->split;
    crl_schur_sum leak = {{0, 0}, 0};
    for (int64_t p = split->start[row]; p < split->start[row + 1]; p++) {
        if (split->place[split->index[p]] >= 0) {
            crl_schur_add_term(&leak, crl_number_scaled(crl_schur_entry(split, p), job->coupling),
                               crl_schur_at(&job->solved, split->index[p], col));
        }
    }
    return leak.size;
}

/* A leak must vanish beside the row's own terms in A x = b. The trial cannot promise that for all
 * loads, since a kept unknown may join a row with large terms to one with small ones. */
CRL_SHARED void crl_schur_check_solve(const crl_schur_job *job, int32_t row, int32_t col) {
    const crl_schur_split *split = &job->split;
    double leak = split->place[row] < 0 ? crl_schur_leak(job, row, col) : 0;
    if (leak == 0) {
        return;
    }
    crl_schur_sum terms = crl_schur_interior_terms(job, row, col);
    double size = terms.size + crl_schur_kept_terms(job, row, col).size +
                  crl_number_size(crl_schur_at(&job->b, row, col));
    if (!crl_is_finite(leak) || !(leak <= crl_epsilon(split->type) * size)) {
        split->fault[CRL_SCHUR_LEAK] = 1;
    }
}

CRL_SHARED void crl_schur_respond(const crl_schur_job *job, int32_t j, int32_t col) {
    int32_t row = job->split.kept[j];
    crl_number sum = crl_schur_interior_terms(job, row, col).value;
    if (job->kind == CRL_SCHUR_CONDENSE) {
        sum = crl_number_sum(crl_schur_at(&job->b, row, col), crl_number_scaled(sum, -1));
    } else {
        sum = crl_number_sum(sum, crl_schur_kept_terms(job, row, col).value);
    }
    crl_schur_put_result(job, j, col, sum);
}

CRL_SHARED void crl_schur_expand(const crl_schur_job *job, int32_t row, int32_t col) {
    int32_t j = job->split.place[row];
    crl_schur_put(&job->target, row, col,
                  j < 0 ? crl_schur_at(&job->solved, row, col) : crl_schur_kept_value(job, j, col));
}

/* ---- The trial ---- */

/* From 1/2 to 3/2, and the same every time. */
CRL_SHARED double crl_schur_random(int32_t item) {
    uint64_t hash = ((uint64_t)item + 1) * 0x9e3779b97f4a7c15U;
    hash = (hash ^ hash >> 32) * 0xd1342543de82ef95U;
    return 0.5 + (double)(hash >> 40) / (1 << 24);
}

/* A random kept value of about one over `weight`, unless its loads would overflow. */
CRL_SHARED crl_number crl_schur_random_kept(const crl_schur_split *split, int32_t j,
                                            double weight) {
    double largest = 1;
    for (int32_t link = split->first_link[j]; link < split->first_link[j + 1]; link++) {
        largest = fmax(largest, crl_number_size(crl_schur_entry(split, split->link_entry[link])));
    }
    double value = crl_schur_random(split->kept[j]) / weight;
    return crl_number_of(fmin(value, crl_schur_most_load(split) / largest), 0);
}

/* Each scaled row gets a load near 1, and so does the interior from each kept unknown. The loads
 * have one sign, so that those of a floating part are far from cancelling. */
CRL_SHARED void crl_schur_draw(const crl_schur_job *job, int32_t row) {
    const crl_schur_split *split = &job->split;
    int32_t j = split->place[row];
    double most = crl_schur_most_load(split);
    double load = j < 0 ? fmin(crl_schur_random(row) / crl_schur_row_scale(job, row), most) : 0;
    crl_schur_put(&job->b, row, CRL_SCHUR_LOADED, crl_number_of(load, 0));
    crl_schur_put(&job->b, row, CRL_SCHUR_UNLOADED, crl_number_of(0, 0));
    if (j < 0) {
        return;
    }
    double largest = crl_schur_influence(job, j);
    crl_number value = largest > 0 ? crl_schur_random_kept(split, j, largest) : crl_number_of(0, 0);
    for (int32_t col = 0; col < CRL_SCHUR_TRIAL_COLUMNS; col++) {
        crl_schur_put(&job->x_kept, j, col, value);
    }
}

/* A leak must vanish beside the row's load alone. A singular interior has terms that are far
 * larger. */
CRL_SHARED void crl_schur_seek_leak(const crl_schur_job *job, int32_t row) {
    const crl_schur_split *split = &job->split;
    if (split->place[row] >= 0) {
        return;
    }
    double load = crl_schur_at(&job->b, row, CRL_SCHUR_LOADED).re;
    if (!(crl_schur_leak(job, row, CRL_SCHUR_LOADED) <= crl_epsilon(split->type) * load)) {
        split->fault[CRL_SCHUR_LEAK] = 1;
    }
}

CRL_SHARED void crl_schur_multiply(const crl_schur_job *job, int32_t i, int32_t share) {
    const crl_schur_split *split = &job->split;
    crl_schur_sum sum = {{0, 0}, 0};
    for (int32_t j = share; j < split->count; j += CRL_SCHUR_SHARES) {
        crl_schur_add_term(&sum, crl_schur_update_at(job, i, j),
                           crl_schur_kept_value(job, j, CRL_SCHUR_UNLOADED));
    }
    split->shares[(int64_t)share * split->count + i] = sum;
}

CRL_SHARED void crl_schur_size_row(const crl_schur_split *split, int32_t i) {
    double size = 0;
    for (int32_t share = 0; share < CRL_SCHUR_SHARES; share++) {
        size += split->shares[(int64_t)share * split->count + i].size;
    }
    split->row_size[i] = size;
}

CRL_SHARED void crl_schur_weigh(const crl_schur_job *job, int32_t j, int32_t share) {
    const crl_schur_split *split = &job->split;
    double weight = 0;
    for (int32_t i = share; i < split->count; i += CRL_SCHUR_SHARES) {
        if (split->row_size[i] > 0) {
            double size = crl_number_size(crl_schur_update_at(job, i, j));
            weight = fmax(weight, size / split->row_size[i]);
        }
    }
    split->shares[(int64_t)share * split->count + j].size = weight;
}

/* Scales that suit the pivots may not suit W, whose large columns would then hide the errors of the
 * others. So each entry of v grows until its column counts in some row, whatever its units. */
CRL_SHARED void crl_schur_balance(const crl_schur_job *job, int32_t j) {
    const crl_schur_split *split = &job->split;
    double weight = 0;
    for (int32_t share = 0; share < CRL_SCHUR_SHARES; share++) {
        weight = fmax(weight, split->shares[(int64_t)share * split->count + j].size);
    }
    if (weight > 0) {
        crl_schur_put(&job->x_kept, j, CRL_SCHUR_UNLOADED, crl_schur_random_kept(split, j, weight));
    }
}

/* The solve has shown that x1 and v satisfy the interior's rows. This is the componentwise test of
 * a kept row, with W v for its right-hand side. A22 has no part in it, and so can hide nothing. */
CRL_SHARED void crl_schur_compare(const crl_schur_job *job, int32_t i) {
    const crl_schur_split *split = &job->split;
    crl_schur_sum residual = crl_schur_interior_terms(job, split->kept[i], CRL_SCHUR_UNLOADED);
    for (int32_t share = 0; share < CRL_SCHUR_SHARES; share++) {
        crl_schur_sum part = split->shares[(int64_t)share * split->count + i];
        residual.value = crl_number_sum(residual.value, crl_number_scaled(part.value, -1));
        residual.size += part.size;
    }
    if (!crl_is_finite(residual.size) ||
        !(crl_number_size(residual.value) <= job->tolerance * residual.size)) {
        split->fault[CRL_SCHUR_MISMATCH] = 1;
    }
}

/* ---- The complement ---- */

/* Neighbouring items write neighbouring values. */
CRL_SHARED void crl_schur_copy_update(const crl_schur_job *job, int32_t fast, int32_t slow) {
    int is_by_rows = job->target.col_stride < job->target.row_stride;
    int32_t i = is_by_rows ? slow : fast;
    int32_t j = is_by_rows ? fast : slow;
    crl_schur_put_result(job, i, j, crl_schur_update_at(job, i, j));
}

CRL_SHARED void crl_schur_add_corner(const crl_schur_job *job, int32_t i) {
    const crl_schur_split *split = &job->split;
    int32_t row = split->kept[i];
    for (int64_t p = split->start[row]; p < split->start[row + 1]; p++) {
        int32_t j = split->place[split->index[p]];
        if (j >= 0) {
            crl_schur_put_result(
                job, i, j,
                crl_number_sum(crl_schur_at(&job->target, i, j), crl_schur_entry(split, p)));
        }
    }
}

CRL_SHARED void crl_schur_item(const crl_schur_job *job, int64_t item) {
    int32_t n = job->split.n;
    int32_t count = job->split.count;
    switch (job->kind) {
    case CRL_SCHUR_GATHER:
        crl_schur_gather(job, (int32_t)item);
        break;
    case CRL_SCHUR_WEAKEN:
        crl_schur_weaken(job, (int32_t)item);
        break;
    case CRL_SCHUR_DIAGONAL:
        crl_schur_diagonal(&job->split, (int32_t)item);
        break;
    case CRL_SCHUR_DRAW:
        crl_schur_draw(job, (int32_t)item);
        break;
    case CRL_SCHUR_LOAD:
        crl_schur_load(job, (int32_t)(item % n), (int32_t)(item / n));
        break;
    case CRL_SCHUR_CHECK_SOLVE:
        crl_schur_check_solve(job, (int32_t)(item % n), (int32_t)(item / n));
        break;
    case CRL_SCHUR_CONDENSE:
    case CRL_SCHUR_RESPOND:
        crl_schur_respond(job, (int32_t)(item % count), (int32_t)(item / count));
        break;
    case CRL_SCHUR_EXPAND:
        crl_schur_expand(job, (int32_t)(item % n), (int32_t)(item / n));
        break;
    case CRL_SCHUR_SEEK_LEAK:
        crl_schur_seek_leak(job, (int32_t)item);
        break;
    case CRL_SCHUR_MULTIPLY:
        crl_schur_multiply(job, (int32_t)(item % count), (int32_t)(item / count));
        break;
    case CRL_SCHUR_SIZE_ROWS:
        crl_schur_size_row(&job->split, (int32_t)item);
        break;
    case CRL_SCHUR_WEIGH:
        crl_schur_weigh(job, (int32_t)(item / CRL_SCHUR_SHARES),
                        (int32_t)(item % CRL_SCHUR_SHARES));
        break;
    case CRL_SCHUR_BALANCE:
        crl_schur_balance(job, (int32_t)item);
        break;
    case CRL_SCHUR_COMPARE:
        crl_schur_compare(job, (int32_t)item);
        break;
    case CRL_SCHUR_COPY_UPDATE:
        crl_schur_copy_update(job, (int32_t)(item % count), (int32_t)(item / count));
        break;
    default:
        crl_schur_add_corner(job, (int32_t)item);
    }
}

#ifdef __cplusplus
extern "C" {
#endif
/* caracal_kernels.cu defines it. It enqueues a job, given the state of the CUDA executor. */
caracal_status crl_cuda_run_schur_job(void *context, const crl_schur_job *job,
                                      crl_message *message);
#ifdef __cplusplus
}
#endif

#endif
