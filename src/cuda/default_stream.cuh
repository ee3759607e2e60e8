// Working in the order of the default stream, without using it.
//
// While any thread captures a blocking stream, a use of the legacy default stream fails, and spoils
// that capture. So its work goes to a stand-in, one blocking stream for each context, which CUDA
// keeps in order with the legacy stream by itself.
#ifndef CRL_DEFAULT_STREAM_CUH
#define CRL_DEFAULT_STREAM_CUH

#include "process.cuh"

namespace {

inline bool crl_is_legacy(cudaStream_t stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    return stream == cudaStreamLegacy;
#else
    return stream == cudaStreamLegacy || !stream;
#endif
}

// Where the work for a stream of the caller's goes, on the current device.
inline cudaStream_t crl_stream_for(crl_gpu_calls &calls, void *given) {
    const cudaStream_t stream = static_cast<cudaStream_t>(given);
    const crl_context_state *context = crl_is_legacy(stream) ? crl_current_context(calls) : nullptr;
    return context ? context->default_stand_in : stream;
}

// The legacy stream is also in order with all other blocking streams, and the stand-in is not. An
// event on the legacy stream puts it in order with them at this point. Asking first whether that is
// allowed spoils no capture.
inline void crl_gpu_join_default_stream(void *given) {
    crl_gpu_calls calls = {};
    if (!crl_is_legacy(static_cast<cudaStream_t>(given))) {
        return;
    }
    const crl_relaxed_capture relaxed;
    const crl_context_state *context = crl_current_context(calls);
    if (context && !calls.is_captured(cudaStreamLegacy) && !calls.failure) {
        calls.check(cudaEventRecord(context->default_marker, cudaStreamLegacy));
    }
}

} // namespace

#endif
