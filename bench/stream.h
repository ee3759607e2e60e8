/* Streams that the host polls. Without a GPU they are null, and always idle. */
#ifndef BENCH_STREAM_H
#define BENCH_STREAM_H

#include <stdbool.h>

bool stream_create(void **stream);
/* Accepts NULL. */
void stream_destroy(void *stream);

/* These two leave a failed kernel to the executor, which meets the same error and reports it. */
void stream_wait(void *stream);
bool stream_is_busy(void *stream);

#endif
