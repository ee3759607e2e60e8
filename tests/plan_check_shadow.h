/* A shadow of the stores: what each value holds, and which steps have used it since it was written.
 * Uses are replayed in the order of issue, and a race is a pair that vector clocks leave unordered
 * (Fidge, 1988; Mattern, 1989). A plain plan is a schedule with a step for each launch. */
#ifndef CRL_CHECK_SHADOW_H
#define CRL_CHECK_SHADOW_H

#include "../src/base/message.h"
#include "../src/scale_out/spread/spread.h"

/* A piece of a matrix by columns, in a device's store or, with CRL_ON_HOST, in its host store. */
typedef struct crl_area {
    int32_t device;
    int64_t offset;
    int32_t ld;
    int32_t rows;
    int32_t cols;
} crl_area;

enum { CRL_HOLDS_NOTHING, CRL_HOLDS_PANEL, CRL_HOLDS_FACTORS, CRL_HOLDS_UPDATE };

typedef struct crl_content {
    int32_t kind;
    int32_t front;
    int32_t depth; /* how many of the front's pivots have been subtracted; 0 for factors */
} crl_content;

enum {
    CRL_USE_READ,     /* expects the content */
    CRL_USE_WRITE,    /* leaves the content, whatever was there */
    CRL_USE_SUBTRACT, /* expects the content's kind and front, and adds its depth */
    CRL_USE_SOLVE     /* expects the content, and leaves the front's factors */
};

/* The last use of a value. All values with the same past share one. */
typedef struct crl_history {
    crl_content content;
    int32_t writer; /* steps, or -1 */
    int32_t reader;
    int32_t before;    /* for a read, the history that it extends */
    int32_t successor; /* what the use numbered `seen_by` turns it into */
    int32_t seen_by;
} crl_history;

typedef struct crl_shadow {
    const crl_memory *mem;
    const crl_schedule *schedule;
    const crl_device_usage *usage; /* the sizes of each device's stores */
    const char *noun;              /* for a step, in messages */
    crl_message *message;
    int32_t step;         /* whose uses are being replayed; schedule->steps stands for a solve */
    int32_t *ended;       /* for each step, the last on each stream that ends before it starts */
    int64_t *first_value; /* of each device, in the next: its store, then its host store */
    int32_t *history_of_value;
    crl_history *history;
    int64_t histories;
    int64_t history_room;
    int32_t uses;
    int32_t written; /* the last history that the use in hand has made, or 0 */
} crl_shadow;

/* Takes a shadow with its first five fields set and the others zero. Checks the streams and waits.
 * Free the shadow even after a failure. */
CRL_INTERNAL caracal_status crl_shadow_start(crl_shadow *shadow);
CRL_INTERNAL void crl_shadow_free(crl_shadow *shadow);
CRL_INTERNAL caracal_status crl_shadow_use(crl_shadow *shadow, int use, crl_area area,
                                           crl_content content);
/* Reads `from`, whatever it holds, and leaves that in `to`, which has the same shape. */
CRL_INTERNAL caracal_status crl_shadow_copy(crl_shadow *shadow, crl_area to, crl_area from);

#endif
