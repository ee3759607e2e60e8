/* Why a step of a tool failed, in words for its user. */
#ifndef FAILURE_H
#define FAILURE_H

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __GNUC__
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#else
#define PRINTF_LIKE(text, first)
#endif

typedef struct failure {
    char text[512];
} failure;

/* Records the cause. Returns false, so that a failing function can end with this call. */
PRINTF_LIKE(2, 3) bool failure_set(failure *why, const char *format, ...);

#ifdef __cplusplus
}
#endif

#endif
