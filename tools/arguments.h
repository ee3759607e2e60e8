/* The program's command line. */
#ifndef ARGUMENTS_H
#define ARGUMENTS_H

#include "caracal.h"
#include "failure.h"

typedef enum command { COMMAND_NONE, COMMAND_SOLVE, COMMAND_ANALYZE, COMMAND_INFO } command;

typedef struct arguments {
    command command;
    const char *matrix;
    const char *rhs;   /* NULL: b comes from a known solution */
    const char *out;   /* NULL: x is not written */
    const char *trace; /* or NULL; the job, and not the solver, decides where it is written */
    bool transpose;
    bool condition;
    bool growth;
    bool determinant;
    bool verbose;
    bool json;
    bool help;
    bool version;
} arguments;

/* Hands the library's other options straight to the solver. `json` is right even after a failure.
 */
bool arguments_read(int count, char **words, caracal_solver *solver, arguments *args, failure *why);

void arguments_print_help(void);

#endif
