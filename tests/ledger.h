/* Allocator hooks that count a solver's memory, on the host and the GPU, and refuse some of it. */
#ifndef LEDGER_H
#define LEDGER_H

#include <pthread.h>

#include "../src/execute/executor.h"
#include "systems.h"

/* Refuses the allocations numbered from first_refused to last_refused; the first is number 1. */
typedef struct ledger {
    long requests;
    long live;
    long first_refused;
    long last_refused;
    size_t bytes; /* of all that were granted */
} ledger;

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;

static inline bool ledger_grants(ledger *book, size_t bytes) {
    pthread_mutex_lock(&ledger_lock);
    long number = ++book->requests;
    bool grants = number < book->first_refused || number > book->last_refused;
    book->live += grants;
    book->bytes += grants ? bytes : 0;
    pthread_mutex_unlock(&ledger_lock);
    return grants;
}

static inline void ledger_takes_back(ledger *book, const void *memory) {
    pthread_mutex_lock(&ledger_lock);
    book->live -= memory != NULL;
    pthread_mutex_unlock(&ledger_lock);
}

/* The memory comes dirty, so that nothing can count on zeros. */
static inline void *ledger_allocate(void *book, size_t bytes) {
    return ledger_grants(book, bytes) ? memset(zeroed(bytes, 1), 0xFF, bytes) : NULL;
}

static inline void ledger_release(void *book, void *memory) {
    ledger_takes_back(book, memory);
    free(memory);
}

#ifdef CARACAL_CUDA
static inline void *ledger_allocate_on_gpu(void *book, size_t bytes, void *stream) {
    (void)stream;
    return ledger_grants(book, bytes) ? crl_cuda_executor()->allocate(bytes) : NULL;
}

static inline void ledger_release_on_gpu(void *book, void *memory, size_t bytes, void *stream) {
    (void)bytes;
    (void)stream;
    ledger_takes_back(book, memory);
    crl_cuda_executor()->release(memory);
}
#endif

static inline void keep_ledger(ledger *book, caracal_options *options) {
    options->allocator = (caracal_allocator){ledger_allocate, ledger_release, book};
#ifdef CARACAL_CUDA
    options->device_allocator =
        (caracal_device_allocator){ledger_allocate_on_gpu, ledger_release_on_gpu, book};
#endif
}

/* Refuses just the k-th allocation from now. */
static inline void refuse_from_now(ledger *book, long k) {
    book->first_refused = book->requests + k;
    book->last_refused = book->first_refused;
}

/* Whether no refusal is still to come. */
static inline bool has_refused(const ledger *book) {
    return book->requests >= book->last_refused;
}

#endif
