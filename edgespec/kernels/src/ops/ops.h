// Products, attention and cache writes, shared among the threads of a pool, whichever runtime asks for them.
#pragma once
#include "alloc.h"
#include "pool.h"

enum { MAX_TREE = 64 };

typedef struct {
  const char *stored; // in the model file's mapping
  char *panels;
  const char *name;
  int type, rows, columns;
  bool packed;
} matrix;

typedef enum { HOLDS_UNKNOWN, HOLDS_KEYS, HOLDS_VALUES } cache_content;

typedef struct {
  uint16_t *halves;
  size_t row;
  cache_content content; // known once attention reads it
} cache_tensor;

// A pass's inputs to a product: counts[1] runs of counts[0] rows of floats.
typedef struct {
  const void *id; // the same for products that share their input: Q, K and V do, as do gate and up
  const char *data;
  int counts[2];
  size_t strides[2]; // in bytes
} token_rows;

typedef struct {
  const kernel_set *kernels;
  thread_pool *pool;
  int threads, max_threads; // now, and at most
  scratch_buffer inputs, scratch;
  const void *prepared_input; // the id of what `inputs` holds; to be cleared before each pass
  int prepared_type;
} team;

INLINE void share(const team *t, int parts, part_function *run, const void *work) {
  pool_run(t->pool, t->threads, parts, run, work);
}

// Each `reserve_` function makes room for its `share_` function, or returns false.
bool reserve_product(team *t, const matrix *m, int tokens);
void share_product(team *t, matrix *m, const token_rows *input, float *out);
bool reserve_attention(team *t, const attention *a);
void share_attention(team *t, const attention *a);

// Write dimensions `first` up to `end` of some tokens' rows to the cells from `start` on.
void write_cells(const kernel_set *kernels, const cache_tensor *cache, const token_rows *rows, size_t start,
                 size_t first, size_t end);
// Move the cells of a path through a pass that began at `start` to where a plain run would have put them.
void keep_cells(const cache_tensor *cache, int start, const int32_t *path, int count);
// Stale cells hold what the user wrote, and a saved state must not. This clears the rest of the last block.
void erase_cells(const cache_tensor *cache, size_t length);

INLINE void release_team(team *t) {
  slab_release(&t->inputs.slabs);
  slab_release(&t->scratch.slabs);
}
