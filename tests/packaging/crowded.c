/* The header amid macros that users and system headers commonly define. */
#include <complex.h>
#include <math.h>
#include <stdbool.h>
#include <tgmath.h>

#define EMPTY (-1)
#define TRUE 1
#define FALSE 0
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#ifndef __cplusplus /* These come from <windows.h>, and C++'s own headers do not survive them. */
#define min(a, b) MIN(a, b)
#define max(a, b) MAX(a, b)
#define near
#define far
#define small char
#endif

#define CARACAL_IMPLEMENTATION
#include "caracal.h"

#include "solves.h"

int main(void) {
    return solves() == TRUE && MIN(EMPTY, 0) == EMPTY ? 0 : 1;
}
