// The state behind one model's custom operators in ONNX Runtime.
//
// A node holds only the number of its job. Weights, the cache and the pass's positions are here, so no
// address ever comes from a model file.
#pragma once
#include "ops/ops.h"

typedef struct {
  matrix matrix;
  int first_reader; // the first job that has the same input
  bool is_head;     // only the rows whose logits are wanted are computed
} product_job;

// kernels/operators.py has the same fields.
typedef struct {
  const float *cosines, *sines; // [position][rotated / 2]
  int32_t heads, kv_heads, head_size;
  int32_t rotated;     // how many of a head's dimensions; 0 if the graph rotates them itself
  int32_t interleaved; // whether neighbours rotate together, and not the two halves
  int32_t window;      // how many tokens a token sees, itself included; 0 for all
  int32_t packed;      // whether each input is the same rows of queries, then keys, then values
  float scale, softcap;
} attention_shape;

typedef struct {
  attention_shape shape;
  cache_tensor keys, values;
} attention_job;

typedef struct {
  team team;
  product_job *products;
  attention_job *attentions;
  int product_count, attention_count;

  int start, tokens, outputs;
  bool branches;
  int32_t parents[MAX_TREE], depths[MAX_TREE]; // if it branches
  scratch_buffer mask, rotated;
  int mask_window; // what `mask` was made for in this pass, or -1
} plan;

// One attention node's work in one pass.
typedef struct {
  plan *plan;
  const attention_job *job;
  const float *inputs[3]; // queries, keys and values
  size_t strides[3];      // in floats
  attention problem;
} attention_call;

// The plan whose pass this thread is running, or NULL.
plan *running_plan(void);
// False if there is no memory for it.
bool ready_attention(attention_call *call, float *out);
void run_attention_call(attention_call *call);
