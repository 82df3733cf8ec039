// A matrix product: packing on first use, and the sharing of work among threads.
#include "ops.h"

// A part is long enough to make taking it cheap, and short enough to even out the threads' finish.
enum { PART_BYTES = 32 << 10 };
// Fewer input groups than this are prepared sooner by one thread than shared between two.
enum { GROUPS_PER_PART = 64 };

bool reserve_product(team *t, const matrix *m, int tokens) {
  size_t groups = (size_t)tokens * (size_t)(m->columns / group_length(format_of(m->type)));
  return scratch_reserve(&t->inputs, groups * sizeof(input_group));
}

// Inputs are laid out as [tile of tokens][group][token].
static void prepare_inputs(team *t, const matrix *m, const token_rows *input, worker w) {
  format f = format_of(m->type);
  int groups = m->columns / group_length(f), tokens = input->counts[0] * input->counts[1];
  int parts = min_int(min_int(w.threads, groups), divide_up(groups * tokens, GROUPS_PER_PART));
  for (int part; (part = take_part(&t->input_parts, &w, parts)) >= 0; count_up(&t->inputs_ready)) {
    int first = groups * part / parts, count = groups * (part + 1) / parts - first;
    for (int token = 0; token < tokens; token++) {
      int tile = token / TOKEN_TILE * TOKEN_TILE, width = min_int(TOKEN_TILE, tokens - tile);
      const char *row = input->data + (size_t)(token % input->counts[0]) * input->strides[0] +
                        (size_t)(token / input->counts[0]) * input->strides[1];
      input_group *out = (input_group *)t->inputs.data + tile * groups + first * width + token - tile;
      t->kernels->prepare(m->type, (const float *)row + first * group_length(f), count, out, width);
    }
  }
  wait_for_count(&t->inputs_ready, parts);
}

static void multiply_panel(const team *t, const matrix *m, int row, int tokens, float *out) {
  format f = format_of(m->type);
  size_t offset = (size_t)row * row_bytes(f, m->columns);
  int rows = min_int(t->kernels->panel_rows, m->rows - row), groups = m->columns / group_length(f);
  if (!m->packed)
    t->kernels->pack(m->type, m->stored + offset, rows, m->columns, m->panels + offset);
  for (int tile = 0; tile < tokens; tile += TOKEN_TILE)
    t->kernels->multiply(m->type, m->panels + offset, rows, m->columns,
                         (const input_group *)t->inputs.data + tile * groups, min_int(TOKEN_TILE, tokens - tile),
                         out + (size_t)tile * (size_t)m->rows + row, (size_t)m->rows);
}

void share_product(team *t, matrix *m, const token_rows *input, float *out, worker w) {
  int tokens = input->counts[0] * input->counts[1];
  if (!tokens)
    return;
  if (t->prepared_input != input->id || t->prepared_type != m->type)
    prepare_inputs(t, m, input, w);

  size_t stride = row_bytes(format_of(m->type), m->columns);
  int panel_rows = t->kernels->panel_rows;
  // At least a cache line of outputs, so that two threads seldom write to one.
  int part_rows = (int)round_up((size_t)max_int(16, (int)(PART_BYTES / stride)), (size_t)panel_rows);
  for (int part; (part = take_part(&t->output_parts, &w, divide_up(m->rows, part_rows))) >= 0;)
    for (int row = part * part_rows; row < min_int(m->rows, (part + 1) * part_rows); row += panel_rows)
      multiply_panel(t, m, row, tokens, out);

  if (!finish_node(t, w.threads))
    return;
  t->prepared_input = input->id, t->prepared_type = m->type;
  if (!m->packed) {
    m->packed = true;
    drop_pages(m->stored, (size_t)m->rows * stride); // or the weights would be held twice
  }
}
