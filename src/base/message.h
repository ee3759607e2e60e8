/* The words that go with a status. */
#ifndef CRL_MESSAGE_H
#define CRL_MESSAGE_H

#include "base.h"

typedef struct crl_message {
    char text[320];
    int64_t index; /* the row or column that it names, in the caller's base, or -1 */
} crl_message;

#ifdef __GNUC__
#define CRL_PRINTF_LIKE __attribute__((format(printf, 3, 4)))
#else
#define CRL_PRINTF_LIKE
#endif

/* Writes the text and returns `status`. */
CRL_INTERNAL caracal_status crl_fail(crl_message *message, caracal_status status,
                                     const char *format, ...) CRL_PRINTF_LIKE;

#endif
