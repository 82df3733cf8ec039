// Drives the pool through work of many sizes, with its own helpers and with lent ones. Prints "ok".
#include "ops/threads.h"

#include "ops/pool.h"
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { THREADS = 5, MOST_PARTS = 40, ROUNDS = 4000 };

// Plain variables, so that ThreadSanitizer sees any access that the pool doesn't order.
static int runs[MOST_PARTS], by_thread[THREADS], threads_asked;
static thread_pool *pool;
static atomic_bool done;

static void nap(long microseconds) { nanosleep(&(struct timespec){.tv_nsec = 1000 * microseconds}, NULL); }

static void run_part(const void *work, int part, int thread) {
  if (thread >= threads_asked)
    abort();
  runs[part]++, by_thread[thread]++;
  if (*(const int *)work % 50 == 0) // long enough for helpers to join, and for the caller to sleep on one
    nap(thread ? 400 : 20);
}

static THREAD_FUNCTION(lend, thread) {
  while (!atomic_load(&done))
    if (!pool_help(pool, (int)(intptr_t)thread))
      yield_core();
  return 0;
}

static bool drive(void) {
  by_thread[1] = by_thread[2] = 0;
  for (int round = 0; round < ROUNDS; round++) {
    int parts = rand() % MOST_PARTS;
    threads_asked = 1 + rand() % THREADS;
    pool_run(pool, threads_asked, parts, run_part, &round);
    for (int part = 0; part < MOST_PARTS; part++) {
      if (runs[part] != (part < parts))
        return false;
      runs[part] = 0;
    }
    if (round % 100 == 1) // long enough for helpers to fall asleep
      nap(600);
    if (round % 700 == 2)
      es_pool_stop(pool);
  }
  return by_thread[1] + by_thread[2] > 0;
}

int main(void) {
  pool = es_pool_new(true);
  bool passed = drive();
  es_pool_free(pool);

  // Fewer are lent than are asked for, so some shares are never claimed.
  thread_handle lent[2];
  pool = es_pool_new(false);
  for (intptr_t i = 0; i < 2; i++)
    start_thread(&lent[i], lend, (void *)(i + 1));
  passed &= drive();
  atomic_store(&done, true);
  join_thread(lent[0]), join_thread(lent[1]);
  es_pool_free(pool);
  puts(passed ? "ok" : "a part was run wrongly, or no helper took any");
  return !passed;
}
