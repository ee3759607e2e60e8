#include "arguments.h"

#include <stdio.h>
#include <string.h>

#include "problems.h"

static bool same(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

/* ---- The library's options ---- */

/* The program is one process that has its arrays on the host, and waits for every answer. */
static bool is_offered(const char *option) {
    return !same(option, "memory") && !same(option, "asynchronous") && !same(option, "timeout");
}

static char flag_letter(char option_letter) {
    return (char)(option_letter == '_' ? '-' : option_letter);
}

/* Whether the word is --NAME or --NAME=VALUE, with dashes for the name's underscores. */
static bool is_flag_for(const char *word, const char *name) {
    if (strncmp(word, "--", 2) != 0) {
        return false;
    }
    for (word += 2; *name; word++, name++) {
        if (*word != flag_letter(*name)) {
            return false;
        }
    }
    return *word == '\0' || *word == '=';
}

static const char *find_option(const char *word) {
    for (int i = 0; caracal_option_name(i); i++) {
        const char *option = caracal_option_name(i);
        if (is_offered(option) && is_flag_for(word, option)) {
            return option;
        }
    }
    return NULL;
}

/* ---- Reading ---- */

typedef struct parser {
    char **next; /* the words to come, up to `end` */
    char **end;
    const char *solve_flag;  /* one that only `solve` takes, if any was given */
    const char *solver_flag; /* likewise, one that `info` does not take */
    caracal_solver *solver;
    arguments *args;
    failure *why;
} parser;

static bool take_value(parser *p, const char *flag, const char **value) {
    const char *equals = strchr(flag, '=');
    *value = "";
    if (equals) {
        *value = equals + 1;
    } else if (p->next < p->end && strncmp(*p->next, "--", 2) != 0) {
        *value = *p->next++;
    }
    return **value || failure_set(p->why, "%s needs a value", flag);
}

static bool take_option(parser *p, const char *flag) {
    const char *option = find_option(flag);
    const char *value = NULL;
    if (!option) {
        return failure_set(p->why, "unknown option %s", flag);
    }
    p->solver_flag = flag;
    if (!take_value(p, flag, &value)) {
        return false;
    }
    return caracal_set(p->solver, option, value) == CARACAL_OK ||
           failure_set(p->why, "%s", caracal_message(p->solver));
}

/* What a flag of `solve` without a value turns on, or NULL. */
static bool *solve_switch(arguments *args, const char *flag) {
    const char *const flags[] = {"--transpose", "--condition", "--growth", "--determinant"};
    bool *switches[] = {&args->transpose, &args->condition, &args->growth, &args->determinant};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++) {
        if (same(flag, flags[i])) {
            return switches[i];
        }
    }
    return NULL;
}

static bool take_flag(parser *p, const char *flag) {
    arguments *args = p->args;
    if (same(flag, "--help") || same(flag, "-h")) {
        args->help = true;
    } else if (same(flag, "--version")) {
        args->version = true;
    } else if (solve_switch(args, flag)) {
        p->solve_flag = flag;
        *solve_switch(args, flag) = true;
    } else if (same(flag, "--verbose")) {
        p->solver_flag = flag;
        args->verbose = true;
    } else if (is_flag_for(flag, "rhs")) {
        p->solve_flag = flag;
        return take_value(p, flag, &args->rhs);
    } else if (is_flag_for(flag, "out")) {
        p->solve_flag = flag;
        return take_value(p, flag, &args->out);
    } else if (is_flag_for(flag, "trace")) {
        p->solver_flag = flag;
        return take_value(p, flag, &args->trace);
    } else if (!same(flag, "--json")) {
        return take_option(p, flag);
    }
    return true;
}

static bool take_operand(parser *p, const char *word) {
    arguments *args = p->args;
    if (args->matrix) {
        return failure_set(p->why, "one matrix at a time, but '%s' follows '%s'", word,
                           args->matrix);
    }
    if (args->command != COMMAND_NONE) {
        args->matrix = word;
    } else if (same(word, "solve")) {
        args->command = COMMAND_SOLVE;
    } else if (same(word, "analyze")) {
        args->command = COMMAND_ANALYZE;
    } else if (same(word, "info")) {
        args->command = COMMAND_INFO;
    } else if (same(word, "help")) {
        args->help = true;
    } else {
        return failure_set(p->why, "unknown command '%s'; expected solve, analyze or info", word);
    }
    return true;
}

static bool check_whole(const parser *p) {
    const arguments *args = p->args;
    if (args->command == COMMAND_NONE) {
        return failure_set(p->why, "expected a command: solve, analyze or info");
    }
    if (!args->matrix) {
        return failure_set(p->why, "expected a matrix: a file, or a problem such as cd3d-20");
    }
    if (p->solve_flag && args->command != COMMAND_SOLVE) {
        return failure_set(p->why, "%s goes only with solve", p->solve_flag);
    }
    if (p->solver_flag && args->command == COMMAND_INFO) {
        return failure_set(p->why, "%s goes only with solve and analyze", p->solver_flag);
    }
    if (args->rhs && same(args->rhs, "-") && same(args->matrix, "-")) {
        return failure_set(p->why, "standard input can give the matrix or --rhs, but not both");
    }
    if (args->out && args->trace && same(args->out, "-") && same(args->trace, "-")) {
        return failure_set(p->why, "standard output can take --out or --trace, but not both");
    }
    return true;
}

bool arguments_read(int count, char **words, caracal_solver *solver, arguments *args,
                    failure *why) {
    parser p = {.next = words, .end = words + count, .solver = solver, .args = args, .why = why};
    memset(args, 0, sizeof *args);
    for (int i = 0; i < count; i++) {
        args->json |= same(words[i], "--json");
    }
    while (p.next < p.end && !args->help && !args->version) {
        const char *word = *p.next++;
        bool is_flag = word[0] == '-' && word[1];
        if (!(is_flag ? take_flag(&p, word) : take_operand(&p, word))) {
            return false;
        }
    }
    return args->help || args->version || check_whole(&p);
}

/* ---- Help ---- */

typedef struct option_help {
    const char *option;
    const char *values;
    const char *meaning;
} option_help;

/* An option that is missing here is still listed, and still works. */
static option_help help_for(const char *option) {
    static const option_help known[] = {
        {"backend", "auto|cpu|gpu", "where to factor and solve"},
        {"factorization", "auto|lu|ldl|cholesky", "auto goes by the matrix's symmetry"},
        {"ordering", "auto|amd|colamd|nd|natural", "how to limit fill"},
        {"matching", "auto|on|off", "move large entries to the diagonal"},
        {"threads", "N", "threads on the host"},
        {"check", "auto|on|off", "measure and refine the solution"},
        {"ladder", "STEP", "last of refine, gmres, repivot, replan, host"},
        {"tolerance", "ERROR", "the backward error to reach (1e-14)"},
        {"precision", "double|mixed", "mixed: factor in single, refine in double"},
        {"devices", "0,1,..", "the GPUs to use; simulated ones on the CPU"},
        {"memory_limit", "BYTES", "on each device, such as 4GiB; the host has the rest"},
        {"trace", "FILE", "write a timeline that Perfetto opens"},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        if (same(option, known[i].option)) {
            return known[i];
        }
    }
    return (option_help){option, "VALUE", "see caracal.h"};
}

static void print_option(option_help help) {
    const int meaning_column = 42;
    int used = printf("  --");
    for (const char *letter = help.option; *letter; letter++) {
        used += printf("%c", flag_letter(*letter));
    }
    printf(" %-*s %s\n", meaning_column - used - 2, help.values, help.meaning);
}

void arguments_print_help(void) {
    puts("Caracal solves sparse A x = b directly, on the GPU where there is one.\n\n"
         "usage: caracal solve   MATRIX [--rhs FILE] [--out FILE] [--transpose] [OPTIONS]\n"
         "       caracal analyze MATRIX [OPTIONS]\n"
         "       caracal info    MATRIX [--json]\n"
         "       caracal --help | --version\n\n"
         "MATRIX is a Matrix Market, Harwell-Boeing or Rutherford-Boeing file, - for standard\n"
         "input, or a generated problem such as cd3d-20:");
    const char *summary = NULL;
    for (int i = 0; problem_family(i, &summary); i++) {
        printf("  %7s-K  %s\n", problem_family(i, &summary), summary);
    }
    puts("\nFor solve:\n"
         "  --rhs FILE     b, one column a system (default: A x for x[i] = 1 + (i mod 7)/7)\n"
         "  --out FILE     write x as a Matrix Market array; - for standard output\n"
         "  --transpose    solve with the transpose of A\n"
         "  --condition    estimate the condition number of A in the 1-norm\n"
         "  --growth       report the pivot growth\n"
         "  --determinant  report the determinant\n\n"
         "OPTIONS:");
    for (int i = 0; caracal_option_name(i); i++) {
        if (is_offered(caracal_option_name(i))) {
            print_option(help_for(caracal_option_name(i)));
        }
    }
    print_option((option_help){"verbose", "", "log the solver's steps to standard error"});
    print_option((option_help){"json", "", "print the report as one JSON object"});
    puts("\nThe exit code is 0 for the status ok, 2 for a bad command line, and otherwise 1.");
}
