/* Pairing the gaps of a diagonal, greedily and by short augmenting paths. */
#include "gaps.h"

#include "sorted.h"

enum { CRL_LONGEST_PAIRING_PATH = 8, CRL_PAIRING_VISITS_PER_ENTRY = 2 };
enum { CRL_UNPAIRED = -1, CRL_NOT_ON_OFFER = -2 };

typedef struct crl_gap_pairing {
    const crl_pattern *rows;
    int32_t *gap_of; /* the gap that has taken each row, or one of the two above */
    int64_t visits_left;
} crl_gap_pairing;

static int crl_take_unpaired_row(crl_gap_pairing *work, int32_t gap) {
    const crl_pattern *rows = work->rows;
    for (int64_t p = rows->start[gap]; p < rows->start[gap + 1]; p++) {
        int32_t j = rows->index[p];
        if (work->gap_of[j] == CRL_UNPAIRED && crl_sorted_entry(rows, j, gap) >= 0) {
            work->gap_of[j] = gap;
            return 1;
        }
    }
    return 0;
}

/* Takes a row from another gap if that finds a new one, through at most `depth` such moves. */
static int crl_pair_gap(crl_gap_pairing *work, int32_t gap, int depth) {
    const crl_pattern *rows = work->rows;
    work->visits_left -= rows->start[gap + 1] - rows->start[gap];
    if (crl_take_unpaired_row(work, gap)) {
        return 1;
    }
    for (int64_t p = rows->start[gap];
         depth > 0 && work->visits_left > 0 && p < rows->start[gap + 1]; p++) {
        int32_t j = rows->index[p];
        int32_t other = work->gap_of[j];
        if (other < 0 || crl_sorted_entry(rows, j, gap) < 0) {
            continue;
        }
        work->gap_of[j] = CRL_NOT_ON_OFFER;
        int has_moved = crl_pair_gap(work, other, depth - 1);
        work->gap_of[j] = has_moved ? gap : other;
        if (has_moved) {
            return 1;
        }
    }
    return 0;
}

CRL_INTERNAL int crl_gaps_pair_up(const crl_pattern *rows, int32_t *scratch) {
    crl_gap_pairing work = {rows, scratch, CRL_PAIRING_VISITS_PER_ENTRY * rows->start[rows->n]};
    for (int32_t i = 0; i < rows->n; i++) {
        work.gap_of[i] = crl_sorted_entry(rows, i, i) < 0 ? CRL_NOT_ON_OFFER : CRL_UNPAIRED;
    }
    for (int32_t i = 0; i < rows->n; i++) {
        int depth = 0;
        while (work.gap_of[i] == CRL_NOT_ON_OFFER && !crl_pair_gap(&work, i, depth)) {
            if (++depth > CRL_LONGEST_PAIRING_PATH) {
                return 0;
            }
        }
    }
    return 1;
}
