/* The plan checker rejects a planted fault of each kind, for the right reason. */
#include "plans.h"

/* ---- Finding a place for a fault. Each of these exits if the plan has none. ---- */

static void *found(void *place) {
    if (!place) {
        printf("  the plan has no place for this fault\n");
        exit(EXIT_FAILURE);
    }
    return place;
}

static crl_launch *launch_of_kind(crl_plan *plan, int kind, int fewest_tasks) {
    for (int32_t l = 0; l < plan->launches; l++) {
        if (plan->launch[l].kind == kind && plan->launch[l].tasks >= fewest_tasks) {
            return &plan->launch[l];
        }
    }
    return found(NULL);
}

static crl_launch *waiting_launch(crl_plan *plan) {
    for (int32_t l = 0; l < plan->launches; l++) {
        if (plan->launch[l].waits > 0) {
            return &plan->launch[l];
        }
    }
    return found(NULL);
}

static crl_update_task *task_with_start(crl_plan *plan, int start) {
    for (int64_t t = 0; t < plan->update_tasks; t++) {
        if (plan->update_task[t].start == start) {
            return &plan->update_task[t];
        }
    }
    return found(NULL);
}

static crl_front *root_of(crl_plan *plan) {
    return &plan->front[plan->fronts - 1];
}

/* ---- Streams and waits ---- */

static void wait_for_a_later_launch(crl_plan *plan) {
    crl_launch *launch = waiting_launch(plan);
    plan->wait[launch->first_wait] = (int32_t)(launch - plan->launch) + 1;
}

static void wait_for_itself(crl_plan *plan) {
    crl_launch *launch = waiting_launch(plan);
    plan->wait[launch->first_wait] = (int32_t)(launch - plan->launch);
}

static void omit_a_signal(crl_plan *plan) {
    plan->launch[plan->wait[0]].is_awaited = 0;
}

static void use_an_unknown_stream(crl_plan *plan) {
    plan->launch[0].stream = CRL_STREAMS;
}

static void read_without_waiting(crl_plan *plan) {
    crl_launch *launch = launch_of_kind(plan, CRL_LAUNCH_PANEL, 1);
    launch->stream = CRL_STREAMS - 1;
    launch->waits = 0;
}

/* The first panels are assembled a second time, after the first but beside their reader. */
static void overwrite_beside_a_reader(crl_plan *plan) {
    crl_launch *assembly = launch_of_kind(plan, CRL_LAUNCH_UPDATE, 1);
    crl_launch *again = launch_of_kind(plan, CRL_LAUNCH_PANEL, 1) + 1;
    assembly->is_awaited = 1;
    *again = *assembly;
    again->stream = CRL_STREAMS - 1;
    again->first_wait = (int32_t)plan->waits - 1;
    again->waits = 1;
    plan->wait[again->first_wait] = (int32_t)(assembly - plan->launch);
    plan->launches = again - plan->launch + 1;
}

/* ---- Addresses ---- */

static void shrink_the_store(crl_plan *plan) {
    plan->store_values = plan->factor_values;
}

static void write_before_the_store(crl_plan *plan) {
    plan->panel_task[0].inverse = -1;
}

static void share_an_update_within_a_launch(crl_plan *plan) {
    const int32_t *front = plan->sequence + launch_of_kind(plan, CRL_LAUNCH_SMALL, 2)->first_task;
    plan->front[front[1]].update = plan->front[front[0]].update;
}

static void update_an_operand(crl_plan *plan) {
    crl_update_task *task = task_with_start(plan, CRL_ASSEMBLE_UPDATE);
    task->target = task->left;
}

/* The second level starts again at the end. On one stream, nothing races. */
static void add_a_child_whose_memory_was_reused(crl_plan *plan) {
    int32_t first = 0;
    while (plan->launch[first].level == 0) {
        first++;
    }
    plan->launch[plan->launches - 1] = plan->launch[first];
    for (int32_t l = 0; l < plan->launches; l++) {
        plan->launch[l].stream = 0;
    }
}

static void read_a_sibling(crl_plan *plan) {
    crl_child *child = &plan->child[root_of(plan)->first_child];
    child[0].update = child[1].update;
}

static void subtract_from_unassembled_memory(crl_plan *plan) {
    task_with_start(plan, CRL_ASSEMBLE_L)->start = CRL_KEEP_PANEL;
}

/* ---- Work left out ---- */

static void shorten_a_panel_update(crl_plan *plan) {
    task_with_start(plan, CRL_KEEP_PANEL)->depth--;
}

static void shorten_a_schur_update(crl_plan *plan) {
    task_with_start(plan, CRL_KEEP_UPDATE)->depth--;
}

static void drop_the_last_launch(crl_plan *plan) {
    plan->launches--;
}

static void drop_a_child(crl_plan *plan) {
    task_with_start(plan, CRL_ASSEMBLE_UPDATE)->children--;
}

static void drop_a_thread_block(crl_plan *plan) {
    launch_of_kind(plan, CRL_LAUNCH_UPDATE, 1)->blocks--;
}

static void misdirect_a_thread_block(crl_plan *plan) {
    plan->task_of_block[launch_of_kind(plan, CRL_LAUNCH_UPDATE, 2)->first_block]++;
}

static void mix_two_kernels(crl_plan *plan) {
    task_with_start(plan, CRL_ASSEMBLE_U)->start = CRL_KEEP_PANEL;
}

static void name_unknown_tasks(crl_plan *plan) {
    launch_of_kind(plan, CRL_LAUNCH_GEMM, 1)->first_task = (int32_t)plan->update_tasks;
}

static void understate_classes(crl_plan *plan) {
    for (int32_t l = 0; l < plan->launches; l++) {
        plan->launch[l].size_class = 0;
    }
}

/* ---- Sweeps ---- */

static void exchange_with_next(crl_sweep_task *task) {
    crl_sweep_task held = task[0];
    task[0] = task[1];
    task[1] = held;
}

static void reorder_the_forward_sweep(crl_plan *plan) {
    exchange_with_next(
        &plan->sweeps.list[CRL_FORWARD_WIDE].task[plan->sweeps.list[CRL_FORWARD_WIDE].tasks - 2]);
}

static void sum_slots_before_they_are_written(crl_plan *plan) {
    int32_t root_tasks = CRL_CEIL_DIV(root_of(plan)->pivots, CRL_BLOCK);
    crl_sweeps *sweeps = &plan->sweeps;
    sweeps->list[CRL_FORWARD_WIDE].task[0] =
        sweeps->list[CRL_FORWARD_WIDE].task[sweeps->list[CRL_FORWARD_WIDE].tasks - root_tasks];
}

static void reorder_the_backward_sweep(crl_plan *plan) {
    exchange_with_next(&plan->sweeps.list[CRL_BACKWARD].task[0]);
}

static void solve_a_child_before_its_parent(crl_plan *plan) {
    int32_t root_tasks = CRL_CEIL_DIV(root_of(plan)->pivots, CRL_BLOCK);
    plan->sweeps.list[CRL_BACKWARD].task[0] = plan->sweeps.list[CRL_BACKWARD].task[root_tasks];
}

static void drop_a_sweep_task(crl_plan *plan) {
    plan->sweeps.list[CRL_FORWARD_WIDE].tasks--;
}

static void sweep_a_bottom_front_twice(crl_plan *plan) {
    crl_sweep_task again = {plan->sweeps.step[0].front, 0, plan->sweeps.step[0].pivots};
    plan->sweeps.list[CRL_BACKWARD].task[0] = again;
}

static void shorten_a_sweep_task(crl_plan *plan) {
    plan->sweeps.list[CRL_FORWARD_NARROW].task[0].rows--;
}

static void shift_a_local_row(crl_plan *plan) {
    plan->sweeps.local_row[0]++;
}

static void list_a_bottom_front_too_soon(crl_plan *plan) {
    crl_grove_step *parent = plan->sweeps.step;
    while (plan->front[parent->front].children == 0) {
        parent++;
    }
    crl_grove_step child = parent[-1];
    parent[-1] = *parent;
    *parent = child;
}

static void cut_a_subtree_in_two(crl_plan *plan) {
    crl_grove_step *step = plan->sweeps.step;
    while (step->is_root) {
        step++;
    }
    step->is_root = 1;
}

static void write_the_slot_of_another_row(crl_plan *plan) {
    plan->sweeps.slot_of_row[0] = plan->sweeps.slot_of_row[1];
}

static void share_a_slot(crl_plan *plan) {
    const int32_t *first_slot = plan->sweeps.first_slot;
    while (first_slot[1] - first_slot[0] < 2) {
        first_slot++;
    }
    for (int32_t r = 0; r < plan->sweeps.slots; r++) {
        plan->sweeps.slot_of_row[r] -= plan->sweeps.slot_of_row[r] == first_slot[0] + 1;
    }
}

/* ---- Spread plans ---- */

static crl_step *step_that_copies(const spread_plan *made, int action, int from_buffer) {
    const crl_schedule *schedule = &made->spread.factoring;
    for (int64_t s = 0; s < schedule->steps; s++) {
        if (schedule->step[s].action == action && schedule->step[s].from.buffer == from_buffer) {
            return &schedule->step[s];
        }
    }
    return found(NULL);
}

static void drop_a_fetch(spread_plan *made) {
    step_that_copies(made, CRL_DO_FETCH, CRL_HOST_STORE_BUFFER)->action = CRL_DO_NOTHING;
}

static void drop_a_write_back(spread_plan *made) {
    step_that_copies(made, CRL_DO_WRITE_BACK, CRL_STORE_BUFFER)->action = CRL_DO_NOTHING;
}

static void drop_a_send(spread_plan *made) {
    step_that_copies(made, CRL_DO_SEND, CRL_STORE_BUFFER)->action = CRL_DO_NOTHING;
}

static void write_back_without_waiting(spread_plan *made) {
    step_that_copies(made, CRL_DO_WRITE_BACK, CRL_STORE_BUFFER)->waits = 0;
}

static void send_without_waiting(spread_plan *made) {
    step_that_copies(made, CRL_DO_SEND, CRL_STORE_BUFFER)->waits = 0;
}

static void shrink_a_host_store(spread_plan *made) {
    made->spread.usage[1].host_values /= 2;
}

static void gather_too_few_columns(spread_plan *made) {
    crl_update_task *task = task_with_start(&made->plan, CRL_COPY_LEFT);
    task->cols -= task->cols % CRL_TILE != 1;
}

static void drop_a_child_of_a_strip(spread_plan *made) {
    crl_update_task *task = &made->plan.update_task[made->plan.update_tasks - 1];
    while (task->start != CRL_ASSEMBLE_L) {
        task--;
    }
    task->children = 0;
}

static void sweep_factors_where_they_are_not(spread_plan *made) {
    crl_sweeps *sweeps = &made->plan.sweeps;
    sweeps->front[sweeps->fronts - 1].inverse = sweeps->front[0].inverse;
}

static void sweep_on_another_device(spread_plan *made) {
    crl_sweep_segment *last = &made->spread.segment[made->spread.segments - 1];
    last->device = (last->device + 1) % made->spread.devices;
}

static void send_too_few_slots(spread_plan *made) {
    made->spread.transfer[0].count--;
}

typedef struct fault {
    const char *name;
    void (*plant)(crl_plan *plan);
    const char *words; /* of the message */
} fault;

#define FAULT(plant, words)                                                                        \
    { #plant, plant, words }

static const fault faults[] = {FAULT(wait_for_a_later_launch, "not issued before it"),
                               FAULT(wait_for_itself, "not issued before it"),
                               FAULT(omit_a_signal, "does not signal"),
                               FAULT(use_an_unknown_stream, "launch 0 has a stream"),
                               FAULT(read_without_waiting, "which writes offset"),
                               FAULT(overwrite_beside_a_reader, "which reads offset"),
                               FAULT(shrink_the_store, "no matrix in the store"),
                               FAULT(write_before_the_store, "no matrix in the store"),
                               FAULT(share_an_update_within_a_launch, "conflicts with itself"),
                               FAULT(update_an_operand, "conflicts with itself"),
                               FAULT(add_a_child_whose_memory_was_reused, "update matrix at depth"),
                               FAULT(read_a_sibling, "update matrix at depth"),
                               FAULT(subtract_from_unassembled_memory, "unsolved panel at depth 0"),
                               FAULT(shorten_a_panel_update, "unsolved panel at depth"),
                               FAULT(shorten_a_schur_update, "update matrix at depth"),
                               FAULT(drop_the_last_launch, "a solve expects"),
                               FAULT(drop_a_child, "does not add its front's children"),
                               FAULT(drop_a_thread_block, "thread blocks"),
                               FAULT(misdirect_a_thread_block, "thread blocks"),
                               FAULT(mix_two_kernels, "tasks for two kernels"),
                               FAULT(name_unknown_tasks, "tasks that do not exist"),
                               FAULT(understate_classes, "too large for its class"),
                               FAULT(reorder_the_forward_sweep, "no earlier task gives"),
                               FAULT(sum_slots_before_they_are_written, "no earlier task gives"),
                               FAULT(reorder_the_backward_sweep, "no earlier task gives"),
                               FAULT(solve_a_child_before_its_parent, "no earlier task gives"),
                               FAULT(drop_a_sweep_task, "leaves rows out"),
                               FAULT(sweep_a_bottom_front_twice, "belongs to a grove"),
                               FAULT(shorten_a_sweep_task, "no kernel takes"),
                               FAULT(shift_a_local_row, "where another is"),
                               FAULT(list_a_bottom_front_too_soon, "before a child"),
                               FAULT(cut_a_subtree_in_two, "not whole"),
                               FAULT(write_the_slot_of_another_row, "sums into another row"),
                               FAULT(share_a_slot, "second writer")};

typedef struct spread_fault {
    const char *name;
    void (*plant)(spread_plan *made);
    const char *words;
} spread_fault;

static const spread_fault spread_faults[] = {
    FAULT(drop_a_fetch, "expects"),
    FAULT(drop_a_write_back, "expects"),
    FAULT(drop_a_send, "expects"),
    FAULT(write_back_without_waiting, "is not ordered after"),
    FAULT(send_without_waiting, "is not ordered after"),
    FAULT(shrink_a_host_store, "no matrix in the host store"),
    FAULT(gather_too_few_columns, "update matrix at depth"),
    FAULT(drop_a_child_of_a_strip, "does not add its front's children"),
    FAULT(sweep_factors_where_they_are_not, "a solve expects"),
    FAULT(sweep_on_another_device, "lacks its factors"),
    FAULT(send_too_few_slots, "keeps a slot")};

static void check_rejected(const caracal_solver *s, caracal_status status, const char *words) {
    if (CHECK(status == CARACAL_INTERNAL_ERROR) && !CHECK(strstr(s->context.message.text, words))) {
        printf("  %s\n", s->context.message.text);
    }
}

/* The plan has two devices, each with the smallest cache. */
static void check_spread_fault(caracal_solver *s, const spread_fault *row) {
    spread_plan made;
    if (CHECK(make_spread_plan(s, tiny_target, 2, 1, &made)) &&
        CHECK(check_spread_plan(s, &made) == CARACAL_OK)) {
        row->plant(&made);
        check_rejected(s, check_spread_plan(s, &made), row->words);
    }
    spread_plan_free(s, &made);
}

static void check_fault(caracal_solver *s, const fault *row) {
    crl_discard_plan(&s->recovery);
    if (!CHECK(crl_plan_factors(&s->context, &s->factors, CARACAL_DOUBLE, 0) == CARACAL_OK)) {
        return;
    }
    row->plant(&s->factors.plan);
    check_rejected(s, check_plan_of(s), row->words);
}

static void the_checker_survives_each_failed_allocation(caracal_solver *s) {
    for (long k = 1;; k++) {
        ledger book = {.first_refused = k, .last_refused = k};
        crl_memory mem = {ledger_allocate, ledger_release, &book};
        caracal_status status = crl_check_plan(&mem, &s->factors.symbolic->analysis.tree,
                                               &s->factors.plan, &s->context.message);
        bool has_failed = has_refused(&book);
        CHECK(book.live == 0);
        CHECK(is_status(s, status, has_failed ? CARACAL_OUT_OF_MEMORY : CARACAL_OK));
        if (!has_failed) {
            return;
        }
    }
}

int main(void) {
    matrix a = generated("cd3d-20");
    caracal_solver *s = planned(&a, CARACAL_ORDERING_ND, tiny_target, 1);
    if (s) {
        the_checker_survives_each_failed_allocation(s);
    }
    check_finish("the_checker_survives_each_failed_allocation");
    for (int i = 0; s && i < LENGTH(faults); i++) {
        check_fault(s, &faults[i]);
        check_finish(faults[i].name);
    }
    for (int i = 0; s && i < LENGTH(spread_faults); i++) {
        check_spread_fault(s, &spread_faults[i]);
        check_finish(spread_faults[i].name);
    }
    caracal_destroy(s);
    matrix_free(&a);
    return check_exit_code();
}
