// What Python tells the custom operators: their jobs at load, and each pass's tokens.
#include "plan.h"
#include <stdlib.h>

// ONNX Runtime runs a graph's nodes on the thread that asked for the pass.
static _Thread_local plan *running;

plan *running_plan(void) { return running; }

EXPORT void es_plan_free(plan *p) {
  release_team(&p->team);
  slab_release(&p->mask.slabs);
  slab_release(&p->rotated.slabs);
  free(p->products);
  free(p->attentions);
  free(p);
}

EXPORT plan *es_plan_new(const kernel_set *kernels, thread_pool *pool, int threads, int products, int attentions) {
  plan *p = threads <= MAX_THREADS ? calloc(1, sizeof *p) : NULL;
  if (!p)
    return NULL;
  p->team.kernels = kernels, p->team.pool = pool, p->team.threads = p->team.max_threads = threads;
  p->product_count = products, p->attention_count = attentions;
  p->products = calloc((size_t)products + 1, sizeof *p->products);
  p->attentions = calloc((size_t)attentions + 1, sizeof *p->attentions);
  if (p->products && p->attentions)
    return p;
  es_plan_free(p);
  return NULL;
}

EXPORT void es_plan_threads(plan *p, int threads) { p->team.threads = min_int(threads, p->team.max_threads); }

EXPORT void es_plan_product(plan *p, int job, int type, int rows, int columns, char *panels, int first_reader,
                            bool is_head) {
  p->products[job] = (product_job){{panels, panels, "", type, rows, columns, true}, first_reader, is_head};
}

// Called again whenever the cache moves.
EXPORT void es_plan_attention(plan *p, int job, const attention_shape *shape, uint16_t *keys, uint16_t *values) {
  size_t row = (size_t)shape->kv_heads * (size_t)shape->head_size;
  p->attentions[job] = (attention_job){*shape, {keys, row, HOLDS_KEYS}, {values, row, HOLDS_VALUES}};
}

// `parents` is NULL for a plain run. The cache and the rotary tables must have room for the tokens.
EXPORT void es_plan_begin(plan *p, int start, int tokens, int outputs, const int32_t *parents) {
  running = p;
  p->team.prepared_input = NULL, p->mask_window = -1;
  p->start = start, p->tokens = tokens, p->outputs = outputs, p->branches = parents;
  for (int i = 0; parents && i < tokens; i++) {
    p->parents[i] = parents[i];
    p->depths[i] = parents[i] < 0 ? 0 : p->depths[parents[i]] + 1;
  }
}

EXPORT void es_plan_end(void) { running = NULL; }

EXPORT void es_plan_keep(const plan *p, const int32_t *path, int count) {
  for (const attention_job *job = p->attentions; job < p->attentions + p->attention_count; job++) {
    keep_cells(&job->keys, p->start, path, count);
    keep_cells(&job->values, p->start, path, count);
  }
}

EXPORT void es_plan_erase(const plan *p, size_t length) {
  for (const attention_job *job = p->attentions; job < p->attentions + p->attention_count; job++) {
    erase_cells(&job->keys, length);
    erase_cells(&job->values, length);
  }
}
