#include "tables.h"

#include <inttypes.h>
#include <math.h>

#include "device.h"

static const char *const verdict_names[] = {
    [VERDICT_FAILED] = "failed", [VERDICT_WRONG] = "wrong", [VERDICT_OK] = "ok"};

/* A count in larger units, or a dash where the solver gave none. */
static void print_count(int width, int decimals, double count, double unit) {
    if (count >= 0) {
        printf(" %*.*f", width, decimals, count / unit);
    } else {
        printf(" %*s", width, "-");
    }
}

void print_heading(void) {
    printf("Times in ms, device memory in MiB, entries in millions; on %s.\n", device_name());
    printf("%-16s %-7s %8s %8s %8s %7s %7s %6s %6s %6s %7s %8s %6s %3s %7s %s\n", "problem",
           "solver", "analyze", "factor", "refactor", "solve", "solve32", "held", "peak", "plan",
           "entries", "GFLOP", "launch", "ref", "error", "setting");
}

void print_row(const measurement *m) {
    const double mib = 1024 * 1024;
    printf("%-16s %-7s", m->problem, m->by.name);
    if (m->verdict == VERDICT_FAILED) {
        printf(" FAILED with %s: %s\n", m->by.setting, m->why.text);
    } else {
        printf(" %8.1f %8.2f %8.2f %7.3f %7.2f", m->ms[PHASE_ANALYZE], m->ms[PHASE_FACTOR],
               m->ms[PHASE_REFACTOR], m->ms[PHASE_SOLVE], m->ms[PHASE_SOLVE_MANY]);
        print_count(6, 0, (double)m->held_bytes, mib);
        print_count(6, 0, (double)m->facts.peak_device_bytes, mib);
        print_count(6, 0, (double)m->facts.predicted_device_bytes, mib);
        print_count(7, 1, (double)m->facts.lu_entries, 1e6);
        print_count(8, 1, m->facts.lu_flops, 1e9);
        print_count(6, 0, (double)m->facts.launches, 1);
        print_count(3, 0, (double)m->facts.refinement_steps, 1);
        printf(" %7.1e %s%s\n", m->backward_error, m->by.setting,
               m->verdict == VERDICT_WRONG ? " WRONG" : "");
    }
    fflush(stdout);
}

void write_tsv_heading(FILE *file) {
    fputs("problem\ttype\tn\tnnz\tsolver\tversion\tsetting\tdevice\tverdict\tbackward_error\t"
          "analyze_ms\tfactor_ms\trefactor_ms\tsolve_ms\tsolve32_ms\theld_bytes\t"
          "peak_device_bytes\tpredicted_device_bytes\tlu_entries\tlu_flops\tlaunches\t"
          "refinement_steps\tfewest_entries\n",
          file);
}

void write_tsv_row(FILE *file, const measurement *m) {
    const solver_facts *facts = &m->facts;
    fprintf(file, "%s\t%s\t%d\t%d", m->problem, m->is_complex ? "complex" : "real", m->rows,
            m->entries);
    fprintf(file, "\t%s\t%s\t%s\t%s", m->by.name, m->by.version, m->by.setting, device_name());
    fprintf(file, "\t%s\t%.1e", verdict_names[m->verdict], m->backward_error);
    for (int p = 0; p < PHASE_COUNT; p++) {
        fprintf(file, "\t%.4f", m->ms[p]);
    }
    fprintf(file, "\t%" PRId64 "\t%" PRId64 "\t%" PRId64, m->held_bytes, facts->peak_device_bytes,
            facts->predicted_device_bytes);
    fprintf(file, "\t%" PRId64 "\t%.6g\t%" PRId64 "\t%" PRId64, facts->lu_entries, facts->lu_flops,
            facts->launches, facts->refinement_steps);
    fprintf(file, "\t%" PRId64 "\n", m->fewest_entries);
    fflush(file);
}

/* ---- Ratios ---- */

enum { RATIO_COUNT = 6 };

static double first_answer_ms(const measurement *m) {
    return m->ms[PHASE_ANALYZE] + m->ms[PHASE_FACTOR] + m->ms[PHASE_SOLVE];
}

static void compute_ratios(const comparison *c, double ratios[RATIO_COUNT]) {
    ratios[0] = c->theirs.ms[PHASE_ANALYZE] / c->ours.ms[PHASE_ANALYZE];
    ratios[1] = first_answer_ms(&c->theirs) / first_answer_ms(&c->ours);
    ratios[2] = c->theirs.ms[PHASE_REFACTOR] / c->ours.ms[PHASE_REFACTOR];
    ratios[3] = c->theirs.ms[PHASE_SOLVE] / c->ours.ms[PHASE_SOLVE];
    ratios[4] = c->theirs.ms[PHASE_SOLVE_MANY] / c->ours.ms[PHASE_SOLVE_MANY];
    ratios[5] = (double)c->ours.held_bytes / (double)c->theirs.held_bytes;
}

static void print_ratio_row(const char *label, const double ratios[RATIO_COUNT]) {
    printf("%-16s", label);
    for (int k = 0; k < RATIO_COUNT; k++) {
        printf(" %8.2f", ratios[k]);
    }
    putchar('\n');
}

void print_ratios(const comparison *rows, int count) {
    const contender *ours = &rows[0].ours.by;
    const contender *theirs = &rows[0].theirs.by;
    printf("\nSpeed-up of %s %s over %s %s on %s.\n", ours->name, ours->version, theirs->name,
           theirs->version, device_name());
    printf("first: analyze, factor and solve together; memory: ours over its, as the driver "
           "counts.\n");
    printf("%-16s %8s %8s %8s %8s %8s %8s\n", "problem", "analyze", "first", "refactor", "solve",
           "solve32", "memory");
    double log_sums[RATIO_COUNT] = {0};
    double ratios[RATIO_COUNT];
    int counted = 0;
    for (const comparison *c = rows; c < rows + count; c++) {
        if (c->ours.verdict != VERDICT_OK || c->theirs.verdict != VERDICT_OK) {
            printf("%-16s not counted: %s %s, %s %s\n", c->ours.problem, ours->name,
                   verdict_names[c->ours.verdict], theirs->name, verdict_names[c->theirs.verdict]);
            continue;
        }
        compute_ratios(c, ratios);
        print_ratio_row(c->ours.problem, ratios);
        for (int k = 0; k < RATIO_COUNT; k++) {
            log_sums[k] += log(ratios[k]);
        }
        counted++;
    }
    if (counted > 0) {
        for (int k = 0; k < RATIO_COUNT; k++) {
            ratios[k] = exp(log_sums[k] / counted);
        }
        print_ratio_row("geometric mean", ratios);
    }
}
