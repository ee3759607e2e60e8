/* The CPU executor's routines for one value type. The includer defines
 *   CRL_TYPED(name)  the name's form for this type
 *   CRL_TYPE         CARACAL_DOUBLE, ...
 *   CRL_IS_DOUBLE    0 or 1. Only doubles get the unrolled code, which is slow to compile
 *   CRL_REAL         float or double
 *   CRL_IS_COMPLEX   0 or 1
 *   CRL_BLAS_GEMM    the name of the BLAS's matrix product */
#define CRL_T CRL_TYPED(value)
#define CRL_STRIP ((int32_t)(CRL_STRIP_BYTES / sizeof(CRL_T)))

#include "scalar.inc"

#include "../execute/search_lines.inc"

#include "assemble.inc"
#include "pivots.inc"

#include "sweep_view.inc"

#include "kernels.inc"

#include "../execute/search_choice.inc"

#include "../execute/symmetric_choice.inc"

#include "../execute/block_levels.inc"

#include "dense.inc"

#include "symmetric.inc"

#include "factor.inc"
#include "search.inc"
#include "stage.inc"

#include "residual.inc"

#include "vectors.inc"

#include "sweep.inc"

#include "blocks.inc"
#include "examine.inc"
#include "screen.inc"

static const crl_cpu_routines CRL_TYPED(routines) = {sizeof(CRL_TYPED(workspace)),
                                                     CRL_TYPED(stage),
                                                     CRL_TYPED(run_blocks),
#ifdef CARACAL_BLAS
                                                     CRL_TYPED(gemm),
#else
                                                     NULL,
#endif
                                                     CRL_TYPED(search_lines),
                                                     CRL_TYPED(load),
                                                     CRL_TYPED(sweep_fronts),
                                                     CRL_TYPED(solve_share),
                                                     CRL_TYPED(run_patches),
                                                     CRL_TYPED(screen),
                                                     CRL_TYPED(examine),
                                                     CRL_TYPED(store)};

#undef CRL_T
#undef CRL_TYPE
#undef CRL_IS_DOUBLE
#undef CRL_STRIP
#undef CRL_TYPED
#undef CRL_REAL
#undef CRL_IS_COMPLEX
#undef CRL_BLAS_GEMM
