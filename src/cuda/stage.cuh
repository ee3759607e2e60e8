// Staging the values: gathering them by rows, finding their scales, and writing them to the
// arrowheads. See crl_rebalanced_scale for the scales of a symmetric plan.
#ifndef CRL_STAGE_CUH
#define CRL_STAGE_CUH

#include "context.cuh"
#include "lines.cuh"

#include <cooperative_groups.h>

namespace {

CRL_DEVICE double crl_max_over_team(const crl_line_team<1> &team, double value) {
    return team.reduce(value, [](double a, double b) { return fmax(a, b); });
}

template <class T, class Factor>
CRL_DEVICE void crl_write_scaled_row(const crl_resident &resident, const crl_line_team<1> &team,
                                     double row_scale, const double *col_scale) {
    const crl_system &system = resident.structure.system;
    for (int32_t p = team.first; p < team.end; p += team.step()) {
        const double of_column = col_scale[__ldg(system.lines[CRL_L].index + p)];
        double scale = row_scale * of_column;
        const int32_t place = __ldg(system.arrowheads.of_entry + p);
        T value = static_cast<const T *>(crl_own_values(&resident).matrix)[p];
        if (scale > DBL_MAX) { // for a subnormal entry
            value = crl_scale(value, of_column);
            scale = row_scale;
        }
        if (place < resident.structure.scaled_entries) {
            static_cast<Factor *>(crl_own_values(&resident).scaled)[place] =
                crl_convert<Factor>(crl_scale(value, scale));
        }
    }
}

// Adds the hashes of a whole thread block.
CRL_DEVICE void crl_report_hash(uint64_t *total, unsigned long long sum) {
    __shared__ unsigned long long of_warp[crl_vector_threads / crl_warp];
    for (int distance = crl_warp / 2; distance > 0; distance /= 2) {
        sum += __shfl_xor_sync(crl_all_lanes, sum, distance);
    }
    of_warp[crl_warp_index()] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < CRL_COUNT_OF(of_warp); warp++) {
            sum += of_warp[warp];
        }
        if (sum != 0) {
            atomicAdd(reinterpret_cast<unsigned long long *>(total), sum);
        }
    }
}

// A thread's part of what tells whether a line sums to zero.
template <class T>
struct crl_thread_total {
    T sum = T();
    crl_real<T> size = 0;
    crl_real<T> least = INFINITY;

    CRL_DEVICE void add(T entry) {
        sum = sum + entry;
        size += crl_size(entry);
        least = fmin(least, crl_size(entry));
    }

    // The thread's part of the grounding. The whole block must call it.
    CRL_DEVICE uint64_t grounding(const crl_resident &resident, int side, int32_t line,
                                  const crl_line_team<1> &team) const {
        const crl_lines &lines = resident.structure.system.lines[side];
        const T *matrix = static_cast<const T *>(crl_own_values(&resident).matrix);
        const double negligible = crl_negligible_in_line(
            team.end - lines.start[line], team.sum(size), crl_epsilon(resident.structure.type));
        const bool sums_to_zero = crl_size(team.sum(sum)) <= negligible;
        uint64_t hash = team.leads() && sums_to_zero ? crl_hash_of_line(line) : 0;
        hash += team.leads() && line == 0 ? CRL_WHOLLY_GROUNDED : 0;
        if (sums_to_zero && least <= negligible) {
            for (int32_t p = team.first; p < team.end; p += team.step()) {
                const bool is_negligible = crl_size(matrix[crl_entry_at(&lines, p)]) <= negligible;
                hash += is_negligible ? crl_hash_of_negligible_entry(p) : 0;
            }
        }
        return hash;
    }
};

template <class T>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_ground_columns_kernel(const __grid_constant__ crl_resident resident, int lanes) {
    const crl_lines &columns = resident.structure.system.lines[CRL_U];
    unsigned long long hash = 0;
    crl_await_earlier_kernels();
    crl_for_each_line<1>(columns, resident.structure.system.n, lanes,
                         [&](int32_t col, const crl_line_team<1> &team) {
                             crl_thread_total<T> total;
                             for (int32_t p = team.first; p < team.end; p += team.step()) {
                                 total.add(static_cast<const T *>(
                                     crl_own_values(&resident).matrix)[__ldg(columns.entry + p)]);
                             }
                             hash += total.grounding(resident, CRL_U, col, team);
                         });
    crl_report_hash(&crl_own_values(&resident).report->grounding[CRL_U].so_far, hash);
}

// Some rows of a batch's model lie at the limits of crl_rebalanced_scale, so without this slack
// nearly every member would be rebalanced.
CRL_DEVICE bool crl_is_near_model(const crl_resident &resident, double largest_scaled) {
    return resident.seat_bytes > 0 && largest_scaled >= 0.0625 && largest_scaled < 4;
}

template <class T, class Factor>
__global__ void __launch_bounds__(crl_vector_threads)
    crl_stage_kernel(const __grid_constant__ crl_resident resident, const void *all, int lanes) {
    const void *values =
        static_cast<const T *>(all) + int64_t(CRL_OWN_MEMBER) * resident.given_entries;
    const crl_structure &structure = resident.structure;
    const crl_lines &rows = structure.system.lines[CRL_L];
    const double *given_scale = resident.values.given_scale;
    const bool is_symmetric = structure.plan.symmetry != CARACAL_GENERAL;
    unsigned long long hash = 0; // of the asymmetry for a symmetric plan, or else of the grounding
    crl_await_earlier_kernels();
    crl_for_each_line<1>(
        rows, structure.system.n, lanes, [&](int32_t row, const crl_line_team<1> &team) {
            double largest = 0;
            crl_thread_total<T> total;
            for (int32_t p = team.first; p < team.end; p += team.step()) {
                const int32_t col = __ldg(rows.index + p);
                const double scale = __ldg(given_scale + col);
                const T value = crl_sum_sources<T>(structure.system.sources, p, values);
                static_cast<T *>(crl_own_values(&resident).matrix)[p] = value;
                if (!isfinite(crl_re(value)) || !isfinite(crl_im(value))) {
                    atomicMax(&crl_own_values(&resident).report->not_finite_entry, p + 1);
                }
                if (structure.checks_symmetry) {
                    hash += crl_asymmetry_of(row, col, crl_as_number(value),
                                             crl_is_hermitian<T>(resident));
                }
                largest = fmax(largest, crl_size(value) * scale);
                total.add(value);
            }
            if (!is_symmetric) {
                hash += total.grounding(resident, CRL_L, row, team);
            }
            largest = crl_max_over_team(team, largest);
            const double row_scale =
                is_symmetric ? __ldg(given_scale + row) : crl_row_scale(largest);
            if (team.leads() && is_symmetric) {
                crl_own_scales(&resident, CRL_U)[row] =
                    crl_is_near_model(resident, row_scale * largest)
                        ? row_scale
                        : crl_rebalanced_scale(row_scale, largest);
                crl_own_scales(&resident, CRL_L)[row] = crl_own_scales(&resident, CRL_U)[row];
                if (crl_own_scales(&resident, CRL_U)[row] != row_scale) {
                    crl_own_values(&resident).report->rebalancings = 1;
                }
            } else if (team.leads()) {
                crl_own_scales(&resident, CRL_L)[row] = row_scale;
            }
            crl_write_scaled_row<T, Factor>(resident, team, row_scale, given_scale);
        });
    crl_report *report = crl_own_values(&resident).report;
    if (structure.checks_symmetry || !is_symmetric) {
        crl_report_hash(is_symmetric ? &report->asymmetry : &report->grounding[CRL_L].so_far, hash);
    }
}

// One step reads one side's scales and writes the other's.
template <class T>
CRL_DEVICE void crl_rebalance_rows(const crl_resident &resident, int step, int lanes) {
    const crl_lines &rows = resident.structure.system.lines[CRL_L];
    const double *scale = crl_own_scales(&resident, step % CRL_SIDES);
    crl_for_each_line<1>(
        rows, resident.structure.system.n, lanes, [&](int32_t row, const crl_line_team<1> &team) {
            double largest = 0;
            for (int32_t p = team.first; p < team.end; p += team.step()) {
                largest = fmax(
                    largest, crl_size(static_cast<const T *>(crl_own_values(&resident).matrix)[p]) *
                                 scale[__ldg(rows.index + p)]);
            }
            const double row_scale =
                crl_rebalanced_scale(scale[row], crl_max_over_team(team, largest));
            if (team.leads()) {
                crl_own_scales(&resident, (step + 1) % CRL_SIDES)[row] = row_scale;
            }
            if (team.leads() && row_scale != scale[row]) {
                crl_own_values(&resident).report->rebalancings = step + 1;
            }
        });
}

constexpr int crl_rebalancing_blocks = 4; // on each multiprocessor, all at once

// As a rule it has nothing to do, so all steps share one launch. They go on while one changes a
// scale, and then the entries are written again.
template <class T, class Factor>
__global__ void __launch_bounds__(crl_vector_threads, crl_rebalancing_blocks)
    crl_rebalance_kernel(const __grid_constant__ crl_resident resident, int lanes) {
    const volatile int32_t &rebalancings = crl_own_values(&resident).report->rebalancings;
    crl_await_earlier_kernels();
    if (rebalancings == 0) {
        return;
    }
    int step = 1;
    for (; step < CRL_MOST_REBALANCINGS && rebalancings >= step; step++) {
        crl_rebalance_rows<T>(resident, step, lanes);
        if (gridDim.x == 1) {
            __syncthreads();
        } else {
            cooperative_groups::this_grid().sync();
        }
    }
    const double *scale = crl_own_scales(&resident, step % CRL_SIDES);
    crl_for_each_line<1>(resident.structure.system.lines[CRL_L], resident.structure.system.n, lanes,
                         [&](int32_t row, const crl_line_team<1> &team) {
                             if (team.leads()) {
                                 crl_own_scales(&resident, (step + 1) % CRL_SIDES)[row] =
                                     scale[row];
                             }
                             crl_write_scaled_row<T, Factor>(resident, team, scale[row], scale);
                         });
}

// A batch's values are too many for any cache, so it gets more lanes, which read a row in fewer
// requests.
int crl_staging_lanes(const crl_resident &resident) {
    const crl_system &system = resident.structure.system;
    const int lanes = crl_lanes_a_line(system.n, system.entries);
    return resident.seat_bytes > 0 ? CRL_MIN(CRL_MAX(2 * lanes, 4), crl_warp) : lanes;
}

// A launch costs as much as one thread block takes for so many entries.
constexpr int64_t crl_entries_for_a_launch = 20000;

// Only a whole grid can wait for itself, so small members get a thread block each, and large ones
// a launch each.
template <class T, class Factor>
void crl_issue_rebalancing(crl_gpu &gpu, int lanes) {
    const auto kernel = crl_rebalance_kernel<T, Factor>;
    const crl_resident &all = *gpu.resident;
    if (all.members > 1 && all.structure.system.entries < crl_entries_for_a_launch * all.members) {
        gpu.launch_members(gpu.caller, kernel, 1, crl_vector_threads, 0, all, lanes);
        return;
    }
    const int64_t blocks = CRL_MIN(CRL_CEIL_DIV(gpu.rows(), crl_vector_threads / lanes),
                                   crl_rebalancing_blocks * gpu.multiprocessors);
    for (int64_t member = 0; member < all.members && !gpu.failure; member++) {
        crl_resident own = all;
        own.values = crl_values_further_on(all.values, member * all.seat_bytes);
        void *arguments[] = {&own, &lanes};
        gpu.check(cudaLaunchCooperativeKernel(reinterpret_cast<void *>(kernel),
                                              dim3(unsigned(blocks)), dim3(crl_vector_threads),
                                              arguments, 0, gpu.caller));
    }
}

template <class T, class Factor>
void crl_issue_staging(crl_gpu &gpu, const void *values) {
    const crl_resident &resident = *gpu.resident;
    const int32_t n = resident.structure.system.n;
    const int lanes = crl_staging_lanes(resident);
    gpu.launch_members(gpu.caller, crl_stage_kernel<T, Factor>,
                       CRL_CEIL_DIV(n, crl_vector_threads / lanes), crl_vector_threads, 0, resident,
                       values, lanes);
    if (resident.structure.plan.symmetry != CARACAL_GENERAL) {
        crl_issue_rebalancing<T, Factor>(gpu, lanes);
    } else if (resident.structure.system.lines[CRL_U].start) {
        gpu.launch_members(gpu.caller, crl_ground_columns_kernel<T>,
                           gpu.blocks_a_member(n, crl_vector_threads / lanes), crl_vector_threads,
                           0, resident, lanes);
    }
}

void crl_gpu_stage(void *context, const void *values) {
    crl_gpu &gpu = *static_cast<crl_gpu *>(context);
    crl_with_type(gpu.resident->structure.type, [&](auto zero) {
        using T = decltype(zero);
        if (crl_is_single(gpu.resident->structure.factor_type)) {
            crl_issue_staging<T, crl_single<T>>(gpu, values);
        } else {
            crl_issue_staging<T, crl_wide<T>>(gpu, values);
        }
    });
}

} // namespace

#endif
