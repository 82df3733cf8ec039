// The state behind one model's hook into llama.cpp's graph.
#pragma once
#include "abi.h"
#include "ops/ops.h"
#include <stdatomic.h>

enum { MAX_NODES = 8192, MATRIX_SLOTS = 8192, MAX_CACHES = 1024, MAX_MASKS = 8 };
enum { REASON_LENGTH = 128 };

// What a node that we have taken over needs and no longer holds itself.
typedef struct job {
  struct hook *hook;
  void (*run)(const struct job *, tensor *);
  matrix *matrix;
  cache_tensor *cache;
  float scale, softcap;
  float share; // of the matrix that one token uses
  int32_t op, op_params[16]; // of a node that ggml's own function computes
} job;

typedef struct {
  const job *job;
  const tensor *node;
} node_work;

// A pass's tokens as a tree. llama.cpp takes them for a plain run; tree.c corrects its inputs.
typedef struct {
  int count; // 0 for a plain run
  int32_t parents[MAX_TREE], depths[MAX_TREE];
  const tensor *masks[MAX_MASKS]; // those corrected so far
  int mask_count;
  bool placed; // whether the positions have been corrected
} token_tree;

enum { TAPS = 3 };
typedef struct {
  char names[TAPS][24];
  int width;
  float *features; // NULL if nothing is tapped
} layer_taps;

typedef struct hook {
  team team;
  uint8_t roles[MAX_OPS];
  forward_function *forwards[MAX_OPS]; // for the row-wise operations that may be shared out
  int32_t custom_op;
  // The engine's pool; and one that ggml's threads serve, when it needs them for large nodes that aren't ours.
  thread_pool *own_pool, *ggml_pool;
  _Atomic(const job *) finished; // the last job that they have helped with
  struct hook *lender; // for heads, the verifier's hook: they read its embeddings, and perhaps its cache
  bool (*watcher)(void *);
  unsigned nodes_watched;
  void (*observer)(const tensor *); // the load check's: it sees each node that we have just computed
  tensor observed;                  // that node, as llama.cpp made it
  layer_taps taps;

  const char *packed_names; // of the matrices that the file holds as panels, each between newlines
  slab *panel_memory;
  matrix matrices[MATRIX_SLOTS];
  int matrix_count;

  job jobs[MAX_NODES];
  int job_count, start;
  token_tree tree;
  cache_tensor caches[MAX_CACHES];
  int cache_count;
  // Whether we write and read the cache, in our own layout. It is all or nothing for a context.
  bool owns_cache;
  // Each holds the first such reason, or is empty.
  char uncovered[REASON_LENGTH]; // why a pass may depend on its width
  char fault[REASON_LENGTH];     // why its results are wrong: something else met our cache layout
} hook;

// Each says why it can't take the node, or returns NULL after filling in the job.
const char *plan_matmul(job *j, const tensor *node);
const char *plan_experts(job *j, const tensor *node);
const char *plan_attention(job *j, const tensor *node);
const char *plan_cache_write(job *j, const tensor *node);
const char *plan_lookup(job *j, const tensor *node);
const char *plan_row_wise(job *j, const tensor *node);
void run_row_wise(const job *j, tensor *node);
void run_matmul(const job *j, tensor *node);
void run_experts(const job *j, tensor *node);
void run_attention(const job *j, tensor *node);
void run_cache_write(const job *j, tensor *node);
void run_lookup(const job *j, tensor *node);

bool is_matrix(const hook *h, const tensor *weights);
// NULL if there is no memory for its panels, or if it has none yet and `pack` is false.
matrix *find_matrix(hook *h, const tensor *weights, bool pack);

// The cache that `view` is a view of, if we write it.
cache_tensor *find_cache(hook *h, const tensor *view);

bool is_tapped(const layer_taps *taps, const tensor *node);
void copy_tapped(const layer_taps *taps, const tensor *node);

bool place_tree(hook *h, tensor *positions);
bool mask_tree(token_tree *tree, tensor *mask);

INLINE token_rows rows_of(const tensor *t) {
  return (token_rows){t, t->data, {(int)t->shape[1], (int)t->shape[2]}, {t->strides[1], t->strides[2]}};
}
