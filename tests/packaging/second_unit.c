/* The other half of first_unit.c. It may be compiled as C++. */
#include "caracal.h"

#include "solves.h"

#ifdef __cplusplus
extern "C" int second_unit_solves(void);
#endif

int second_unit_solves(void) {
    return solves();
}
