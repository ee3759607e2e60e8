/* NVIDIA's cuDSS 1.0 behind the benchmark's table of functions. */
#include "contenders.h"

#ifdef HAVE_CUDSS

#include <cudss.h>
#include <stdlib.h>

#include "device.h"

#define TRY(call) succeeded(call, #call, why)

typedef struct settings {
    const char *name;
    cudssMatchingAlg_t matching;
    int refinement_steps;
    cudssMatrixType_t type;
} settings;

#define LU CUDSS_MTYPE_GENERAL
#define LDL CUDSS_MTYPE_SYMMETRIC

static const settings known_settings[] = {
    [PEER_NO_MATCHING] = {"no-matching", CUDSS_MATCHING_ALG_NONE, 0, LU},
    [PEER_MATCHING] = {"matching", CUDSS_MATCHING_ALG_MAX_DIAG_PRODUCT, 0, LU},
    [PEER_REFINED] = {"matching+refinement", CUDSS_MATCHING_ALG_MAX_DIAG_PRODUCT, 2, LU},
    [PEER_REFINED_NO_MATCHING] = {"refinement", CUDSS_MATCHING_ALG_NONE, 2, LU},
    [PEER_LDL_NO_MATCHING] = {"ldl", CUDSS_MATCHING_ALG_NONE, 0, LDL},
    [PEER_LDL_REFINED_NO_MATCHING] = {"ldl+refinement", CUDSS_MATCHING_ALG_NONE, 2, LDL},
    [PEER_LDL] = {"ldl+matching", CUDSS_MATCHING_ALG_AUTO, 0, LDL},
    [PEER_LDL_REFINED] = {"ldl+matching+refinement", CUDSS_MATCHING_ALG_AUTO, 2, LDL},
    [PEER_CHOLESKY] = {"cholesky", CUDSS_MATCHING_ALG_NONE, 0, CUDSS_MTYPE_SPD},
};

typedef struct dense_pair {
    cudssMatrix_t b;
    cudssMatrix_t x;
} dense_pair;

typedef struct session {
    const settings *settings;
    cudssHandle_t handle;
    cudssConfig_t config;
    cudssData_t data;
    workload triangle; /* what a symmetric mode is given of the matrix */
    int64_t triangle_bytes;
    cudssMatrix_t a;
    dense_pair single;
    dense_pair many;
} session;

/* Handles last, as in an application, so that no row pays for their time or memory. Real and
 * complex problems have one each, because some releases cannot change a handle's value type. */
static cudssHandle_t real_handle;
static cudssHandle_t complex_handle;
static char version[32];
static int64_t memory_limit;

static bool succeeded(cudssStatus_t status, const char *call, failure *why) {
    return status == CUDSS_STATUS_SUCCESS || failure_set(why, "status %d from %s", status, call);
}

static bool read_version(failure *why) {
    int major = 0;
    int minor = 0;
    int patch = 0;
    bool ok = TRY(cudssGetProperty(MAJOR_VERSION, &major)) &&
              TRY(cudssGetProperty(MINOR_VERSION, &minor)) &&
              TRY(cudssGetProperty(PATCH_LEVEL, &patch));
    snprintf(version, sizeof version, "%d.%d.%d", major, minor, patch);
    return ok;
}

/* Without its threading layer cuDSS orders on one core, which would be no fair comparison. The
 * layer lies beside the library, where the loader finds it by name. */
static bool create_handle(cudssHandle_t *handle, failure *why) {
    const char *layer = getenv("CUDSS_THREADING_LIB");
    return TRY(cudssCreate(handle)) &&
           TRY(cudssSetThreadingLayer(*handle, layer ? layer : "libcudss_mtlayer_gomp.so.1"));
}

static void destroy_handle(cudssHandle_t *handle) {
    if (*handle) {
        cudssDestroy(*handle);
        *handle = NULL;
    }
}

bool peer_start(failure *why) {
    if (!device_is_gpu()) {
        return failure_set(why, "there is no GPU");
    }
    return read_version(why) && create_handle(&real_handle, why) &&
           create_handle(&complex_handle, why);
}

void peer_stop(void) {
    destroy_handle(&real_handle);
    destroy_handle(&complex_handle);
}

void peer_limit_memory(int64_t bytes) {
    memory_limit = bytes;
}

static cudaDataType_t value_type(const workload *w) {
    return w->a.is_complex ? CUDA_C_64F : CUDA_R_64F;
}

static bool configure_hybrid_memory(session *s, failure *why) {
    int is_on = 1;
    return TRY(cudssConfigSet(s->config, CUDSS_CONFIG_HYBRID_MEMORY_MODE, &is_on, sizeof is_on)) &&
           TRY(cudssConfigSet(s->config, CUDSS_CONFIG_HYBRID_DEVICE_MEMORY_LIMIT, &memory_limit,
                              sizeof memory_limit));
}

static bool configure(session *s, int members, failure *why) {
    cudssMatchingAlg_t matching = s->settings->matching;
    int steps = s->settings->refinement_steps;
    return TRY(cudssConfigCreate(&s->config)) &&
           TRY(cudssConfigSet(s->config, CUDSS_CONFIG_MATCHING_ALG, &matching, sizeof matching)) &&
           TRY(cudssConfigSet(s->config, CUDSS_CONFIG_IR_N_STEPS, &steps, sizeof steps)) &&
           (members == 0 ||
            TRY(cudssConfigSet(s->config, CUDSS_CONFIG_UBATCH_SIZE, &members, sizeof members))) &&
           (memory_limit == 0 || configure_hybrid_memory(s, why));
}

static bool load_lower_triangle(const matrix *a, workload *triangle, failure *why) {
    triplets entries = {.is_complex = a->is_complex};
    for (int i = 0; i < a->rows; i++) {
        for (int p = a->row_start[i]; p < a->row_start[i + 1] && a->col[p] <= i; p++) {
            const double *value = a->values + p * matrix_width(a);
            triplets_add_complex(&entries, i, a->col[p], value[0], a->is_complex ? value[1] : 0);
        }
    }
    matrix lower;
    return triplets_to_matrix(&entries, a->rows, a->cols, &lower, why) &&
           workload_adopt(&lower, triangle, why);
}

static bool take_values(void *opaque, const workload *w, failure *why) {
    session *s = opaque;
    workload lower = {0};
    bool ok = s->settings->type == LU || (load_lower_triangle(&w->a, &lower, why) &&
                                          workload_set_values(&s->triangle, lower.a.values, why));
    workload_free(&lower);
    return ok;
}

static bool wrap_matrix(session *s, const workload *w, failure *why) {
    cudssMatrixType_t type = s->settings->type;
    cudssMatrixViewType_t view = CUDSS_MVIEW_FULL;
    if (type != LU) {
        int64_t bytes_before = device_bytes_in_use();
        if (!load_lower_triangle(&w->a, &s->triangle, why)) {
            return false;
        }
        s->triangle_bytes = device_bytes_in_use() - bytes_before;
        s->triangle.members = w->members;
        w = &s->triangle;
        view = CUDSS_MVIEW_LOWER;
    }
    int n = workload_member_rows(w);
    return TRY(cudssMatrixCreateCsr(&s->a, n, n, workload_member_entries(w), w->d_row_start, NULL,
                                    w->d_col, w->d_values, CUDA_R_32I, CUDA_R_32I, value_type(w),
                                    type, view, CUDSS_BASE_ZERO));
}

static bool wrap_columns(const workload *w, int columns, dense_pair *pair, failure *why) {
    int n = workload_member_rows(w);
    cudaDataType_t type = value_type(w);
    cudssLayout_t layout = CUDSS_LAYOUT_COL_MAJOR;
    return TRY(cudssMatrixCreateDn(&pair->b, n, columns, n, w->d_b, type, layout)) &&
           TRY(cudssMatrixCreateDn(&pair->x, n, columns, n, w->d_x, type, layout));
}

static void close_session(void *opaque) {
    session *s = opaque;
    cudssMatrix_t matrices[] = {s->a, s->single.b, s->single.x, s->many.b, s->many.x};
    if (s->data) {
        cudssDataDestroy(s->handle, s->data);
    }
    if (s->config) {
        cudssConfigDestroy(s->config);
    }
    for (size_t i = 0; i < sizeof matrices / sizeof(cudssMatrix_t); i++) {
        if (matrices[i]) {
            cudssMatrixDestroy(matrices[i]);
        }
    }
    workload_free(&s->triangle);
    free(s);
}

static void *open_session(const void *chosen, const workload *w, failure *why) {
    session *s = calloc(1, sizeof *s);
    if (!s) {
        failure_set(why, "out of memory");
        return NULL;
    }
    s->settings = chosen;
    s->handle = w->a.is_complex ? complex_handle : real_handle;
    if (configure(s, w->members, why) && TRY(cudssDataCreate(s->handle, &s->data)) &&
        wrap_matrix(s, w, why) && wrap_columns(w, 1, &s->single, why) &&
        wrap_columns(w, MANY_COLUMNS, &s->many, why)) {
        return s;
    }
    close_session(s);
    return NULL;
}

static bool run_phase(void *opaque, phase p, failure *why) {
    static const cudssPhase_t phases[PHASE_COUNT] = {
        [PHASE_ANALYZE] = CUDSS_PHASE_ANALYSIS,         [PHASE_FACTOR] = CUDSS_PHASE_FACTORIZATION,
        [PHASE_REFACTOR] = CUDSS_PHASE_REFACTORIZATION, [PHASE_SOLVE] = CUDSS_PHASE_SOLVE,
        [PHASE_SOLVE_MANY] = CUDSS_PHASE_SOLVE,
    };
    const session *s = opaque;
    const dense_pair *pair = p == PHASE_SOLVE_MANY ? &s->many : &s->single;
    cudssStatus_t status =
        cudssExecute(s->handle, phases[p], s->config, s->data, s->a, pair->x, pair->b);
    return status == CUDSS_STATUS_SUCCESS ||
           failure_set(why, "status %d from cudssExecute in its phase %d", status, phases[p]);
}

static void describe(void *opaque, solver_facts *facts) {
    const session *s = opaque;
    facts->input_bytes = s->triangle_bytes;
    size_t written = 0;
    cudssDataGet(s->handle, s->data, CUDSS_DATA_LU_NNZ, &facts->lu_entries,
                 sizeof facts->lu_entries, &written);
    facts->refinement_steps = s->settings->refinement_steps;
}

contender contender_cudss(peer_setting setting, double tolerance) {
    return (contender){.name = "cudss",
                       .version = version,
                       .setting = known_settings[setting].name,
                       .settings = &known_settings[setting],
                       .tolerance = tolerance,
                       .open = open_session,
                       .take_values = take_values,
                       .run = run_phase,
                       .describe = describe,
                       .close = close_session};
}

#else

bool peer_start(failure *why) {
    return failure_set(why, "this program was built without it; install the pip package "
                            "nvidia-cudss-cu13, or set CUDSS_DIR");
}

void peer_stop(void) {
}

void peer_limit_memory(int64_t bytes) {
    (void)bytes;
}

contender contender_cudss(peer_setting setting, double tolerance) {
    (void)setting;
    return (contender){.name = "cudss", .tolerance = tolerance};
}

#endif
