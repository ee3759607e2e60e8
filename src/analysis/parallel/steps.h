/* The functions of all the steps that a runner knows. */
#ifndef CRL_ANALYSIS_STEPS_H
#define CRL_ANALYSIS_STEPS_H

#include "../../../ordering/parallel/steps.h"
#include "elimination_steps.h"
#include "front_steps.h"
#include "triplet_steps.h"
#include "value_steps.h"

#endif
