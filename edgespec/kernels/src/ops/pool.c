#include "threads.h"

#include "pool.h"
#include <stdatomic.h>
#include <stdlib.h>

enum {
  // A helper spins across the small nodes of a pass, then lets any other thread have its core, then sleeps.
  SPIN_NS = 4000,
  AWAKE_NS = 250000,
  // A part that takes this much longer than the caller's own has a helper that lost its core.
  PATIENCE_NS = 50000,
};

// Spaced so that two never share a cache line or its prefetched pair.
typedef struct {
  atomic_int value;
  char spacing[2 * CACHE_LINE - sizeof(atomic_int)];
} counter;

typedef struct {
  thread_pool *pool;
  thread_handle handle;
  mutex mutex;
  condition woken;
} member;

struct thread_pool {
  // Each thread starts on its own run of parts, which keeps its reads sequential, then takes from the others'.
  counter taken[MAX_THREADS];
  counter finished; // of the helpers that joined
  // A bit for each thread. A helper joins by clearing its bit in `offered`, and the work stays as it is until then.
  _Atomic uint64_t offered, sleeping;
  atomic_bool stopping;
  part_function *run;
  const void *work;
  int parts, threads;

  bool own_helpers;
  int started; // the caller included, which is member 0
  member members[MAX_THREADS];
};

static uint64_t bit(int thread) { return (uint64_t)1 << thread; }

static int take_parts(thread_pool *pool, int thread) {
  int done = 0, threads = pool->threads;
  for (int turn = 0; turn < threads; turn++) {
    int run = (thread + turn) % threads;
    int first = (int)((int64_t)pool->parts * run / threads), end = (int)((int64_t)pool->parts * (run + 1) / threads);
    for (int part; (part = first + atomic_fetch_add_explicit(&pool->taken[run].value, 1, memory_order_relaxed)) < end;)
      pool->run(pool->work, part, thread), done++;
  }
  return done;
}

static void wake(thread_pool *pool, uint64_t threads) {
  if (!(atomic_load(&pool->sleeping) & threads))
    return;
  for (uint64_t left = atomic_fetch_and(&pool->sleeping, ~threads) & threads; left; left &= left - 1) {
    member *m = &pool->members[__builtin_ctzll(left)];
    lock(&m->mutex), unlock(&m->mutex); // so that it is either waiting already, or has yet to look at its bit
    notify(&m->woken);
  }
}

// The caller sets its bit in `sleeping` and then looks once more for its reason to wake, so that none is missed.
static void sleep_unless(thread_pool *pool, int thread, bool awake) {
  member *m = &pool->members[thread];
  if (awake)
    atomic_fetch_and(&pool->sleeping, ~bit(thread));
  lock(&m->mutex);
  while (atomic_load(&pool->sleeping) & bit(thread))
    wait_on(&m->woken, &m->mutex);
  unlock(&m->mutex);
}

bool pool_help(thread_pool *pool, int thread) {
  uint64_t mine = bit(thread);
  if (!(atomic_load(&pool->offered) & mine) || !(atomic_fetch_and(&pool->offered, ~mine) & mine)) {
    relax();
    return false;
  }
  take_parts(pool, thread);
  atomic_fetch_add(&pool->finished.value, 1);
  wake(pool, bit(0));
  return true;
}

static THREAD_FUNCTION(serve, argument) {
  member *self = argument;
  thread_pool *pool = self->pool;
  int thread = (int)(self - pool->members);
  for (int64_t idle_since = nanoseconds(); !atomic_load(&pool->stopping);) {
    if (pool_help(pool, thread)) {
      idle_since = nanoseconds();
    } else if (nanoseconds() - idle_since > AWAKE_NS) {
      atomic_fetch_or(&pool->sleeping, bit(thread));
      sleep_unless(pool, thread, atomic_load(&pool->offered) & bit(thread) || atomic_load(&pool->stopping));
      idle_since = nanoseconds();
    } else if (nanoseconds() - idle_since > SPIN_NS) {
      yield_core();
    }
  }
  return 0;
}

static void wait_for_helpers(thread_pool *pool, int joined, int64_t patience) {
  for (int64_t since = nanoseconds(); atomic_load(&pool->finished.value) < joined; relax()) {
    if (nanoseconds() - since > patience) { // this core is better given to that helper
      atomic_fetch_or(&pool->sleeping, bit(0));
      sleep_unless(pool, 0, atomic_load(&pool->finished.value) == joined);
    }
  }
}

void pool_run(thread_pool *pool, int threads, int parts, part_function *run, const void *work) {
  threads = min_int(threads, parts);
  while (pool->own_helpers && pool->started < threads &&
         start_thread(&pool->members[pool->started].handle, serve, &pool->members[pool->started]))
    pool->started++;
  if (threads <= 1) {
    for (int part = 0; part < parts; part++)
      run(work, part, 0);
    return;
  }
  pool->run = run, pool->work = work, pool->parts = parts, pool->threads = threads;
  for (int thread = 0; thread < threads; thread++)
    atomic_store_explicit(&pool->taken[thread].value, 0, memory_order_relaxed);
  atomic_store_explicit(&pool->finished.value, 0, memory_order_relaxed);
  uint64_t helpers = 2 * (bit(threads - 1) - 1);
  atomic_store(&pool->offered, helpers);
  wake(pool, helpers);

  int64_t began = nanoseconds();
  int done = take_parts(pool, 0);
  int joined = __builtin_popcountll(helpers & ~atomic_exchange(&pool->offered, 0));
  if (atomic_load(&pool->finished.value) < joined)
    wait_for_helpers(pool, joined, PATIENCE_NS + (nanoseconds() - began) / max_int(1, done));
}

thread_pool *es_pool_new(bool own_helpers) {
  thread_pool *pool = calloc(1, sizeof *pool);
  if (!pool)
    return NULL;
  pool->own_helpers = own_helpers, pool->started = 1;
  for (member *m = pool->members; m < pool->members + MAX_THREADS; m++)
    m->pool = pool, init_waiting(&m->mutex, &m->woken);
  return pool;
}

void es_pool_stop(thread_pool *pool) {
  atomic_store(&pool->stopping, true);
  wake(pool, ~bit(0));
  while (pool->started > 1)
    join_thread(pool->members[--pool->started].handle);
  atomic_store(&pool->stopping, false);
}

void es_pool_free(thread_pool *pool) {
  es_pool_stop(pool);
  for (member *m = pool->members; m < pool->members + MAX_THREADS; m++)
    free_waiting(&m->mutex, &m->woken);
  free(pool);
}
