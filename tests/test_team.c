/* Teams whose members are all in one process: simulated ones, and several on one GPU. */
#define _POSIX_C_SOURCE 200809L
#include "test_team.h"

#include <limits.h>

#include "backends.h"

static const int team_sizes[] = {1, 2, 3, 4, 8};

static void runs_schedules(caracal_solver *unused) {
    (void)unused;
    for (int size = 0; size < LENGTH(team_sizes); size++) {
        for (uint64_t seed = 0; seed < (on_gpu() ? 2 : 12); seed++) {
            fixture f;
            describe_team(&f, team_sizes[size], on_gpu(), NULL);
            f.hooks.shuffle_seed = seed;
            if (open_fixture(&f)) {
                CHECK(f.team.members == team_sizes[size] && f.team.locals == f.team.members);
                CHECK(f.team.first_local == 0 && !f.team.has_ranks);
                check_schedules(&f, 2);
                close_fixture(&f);
            }
        }
    }
}

/* How many of 20 orders give a wrong result. */
static int count_wrong_orders(const script *s) {
    int wrong = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        fixture f;
        describe_team(&f, s->schedule.devices, false, NULL);
        f.hooks.shuffle_seed = seed;
        if (open_fixture(&f)) {
            run_script(&f, s);
            expect_script(&f, s);
            wrong += !is_as_expected(&f);
            close_fixture(&f);
        }
    }
    return wrong;
}

static void shuffling_shows_a_missing_wait(void) {
    script *s = new_script(2);
    add_job(s, 0, cell(0, ON_DEVICE, 0));
    for (int job = 0; job < 50; job++) {
        add_job(s, 1, cell(1, ON_DEVICE, 1));
    }
    add_step(s, CRL_DO_SEND, CRL_FIRST_RECEIVE_STREAM, cell(1, ON_DEVICE, 1),
             cell(0, ON_DEVICE, 0));
    add_wait(s, 50);
    CHECK(count_wrong_orders(s) > 0);
    add_wait(s, 0);
    CHECK(count_wrong_orders(s) == 0);
    free(s);
}

static void refuses_copies_outside_the_buffers(caracal_solver *unused) {
    (void)unused;
    const crl_address outside[] = {{1, ON_DEVICE, BUFFER_BYTES - CELL_BYTES + 1},
                                   {1, ON_DEVICE, -1},
                                   {1, ON_DEVICE, INT64_MAX},
                                   {1, USED_BUFFERS, 0},
                                   {1, CRL_BUFFERS, 0},
                                   {2, ON_DEVICE, 0}};
    fixture f;
    describe_team(&f, 2, on_gpu(), NULL);
    if (!open_fixture(&f)) {
        return;
    }
    for (int trial = 0; trial < 2 * LENGTH(outside); trial++) {
        script *s = new_script(2);
        crl_address ends[] = {outside[trial / 2], cell(0, ON_DEVICE, 0)};
        add_step(s, CRL_DO_SEND, CRL_FIRST_RECEIVE_STREAM, ends[trial % 2], ends[1 - trial % 2]);
        run_script(&f, s);
        CHECK(crl_team_wait(&f.team, 0, &f.message) == CARACAL_INTERNAL_ERROR);
        CHECK(strstr(f.message.text, "outside the buffers"));
        free(s);
    }
    script *too_wide = ring_script(3);
    CHECK(crl_team_prepare(&f.team, &too_wide->schedule, &f.message) == CARACAL_INTERNAL_ERROR);
    free(too_wide);
    check_schedules(&f, 1);
    close_fixture(&f);
}

static void needs_no_ranks(caracal_solver *unused) {
    (void)unused;
    fixture f;
    describe_team(&f, 0, on_gpu(), NULL);
    if (!open_fixture(&f)) {
        return;
    }
    int value = 7;
    CHECK(f.team.members == 1 && f.team.staging_bytes == 0);
    CHECK(on_gpu() ? crl_free_bytes_on(&f.context, 0) > 0
                   : crl_free_bytes_on(&f.context, 0) == INT64_MAX);
    CHECK(crl_team_agree(&f.team, CARACAL_SINGULAR, &f.message) == CARACAL_SINGULAR);
    CHECK(crl_team_broadcast(&f.team, 0, &value, sizeof value, &f.message) == CARACAL_OK);
    CHECK(crl_team_send(&f.team, 0, &value, sizeof value, &f.message) == CARACAL_INTERNAL_ERROR);
    check_schedules(&f, 1);
    close_fixture(&f);
    crl_close_team(&f.team);
}

static void aligns_pinned_memory(caracal_solver *unused) {
    (void)unused;
    const size_t sizes[] = {0, 1, 255, 256, 4097, (40 << 20) + 1};
    fixture f;
    describe_team(&f, 2, on_gpu(), NULL);
    if (!open_fixture(&f)) {
        return;
    }
    for (int size = 0; size < LENGTH(sizes); size++) {
        char *memory = crl_allocate_pinned(&f.context, sizes[size]);
        if (CHECK(memory && (uintptr_t)memory % 256 == 0)) {
            memset(memory, 1, sizes[size]);
        }
#ifdef CARACAL_CUDA
        void *as_kernels_see_it = NULL;
        CHECK(!on_gpu() ||
              (cudaHostGetDevicePointer(&as_kernels_see_it, memory, 0) == cudaSuccess &&
               as_kernels_see_it == memory));
#endif
        crl_release_pinned(&f.context, memory);
    }
    CHECK(!crl_allocate_pinned(&f.context, SIZE_MAX));
    crl_release_pinned(&f.context, NULL);
    check_schedules(&f, 1);
    close_fixture(&f);
}

/* Opening and preparing may fail for lack of memory. Running then needs none. */
static void survives_failed_allocations(caracal_solver *unused) {
    (void)unused;
    script *s = random_script(3, 100, 5);
    caracal_status status = CARACAL_OUT_OF_MEMORY;
    ledger book = {0};
    fixture f;
    describe_team(&f, 3, on_gpu(), NULL);
    keep_ledger(&book, &f.options);
    for (long refused = 1; status == CARACAL_OUT_OF_MEMORY; refused++) {
        book = (ledger){.first_refused = refused, .last_refused = LONG_MAX};
        status = crl_open_team(&f.request, &f.team, &f.message);
        if (status == CARACAL_OK) {
            status = crl_team_prepare(&f.team, &s->schedule, &f.message);
        }
        crl_close_team(&f.team);
        CHECK(book.live == 0 && (refused > 1 || status == CARACAL_OUT_OF_MEMORY));
    }
    book.last_refused = 0;
    if (CHECK(status == CARACAL_OK) && open_fixture(&f)) {
        CHECK(crl_team_prepare(&f.team, &s->schedule, &f.message) == CARACAL_OK);
        long requests = book.requests;
        run_script(&f, s);
        CHECK(book.requests == requests);
        expect_script(&f, s);
        CHECK(is_as_expected(&f));
        close_fixture(&f);
    }
    free(s);
}

static void check_refusal(fixture *f, caracal_status status, const char *words) {
    CHECK(crl_open_team(&f->request, &f->team, &f->message) == status);
    if (!CHECK(strstr(f->message.text, words))) {
        printf("  %s\n", f->message.text);
    }
    CHECK(!f->team.transport);
}

static void explains_bad_requests(void) {
    fixture f;
    describe_team(&f, CARACAL_MOST_DEVICES + 1, false, NULL);
    check_refusal(&f, CARACAL_INVALID_INPUT, "device_count is 17");
    describe_team(&f, 0, false, NULL);
    f.options.communicator = &f;
    check_refusal(&f, CARACAL_UNSUPPORTED, "CARACAL_NCCL");
    describe_team(&f, 2, true, NULL);
    f.options.devices[1] = 99;
    if (gpu_is_present()) {
        check_refusal(&f, CARACAL_INVALID_INPUT, "no device 99");
    } else {
        check_refusal(&f, CARACAL_NO_GPU, "no GPU");
    }
}

#ifdef CARACAL_CUDA
static void replay_in_a_graph(fixture *f, const script *s) {
    cudaStream_t stream = f->options.stream;
    cudaGraph_t graph = NULL;
    cudaGraphExec_t runnable = NULL;
    CHECK(crl_team_prepare(&f->team, &s->schedule, &f->message) == CARACAL_OK);
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    run_script(f, s);
    CHECK(crl_team_wait(&f->team, 0, &f->message) == CARACAL_OK);
    if (CHECK(cudaStreamEndCapture(stream, &graph) == cudaSuccess) &&
        CHECK(cudaGraphInstantiateWithFlags(&runnable, graph, 0) == cudaSuccess)) {
        for (int replay = 0; replay < 2; replay++) {
            CHECK(cudaGraphLaunch(runnable, stream) == cudaSuccess);
            expect_script(f, s);
        }
        CHECK(is_as_expected(f));
        cudaGraphExecDestroy(runnable);
        cudaGraphDestroy(graph);
    }
}
#endif

static void runs_in_the_callers_graph(void) {
    if (!gpu_is_present()) {
        check_skip("no GPU");
        return;
    }
#ifdef CARACAL_CUDA
    cudaStream_t stream = NULL;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) == cudaSuccess);
    script *s = random_script(1, MOST_STEPS, 3);
    fixture f;
    describe_team(&f, 1, true, NULL);
    f.options.stream = stream;
    if (open_fixture(&f)) {
        CHECK(crl_team_stream(&f.team, 0) == stream);
        replay_in_a_graph(&f, s);
        check_schedules(&f, 1);
        close_fixture(&f);
    }
    free(s);
    cudaStreamDestroy(stream);
#endif
}

int main(void) {
    RUN_ON_BACKENDS(runs_schedules);
    RUN(shuffling_shows_a_missing_wait);
    RUN_ON_BACKENDS(refuses_copies_outside_the_buffers);
    RUN_ON_BACKENDS(needs_no_ranks);
    RUN_ON_BACKENDS(aligns_pinned_memory);
    RUN_ON_BACKENDS(survives_failed_allocations);
    RUN(explains_bad_requests);
    RUN(runs_in_the_callers_graph);
    return check_exit_code();
}
