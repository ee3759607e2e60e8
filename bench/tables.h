/* Measurements as text: aligned for people, and tab-separated for report.py. Rows are flushed as
 * they come, so a run that is cut short keeps what it has measured. */
#ifndef BENCH_TABLES_H
#define BENCH_TABLES_H

#include <stdio.h>

#include "measure.h"

void print_heading(void);
void print_row(const measurement *m);

void write_tsv_heading(FILE *file);
void write_tsv_row(FILE *file, const measurement *m);

/* One problem, by two contenders. */
typedef struct comparison {
    measurement ours;
    measurement theirs;
} comparison;

/* Speed-ups and memory ratios, and their geometric means over the problems that both got right. */
void print_ratios(const comparison *rows, int count);

#endif
