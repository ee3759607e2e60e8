/* The ledger: for every byte of some buffers, the step that wrote it last and those that have read
 * it since. */
#ifndef CRL_LEDGER_H
#define CRL_LEDGER_H

#include "../base/base.h"

/* Bytes with one history. A buffer's extents cover it, and form a search tree. */
typedef struct crl_extent {
    int64_t first;
    int64_t end;
    int32_t child[2];
    int32_t writer;  /* these two are -1 for none */
    int32_t reading; /* the latest */
} crl_extent;

/* An item in a list of readers. Extents share the tails of their lists. */
typedef struct crl_reading {
    int32_t step;
    int32_t earlier;
} crl_reading;

/* Hears of a step that the present one conflicts with: maybe many times, and maybe of itself. */
typedef void crl_conflict_handler(void *context, int32_t step);

typedef struct crl_ledger {
    const crl_memory *mem;
    crl_conflict_handler *on_conflict;
    void *context;
    int32_t *root; /* for each buffer */
    crl_extent *extent;
    int32_t extents;
    int32_t spare; /* unused extents, linked by child[0] */
    int64_t extent_room;
    crl_reading *reading;
    int32_t readings;
    int64_t reading_room;
} crl_ledger;

/* This and crl_ledger_record return whether memory sufficed. Close the ledger either way. */
CRL_INTERNAL int crl_open_ledger(const crl_memory *mem, int32_t buffers,
                                 crl_conflict_handler *on_conflict, void *context,
                                 crl_ledger *ledger);
CRL_INTERNAL void crl_close_ledger(crl_ledger *ledger);
/* Records an access to the bytes from `first` to `end`. Steps come in ascending order. */
CRL_INTERNAL int crl_ledger_record(crl_ledger *ledger, int32_t step, int32_t buffer, int64_t first,
                                   int64_t end, int writes);

#endif
