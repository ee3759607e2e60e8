#include "device.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#ifdef CARACAL_CUDA
#include <cuda_runtime_api.h>
#endif

#include "median.h"

enum { NAN_BYTE = 0xff };

static bool is_host_chosen;

void device_choose_host(void) {
    is_host_chosen = true;
}

bool device_is_gpu(void) {
    if (is_host_chosen) {
        return false;
    }
#ifdef CARACAL_CUDA
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess && count > 0;
#else
    return false;
#endif
}

const char *device_name(void) {
#ifdef CARACAL_CUDA
    static struct cudaDeviceProp properties;
    if (!is_host_chosen &&
        (properties.name[0] || cudaGetDeviceProperties(&properties, 0) == cudaSuccess)) {
        return properties.name;
    }
#endif
    return "CPU";
}

void *device_alloc(size_t bytes) {
#ifdef CARACAL_CUDA
    if (device_is_gpu()) {
        void *memory = NULL;
        return cudaMalloc(&memory, bytes) == cudaSuccess ? memory : NULL;
    }
#endif
    return malloc(bytes);
}

void device_free(void *memory) {
#ifdef CARACAL_CUDA
    if (device_is_gpu()) {
        cudaFree(memory);
        return;
    }
#endif
    free(memory);
}

bool device_copy(void *to, const void *from, size_t bytes) {
#ifdef CARACAL_CUDA
    if (device_is_gpu()) {
        return cudaMemcpy(to, from, bytes, cudaMemcpyDefault) == cudaSuccess;
    }
#endif
    memcpy(to, from, bytes);
    return true;
}

bool device_poison(void *memory, size_t bytes) {
#ifdef CARACAL_CUDA
    if (device_is_gpu()) {
        return cudaMemset(memory, NAN_BYTE, bytes) == cudaSuccess;
    }
#endif
    memset(memory, NAN_BYTE, bytes);
    return true;
}

int64_t device_bytes_in_use(void) {
#ifdef CARACAL_CUDA
    size_t available = 0;
    size_t total = 0;
    if (!is_host_chosen && cudaMemGetInfo(&available, &total) == cudaSuccess) {
        return (int64_t)(total - available);
    }
#endif
    return 0;
}

double device_clock_ms(void) {
#ifdef CARACAL_CUDA
    if (!is_host_chosen) {
        cudaDeviceSynchronize();
    }
#endif
    return wall_ms();
}

double device_link_rate(void) {
    double rate = NAN;
#ifdef CARACAL_CUDA
    enum { BYTES = 1 << 28, COPIES = 5 };
    void *pinned = NULL;
    void *copy = device_is_gpu() ? device_alloc(BYTES) : NULL;
    bool ok = copy && cudaMallocHost(&pinned, BYTES) == cudaSuccess;
    for (int i = 0; ok && i < COPIES; i++) {
        double start = device_clock_ms();
        ok = device_copy(copy, pinned, BYTES);
        rate = ok ? fmax(rate, 1e-6 * BYTES / (device_clock_ms() - start)) : NAN;
    }
    cudaFreeHost(pinned);
    device_free(copy);
#endif
    return rate;
}

void *device_upload(const void *host, size_t bytes) {
    void *copy = device_alloc(bytes);
    if (copy && !device_copy(copy, host, bytes)) {
        device_free(copy);
        return NULL;
    }
    return copy;
}
