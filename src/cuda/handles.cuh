// Borrowing the handles of cuBLAS and cuSOLVER.
//
// Destroying one synchronizes the device, which spoils any thread's capture. So a handle goes back
// to its context's pool instead, which grows to as many as were ever in use at once.
#ifndef CRL_HANDLES_CUH
#define CRL_HANDLES_CUH

#include "process.cuh"

namespace {

// `create` makes a handle if none is idle, and returns whether it could. Null on failure.
template <class Handle, class Create>
crl_pooled_handle *crl_borrow_handle(crl_gpu_calls &calls, crl_pooled_handle *&pool,
                                     Create create) {
    {
        const std::lock_guard<std::mutex> guard(crl_process.lock);
        if (crl_pooled_handle *idle = pool) {
            pool = idle->next;
            return idle;
        }
    }
    crl_pooled_handle *made = new (std::nothrow) crl_pooled_handle();
    Handle handle = nullptr;
    if (made ? !create(&handle) : !calls.fail_for_host_memory()) {
        delete made;
        return nullptr;
    }
    made->handle = handle;
    return made;
}

inline void crl_return_handle(crl_pooled_handle *&pool, crl_pooled_handle *borrowed) {
    if (borrowed) {
        const std::lock_guard<std::mutex> guard(crl_process.lock);
        borrowed->next = pool;
        pool = borrowed;
    }
}

// A cuBLAS handle, for as long as it takes to enqueue a call. The work then needs only its stream
// and its workspace, so any number of solvers share one handle unless their threads collide.
class crl_borrowed_blas {
  public:
    crl_borrowed_blas(crl_gpu_calls &calls, crl_context_state &context)
        : calls(calls), pool(context.idle_blas),
          borrowed(crl_borrow_handle<cublasHandle_t>(
              calls, pool, [&](cublasHandle_t *made) { return calls.check(cublasCreate(made)); })) {
    }
    crl_borrowed_blas(const crl_borrowed_blas &) = delete;
    ~crl_borrowed_blas() {
        crl_return_handle(pool, borrowed);
    }

    cublasHandle_t handle() const {
        return static_cast<cublasHandle_t>(borrowed->handle);
    }

    // Sends the next calls to a stream, with a workspace that no other stream uses. Returns false
    // on any failure. Setting the stream resets the workspace, so the order of the two matters.
    bool direct_to(cudaStream_t stream, void *workspace, size_t bytes, cublasMath_t math) const {
        return borrowed && calls.check(cublasSetStream(handle(), stream)) &&
               calls.check(cublasSetWorkspace(handle(), workspace, bytes)) &&
               calls.check(cublasSetMathMode(handle(), math));
    }

  private:
    crl_gpu_calls &calls;
    crl_pooled_handle *&pool;
    crl_pooled_handle *borrowed;
};

// Puts a handle in the pool if none is idle, so that the first factorization need not make one.
inline void crl_provide_blas(crl_gpu_calls &calls, crl_context_state &context) {
    const crl_borrowed_blas blas(calls, context);
}

} // namespace

#endif
