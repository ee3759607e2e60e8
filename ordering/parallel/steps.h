/* The functions of all the steps that jobs.h lists. */
#ifndef CRL_STEPS_H
#define CRL_STEPS_H

#include "cut_steps.h"
#include "flow_steps.h"
#include "leaf_steps.h"
#include "split_steps.h"

#endif
