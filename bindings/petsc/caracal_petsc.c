/* A factor matrix of PETSc's, in Caracal's calls. PETSc has no public way to define one, so this
 * file fills in its private structs, and must be compiled against the PETSc that will load it.
 *
 * A matrix on several ranks is solved in one of two ways. With CARACAL_NCCL and a GPU for each
 * rank, each passes its own rows to Caracal. Otherwise they are gathered, and rank 0 solves alone.
 */
#include "caracal_petsc.h"

#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include <stdio.h>
#include <string.h>
#include <strings.h>

#ifdef CARACAL_NCCL
#include <cuda_runtime_api.h>
#include <nccl.h>
#endif

#if PETSC_VERSION_LT(3, 19, 0)
#define PETSC_SUCCESS 0
#endif

#if defined(PETSC_USE_REAL_DOUBLE)
enum { VALUE_TYPE = PetscDefined(USE_COMPLEX) ? CARACAL_COMPLEX_DOUBLE : CARACAL_DOUBLE };
#elif defined(PETSC_USE_REAL_SINGLE)
enum { VALUE_TYPE = PetscDefined(USE_COMPLEX) ? CARACAL_COMPLEX_FLOAT : CARACAL_FLOAT };
#else
#error "Caracal needs a PETSc in single or double precision"
#endif

enum { MOST_ROWS = 1000000000, COLUMNS_IN_ONE_SWEEP = 32, TEXT_SIZE = 512 };

/* The entries of some rows. Indices refer to the whole matrix. */
typedef struct entry_list {
    int count;
    int symmetry; /* CARACAL_GENERAL, or else the upper triangle alone is listed */
    int *row;
    int *col;
    PetscScalar *values;
} entry_list;

/* How many of some items each rank has, and where they start in the whole. */
typedef struct share_list {
    int *count;
    int *first;
    int total;
} share_list;

typedef struct factor_data {
    caracal_solver *solver; /* NULL until the options are read */
    void *nccl;             /* an ncclComm_t, if the ranks solve together */
    MPI_Comm comm;
    int rank;
    int ranks;
    int is_gathered; /* whether rank 0 solves for other ranks */
    int is_analyzed;
    entry_list own;     /* this rank's part of the last matrix */
    share_list rows;    /* only if gathered */
    share_list entries; /* of the last matrix */
    PetscLogDouble factor_entries;
    PetscBool raises_failures;
    PetscContainer owner; /* see "The preconditioner", below */
    int is_nested;        /* whether the owner's KSP works for another solver, such as multigrid */
} factor_data;

static factor_data *data_of(Mat F) {
    return (factor_data *)F->data;
}

static int calls_caracal(const factor_data *f) {
    return !f->is_gathered || f->rank == 0;
}

/* ---- Failures ---- */

/* PCSetUp tries new values only after MAT_FACTOR_NUMERIC_ZEROPIVOT. So that stands for everything
 * that other values may cure. */
static MatFactorError reason_for(caracal_status status) {
    switch (status) {
    case CARACAL_OK:
        return MAT_FACTOR_NOERROR;
    case CARACAL_SINGULAR:
    case CARACAL_ILL_CONDITIONED:
    case CARACAL_INACCURATE:
    case CARACAL_NOT_FINITE:
    case CARACAL_NOT_DEFINITE:
        return MAT_FACTOR_NUMERIC_ZEROPIVOT;
    case CARACAL_STRUCTURALLY_SINGULAR:
        return MAT_FACTOR_STRUCT_ZEROPIVOT;
    case CARACAL_OUT_OF_MEMORY:
        return MAT_FACTOR_OUTMEMORY;
    default:
        return MAT_FACTOR_OTHER;
    }
}

static PetscErrorCode error_for(Mat F, MatFactorError reason) {
    switch (reason) {
    case MAT_FACTOR_OUTMEMORY:
        return PETSC_ERR_MEM;
    case MAT_FACTOR_OTHER:
        return PETSC_ERR_LIB;
    default:
        return F->factortype == MAT_FACTOR_LU ? PETSC_ERR_MAT_LU_ZRPVT : PETSC_ERR_MAT_CH_ZRPVT;
    }
}

/* Gives all ranks the status of the rank that called Caracal. */
static PetscErrorCode share_status(const factor_data *f, caracal_status *status) {
    int code = *status;
    if (f->is_gathered) {
        PetscCallMPI(MPI_Bcast(&code, 1, MPI_INT, 0, f->comm));
    }
    *status = (caracal_status)code;
    return PETSC_SUCCESS;
}

/* Notes where the last call failed, if it did, on all ranks. Other numbers will not cure
 * MAT_FACTOR_OTHER, and its message is needed, so that is always raised as an error. */
static PetscErrorCode report(Mat F, caracal_status status, PetscBool raises) {
    if (status == CARACAL_OK) {
        return PETSC_SUCCESS;
    }
    factor_data *f = data_of(F);
    PetscInt index = (PetscInt)caracal_get_int(f->solver, "failed_index");
    char message[TEXT_SIZE] = "";
    snprintf(message, sizeof message, "%s", caracal_message(f->solver));
    if (f->is_gathered) {
        PetscCallMPI(MPI_Bcast(&index, 1, MPIU_INT, 0, f->comm));
        PetscCallMPI(MPI_Bcast(message, TEXT_SIZE, MPI_CHAR, 0, f->comm));
    }
    F->factorerror_zeropivot_row = index;
    MatFactorError reason = reason_for(status);
    PetscCheck(!raises && reason != MAT_FACTOR_OTHER, f->comm, error_for(F, reason),
               "Caracal: %s: %s", caracal_status_name(status), message);
    return PETSC_SUCCESS;
}

/* ---- The preconditioner ----
 *
 * A singular matrix usually shows in Caracal's solve. But PCLU and PCCHOLESKY ask for failures only
 * while they set up, and KSPPREONLY would call any x converged. So we wrap their setup, to tell
 * each factor of ours which PC to report to.
 *
 * The PC and its factor share a container that points to the PC. The PC lets go of it when it is
 * destroyed or sets up again, so the pointer is good while the container has both references. */

typedef struct wrapped_pc {
    PetscErrorCode (*create)(PC);
    PetscErrorCode (*set_up)(PC);
} wrapped_pc;

static wrapped_pc petscs_lu;
static wrapped_pc petscs_cholesky;

static PetscErrorCode destroy(Mat F);

/* Runs as each KSPSolve starts. PETSc keeps a PC's reason until the matrix changes, but that of a
 * failed solve says nothing about the next b. The KSP has copied the reason by now, and a Krylov
 * method would give up on seeing it. */
static PetscErrorCode start_solve(PC pc, KSP ksp, Vec b, Vec x) {
    (void)b;
    (void)x;
    Mat F = NULL;
    PetscCall(PCFactorGetMatrix(pc, &F));
    if (F->factorerrortype == MAT_FACTOR_NOERROR) {
        PetscCall(PCSetFailedReason(pc, PC_NOERROR));
        ksp->reason = KSP_CONVERGED_ITERATING;
    }
    /* The indentation of its output is the one sign of nesting that all versions of PETSc keep. */
    data_of(F)->is_nested = ((PetscObject)ksp)->tablevel > 0;

    /* This function hides any that PCSetPreSolve gave, so PCPreSolve starts over without it. */
    pc->ops->presolve = NULL;
    pc->presolvedone--;
    PetscErrorCode error = PCPreSolve(pc, ksp);
    pc->ops->presolve = start_solve;
    return error;
}

static PetscErrorCode become_owner(PC pc) {
    Mat F = NULL;
    PetscCall(PCFactorGetMatrix(pc, &F));
    if (F->ops->destroy == destroy) {
        factor_data *f = data_of(F);
        PetscCall(PetscContainerDestroy(&f->owner));
        PetscCall(PetscContainerCreate(PETSC_COMM_SELF, &f->owner));
        PetscCall(PetscContainerSetPointer(f->owner, pc));
        PetscCall(PetscObjectCompose((PetscObject)pc, "caracal_owner", (PetscObject)f->owner));
        pc->ops->presolve = start_solve;
    }
    return PETSC_SUCCESS;
}

/* Gives NULL if there is none. */
static PetscErrorCode find_owner(const factor_data *f, PC *pc) {
    PetscInt references = 0;
    void *pointer = NULL;
    if (f->owner) {
        PetscCall(PetscObjectGetReference((PetscObject)f->owner, &references));
        PetscCall(PetscContainerGetPointer(f->owner, &pointer));
    }
    *pc = references > 1 ? (PC)pointer : NULL;
    return PETSC_SUCCESS;
}

static PetscErrorCode set_up(PC pc, const wrapped_pc *wrapped) {
    pc->ops->presolve = NULL; /* the next factor may be another solver's */
    PetscBool is_in_place = PETSC_FALSE;
    PetscCall(PCFactorGetUseInPlace(pc, &is_in_place));
    if (!is_in_place) {
        PetscCall(wrapped->set_up(pc));
        return become_owner(pc);
    }
    MatSolverType type = NULL;
    PetscCall(PCFactorGetMatSolverType(pc, &type));
    PetscCheck(!type || strcmp(type, MATSOLVERCARACAL) != 0, PetscObjectComm((PetscObject)pc),
               PETSC_ERR_SUP, "Caracal does not support -pc_factor_in_place");
    return wrapped->set_up(pc);
}

static PetscErrorCode set_up_lu(PC pc) {
    return set_up(pc, &petscs_lu);
}

static PetscErrorCode set_up_cholesky(PC pc) {
    return set_up(pc, &petscs_cholesky);
}

static PetscErrorCode create_lu(PC pc) {
    PetscCall(petscs_lu.create(pc));
    petscs_lu.set_up = pc->ops->setup;
    pc->ops->setup = set_up_lu;
    return PETSC_SUCCESS;
}

static PetscErrorCode create_cholesky(PC pc) {
    PetscCall(petscs_cholesky.create(pc));
    petscs_cholesky.set_up = pc->ops->setup;
    pc->ops->setup = set_up_cholesky;
    return PETSC_SUCCESS;
}

static PetscErrorCode wrap_pc(PCType type, wrapped_pc *wrapped, PetscErrorCode (*create)(PC)) {
    PetscErrorCode (*present)(PC) = NULL;
    PetscCall(PCInitializePackage());
    PetscCall(PetscFunctionListFind(PCList, type, &present));
    if (present != create) {
        wrapped->create = present;
        PetscCall(PCRegister(type, create));
    }
    return PETSC_SUCCESS;
}

/* ---- Ranks ---- */

static PetscErrorCode learn_shares(const factor_data *f, PetscInt64 own, share_list *shares) {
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

static PetscErrorCode gather(const factor_data *f, const share_list *shares, MPI_Datatype type,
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

/* Leaves f->nccl NULL on all ranks if they lack the GPUs. */
static PetscErrorCode open_nccl(factor_data *f, PetscBool may_share) {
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
static void close_nccl(factor_data *f) {
    if (f->nccl) {
        (void)ncclCommAbort((ncclComm_t)f->nccl);
    }
}

#else

static PetscErrorCode open_nccl(factor_data *f, PetscBool may_share) {
    (void)f;
    (void)may_share;
    return PETSC_SUCCESS;
}

static void close_nccl(factor_data *f) {
    (void)f;
}

#endif

/* ---- Options ---- */

static void log_line(void *F, const char *line) {
    PetscCallVoid(PetscInfo((Mat)F, "Caracal: %s\n", line));
}

/* The user's word decides. Without it, NCCL is used if no other option says where to solve. */
static PetscErrorCode connect_ranks(Mat F, PetscBool is_given, PetscBool wants_nccl) {
    factor_data *f = data_of(F);
    PetscObject object = (PetscObject)F;
    if (f->ranks == 1) {
        return PETSC_SUCCESS;
    }
    if (!is_given) {
        char backend[TEXT_SIZE] = "";
        PetscBool lists_devices = PETSC_FALSE;
        PetscCall(PetscOptionsGetString(object->options, object->prefix, "-mat_caracal_backend",
                                        backend, sizeof backend, NULL));
        PetscCall(PetscOptionsHasName(object->options, object->prefix, "-mat_caracal_devices",
                                      &lists_devices));
        wants_nccl = (PetscBool)(!lists_devices && strcmp(backend, "cpu") != 0);
    }
    if (wants_nccl && !f->nccl) {
        PetscCall(open_nccl(f, is_given));
    }
    PetscCheck(f->nccl || !(is_given && wants_nccl), f->comm, PETSC_ERR_SUP,
               "-mat_caracal_nccl needs a Caracal with NCCL, and a GPU on every rank");
    f->is_gathered = !f->nccl;
    return f->is_gathered ? learn_shares(f, F->rmap->n, &f->rows) : PETSC_SUCCESS;
}

/* Gives Caracal's word for a switch that is set in one of PETSc's ways, and else the value itself.
 * An option without a value is true. */
static const char *in_caracals_words(const char *name, const char *value) {
    static const char *const trues[] = {"", "true", "yes", "on", "1"};
    static const char *const falses[] = {"false", "no", "off", "0"};
    if (strcmp(name, "matching") != 0 && strcmp(name, "check") != 0) {
        return value;
    }
    for (size_t i = 0; i < sizeof trues / sizeof *trues; i++) {
        if (strcasecmp(value, trues[i]) == 0) {
            return "on";
        }
    }
    for (size_t i = 0; i < sizeof falses / sizeof *falses; i++) {
        if (strcasecmp(value, falses[i]) == 0) {
            return "off";
        }
    }
    return value;
}

/* Each of Caracal's options is one of PETSc's, but for two: the arrays are always on the host, and
 * PETSc needs each verdict at once. */
static PetscErrorCode read_solver_options(Mat F) {
    factor_data *f = data_of(F);
    caracal_status status = CARACAL_OK;
    char flag[TEXT_SIZE] = "";
    PetscOptionsBegin(f->comm, ((PetscObject)F)->prefix, "Caracal options", "Mat");
    for (int i = 0; status == CARACAL_OK && caracal_option_name(i); i++) {
        const char *name = caracal_option_name(i);
        char value[PETSC_MAX_PATH_LEN] = "";
        PetscBool is_given = PETSC_FALSE;
        if (strcmp(name, "memory") != 0 && strcmp(name, "asynchronous") != 0) {
            snprintf(flag, sizeof flag, "-mat_caracal_%s", name);
            PetscCall(PetscOptionsString(flag, "See caracal_options in caracal.h", "caracal_set",
                                         "default", value, sizeof value, &is_given));
        }
        if (is_given) {
            status = caracal_set(f->solver, name, in_caracals_words(name, value));
        }
    }
    PetscOptionsEnd();
    if (status != CARACAL_OK) {
        char message[TEXT_SIZE] = "";
        snprintf(message, sizeof message, "%s", caracal_message(f->solver));
        caracal_destroy(f->solver);
        f->solver = NULL;
        SETERRQ(f->comm, PETSC_ERR_ARG_WRONG, "%s: %s", flag, message);
    }
    return PETSC_SUCCESS;
}

/* This cannot be done as F is made, because F gets its prefix only afterwards. */
static PetscErrorCode open_solver(Mat F) {
    factor_data *f = data_of(F);
    if (f->solver) {
        return PETSC_SUCCESS;
    }
    PetscBool wants_nccl = PETSC_FALSE;
    PetscBool is_given = PETSC_FALSE;
    PetscOptionsBegin(f->comm, ((PetscObject)F)->prefix, "Caracal on several ranks", "Mat");
    PetscCall(PetscOptionsBool("-mat_caracal_nccl", "Solve on every rank's GPU (if each has one)",
                               "MatCaracalRegister", PETSC_TRUE, &wants_nccl, &is_given));
    PetscOptionsEnd();
    PetscCall(connect_ranks(F, is_given, wants_nccl));

    caracal_options options = caracal_defaults();
    options.memory = CARACAL_MEMORY_HOST;
    options.communicator = f->nccl;
    options.monitor.log = log_line;
    options.monitor.context = F;
    f->solver = caracal_create(&options);
    PetscCheck(f->solver, PETSC_COMM_SELF, PETSC_ERR_MEM, "Caracal: out of memory");
    return read_solver_options(F);
}

/* ---- Factoring ---- */

static PetscErrorCode allocate_entries(entry_list *list) {
    return PetscMalloc3(list->count, &list->row, list->count, &list->col, list->count,
                        &list->values);
}

static PetscErrorCode free_entries(entry_list *list) {
    return PetscFree3(list->row, list->col, list->values);
}

/* PETSc's Cholesky reads the upper triangle, and SBAIJ stores it. Complex ones are symmetric unless
 * they are marked as Hermitian. */
static PetscErrorCode find_symmetry(Mat F, Mat A, int *symmetry) {
    PetscBool is_sbaij = PETSC_FALSE;
    PetscBool is_known = PETSC_FALSE;
    PetscBool is_hermitian = PETSC_FALSE;
    PetscCall(PetscObjectTypeCompareAny((PetscObject)A, &is_sbaij, MATSEQSBAIJ, MATMPISBAIJ, ""));
    PetscCall(MatIsHermitianKnown(A, &is_known, &is_hermitian));
    if (!is_sbaij && F->factortype == MAT_FACTOR_LU) {
        *symmetry = CARACAL_GENERAL;
    } else if (PetscDefined(USE_COMPLEX) && is_known && is_hermitian) {
        *symmetry = CARACAL_HERMITIAN;
    } else {
        *symmetry = CARACAL_SYMMETRIC;
    }
    return PETSC_SUCCESS;
}

/* Counts this rank's entries, and stores them if the list has its arrays. */
static PetscErrorCode walk_rows(Mat A, entry_list *list, PetscInt64 *count) {
    *count = 0;
    PetscCall(MatGetRowUpperTriangular(A));
    for (PetscInt row = A->rmap->rstart; row < A->rmap->rend; row++) {
        PetscInt length = 0;
        const PetscInt *cols = NULL;
        const PetscScalar *values = NULL;
        PetscCall(MatGetRow(A, row, &length, &cols, &values));
        for (PetscInt k = 0; k < length; k++) {
            if (list->symmetry != CARACAL_GENERAL && cols[k] < row) {
                continue;
            }
            if (list->values) {
                /* Assembly may leave rounding errors in what should be real. */
                int is_real = list->symmetry == CARACAL_HERMITIAN && cols[k] == row;
                list->row[*count] = (int)row;
                list->col[*count] = (int)cols[k];
                list->values[*count] = is_real ? PetscRealPart(values[k]) : values[k];
            }
            ++*count;
        }
        PetscCall(MatRestoreRow(A, row, &length, &cols, &values));
    }
    return MatRestoreRowUpperTriangular(A);
}

static int have_one_pattern(const entry_list *a, const entry_list *b) {
    size_t bytes = (size_t)a->count * sizeof(int);
    return a->symmetry == b->symmetry && a->count == b->count &&
           (bytes == 0 ||
            (memcmp(a->row, b->row, bytes) == 0 && memcmp(a->col, b->col, bytes) == 0));
}

/* The analysis stays only if the pattern does, on every rank. PETSc's own record of that would miss
 * a matrix that has become Hermitian, or another matrix that is passed to the same factor. */
static PetscErrorCode read_matrix(Mat F, Mat A) {
    factor_data *f = data_of(F);
    entry_list list = {0, CARACAL_GENERAL, NULL, NULL, NULL};
    PetscInt64 count = 0;
    PetscCall(find_symmetry(F, A, &list.symmetry));
    PetscCall(walk_rows(A, &list, &count));
    PetscCall(learn_shares(f, count, &f->entries));
    list.count = (int)count;
    PetscCall(allocate_entries(&list));
    PetscCall(walk_rows(A, &list, &count));
    f->is_analyzed = f->is_analyzed && have_one_pattern(&list, &f->own);
    PetscCall(free_entries(&f->own));
    f->own = list;
    PetscCallMPI(MPI_Allreduce(MPI_IN_PLACE, &f->is_analyzed, 1, MPI_INT, MPI_LAND, f->comm));
    return PETSC_SUCCESS;
}

/* The indices come only if they are to be analyzed. */
static PetscErrorCode gather_matrix(const factor_data *f, entry_list *whole) {
    whole->count = f->rank == 0 ? f->entries.total : 0;
    whole->symmetry = f->own.symmetry;
    PetscCall(allocate_entries(whole));
    if (!f->is_analyzed) {
        PetscCall(gather(f, &f->entries, MPI_INT, f->own.row, whole->row));
        PetscCall(gather(f, &f->entries, MPI_INT, f->own.col, whole->col));
    }
    return gather(f, &f->entries, MPIU_SCALAR, f->own.values, whole->values);
}

static caracal_status analyze(Mat F, const entry_list *list) {
    factor_data *f = data_of(F);
    caracal_matrix A = caracal_coo((int)F->rmap->N, list->count, list->row, list->col, NULL);
    A.values = list->values;
    A.type = VALUE_TYPE;
    A.symmetry = list->symmetry;
    A.triangle = list->symmetry == CARACAL_GENERAL ? CARACAL_LOWER : CARACAL_UPPER;
    if (f->nccl) {
        A.first_row = F->rmap->rstart;
        A.local_rows = F->rmap->n;
    }
    return caracal_analyze(f->solver, &A);
}

static caracal_status factor_entries(Mat F, const entry_list *list) {
    factor_data *f = data_of(F);
    caracal_set(f->solver, "asynchronous", "off"); /* whatever was set through the handle */
    caracal_status status = f->is_analyzed ? CARACAL_OK : analyze(F, list);
    f->is_analyzed = status == CARACAL_OK;
    if (status != CARACAL_OK) {
        return status;
    }
    caracal_dense values = caracal_columns(VALUE_TYPE, list->count, 1, list->values);
    return caracal_factor_view(f->solver, &values);
}

static PetscErrorCode factor_numeric(Mat F, Mat A, const MatFactorInfo *info) {
    (void)info;
    factor_data *f = data_of(F);
    PetscCall(open_solver(F));
    PetscCall(MatFactorClearError(F));
    f->raises_failures = A->erroriffailure;
    PetscCall(read_matrix(F, A));
    entry_list whole = {0, CARACAL_GENERAL, NULL, NULL, NULL};
    if (f->is_gathered) {
        PetscCall(gather_matrix(f, &whole));
    }
    caracal_status status = CARACAL_OK;
    if (calls_caracal(f)) {
        /* Caracal makes and tests NaNs and infinities on purpose. */
        PetscCall(PetscFPTrapPush(PETSC_FP_TRAP_OFF));
        status = factor_entries(F, f->is_gathered ? &whole : &f->own);
        PetscCall(PetscFPTrapPop());
    }
    PetscCall(free_entries(&whole));
    f->factor_entries = caracal_get_real(f->solver, "lu_entries");
    if (f->is_gathered) {
        PetscCallMPI(MPI_Bcast(&f->is_analyzed, 1, MPI_INT, 0, f->comm));
        PetscCallMPI(MPI_Bcast(&f->factor_entries, 1, MPI_DOUBLE, 0, f->comm));
    }
    F->assembled = PETSC_TRUE;
    PetscCall(share_status(f, &status));
    F->factorerrortype = reason_for(status);
    return report(F, status, f->raises_failures);
}

/* The analysis waits for the first numeric factorization. Its matching wants real values, and those
 * that A has now may mean nothing. */
static PetscErrorCode factor_symbolic(Mat F) {
    data_of(F)->is_analyzed = 0;
    PetscCall(MatFactorClearError(F));
    return open_solver(F);
}

static PetscErrorCode lu_symbolic(Mat F, Mat A, IS rows, IS cols, const MatFactorInfo *info) {
    (void)A;
    (void)rows;
    (void)cols;
    (void)info;
    return factor_symbolic(F);
}

static PetscErrorCode cholesky_symbolic(Mat F, Mat A, IS order, const MatFactorInfo *info) {
    (void)A;
    (void)order;
    (void)info;
    return factor_symbolic(F);
}

/* ---- Solving. B and X are views of this rank's rows. ---- */

static PetscScalar *column_of(const caracal_dense *view, int64_t j) {
    return view->rows > 0 ? (PetscScalar *)view->values + j * view->col_stride : NULL;
}

static PetscErrorCode call_solve(const factor_data *f, int op, const caracal_dense *B,
                                 const caracal_dense *X, caracal_status *status) {
    if (calls_caracal(f)) {
        caracal_set(f->solver, "asynchronous", "off");
        PetscCall(PetscFPTrapPush(PETSC_FP_TRAP_OFF));
        *status = caracal_solve_view(f->solver, op, B, X);
        PetscCall(PetscFPTrapPop());
    }
    return PETSC_SUCCESS;
}

/* Rank 0 holds only as many columns as one sweep takes. It alone gets the status. */
static PetscErrorCode solve_gathered(const factor_data *f, int op, const caracal_dense *B,
                                     const caracal_dense *X, caracal_status *status) {
    int64_t rows = f->rank == 0 ? f->rows.total : 0;
    PetscScalar *room = NULL;
    PetscCall(PetscMalloc1(rows * PetscMin(B->cols, COLUMNS_IN_ONE_SWEEP), &room));
    for (int64_t first = 0; first < B->cols; first += COLUMNS_IN_ONE_SWEEP) {
        int64_t cols = PetscMin(B->cols - first, COLUMNS_IN_ONE_SWEEP);
        caracal_dense whole = caracal_columns(VALUE_TYPE, rows, cols, room);
        whole.col_stride = rows;
        for (int64_t j = 0; j < cols; j++) {
            PetscCall(
                gather(f, &f->rows, MPIU_SCALAR, column_of(B, first + j), column_of(&whole, j)));
        }
        if (*status == CARACAL_OK) {
            PetscCall(call_solve(f, op, &whole, &whole, status));
        }
        for (int64_t j = 0; j < cols; j++) {
            PetscCallMPI(MPI_Scatterv(column_of(&whole, j), f->rows.count, f->rows.first,
                                      MPIU_SCALAR, column_of(X, first + j), (int)X->rows,
                                      MPIU_SCALAR, 0, f->comm));
        }
    }
    return PetscFree(room);
}

static PetscErrorCode solve_views(Mat F, int op, const caracal_dense *B, const caracal_dense *X,
                                  caracal_status *status) {
    factor_data *f = data_of(F);
    PetscCheck(F->assembled, f->comm, PETSC_ERR_ORDER, "The matrix has not been factored");
    PetscCheck(B->rows == F->rmap->n && X->rows == F->rmap->n, PETSC_COMM_SELF, PETSC_ERR_ARG_SIZ,
               "The right-hand side and the solution must be distributed like the matrix");
    *status = CARACAL_OK;
    /* In PETSc 3.18, MatMatSolve calls even a factor that has failed. */
    if (F->factorerrortype == MAT_FACTOR_NOERROR) {
        PetscCall((f->is_gathered ? solve_gathered : call_solve)(f, op, B, X, status));
    }
    return share_status(f, status);
}

/* A failure must reach someone: it is the PC's reason, or else an error. It is not kept in F, whose
 * factors are still good, and which PETSc would then never call again. */
static PetscErrorCode report_solve(Mat F, caracal_status status) {
    factor_data *f = data_of(F);
    PC pc = NULL;
    PetscCall(find_owner(f, &pc));
    PetscCall(report(F, status, (PetscBool)(f->raises_failures || !pc)));
    if (!pc || F->factorerrortype != MAT_FACTOR_NOERROR) {
        return PETSC_SUCCESS;
    }
    /* An outer PC never forgets that an inner one failed. So numbers that are not finite are just
     * passed on, as PETSc's own factors do, for the outer solver to find in x. */
    if (status == CARACAL_NOT_FINITE && f->is_nested) {
        return PETSC_SUCCESS;
    }
    /* A success is told too, because KSPMatSolve and PCApply do not go through start_solve. */
    return PCSetFailedReason(pc, (PCFailedReason)reason_for(status));
}

/* Infinities are how PETSc marks the result of a failed solve. */
static void mark_as_failed(const caracal_dense *X) {
    for (int64_t j = 0; j < X->cols; j++) {
        for (int64_t i = 0; i < X->rows; i++) {
            column_of(X, j)[i] = (PetscReal)INFINITY;
        }
    }
}

/* X is marked even if the failure is raised, since a program may catch the error and go on. */
static PetscErrorCode solve_and_report(Mat F, int op, const caracal_dense *B,
                                       const caracal_dense *X) {
    caracal_status status = CARACAL_OK;
    PetscCall(solve_views(F, op, B, X, &status));
    PetscErrorCode error = report_solve(F, status);
    if (status != CARACAL_OK || F->factorerrortype != MAT_FACTOR_NOERROR) {
        mark_as_failed(X);
    }
    return error;
}

static caracal_dense view_of(PetscInt rows, PetscInt cols, PetscInt stride, const void *values) {
    caracal_dense view = caracal_columns(VALUE_TYPE, rows, cols, values);
    view.col_stride = stride;
    return view;
}

static PetscErrorCode solve_vector(Mat F, int op, Vec b, Vec x) {
    PetscInt b_rows = 0;
    PetscInt x_rows = 0;
    const PetscScalar *b_values = NULL;
    PetscScalar *x_values = NULL;
    PetscCall(VecGetLocalSize(b, &b_rows));
    PetscCall(VecGetLocalSize(x, &x_rows));
    PetscCall(VecGetArrayRead(b, &b_values));
    PetscCall(VecGetArrayWrite(x, &x_values));
    caracal_dense B = view_of(b_rows, 1, b_rows, b_values);
    caracal_dense X = view_of(x_rows, 1, x_rows, x_values);
    PetscErrorCode error = solve_and_report(F, op, &B, &X);
    PetscCall(VecRestoreArrayWrite(x, &x_values));
    PetscCall(VecRestoreArrayRead(b, &b_values));
    PetscCall(error);
    return PETSC_SUCCESS;
}

static PetscErrorCode solve_matrix(Mat F, int op, Mat b, Mat x) {
    PetscInt b_stride = 0;
    PetscInt x_stride = 0;
    const PetscScalar *b_values = NULL;
    PetscScalar *x_values = NULL;
    PetscCall(MatDenseGetLDA(b, &b_stride));
    PetscCall(MatDenseGetLDA(x, &x_stride));
    PetscCall(MatDenseGetArrayRead(b, &b_values));
    PetscCall(MatDenseGetArray(x, &x_values)); /* it may be b, or have more columns to keep */
    caracal_dense B = view_of(b->rmap->n, b->cmap->N, b_stride, b_values);
    caracal_dense X = view_of(x->rmap->n, b->cmap->N, x_stride, x_values);
    PetscErrorCode error = solve_and_report(F, op, &B, &X);
    PetscCall(MatDenseRestoreArray(x, &x_values));
    PetscCall(MatDenseRestoreArrayRead(b, &b_values));
    PetscCall(error);
    return PETSC_SUCCESS;
}

static PetscErrorCode solve(Mat F, Vec b, Vec x) {
    return solve_vector(F, CARACAL_PLAIN, b, x);
}

static PetscErrorCode solve_transpose(Mat F, Vec b, Vec x) {
    return solve_vector(F, CARACAL_TRANSPOSE, b, x);
}

static PetscErrorCode solve_many(Mat F, Mat B, Mat X) {
    return solve_matrix(F, CARACAL_PLAIN, B, X);
}

static PetscErrorCode solve_many_transpose(Mat F, Mat B, Mat X) {
    return solve_matrix(F, CARACAL_TRANSPOSE, B, X);
}

/* ---- What a factor tells ---- */

static PetscErrorCode get_inertia(Mat F, PetscInt *negative, PetscInt *zero, PetscInt *positive) {
    static const char *const names[] = {"negative_eigenvalues", "zero_eigenvalues",
                                        "positive_eigenvalues"};
    factor_data *f = data_of(F);
    PetscInt *wanted[] = {negative, zero, positive};
    PetscInt counts[] = {-1, -1, -1};
    PetscCall(PetscFPTrapPush(PETSC_FP_TRAP_OFF));
    for (int i = 0; i < 3 && calls_caracal(f); i++) {
        counts[i] = (PetscInt)caracal_get_int(f->solver, names[i]);
    }
    PetscCall(PetscFPTrapPop());
    if (f->is_gathered) {
        PetscCallMPI(MPI_Bcast(counts, 3, MPIU_INT, 0, f->comm));
    }
    PetscCheck(counts[0] >= 0, f->comm, PETSC_ERR_SUP,
               "Caracal: the inertia is unknown. The matrix must be real symmetric or Hermitian, "
               "and its factors must prove the signs");
    for (int i = 0; i < 3; i++) {
        if (wanted[i]) {
            *wanted[i] = counts[i];
        }
    }
    return PETSC_SUCCESS;
}

/* The factors' entries are counted as rank 0's, since Caracal tells only their sum. */
static PetscErrorCode get_info(Mat F, MatInfoType type, MatInfo *info) {
    const factor_data *f = data_of(F);
    memset(info, 0, sizeof *info);
    info->block_size = 1;
    if (f->is_analyzed && f->entries.total > 0) {
        info->nz_used = type != MAT_LOCAL || f->rank == 0 ? f->factor_entries : 0;
        info->nz_allocated = info->nz_used;
        info->fill_ratio_needed = f->factor_entries / f->entries.total;
    }
    return PETSC_SUCCESS;
}

static PetscErrorCode view(Mat F, PetscViewer viewer) {
    static const char *const names[] = {"status",    "backend",       "ordering",    "matching",
                                        "precision", "factorization", "ladder_steps"};
    const factor_data *f = data_of(F);
    PetscBool is_text = PETSC_FALSE;
    PetscCall(PetscObjectTypeCompare((PetscObject)viewer, PETSCVIEWERASCII, &is_text));
    if (!is_text || !f->solver) {
        return PETSC_SUCCESS;
    }
    PetscCall(PetscViewerASCIIPrintf(viewer, "Caracal %s, solving on %d of %d ranks\n",
                                     CARACAL_VERSION, f->nccl ? f->ranks : 1, f->ranks));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *text = caracal_get_text(f->solver, names[i]);
        PetscCall(PetscViewerASCIIPrintf(viewer, "  %s: %s\n", names[i], text ? text : ""));
    }
    return PETSC_SUCCESS;
}

static PetscErrorCode get_solver_type(Mat F, MatSolverType *type) {
    (void)F;
    *type = MATSOLVERCARACAL;
    return PETSC_SUCCESS;
}

PetscErrorCode MatCaracalGetSolver(Mat F, caracal_solver **solver) {
    PetscCheck(F && F->ops->destroy == destroy, PETSC_COMM_SELF, PETSC_ERR_ARG_WRONG,
               "The matrix is not a factor of Caracal's");
    PetscCall(open_solver(F));
    *solver = data_of(F)->solver;
    return PETSC_SUCCESS;
}

/* ---- Making a factor, and registering ---- */

static PetscErrorCode destroy(Mat F) {
    factor_data *f = data_of(F);
    caracal_destroy(f->solver);
    close_nccl(f);
    PetscCall(free_entries(&f->own));
    PetscCall(PetscFree2(f->rows.count, f->rows.first));
    PetscCall(PetscFree2(f->entries.count, f->entries.first));
    PetscCall(PetscContainerDestroy(&f->owner));
    PetscCall(PetscObjectComposeFunction((PetscObject)F, "MatFactorGetSolverType_C", NULL));
    return PetscFree(F->data);
}

static void set_operations(Mat F) {
    if (F->factortype == MAT_FACTOR_LU) {
        F->ops->lufactorsymbolic = lu_symbolic;
        F->ops->lufactornumeric = factor_numeric;
    } else {
        F->ops->choleskyfactorsymbolic = cholesky_symbolic;
        F->ops->choleskyfactornumeric = factor_numeric;
    }
    F->ops->solve = solve;
    F->ops->solvetranspose = solve_transpose;
    F->ops->matsolve = solve_many;
    F->ops->matsolvetranspose = solve_many_transpose;
    F->ops->getinertia = get_inertia;
    F->ops->getinfo = get_info;
    F->ops->view = view;
    F->ops->destroy = destroy;
}

static PetscErrorCode get_factor(Mat A, MatFactorType type, Mat *factor) {
    MPI_Comm comm = PetscObjectComm((PetscObject)A);
    PetscBool is_square = PETSC_FALSE;
    PetscCall(MatHasCongruentLayouts(A, &is_square));
    PetscCheck(is_square, comm, PETSC_ERR_SUP,
               "Caracal needs a square matrix, whose rows and columns are distributed alike");
    PetscCheck(A->rmap->N <= MOST_ROWS, comm, PETSC_ERR_SUP, "Caracal takes up to 10^9 rows");

    Mat F = NULL;
    PetscCall(MatCreate(comm, &F));
    PetscCall(PetscLayoutReference(A->rmap, &F->rmap));
    PetscCall(PetscLayoutReference(A->cmap, &F->cmap));
    PetscCall(PetscObjectChangeTypeName((PetscObject)F, MATSOLVERCARACAL));
    PetscCall(MatSetUp(F));
    PetscCall(PetscFree(F->solvertype));
    PetscCall(PetscStrallocpy(MATSOLVERCARACAL, &F->solvertype));
    PetscCall(
        PetscObjectComposeFunction((PetscObject)F, "MatFactorGetSolverType_C", get_solver_type));

    factor_data *f = NULL;
    PetscCall(PetscNew(&f));
    f->comm = PetscObjectComm((PetscObject)F);
    PetscCallMPI(MPI_Comm_rank(comm, &f->rank));
    PetscCallMPI(MPI_Comm_size(comm, &f->ranks));
    F->data = f;
    F->factortype = type;
    F->trivialsymbolic = PETSC_TRUE;
    F->canuseordering = PETSC_FALSE;
    set_operations(F);
    *factor = F;
    return PETSC_SUCCESS;
}

/* PETSc matches the start of a type's name, so kinds of AIJ such as seqaijcusparse come too. */
PetscErrorCode MatCaracalRegister(void) {
    static const MatType types[] = {MATSEQAIJ,  MATMPIAIJ,   MATSEQBAIJ,
                                    MATMPIBAIJ, MATSEQSBAIJ, MATMPISBAIJ};
    /* If MatSolverTypeRegister has to do this itself, it loses all of PETSc's own solvers. */
    PetscCall(MatInitializePackage());
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        PetscCall(MatSolverTypeRegister(MATSOLVERCARACAL, types[i], MAT_FACTOR_LU, get_factor));
        PetscCall(
            MatSolverTypeRegister(MATSOLVERCARACAL, types[i], MAT_FACTOR_CHOLESKY, get_factor));
    }
    PetscCall(wrap_pc(PCLU, &petscs_lu, create_lu));
    return wrap_pc(PCCHOLESKY, &petscs_cholesky, create_cholesky);
}

/* -dll_append calls this, by a name that it makes from that of libcaracal_petsc.so. */
PETSC_EXTERN PetscErrorCode PetscDLLibraryRegister_caracal_petsc(void);

PetscErrorCode PetscDLLibraryRegister_caracal_petsc(void) {
    return MatCaracalRegister();
}
