// Pinned host memory, by the gigabyte.
//
// cudaHostAlloc faults its pages in one by one, on one thread. It is much quicker to have all
// threads fault in huge pages, and to pin those.
#ifndef CRL_TEAM_PINNED_CUH
#define CRL_TEAM_PINNED_CUH

#include "team_members.cuh"

#include <new>

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace {

// It precedes the memory that is handed out.
struct alignas(256) crl_pinned_header {
    size_t mapped_bytes; // 0 if it is from cudaHostAlloc
};

#ifdef __linux__
bool crl_kernels_see_registered_memory(crl_transport *transport) {
    int do_all = 1;
    for (int32_t local = 0; local < transport->team.locals && do_all; local++) {
        cudaDeviceGetAttribute(&do_all, cudaDevAttrCanUseHostPointerForRegisteredMem,
                               crl_gpus_of(transport).member[local].device);
    }
    return do_all;
}

crl_pinned_header *crl_map_and_pin(crl_transport *transport, size_t bytes,
                                   crl_page_toucher *touch) {
    if (bytes < 8 * CRL_HUGE_PAGE || !crl_kernels_see_registered_memory(transport)) {
        return nullptr;
    }
    bytes = CRL_ROUND_UP(bytes, CRL_HUGE_PAGE);
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return nullptr;
    }
    madvise(memory, bytes, MADV_HUGEPAGE);
    madvise(memory, bytes, MADV_DONTFORK); // or a fork would copy it all
    touch(transport->threads, memory, bytes);
    if (!crl_gpu_calls().check(
            cudaHostRegister(memory, bytes, cudaHostRegisterPortable | cudaHostRegisterMapped))) {
        munmap(memory, bytes);
        return nullptr;
    }
    return new (memory) crl_pinned_header{bytes};
}

void crl_unpin_and_unmap(crl_pinned_header *header) {
    cudaHostUnregister(header);
    munmap(header, header->mapped_bytes);
}
#else
crl_pinned_header *crl_map_and_pin(crl_transport *, size_t, crl_page_toucher *) {
    return nullptr;
}

void crl_unpin_and_unmap(crl_pinned_header *) {
}
#endif

void *crl_gpu_team_allocate_pinned(crl_transport *transport, size_t bytes,
                                   crl_page_toucher *touch) {
    if (bytes > SIZE_MAX / 2) {
        return nullptr;
    }
    bytes = sizeof(crl_pinned_header) + CRL_MAX(bytes, 1);
    crl_device_guard guard;
    guard.select(crl_gpus_of(transport).member[0].device);
    crl_pinned_header *header = crl_map_and_pin(transport, bytes, touch);
    if (!header) {
        if (!guard.check(
                cudaHostAlloc(&header, bytes, cudaHostAllocPortable | cudaHostAllocMapped))) {
            return nullptr;
        }
        header->mapped_bytes = 0;
    }
    return header + 1;
}

void crl_gpu_team_release_pinned(crl_transport *transport, void *memory) {
    crl_pinned_header *header = static_cast<crl_pinned_header *>(memory) - 1;
    crl_device_guard guard;
    guard.select(crl_gpus_of(transport).member[0].device);
    if (header->mapped_bytes) {
        crl_unpin_and_unmap(header);
    } else {
        cudaFreeHost(header);
    }
}

} // namespace

#endif
