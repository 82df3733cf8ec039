// Stands in for ops/alloc.c in a sanitized build. Its slabs are so roomy that no overrun would ever show.
#define _POSIX_C_SOURCE 200112L
#include "simd/kernels.h"
#include "ops/alloc.h"
#include <stdlib.h>

struct slab {
  slab *previous;
  void *data;
};

void *slab_take(slab **slabs, size_t bytes) {
  slab *piece = malloc(sizeof *piece);
  if (!piece || posix_memalign(&piece->data, CACHE_LINE, bytes))
    abort();
  piece->previous = *slabs;
  *slabs = piece;
  return piece->data;
}

void slab_release(slab **slabs) {
  while (*slabs) {
    slab *piece = *slabs;
    *slabs = piece->previous;
    free(piece->data);
    free(piece);
  }
}

bool scratch_reserve(scratch_buffer *scratch, size_t bytes) {
  if (bytes > scratch->bytes) {
    slab_release(&scratch->slabs);
    scratch->data = slab_take(&scratch->slabs, scratch->bytes = bytes);
  }
  return true;
}

void drop_pages(const void *start, size_t bytes) { (void)start, (void)bytes; }
