/* The words that go with a status. */
#include "message.h"

#include <stdarg.h>
#include <stdio.h>

CRL_INTERNAL caracal_status crl_fail(crl_message *message, caracal_status status,
                                     const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message->text, sizeof message->text, format, arguments);
    va_end(arguments);
    return status;
}

CRL_INTERNAL void crl_add_words(crl_message *message, const char *format, ...) {
    size_t length = strlen(message->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message->text + length, sizeof message->text - length, format, arguments);
    va_end(arguments);
}
