// The smallest fronts of a batch. There are so many that only the number of their instructions
// counts, and not how long one takes. So a team of lanes, one a row, keeps a member's whole front
// in registers and eliminates in one pass, and a warp has up to four teams. This is what the
// kernels of member_lu.cuh and member_ldl.cuh share.
#ifndef CRL_MEMBER_FRONT_CUH
#define CRL_MEMBER_FRONT_CUH

#include "diagonal.cuh"

namespace {

// One member's front, of order up to TEAM. `Front` derives from it, and says by place(row, col)
// where an entry lies in shared memory.
template <class T, int TEAM, class Front>
struct crl_member_front {
    const crl_resident &resident;
    const crl_front &front;
    crl_values own; // the member's
    bool is_spare;  // no member is left for the team, so it repeats the last and writes nothing

    static CRL_DEVICE int own_row() {
        return threadIdx.x % TEAM;
    }

    CRL_DEVICE T *store() const {
        return static_cast<T *>(own.store);
    }

    CRL_DEVICE int order() const {
        return front.pivots + front.updates;
    }

    CRL_DEVICE bool has_row() const {
        return own_row() < order() && !is_spare;
    }

    CRL_DEVICE int place(int row, int col) const {
        return static_cast<const Front *>(this)->place(row, col);
    }

    CRL_DEVICE void add_arrowheads(T *dense) const {
        const crl_arrowheads &arrowheads = resident.structure.system.arrowheads;
        const int32_t *start = arrowheads.start + front.first_pivot;
        const int32_t *of_rows = start + resident.structure.system.n;
        const int32_t in_columns = start[front.pivots] - start[0];
        const int32_t in_rows = Front::IS_SYMMETRIC ? 0 : of_rows[front.pivots] - of_rows[0];
        const int32_t first[] = {start[0], Front::IS_SYMMETRIC ? 0 : of_rows[0] - in_columns};
        __syncwarp();
#pragma unroll 4
        for (int e = own_row(); e <= place(order() - 1, order() - 1); e += TEAM) {
            dense[e] = T();
        }
        crl_await_earlier_kernels();
        __syncwarp();
#pragma unroll 4
        for (int e = own_row(); e < in_columns + in_rows; e += TEAM) {
            const int32_t a = e + (e < in_columns ? first[CRL_L] : first[CRL_U]);
            const int32_t target = __ldg(arrowheads.target + a);
            const T value = static_cast<const T *>(own.scaled)[a];
            const int along = target / CRL_TILE;
            const int pivot = target % CRL_TILE;
            if (!Front::IS_SYMMETRIC || along >= pivot) {
                dense[e < in_columns ? place(along, pivot) : place(pivot, along)] = value;
            }
        }
    }

    // A lane takes one of the child's rows.
    CRL_DEVICE void add_child(const crl_child &child, T *dense) const {
        constexpr int AT_ONCE = TEAM <= 16 ? 4 : 8;
        if (own_row() >= child.updates) {
            return;
        }
        const int32_t *position = resident.structure.tree.position_in_parent + child.first_row;
        const T *from = store() + child.update;
        const int to_row = __ldg(position + own_row());
        const int cols = Front::IS_SYMMETRIC ? own_row() + 1 : child.updates;
        const int32_t mask = Front::IS_SYMMETRIC ? child.update_mask : 0;
#pragma unroll 1
        for (int first = 0; first < cols; first += AT_ONCE) {
            T value[AT_ONCE];
            int target[AT_ONCE];
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                const int col = min(first + i, cols - 1);
                value[i] = from[crl_small_offset(child.update_ld, mask, own_row(), col)];
                target[i] = place(to_row, __ldg(position + col));
            }
#pragma unroll
            for (int i = 0; i < AT_ONCE; i++) {
                if (first + i < cols) {
                    dense[target[i]] = dense[target[i]] + value[i];
                }
            }
        }
    }

    CRL_DEVICE void assemble(T *dense) const {
        const crl_child *children = resident.structure.plan.child + front.first_child;
        add_arrowheads(dense);
        for (int c = 0; c < front.children; c++) {
            const crl_child child = children[c];
            __syncwarp();
            add_child(child, dense);
        }
        __syncwarp();
    }
};

// The kernel for the class of small fronts up to ORDER, which is 16 or 32.
template <template <class, int> class Front, class T, int ORDER>
struct crl_member_fronts {
    static constexpr int LEAST_TEAM = ORDER < crl_warp ? 8 : ORDER;
    static constexpr int MEMBERS_A_WARP = crl_warp / LEAST_TEAM;
    static constexpr int MOST_WARPS = 4;
    template <int TEAM>
    using memory = typename Front<T, TEAM>::memory[crl_warp / TEAM];
    static constexpr size_t BYTES_A_WARP =
        CRL_MAX(sizeof(memory<ORDER>), sizeof(memory<LEAST_TEAM>));
    // The thread blocks that a multiprocessor holds, if each lane has registers for a row and more.
    static constexpr int BLOCKS =
        65536 /
        (MOST_WARPS * crl_warp *
         (ORDER * sizeof(T) / 4 + (ORDER < crl_warp ? 48 : Front<T, ORDER>::OTHER_REGISTERS)));

    // A warp's members go in rounds, if their teams do not fit it at once.
    template <int TEAM>
    static CRL_DEVICE void factor(const crl_resident &resident, const crl_front &front) {
        constexpr int TEAMS = crl_warp / TEAM;
        const int team = crl_lane() / TEAM;
        const int first =
            (blockIdx.y * (blockDim.x / crl_warp) + crl_warp_index()) * MEMBERS_A_WARP;
        const int end = min(first + MEMBERS_A_WARP, resident.members);
        auto &shared = *reinterpret_cast<memory<TEAM> *>(crl_dynamic_shared<char>() +
                                                         crl_warp_index() * BYTES_A_WARP);
#pragma unroll 1
        for (int member = first + team; member - team < end; member += TEAMS) {
            const int64_t bytes = min(member, end - 1) * resident.seat_bytes;
            const crl_values own = crl_values_further_on(resident.values, bytes);
            Front<T, TEAM>{{resident, front, own, member >= end}, shared[team]}.factor();
            if (TEAMS == MEMBERS_A_WARP) { // or the compiler would keep much for a next round
                break;
            }
        }
    }
};

template <template <class, int> class Front, class T, int ORDER>
__global__ void __launch_bounds__(crl_member_fronts<Front, T, ORDER>::MOST_WARPS *crl_warp,
                                  crl_member_fronts<Front, T, ORDER>::BLOCKS)
    crl_member_fronts_kernel(const __grid_constant__ crl_resident resident, int32_t first_task) {
    using fronts = crl_member_fronts<Front, T, ORDER>;
    const crl_front front =
        resident.structure.plan.front[resident.structure.plan.sequence[first_task + blockIdx.x]];
    if (fronts::LEAST_TEAM < ORDER && front.pivots + front.updates <= fronts::LEAST_TEAM) {
        fronts::template factor<fronts::LEAST_TEAM>(resident, front);
    } else {
        fronts::template factor<ORDER>(resident, front);
    }
}

} // namespace

#endif
