/* Whether this process came out of a fork, which leaves behind every thread but the caller. */
#ifndef CRL_FORK_H
#define CRL_FORK_H

#include "base.h"

/* True in a forked child, and in its descendants, unless the parent is known to have had no other
 * thread. Only a build with OpenMP needs to know, so without it this is always false. */
CRL_INTERNAL int crl_has_lost_threads(void);

#endif
