/* Analysis: from the input and a matching to an assembly tree and the permuted matrix.
 * Nothing here depends on the value type or on the executor's memory. */
#ifndef CRL_ANALYSIS_H
#define CRL_ANALYSIS_H

#include "order.h"
#include "system.h"

typedef struct crl_analysis {
    crl_tree tree;
    crl_system system;
    int ordering; /* the one that was taken */
    int32_t largest_front;
    int64_t ata_cholesky_entries;
    int64_t lu_entries;
    double lu_flops;
} crl_analysis;

/* Free the analysis even after a failure. */
CRL_INTERNAL caracal_status crl_analyze(const crl_memory *mem, const crl_input *input,
                                        const int32_t *row_of_col, const crl_order_request *request,
                                        crl_analysis *analysis, crl_message *message);
CRL_INTERNAL void crl_analysis_free(const crl_memory *mem, crl_analysis *analysis);

#endif
