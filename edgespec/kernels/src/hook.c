// llama.cpp shows each node to an evaluation callback before the graph runs. Ours turns matrix
// products and attention into custom operations, and notes any node that it can't vouch for.
#include "hook.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// `sample` is a custom operation that ggml itself made, named "sample", on a 3 x 5 I32 tensor.
EXPORT bool es_layout_matches(const tensor *sample, int custom_op, const void *marker) {
  custom_params params;
  memcpy(&params, sample->op_params, sizeof params);
  return sample->type == TYPE_I32 && sample->shape[0] == 3 && sample->shape[1] == 5 && sample->strides[1] == 12 &&
         sample->op == custom_op && params.tasks == ALL_THREADS && params.context == marker &&
         strncmp(sample->name, "sample", sizeof sample->name) == 0;
}

EXPORT hook *es_hook_new(const kernel_set *kernels, const uint8_t roles[MAX_OPS], int max_threads) {
  hook *h = max_threads <= MAX_THREADS ? calloc(1, sizeof *h) : NULL;
  if (!h)
    return NULL;
  h->kernels = kernels;
  h->max_threads = max_threads;
  memcpy(h->roles, roles, sizeof h->roles);
  for (int op = 0; op < MAX_OPS; op++)
    if (roles[op] == ROLE_CUSTOM)
      h->custom_op = op;
  return h;
}

EXPORT void es_hook_free(hook *h) {
  slab_release(&h->panel_memory);
  slab_release(&h->inputs.slabs);
  slab_release(&h->attention_scratch.slabs);
  free(h);
}

// Call before each pass, which starts at position `start`. `parents` has `count` entries if the tokens branch.
EXPORT void es_begin_pass(hook *h, int start, const int32_t *parents, int count) {
  h->job_count = h->cache_count = h->tree.mask_count = 0;
  h->prepared_input = NULL;
  h->start = start;
  h->tree.count = count;
  for (int i = 0; i < count; i++) {
    h->tree.parents[i] = parents[i];
    h->tree.depths[i] = parents[i] < 0 ? 0 : h->tree.depths[parents[i]] + 1;
  }
}

// llama.cpp fills the whole cache with zeros, in small pages. Dropping them frees what no token uses yet,
// and lets the rest come back as huge pages: attention reads a little from each of very many rows.
EXPORT void es_release_cache(const hook *h) {
  for (int first = 0, next; first < h->cache_count; first = next) {
    char *start = h->caches[first].data, *end = start;
    for (next = first; next < h->cache_count && h->caches[next].data == end; next++)
      end += h->caches[next].bytes;
    drop_pages(start, (size_t)(end - start));
    prefer_huge_pages(start, (size_t)(end - start));
  }
}

// What a pass works through: bytes of weights, multiply-adds for each token, and cache bytes for each cell.
EXPORT void es_pass_size(const hook *h, int64_t sizes[3]) {
  sizes[0] = sizes[1] = sizes[2] = 0;
  for (int i = 0; i < h->job_count; i++) {
    const matrix *m = h->jobs[i].matrix;
    sizes[0] += m ? m->rows * (int64_t)row_bytes(format_of(m->type), m->columns) : 0;
    sizes[1] += m ? m->rows * (int64_t)m->columns : 0;
  }
  for (int i = 0; i < h->cache_count; i++)
    sizes[2] += (int64_t)h->caches[i].cell_bytes;
}

EXPORT const char *es_uncovered(const hook *h) {
  return h->uncovered[0] || h->job_count ? h->uncovered : "a graph that the hook never saw";
}

static const char *take_over(hook *h, tensor *node, role kind) {
  if (h->job_count == MAX_NODES)
    return "too many nodes";
  job *j = &h->jobs[h->job_count];
  *j = (job){.hook = h};
  const char *obstacle = kind == ROLE_MATMUL ? plan_matmul(j, node) : plan_attention(j, node);
  if (obstacle)
    return obstacle;
  custom_params params = {kind == ROLE_MATMUL ? run_matmul : run_attention, ALL_THREADS, j};
  memcpy(node->op_params, &params, sizeof params);
  node->op = h->custom_op;
  return NULL;
}

// A graph that llama.cpp reuses still has our operations in it, so this runs for those too.
static const char *ready_for_pass(hook *h, tensor *node) {
  custom_params params;
  memcpy(&params, node->op_params, sizeof params);
  if (params.run != run_matmul && params.run != run_attention)
    return "an operation of llama.cpp's own";
  h->job_count++;
  if (params.run == run_matmul)
    return NULL;
  bool noted = note_cache(h, node->sources[1]) && note_cache(h, node->sources[2]);
  bool ready = !h->tree.count || (noted && mask_tree(&h->tree, node->sources[3]));
  return ready ? NULL : "a cache that can't hold branches";
}

// Attention sums in cell order, which has to be position order.
static const char *check_cells(const hook *h, const tensor *cells) {
  if (cells->type != TYPE_I64)
    return "an unknown way of writing the cache";
  for (int64_t i = 0; i < cells->shape[0]; i++)
    if (((const int64_t *)cells->data)[i] != h->start + i)
      return "cache cells out of position order";
  return NULL;
}

static const char *visit(hook *h, tensor *node) {
  role kind = node->op >= 0 && node->op < MAX_OPS ? h->roles[node->op] : ROLE_UNKNOWN;
  const char *obstacle;
  switch (kind) {
  case ROLE_MATMUL:
  case ROLE_ATTENTION:
    obstacle = take_over(h, node, kind);
    return obstacle ? obstacle : ready_for_pass(h, node);
  case ROLE_CUSTOM:
    return ready_for_pass(h, node);
  case ROLE_ROPE:
    return !h->tree.count || place_tree(h, node->sources[1]) ? NULL : "positions that can't branch";
  case ROLE_CACHE_WRITE:
    return check_cells(h, node->sources[1]);
  case ROLE_UNKNOWN:
    return "an operation that the kernels don't cover";
  default:
    return NULL;
  }
}

EXPORT bool es_on_node(tensor *node, bool asking, void *context) {
  (void)asking;
  hook *h = context;
  const char *obstacle = node->flags & FLAG_COMPUTE ? visit(h, node) : NULL;
  if (obstacle && !h->uncovered[0]) {
    const tensor *named = h->roles[node->op % MAX_OPS] == ROLE_MATMUL ? node->sources[0] : node;
    snprintf(h->uncovered, sizeof h->uncovered, "%.60s (%.63s)", obstacle, named->name);
  }
  return false; // we never need to see a result, so the graph runs in one piece
}
