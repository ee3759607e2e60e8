/* Caracal: sparse LU, Cholesky and LDL' on the GPU, or on the CPU where there is none. MIT licence.
 *
 * In one source file, define CARACAL_IMPLEMENTATION before including this header:
 *
 *     caracal_matrix A = caracal_csr(n, row_start, col, val);
 *     caracal_status status = caracal_spsolve(&A, b, x);
 *
 * For many systems with one pattern:
 *
 *     caracal_solver *s = caracal_create(NULL);
 *     caracal_analyze(s, &A);       once a pattern
 *     caracal_factor(s, val);       once a set of values
 *     caracal_solve(s, b, x);       once a right-hand side
 *     puts(caracal_message(s));     after any status but CARACAL_OK: what went wrong, and where
 *     caracal_destroy(s);
 *
 * A must be square, with at most 10^9 rows and just under 2^31 entries.
 *
 * Building, but not with -ffast-math or -Ofast, which would disable the checks and are refused:
 *
 *     cc -O2 -fopenmp main.c -lm
 *     nvcc -O2 -arch=native -Xcompiler -fopenmp -DCARACAL_CUDA main.c caracal_kernels.cu \
 *         -lcublas -lcusolver
 *
 * Macros that you may define:
 *
 *     CARACAL_CUDA      use the GPU; link caracal_kernels.cu, cuBLAS and cuSOLVER
 *     CARACAL_NCCL      for caracal_kernels.cu: allow one process a GPU; link NCCL
 *     CARACAL_BLAS      use a system BLAS on a CPU without AVX2; link it
 *     CARACAL_CORE_ONLY for both files: only the sparse solver, on one device; no cuSOLVER
 *     CARACAL_DEBUG     assert internal invariants, which may abort
 *     CARACAL_STATIC    make every function static
 *     CARACAL_API       the linkage of the public functions, in place of extern
 *
 * The reference follows: statuses, views, options, solving, what the factors tell, results,
 * batches, the dense LU, Schur complements and sparse products. It ends where
 * CARACAL_IMPLEMENTATION begins.
 *
 * The library never prints, exits or changes its input. Separate solvers may run on separate
 * threads, and one solver takes one call at a time. Its few globals are safe for threads.
 * A forked child can solve on the CPU, with a new solver or with one that was idle at the fork.
 * In every struct zero means the default, and `reserved` must stay zero. */
#ifndef CARACAL_H
#define CARACAL_H

#include <stddef.h>
#include <stdint.h>

#define CARACAL_VERSION "0.1.0"

#ifndef CARACAL_API
#if !defined(CARACAL_STATIC)
#define CARACAL_API extern
#elif defined(__GNUC__)
#define CARACAL_API static __attribute__((unused))
#else
#define CARACAL_API static
#endif
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statuses: positive means that x is doubtful, and negative that it must not be used. ----
 *
 * CARACAL_OK from a solve promises that |b - A x| <= tolerance (|A| |x| + |b|) in the infinity
 * norm, and that no small row hides a large error, whatever values the solver has had before.
 * A system without solutions is never ok, and an x whose residual comes near b is ok only if it was
 * shown to be accurate. A singular system that has solutions is ok, with one of moderate size. */

typedef enum caracal_status {
    CARACAL_OK = 0,
    CARACAL_INACCURATE = 1, /* the best x found misses the tolerance, or stays in doubt */
    CARACAL_ILL_CONDITIONED =
        2, /* A is singular to working precision, and x is not to be trusted */
    CARACAL_INVALID_INPUT = -1,
    CARACAL_OUT_OF_ORDER = -2, /* factor without an analysis, or solve without factors */
    CARACAL_OUT_OF_MEMORY = -3,
    CARACAL_STRUCTURALLY_SINGULAR = -4, /* singular whatever the values */
    CARACAL_SINGULAR = -5,
    CARACAL_NOT_FINITE = -6, /* a NaN or an infinity in the input */
    CARACAL_NO_GPU = -7,
    CARACAL_GPU_ERROR = -8,
    CARACAL_UNSUPPORTED = -9,
    CARACAL_INTERNAL_ERROR = -10,
    CARACAL_RANK_LOST = -11,   /* another process died, or was silent past the timeout */
    CARACAL_CANCELLED = -12,   /* by the progress callback */
    CARACAL_NOT_DEFINITE = -13 /* Cholesky was asked for, and A is not positive definite */
} caracal_status;

/* "ok", "singular", "out_of_memory", ... */
CARACAL_API const char *caracal_status_name(caracal_status status);

/* ---- Views of your arrays. A view owns nothing. ---- */

/* Value types. A complex value is two reals: the real part, then the imaginary part. */
enum { CARACAL_DOUBLE, CARACAL_FLOAT, CARACAL_COMPLEX_DOUBLE, CARACAL_COMPLEX_FLOAT };
/* Where arrays are. Detecting it never starts CUDA in a process that has not. */
enum { CARACAL_MEMORY_AUTO, CARACAL_MEMORY_HOST, CARACAL_MEMORY_DEVICE };
enum { CARACAL_CSR, CARACAL_CSC, CARACAL_COO };
enum { CARACAL_INT32, CARACAL_INT64 };
/* Anything but CARACAL_GENERAL says that one triangle is stored, and how it gives the other. */
enum { CARACAL_GENERAL, CARACAL_SYMMETRIC, CARACAL_HERMITIAN, CARACAL_SKEW_SYMMETRIC };
enum { CARACAL_LOWER, CARACAL_UPPER };

/* A sparse matrix. Entries may come in any order, and duplicates are summed. Stored zeros stay in
 * the pattern: store every entry that a later set of values may need. */
typedef struct caracal_matrix {
    int64_t rows;
    int64_t cols;
    int64_t entries;    /* COO only */
    const void *start;  /* CSR: rows + 1 offsets; CSC: cols + 1 offsets */
    const void *row;    /* CSC and COO: each entry's row */
    const void *col;    /* CSR and COO: each entry's column */
    const void *values; /* may be NULL for caracal_analyze */
    int32_t format;     /* CARACAL_CSR, ... */
    int32_t type;       /* of values: CARACAL_DOUBLE, ... */
    int32_t start_type; /* of start: CARACAL_INT32 or CARACAL_INT64 */
    int32_t index_type; /* of row and col, likewise */
    int32_t base;       /* of offsets, indices, and the rows named in messages: 0 or 1 */
    int32_t symmetry;   /* CARACAL_GENERAL, ... */
    int32_t triangle;   /* the stored one: CARACAL_LOWER or CARACAL_UPPER */
    int32_t memory;     /* CARACAL_MEMORY_AUTO, ... */
    int64_t first_row;  /* with a communicator, this rank's rows, counted from 0: CSR has offsets */
    int64_t local_rows; /* for these alone, and b and x have these alone. Otherwise leave both 0. */
    int64_t reserved[8];
} caracal_matrix;

/* Views of an n x n matrix with int indices from 0 and double values. Set fields for others. */
CARACAL_API caracal_matrix caracal_csr(int n, const int *row_start, const int *col,
                                       const double *values);
CARACAL_API caracal_matrix caracal_csc(int n, const int *col_start, const int *row,
                                       const double *values);
CARACAL_API caracal_matrix caracal_coo(int n, int64_t entries, const int *row, const int *col,
                                       const double *values);

/* A dense matrix: entry (i, j) is values[i * row_stride + j * col_stride]. */
typedef struct caracal_dense {
    void *values;
    int64_t rows;
    int64_t cols;
    int64_t row_stride; /* 0 means 1 */
    int64_t col_stride; /* 0 means rows * row_stride */
    int32_t type;       /* CARACAL_DOUBLE, ... */
    int32_t memory;     /* CARACAL_MEMORY_AUTO, ... */
    int64_t reserved[4];
} caracal_dense;

/* A view of packed columns. Caracal writes only through a view that is passed as x. */
CARACAL_API caracal_dense caracal_columns(int type, int64_t rows, int64_t cols, const void *values);

/* ---- Options ---- */

/* The default is the GPU, if there is one. But a small matrix in host memory is quicker on the CPU,
 * and stays there without starting CUDA, unless caracal_analyze finds a stream, a device allocator,
 * asynchronous mode, devices or device memory among the options. On the CPU, devices and a memory
 * limit make simulated devices. */
enum { CARACAL_BACKEND_AUTO, CARACAL_BACKEND_CPU, CARACAL_BACKEND_GPU };
enum {
    CARACAL_ORDERING_AUTO,
    CARACAL_ORDERING_AMD,
    CARACAL_ORDERING_COLAMD,
    CARACAL_ORDERING_ND,
    CARACAL_ORDERING_NATURAL
};
enum { CARACAL_AUTO, CARACAL_ON, CARACAL_OFF }; /* not a boolean: 0 is the default, not off */
/* Mixed precision factors a matrix of doubles in single precision, on the tensor cores, and refines
 * each solution in double to the same tolerance. Where that fails, a blocking call plans and
 * factors again in double, which counts as planning anew below. The result "precision" is "double"
 * from then on, until the next analysis or until the option is set again. Floats ignore it. */
enum { CARACAL_PRECISION_DOUBLE, CARACAL_PRECISION_MIXED };
/* The default factors a symmetric or Hermitian matrix as L D L', which takes half of the work and
 * the memory and tells the inertia. That is one whose view says so, or whose values mirror exactly.
 * Where later values do not, it goes back to LU. Asynchronous mode cannot, so there only the view
 * counts. LDL refuses values without symmetry, and CHOLESKY also those that are not definite. */
enum {
    CARACAL_FACTORIZATION_AUTO,
    CARACAL_FACTORIZATION_LU,
    CARACAL_FACTORIZATION_LDL,
    CARACAL_FACTORIZATION_CHOLESKY
};
/* How far a blocking solve may go to reach the tolerance. Each value allows those before it:
 * iterative refinement; GMRES; choosing pivots anew; matching anew, and factoring in double
 * precision. HOST and the default mean REPLAN. The result "ladder_steps" names the steps that ran.
 * The steps "replan" and "double" move the solver's memory, which invalidates CUDA graphs of
 * earlier calls. To rule them out in a solver that makes asynchronous calls, choose a value below
 * REPLAN. */
enum {
    CARACAL_LADDER_AUTO,
    CARACAL_LADDER_REFINE,
    CARACAL_LADDER_GMRES,
    CARACAL_LADDER_REPIVOT,
    CARACAL_LADDER_REPLAN,
    CARACAL_LADDER_HOST
};

/* Host memory hooks. Give both or neither. A solver's threads may call them at the same time. */
typedef struct caracal_allocator {
    void *(*allocate)(void *context, size_t bytes); /* aligned as malloc's; NULL on failure */
    void (*release)(void *context, void *memory);
    void *context;
} caracal_allocator;

/* Device memory hooks, for memory pools. Give both or neither. Memory is first used on `stream`,
 * and is released only once the solver's work on it has ended. */
typedef struct caracal_device_allocator {
    void *(*allocate)(void *context, size_t bytes, void *stream); /* aligned to 256 bytes */
    void (*release)(void *context, void *memory, size_t bytes, void *stream);
    void *context;
} caracal_device_allocator;

/* Callbacks that watch a solver; either may be NULL. They run on the thread that made the call, and
 * must not use that solver. */
typedef struct caracal_monitor {
    /* A line without its newline, for each phase, each step of the ladder and each failure. */
    void (*log)(void *context, const char *line);
    /* Tells that a stage such as "ordering" has begun, or has come to a fraction from 0 to 1.
     * Anything but 0 ends the call with CARACAL_CANCELLED, and the solver stays usable. */
    int (*progress)(void *context, const char *stage, double fraction);
    void *context;
} caracal_monitor;

enum { CARACAL_MOST_DEVICES = 16 }; /* in one process */

typedef struct caracal_options {
    int32_t backend;      /* "backend": auto, cpu, gpu */
    int32_t ordering;     /* "ordering": auto, amd, colamd, nd, natural */
    int32_t matching;     /* "matching": auto, on, off; moves large entries to the diagonal */
    int32_t threads;      /* "threads": on the host; 0 means OpenMP's default */
    int32_t check;        /* "check": auto (on), on, off; measures and refines every solution */
    int32_t asynchronous; /* "asynchronous": auto (off), on, off; see caracal_wait */
    int32_t memory;       /* "memory": auto, host, device; for arrays whose view does not say */
    int32_t ladder;       /* "ladder": auto, refine, gmres, repivot, replan, host */
    double tolerance;     /* "tolerance": the backward error to reach; 0: 1e-14, or 5e-6 in float */
    void *stream;         /* a cudaStream_t that orders all GPU work; NULL: the default stream */
    const char *trace; /* "trace": a file for each factorization's timeline, which Perfetto opens */
    caracal_allocator allocator;
    caracal_device_allocator device_allocator;
    int64_t memory_limit; /* "memory_limit": bytes a device, such as 4GiB; 0: all that are free */
    int32_t device_count; /* "devices": a list such as 0,1; none: the thread's current device */
    int32_t devices[CARACAL_MOST_DEVICES];
    int32_t precision;  /* "precision": double, mixed */
    void *communicator; /* an ncclComm_t, for one process a GPU; all ranks make the same calls */
    double timeout;     /* "timeout": seconds to wait for another rank; 0: an hour */
    caracal_monitor monitor;
    int32_t factorization; /* "factorization": auto, lu, ldl, cholesky */
    int32_t reserved_word;
    int64_t reserved[31];
} caracal_options;

CARACAL_API caracal_options caracal_defaults(void);

/* ---- Solving ---- */

/* Solves A x = b for a matrix of doubles, in one call. x may be b. */
CARACAL_API caracal_status caracal_spsolve(const caracal_matrix *A, const double *b, double *x);

typedef struct caracal_solver caracal_solver;

/* NULL options are the defaults. Returns NULL only when out of memory, and a NULL solver makes
 * every call fail with CARACAL_OUT_OF_MEMORY. Bad options are reported by caracal_analyze. */
CARACAL_API caracal_solver *caracal_create(const caracal_options *options);
/* A solver that shares the analysis of `s` without copying it, and has no factors yet. NULL options
 * are those of `s`, less its trace. The two are independent from then on: they may run on separate
 * threads, and be destroyed in any order. Several threads may clone `s` at once, while it takes no
 * other call. Its allocator must outlive its clones. Returns NULL only when out of memory. */
CARACAL_API caracal_solver *caracal_clone(const caracal_solver *s, const caracal_options *options);
/* Waits for the solver's pending work, and frees it. */
CARACAL_API void caracal_destroy(caracal_solver *s);

/* Sets an option by the name quoted above. Backend, ordering, matching, factorization, threads,
 * memory_limit, devices and timeout apply from the next caracal_analyze, precision from the next
 * caracal_factor, and the others at once. */
CARACAL_API caracal_status caracal_set(caracal_solver *s, const char *name, const char *value);
/* The name of each option in turn, then NULL. */
CARACAL_API const char *caracal_option_name(int index);

/* Copies the pattern and plans its factorization. Without values, the steps that need them wait
 * for the first caracal_factor. */
CARACAL_API caracal_status caracal_analyze(caracal_solver *s, const caracal_matrix *A);
/* The same, with your order of elimination in place of the option "ordering". order[k] is the
 * column to eliminate k-th, like `perm` of METIS_NodeND and not `iperm`. It has A's index_type and
 * base, is on the host, and is copied. Each column pivots on the row of its own number, unless the
 * matching gives it another. Columns may change places where that leaves the fill as it is. */
CARACAL_API caracal_status caracal_analyze_in_order(caracal_solver *s, const caracal_matrix *A,
                                                    const void *order);

/* Copies the values, which follow the order of A's entries, and factors them. After a failure the
 * analysis survives, and solving fails until a factorization succeeds. */
CARACAL_API caracal_status caracal_factor(caracal_solver *s, const double *values);
/* The same for any value type: one packed column, with a row for each of A's entries. */
CARACAL_API caracal_status caracal_factor_view(caracal_solver *s, const caracal_dense *values);

enum { CARACAL_PLAIN, CARACAL_TRANSPOSE, CARACAL_CONJUGATE_TRANSPOSE };

/* Solves A x = b, measures the backward error and refines x to the tolerance. x may be b. */
CARACAL_API caracal_status caracal_solve(caracal_solver *s, const double *b, double *x);
/* Solves op(A) X = B, where op is CARACAL_PLAIN, ... B and X have the type of the values that were
 * factored. So they stay double in mixed precision, where the factors are single. */
CARACAL_API caracal_status caracal_solve_view(caracal_solver *s, int op, const caracal_dense *B,
                                              const caracal_dense *X);

/* In asynchronous mode, factor and solve only enqueue work on the stream, and borrow their arrays
 * until it has run. This waits for that work and returns its first failure since the last wait.
 * The first call of a kind (a value type, host arrays, many right-hand sides, a transpose) may
 * still block and allocate; later ones can be captured in a CUDA graph. Calls also block with the
 * option "trace", and on host arrays that are not pinned. */
CARACAL_API caracal_status caracal_wait(caracal_solver *s);

/* ---- What the factors tell. These calls block, and write to host memory. ---- */

/* Estimates the condition number of A in the 1-norm by a few solves. The estimate is a lower bound,
 * and is seldom below a third of the truth. */
CARACAL_API caracal_status caracal_condition(caracal_solver *s, double *condition);
/* The most by which a column's largest entry grew from the scaled A to U, in the factors that
 * solves use. Its reciprocal is KLU's `rgrowth`. */
CARACAL_API caracal_status caracal_pivot_growth(caracal_solver *s, double *growth);
/* det(A) = (sign[0] + i sign[1]) exp(*log_abs). For a real matrix, sign is (1, 0) or (-1, 0). */
CARACAL_API caracal_status caracal_determinant(caracal_solver *s, double sign[2], double *log_abs);

/* Entry (i, j) of L U is row_scale[r] A(r, c) col_scale[c], for r = row_order[i], c = col_order[j].
 * L and U are CSC with sorted rows and no stored zeros, and have int64_t offsets, int32_t indices
 * and the type of A's values. L's diagonal of ones is stored. All indices have A's base. */
typedef struct caracal_factors {
    caracal_matrix L;
    caracal_matrix U;
    int32_t *row_order;
    int32_t *col_order;
    double *row_scale; /* powers of two */
    double *col_scale;
    caracal_allocator allocator; /* the solver's, which all of these arrays came from */
    int64_t reserved[8];
} caracal_factors;

/* Copies the factors out. They outlive the solver; free them after any status. */
CARACAL_API caracal_status caracal_export_factors(caracal_solver *s, caracal_factors *factors);
CARACAL_API void caracal_free_factors(caracal_factors *factors);

/* ---- Results ---- */

/* The outcome of the last call in words. It lasts until the next call. */
CARACAL_API const char *caracal_message(const caracal_solver *s);

/* Results by name. A number reads through either of the first two. An unknown name, or one of the
 * wrong kind, gives -1, NaN or NULL.
 *
 *   Text      "status"; what was used: "backend", "device", "ordering", "matching", "precision",
 *             "factorization"; "ladder_steps", those that ran for the present values
 *   Analysis  "rows", "cols", "nnz"; "lu_entries" and "lu_flops", without padding, and of L alone
 *             in a symmetric factorization; "fronts", "largest_front", "launches";
 *             "ata_cholesky_entries", under COLAMD; "blocks" of the block triangular form, or 1
 *             where it is not used
 *   Accuracy  "backward_error", the worst normwise one of the last solve; "refinement_steps";
 *             "replaced_pivots"; "delayed_pivots", times that threshold pivoting put one off;
 *             "failed_index", the row or column that the message names, or -1
 *   Inertia   "negative_eigenvalues", "positive_eigenvalues", "zero_eigenvalues"; -1 where unknown.
 *             The first that is read after a factorization proves them, which takes a few solves,
 *             or a few factorizations if A is singular. "negative_pivots" costs nothing and proves
 *             nothing; it is -1 unless the factors are symmetric, with no pivot tiny or shifted
 *   Time      "analyze_ms", "factor_ms", "solve_ms"
 *   Memory    "peak_device_bytes" and "predicted_device_bytes", on the fullest device;
 *             "pinned_host_bytes"; "least_memory_limit", after a limit was too small
 *   Cache     "cache_hits", "cache_misses", "cache_bytes_moved", in one factorization
 *   Devices   "devices"; "bytes_sent" in one factorization; "flop_imbalance", busiest over mean */
CARACAL_API int64_t caracal_get_int(const caracal_solver *s, const char *name);
CARACAL_API double caracal_get_real(const caracal_solver *s, const char *name);
CARACAL_API const char *caracal_get_text(const caracal_solver *s, const char *name);

enum { CARACAL_RESULT_INT, CARACAL_RESULT_REAL, CARACAL_RESULT_TEXT };

/* The name of each result in turn, then NULL. Stores its kind, unless `kind` is NULL. */
CARACAL_API const char *caracal_result_name(int index, int *kind);

#include "api/batch.h"
#include "api/dense.h"
#include "api/schur.h"
#include "api/spmv.h"

#ifdef __cplusplus
}
#endif

#endif /* CARACAL_H */
