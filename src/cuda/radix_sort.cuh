// A pass of a runner's radix sort. Each warp counts the digits of one run of keys. Once those
// counts are summed, digit by digit, it knows where its run's keys go.
#ifndef CRL_RADIX_SORT_CUH
#define CRL_RADIX_SORT_CUH

#include "prefix_sums.cuh"

namespace {

constexpr int crl_sorting_warps = 8;
constexpr int crl_keys_in_flight = 8; // of each lane

template <bool moves>
__global__ void __launch_bounds__(crl_sorting_warps *crl_warp)
    crl_sort_runs_kernel(const __grid_constant__ crl_sort_pass pass, int32_t runs) {
    __shared__ int32_t of_warp[crl_sorting_warps][1 << CRL_MOST_DIGIT_BITS];
    int32_t *next = of_warp[crl_warp_index()];
    const int32_t run = blockIdx.x * crl_sorting_warps + crl_warp_index();
    crl_await_earlier_kernels();
    if (run >= runs) {
        return;
    }
    for (int digit = crl_lane(); digit < pass.digits; digit += crl_warp) {
        next[digit] = moves ? pass.counts[digit * runs + run] : 0;
    }
    __syncwarp();
    const int64_t end = CRL_MIN((run + int64_t(1)) * CRL_SORTED_RUN, int64_t(pass.from.count));
    for (int64_t first = int64_t(run) * CRL_SORTED_RUN; first < end;
         first += crl_keys_in_flight * crl_warp) {
        int32_t key[crl_keys_in_flight];
        int32_t value[crl_keys_in_flight];
#pragma unroll
        for (int k = 0; k < crl_keys_in_flight; k++) {
            const int64_t at = first + k * crl_warp + crl_lane();
            key[k] = at < end ? pass.from.key[at] : -1;
            value[k] = moves && at < end ? pass.from.value[at] : 0;
        }
#pragma unroll
        for (int k = 0; k < crl_keys_in_flight; k++) {
            const int digit = key[k] < 0 ? -1 : key[k] >> pass.shift & (pass.digits - 1);
            const uint32_t alike = __match_any_sync(crl_all_lanes, digit);
            const int rank = __popc(alike & ((1U << crl_lane()) - 1));
            const int32_t place = digit < 0 ? 0 : next[digit];
            __syncwarp();
            if (digit >= 0 && rank == 0) {
                next[digit] = place + __popc(alike);
            }
            __syncwarp();
            if (moves && digit >= 0) {
                pass.to.key[place + rank] = key[k];
                pass.to.value[place + rank] = value[k];
            }
        }
    }
    for (int digit = crl_lane(); !moves && digit < pass.digits; digit += crl_warp) {
        pass.counts[digit * runs + run] = next[digit];
    }
}

void crl_gpu_sort_by_digit(void *context, const crl_sort_pass *pass, int32_t *scratch) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    const int32_t runs = int32_t(CRL_CEIL_DIV(int64_t(pass->from.count), CRL_SORTED_RUN));
    const int32_t blocks = CRL_CEIL_DIV(runs, crl_sorting_warps);
    constexpr int threads = crl_sorting_warps * crl_warp;
    gpu.launch(gpu.caller, crl_sort_runs_kernel<false>, blocks, threads, 0, *pass, runs);
    crl_gpu_sum_prefixes(context, pass->counts, pass->digits * runs, scratch);
    gpu.launch(gpu.caller, crl_sort_runs_kernel<true>, blocks, threads, 0, *pass, runs);
}

} // namespace

#endif
