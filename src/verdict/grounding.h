/* When a floating part may have come to be, though no pivot and no row of a solve would show it.
 *
 * Under LU, the weights of a floating part can span many decades, as when its rows have been
 * divided by their diagonals. Its last pivot is then not small, and a load on a node of slight
 * weight drains into the rounding of the others. Only the probe finds that, but a probe after each
 * factorization would cost a sweep.
 *
 * The rows of such a part sum to zero, and no entry of any size leads out of it. So staging sums a
 * hash of the lines that sum to zero, and of their negligible entries. While that grounding is one
 * that has been cleared, no such part floats.
 *
 * Where the unknowns have units of their own, or another part feeds it, no row need sum to zero.
 * But a floating part can only hide if its heavy rows have no loads. So a row without a load asks
 * for the probe too, once for each factorization. So does a strained row, whose load may be part
 * of a slight imbalance.
 *
 * Most matrices are far from floating, and the size of the probe is enough to show that. So where
 * the last probe was small, the screen comes first: the same sweep, without any product with A. */
#ifndef CRL_GROUNDING_H
#define CRL_GROUNDING_H

#include "report.h"

/* Every grounding starts from this, and all hashes are even. So none is 0, which means unknown. */
enum { CRL_WHOLLY_GROUNDED = 1 };

/* A line's sum, or one of its entries, is negligible up to this. `size` sums the entries' sizes. */
CRL_SHARED double crl_negligible_in_line(int32_t entries, double size, double epsilon) {
    return epsilon * (16.0 + entries) * size;
}

CRL_SHARED uint64_t crl_hash_of_line(int32_t line) {
    uint64_t hash = ((uint64_t)(uint32_t)line + 1) * 0x9e3779b97f4a7c15U;
    return (hash ^ hash >> 32) << 1;
}

CRL_SHARED uint64_t crl_hash_of_negligible_entry(int32_t entry) {
    return crl_hash_of_line(~entry);
}

/* For a probe that has ended. A leak of a few roundings makes A regular, but its rows count as
 * summing to zero, and later values may lose it. Such a leak leaves the probe far above this. */
CRL_SHARED int crl_clears_grounding(const crl_probe_result *probe, const crl_pass *pass) {
    return probe->worst_row == CRL_REGULAR_ROW && crl_epsilon(pass->type) * probe->size <= 1e-4;
}

/* Whether the size of the last probe or screen rules out a floating part. Factors of such an A
 * differ from it by their own error, and turn random loads into about one over that. No residual
 * shows that error here, so it is taken to grow with the multipliers, and the margin is wide. */
CRL_SHARED int crl_passes_screen(const crl_report *report, const crl_pass *pass) {
    double growth = fmax(1.0, (double)report->outcome.largest_multiplier / CRL_HARMLESS_MULTIPLIER);
    double margin = pass->factor_error > DBL_EPSILON ? 1e-4 : 1e-7;
    double size = report->probe[pass->side].size;
    return crl_inverts_a(report, pass) && size > 0 && size * pass->factor_error * growth <= margin;
}

/* Ends a factorization. Only staging under LU takes a hash. That of the columns is unknown until a
 * transposed solve has asked for them. */
CRL_SHARED void crl_note_grounding(crl_report *report) {
    int has_hash = report->grounding[CRL_L].so_far != 0;
    for (int side = 0; side < CRL_SIDES; side++) {
        crl_grounding *grounding = &report->grounding[side];
        if (grounding->clearance == CRL_CLEARED) {
            grounding->clearance = CRL_NOT_CLEARED;
        }
        if (!has_hash) {
            continue;
        }
        if (grounding->so_far == 0 || grounding->so_far != grounding->hash) {
            int is_grounded = grounding->so_far == CRL_WHOLLY_GROUNDED;
            grounding->clearance = is_grounded ? CRL_NOT_CLEARED : CRL_NEW_GROUNDING;
        }
        grounding->hash = grounding->so_far;
        grounding->so_far = 0;
    }
}

#endif
