#include "stream.h"

#include <stddef.h>
#ifdef CARACAL_CUDA
#include <cuda_runtime_api.h>
#endif

#include "device.h"

bool stream_create(void **stream) {
    *stream = NULL;
#ifdef CARACAL_CUDA
    cudaStream_t created = NULL;
    if (device_is_gpu() &&
        cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking) != cudaSuccess) {
        return false;
    }
    *stream = created;
#endif
    return true;
}

void stream_destroy(void *stream) {
    if (stream) {
#ifdef CARACAL_CUDA
        cudaStreamDestroy(stream);
#endif
    }
}

void stream_wait(void *stream) {
#ifdef CARACAL_CUDA
    if (device_is_gpu()) {
        cudaStreamSynchronize(stream);
    }
#else
    (void)stream;
#endif
}

bool stream_is_busy(void *stream) {
#ifdef CARACAL_CUDA
    return stream && cudaStreamQuery(stream) == cudaErrorNotReady;
#else
    (void)stream;
    return false;
#endif
}
