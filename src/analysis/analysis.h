/* Analysis: from the input and a matching to an assembly tree and the permuted matrix.
 * Nothing here depends on the value type or on the executor's memory. */
#ifndef CRL_ANALYSIS_H
#define CRL_ANALYSIS_H

#include "blocks.h"
#include "system.h"

typedef struct crl_analysis {
    crl_blocks blocks; /* an analysis of settled fronts has none of its own */
    crl_tree tree;
    crl_system system;
    int ordering;              /* the one that was taken */
    int has_symmetric_pattern; /* once it is matched */
    int32_t largest_front;
    int64_t ata_cholesky_entries;
    int64_t lu_entries;
    double lu_flops;
} crl_analysis;

/* Free the analysis even after a failure. */
CRL_INTERNAL caracal_status crl_analyze(const crl_memory *mem, const crl_input *input,
                                        const int32_t *row_of_col, const crl_order_request *request,
                                        crl_analysis *analysis, crl_message *message);
/* The same for fronts that are settled, and have their `order`, `first_pivot` and `parent`. Every
 * entry of the matched matrix must lie between a front and itself or an ancestor. It takes the
 * counts of entries and flops from the fronts. */
CRL_INTERNAL caracal_status crl_analyze_fronts(const crl_memory *mem, const crl_input *input,
                                               const int32_t *row_of_col, const crl_blocks *blocks,
                                               crl_supernodes *fronts, crl_analysis *analysis,
                                               crl_message *message);
CRL_INTERNAL void crl_analysis_free(const crl_memory *mem, crl_analysis *analysis);

/* Stands in for crl_analyze and crl_analyze_fronts, where the tree must have a certain shape. */
typedef struct crl_analyzer {
    caracal_status (*analyze)(const void *data, const crl_memory *mem, const crl_input *input,
                              const int32_t *row_of_col, const crl_order_request *request,
                              crl_analysis *analysis, crl_message *message);
    caracal_status (*analyze_fronts)(const void *data, const crl_memory *mem,
                                     const crl_input *input, const int32_t *row_of_col,
                                     const crl_blocks *blocks, crl_supernodes *fronts,
                                     crl_analysis *analysis, crl_message *message);
    const void *data;
} crl_analyzer;

#endif
