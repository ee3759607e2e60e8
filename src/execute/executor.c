/* Finding the CUDA executor, and taking memory for either kind. */
#include "executor.h"

CRL_INTERNAL const crl_executor *crl_find_cuda(crl_message *message) {
#ifdef CARACAL_CUDA
    const crl_executor *cuda = crl_cuda_executor();
    if (strcmp(cuda->version, CARACAL_VERSION) != 0 ||
        cuda->resident_bytes != sizeof(crl_resident)) {
        crl_fail(message, CARACAL_NO_GPU,
                 "no GPU: caracal.h and caracal_kernels.cu are of different releases");
#ifndef CARACAL_CORE_ONLY
    } else if (!cuda->sweep_segment) {
        crl_fail(message, CARACAL_NO_GPU,
                 "no GPU: caracal_kernels.cu was compiled with CARACAL_CORE_ONLY, but caracal.h "
                 "without it");
#endif
    } else if (cuda->is_forked()) {
        crl_fail(message, CARACAL_NO_GPU,
                 "no GPU: CUDA does not work in the child of a fork, once the parent has started "
                 "it. " CRL_FORK_REMEDY);
    } else {
        return cuda;
    }
#else
    crl_fail(message, CARACAL_NO_GPU,
             "no GPU: this program was built without CARACAL_CUDA and caracal_kernels.cu");
#endif
    return NULL;
}

CRL_INTERNAL void *crl_allocate_from(const crl_memory_source *supply, size_t bytes) {
    const caracal_device_allocator *hooks = supply->hooks;
    if (!supply->cuda) {
        return crl_alloc(supply->mem, 1, bytes);
    }
    return hooks->allocate ? hooks->allocate(hooks->context, bytes, supply->stream)
                           : supply->cuda->allocate(bytes);
}

CRL_INTERNAL void crl_release_to(const crl_memory_source *supply, void *memory, size_t bytes) {
    const caracal_device_allocator *hooks = supply->hooks;
    if (!supply->cuda) {
        crl_free(supply->mem, memory);
    } else if (supply->cuda->is_forked()) {
        return; /* the memory is the parent's */
    } else if (hooks->release) {
        hooks->release(hooks->context, memory, bytes, supply->stream);
    } else {
        supply->cuda->release(memory);
    }
}
