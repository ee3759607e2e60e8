/* Plans are legal, whatever the matrix, ordering and target, and so is every order they allow. */
#include "plans.h"

static const struct {
    const char *name;
    target_hook make;
} targets[] = {{"default", crl_target_of},
               {"tiny", tiny_target},
               {"cramped", cramped_target},
               {"H100", h100_target}};

/* ---- The checker accepts what the planner makes ---- */

static void check_plan_for(caracal_solver *s, const char *name, int target_index, int type) {
    crl_target target = targets[target_index].make(&s->context.device, type);
    target.symmetry = s->factors.plan.symmetry;
    const crl_tree *tree = &s->factors.symbolic->analysis.tree;
    crl_message message = {"", -1};
    crl_plan plan;
    if (CHECK(crl_make_plan(&s->context.mem, tree, &target, &plan) == CARACAL_OK) &&
        !CHECK(crl_check_plan(&s->context.mem, tree, &plan, &message) == CARACAL_OK)) {
        printf("  %s, %s, %s target, type %d: %s\n", name, caracal_get_text(s, "ordering"),
               targets[target_index].name, type, message.text);
    }
    crl_plan_free(&s->context.mem, &plan);
}

static void check_spread_plan_for(caracal_solver *s, const char *name, int target_index,
                                  int devices, double room) {
    spread_plan made;
    if (CHECK(make_spread_plan(s, targets[target_index].make, devices, room, &made)) &&
        !CHECK(check_spread_plan(s, &made) == CARACAL_OK)) {
        printf("  %s, %s, %s target, %d devices, room %g: %s\n", name,
               caracal_get_text(s, "ordering"), targets[target_index].name, devices, room,
               s->context.message.text);
    }
    spread_plan_free(s, &made);
}

/* The value type matters through its size alone, so the targets take the types in turn. So they
 * do with the devices and the room of a spread plan. */
static void check_every_target(const matrix *a, const char *name, int ordering) {
    caracal_solver *s = planned(a, ordering, NULL, 1);
    for (int t = 0; s && t < LENGTH(targets); t++) {
        check_plan_for(s, name, t, (t + ordering + a->rows) % (CARACAL_COMPLEX_FLOAT + 1));
        check_spread_plan_for(s, name, t, 1 + (t + a->rows) % 4, (t + ordering) % 3);
    }
    caracal_destroy(s);
}

/* Frees the matrix. */
static void check_every_ordering(matrix a, const char *name) {
    for (int ordering = CARACAL_ORDERING_AMD; ordering <= CARACAL_ORDERING_NATURAL; ordering++) {
        check_every_target(&a, name, ordering);
    }
    matrix_free(&a);
}

static void generated_problems_get_legal_plans(void) {
    const char *names[] = {"cd2d-2", "cd2d-45",   "cd3d-11",    "fem3d-6",   "cloud-1",
                           "kkt-7",  "circuit-1", "shift2d-45", "shift3d-12"};
    for (int i = 0; i < LENGTH(names); i++) {
        check_every_ordering(generated(names[i]), names[i]);
    }
}

static void random_matrices_get_legal_plans(void) {
    uint64_t seed = 1;
    for (int round = 0; round < 60; round++) {
        char name[32];
        snprintf(name, sizeof name, "round %d", round);
        int n = 1 + random_below(&seed, 10 + 10 * round);
        check_every_ordering(random_matrix(&seed, n, round % 5, DIAGONAL_SHUFFLED, false), name);
    }
}

static void a_large_problem_gets_a_legal_plan(void) {
    matrix a = generated("cd3d-30");
    caracal_solver *s = planned(&a, CARACAL_ORDERING_ND, h100_target, 1);
    CHECK(s && is_status(s, check_plan_of(s), CARACAL_OK));
    caracal_destroy(s);
    matrix_free(&a);
}

static void real_matrices_get_legal_plans(void) {
    const double most_fill = getenv("CARACAL_SLOW_TESTS") ? 1e7 : 3e5;
    table index;
    if (!open_real_matrices(&index)) {
        return;
    }
    int checked = 0;
    while (table_next(&index)) {
        const char *name = table_cell(&index, "name");
        matrix a;
        failure why;
        if (strtod(table_cell(&index, "nnzL_amd"), NULL) <= most_fill &&
            strcmp(table_cell(&index, "structural_rank"), table_cell(&index, "n")) == 0 &&
            CHECK(matrix_file_read(matrices_path("", name, ".mtx"), &a, &why))) {
            check_every_target(&a, name,
                               checked++ % 2 ? CARACAL_ORDERING_AMD : CARACAL_ORDERING_ND);
            matrix_free(&a);
        }
    }
    CHECK(checked > 0);
}

/* ---- Extreme trees ---- */

static matrix band(int n, int half_width) {
    triplets t = {0};
    for (int i = 0; i < n; i++) {
        for (int j = CRL_MAX(i - half_width, 0); j <= CRL_MIN(i + half_width, n - 1); j++) {
            triplets_add(&t, i, j, i == j ? 4 * half_width : -1);
        }
    }
    return built_from(&t, n);
}

static void deep_chains_are_planned_and_solved(void) {
    matrix chains[] = {band(300000, 1), band(20000, 20)};
    for (int i = 0; i < LENGTH(chains); i++) {
        caracal_solver *s = planned(&chains[i], CARACAL_ORDERING_NATURAL, tiny_target, 1);
        if (s) {
            CHECK(s->factors.plan.levels > 500);
            CHECK(is_status(s, check_plan_of(s), CARACAL_OK));
            CHECK(refactor(s, &chains[i]) == CARACAL_OK && solves(s, &chains[i], CARACAL_PLAIN));
        }
        caracal_destroy(s);
        matrix_free(&chains[i]);
    }
}

static int64_t end_of_target(const crl_update_task *task) {
    return task->target + (int64_t)(task->cols - 1) * task->target_ld + task->rows;
}

/* An arrow with its dense row first is one front, whose order squared is just over 2^31. The tree
 * is written by hand, so that nothing allocates the store. */
static void offsets_outgrow_32_bits(void) {
    const int32_t n = 46341;
    int32_t first_pivot[] = {0, n};
    int32_t no_parent[] = {-1};
    int32_t zeros[] = {0, 0};
    crl_tree tree = {1, first_pivot, no_parent, zeros, zeros, zeros, zeros, zeros, 0, 0};
    crl_target target = h100_target(&(crl_device){.name = ""}, CARACAL_DOUBLE);
    crl_message message;
    crl_plan plan;
    if (CHECK(crl_make_plan(&system_memory, &tree, &target, &plan) == CARACAL_OK)) {
        CHECK(plan.factor_values >= (int64_t)n * n && plan.store_values < 1.1 * n * n);
        int64_t lowest = INT64_MAX;
        int64_t end = 0;
        for (int64_t t = 0; t < plan.update_tasks; t++) {
            const crl_update_task *task = &plan.update_task[t];
            lowest = CRL_MIN(lowest, CRL_MIN(task->target, CRL_MIN(task->left, task->right)));
            end = CRL_MAX(end, end_of_target(task));
        }
        CHECK(lowest >= 0 && end > INT32_MAX && end <= plan.store_values);
        CHECK(crl_check_sweeps(&system_memory, &tree, &plan, NULL, &message) == CARACAL_OK);
    }
    crl_plan_free(&system_memory, &plan);
}

/* ---- Every legal order gives the same bits ---- */

static bool waits_are_over(const crl_plan *plan, int32_t l, const bool *has_run) {
    const crl_launch *launch = &plan->launch[l];
    for (int32_t w = 0; w < launch->waits; w++) {
        if (!has_run[plan->wait[launch->first_wait + w]]) {
            return false;
        }
    }
    return true;
}

/* The stream's first launch from `l` on, or the number of launches. */
static int32_t next_on_stream(const crl_plan *plan, int stream, int32_t l) {
    while (l < plan->launches && plan->launch[l].stream != stream) {
        l++;
    }
    return l;
}

/* Streams have random priorities that seldom change, so some run far ahead of others (Burckhardt
 * and others, 2010). Returns how many launches ran out of turn. */
static int32_t run_in_random_order(caracal_solver *s, uint64_t *seed) {
    const crl_plan *plan = &s->factors.plan;
    bool *has_run = ZEROED(bool, plan->launches);
    int *priority = random_permutation(seed, CRL_STREAMS);
    int32_t head[CRL_STREAMS];
    for (int stream = 0; stream < CRL_STREAMS; stream++) {
        head[stream] = next_on_stream(plan, stream, 0);
    }
    int32_t out_of_turn = 0;
    for (int32_t turn = 0; turn < plan->launches; turn++) {
        int best = -1;
        for (int stream = 0; stream < CRL_STREAMS; stream++) {
            if (head[stream] < plan->launches && waits_are_over(plan, head[stream], has_run) &&
                (best < 0 || priority[stream] > priority[best])) {
                best = stream;
            }
        }
        if (!CHECK(best >= 0)) {
            break;
        }
        s->context.executor->run_launch(s->context.executor_state,
                                        &s->factors.plan.launch[head[best]], NULL);
        has_run[head[best]] = true;
        out_of_turn += head[best] != turn;
        head[best] = next_on_stream(plan, best, head[best] + 1);
        if (random_below(seed, 8) == 0) {
            priority[best] = random_below(seed, CRL_STREAMS);
        }
    }
    free(has_run);
    free(priority);
    return out_of_turn;
}

static size_t bytes_of(const caracal_solver *s, int64_t values) {
    return (size_t)values * crl_value_bytes(s->factors.shard.resident.structure.type);
}

/* All bits set is a NaN in every type. */
static void poison_store(caracal_solver *s) {
    memset(s->factors.shard.resident.values.store, 0xff, bytes_of(s, s->factors.plan.store_values));
}

/* Factors in the order of issue, shows that no poison reaches x, and copies the factors. */
static void *reference_factors(caracal_solver *s, const matrix *a) {
    poison_store(s);
    CHECK(refactor(s, a) == CARACAL_OK);
    CHECK(solves(s, a, CARACAL_PLAIN) && solves(s, a, CARACAL_TRANSPOSE));
    return copy_of(s->factors.shard.resident.values.store,
                   bytes_of(s, s->factors.plan.factor_values));
}

static bool has_factors(const caracal_solver *s, const void *expected) {
    size_t bytes = bytes_of(s, s->factors.plan.factor_values);
    return memcmp(s->factors.shard.resident.values.store, expected, bytes) == 0;
}

/* Frees the matrix. */
static void check_random_orders(matrix a) {
    uint64_t seed = 2;
    int32_t out_of_turn = 0;
    for (int t = 0; t < LENGTH(targets); t++) {
        caracal_solver *s = planned(&a, CARACAL_ORDERING_ND, targets[t].make, 1);
        void *expected = s ? reference_factors(s, &a) : NULL;
        for (int round = 0; s && round < 5; round++) {
            poison_store(s);
            out_of_turn += run_in_random_order(s, &seed);
            if (!CHECK(has_factors(s, expected))) {
                printf("  %d rows, %s target, round %d\n", a.rows, targets[t].name, round);
            }
        }
        free(expected);
        caracal_destroy(s);
    }
    CHECK(out_of_turn > 0);
    matrix_free(&a);
}

static void random_legal_orders_give_the_same_bits(void) {
    uint64_t seed = 3;
    check_random_orders(generated("cd3d-14"));
    check_random_orders(generated("circuit-3"));
    check_random_orders(random_matrix(&seed, 700, 3, DIAGONAL_DOMINANT, true));
}

/* Ties the checker to the executor: a wait that the checker can do without is truly needless. */
static void waits_that_the_checker_spares_are_needless(void) {
    uint64_t seed = 4;
    matrix a = random_matrix(&seed, 500, 2, DIAGONAL_DOMINANT, false);
    caracal_solver *s = planned(&a, CARACAL_ORDERING_ND, tiny_target, 1);
    if (s) {
        void *expected = reference_factors(s, &a);
        int needed = 0;
        for (int32_t l = 0; l < s->factors.plan.launches; l++) {
            crl_launch *launch = &s->factors.plan.launch[l];
            if (launch->waits > 0) {
                launch->waits--;
                bool is_needed = check_plan_of(s) != CARACAL_OK;
                launch->waits += is_needed;
                needed += is_needed;
            }
        }
        CHECK(needed > 0);
        for (int round = 0; round < 30; round++) {
            poison_store(s);
            run_in_random_order(s, &seed);
            CHECK(has_factors(s, expected));
        }
        free(expected);
    }
    caracal_destroy(s);
    matrix_free(&a);
}

static void any_thread_count_gives_the_same_bits(void) {
    const int threads[] = {1, 2, 7};
    matrix a = generated("cd3d-16");
    void *expected = NULL;
    int64_t values = 0;
    for (int i = 0; i < LENGTH(threads); i++) {
        caracal_solver *s = planned(&a, CARACAL_ORDERING_ND, NULL, threads[i]);
        if (s && !expected) {
            expected = reference_factors(s, &a);
            values = s->factors.plan.factor_values;
        } else if (s) {
            free(reference_factors(s, &a));
            CHECK(s->factors.plan.factor_values == values && has_factors(s, expected));
        }
        caracal_destroy(s);
    }
    free(expected);
    matrix_free(&a);
}

int main(void) {
    RUN(generated_problems_get_legal_plans);
    RUN(random_matrices_get_legal_plans);
    RUN(a_large_problem_gets_a_legal_plan);
    RUN(real_matrices_get_legal_plans);
    RUN(deep_chains_are_planned_and_solved);
    RUN(offsets_outgrow_32_bits);
    RUN(random_legal_orders_give_the_same_bits);
    RUN(waits_that_the_checker_spares_are_needless);
    RUN(any_thread_count_gives_the_same_bits);
    return check_exit_code();
}
