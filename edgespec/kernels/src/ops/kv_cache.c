// Writing, moving and erasing cells in the layout of cache_layout.h.
#include "ops.h"
#include <string.h>

void write_cells(const kernel_set *kernels, const cache_tensor *cache, const token_rows *rows, size_t start,
                 size_t first, size_t end) {
  for (size_t d = first; d < end; d += CHUNK) {
    for (size_t token = 0; token < (size_t)rows->counts[0]; token++) {
      const float *from = (const float *)(rows->data + token * rows->strides[0]) + d;
      if (cache->content != HOLDS_KEYS) {
        kernels->narrow(from, CHUNK, cache->halves + value_offset(cache->row, start + token, d));
        continue;
      }
      uint16_t halves[CHUNK], *to = cache->halves + key_offset(cache->row, start + token, d);
      kernels->narrow(from, CHUNK, halves);
      for (size_t i = 0; i < CHUNK; i++)
        to[key_offset(0, 0, i)] = halves[i];
    }
  }
}

static void move_cell(const cache_tensor *cache, size_t from, size_t to) {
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

void keep_cells(const cache_tensor *cache, int start, const int32_t *path, int count) {
  for (int depth = 0; depth < count; depth++)
    if (path[depth] != depth)
      move_cell(cache, (size_t)(start + path[depth]), (size_t)(start + depth));
}

void erase_cells(const cache_tensor *cache, size_t length) {
  for (size_t cell = length; cell % BLOCK_CELLS; cell++)
    for (size_t d = 0; d < cache->row; d++)
      cache->halves[(cache->content == HOLDS_KEYS ? key_offset : value_offset)(cache->row, cell, d)] = 0;
}
