/* Checking the sweeps. A kernel hands their tasks out in order and lets them wait for values, so a
 * task that needed a later one could deadlock. */
#include "plan_check.h"

typedef struct crl_sweep_check {
    const crl_tree *tree;
    const crl_plan *plan;
    const crl_spread *spread; /* or NULL */
    crl_message *message;
    int32_t n;
    char *is_bottom;  /* [fronts] */
    char *is_filled;  /* [slots] */
    char *is_forward; /* [n] this and the next: whether that sweep has solved the row */
    char *is_backward;
    int64_t rows_done;
    int64_t bottom_pivots; /* the rows that groves take care of */
    int64_t bottom_updates;
} crl_sweep_check;

static int crl_sweep_all_set(const char *flag, int32_t first, int32_t end) {
    return first >= end || !memchr(flag + first, 0, (size_t)(end - first));
}

static const int32_t *crl_sweep_slots_of(const crl_plan *plan, int32_t f) {
    return plan->sweeps.first_slot + plan->sweeps.front[f].first_pivot +
           plan->sweeps.front[f].first_row;
}

static caracal_status crl_sweep_check_slots(const crl_sweep_check *check) {
    const crl_tree *tree = check->tree;
    const crl_sweeps *sweeps = &check->plan->sweeps;
    int32_t front_rows = check->n + sweeps->slots;
    for (int32_t row = 0; row < front_rows; row++) {
        if (sweeps->first_slot[row] < 0 || sweeps->first_slot[row] > sweeps->first_slot[row + 1] ||
            sweeps->first_slot[row + 1] > sweeps->slots) {
            return crl_fail(check->message, CARACAL_INTERNAL_ERROR,
                            "row %d of the fronts sums slots that are not its own", row);
        }
    }
    for (int32_t f = 0; f < tree->count; f++) {
        for (int32_t r = tree->first_row[f]; r < tree->first_row[f + 1]; r++) {
            const int32_t *summed =
                crl_sweep_slots_of(check->plan, tree->parent[f]) + tree->position_in_parent[r];
            if (sweeps->slot_of_row[r] < summed[0] || sweeps->slot_of_row[r] >= summed[1]) {
                return crl_fail(check->message, CARACAL_INTERNAL_ERROR,
                                "front %d writes slot %d, which its parent sums into another row",
                                f, sweeps->slot_of_row[r]);
            }
        }
    }
    return CARACAL_OK;
}

/* Replays a grove's use of shared memory from its roots down. Returns its fault, or NULL. */
static const char *crl_sweep_check_local_rows(const crl_sweep_check *check,
                                              const crl_grove *grove) {
    const crl_sweeps *sweeps = &check->plan->sweeps;
    const uint8_t *local_row = sweeps->local_row + grove->first_update;
    const int has_diagonal = check->plan->symmetry != CARACAL_GENERAL;
    int32_t row_in[2 * (UINT8_MAX + 1)];
    int32_t subtree_in[2 * (UINT8_MAX + 1)]; /* subtrees run side by side, and may share no row */
    char is_factor[CRL_GROVE_BYTES / sizeof(float)] = {0};
    int32_t subtree = 0;
    crl_fill(row_in, CRL_COUNT_OF(row_in), -1);
    for (int32_t i = grove->steps - 1; i >= 0; i--) {
        const crl_grove_step *step = &sweeps->step[grove->first_step + i];
        const int32_t *row = check->tree->row + step->first_row;
        int32_t boundary = step->is_root ? step->updates : 0;
        int32_t values = step->pivots * (step->pivots + step->updates + has_diagonal);
        if (step->first_boundary + boundary > grove->boundary ||
            step->first_local + step->pivots > grove->rows ||
            step->first_factor + values > grove->factor_values ||
            step->first_update + step->updates > grove->updates) {
            return "outgrows its shared memory";
        }
        int overlaps = step->first_local < grove->boundary ||
                       memchr(is_factor + step->first_factor, 1, (size_t)values);
        memset(is_factor + step->first_factor, 1, (size_t)values);
        subtree += step->is_root;
        for (int32_t j = 0; j < boundary + step->pivots; j++) {
            int32_t at = j < boundary ? step->first_boundary + j : step->first_local + j - boundary;
            overlaps |= row_in[at] >= 0;
            row_in[at] = j < boundary ? row[j] : step->first_pivot + j - boundary;
            subtree_in[at] = subtree;
        }
        if (overlaps) {
            return "has fronts that overlap in shared memory";
        }
        for (int32_t u = 0; u < step->updates; u++) {
            int32_t at = local_row[step->first_update + u];
            if (row_in[at] != row[u] || subtree_in[at] != subtree) {
                return "looks for a row where another is";
            }
        }
    }
    for (int32_t at = 0; at < grove->rows; at++) {
        if (row_in[at] < 0) {
            return "has a row that comes from nowhere";
        }
    }
    return NULL;
}

/* Sweeps a grove forward. Returns its fault in words, or NULL. */
static const char *crl_sweep_check_steps(crl_sweep_check *check, int32_t first, int32_t end) {
    const crl_sweeps *sweeps = &check->plan->sweeps;
    int32_t unclaimed = 0; /* fronts whose parent is yet to come */
    for (int32_t i = first; i < end; i++) {
        const crl_grove_step *step = &sweeps->step[i];
        const crl_front *front = &check->plan->sweeps.front[step->front];
        if (check->is_bottom[step->front] || step->pivots != front->pivots ||
            step->pivots > CRL_BLOCK || step->updates != front->updates ||
            step->first_pivot != front->first_pivot || step->first_row != front->first_row ||
            step->inverse != front->inverse) {
            return "has a step that is repeated or unlike its front";
        }
        for (int32_t c = 0; c < front->children; c++) {
            if (!check->is_bottom[check->tree->child[check->tree->first_child[step->front] + c]]) {
                return "lists a front before a child";
            }
        }
        unclaimed += !step->is_root - front->children;
        if (unclaimed != 0 && (step->is_root || i == end - 1)) {
            return "has a subtree that is not whole";
        }
        check->is_bottom[step->front] = 1;
        memset(check->is_forward + front->first_pivot, 1, (size_t)front->pivots);
        for (int32_t u = 0; u < front->updates; u++) {
            char *is_filled = &check->is_filled[sweeps->slot_of_row[front->first_row + u]];
            if (*is_filled) {
                return "is the second writer of a slot";
            }
            *is_filled = 1;
        }
        check->bottom_pivots += front->pivots;
        check->bottom_updates += front->updates;
    }
    return end - first <= CRL_GROVE_STEPS ? NULL : "has more steps than a warp has lanes";
}

static caracal_status crl_sweep_check_bottom(crl_sweep_check *check) {
    const crl_sweeps *sweeps = &check->plan->sweeps;
    for (int32_t g = 0; g < sweeps->groves; g++) {
        const crl_grove *grove = &sweeps->grove[g];
        const char *fault =
            crl_sweep_check_steps(check, grove->first_step, grove->first_step + grove->steps);
        if (!fault) {
            fault = crl_sweep_check_local_rows(check, grove);
        }
        if (fault) {
            return crl_fail(check->message, CARACAL_INTERNAL_ERROR, "grove %d %s", g, fault);
        }
    }
    return CARACAL_OK;
}

/* These three return the task's fault in words, or NULL. */
static const char *crl_sweep_check_place(const crl_sweep_check *check, crl_sweep_task task,
                                         int kind) {
    if (task.front < 0 || task.front >= check->plan->sweeps.fronts) {
        return "has no front";
    }
    const crl_front *front = &check->plan->sweeps.front[task.front];
    int32_t left = front->pivots + front->updates - task.position;
    if (task.position < 0 || left <= 0 ||
        (task.position < front->pivots && task.position % CRL_BLOCK != 0)) {
        return "does not start a block of rows";
    }
    int is_tall = kind == CRL_FORWARD_NARROW && task.rows == CRL_MIN(left, CRL_TALL_ROWS) &&
                  (task.position >= front->pivots || front->pivots <= CRL_BLOCK);
    if (task.rows != crl_sweep_rows(front, task.position) && !is_tall) {
        return "has a number of rows that no kernel takes";
    }
    return check->is_bottom[task.front] ? "belongs to a grove" : NULL;
}

static const char *crl_sweep_check_forward(crl_sweep_check *check, crl_sweep_task task) {
    const crl_front *front = &check->plan->sweeps.front[task.front];
    const int32_t *first_slot = crl_sweep_slots_of(check->plan, task.front) + task.position;
    int32_t rows = task.rows;
    int32_t pivot = front->first_pivot + CRL_MIN(task.position, front->pivots);
    if (!crl_sweep_all_set(check->is_filled, first_slot[0], first_slot[rows]) ||
        !crl_sweep_all_set(check->is_forward, front->first_pivot, pivot)) {
        return "needs a result that no earlier task gives";
    }
    for (int32_t i = 0; i < rows; i++) {
        int32_t r = front->first_row + task.position - front->pivots + i;
        char *is_written = task.position + i < front->pivots
                               ? &check->is_forward[pivot + i]
                               : &check->is_filled[check->plan->sweeps.slot_of_row[r]];
        if (*is_written) {
            return "is the second writer of a row or a slot";
        }
        *is_written = 1;
    }
    check->rows_done += rows;
    return NULL;
}

static const char *crl_sweep_check_backward(crl_sweep_check *check, crl_sweep_task task) {
    const crl_front *front = &check->plan->sweeps.front[task.front];
    int32_t rows = task.rows;
    int32_t pivot = front->first_pivot + task.position;
    if (task.position >= front->pivots || check->is_backward[pivot]) {
        return "has no rows that are left to solve";
    }
    int is_ready =
        crl_sweep_all_set(check->is_backward, pivot + rows, front->first_pivot + front->pivots);
    for (int32_t r = front->first_row; r < front->first_row + front->updates; r++) {
        is_ready = is_ready && check->is_backward[check->tree->row[r]];
    }
    memset(check->is_backward + pivot, 1, (size_t)rows);
    check->rows_done += rows;
    return is_ready ? NULL : "needs a result that no earlier task gives";
}

static caracal_status crl_sweep_check_segment(crl_sweep_check *check, int kind,
                                              const crl_sweep_segment *segment) {
    const crl_sweeps *sweeps = &check->plan->sweeps;
    int is_forward = kind != CRL_BACKWARD;
    const char *name = is_forward ? "forward" : "backward";
    for (int32_t t = segment->first_task[kind];
         t < segment->first_task[kind] + segment->tasks[kind]; t++) {
        crl_sweep_task task = sweeps->list[kind].task[t];
        const char *fault = crl_sweep_check_place(check, task, kind);
        if (!fault && check->spread &&
            check->spread->device_of_subfront[task.front] != segment->device) {
            fault = "runs on a device that lacks its factors";
        }
        if (!fault) {
            fault = is_forward ? crl_sweep_check_forward(check, task)
                               : crl_sweep_check_backward(check, task);
        }
        if (fault) {
            return crl_fail(check->message, CARACAL_INTERNAL_ERROR,
                            "%s task %d, at position %d of front %d, %s", name, t, task.position,
                            task.front, fault);
        }
    }
    return CARACAL_OK;
}

/* A plain plan is one segment. Going backward, the last segment is the first to run. */
static caracal_status crl_sweep_check_list(crl_sweep_check *check, int kind) {
    const crl_sweeps *sweeps = &check->plan->sweeps;
    int is_forward = kind != CRL_BACKWARD;
    crl_sweep_segment whole = {0};
    whole.tasks[kind] = sweeps->list[kind].tasks;
    const crl_sweep_segment *segment = check->spread ? check->spread->segment : &whole;
    int32_t segments = check->spread ? check->spread->segments : 1;
    check->rows_done = check->bottom_pivots + (is_forward ? check->bottom_updates : 0);
    for (int32_t l = 0; l < segments; l++) {
        CRL_TRY(crl_sweep_check_segment(check, kind, &segment[is_forward ? l : segments - 1 - l]));
    }
    /* A plain plan's sweeps leave out the small blocks of a block triangular form. */
    const crl_tree *tree = check->tree;
    int32_t swept = tree->core_end > 0 ? tree->core_end - tree->core_first : check->n;
    if (check->rows_done != swept + (is_forward ? sweeps->slots : 0)) {
        return crl_fail(check->message, CARACAL_INTERNAL_ERROR, "the %s sweep leaves rows out",
                        is_forward ? "forward" : "backward");
    }
    return CARACAL_OK;
}

/* Whether the slots that a segment writes for a device are among those that it sends there. */
static int crl_sweep_check_sends(const crl_sweep_check *check, int32_t l, int32_t receiver) {
    const crl_spread *spread = check->spread;
    const crl_sweeps *sweeps = &check->plan->sweeps;
    const crl_tree *tree = check->tree;
    char *is_sent = check->is_filled;
    memset(is_sent, 0, (size_t)sweeps->slots);
    for (int32_t h = 0; h < spread->transfers; h++) {
        const crl_slot_transfer *transfer = &spread->transfer[h];
        for (int32_t i = 0;
             transfer->segment == l && transfer->receiver == receiver && i < transfer->count; i++) {
            is_sent[sweeps->sent_slot[transfer->first + i]] = 1;
        }
    }
    int is_complete = 1;
    for (int32_t i = 0; i < spread->segment[l].fronts; i++) {
        int32_t f = spread->segment[l].front[i];
        for (int32_t r = tree->first_row[f]; r < tree->first_row[f + 1]; r++) {
            is_complete &= spread->device_of_subfront[tree->parent[f]] != receiver ||
                           is_sent[sweeps->slot_of_row[r]];
        }
    }
    return is_complete;
}

static caracal_status crl_sweep_check_devices(const crl_sweep_check *check) {
    const crl_spread *spread = check->spread;
    const crl_sweeps *sweeps = &check->plan->sweeps;
    int32_t groves = 0;
    for (int32_t l = 0; l < spread->segments; l++) {
        const crl_sweep_segment *segment = &spread->segment[l];
        const char *fault = segment->first_grove == groves ? NULL : "skips or repeats groves";
        for (; groves < segment->first_grove + segment->groves; groves++) {
            if (spread->device_of_subfront[sweeps->step[sweeps->grove[groves].first_step].front] !=
                segment->device) {
                fault = "runs a grove on a device that lacks its factors";
            }
        }
        for (int32_t device = 0; device < spread->devices; device++) {
            if (device != segment->device && !crl_sweep_check_sends(check, l, device)) {
                fault = "keeps a slot that another device sums";
            }
        }
        if (fault) {
            return crl_fail(check->message, CARACAL_INTERNAL_ERROR, "segment %d %s", l, fault);
        }
    }
    return groves == sweeps->groves
               ? CARACAL_OK
               : crl_fail(check->message, CARACAL_INTERNAL_ERROR, "the segments leave groves out");
}

/* The flags of `check` lie together, in that many bytes. */
static caracal_status crl_sweep_check_all(crl_sweep_check *check, size_t flag_bytes) {
    CRL_TRY(crl_sweep_check_slots(check));
    CRL_TRY(check->spread ? crl_sweep_check_devices(check) : CARACAL_OK);
    for (int kind = CRL_FORWARD_NARROW; kind <= CRL_FORWARD_WIDE; kind++) {
        memset(check->is_bottom, 0, flag_bytes);
        check->bottom_pivots = 0;
        check->bottom_updates = 0;
        CRL_TRY(crl_sweep_check_bottom(check));
        CRL_TRY(crl_sweep_check_list(check, kind));
    }
    return crl_sweep_check_list(check, CRL_BACKWARD);
}

CRL_INTERNAL caracal_status crl_check_sweeps(const crl_memory *mem, const crl_tree *tree,
                                             const crl_plan *plan, const crl_spread *spread,
                                             crl_message *message) {
    int32_t n = tree->first_pivot[tree->count];
    crl_sweep_check check = {tree, plan, spread, message, n, NULL, NULL, NULL, NULL, 0, 0, 0};
    int64_t flag_bytes = 2 * (int64_t)n + plan->sweeps.fronts + plan->sweeps.slots;
    char *flags = CRL_NEW(mem, char, flag_bytes);
    if (!flags) {
        return CARACAL_OUT_OF_MEMORY;
    }
    check.is_bottom = flags;
    check.is_filled = check.is_bottom + plan->sweeps.fronts;
    check.is_forward = check.is_filled + plan->sweeps.slots;
    check.is_backward = check.is_forward + n;
    caracal_status status = crl_sweep_check_all(&check, (size_t)flag_bytes);
    crl_free(mem, flags);
    return status;
}
