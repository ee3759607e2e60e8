/* The plan checker. It knows what tasks do, and nothing of how the passes arranged them. */
#ifndef CRL_CHECK_H
#define CRL_CHECK_H

#include "../src/base/message.h"
#include "../src/scale_out/spread/spread.h"

/* Proves, from the tasks' addresses and the launches' streams and waits, that:
 *
 *   - launches wait for earlier ones only, so waits form no cycle;
 *   - every address lies in the store;
 *   - every read finds the data that it expects, complete and not yet overwritten;
 *   - tasks that share an address, unless all only read it, are in launches that are ordered;
 *   - the factors are complete at the end;
 *   - the sweeps pass crl_check_sweeps.
 *
 * A fault gives CARACAL_INTERNAL_ERROR. The time is linear in the values that the tasks address,
 * and the memory is some four bytes for each value of the store. */
CRL_INTERNAL caracal_status crl_check_plan(const crl_memory *mem, const crl_tree *tree,
                                           const crl_plan *plan, crl_message *message);

/* The same for a spread plan as it is made, before crl_locate_host_store. It follows the schedule
 * of the factorization through every device's store and host store, and copies carry what they
 * read. */
CRL_INTERNAL caracal_status crl_check_spread_plan(const crl_memory *mem, const crl_tree *tree,
                                                  const crl_plan *plan, const crl_spread *spread,
                                                  size_t value_bytes, crl_message *message);

/* Proves that each sweep does every row once, from the results of earlier tasks only, and that each
 * slot has one writer and is summed into the right row. With a `spread`, `tree` is its subfronts;
 * then each segment must stay on its device, and a slot that another device sums must be sent
 * there. */
CRL_INTERNAL caracal_status crl_check_sweeps(const crl_memory *mem, const crl_tree *tree,
                                             const crl_plan *plan, const crl_spread *spread,
                                             crl_message *message);

#endif
