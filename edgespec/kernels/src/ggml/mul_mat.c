// A matrix product as a node of llama.cpp's graph.
#include "hook.h"

const char *plan_matmul(job *j, const tensor *node) {
  const tensor *weights = node->sources[0], *input = node->sources[1];
  hook *h = j->hook;
  format f = format_of(weights->type);
  if (!f.groups)
    return "a weight type that the kernels don't cover";
  if (!is_matrix(h, weights) || input->type != TYPE_F32 || input->strides[0] != sizeof(float) || input->shape[3] != 1)
    return "a product of a shape that the kernels don't cover";
  j->matrix = find_matrix(h, weights, true), j->share = 1;
  int tokens = (int)(input->shape[1] * input->shape[2]);
  return j->matrix && reserve_product(&h->team, j->matrix, tokens) ? NULL : "no memory for packing";
}

void run_matmul(const job *j, tensor *node) {
  token_rows input = rows_of(node->sources[1]);
  share_product(&j->hook->team, j->matrix, &input, node->data);
}
