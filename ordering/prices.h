/* The choice among the prices that prove an assignment cheapest. */
#ifndef CRL_PRICES_H
#define CRL_PRICES_H

#include "assignment.h"

/* Many prices prove the same perfect matching cheapest. This picks those in which the greatest
 * difference between two mates' prices is least, whatever path the solver took. It uses up the
 * room, so no search may follow. Returns whether memory sufficed. */
CRL_INTERNAL int crl_prices_balance(crl_scratch *scratch, crl_assignment *assignment);

#endif
