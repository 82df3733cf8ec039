// Sharing a node's parts among threads of unequal speed.
//
// Each thread starts on its own run of parts, which keeps its reads sequential, then helps with the others'.
#pragma once
#include "simd/kernels.h"
#include <stdatomic.h>

enum { MAX_THREADS = 64 };

// Spaced so that two counters never share a cache line or its prefetched pair.
typedef struct {
  atomic_int value;
  char spacing[2 * CACHE_LINE - sizeof(atomic_int)];
} counter;

typedef struct {
  counter taken[MAX_THREADS];
} work_queue;

typedef struct {
  int thread, threads, runs_emptied;
} worker;

INLINE int count_up(counter *c) { return atomic_fetch_add_explicit(&c->value, 1, memory_order_acq_rel); }
INLINE int count_of(counter *c) { return atomic_load_explicit(&c->value, memory_order_acquire); }
INLINE void reset_count(counter *c) { atomic_store_explicit(&c->value, 0, memory_order_relaxed); }

// The next of `parts` for this worker, or -1 when all are taken.
INLINE int take_part(work_queue *queue, worker *w, int parts) {
  for (; w->runs_emptied < w->threads; w->runs_emptied++) {
    int run = (w->thread + w->runs_emptied) % w->threads;
    int part = parts * run / w->threads + count_up(&queue->taken[run]);
    if (part < parts * (run + 1) / w->threads)
      return part;
  }
  return -1;
}

INLINE void reset_queue(work_queue *queue, int threads) {
  for (int run = 0; run < threads; run++)
    reset_count(&queue->taken[run]);
}

INLINE void wait_for_count(counter *c, int wanted) {
  while (count_of(c) < wanted) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
  }
}
