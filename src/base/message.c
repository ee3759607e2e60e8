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
