/* What the users of a pattern share. */
#include "graph.h"

CRL_INTERNAL void crl_pattern_free(const crl_memory *mem, crl_pattern *pattern) {
    crl_free(mem, pattern->start);
    crl_free(mem, pattern->index);
    pattern->start = NULL;
    pattern->index = NULL;
}
