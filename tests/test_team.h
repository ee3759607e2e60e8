/* Schedules for the tests of teams, and what they must leave in memory.
 *
 * A job copies a cell to its own place in a log, and then overwrites half of the cell. So any two
 * steps that touch a cell in the wrong order leave a trace. */
#ifndef TEST_TEAM_H
#define TEST_TEAM_H

#include <time.h>
#ifdef CARACAL_CUDA
#include <cuda_runtime_api.h>
#endif

#include "../src/context/context.h"
#include "ledger.h"
#include "ranks.h"
#include "systems.h"

enum { ON_DEVICE, IN_HOST, LOG, USED_BUFFERS };
enum { CELLS = 6, CELL_BYTES = 1000, MOST_STEPS = 300, BUFFER_BYTES = MOST_STEPS * CELL_BYTES };

/* ---- Making schedules ---- */

typedef struct script {
    crl_schedule schedule;
    crl_step step[MOST_STEPS]; /* a job's cell is its `to` */
    int32_t wait[MOST_STEPS * MOST_STEPS / 2];
} script;

static inline script *new_script(int devices) {
    script *s = zeroed(1, sizeof *s);
    s->schedule = (crl_schedule){.devices = devices, .step = s->step, .wait = s->wait};
    return s;
}

static inline crl_address cell(int device, int buffer, int index) {
    return (crl_address){device, buffer, (int64_t)index * CELL_BYTES};
}

static inline void add_step(script *s, int action, int stream, crl_address to, crl_address from) {
    s->step[s->schedule.steps] = (crl_step){.action = action,
                                            .device = to.device,
                                            .job = (int32_t)s->schedule.steps,
                                            .urgency = stream % CRL_URGENCIES,
                                            .stream = stream,
                                            .first_wait = (int32_t)s->schedule.waits,
                                            .to = to,
                                            .from = from,
                                            .bytes = CELL_BYTES};
    s->schedule.steps++;
}

static inline void add_job(script *s, int stream, crl_address target) {
    add_step(s, CRL_DO_WORK, stream, target, target);
}

/* For the step that was added last. */
static inline void add_wait(script *s, int earlier) {
    s->wait[s->schedule.waits++] = earlier;
    s->step[s->schedule.steps - 1].waits++;
    s->step[earlier].is_awaited = 1;
}

static inline bool is_same_cell(crl_address a, crl_address b) {
    return a.device == b.device && a.buffer == b.buffer && a.offset == b.offset;
}

/* Waits for the last writer of each cell that the step touches, and for the target's readers. */
static inline void add_needed_waits(script *s) {
    const crl_step *step = &s->step[s->schedule.steps - 1];
    bool seeks_target = true;
    bool seeks_source = true;
    for (int index = step->job - 1; index >= 0; index--) {
        const crl_step *earlier = &s->step[index];
        bool wrote_target = seeks_target && is_same_cell(earlier->to, step->to);
        bool read_target = seeks_target && is_same_cell(earlier->from, step->to);
        bool wrote_source = seeks_source && is_same_cell(earlier->to, step->from);
        bool shares_stream = earlier->device == step->device && earlier->stream == step->stream;
        if ((wrote_target || read_target || wrote_source) && !shares_stream) {
            add_wait(s, index);
        }
        seeks_target &= !wrote_target;
        seeks_source &= !wrote_source;
    }
}

static inline void add_random_step(script *s, uint64_t *seed) {
    int devices = s->schedule.devices;
    int device = random_below(seed, devices);
    crl_address near_cell = cell(device, ON_DEVICE, random_below(seed, CELLS));
    crl_address host_cell = cell(device, IN_HOST, random_below(seed, CELLS));
    int kind = random_below(seed, 9);
    if (kind < 4) {
        add_step(s, kind ? CRL_DO_WORK : CRL_DO_NOTHING, random_below(seed, CRL_STREAMS), near_cell,
                 near_cell);
    } else if (kind == 4) {
        add_step(s, CRL_DO_FETCH, CRL_FETCH_STREAM, near_cell, host_cell);
    } else if (kind == 5 || devices <= 1) {
        add_step(s, CRL_DO_WRITE_BACK, CRL_WRITE_BACK_STREAM, host_cell, near_cell);
    } else {
        int sender = (device + 1 + random_below(seed, devices - 1)) % devices;
        int buffer = random_below(seed, 4) ? ON_DEVICE : IN_HOST;
        crl_address from = cell(sender, buffer, random_below(seed, CELLS));
        add_step(s, CRL_DO_SEND, CRL_FIRST_RECEIVE_STREAM + random_below(seed, CRL_URGENCIES),
                 kind == 6 ? host_cell : near_cell, from);
    }
    add_needed_waits(s);
}

static inline script *random_script(int devices, int steps, uint64_t seed) {
    script *s = new_script(devices);
    for (int index = 0; index < steps; index++) {
        add_random_step(s, &seed);
    }
    return s;
}

/* One cell goes round all devices twice, and each works on it. */
static inline script *ring_script(int devices) {
    script *s = new_script(devices);
    for (int turn = 0; turn < 2 * devices; turn++) {
        crl_address here = cell(turn % devices, ON_DEVICE, turn / devices);
        add_job(s, turn % CRL_STREAMS, here);
        add_needed_waits(s);
        crl_address next = cell((turn + 1) % devices, ON_DEVICE, (turn + 1) / devices);
        add_step(s, CRL_DO_SEND, CRL_FIRST_RECEIVE_STREAM, next, here);
        add_needed_waits(s);
    }
    return s;
}

/* ---- A team, with buffers ---- */

typedef struct fixture {
    caracal_options options;
    crl_hooks hooks;
    crl_team_request request;
    crl_team team;
    crl_context context; /* it has only the team */
    crl_message message;
    crl_buffers buffers[MOST_RANKS];
    unsigned char (*expected)[USED_BUFFERS][BUFFER_BYTES]; /* of all members */
} fixture;

static inline void pause_briefly(void *unused) {
    (void)unused;
    nanosleep(&(struct timespec){0, 100000}, NULL);
}

static inline void copy_on(const fixture *f, void *stream, void *to, const void *from, size_t n) {
#ifdef CARACAL_CUDA
    if (f->request.is_on_gpu) {
        CHECK(cudaMemcpyAsync(to, from, n, cudaMemcpyDefault, stream) == cudaSuccess);
        return;
    }
#endif
    (void)f;
    (void)stream;
    memcpy(to, from, n);
}

static inline void do_job(void *context, const crl_step *step, void *stream) {
    const fixture *f = context;
    const crl_buffers *own = &f->buffers[step->device - f->team.first_local];
    char *target = (char *)own->memory[step->to.buffer] + step->to.offset;
    copy_on(f, stream, (char *)own->memory[LOG] + step->job * CELL_BYTES, target, CELL_BYTES);
#ifdef CARACAL_CUDA
    if (f->request.is_on_gpu) {
        /* Without a delay, the GPU would end each step before the host issues the next. */
        CHECK(step->job % 4 || cudaLaunchHostFunc(stream, pause_briefly, NULL) == cudaSuccess);
        CHECK(cudaMemsetAsync(target, step->job % 256, CELL_BYTES / 2, stream) == cudaSuccess);
        return;
    }
#endif
    memset(target, step->job % 256, CELL_BYTES / 2);
}

/* `rank` is NULL for one process, whose members all share GPU 0. */
static inline void describe_team(fixture *f, int members, bool on_gpu, const test_rank *rank) {
    memset(f, 0, sizeof *f);
    f->context.team = &f->team;
    f->options.device_count = rank ? 0 : members;
    f->options.communicator = rank ? rank->communicator : NULL;
    f->options.timeout = 60;
    use_test_transport(&f->hooks, rank ? rank->link : NULL, 0);
    f->request = (crl_team_request){&f->options.allocator, &f->options, on_gpu, &f->hooks};
}

static inline void *new_buffer(fixture *f, int buffer) {
#ifdef CARACAL_CUDA
    void *memory = NULL;
    if (f->request.is_on_gpu && buffer != IN_HOST) {
        return cudaMalloc(&memory, BUFFER_BYTES) == cudaSuccess ? memory : NULL;
    }
#endif
    (void)buffer;
    return crl_allocate_pinned(&f->context, BUFFER_BYTES);
}

static inline void free_buffer(fixture *f, int buffer, void *memory) {
#ifdef CARACAL_CUDA
    if (f->request.is_on_gpu && buffer != IN_HOST) {
        cudaFree(memory);
        return;
    }
#endif
    (void)buffer;
    crl_release_pinned(&f->context, memory);
}

static inline bool open_fixture(fixture *f) {
    if (!CHECK(crl_open_team(&f->request, &f->team, &f->message) == CARACAL_OK)) {
        printf("  %s\n", f->message.text);
        return false;
    }
    uint64_t seed = 1;
    f->expected = zeroed((size_t)f->team.members, sizeof *f->expected);
    for (int member = 0; member < f->team.members; member++) {
        for (int byte = 0; byte < CELLS * CELL_BYTES; byte++) {
            f->expected[member][ON_DEVICE][byte] = (unsigned char)crl_random(&seed);
            f->expected[member][IN_HOST][byte] = (unsigned char)crl_random(&seed);
        }
    }
    for (int local = 0; local < f->team.locals; local++) {
        int member = f->team.first_local + local;
        crl_team_enter(&f->team, member);
        for (int buffer = 0; buffer < USED_BUFFERS; buffer++) {
            f->buffers[local].memory[buffer] = new_buffer(f, buffer);
            f->buffers[local].bytes[buffer] = BUFFER_BYTES;
            copy_on(f, crl_team_stream(&f->team, member), f->buffers[local].memory[buffer],
                    f->expected[member][buffer], BUFFER_BYTES);
        }
    }
    crl_team_leave(&f->team);
    return true;
}

static inline void close_fixture(fixture *f) {
    for (int local = 0; local < f->team.locals; local++) {
        for (int buffer = 0; buffer < USED_BUFFERS; buffer++) {
            free_buffer(f, buffer, f->buffers[local].memory[buffer]);
        }
    }
    crl_close_team(&f->team);
    free(f->expected);
}

/* Takes the steps one by one, on the expected memory. */
static inline void expect_script(fixture *f, const script *s) {
    for (const crl_step *step = s->step; step < s->step + s->schedule.steps; step++) {
        unsigned char *to = f->expected[step->to.device][step->to.buffer] + step->to.offset;
        if (step->action == CRL_DO_WORK) {
            memcpy(f->expected[step->device][LOG] + step->job * CELL_BYTES, to, CELL_BYTES);
            memset(to, step->job % 256, CELL_BYTES / 2);
        } else if (step->action != CRL_DO_NOTHING) {
            memcpy(to, f->expected[step->from.device][step->from.buffer] + step->from.offset,
                   CELL_BYTES);
        }
    }
}

static inline void run_script(fixture *f, const script *s) {
    crl_team_run(&f->team, &s->schedule, f->buffers, do_job, f);
}

/* It reads on the members' own streams, which must have waited for the schedules. */
static inline bool is_as_expected(fixture *f) {
    size_t bytes = (size_t)f->team.locals * sizeof *f->expected;
    unsigned char(*found)[USED_BUFFERS][BUFFER_BYTES] = crl_allocate_pinned(&f->context, bytes);
    for (int local = f->team.locals - 1; local >= 0; local--) {
        void *stream = crl_team_stream(&f->team, f->team.first_local + local);
        for (int buffer = 0; buffer < USED_BUFFERS; buffer++) {
            copy_on(f, stream, found[local][buffer], f->buffers[local].memory[buffer],
                    BUFFER_BYTES);
        }
    }
    if (!CHECK(crl_team_wait(&f->team, 1, &f->message) == CARACAL_OK)) {
        printf("  %s\n", f->message.text);
    }
    bool is_same = memcmp(found, f->expected[f->team.first_local], bytes) == 0;
    crl_release_pinned(&f->context, found);
    return is_same;
}

/* Prepares a hand-made schedule and two random ones, and then runs them in turn. */
static inline void check_schedules(fixture *f, int rounds) {
    int members = f->team.members;
    script *scripts[] = {ring_script(members), random_script(members, MOST_STEPS, 1),
                         random_script(members, MOST_STEPS / 3, 2 + f->hooks.shuffle_seed % 100),
                         new_script(members)};
    for (int which = 0; which < LENGTH(scripts); which++) {
        CHECK(crl_team_prepare(&f->team, &scripts[which]->schedule, &f->message) == CARACAL_OK);
    }
    for (int turn = 0; turn < rounds * LENGTH(scripts); turn++) {
        run_script(f, scripts[turn % LENGTH(scripts)]);
        expect_script(f, scripts[turn % LENGTH(scripts)]);
    }
    CHECK(is_as_expected(f));
    for (int which = 0; which < LENGTH(scripts); which++) {
        free(scripts[which]);
    }
}

#endif
