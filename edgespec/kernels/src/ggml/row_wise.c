// Norms, rotations, sums and activations of a wide pass. ggml's own functions compute them, in parts on our pool.
#include "hook.h"
#include <string.h>

// A part is worth handing to another core from about this many values.
enum { PART_VALUES = 4096 };
// Beyond a row of floats for each part, ggml keeps its threads' scratch a cache line apart.
enum { SCRATCH_PADDING = 64 };

static int most_parts(const tensor *node) {
  int64_t rows = node->shape[1] * node->shape[2] * node->shape[3], parts = rows * node->shape[0] / PART_VALUES;
  return (int)(parts < rows ? parts : rows);
}

static size_t scratch_bytes(const tensor *node, int parts) {
  return sizeof(float) * (size_t)(node->shape[0] + SCRATCH_PADDING) * (size_t)parts;
}

const char *plan_row_wise(job *j, const tensor *node) {
  hook *h = j->hook;
  if (!h->forwards[node->op] || h->team.max_threads == 1 || h->observer || most_parts(node) < 2 ||
      node->type != TYPE_F32 || node->sources[0]->type != TYPE_F32)
    return "not worth sharing";
  j->op = node->op;
  memcpy(j->op_params, node->op_params, sizeof j->op_params);
  return scratch_reserve(&h->team.scratch, scratch_bytes(node, h->team.max_threads)) ? NULL : "no memory";
}

typedef struct {
  forward_function *forward;
  tensor node; // as llama.cpp made it
  compute_params params;
} row_wise_call;

static void forward_part(const void *work, int part, int thread) {
  (void)thread;
  const row_wise_call *call = work;
  compute_params params = call->params;
  params.part = part;
  call->forward(&params, &call->node);
}

void run_row_wise(const job *j, tensor *node) {
  team *t = &j->hook->team;
  int parts = min_int(t->threads, most_parts(node));
  row_wise_call call = {j->hook->forwards[j->op], *node,
                        {.parts = parts, .scratch_bytes = scratch_bytes(node, parts), .scratch = t->scratch.data}};
  call.node.op = j->op;
  memcpy(call.node.op_params, j->op_params, sizeof j->op_params);
  share(t, parts, forward_part, &call);
}
