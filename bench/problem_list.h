/* The command line of a benchmark that takes problems and no options. */
#ifndef BENCH_PROBLEM_LIST_H
#define BENCH_PROBLEM_LIST_H

/* The arguments, or else `defaults`; both end with NULL. If the first argument is an option, this
 * prints the usage and exits: with 0 after --help, and otherwise with 2. */
const char *const *problem_list(int argc, char **argv, const char *const *defaults,
                                const char *usage);

#endif
