/* The search for pivots on the CPU. It takes each front to its end: the small ones a thread each,
 * and the large ones in turn, with the lines of every phase shared among the threads. */
#include "parts.h"

/* Below this order a front's phases are too short to share. */
enum { CRL_LEAST_SHARED_ORDER = 384 };

typedef struct crl_cpu_search {
    const crl_cpu *cpu;
    const crl_search_batch *batch;
    double shared_work; /* a front with more is shared */
    /* The phase in hand. */
    crl_search_front *front;
    int phase;
    int32_t first;
    int32_t piece;
} crl_cpu_search;

static double crl_search_work(const crl_search_front *front) {
    return (double)front->order * front->order * (front->candidates + CRL_BLOCK);
}

static int crl_is_shared_front(const crl_cpu_search *search, const crl_search_front *front) {
    return front->order >= CRL_LEAST_SHARED_ORDER && crl_search_work(front) > search->shared_work;
}

static void crl_search_piece(void *context, int64_t index, int worker) {
    const crl_cpu_search *search = (const crl_cpu_search *)context;
    crl_range lines;
    lines.first = search->first + (int32_t)index * search->piece;
    lines.end = CRL_MIN(lines.first + search->piece, search->front->order);
    search->cpu->routines->search_lines(search->cpu, search->batch, search->front, search->phase,
                                        lines, worker);
}

/* Runs a phase on the lines from the tile of `first` on. `worker` is -1 for all threads. */
static void crl_run_phase(crl_cpu_search *search, int phase, int32_t first, int worker) {
    int threads = search->cpu->threads;
    int32_t lines = search->front->order - first / CRL_TILE * CRL_TILE;
    int32_t tiles = worker < 0 ? lines / (2 * threads * CRL_TILE) : (int32_t)CRL_CPU_GRAIN;
    search->phase = phase;
    search->first = search->front->order - lines;
    search->piece = CRL_MAX(CRL_MIN(tiles, CRL_CPU_GRAIN), 1) * CRL_TILE;
    int32_t pieces = first < search->front->order ? CRL_CEIL_DIV(lines, search->piece) : 0;
    if (worker < 0) {
        crl_parallel_for(threads, pieces, crl_search_piece, search);
    }
    for (int32_t index = 0; worker >= 0 && index < pieces; index++) {
        crl_search_piece(search, index, worker);
    }
}

static void crl_search_front_to_end(crl_cpu_search search, crl_search_front *front, int worker) {
    search.front = front;
    if (search.batch->assembles) {
        crl_run_phase(&search, CRL_ASSEMBLING, 0, worker);
    }
    while (!front->is_done) {
        crl_range none = {0, 0};
        int32_t first = front->eliminated;
        search.cpu->routines->search_lines(search.cpu, search.batch, front, CRL_CHOOSING, none,
                                           CRL_MAX(worker, 0));
        for (int side = 0; side < CRL_SIDES && front->moves > 0; side++) {
            crl_move_labels(search.batch, front, side);
            crl_run_phase(&search, CRL_MOVING_ROWS + side, first, worker);
        }
        if (front->accepted > 0) {
            crl_run_phase(&search, CRL_SOLVING, front->eliminated, worker);
        }
        crl_run_phase(&search, CRL_UPDATING, front->eliminated, worker);
    }
}

static void crl_search_small_front(void *context, int64_t index, int worker) {
    const crl_cpu_search *search = (const crl_cpu_search *)context;
    if (!crl_is_shared_front(search, &search->batch->front[index])) {
        crl_search_front_to_end(*search, &search->batch->front[index], worker);
    }
}

CRL_INTERNAL void crl_search_on_cpu(void *context, const crl_search_batch *batch) {
    const crl_cpu *cpu = (const crl_cpu *)context;
    crl_cpu_search search = {cpu, batch, 0, NULL, 0, 0, 0};
    double work = 0;
    for (int32_t f = 0; f < batch->fronts; f++) {
        work += crl_search_work(&batch->front[f]);
    }
    int threads = work < CRL_CPU_PARALLEL_WORK ? 1 : cpu->threads;
    search.shared_work = threads > 1 ? work / (2 * threads) : HUGE_VAL;
    crl_parallel_for(threads, batch->fronts, crl_search_small_front, &search);
    for (int32_t f = 0; f < batch->fronts; f++) {
        if (crl_is_shared_front(&search, &batch->front[f])) {
            crl_search_front_to_end(search, &batch->front[f], -1);
        }
    }
}
