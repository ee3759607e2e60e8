/* Finding the setting of cuDSS that its users would choose for a matrix. */
#include "../tools/matrix_facts.h"
#include "contenders.h"

static measurement measure_with(peer_setting setting, const workload *w, double tolerance) {
    contender c = contender_cudss(setting, tolerance);
    return measure(&c, w);
}

/* Refinement leaves the time of a refactorization as it is, so it is tried only where needed. */
static measurement refined_if_needed(peer_setting plain, peer_setting refined, const workload *w,
                                     double tolerance) {
    measurement m = measure_with(plain, w, tolerance);
    return m.verdict == VERDICT_OK ? m : measure_with(refined, w, tolerance);
}

static measurement faster_of(measurement one, measurement other) {
    bool is_faster =
        other.verdict != VERDICT_OK || one.ms[PHASE_REFACTOR] <= other.ms[PHASE_REFACTOR];
    measurement faster = one.verdict == VERDICT_OK && is_faster ? one : other;
    if (one.verdict == VERDICT_OK && other.verdict == VERDICT_OK) {
        faster.fewest_entries =
            one.fewest_entries < other.fewest_entries ? one.fewest_entries : other.fewest_entries;
    }
    return faster;
}

static bool has_positive_diagonal(const matrix *a) {
    int positive = 0;
    for (int i = 0; i < a->rows && !a->is_complex; i++) {
        for (int p = a->row_start[i]; p < a->row_start[i + 1]; p++) {
            positive += a->col[p] == i && a->values[p] > 0;
        }
    }
    return positive == a->rows;
}

/* A matching only adds fill to a matrix that has a diagonal and does without one. */
static measurement best_symmetric(const workload *w, bool has_zero_diagonals, double tolerance) {
    measurement best = {.verdict = VERDICT_FAILED};
    if (has_positive_diagonal(&w->a)) {
        best = measure_with(PEER_CHOLESKY, w, tolerance);
    }
    if (best.verdict != VERDICT_OK) {
        best = refined_if_needed(PEER_LDL_NO_MATCHING, PEER_LDL_REFINED_NO_MATCHING, w, tolerance);
    }
    if (best.verdict != VERDICT_OK || has_zero_diagonals) {
        best = faster_of(best, refined_if_needed(PEER_LDL, PEER_LDL_REFINED, w, tolerance));
    }
    return best;
}

measurement measure_cudss_at_its_best(const workload *w, double tolerance) {
    matrix_facts facts = matrix_facts_of(&w->a);
    if (facts.symmetric) {
        measurement best = best_symmetric(w, facts.zero_diagonals > 0, tolerance);
        if (best.verdict == VERDICT_OK) {
            return best;
        }
    }
    return faster_of(measure_with(PEER_NO_MATCHING, w, tolerance),
                     refined_if_needed(PEER_MATCHING, PEER_REFINED, w, tolerance));
}
