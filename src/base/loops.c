/* Cutting loops into pieces for threads. */
#include "loops.h"

#include "threads.h"

enum { CRL_LOOP_PIECES = 128, CRL_LOOP_LEAST_ENTRIES = 30000 };

CRL_INTERNAL int crl_threads_for(int threads, int64_t entries) {
    return entries < CRL_LOOP_LEAST_ENTRIES ? 1 : threads;
}

typedef struct crl_fresh_array {
    char *memory;
    size_t bytes;
    size_t lead; /* from the start of its first huge page */
} crl_fresh_array;

static void crl_touch_huge_page(void *context, int64_t page, int worker) {
    const crl_fresh_array *array = (const crl_fresh_array *)context;
    const size_t small_page = 4096;
    size_t first = (size_t)page * CRL_HUGE_PAGE;
    size_t end = CRL_MIN(first + CRL_HUGE_PAGE - array->lead, array->bytes);
    (void)worker;
    for (size_t at = page > 0 ? first - array->lead : 0; at < end; at += small_page) {
        array->memory[at] = 0;
    }
}

CRL_INTERNAL void crl_fault_in(int threads, void *memory, size_t bytes) {
    crl_fresh_array array = {(char *)memory, bytes, (uintptr_t)memory % CRL_HUGE_PAGE};
    crl_parallel_for(threads, (int64_t)CRL_CEIL_DIV(array.lead + bytes, CRL_HUGE_PAGE),
                     crl_touch_huge_page, &array);
}

CRL_INTERNAL void *crl_alloc_for_threads(const crl_memory *mem, int threads, int64_t count,
                                         size_t size) {
    void *memory = crl_alloc(mem, count, size);
    if (memory && threads > 1 && (size_t)count * size >= 2 * (size_t)CRL_HUGE_PAGE) {
        crl_fault_in(threads, memory, (size_t)count * size);
    }
    return memory;
}

typedef struct crl_flat_loop {
    crl_range_job job; /* NULL if the loop runs `test` */
    crl_range_test test;
    void *context;
    int32_t count;
    int pieces;
    int failed[CRL_LOOP_PIECES];
} crl_flat_loop;

static void crl_flat_piece(void *context, int64_t piece, int worker) {
    crl_flat_loop *loop = (crl_flat_loop *)context;
    int32_t begin = crl_chunk_start(loop->count, loop->pieces, piece);
    int32_t end = crl_chunk_start(loop->count, loop->pieces, piece + 1);
    (void)worker;
    if (loop->job) {
        loop->job(loop->context, begin, end);
    } else {
        loop->failed[piece] = !loop->test(loop->context, begin, end);
    }
}

static int crl_run_flat_loop(int threads, crl_flat_loop *loop) {
    loop->pieces = threads > 1 ? CRL_MIN(loop->count, (int)CRL_LOOP_PIECES) : 1;
    crl_parallel_for(threads, loop->pieces, crl_flat_piece, loop);
    int failed = 0;
    for (int piece = 0; piece < loop->pieces; piece++) {
        failed |= loop->failed[piece];
    }
    return !failed;
}

CRL_INTERNAL void crl_for_ranges(int threads, int32_t count, crl_range_job job, void *context) {
    crl_flat_loop loop = {job, NULL, context, count, 0, {0}};
    crl_run_flat_loop(threads, &loop);
}

CRL_INTERNAL int crl_all_ranges(int threads, int32_t count, crl_range_test test, void *context) {
    crl_flat_loop loop = {NULL, test, context, count, 0, {0}};
    return crl_run_flat_loop(threads, &loop);
}

/* An item's span is itself and all that it waits for. Spans are nested or apart. A wave runs the
 * items whose spans are longer than `done` and no longer than `limit`, which then doubles. */
typedef struct crl_nested_loop {
    crl_range_job job;
    void *context;
    const int32_t *first; /* of each item's span */
    int32_t done;
    int32_t limit;
    int32_t cut[2 * CRL_LOOP_PIECES + 1]; /* descending */
} crl_nested_loop;

static int crl_is_in_wave(const crl_nested_loop *loop, int32_t v) {
    int32_t span = v + 1 - loop->first[v];
    return span > loop->done && span <= loop->limit;
}

static void crl_nested_piece(void *context, int64_t piece, int worker) {
    const crl_nested_loop *loop = (const crl_nested_loop *)context;
    int32_t stop = loop->cut[piece];
    (void)worker;
    for (int32_t v = loop->cut[piece + 1]; v < stop; v++) {
        int32_t begin = v;
        while (v < stop && crl_is_in_wave(loop, v)) {
            v++;
        }
        if (v > begin) {
            loop->job(loop->context, begin, v);
        }
    }
}

/* Cuts between the spans of the wave, into pieces longer than half its limit. Returns how many. */
static int crl_cut_wave(crl_nested_loop *loop, int32_t count) {
    int pieces = 0;
    loop->cut[0] = count;
    for (int32_t end = count; end > 0;) {
        int32_t first = loop->first[end - 1];
        end = end - first <= loop->limit ? first : end - 1;
        if (end == 0 || loop->cut[pieces] - end > loop->limit / 2) {
            loop->cut[++pieces] = end;
        }
    }
    return pieces;
}

CRL_INTERNAL void crl_for_nested(int threads, int32_t count, int32_t *reach, crl_range_job job,
                                 void *context) {
    if (threads <= 1) {
        job(context, 0, count);
        return;
    }
    for (int32_t v = 0; v < count; v++) {
        int32_t first = v;
        while (first > reach[v]) {
            first = reach[first - 1];
        }
        reach[v] = first;
    }
    crl_nested_loop loop = {job, context, reach, 0, count / CRL_LOOP_PIECES + 1, {0}};
    while (loop.done < count) {
        crl_parallel_for(threads, crl_cut_wave(&loop, count), crl_nested_piece, &loop);
        loop.done = loop.limit;
        loop.limit = (int32_t)CRL_MIN(2 * (int64_t)loop.limit, count);
    }
}

CRL_INTERNAL void crl_for_subtrees(int threads, int32_t count, const int32_t *parent,
                                   int32_t *scratch, crl_range_job job, void *context) {
    int32_t *first_child = scratch;
    if (threads > 1) {
        crl_fill(first_child, count, count);
        for (int32_t v = count - 1; v >= 0; v--) {
            if (parent[v] >= 0) {
                first_child[parent[v]] = v;
            }
        }
    }
    crl_for_nested(threads, count, first_child, job, context);
}
