/* Adding a chore's launches to the plan. */
#ifndef CRL_CHORE_LAUNCHES_H
#define CRL_CHORE_LAUNCHES_H

#include "../plan/builder.h"
#include "spreader.h"

typedef struct crl_launcher {
    crl_spreader *spreader;
    crl_builder builder;
} crl_launcher;

/* For any chore but a send. The plan's children must have room for one more a cutting. Only the
 * waits among a coarse block's own launches mean anything. */
CRL_INTERNAL void crl_launch_chore(crl_launcher *launcher, const crl_chore *chore);

#endif
