/* A benchmark whose arguments are all problems, and which prints rows for each. */
#ifndef BENCH_PROBLEM_TABLE_H
#define BENCH_PROBLEM_TABLE_H

#include "../tools/failure.h"

typedef struct problem_table {
    const char *program;
    const char *usage;
    const char *heading;
    bool (*print_rows)(const char *problem, failure *why);
} problem_table;

/* The whole of main. It goes on after a problem that fails, and returns the exit code. */
int problem_table_run(const problem_table *table, int argc, char **argv);

#endif
