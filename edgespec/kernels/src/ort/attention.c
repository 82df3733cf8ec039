// Attention for ONNX graphs: rotate, write the cache, then attend. Each token sees only its ancestors.
#include "plan.h"
#include <string.h>

static int depth_of(const plan *p, int token) { return p->branches ? p->depths[token] : token; }
static int parent_of(const plan *p, int token) { return p->branches ? p->parents[token] : token - 1; }

static void write_mask(plan *p, int window, int columns) {
  for (int token = 0; token < p->tokens; token++) {
    uint16_t *row = (uint16_t *)p->mask.data + (size_t)token * (size_t)columns;
    int oldest = window ? max_int(0, p->start + depth_of(p, token) + 1 - window) : 0;
    for (int column = 0; column < columns; column++)
      row[column] = column >= oldest && column < p->start ? 0 : MASK_HIDDEN;
    for (int seen = token; seen >= 0 && p->start + depth_of(p, seen) >= oldest; seen = parent_of(p, seen))
      row[p->start + seen] = 0;
  }
  p->mask_window = window;
}

// A token's rotated queries, then its rotated keys.
static size_t rotated_stride(const attention_shape *s) { return (size_t)((s->heads + s->kv_heads) * s->head_size); }

bool ready_attention(attention_call *call, float *out) {
  plan *p = call->plan;
  const attention_shape *s = &call->job->shape;
  size_t tokens = (size_t)p->tokens, columns = round_up((size_t)p->start + tokens, CHUNK);
  if (!scratch_reserve(&p->mask, tokens * columns * sizeof(uint16_t)) ||
      !scratch_reserve(&p->rotated, tokens * rotated_stride(s) * sizeof(float)))
    return false;
  if (p->mask_window != s->window)
    write_mask(p, s->window, (int)columns);
  call->problem = (attention){
      .queries = p->rotated.data, .query_stride = rotated_stride(s), .head_stride = (size_t)s->head_size,
      .keys = call->job->keys.halves, .values = call->job->values.halves, .mask = p->mask.data, .out = out,
      .query_count = p->tokens, .columns = (int)columns, .heads = s->heads, .kv_heads = s->kv_heads,
      .key_size = s->head_size, .value_size = s->head_size, .scale = s->scale, .softcap = s->softcap};
  return reserve_attention(&p->team, &call->problem);
}

INLINE void rotate_pairs(const float *restrict from, float *restrict to, const float *cosines, const float *sines,
                         int pairs, int step, int gap) {
  for (int i = 0; i < pairs; i++) {
    float first = from[i * step], second = from[i * step + gap];
    to[i * step] = first * cosines[i] - second * sines[i];
    to[i * step + gap] = second * cosines[i] + first * sines[i];
  }
}

static void rotate_heads(const attention_shape *s, int position, const float *from, float *to, int heads) {
  int pairs = s->rotated / 2;
  if (s->rotated < s->head_size)
    memcpy(to, from, sizeof *to * (size_t)(heads * s->head_size));
  for (int head = 0; pairs && head < heads; head++, from += s->head_size, to += s->head_size) {
    size_t at = (size_t)position * (size_t)pairs;
    if (s->interleaved)
      rotate_pairs(from, to, s->cosines + at, s->sines + at, pairs, 2, 1);
    else
      rotate_pairs(from, to, s->cosines + at, s->sines + at, pairs, 1, pairs);
  }
}

static void take_in_head(const void *work, int kv_head, int thread) {
  (void)thread;
  const attention_call *call = work;
  const plan *p = call->plan;
  const attention_shape *s = &call->job->shape;
  int sharing = s->heads / s->kv_heads;
  size_t stride = rotated_stride(s), size = (size_t)s->head_size;
  size_t first = (size_t)kv_head * size, first_query = first * (size_t)sharing;
  float *queries = p->rotated.data, *keys = queries + (size_t)s->heads * size;
  for (size_t token = 0; token < (size_t)p->tokens; token++) {
    int position = p->start + depth_of(p, (int)token);
    rotate_heads(s, position, call->inputs[0] + token * call->strides[0] + first_query,
                 queries + token * stride + first_query, sharing);
    rotate_heads(s, position, call->inputs[1] + token * call->strides[1] + first, keys + token * stride + first, 1);
  }
  token_rows rows = {.data = (const char *)keys, .counts = {p->tokens, 1}, .strides = {stride * sizeof(float)}};
  write_cells(p->team.kernels, &call->job->keys, &rows, (size_t)p->start, first, first + size);
  rows.data = (const char *)call->inputs[2], rows.strides[0] = call->strides[2] * sizeof(float);
  write_cells(p->team.kernels, &call->job->values, &rows, (size_t)p->start, first, first + size);
}

void run_attention_call(attention_call *call) {
  share(&call->plan->team, call->job->shape.kv_heads, take_in_head, call);
  share_attention(&call->plan->team, &call->problem);
}
