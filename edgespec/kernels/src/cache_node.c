// Writing the KV cache in the layout of cache_layout.h.
#include "hook.h"
#include <string.h>

cache_tensor *find_cache(hook *h, const tensor *view) {
  for (int i = 0; view->view_source && i < h->cache_count; i++)
    if (h->caches[i].halves == view->view_source->data)
      return &h->caches[i];
  return NULL;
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
  const tensor *rows = node->sources[0];
  size_t chunks = cache->row / CHUNK, start = (size_t)j->hook->start;
  size_t first = chunks * (size_t)thread / (size_t)threads, end = chunks * (size_t)(thread + 1) / (size_t)threads;
  for (size_t d = first * CHUNK; d < end * CHUNK; d += CHUNK) {
    for (size_t token = 0; token < (size_t)rows->shape[1]; token++) {
      const float *from = (const float *)((const char *)rows->data + token * rows->strides[1]) + d;
      if (cache->content != HOLDS_KEYS) {
        j->hook->kernels->narrow(from, CHUNK, cache->halves + value_offset(cache->row, start + token, d));
        continue;
      }
      uint16_t halves[CHUNK], *to = cache->halves + key_offset(cache->row, start + token, d);
      j->hook->kernels->narrow(from, CHUNK, halves);
      for (size_t i = 0; i < CHUNK; i++)
        to[key_offset(0, 0, i)] = halves[i];
    }
  }
}

void move_cell(const cache_tensor *cache, size_t from, size_t to) {
  uint16_t *halves = cache->halves;
  for (size_t d = 0; d < cache->row; d += CHUNK) {
    if (cache->content != HOLDS_KEYS) {
      memcpy(halves + value_offset(cache->row, to, d), halves + value_offset(cache->row, from, d), 2 * CHUNK);
      continue;
    }
    uint16_t *target = halves + key_offset(cache->row, to, d), *source = halves + key_offset(cache->row, from, d);
    for (size_t i = 0; i < CHUNK; i++)
      target[key_offset(0, 0, i)] = source[key_offset(0, 0, i)];
  }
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

// Stale cells hold what the user wrote, and a saved state must not.
EXPORT void es_erase_cache_tail(const hook *h, size_t length) {
  for (const cache_tensor *cache = h->caches; cache < h->caches + h->cache_count; cache++)
    for (size_t cell = length; cell % BLOCK_CELLS; cell++)
      for (size_t d = 0; d < cache->row; d++)
        cache->halves[(cache->content == HOLDS_KEYS ? key_offset : value_offset)(cache->row, cell, d)] = 0;
}
