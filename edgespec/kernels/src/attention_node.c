// Attention as a graph node: what it covers, and how it is cut into parts for the threads.
#include "hook.h"
#include <string.h>

enum {
  PART_ROWS = 64,          // queries x sharing heads that use one widened tile; more gain little
  PART_SCORES = 96 << 10,  // floats; a part's scores should stay in the L2 cache
};

static attention describe(const job *j, const tensor *node) {
  tensor *const *in = node->sources; // queries, keys, values, mask, sinks, the cell of each column
  return (attention){
      .queries = in[0]->data, .query_stride = in[0]->strides[1] / sizeof(float),
      .head_stride = in[0]->strides[2] / sizeof(float), .keys = in[1]->data, .values = in[2]->data,
      .mask = in[3]->data, .sinks = in[4] ? in[4]->data : NULL, .out = node->data,
      .first_cell = in[5] ? *(const int32_t *)in[5]->data : 0, .query_count = (int)in[0]->shape[1],
      .columns = (int)in[3]->shape[0], .heads = (int)in[0]->shape[2], .kv_heads = (int)in[1]->shape[2],
      .key_size = (int)in[1]->shape[0], .value_size = (int)in[2]->shape[0], .scale = j->scale, .softcap = j->softcap};
}

// Neighbouring KV heads go together, since their rows are neighbours in memory.
static attention_part part_size(const attention *a, int threads) {
  int sharing = a->heads / a->kv_heads;
  int queries = min_int(a->query_count, max_int(1, PART_ROWS / sharing));
  int kv_heads = min_int(a->kv_heads / threads, PART_SCORES / (a->columns * sharing * queries));
  int head_parts = divide_up(a->kv_heads, max_int(1, kv_heads));
  if (head_parts > threads) // equal shares where the heads allow it
    head_parts = divide_up(head_parts, threads) * threads;
  return (attention_part){.kv_heads = divide_up(a->kv_heads, head_parts), .queries = queries};
}

// Enough for any part: fewer threads make larger parts, up to the bound on scores.
static size_t scratch_floats(const attention *a) {
  attention_part largest = part_size(a, 1);
  int rows = a->heads / a->kv_heads * largest.queries;
  largest.kv_heads = min_int(a->kv_heads, max_int(1, PART_SCORES / (a->columns * rows)));
  return round_up(attention_scratch_floats(a, largest), CACHE_LINE);
}

// True if `heads` is the whole of a cache that we write, and nothing reads that cache as the other kind.
static bool claim_cache(hook *h, const tensor *heads, cache_content content) {
  cache_tensor *cache = find_cache(h, heads);
  if (!cache || cache->halves != heads->data || heads->shape[0] % CHUNK ||
      (size_t)(heads->shape[0] * heads->shape[2]) != cache->row || heads->strides[1] != 2 * cache->row)
    return false;
  if (cache->content == HOLDS_UNKNOWN)
    cache->content = content;
  return cache->content == content;
}

const char *plan_attention(job *j, const tensor *node) {
  const tensor *queries = node->sources[0], *keys = node->sources[1], *values = node->sources[2];
  const tensor *mask = node->sources[3];
  float params[3]; // scale, ALiBi bias, soft cap
  memcpy(params, node->op_params, sizeof params);
  if (!mask || mask->type != TYPE_F16 || mask->shape[0] % CHUNK || mask->shape[2] * mask->shape[3] != 1 ||
      mask->strides[1] != 2 * (size_t)mask->shape[0] || params[1] != 0 || node->sources[6])
    return "an attention mask that the kernels don't cover";
  if (queries->type != TYPE_F32 || queries->strides[0] != sizeof(float) || queries->shape[3] != 1 ||
      !claim_cache(j->hook, keys, HOLDS_KEYS) || !claim_cache(j->hook, values, HOLDS_VALUES) ||
      keys->shape[2] != values->shape[2] ||
      queries->shape[2] % keys->shape[2])
    return "attention heads that the kernels don't cover";
  j->scale = params[0], j->softcap = params[2];
  attention a = describe(j, node);
  size_t bytes = scratch_floats(&a) * sizeof(float) * (size_t)j->hook->max_threads;
  return scratch_reserve(&j->hook->attention_scratch, bytes) ? NULL : "no memory for attention";
}

void run_attention(tensor *node, int thread, int threads, void *context) {
  const job *j = context;
  hook *h = j->hook;
  attention a = describe(j, node);
  attention_part size = part_size(&a, threads);
  int query_parts = divide_up(a.query_count, size.queries);
  int parts = divide_up(a.kv_heads, size.kv_heads) * query_parts;
  float *scratch = (float *)h->attention_scratch.data + (size_t)thread * scratch_floats(&a);
  worker w = {thread, threads, 0};
  for (int index; (index = take_part(&h->output_parts, &w, parts)) >= 0;) {
    attention_part part = {.first_kv_head = index / query_parts * size.kv_heads,
                           .first_query = index % query_parts * size.queries};
    part.kv_heads = min_int(size.kv_heads, a.kv_heads - part.first_kv_head);
    part.queries = min_int(size.queries, a.query_count - part.first_query);
    h->kernels->attend(&a, part, scratch);
  }
  finish_node(h, threads);
}
