// Memory from the operating system, in huge pages where it has them.
#pragma once
#include <stdbool.h>
#include <stddef.h>

// Memory that is handed out piece by piece and released all at once.
typedef struct slab slab;
void *slab_take(slab **slabs, size_t bytes);
void slab_release(slab **slabs);

// A buffer that only grows, and forgets its content when it does.
typedef struct {
  slab *slabs;
  void *data;
  size_t bytes;
} scratch_buffer;
bool scratch_reserve(scratch_buffer *scratch, size_t bytes);

// Stop holding the whole pages of a range in this process. A file mapping reads back as before.
void drop_pages(const void *start, size_t bytes);
