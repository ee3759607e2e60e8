// Sparse products on the GPU: launching their kernels, on the caller's stream.
#pragma nv_diag_suppress 177 // the executor's headers have functions that products do not call

#include "context.cuh"
#include "spmv_light.cuh"
#include "spmv_slices.cuh"

#ifndef CARACAL_CORE_ONLY
namespace {

template <class T>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_update_values_kernel(const __grid_constant__ crl_sparse_product product,
                             const void *values) {
    crl_await_earlier_kernels();
    for (int64_t q = blockIdx.x * crl_vector_threads + threadIdx.x; q < product.entries;
         q += gridDim.x * crl_vector_threads) {
        static_cast<T *>(product.values)[q] = product.sources.source
                                                  ? crl_sum_sources<T>(product.sources, q, values)
                                                  : crl_read_callers<T>(values, q);
    }
}

void crl_gpu_update_values(void *context, const crl_sparse_product *product, const void *values) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_with_type(product->type, [&](auto zero) {
        gpu.launch(gpu.caller, crl_update_values_kernel<decltype(zero)>,
                   gpu.blocks_for(product->entries, crl_vector_threads), crl_vector_threads, 0,
                   *product, values);
    });
}

template <class T>
void crl_launch_light(crl_gpu &gpu, const crl_sparse_product &product,
                      const crl_typed_operands<T> &operands) {
    constexpr int MOST_ROUNDS = 8;
    const int lanes = crl_lanes_a_line(product.rows, product.entries);
    const int taker_lanes = product.kernel == CARACAL_SPMV_LIGHT_WARP ? crl_warp : lanes;
    const int64_t all_lanes = int64_t(product.rows) * lanes;
    const int64_t blocks =
        gpu.blocks_for(all_lanes + int64_t(product.pieces) * crl_warp, crl_vector_threads);
    // Each taker gets two tickets at least, so that the load can be balanced.
    const int64_t rounds_each = all_lanes / CRL_MAX(blocks * crl_vector_threads, 1);
    const int rounds = int(CRL_MAX(CRL_MIN(rounds_each / 2, MOST_ROUNDS), 1));
    const crl_ticket_rules rules = {lanes, taker_lanes, rounds,
                                    int32_t(CRL_CEIL_DIV(all_lanes, taker_lanes * rounds))};
    gpu.launch(gpu.caller, crl_light_kernel<T>, blocks, crl_vector_threads, 0, product, operands,
               rules);
}

void crl_gpu_multiply(void *context, const crl_sparse_product *product, const crl_operands *given) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_with_type(product->type, [&](auto zero) {
        using T = decltype(zero);
        const crl_typed_operands<T> operands = {crl_make<T>(given->alpha.re, given->alpha.im),
                                                crl_make<T>(given->beta.re, given->beta.im),
                                                given->x, given->y};
        if (product->kernel == CARACAL_SPMV_COADELL) {
            gpu.launch(gpu.caller, crl_slice_kernel<T>,
                       CRL_CEIL_DIV(product->slices.count, crl_slice_threads / crl_warp),
                       crl_slice_threads, 0, *product, operands);
        } else {
            crl_launch_light(gpu, *product, operands);
        }
    });
}

caracal_status crl_gpu_finish_products(void *context, int waits, crl_message *message) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    if (waits) {
        gpu.check(cudaStreamSynchronize(gpu.caller));
    }
    return crl_gpu_report(gpu, message);
}

} // namespace

extern "C" const crl_multiplier *crl_cuda_multiplier(void) {
    static const crl_multiplier multiplier = {crl_gpu_update_values, crl_gpu_multiply,
                                              crl_gpu_finish_products};
    return &multiplier;
}
#endif
