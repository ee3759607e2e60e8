/* One run of the program: reads the input, drives the solver and writes the solution. */
#ifndef JOB_H
#define JOB_H

#include "arguments.h"
#include "dense.h"
#include "watcher.h"

/* How far a job came. */
typedef enum stage {
    STAGE_NONE,
    STAGE_READ,
    STAGE_ANALYZED,
    STAGE_FACTORED,
    STAGE_SOLVED,
    STAGE_INSPECTED
} stage;

/* Set the arguments and the solver, and zero the rest. */
typedef struct job {
    arguments args;
    caracal_solver *solver;
    watcher watcher;
    matrix a;
    dense x;          /* b, until it is solved in place */
    double condition; /* these four where the arguments ask for them */
    double growth;
    double determinant_sign[2];
    double log_determinant;
    stage stage;
    bool called_solver;
    bool wrote_solution;
    const char *status;  /* a status name of the library's, or "output_error" */
    const char *culprit; /* the file or problem that `why` speaks of, or NULL */
    failure why;
} job;

/* Standard output, unless that takes the solution or the trace, or leads to an input. */
FILE *job_report_stream(const job *j);

/* Sets the status, and returns whether it is "ok". */
bool job_run(job *j);

/* Frees the solver too. */
void job_free(job *j);

#endif
