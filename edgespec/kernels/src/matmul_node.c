// A matrix product as a graph node: packing on first use, and the sharing of work among threads.
#include "hook.h"

// A part is long enough to make taking it cheap, and short enough to even out the threads' finish.
enum { PART_BYTES = 32 << 10 };
// Fewer input groups than this are prepared sooner by one thread than shared between two.
enum { GROUPS_PER_PART = 64 };

static int token_count(const tensor *input) { return (int)(input->shape[1] * input->shape[2]); }

const char *plan_matmul(job *j, const tensor *node) {
  const tensor *weights = node->sources[0], *input = node->sources[1];
  hook *h = j->hook;
  format f = format_of(weights->type);
  if (!f.groups)
    return "a weight type that the kernels don't cover";
  if (!is_matrix(h, weights) || input->type != TYPE_F32 || input->strides[0] != sizeof(float) || input->shape[3] != 1)
    return "a product of a shape that the kernels don't cover";
  size_t groups = (size_t)token_count(input) * (size_t)(weights->shape[0] / group_length(f));
  j->matrix = find_matrix(h, weights, true);
  return j->matrix && scratch_reserve(&h->inputs, groups * sizeof(input_group)) ? NULL : "no memory for packing";
}

// Inputs are laid out as [tile of tokens][group][token].
static void prepare_inputs(hook *h, const matrix *m, const tensor *input, worker w) {
  format f = format_of(m->type);
  int groups = m->columns / group_length(f), tokens = token_count(input);
  int parts = min_int(min_int(w.threads, groups), divide_up(groups * tokens, GROUPS_PER_PART));
  for (int part; (part = take_part(&h->input_parts, &w, parts)) >= 0; count_up(&h->inputs_ready)) {
    int first = groups * part / parts, count = groups * (part + 1) / parts - first;
    for (int token = 0; token < tokens; token++) {
      int tile = token / TOKEN_TILE * TOKEN_TILE, width = min_int(TOKEN_TILE, tokens - tile);
      const char *row = (const char *)input->data + (size_t)(token % input->shape[1]) * input->strides[1] +
                        (size_t)(token / input->shape[1]) * input->strides[2];
      input_group *out = (input_group *)h->inputs.data + tile * groups + first * width + token - tile;
      h->kernels->prepare(m->type, (const float *)row + first * group_length(f), count, out, width);
    }
  }
  wait_for_count(&h->inputs_ready, parts);
}

static void multiply_panel(const hook *h, const matrix *m, int row, int tokens, float *out) {
  format f = format_of(m->type);
  size_t offset = (size_t)row * row_bytes(f, m->columns);
  int rows = min_int(h->kernels->panel_rows, m->rows - row), groups = m->columns / group_length(f);
  if (!m->packed)
    h->kernels->pack(m->type, m->stored + offset, rows, m->columns, m->panels + offset);
  for (int tile = 0; tile < tokens; tile += TOKEN_TILE)
    h->kernels->multiply(m->type, m->panels + offset, rows, m->columns,
                         (const input_group *)h->inputs.data + tile * groups, min_int(TOKEN_TILE, tokens - tile),
                         out + (size_t)tile * (size_t)m->rows + row, (size_t)m->rows);
}

void run_matmul(tensor *node, int thread, int threads, void *context) {
  const job *j = context;
  hook *h = j->hook;
  matrix *m = j->matrix;
  const tensor *input = node->sources[1];
  int tokens = token_count(input);
  if (!tokens)
    return;
  worker w = {thread, threads, 0};
  if (h->prepared_input != input || h->prepared_type != m->type)
    prepare_inputs(h, m, input, w);

  size_t stride = row_bytes(format_of(m->type), m->columns);
  int panel_rows = h->kernels->panel_rows;
  // At least a cache line of outputs, so that two threads seldom write to one.
  int part_rows = (int)round_up((size_t)max_int(16, (int)(PART_BYTES / stride)), (size_t)panel_rows);
  for (int part; (part = take_part(&h->output_parts, &w, divide_up(m->rows, part_rows))) >= 0;)
    for (int row = part * part_rows; row < min_int(m->rows, (part + 1) * part_rows); row += panel_rows)
      multiply_panel(h, m, row, tokens, node->data);

  if (!finish_node(h, threads))
    return;
  h->prepared_input = input, h->prepared_type = m->type;
  if (!m->packed) {
    m->packed = true;
    drop_pages(m->stored, (size_t)m->rows * stride); // or the weights would be held twice
  }
}
