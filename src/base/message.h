/* The words that go with a status. */
#ifndef CRL_MESSAGE_H
#define CRL_MESSAGE_H

#include "base.h"

typedef struct crl_message {
    char text[320];
    int64_t index; /* the row or column that it names, in the caller's base, or -1 */
} crl_message;

#ifdef __GNUC__
#define CRL_FORMAT_AT(index) __attribute__((format(printf, index, (index) + 1)))
#else
#define CRL_FORMAT_AT(index)
#endif
#define CRL_PRINTF_LIKE CRL_FORMAT_AT(3)

/* Writes the text and returns `status`. */
CRL_INTERNAL caracal_status crl_fail(crl_message *message, caracal_status status,
                                     const char *format, ...) CRL_PRINTF_LIKE;
/* Appends to the text, as far as there is room. */
CRL_INTERNAL void crl_add_words(crl_message *message, const char *format, ...) CRL_FORMAT_AT(2);

#endif
