/* The host's side of libcaracal. */
#define CARACAL_IMPLEMENTATION
#include "caracal.h"
