/* What one row of an ordinary residual says about x. Every solve runs this on every row. */
#ifndef CRL_ROWS_H
#define CRL_ROWS_H

#include "report.h"

/* The componentwise error may be this many times the normwise tolerance. */
#define CRL_COMPONENTWISE_SLACK 1e4
/* A row's |A| |x| + |b| counts as at least this share of the scaled norm of x. Without a floor no
 * x would pass where the true one has zeros (Arioli, Demmel and Duff, 1989). */
#define CRL_COMPONENTWISE_FLOOR 1e-3

/* What underflow can take from a residual or from x: a few of the least subnormal number. */
#define CRL_LOST_TO_UNDERFLOW (8 * DBL_MIN * DBL_EPSILON)

/* The shares of a load above which noise makes a row CRL_ROW_STRAINED, and CRL_ROW_DROWNED.
 * If w' A = 0 then w' b = w' r, so a system without solutions has residuals that add up to the
 * imbalance of its loads. They are spread over many rows, which is why the shares are small. */
CRL_SHARED double crl_straining_share(int type) {
    return crl_is_single(type) ? 1e-5 : 1e-12;
}

CRL_SHARED double crl_drowning_share(int type) {
    return crl_is_single(type) ? 1e-3 : 1e-5;
}

/* A drowned row is excused if a neighbour's load is far above its noise, with and without the two
 * rows' scales. Its own part of the system then has real loads, and the tiny ones are chance, or
 * the rounding of whatever made b. */
CRL_SHARED int crl_outweighs_noise(int type, double load, double load_scale, double noise,
                                   double noise_scale) {
    double most = crl_drowning_share(type) * load;
    return noise <= most && noise * noise_scale <= most * load_scale;
}

/* Only so many neighbours are tried, so that a dense row costs no more than others. */
enum { CRL_MOST_NEIGHBOURS = 32 };

/* The componentwise error that rounding explains. A stable factorization's grows like the square
 * root of its longest sums. A correction also leaves its own errors in rows where x passes near
 * zero, and the more rows there are, the nearer some come. */
CRL_SHARED double crl_row_tolerance(double tolerance, int type, int64_t longest_sum, int64_t rows) {
    double of_sums = sqrt((double)longest_sum) / 8;
    double of_rows = CRL_MIN(sqrt((double)rows), crl_is_single(type) ? 10.0 : 1000.0);
    return tolerance * CRL_MAX(1.0, CRL_MAX(of_sums, of_rows));
}

/* One over a load to within an eighth, by negating its exponent; 0 for no load. */
CRL_SHARED double crl_inverse_load(double size) {
    const uint64_t of_one = (uint64_t)0x3ff << 52;
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    bits = bits == 0 || bits > 2 * of_one ? 0 : 2 * of_one - bits;
    memcpy(&size, &bits, sizeof size);
    return size;
}

/* In the caller's units. */
typedef struct crl_row {
    double residual;
    double terms; /* |A| |x| + |b| */
    double load;  /* |b| */
    double norm;  /* of A's row */
    double scale;
} crl_row;

typedef struct crl_row_verdict {
    double componentwise; /* its backward error with the floor, or 0 if it is not loose */
    int doubt;
} crl_row_verdict;

/* Subnormal arithmetic is slow on a CPU, so only rows that are tiny themselves allow for it. */
CRL_SHARED double crl_scaled_residual(const crl_row *row) {
    int may_underflow = row->terms < DBL_MIN && row->scale > 1 / FLT_EPSILON;
    return (row->residual + (may_underflow ? CRL_LOST_TO_UNDERFLOW : 0)) * row->scale;
}

/* Where x decays to zero, its last digits underflow and leave this much in the scaled residual. */
CRL_SHARED double crl_residual_of_underflow(const crl_row *row, int type) {
    return crl_least_normal(type) * (1 + row->norm * row->scale);
}

/* The column scales may be those of earlier values, and inflate the scaled norm of x. So the row's
 * own norm times that of x caps the floor. */
CRL_SHARED double crl_componentwise_error(const crl_row *row, double scaled_norm_x, double norm_x) {
    double floor_x = CRL_MIN(scaled_norm_x, row->norm * row->scale * norm_x);
    double size = crl_finite_divisor(row->terms) * row->scale + CRL_COMPONENTWISE_FLOOR * floor_x;
    double error = crl_scaled_residual(row) / size;
    return error > 1 ? 1 : error;
}

CRL_SHARED double crl_noise_of_row(const crl_row *row, int type) {
    return CRL_MAX(row->residual, crl_epsilon(type) * row->terms);
}

/* A row is measured by its own load, or else by the least of all, both as given and scaled.
 * So a large load in one part of the system excuses nothing in another. */
CRL_SHARED int crl_hides_load(const crl_report *report, int column, const crl_row *row,
                              double noise, double share) {
    return !(noise <= share * row->load) &&
           !(noise * report->norm[CRL_NORM_INVERSE_LOAD][column] <= share &&
             noise * row->scale * report->norm[CRL_NORM_INVERSE_SCALED_LOAD][column] <= share);
}

/* Whether a residual is as a load would leave it, and not as the noise in b would. */
CRL_SHARED int crl_is_unmet(const crl_report *report, int column, const crl_row *row, int type) {
    return row->residual > crl_straining_share(type) * report->norm[CRL_NORM_B][column] &&
           crl_hides_load(report, column, row, row->residual, crl_drowning_share(type));
}

/* The test for a loose row has no floor, so neither scaling nor earlier values affect it. */
CRL_SHARED crl_row_verdict crl_judge_row(const crl_report *report, const crl_pass *pass, int column,
                                         const crl_row *row) {
    crl_row_verdict verdict = {0, CRL_ROW_CLEAR};
    double explained = pass->row_tolerance * crl_finite_divisor(row->terms);
    if (!(row->residual <= explained && row->terms >= DBL_MIN) &&
        !(crl_scaled_residual(row) <=
          explained * row->scale + crl_residual_of_underflow(row, pass->type)) &&
        report->norm[CRL_NORM_B][column] != 0) {
        verdict.componentwise = crl_componentwise_error(
            row, report->norm[CRL_NORM_SCALED_X][column], report->norm[CRL_NORM_X][column]);
        /* Under pins a loose row may be a dependent one, which only the balance can judge. */
        if (!report->outcome.is_pinned) {
            verdict.doubt =
                crl_is_unmet(report, column, row, pass->type) ? CRL_ROW_UNMET : CRL_ROW_LOOSE;
            return verdict;
        }
    }
    double noise = crl_noise_of_row(row, pass->type);
    if (crl_hides_load(report, column, row, noise, crl_straining_share(pass->type))) {
        int is_drowned = crl_hides_load(report, column, row, noise, crl_drowning_share(pass->type));
        verdict.doubt = is_drowned ? CRL_ROW_DROWNED : CRL_ROW_STRAINED;
    } else if (report->grounding[pass->side].clearance == CRL_NOT_CLEARED && row->load == 0) {
        verdict.doubt = CRL_ROW_UNLOADED;
    }
    return verdict;
}

#endif
