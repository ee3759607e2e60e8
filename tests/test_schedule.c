/* Random DAGs against a brute-force check of every pair of steps. */
#include "../src/scale_out/schedule/simulator.h"
#include "ordering_cases.h"
#include "step_times.h"

enum { STEPS = 120, MOST_ACCESSES = 4, EVERY_DEVICE = -1 };

typedef struct byte_range {
    crl_address first;
    int64_t bytes;
    bool is_written;
} byte_range;

typedef struct listed_step {
    byte_range range[MOST_ACCESSES];
    int ranges;
    int32_t follows; /* or -1 */
} listed_step;

typedef struct random_dag {
    uint64_t seed;
    int32_t devices;
    int32_t buffer_bytes;
    listed_step step[STEPS];
} random_dag;

/* before[b][a]: step a ends before step b starts. */
typedef struct precedence {
    bool before[STEPS][STEPS];
} precedence;

static byte_range random_range(const random_dag *random, uint64_t *state, int32_t device) {
    byte_range range = {.first.device = device};
    range.first.buffer = random_below(state, 2) * (CRL_BUFFERS - 1);
    range.first.offset = ((int64_t)1 << 33) + random_below(state, random->buffer_bytes);
    range.bytes = random_below(state, random_below(state, 8) ? 12 : random->buffer_bytes);
    range.is_written = random_below(state, 3) == 0;
    return range;
}

static void add_random_copy(random_dag *random, uint64_t *state, crl_dag *dag, int32_t s) {
    int action = CRL_DO_FETCH + random_below(state, 2);
    int32_t sender = random_below(state, random->devices);
    int32_t receiver = random_below(state, random->devices);
    byte_range from = random_range(random, state, sender);
    byte_range to = random_range(random, state, receiver);
    from.is_written = false;
    to.is_written = true;
    to.bytes = from.bytes;
    random->step[s] = (listed_step){.range = {from, to}, .ranges = 2};
    crl_dag_add_copy(dag, sender == receiver ? action : CRL_DO_SEND, to.first, from.first,
                     from.bytes, random_below(state, CRL_URGENCIES));
}

static void add_random_work(random_dag *random, uint64_t *state, crl_dag *dag, int32_t s) {
    listed_step *step = &random->step[s];
    int32_t device = random_below(state, random->devices);
    int urgency = random_below(state, CRL_URGENCIES);
    crl_cost cost = {.alone = 1e-6 * random_below(state, 50)};
    cost.share = random_below(state, 5) / 4.0;
    if (random_below(state, 10) == 0) {
        crl_dag_add_nothing(dag, device, urgency);
    } else {
        crl_dag_add_work(dag, device, s, urgency, cost);
    }
    step->ranges = random_below(state, MOST_ACCESSES + 1);
    for (int r = 0; r < step->ranges; r++) {
        byte_range range = random_range(random, state, device);
        crl_dag_accesses(dag, range.first, range.bytes, range.is_written);
        step->range[r] = range;
    }
}

/* Every step's job is its number in the DAG. */
static caracal_status schedule_random_dag(const crl_memory *mem, random_dag *random,
                                          crl_schedule *schedule) {
    uint64_t state = random->seed;
    crl_dag *dag = crl_start_dag(mem, random->devices);
    for (int32_t s = 0; s < STEPS; s++) {
        (random_below(&state, 3) ? add_random_work : add_random_copy)(random, &state, dag, s);
        random->step[s].follows =
            s > 0 && random_below(&state, 10) == 0 ? random_below(&state, s) : -1;
        crl_dag_follows(dag, random->step[s].follows);
    }
    crl_hardware h100 = crl_h100();
    return crl_finish_dag(dag, &h100, schedule);
}

static bool ranges_conflict(const byte_range *a, const byte_range *b) {
    int64_t first = CRL_MAX(a->first.offset, b->first.offset);
    int64_t end = CRL_MIN(a->first.offset + a->bytes, b->first.offset + b->bytes);
    return a->first.device == b->first.device && a->first.buffer == b->first.buffer &&
           first < end && (a->is_written || b->is_written);
}

static bool steps_conflict(const listed_step *a, const listed_step *b, int32_t device) {
    for (int i = 0; i < a->ranges; i++) {
        for (int j = 0; j < b->ranges; j++) {
            bool is_seen = device == EVERY_DEVICE || a->range[i].first.device == device;
            if (is_seen && ranges_conflict(&a->range[i], &b->range[j])) {
                return true;
            }
        }
    }
    return false;
}

static bool waits_for(const crl_schedule *schedule, int32_t later, int32_t earlier) {
    const crl_step *step = &schedule->step[later];
    for (int32_t w = 0; w < step->waits; w++) {
        if (schedule->wait[step->first_wait + w] == earlier) {
            return true;
        }
    }
    return false;
}

static bool share_a_stream(const crl_step *a, const crl_step *b) {
    return a->device == b->device && a->stream == b->stream;
}

/* As one process runs the schedule, or as that rank does. */
static bool directly_precedes(const crl_schedule *schedule, int32_t a, int32_t b, int32_t rank) {
    const crl_step *earlier = &schedule->step[a];
    const crl_step *later = &schedule->step[b];
    bool is_direct = waits_for(schedule, b, a) || share_a_stream(earlier, later);
    if (rank == EVERY_DEVICE) {
        return is_direct;
    }
    bool are_halves = earlier->action == CRL_DO_SEND && later->action == CRL_DO_SEND;
    return crl_step_involves(earlier, rank) && crl_step_involves(later, rank) &&
           (is_direct || are_halves);
}

static precedence precedence_of(const crl_schedule *schedule, int32_t rank) {
    precedence order = {0};
    for (int32_t b = 0; b < STEPS; b++) {
        for (int32_t a = b - 1; a >= 0; a--) {
            if (!order.before[b][a] && directly_precedes(schedule, a, b, rank)) {
                order.before[b][a] = true;
                for (int32_t c = 0; c < a; c++) {
                    order.before[b][c] |= order.before[a][c];
                }
            }
        }
    }
    return order;
}

static bool orders_every_conflict(const random_dag *random, const crl_schedule *schedule,
                                  int32_t rank) {
    precedence order = precedence_of(schedule, rank);
    for (int32_t a = 0; a < STEPS; a++) {
        for (int32_t b = 0; b < STEPS; b++) {
            int32_t first = schedule->step[a].job;
            int32_t second = schedule->step[b].job;
            if (first >= second || order.before[b][a]) {
                continue;
            }
            if (steps_conflict(&random->step[first], &random->step[second], rank) ||
                (rank == EVERY_DEVICE && random->step[second].follows == first)) {
                return false;
            }
        }
    }
    return true;
}

static bool is_on_a_fitting_stream(const crl_step *step) {
    switch (step->action) {
    case CRL_DO_FETCH:
        return step->stream == CRL_FETCH_STREAM;
    case CRL_DO_WRITE_BACK:
        return step->stream == CRL_WRITE_BACK_STREAM;
    case CRL_DO_SEND:
        return step->stream == CRL_FIRST_RECEIVE_STREAM + step->urgency &&
               step->device == step->to.device;
    default:
        return step->stream / CRL_STREAMS_PER_URGENCY == step->urgency;
    }
}

/* With waits that all point backwards, no way of running it can deadlock. */
static void check_form(const crl_schedule *schedule) {
    int copies[STEPS] = {0};
    for (int32_t s = 0; s < STEPS; s++) {
        bool is_awaited = false;
        for (int32_t other = 0; other < STEPS; other++) {
            is_awaited |= waits_for(schedule, other, s);
            CHECK(other < s || !waits_for(schedule, s, other));
        }
        CHECK(schedule->step[s].is_awaited == is_awaited);
        CHECK(is_on_a_fitting_stream(&schedule->step[s]));
        CHECK(copies[schedule->step[s].job]++ == 0);
    }
}

static bool has_an_implied_wait(const crl_schedule *schedule) {
    precedence order = precedence_of(schedule, EVERY_DEVICE);
    for (int32_t b = 0; b < STEPS; b++) {
        const crl_step *step = &schedule->step[b];
        for (int32_t w = 0; w < step->waits; w++) {
            int32_t a = schedule->wait[step->first_wait + w];
            bool is_implied = share_a_stream(step, &schedule->step[a]);
            for (int32_t between = a + 1; between < b; between++) {
                is_implied |= order.before[between][a] && order.before[b][between];
            }
            if (is_implied) {
                return true;
            }
        }
    }
    return false;
}

static void check_simulated_order(const crl_schedule *schedule) {
    double start[STEPS] = {0};
    double end[STEPS] = {0};
    crl_hardware h100 = crl_h100();
    crl_prediction prediction = {0};
    CHECK(simulate_steps(&h100, schedule, start, end, &prediction) == CARACAL_OK);
    for (int32_t b = 0; b < STEPS; b++) {
        CHECK(start[b] <= end[b] && end[b] <= prediction.seconds);
        for (int32_t a = 0; a < b; a++) {
            CHECK(!directly_precedes(schedule, a, b, EVERY_DEVICE) || end[a] <= start[b]);
        }
    }
}

static void random_dags_are_scheduled_legally(void) {
    for (int trial = 0; trial < 400 && !check_failed_checks; trial++) {
        random_dag random = {.seed = trial, .devices = 1 + trial % 4};
        crl_schedule schedule;
        random.buffer_bytes = 8 << trial % 7;
        if (CHECK(schedule_random_dag(&system_memory, &random, &schedule) == CARACAL_OK) &&
            CHECK(schedule.steps == STEPS && schedule.devices == random.devices)) {
            check_form(&schedule);
            for (int32_t rank = EVERY_DEVICE; rank < random.devices; rank++) {
                CHECK(orders_every_conflict(&random, &schedule, rank));
            }
            CHECK(random.devices > 1 || !has_an_implied_wait(&schedule));
            check_simulated_order(&schedule);
        }
        crl_schedule_free(&system_memory, &schedule);
    }
}

static caracal_status schedule_and_simulate(const crl_memory *mem, const sample *unused) {
    random_dag random = {.seed = 1, .devices = 3, .buffer_bytes = 100};
    crl_hardware h100 = crl_h100();
    crl_schedule schedule;
    crl_prediction prediction;
    (void)unused;
    caracal_status status = schedule_random_dag(mem, &random, &schedule);
    if (status == CARACAL_OK) {
        status = crl_simulate(mem, &h100, &schedule, &prediction);
    }
    crl_schedule_free(mem, &schedule);
    return status;
}

static void each_failed_allocation_is_reported(void) {
    CHECK(fail_each_allocation(schedule_and_simulate, NULL) > 30);
}

int main(void) {
    RUN(random_dags_are_scheduled_legally);
    RUN(each_failed_allocation_is_reported);
    return check_exit_code();
}
