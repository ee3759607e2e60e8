/* A heap of vertices by distance, in which a vertex's distance may fall. */
#ifndef CRL_HEAP_H
#define CRL_HEAP_H

#include "scratch.h"

enum { CRL_HEAP_ARITY = 4 };

typedef struct crl_heap_item {
    double distance;
    int32_t vertex;
} crl_heap_item;

typedef struct crl_heap {
    crl_heap_item *item; /* the first is the nearest */
    int32_t *place;      /* of each vertex, while it is in the heap */
    int32_t size;
} crl_heap;

/* An empty heap for n vertices. The scratch tells whether memory sufficed. */
static inline crl_heap crl_heap_on(crl_scratch *scratch, int32_t n) {
    crl_heap heap = {NULL, NULL, 0};
    heap.place = CRL_PUSH(scratch, int32_t, n);
    heap.item = CRL_PUSH(scratch, crl_heap_item, n);
    return heap;
}

static inline void crl_heap_put(crl_heap *heap, int32_t place, crl_heap_item item) {
    heap->item[place] = item;
    heap->place[item.vertex] = place;
}

/* Adds a new vertex, or gives one that is in the heap a shorter distance. */
static inline void crl_heap_offer(crl_heap *heap, int32_t vertex, double distance, int is_new) {
    crl_heap_item item = {distance, vertex};
    int32_t place = is_new ? heap->size++ : heap->place[vertex];
    while (place > 0) {
        int32_t above = (place - 1) / CRL_HEAP_ARITY;
        if (heap->item[above].distance <= distance) {
            break;
        }
        crl_heap_put(heap, place, heap->item[above]);
        place = above;
    }
    crl_heap_put(heap, place, item);
}

static inline crl_heap_item crl_heap_pop(crl_heap *heap) {
    const crl_heap_item *item = heap->item;
    int32_t size = --heap->size;
    crl_heap_item nearest = item[0];
    crl_heap_item last = item[size];
    int64_t place = 0;
    for (int64_t child = 1; child < size; child = CRL_HEAP_ARITY * place + 1) {
        int64_t end = CRL_MIN(child + CRL_HEAP_ARITY, size);
        double least = item[child].distance;
        for (int64_t other = child + 1; other < end; other++) {
            child = item[other].distance < least ? other : child;
            least = CRL_MIN(item[other].distance, least);
        }
        if (least >= last.distance) {
            break;
        }
        crl_heap_put(heap, (int32_t)place, item[child]);
        place = child;
    }
    crl_heap_put(heap, (int32_t)place, last);
    return nearest;
}

#endif
