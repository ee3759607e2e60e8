/* The header beside those of CUDA or of Windows: after them, or with -DHEADER_FIRST before. */
#define CARACAL_IMPLEMENTATION
#ifdef HEADER_FIRST
#include "caracal.h"
#endif

#include <complex.h>
#ifdef _WIN32
#include <windows.h>
#endif
#ifdef WITH_CUDA_HEADERS
#include <cuComplex.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime.h>
#include <cusolverDn.h>
#include <cusparse.h>
#endif

#include "caracal.h"

#include "solves.h"

int main(void) {
    return !solves();
}
