// Keeping llama.cpp's KV cache in the layout of cache_layout.h.
#include "hook.h"
#include <string.h>

cache_tensor *find_cache(hook *h, const tensor *view) {
  for (int i = 0; view->view_source && i < h->cache_count; i++)
    if (h->caches[i].halves == view->view_source->data)
      return &h->caches[i];
  return h->lender ? find_cache(h->lender, view) : NULL;
}

const char *plan_cache_write(job *j, const tensor *node) {
  const tensor *rows = node->sources[0], *cells = node->sources[1], *whole = node->view_source;
  hook *h = j->hook;
  if (!whole || whole->type != TYPE_F16 || whole->data != node->data || whole->shape[0] != rows->shape[0] ||
      whole->shape[0] % CHUNK || whole->shape[1] % BLOCK_CELLS || whole->shape[2] != 1 || rows->type != TYPE_F32 ||
      rows->strides[0] != sizeof(float) || rows->shape[2] * rows->shape[3] != 1 || cells->type != TYPE_I64)
    return "a cache that the kernels don't cover";
  if (!(j->cache = find_cache(h, node))) {
    if (h->cache_count == MAX_CACHES)
      return "too many layers";
    j->cache = &h->caches[h->cache_count++];
    *j->cache = (cache_tensor){whole->data, (size_t)whole->shape[0], HOLDS_UNKNOWN};
  }
  return NULL;
}

// Threads split the heads as attention will, so each finds what it wrote in its own CPU cache.
static void write_part(const void *work, int part, int thread) {
  (void)thread;
  const job *j = ((const node_work *)work)->job;
  token_rows rows = rows_of(((const node_work *)work)->node->sources[0]);
  size_t chunks = j->cache->row / CHUNK, parts = (size_t)j->hook->team.threads;
  size_t first = chunks * (size_t)part / parts, end = chunks * (size_t)(part + 1) / parts;
  write_cells(j->hook->team.kernels, j->cache, &rows, (size_t)j->hook->start, first * CHUNK, end * CHUNK);
}

void run_cache_write(const job *j, tensor *node) {
  share(&j->hook->team, j->hook->team.threads, write_part, &(node_work){j, node});
}

// llama.cpp saves the first `length` rows of each cache, but our last block spreads over all of its rows.
// This copies the remaining ones to or from `buffer`, which may be NULL, and returns their size.
EXPORT size_t es_copy_cache_tail(const hook *h, size_t length, char *buffer, bool saving) {
  size_t total = 0;
  for (const cache_tensor *cache = h->caches; cache < h->caches + h->cache_count; cache++) {
    char *tail = (char *)(cache->halves + length * cache->row);
    size_t bytes = (round_up(length, BLOCK_CELLS) - length) * cache->row * sizeof *cache->halves;
    if (buffer)
      memcpy(saving ? buffer + total : tail, saving ? tail : buffer + total, bytes);
    total += bytes;
  }
  return total;
}

EXPORT void es_erase_cache_tail(const hook *h, size_t length) {
  for (const cache_tensor *cache = h->caches; cache < h->caches + h->cache_count; cache++)
    erase_cells(cache, length);
}
