/* Tells how a job went, to a person or to a program. Both cover the stages that it reached. */
#ifndef REPORT_H
#define REPORT_H

#include "job.h"

void report_text(FILE *stream, const job *j);
void report_json(FILE *stream, const job *j);

#endif
