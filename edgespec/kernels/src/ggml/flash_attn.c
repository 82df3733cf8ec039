// Attention as a node of llama.cpp's graph.
#include "hook.h"
#include <string.h>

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
  return reserve_attention(&j->hook->team, &a) ? NULL : "no memory for attention";
}

void run_attention(const job *j, tensor *node) {
  attention a = describe(j, node);
  share_attention(&j->hook->team, &a);
}
