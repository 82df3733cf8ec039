// Products, attention and cache writes as a team of threads does them, whichever runtime supplies the threads.
//
// Every thread calls the same `share_` function once. None waits for work that another hasn't begun,
// so the calls may as well run one after another.
#pragma once
#include "alloc.h"
#include "work_queue.h"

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
  work_queue input_parts, output_parts;
  counter inputs_ready, threads_done;

  const kernel_set *kernels;
  int max_threads;
  scratch_buffer inputs, attention_scratch;
  const void *prepared_input; // the id of what `inputs` holds; to be cleared before each pass
  int prepared_type;
} team;

// Each `reserve_` function makes room for its `share_` function, or returns false.
bool reserve_product(team *t, const matrix *m, int tokens);
void share_product(team *t, matrix *m, const token_rows *input, float *out, worker w);
bool reserve_attention(team *t, const attention *a);
void share_attention(team *t, const attention *a, worker w);

// Write dimensions `first` up to `end` of some tokens' rows to the cells from `start` on.
void write_cells(const kernel_set *kernels, const cache_tensor *cache, const token_rows *rows, size_t start,
                 size_t first, size_t end);
// Move the cells of a path through a pass that began at `start` to where a plain run would have put them.
void keep_cells(const cache_tensor *cache, int start, const int32_t *path, int count);
// Stale cells hold what the user wrote, and a saved state must not. This clears the rest of the last block.
void erase_cells(const cache_tensor *cache, size_t length);

INLINE void release_team(team *t) {
  slab_release(&t->inputs.slabs);
  slab_release(&t->attention_scratch.slabs);
}

// True for the last thread to finish a node, which has then readied the queues for the next.
INLINE bool finish_node(team *t, int threads) {
  if (count_up(&t->threads_done) < threads - 1)
    return false;
  reset_queue(&t->input_parts, threads);
  reset_queue(&t->output_parts, threads);
  reset_count(&t->inputs_ready);
  reset_count(&t->threads_done);
  return true;
}
