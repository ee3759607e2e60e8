// What all solvers of a process share: whether CUDA still works in it, and what each context keeps.
#ifndef CRL_PROCESS_CUH
#define CRL_PROCESS_CUH

#include "calls.cuh"

#include <mutex>
#include <new>

#ifndef _WIN32
#include <pthread.h>
#endif

struct crl_pooled_handle {
    void *handle;
    crl_pooled_handle *next;
};

// What is kept in one CUDA context. None of it is ever destroyed; it ends with the context.
struct crl_context_state {
    unsigned long long id;         // cudaDeviceReset makes a context with another
    cudaStream_t default_stand_in; // see default_stream.cuh
    cudaEvent_t default_marker;
    crl_pooled_handle *idle_blas; // see handles.cuh
    crl_pooled_handle *idle_cusolver;
    crl_context_state *next;
};

struct crl_process_state {
    std::mutex lock; // over the lists, here and in each context
    crl_context_state *contexts = nullptr;
    bool is_forked = false; // from a process that had started CUDA
};

#ifdef CRL_AMALGAMATED
static crl_process_state crl_process;
#else
inline crl_process_state crl_process; // one for all modules
#endif

namespace {

// Call it once CUDA has started. A child cannot use CUDA then, and some calls would hang or fault.
void crl_watch_for_forks() {
#ifndef _WIN32
    static const int result =
        pthread_atfork(nullptr, nullptr, [] { crl_process.is_forked = true; });
    (void)result;
#endif
}

using crl_context_id_getter = int (*)(void *context, unsigned long long *id);

// Only the driver has cuCtxGetId, and programs need not link that. Null on failure.
inline crl_context_id_getter crl_find_context_id_getter() {
    void *function = nullptr;
#if CUDART_VERSION >= 13000
    cudaGetDriverEntryPointByVersion("cuCtxGetId", &function, 12000, cudaEnableDefault, nullptr);
#else
    cudaGetDriverEntryPoint("cuCtxGetId", &function, cudaEnableDefault, nullptr);
#endif
    return reinterpret_cast<crl_context_id_getter>(function);
}

bool crl_identify_context(crl_gpu_calls &calls, unsigned long long &id) {
    const crl_relaxed_capture relaxed;
    if (!calls.check(cudaFree(nullptr))) { // gives the thread a context, if it has none
        return false;
    }
    static const crl_context_id_getter get_id = crl_find_context_id_getter();
    return (get_id && get_id(nullptr, &id) == 0) ||
           calls.fail("the driver does not identify its context", false);
}

// That of the calling thread's context. Null on failure.
inline crl_context_state *crl_current_context(crl_gpu_calls &calls) {
    unsigned long long id = 0;
    if (!crl_identify_context(calls, id)) {
        return nullptr;
    }
    crl_watch_for_forks();
    const std::lock_guard<std::mutex> guard(crl_process.lock);
    for (crl_context_state *known = crl_process.contexts; known; known = known->next) {
        if (known->id == id) {
            return known;
        }
    }
    crl_context_state made = {};
    made.id = id;
    made.next = crl_process.contexts;
    if (!calls.check(cudaStreamCreate(&made.default_stand_in)) ||
        !calls.check(cudaEventCreateWithFlags(&made.default_marker, cudaEventDisableTiming))) {
        return nullptr;
    }
    crl_context_state *kept = new (std::nothrow) crl_context_state(made);
    if (!kept) {
        calls.fail_for_host_memory();
        return nullptr;
    }
    crl_process.contexts = kept;
    return kept;
}

} // namespace

#endif
