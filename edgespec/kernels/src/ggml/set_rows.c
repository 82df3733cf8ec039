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
void run_cache_write(tensor *node, int thread, int threads, void *context) {
  const job *j = context;
  const cache_tensor *cache = j->cache;
  token_rows rows = rows_of(node->sources[0]);
  size_t chunks = cache->row / CHUNK, start = (size_t)j->hook->start;
  size_t first = chunks * (size_t)thread / (size_t)threads, end = chunks * (size_t)(thread + 1) / (size_t)threads;
  write_cells(j->hook->team.kernels, cache, &rows, start, first * CHUNK, end * CHUNK);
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
