/* Prints a digest of the workload's answers, for comparing builds. It is also a plug-in. */
#include "caracal.h"

#include <inttypes.h>
#include <stdio.h>

#include "workload.h"

uint64_t digest_with_threads(void) {
    assemble();
    return use_new_handles(3);
}

int main(void) {
    uint64_t digest = digest_with_threads();
    printf("%" PRIx64 "\n", digest);
    return digest == 0;
}
