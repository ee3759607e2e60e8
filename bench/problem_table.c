#include "problem_table.h"

#include <stdio.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

int problem_table_run(const problem_table *table, int argc, char **argv) {
    if (argc < 2 || argv[1][0] == '-') {
        fputs(table->usage, stderr);
        return EXIT_USAGE;
    }
    int exit_code = EXIT_SUCCESS;
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts(table->heading);
    for (int i = 1; i < argc; i++) {
        failure why;
        if (!table->print_rows(argv[i], &why)) {
            fprintf(stderr, "%s: %s: %s\n", table->program, argv[i], why.text);
            exit_code = EXIT_FAILURE;
        }
    }
    return exit_code;
}
