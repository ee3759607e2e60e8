/* Where a benchmark keeps its data: on the GPU, or on the host when there is none. */
#ifndef BENCH_DEVICE_H
#define BENCH_DEVICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* From here on, acts as if there were no GPU. Call it before allocating anything. */
void device_choose_host(void);

bool device_is_gpu(void);
/* The GPU's name, or "CPU". */
const char *device_name(void);

/* NULL when out of memory. */
void *device_alloc(size_t bytes);
void device_free(void *memory);
/* Either side may be on the host. */
bool device_copy(void *to, const void *from, size_t bytes);
/* A new copy on the device, or NULL. */
void *device_upload(const void *host, size_t bytes);
/* Fills an array of doubles with NaN, so that no answer survives from an earlier solve. */
bool device_poison(void *memory, size_t bytes);

/* What the driver counts as taken, by anyone. 0 without a GPU. */
int64_t device_bytes_in_use(void);

/* The GB/s of a large copy from pinned host memory. NaN without a GPU. */
double device_link_rate(void);

/* Waits for all the GPU's work, then reads a wall clock. */
double device_clock_ms(void);

#endif
