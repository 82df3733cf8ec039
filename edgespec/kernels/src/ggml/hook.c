// llama.cpp shows each node to an evaluation callback before the graph runs. Ours turns matrix
// products and attention into custom operations, and notes any node that it can't vouch for.
#include "hook.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NODES_BETWEEN_LOOKS = 12 };

// `sample` is a custom operation that ggml itself made, named "sample", on a 3 x 5 I32 tensor.
EXPORT bool es_layout_matches(const tensor *sample, int custom_op, const void *marker) {
  custom_params params;
  memcpy(&params, sample->op_params, sizeof params);
  return sample->type == TYPE_I32 && sample->shape[0] == 3 && sample->shape[1] == 5 && sample->strides[1] == 12 &&
         sample->op == custom_op && params.tasks == ALL_THREADS && params.context == marker &&
         strncmp(sample->name, "sample", sizeof sample->name) == 0;
}

// `pool` and `packed_names` have to outlive the hook.
EXPORT hook *es_hook_new(const kernel_set *kernels, const uint8_t roles[MAX_OPS],
                         forward_function *const forwards[MAX_OPS], thread_pool *pool, int max_threads,
                         const char *packed_names) {
  hook *h = max_threads <= MAX_THREADS ? calloc(1, sizeof *h) : NULL;
  if (!h || !(h->ggml_pool = es_pool_new(false))) {
    free(h);
    return NULL;
  }
  h->own_pool = pool;
  memcpy(h->forwards, forwards, sizeof h->forwards);
  h->team.kernels = kernels;
  h->packed_names = packed_names;
  h->team.threads = h->team.max_threads = max_threads;
  memcpy(h->roles, roles, sizeof h->roles);
  for (int op = 0; op < MAX_OPS; op++)
    if (roles[op] == ROLE_CUSTOM)
      h->custom_op = op;
  return h;
}

EXPORT void es_hook_free(hook *h) {
  slab_release(&h->panel_memory);
  release_team(&h->team);
  es_pool_free(h->ggml_pool);
  free(h);
}

EXPORT void es_set_threads(hook *h, int threads) { h->team.threads = min_int(threads, h->team.max_threads); }

EXPORT void es_borrow(hook *h, hook *lender) { h->lender = lender; }

EXPORT void es_set_watcher(hook *h, bool (*watcher)(void *)) { h->watcher = watcher; }

EXPORT void es_set_observer(hook *h, void (*observer)(const tensor *)) { h->observer = observer; }

// llama.cpp's abort callback, which it calls after each node. This asks the watcher a few times in a layer.
EXPORT bool es_should_abort(void *context) {
  hook *h = context;
  return ++h->nodes_watched % NODES_BETWEEN_LOOKS == 0 && h->watcher(NULL);
}

// Call before the first pass of a context.
EXPORT void es_begin_context(hook *h, bool owns_cache) {
  h->owns_cache = owns_cache;
  h->cache_count = 0;
  h->uncovered[0] = h->fault[0] = 0;
}

// Call before each pass, which starts at position `start`. `parents` has `count` entries if the tokens branch.
EXPORT void es_begin_pass(hook *h, int start, const int32_t *parents, int count) {
  h->job_count = h->tree.mask_count = 0;
  h->tree.placed = false;
  h->team.prepared_input = NULL;
  h->finished = NULL;
  h->start = start;
  h->tree.count = count;
  for (int i = 0; i < count; i++) {
    h->tree.parents[i] = parents[i];
    h->tree.depths[i] = parents[i] < 0 ? 0 : h->tree.depths[parents[i]] + 1;
  }
}

// What a pass works through: bytes of weights, multiply-adds for each token, and cache bytes for each cell.
EXPORT void es_pass_size(const hook *h, int64_t sizes[3]) {
  sizes[0] = sizes[1] = sizes[2] = 0;
  for (int i = 0; i < h->job_count; i++) {
    const job *j = &h->jobs[i];
    if (!j->share)
      continue;
    int64_t rows = (int64_t)((double)j->share * j->matrix->rows + 0.5);
    sizes[0] += rows * (int64_t)row_bytes(format_of(j->matrix->type), j->matrix->columns);
    sizes[1] += rows * j->matrix->columns;
  }
  for (int i = 0; i < h->cache_count; i++)
    sizes[2] += 2 * (int64_t)h->caches[i].row;
}

EXPORT const char *es_uncovered(const hook *h) {
  return h->uncovered[0] || h->job_count ? h->uncovered : "a graph that the hook never saw";
}

EXPORT const char *es_fault(const hook *h) { return h->fault; }

static void note(char reasons[REASON_LENGTH], const char *reason, const tensor *node) {
  if (reason && !reasons[0])
    snprintf(reasons, REASON_LENGTH, "%.60s (%.63s)", reason, node->name);
}

// Each of ggml's threads comes here. Usually it has only one, and our own helpers join that.
static void run_node(tensor *node, int thread, int threads, void *context) {
  const job *j = context;
  hook *h = j->hook;
  if (thread == 0) {
    h->team.pool = threads > 1 ? h->ggml_pool : h->own_pool;
    j->run(j, node);
    h->finished = j;
  }
  while (h->finished != j)
    pool_help(h->ggml_pool, thread);
}

static void place_if_rope(hook *h, int op, tensor *node) {
  if (h->roles[op] == ROLE_ROPE && h->tree.count && !place_tree(h, node->sources[1]))
    note(h->fault, "positions that can't branch", node);
}

// A graph that llama.cpp reuses still has our operations in it, so this runs for those too.
static void ready_for_pass(hook *h, tensor *node) {
  custom_params params;
  memcpy(&params, node->op_params, sizeof params);
  if (params.context != &h->jobs[h->job_count]) {
    note(h->uncovered, "an operation that the kernels don't cover", node);
    return;
  }
  const job *j = &h->jobs[h->job_count++];
  if (j->run == run_row_wise)
    place_if_rope(h, j->op, node);
  if (j->run == run_attention && h->tree.count && !mask_tree(&h->tree, node->sources[3]))
    note(h->fault, "too many kinds of mask", node);
  // A token's cell has to be its position. Then attention's columns are consecutive cells, too.
  for (int64_t i = 0; j->run == run_cache_write && i < node->sources[1]->shape[0]; i++)
    if (((const int64_t *)node->sources[1]->data)[i] != h->start + i)
      note(h->fault, "cache cells out of position order", node);
}

static const char *take_over(hook *h, tensor *node, const char *(*plan)(job *, const tensor *),
                             void (*run)(const job *, tensor *)) {
  if (h->job_count == MAX_NODES)
    return "too many nodes";
  job planned = {.hook = h, .run = run}, *j = &h->jobs[h->job_count];
  const char *obstacle = plan(&planned, node);
  if (obstacle)
    return obstacle; // in a reused graph, `j` belongs to the next node
  *j = planned;
  memcpy(node->op_params, &(custom_params){run_node, ALL_THREADS, j}, sizeof(custom_params));
  node->op = h->custom_op;
  ready_for_pass(h, node);
  return NULL;
}

static bool reads_our_cache(hook *h, const tensor *node) {
  for (size_t i = 0; i < sizeof node->sources / sizeof *node->sources; i++)
    if (node->sources[i] && node->sources[i]->type == TYPE_F16 && find_cache(h, node->sources[i]))
      return true;
  return false;
}

static void visit(hook *h, tensor *node) {
  role kind = node->op >= 0 && node->op < MAX_OPS ? h->roles[node->op] : ROLE_UNKNOWN;
  if (kind == ROLE_CACHE_WRITE && node->type == TYPE_F32)
    kind = ROLE_ROW_WISE; // it copies recurrent state, or routes a token
  if (kind == ROLE_CUSTOM)
    ready_for_pass(h, node);
  else if (kind == ROLE_ATTENTION && h->owns_cache)
    note(h->fault, take_over(h, node, plan_attention, run_attention), node);
  else if (kind == ROLE_CACHE_WRITE && h->owns_cache)
    note(h->fault, take_over(h, node, plan_cache_write, run_cache_write), node);
  else if (kind != ROLE_VIEW && reads_our_cache(h, node))
    note(h->fault, "a use of the cache that the kernels don't cover", node);
  else if (kind == ROLE_MATMUL)
    note(h->uncovered, take_over(h, node, plan_matmul, run_matmul), node->sources[0]);
  else if (kind == ROLE_EXPERTS)
    note(h->uncovered, take_over(h, node, plan_experts, run_experts), node->sources[0]);
  else if (kind == ROLE_LOOKUP)
    take_over(h, node, plan_lookup, run_lookup); // ggml's own is exact too
  else if ((kind == ROLE_ROW_WISE || kind == ROLE_ROPE) && take_over(h, node, plan_row_wise, run_row_wise))
    place_if_rope(h, node->op, node);
  else if (kind == ROLE_UNKNOWN || kind == ROLE_ATTENTION)
    note(h->uncovered, "an operation that the kernels don't cover", node);
}

static bool show_to_observer(hook *h) {
  h->observer(&h->observed);
  const matrix *m = h->jobs[h->job_count - 1].matrix;
  if (m && m->panels != m->stored) // the observer has read the file's weights back in
    drop_pages(m->stored, (size_t)m->rows * row_bytes(format_of(m->type), m->columns));
  return true;
}

EXPORT bool es_on_node(tensor *node, bool asking, void *context) {
  hook *h = context;
  if (!asking) {
    copy_tapped(&h->taps, node);
    return !h->observer || show_to_observer(h);
  }
  int32_t op = node->op;
  if (h->observer)
    h->observed = *node;
  if (node->flags & FLAG_COMPUTE)
    visit(h, node);
  // Unless we ask to see a result, the graph runs in one piece.
  return h->observer ? node->op != op : is_tapped(&h->taps, node);
}
