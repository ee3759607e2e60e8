/* Caracal as Ipopt's linear solver: linear_solver=ma97, hsllib=libcaracal_ipopt.so.
 *
 * This is not HSL's code, and holds none of it. It only answers the seven calls that Ipopt 3.14
 * makes to a library of that name, in the ways that Ipopt makes them. See docs/ipopt.md. */
#include "caracal.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The next two layouts are fixed by Ipopt's binary. Fields that are not used here have no names of
 * their own. */
typedef struct request {
    int base;
    int unused_a[2];
    double unused_b;
    int ordering;
    int print_level;
    int unused_c;
    double unused_d;
    double pivot_threshold;
    int unused_e[3];
    long unused_f;
    int unused_g;
    long unused_h;
    int unused_i;
    double unused_j;
    int spare_ints[5];
    double spare_reals[10];
} request;

typedef struct reply {
    int flag;
    int unused_a[3];
    int rank;
    int unused_b[3];
    int largest_front;
    int delays;
    long factor_entries;
    long flops;
    int negative_eigenvalues;
    int fronts;
    int unused_c;
    int ordering;
    int unused_d;
    int spare_ints[5];
    double spare_reals[10];
} reply;

/* Ipopt recovers from FLAG_SINGULAR, and gives up at any other negative flag. */
enum { FLAG_OK = 0, FLAG_FAILED = -1, FLAG_SINGULAR = -7 };
enum { ORDER_AMD = 1, ORDER_ND = 3, ORDER_AUTO = 5, ORDER_MATCHED_AMD = 7, ORDER_MATCHED_ND = 8 };

/* Ipopt's default for ma97_u. It raises that when its own refinement fails. */
#define USUAL_THRESHOLD 1e-8

/* Ipopt holds two pointers, one for the analysis and one for the factors, and both lead here.
 * The first may be uninitialized when an analysis starts, so an older system cannot always be
 * freed through it. The second takes ownership at the first factorization, and frees its
 * predecessor. */
typedef struct linear_system {
    caracal_solver *solver;
    int n;
    int is_owned_by_factors;
    int has_factors;
    double threshold; /* of the last factorization; 0 before the first */
} linear_system;

static void free_system(linear_system *system) {
    if (system) {
        caracal_destroy(system->solver);
        free(system);
    }
}

static void print_line(void *context, const char *line) {
    (void)context;
    printf("caracal: %s\n", line);
}

/* Ipopt shows no reason for a fatal flag, so the reason is printed here. */
static int fail(const char *reason) {
    fprintf(stderr, "caracal: %s\n", reason);
    return FLAG_FAILED;
}

/* ---- Options ---- */

/* `text` holds words of the form name=value, and is cut up in place. */
static int set_options(caracal_solver *solver, char *text) {
    const char *blanks = " \t\n";
    char *name = text + strspn(text, blanks);
    while (*name) {
        char *end = name + strcspn(name, blanks);
        char *next = end + strspn(end, blanks);
        *end = '\0';
        char *equals = strchr(name, '=');
        if (!equals) {
            return fail("CARACAL_IPOPT_OPTIONS takes name=value, with spaces between options");
        }
        *equals = '\0';
        if (caracal_set(solver, name, equals + 1) != CARACAL_OK) {
            return fail(caracal_message(solver));
        }
        name = next;
    }
    return FLAG_OK;
}

static int set_users_options(caracal_solver *solver) {
    const char *given = getenv("CARACAL_IPOPT_OPTIONS");
    if (!given) {
        return FLAG_OK;
    }
    size_t bytes = strlen(given) + 1;
    char *text = (char *)malloc(bytes);
    if (!text) {
        return fail("out of memory");
    }
    memcpy(text, given, bytes);
    int flag = set_options(solver, text);
    free(text);
    return flag;
}

static caracal_options options_for(const request *control) {
    caracal_options options = caracal_defaults();
    options.factorization = CARACAL_FACTORIZATION_LDL;
    options.memory = CARACAL_MEMORY_HOST;
    options.check = CARACAL_OFF; /* Ipopt measures and refines each solution itself */
    if (control->ordering == ORDER_AMD || control->ordering == ORDER_MATCHED_AMD) {
        options.ordering = CARACAL_ORDERING_AMD;
    } else if (control->ordering == ORDER_ND || control->ordering == ORDER_MATCHED_ND) {
        options.ordering = CARACAL_ORDERING_ND;
    }
    if (control->print_level > 0) {
        options.monitor.log = print_line;
    }
    return options;
}

/* ---- Replies ---- */

static long count_of(const caracal_solver *solver, const char *name) {
    double count = caracal_get_real(solver, name);
    return count < (double)LONG_MAX ? (long)count : LONG_MAX;
}

/* The delays stay 0: Ipopt would answer them with scalings that Caracal has no use for. */
static void describe(const linear_system *system, reply *info) {
    const char *ordering = caracal_get_text(system->solver, "ordering");
    info->ordering = strcmp(ordering, "nd") == 0 ? ORDER_ND : ORDER_AMD;
    info->rank = system->n;
    info->largest_front = (int)count_of(system->solver, "largest_front");
    info->fronts = (int)count_of(system->solver, "fronts");
    info->factor_entries = count_of(system->solver, "lu_entries");
    info->flops = count_of(system->solver, "lu_flops");
}

/* Ipopt needs a regular matrix with a known inertia. It perturbs any that is called singular. */
static int report_inertia(const linear_system *system, int is_careful, reply *info) {
    int64_t negative = is_careful ? -1 : caracal_get_int(system->solver, "negative_pivots");
    if (negative >= 0) {
        info->negative_eigenvalues = (int)negative;
        return FLAG_OK;
    }
    int64_t zeros = caracal_get_int(system->solver, "zero_eigenvalues");
    if (zeros != 0) {
        info->rank = system->n - (zeros > 0 ? (int)zeros : 1);
        return FLAG_SINGULAR;
    }
    info->negative_eigenvalues = (int)caracal_get_int(system->solver, "negative_eigenvalues");
    return FLAG_OK;
}

/* Right after raising its threshold, Ipopt factors the same matrix again. If its refinement was the
 * reason, it cannot take "singular" there, and would give up the step. But too few negative
 * eigenvalues, or else a second failure of refinement, make it perturb the matrix just the same. */
static void soften_singular(reply *info) {
    if (info->flag == FLAG_SINGULAR) {
        info->flag = FLAG_OK;
        info->negative_eigenvalues = -1;
    }
}

/* ---- The seven calls ---- */

void ma97_default_control_d(request *control) {
    memset(control, 0, sizeof *control);
    control->ordering = ORDER_AUTO;
}

void ma97_free_akeep_d(void **analysis) {
    linear_system *system = (linear_system *)*analysis;
    if (system && !system->is_owned_by_factors) {
        free_system(system);
    }
    *analysis = NULL;
}

/* The matrix is its lower triangle by columns. `values` may be NULL. */
void ma97_analyse_d(int check, int n, const int *start, const int *row, const double *values,
                    void **analysis, const request *control, reply *info, const int *order) {
    (void)check;
    (void)order;
    memset(info, 0, sizeof *info);
    /* Under ma97_order=best, Ipopt asks for these two with pointers that it has not initialized. */
    if (control->ordering != ORDER_AMD && control->ordering != ORDER_ND) {
        ma97_free_akeep_d(analysis);
    }
    linear_system *system = (linear_system *)calloc(1, sizeof *system);
    *analysis = system;
    if (!system) {
        info->flag = fail("out of memory");
        return;
    }
    caracal_options options = options_for(control);
    system->solver = caracal_create(&options);
    system->n = n;
    info->flag = set_users_options(system->solver);
    if (info->flag != FLAG_OK) {
        return;
    }
    caracal_matrix A = caracal_csc(n, start, row, values);
    A.base = control->base ? 1 : 0;
    A.symmetry = CARACAL_SYMMETRIC;
    A.triangle = CARACAL_LOWER;
    if (caracal_analyze(system->solver, &A) != CARACAL_OK) {
        info->flag = fail(caracal_message(system->solver));
        return;
    }
    if (strcmp(caracal_get_text(system->solver, "factorization"), "lu") == 0) {
        info->flag = fail("CARACAL_IPOPT_OPTIONS chooses LU, which has no inertia for Ipopt");
        return;
    }
    describe(system, info);
}

void ma97_factor_d(int kind, const int *start, const int *row, const double *values,
                   void **analysis, void **factors, const request *control, reply *info,
                   const double *scale) {
    (void)kind;
    (void)start;
    (void)row;
    (void)scale;
    memset(info, 0, sizeof *info);
    linear_system *system = (linear_system *)*analysis;
    if (!system) {
        info->flag = fail("Ipopt has made no analysis; set ma97_order to auto, amd or metis");
        return;
    }
    if (*factors != system) {
        linear_system *earlier = (linear_system *)*factors;
        system->threshold = earlier ? earlier->threshold : 0;
        free_system(earlier);
        *factors = system;
        system->is_owned_by_factors = 1;
    }
    int is_careful = control->pivot_threshold > USUAL_THRESHOLD;
    if (is_careful) {
        caracal_set(system->solver, "check", "on");
    }
    caracal_status status = caracal_factor(system->solver, values);
    system->has_factors = status >= CARACAL_OK;
    if (system->has_factors) {
        describe(system, info);
        info->flag = report_inertia(system, is_careful, info);
    } else if (status == CARACAL_SINGULAR || status == CARACAL_STRUCTURALLY_SINGULAR ||
               status == CARACAL_NOT_FINITE) {
        info->rank = system->n - 1;
        info->flag = FLAG_SINGULAR;
    } else {
        info->flag = fail(caracal_message(system->solver));
    }
    if (system->threshold > 0 && control->pivot_threshold > system->threshold) {
        soften_singular(info);
    }
    system->threshold = control->pivot_threshold;
}

/* x holds the right-hand sides, `stride` apart, and gets the solutions. */
void ma97_solve_d(int job, int columns, double *x, int stride, void **analysis, void **factors,
                  const request *control, reply *info) {
    (void)analysis;
    (void)control;
    const linear_system *system = (const linear_system *)*factors;
    /* The rest of the reply stays, since Ipopt reads the factorization's inertia after a solve. */
    info->flag = FLAG_OK;
    if (!system || job != 0) {
        info->flag = fail("only whole solves with a factored matrix are supported");
        return;
    }
    caracal_dense X = caracal_columns(CARACAL_DOUBLE, system->n, columns, x);
    X.col_stride = stride;
    caracal_status status = CARACAL_SINGULAR;
    if (system->has_factors) {
        status = caracal_solve_view(system->solver, CARACAL_PLAIN, &X, &X);
    }
    if (status == CARACAL_SINGULAR || status == CARACAL_NOT_FINITE) {
        /* A solve has no flag for this. Ipopt finds the residual of zeros too large, and perturbs
         * the matrix. */
        for (int c = 0; c < columns; c++) {
            memset(x + (size_t)c * (size_t)stride, 0, (size_t)system->n * sizeof *x);
        }
    } else if (status < CARACAL_OK) {
        info->flag = fail(caracal_message(system->solver));
    }
}

void ma97_factor_solve_d(int kind, const int *start, const int *row, const double *values,
                         int columns, double *x, int stride, void **analysis, void **factors,
                         const request *control, reply *info, const double *scale) {
    ma97_factor_d(kind, start, row, values, analysis, factors, control, info, scale);
    if (info->flag == FLAG_OK) {
        ma97_solve_d(0, columns, x, stride, analysis, factors, control, info);
    }
}

void ma97_finalise_d(void **analysis, void **factors) {
    ma97_free_akeep_d(analysis);
    free_system((linear_system *)*factors);
    *factors = NULL;
}
