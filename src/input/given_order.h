/* Reading the caller's own order of elimination. */
#ifndef CRL_GIVEN_ORDER_H
#define CRL_GIVEN_ORDER_H

#include "../base/message.h"

/* Checks that `order`, in the index type and base of the checked view A, is a permutation of its
 * columns, and copies it with base 0. Free the copy even after a failure. */
CRL_INTERNAL caracal_status crl_read_given_order(const crl_memory *mem, const caracal_matrix *A,
                                                 const void *order, int32_t **copy,
                                                 crl_message *message);

#endif
