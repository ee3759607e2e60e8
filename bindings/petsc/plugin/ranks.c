/* Gathers the ranks' shares on rank 0 with MPI, or joins their GPUs with NCCL. */
#include "plugin.h"

#include <string.h>

#ifdef CARACAL_NCCL
#include <cuda_runtime_api.h>
#include <nccl.h>
#endif

PetscErrorCode crl_petsc_learn_shares(const factor_data *f, PetscInt64 own, share_list *shares) {
    PetscInt64 total = 0;
    PetscCallMPI(MPI_Allreduce(&own, &total, 1, MPIU_INT64, MPI_SUM, f->comm));
    PetscCheck(total <= INT32_MAX, f->comm, PETSC_ERR_SUP, "Caracal takes under 2^31 entries");
    if (!shares->count) {
        PetscCall(PetscMalloc2(f->ranks, &shares->count, f->ranks, &shares->first));
    }
    int count = (int)own;
    PetscCallMPI(MPI_Allgather(&count, 1, MPI_INT, shares->count, 1, MPI_INT, f->comm));
    shares->total = 0;
    for (int rank = 0; rank < f->ranks; rank++) {
        shares->first[rank] = shares->total;
        shares->total += shares->count[rank];
    }
    return PETSC_SUCCESS;
}

PetscErrorCode crl_petsc_gather(const factor_data *f, const share_list *shares, MPI_Datatype type,
                                const void *own, void *whole) {
    PetscCallMPI(MPI_Gatherv(own, shares->count[f->rank], type, whole, shares->count, shares->first,
                             type, 0, f->comm));
    return PETSC_SUCCESS;
}

#ifdef CARACAL_NCCL

/* The ranks of a machine take its GPUs in turn. Gives -1 on all ranks if one has no GPU, or if two
 * would share one and may not. A launcher may show each rank other GPUs, so numbers tell nothing.
 */
static PetscErrorCode choose_gpu(const factor_data *f, PetscBool may_share, int *gpu) {
    MPI_Comm machine = MPI_COMM_NULL;
    int place = 0;
    int neighbours = 0;
    PetscCallMPI(MPI_Comm_split_type(f->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine));
    PetscCallMPI(MPI_Comm_rank(machine, &place));
    PetscCallMPI(MPI_Comm_size(machine, &neighbours));

    enum { ID_SIZE = 32 };
    char id[ID_SIZE] = "";
    char *ids = NULL;
    int gpus = 0;
    int is_usable = cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0 &&
                    cudaDeviceGetPCIBusId(id, ID_SIZE, place % gpus) == cudaSuccess;
    *gpu = is_usable ? place % gpus : -1;
    PetscCall(PetscMalloc1(neighbours * ID_SIZE, &ids));
    PetscCallMPI(MPI_Allgather(id, ID_SIZE, MPI_CHAR, ids, ID_SIZE, MPI_CHAR, machine));
    for (int other = 0; other < place && !may_share; other++) {
        is_usable &= strcmp(id, ids + other * ID_SIZE) != 0;
    }
    PetscCall(PetscFree(ids));
    PetscCallMPI(MPI_Comm_free(&machine));
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &is_usable, 1, MPI_INT, MPI_LAND, f->comm));
    if (!is_usable) {
        *gpu = -1;
    }
    return PETSC_SUCCESS;
}

PetscErrorCode crl_petsc_open_nccl(factor_data *f, PetscBool may_share) {
    int gpu = -1;
    PetscCall(choose_gpu(f, may_share, &gpu));
    if (gpu < 0) {
        return PETSC_SUCCESS;
    }
    /* A rank that failed alone would leave the others waiting in ncclCommInitRank. */
    ncclUniqueId id;
    memset(&id, 0, sizeof id);
    int programs_gpu = gpu;
    int is_ready = cudaGetDevice(&programs_gpu) == cudaSuccess &&
                   cudaSetDevice(gpu) == cudaSuccess &&
                   (f->rank > 0 || ncclGetUniqueId(&id) == ncclSuccess);
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &is_ready, 1, MPI_INT, MPI_LAND, f->comm));
    PetscCallMPI(MPI_Bcast(&id, (int)sizeof id, MPI_BYTE, 0, f->comm));
    ncclComm_t nccl = NULL;
    ncclResult_t result = is_ready ? ncclCommInitRank(&nccl, f->ranks, id, f->rank) : ncclSuccess;
    /* Caracal goes by the communicator's GPU, and the program may have its own use for another. */
    (void)cudaSetDevice(programs_gpu);
    PetscCheck(result == ncclSuccess, PETSC_COMM_SELF, PETSC_ERR_LIB,
               "NCCL: %s. -mat_caracal_nccl 0 does without it", ncclGetErrorString(result));
    f->nccl = nccl;
    return PETSC_SUCCESS;
}

/* Caracal works on a duplicate, so this one is idle. Aborting it waits for no rank that is lost. */
void crl_petsc_close_nccl(factor_data *f) {
    if (f->nccl) {
        (void)ncclCommAbort((ncclComm_t)f->nccl);
    }
}

#else

PetscErrorCode crl_petsc_open_nccl(factor_data *f, PetscBool may_share) {
    (void)f;
    (void)may_share;
    return PETSC_SUCCESS;
}

void crl_petsc_close_nccl(factor_data *f) {
    (void)f;
}

#endif
