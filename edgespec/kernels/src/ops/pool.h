// A pool of threads in which work is claimed, never assigned: no thread waits for one that hasn't begun.
//
// The caller works too, and does whatever no helper has claimed. So a helper that is asleep, preempted or was
// never started costs nothing but its share of the speed. One thread at a time may call a pool.
#pragma once
#include "simd/kernels.h"

enum { MAX_THREADS = 64 };

typedef struct thread_pool thread_pool;
// `thread` is below the count that was asked for, and no two calls have the same one at once.
typedef void part_function(const void *work, int part, int thread);

// Without `own_helpers`, it starts no threads, and those of another runtime help through `pool_help`.
EXPORT thread_pool *es_pool_new(bool own_helpers);
// End the helpers. The next work starts new ones, which inherit the caller's cores.
EXPORT void es_pool_stop(thread_pool *pool);
EXPORT void es_pool_free(thread_pool *pool);

// Run every part once, on up to `threads` threads, and return when all are done.
void pool_run(thread_pool *pool, int threads, int parts, part_function *run, const void *work);
// Join the work in hand as this thread, from 1 up. False if there is none for it.
bool pool_help(thread_pool *pool, int thread);
