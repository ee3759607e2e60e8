/* The header comes plainly first, as through another header, and then twice in full. */
#include "caracal.h"
#define CARACAL_IMPLEMENTATION
#include "caracal.h"
#include "caracal.h" /* NOLINT(readability-duplicate-include) */

#include "solves.h"

int main(void) {
    return !solves();
}
