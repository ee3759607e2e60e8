#include "problem_list.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

const char *const *problem_list(int argc, char **argv, const char *const *defaults,
                                const char *usage) {
    if (argc < 2) {
        return defaults;
    }
    if (argv[1][0] == '-') {
        bool asks_help = strcmp(argv[1], "--help") == 0;
        fputs(usage, asks_help ? stdout : stderr);
        exit(asks_help ? EXIT_SUCCESS : EXIT_USAGE);
    }
    return (const char *const *)argv + 1;
}
