/* Small systems that between them reach every kernel and branch of both executors. They are quick
 * enough for compute-sanitizer's racecheck. Each must be solved without refinement, which could
 * hide a wrong kernel, and each asserts from its plan that it reaches what it is meant to.
 *
 *     test_kernels [WORD...]    runs the rows whose names hold every word, such as "gpu" */
#include "check.h"
#include "systems.h"
#include "targets.h"

/* ---- What a case reaches ---- */

enum {
    EVERY_CLASS = 1 << 0,
    MIXED_CLASSES = 1 << 1,
    GEMM = 1 << 2,
    EVERY_START = 1 << 3,
    GAP = 1 << 4,
    SEVERAL_BANDS = 1 << 5,
    COARSE_BLOCKS = 1 << 6,
    SMALL_COLLECTOR = 1 << 7,
    TILED_COLLECTOR = 1 << 8,
    MANY_CHILDREN = 1 << 9,
    LONG_LINES = 1 << 10,
    DUPLICATES = 1 << 11,
    SMALL_EXCHANGE = 1 << 12,
    TILED_EXCHANGE = 1 << 13,
    SMALL_ABOVE_TILED = 1 << 14
};

static const char *const feature_names[] = {"a launch of every small class",
                                            "several classes in one launch",
                                            "a GEMM",
                                            "every start of an update task",
                                            "a gap",
                                            "several bands of tiles",
                                            "several coarse blocks",
                                            "a small collector",
                                            "a tiled collector",
                                            "over 32 children",
                                            "long rows and columns",
                                            "duplicates",
                                            "a row exchange in a small front",
                                            "a row exchange in a tiled front",
                                            "a small front above a tiled one"};

/* ---- The cases ---- */

/* Fronts that the natural ordering gives, but for merges. A list starts with the root, and ends
 * with zeros. Copies hang from the last copy of the shape that `parent` numbers. */
typedef struct shape {
    int pivots;
    int updates;
    int parent;
    int copies;
} shape;

/* Both ends of each class, and enough fronts that a class gets a launch to itself. */
static const shape small_fronts[] = {{141, 0, 0, 1}, {32, 96, 0, 2}, {9, 88, 0, 3},  {31, 65, 0, 3},
                                     {2, 63, 0, 6},  {32, 32, 0, 3}, {5, 44, 0, 14}, {17, 31, 1, 3},
                                     {3, 30, 1, 14}, {23, 9, 2, 3},  {4, 13, 2, 14}, {8, 8, 7, 3},
                                     {1, 1, 7, 2},   {0, 0, 0, 0}};
static const shape tiled_fronts[] = {{259, 0, 0, 1}, {131, 70, 0, 1}, {33, 129, 0, 1},
                                     {7, 150, 0, 1}, {64, 64, 1, 1},  {20, 21, 1, 2},
                                     {45, 3, 5, 1},  {0, 0, 0, 0}};
static const shape large_front[] = {{1061, 0, 0, 1}, {37, 90, 0, 1}, {0, 0, 0, 0}};
static const shape many_children[] = {{150, 0, 0, 1}, {11, 66, 0, 35}, {0, 0, 0, 0}};
static const shape many_leaves[] = {{40, 0, 0, 1}, {1, 2, 0, 900}, {0, 0, 0, 0}};
static const shape two_levels[] = {{75, 0, 0, 1}, {12, 20, 0, 3}, {5, 6, 1, 2}, {0, 0, 0, 0}};
static const shape lone_pivots[] = {{100, 0, 0, 1}, {1, 6, 0, 24}, {0, 0, 0, 0}};
static const shape lone_pivots_of_two_sizes[] = {
    {200, 0, 0, 1}, {1, 6, 0, 3}, {1, 17, 0, 3}, {0, 0, 0, 0}};
static const shape one_entry[] = {{1, 0, 0, 1}, {0, 0, 0, 0}};

typedef enum pivoting {
    ON_DIAGONAL,
    EXCHANGED, /* the large entries are elsewhere in their diagonal blocks */
    UNSTABLE,  /* lone pivots are weak, so that it takes refinement */
    DELAYED    /* lone pivots are zero; this only factors */
} pivoting;

typedef struct kernel_case {
    const char *name;
    const shape *shapes;
    target_hook target;
    int features;
    pivoting pivots;
    int symmetry; /* if not general, the lower triangle is given */
    bool is_double_only;
} kernel_case;

static const kernel_case cases[] = {
    {"one entry", one_entry, .target = crl_target_of},
    {"small fronts, tiny target", small_fronts, tiny_target,
     .features = EVERY_CLASS | COARSE_BLOCKS},
    {"small fronts with exchanges", small_fronts, h100_target, MIXED_CLASSES | SMALL_EXCHANGE,
     .pivots = EXCHANGED},
    {"tiled fronts", tiled_fronts, crl_target_of, .features = GAP | SMALL_ABOVE_TILED},
    {"tiled fronts with exchanges, tiny target", tiled_fronts, tiny_target,
     GEMM | EVERY_START | GAP | TILED_EXCHANGE, .pivots = EXCHANGED},
    {"a large front", large_front, crl_target_of, GAP | SEVERAL_BANDS, .is_double_only = true},
    {"many children", many_children, crl_target_of, .features = MANY_CHILDREN},
    {"collectors and long lines", many_leaves, crl_target_of,
     .features = SMALL_COLLECTOR | LONG_LINES},
    {"collectors, cramped target", many_leaves, cramped_target, .features = TILED_COLLECTOR},
    {"a symmetric triangle with duplicates", two_levels, cramped_target, DUPLICATES,
     .symmetry = CARACAL_SYMMETRIC},
    {"a hermitian triangle", two_levels, crl_target_of, .symmetry = CARACAL_HERMITIAN},
    {"refinement", lone_pivots, crl_target_of, .pivots = UNSTABLE},
    {"delayed pivots, cramped target", lone_pivots_of_two_sizes, cramped_target,
     .pivots = DELAYED}};

/* ---- Patterns ---- */

/* In larger fronts only the first pivot has entries throughout. The rest fill in. */
enum { LARGEST_DENSE = 400, MOST_SHAPES = 16 };

/* A front's rows: its pivots, its parent's first pivot, and others of its parent's at random. */
static int *front_rows(uint64_t *seed, const shape *shapes, int index, int first_pivot,
                       const int *parent_rows) {
    const shape *own = &shapes[index];
    int *rows = zeroed(own->pivots + own->updates, sizeof *rows);
    int count = 0;
    for (; count < own->pivots; count++) {
        rows[count] = first_pivot + count;
    }
    int choices = shapes[own->parent].pivots + shapes[own->parent].updates;
    for (int i = 0; count < own->pivots + own->updates; i++) {
        if (i == 0 || random_below(seed, choices - i) < own->pivots + own->updates - count) {
            rows[count++] = parent_rows[i];
        }
    }
    return rows;
}

static void add_front(triplets *t, const shape *own, const int *rows) {
    int order = own->pivots + own->updates;
    for (int j = 0; j < own->pivots; j++) {
        int end = j == 0 || order <= LARGEST_DENSE ? order : CRL_MIN(j + 3, order);
        for (int i = j; i < end; i++) {
            triplets_add(t, rows[i], rows[j], 0);
            triplets_add(t, rows[j], rows[i], 0);
        }
    }
}

/* It has room for complex values. */
static matrix pattern_of(const shape *shapes) {
    uint64_t seed = 1;
    triplets t = {.is_complex = true};
    int *last_copy[MOST_SHAPES] = {NULL};
    int n = 0;
    for (const shape *own = shapes; own->copies > 0; own++) {
        n += own->pivots * own->copies;
    }
    int first_pivot = n;
    for (int i = 0; shapes[i].copies > 0; i++) {
        for (int copy = 0; copy < shapes[i].copies; copy++) {
            first_pivot -= shapes[i].pivots;
            free(last_copy[i]);
            last_copy[i] = front_rows(&seed, shapes, i, first_pivot, last_copy[shapes[i].parent]);
            add_front(&t, &shapes[i], last_copy[i]);
        }
    }
    for (int i = 0; i < MOST_SHAPES; i++) {
        free(last_copy[i]);
    }
    return built_from(&t, n);
}

/* ---- Values ---- */

typedef struct trial {
    const kernel_case *row;
    caracal_solver *s;
    matrix a;
    int *strong_col; /* where each row has its large entry */
    int type;
    /* What the solver is given: */
    int entries;
    int *given_row;
    int *given_col;
    int *given_entry; /* of a */
} trial;

static int row_length(const matrix *a, int row) {
    return a->row_start[row + 1] - a->row_start[row];
}

static bool are_alike(const matrix *a, int row, int other) {
    return row_length(a, row) == row_length(a, other) &&
           memcmp(a->col + a->row_start[row], a->col + a->row_start[other],
                  row_length(a, row) * sizeof *a->col) == 0;
}

/* Shuffles the large entries among rows of one pattern in one diagonal block. */
static void shuffle_strong_entries(trial *t) {
    const crl_tree *tree = &t->s->factors.symbolic->analysis.tree;
    uint64_t seed = 2;
    for (int f = 0; f < tree->count; f++) {
        for (int j = 0; j < crl_tree_pivots(tree, f); j++) {
            int pivot = tree->first_pivot[f] + j;
            int earlier = pivot - random_below(&seed, j % CRL_BLOCK + 1);
            int row = crl_callers_index(&t->s->factors.symbolic->analysis.system, CRL_L, pivot);
            int other = crl_callers_index(&t->s->factors.symbolic->analysis.system, CRL_L, earlier);
            if (are_alike(&t->a, row, other)) {
                t->strong_col[row] = t->strong_col[other];
                t->strong_col[other] = row;
            }
        }
    }
}

static bool is_lone(const trial *t, int pivot) {
    return row_length(&t->a, pivot) < CRL_BLOCK;
}

static double entry_part(const trial *t, int row, int col, int part) {
    int symmetry = t->row->symmetry;
    if (symmetry != CARACAL_GENERAL && row < col) {
        return (part && symmetry == CARACAL_HERMITIAN ? -1 : 1) * entry_part(t, col, row, part);
    }
    if (part && symmetry == CARACAL_HERMITIAN && row == col) {
        return 0;
    }
    uint64_t seed = 2 * ((uint64_t)row * t->a.rows + col) + part;
    uint64_t mixer = crl_random(&seed);
    seed *= mixer; /* so that neighbours are unrelated */
    double value = random_value(&seed);
    if (t->row->pivots == DELAYED && row == col && is_lone(t, row)) {
        return 0;
    }
    if (t->row->pivots == UNSTABLE && is_lone(t, CRL_MIN(row, col))) {
        double weak = crl_is_single(t->type) ? 0x1p-5 : 0x1p-14;
        return row == col ? weak : 32 * value;
    }
    /* Well above the spectral norm of the random entries, which is about the root of the length. */
    bool is_strong = col == t->strong_col[row] && part == 0;
    return is_strong ? 8 + 4 * ceil(sqrt(row_length(&t->a, row))) : value;
}

static void set_values(trial *t) {
    matrix *a = &t->a;
    a->is_complex = type_is_complex(t->type);
    double *value = a->values;
    for (int row = 0; row < a->rows; row++) {
        for (int p = a->row_start[row]; p < a->row_start[row + 1]; p++) {
            for (int part = 0; part <= a->is_complex; part++) {
                *value++ = entry_part(t, row, a->col[p], part);
            }
        }
    }
}

static int copies_given(const trial *t) {
    return t->row->features & DUPLICATES ? 2 : 1;
}

static void list_given_entries(trial *t) {
    const matrix *a = &t->a;
    size_t room = 2 * (size_t)matrix_entries(a);
    t->given_row = zeroed(room, sizeof(int));
    t->given_col = zeroed(room, sizeof(int));
    t->given_entry = zeroed(room, sizeof(int));
    for (int copy = 0; copy < copies_given(t); copy++) {
        for (int row = 0; row < a->rows; row++) {
            for (int p = a->row_start[row]; p < a->row_start[row + 1]; p++) {
                if (t->row->symmetry == CARACAL_GENERAL || a->col[p] <= row) {
                    t->given_row[t->entries] = row;
                    t->given_col[t->entries] = a->col[p];
                    t->given_entry[t->entries++] = p;
                }
            }
        }
    }
}

/* ---- Reading the plan ---- */

static int class_of(const crl_front *front) {
    int size_class = 0;
    while (CRL_SMALL_ORDER(size_class) < front->pivots + front->updates) {
        size_class++;
    }
    return size_class;
}

static int features_of_front(const crl_front *front, bool is_small, const int32_t *pivot_row) {
    int features = 0;
    for (int j = front->first_pivot; j < front->first_pivot + front->pivots; j++) {
        if (pivot_row[j] != j) {
            features |= is_small ? SMALL_EXCHANGE : TILED_EXCHANGE;
        }
    }
    if (front->pivots == 0) {
        features |= is_small ? SMALL_COLLECTOR : TILED_COLLECTOR;
    }
    features |= front->gap > 0 ? GAP : 0;
    features |= front->children > 32 ? MANY_CHILDREN : 0;
    return features;
}

static int features_of_fronts(const trial *t) {
    const crl_plan *plan = &t->s->factors.plan;
    size_t bytes = t->a.rows * sizeof(int32_t);
    int32_t *pivot_row = zeroed(bytes, 1);
    bool *is_small = zeroed(plan->fronts, sizeof *is_small);
    CHECK(crl_memcpy(&t->s->context, pivot_row, t->s->factors.shard.resident.values.pivot_row,
                     bytes) == CARACAL_OK);
    int features = 0;
    for (const crl_launch *launch = plan->launch; launch < plan->launch + plan->launches;
         launch++) {
        for (int i = 0; launch->kind == CRL_LAUNCH_SMALL && i < launch->tasks; i++) {
            int f = plan->sequence[launch->first_task + i];
            is_small[f] = true;
            features |= class_of(&plan->front[f]) < launch->size_class ? MIXED_CLASSES : 0;
        }
    }
    for (int f = 0; f < plan->fronts; f++) {
        int parent = t->s->factors.symbolic->analysis.tree.parent[f];
        features |= features_of_front(&plan->front[f], is_small[f], pivot_row);
        features |= parent >= 0 && is_small[parent] && !is_small[f] ? SMALL_ABOVE_TILED : 0;
    }
    free(pivot_row);
    free(is_small);
    return features;
}

/* A bit for each class that fits the target's shared memory. */
static int possible_classes(const trial *t) {
    crl_target target = t->row->target(&t->s->context.device, t->type);
    int classes = 0;
    for (int size_class = 0; size_class < CRL_SMALL_CLASSES; size_class++) {
        size_t bytes = crl_small_front_bytes(CRL_SMALL_ORDER(size_class), target.value_bytes);
        classes |= (bytes <= target.shared_bytes) << size_class;
    }
    return classes;
}

static int features_of_launches(const trial *t) {
    const crl_plan *plan = &t->s->factors.plan;
    int features = 0;
    int classes = 0;
    int starts = 0;
    for (const crl_launch *launch = plan->launch; launch < plan->launch + plan->launches;
         launch++) {
        features |= launch->kind == CRL_LAUNCH_GEMM ? GEMM : 0;
        classes |= (launch->kind == CRL_LAUNCH_SMALL) << launch->size_class;
        for (int i = 0; launch->kind == CRL_LAUNCH_UPDATE && i < launch->tasks; i++) {
            const crl_update_task *task = &plan->update_task[launch->first_task + i];
            starts |= 1 << task->start;
            features |= task->rows > CRL_TILE_BAND * CRL_TILE ? SEVERAL_BANDS : 0;
        }
    }
    features |= classes == possible_classes(t) ? EVERY_CLASS : 0;
    features |= starts == (2 << CRL_KEEP_PANEL) - 1 ? EVERY_START : 0;
    return features;
}

static const char *type_name(int type) {
    static const char *const names[] = {"double", "float", "complex double", "complex float"};
    return names[type];
}

/* A coarse block's levels lie backward in the sequence, and the next block lies after them. */
static bool has_coarse_blocks(const crl_plan *plan) {
    return plan->level[plan->levels - 1].first > 0;
}

static void check_features(const trial *t) {
    const crl_system *system = &t->s->factors.system;
    int features = features_of_fronts(t) | features_of_launches(t);
    features |= has_coarse_blocks(&t->s->factors.plan) ? COARSE_BLOCKS : 0;
    features |= system->sources.start ? DUPLICATES : 0;
    if (system->lines[CRL_L].long_lines > 0 && system->lines[CRL_U].long_lines > 0) {
        features |= LONG_LINES;
    }
    for (int bit = 0; bit < LENGTH(feature_names); bit++) {
        if (!CHECK(!(t->row->features & ~features & 1 << bit))) {
            printf("  %s: the case lacks %s\n", type_name(t->type), feature_names[bit]);
        }
    }
}

/* ---- Factoring and solving ---- */

static bool factors_in_type(trial *t) {
    set_values(t);
    size_t width = matrix_width(&t->a);
    void *values = zeroed(t->entries, type_bytes(t->type));
    for (size_t i = 0; i < t->entries * width; i++) {
        double whole = t->a.values[t->given_entry[i / width] * width + i % width];
        set_real_at(t->type, values, i, whole / copies_given(t));
    }
    caracal_dense view = caracal_columns(t->type, t->entries, 1, values);
    caracal_status status = caracal_factor_view(t->s, &view);
    free(values);
    long long delayed = caracal_get_int(t->s, "delayed_pivots");
    int zero_pivots = 0;
    for (int row = 0; t->row->pivots == DELAYED && row < t->a.rows; row++) {
        zero_pivots += is_lone(t, row);
    }
    if (!CHECK(status == CARACAL_OK && delayed == zero_pivots)) {
        printf("  %s, factor: %s, %lld delayed pivots: %s\n", type_name(t->type),
               caracal_status_name(status), delayed, caracal_message(t->s));
    }
    return status == CARACAL_OK;
}

/* The largest among the columns, measured without the library. A NaN is the largest of all. */
static double worst_error(const trial *t, int op, const double *b, const void *x, int columns) {
    size_t reals = t->a.rows * matrix_width(&t->a);
    double *column = zeroed(reals, sizeof *column);
    double worst = 0;
    for (int c = 0; c < columns && !isnan(worst); c++) {
        for (size_t i = 0; i < reals; i++) {
            column[i] = real_at(t->type, x, c * reals + i);
        }
        double error = matrix_backward_error(&t->a, op, b + c * reals, column);
        worst = error <= worst ? worst : error;
    }
    free(column);
    return worst;
}

static void check_solve(const trial *t, int op, int columns) {
    static const char *const op_names[] = {"plain", "transposed", "conjugate-transposed"};
    uint64_t seed = 3;
    size_t reals = t->a.rows * matrix_width(&t->a) * columns;
    double *b = random_values(&seed, reals);
    caracal_dense B = caracal_columns(t->type, t->a.rows, columns, converted(t->type, b, reals));
    caracal_dense X = caracal_columns(t->type, t->a.rows, columns, zeroed(reals, sizeof(double)));
    /* A pivot that is weak enough to miss the usual tolerance in float would be replaced. */
    double tolerance = type_tolerance(t->type) / (t->row->pivots == UNSTABLE ? 20 : 1);
    t->s->context.options.tolerance = tolerance;
    caracal_status status = caracal_solve_view(t->s, op, &B, &X);
    double error = worst_error(t, op, b, X.values, columns);
    long long steps = caracal_get_int(t->s, "refinement_steps");
    bool steps_are_right = t->row->pivots == UNSTABLE ? steps > 0 : steps == 0;
    if (!CHECK(status == CARACAL_OK && error <= tolerance && steps_are_right)) {
        printf("  %s, %s, %d columns: %s after %lld steps; error %.1e, reported as %.1e\n",
               type_name(t->type), op_names[op], columns, caracal_status_name(status), steps, error,
               caracal_get_real(t->s, "backward_error"));
    }
    free(b);
    free(B.values);
    free(X.values);
}

static void check_each_type(trial *t) {
    int last_type = t->row->is_double_only ? CARACAL_DOUBLE : CARACAL_COMPLEX_FLOAT;
    for (t->type = CARACAL_DOUBLE; t->type <= last_type; t->type++) {
        if (factors_in_type(t) && t->row->pivots != DELAYED) {
            check_solve(t, CARACAL_PLAIN, 1);
            check_solve(t, CARACAL_TRANSPOSE, 1);
            check_solve(t, CARACAL_PLAIN, CRL_WIDE);
            check_solve(t, CARACAL_CONJUGATE_TRANSPOSE, 5);
            check_solve(t, CARACAL_PLAIN, CRL_FEW);
            check_solve(t, CARACAL_CONJUGATE_TRANSPOSE, 2);
            check_features(t);
        }
    }
}

static void run_case(const kernel_case *row, int backend) {
    caracal_options options = {
        .backend = backend, .ordering = CARACAL_ORDERING_NATURAL, .matching = CARACAL_OFF};
    trial t = {.row = row, .s = caracal_create(&options), .a = pattern_of(row->shapes)};
    t.s->context.setup.hooks.target = row->target;
    t.strong_col = zeroed(t.a.rows, sizeof *t.strong_col);
    for (int i = 0; i < t.a.rows; i++) {
        t.strong_col[i] = i;
    }
    list_given_entries(&t);
    caracal_matrix A = caracal_coo(t.a.rows, t.entries, t.given_row, t.given_col, NULL);
    A.symmetry = row->symmetry;
    if (CHECK(is_status(t.s, caracal_analyze(t.s, &A), CARACAL_OK))) {
        if (row->pivots == EXCHANGED) {
            shuffle_strong_entries(&t);
        }
        check_each_type(&t);
    }
    caracal_destroy(t.s);
    matrix_free(&t.a);
    free(t.strong_col);
    free(t.given_row);
    free(t.given_col);
    free(t.given_entry);
}

static bool holds_every_word(const char *name, char **words) {
    while (*words && strstr(name, *words)) {
        words++;
    }
    return !*words;
}

int main(int argc, char **argv) {
    (void)argc;
    for (int backend = CARACAL_BACKEND_CPU; backend <= CARACAL_BACKEND_GPU; backend++) {
        bool is_gpu = backend == CARACAL_BACKEND_GPU;
        for (int i = 0; i < LENGTH(cases); i++) {
            char name[128];
            snprintf(name, sizeof name, "%s on %s", cases[i].name, is_gpu ? "gpu" : "cpu");
            if (!holds_every_word(name, argv + 1)) {
                continue;
            }
            if (is_gpu && !gpu_is_present()) {
                check_skip("no GPU");
            } else {
                run_case(&cases[i], backend);
            }
            check_finish(name);
        }
    }
    return check_exit_code();
}
