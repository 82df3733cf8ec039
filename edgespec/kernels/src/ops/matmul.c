// A matrix product: packing on first use, and the sharing of work among threads.
#include "ops.h"

// A part is long enough to make taking it cheap, and short enough to even out the threads' finish.
enum { PART_BYTES = 32 << 10 };
// Fewer input groups than this are prepared sooner by one thread than shared between two.
enum { GROUPS_PER_PART = 256 };

bool reserve_product(team *t, const matrix *m, int tokens) {
  size_t groups = (size_t)tokens * (size_t)(m->columns / group_length(format_of(m->type)));
  return scratch_reserve(&t->inputs, groups * sizeof(input_group));
}

typedef struct {
  const team *team;
  const matrix *matrix;
  const token_rows *input;
  float *out;
  int tokens, groups, input_parts, part_rows;
} product;

// Inputs are laid out as [tile of tokens][group][token].
static void prepare_part(const void *work, int part, int thread) {
  (void)thread;
  const product *p = work;
  const token_rows *input = p->input;
  int type = p->matrix->type, first = p->groups * part / p->input_parts;
  int count = p->groups * (part + 1) / p->input_parts - first;
  for (int token = 0; token < p->tokens; token++) {
    int tile = token / TOKEN_TILE * TOKEN_TILE, width = min_int(TOKEN_TILE, p->tokens - tile);
    const char *row = input->data + (size_t)(token % input->counts[0]) * input->strides[0] +
                      (size_t)(token / input->counts[0]) * input->strides[1];
    input_group *out = (input_group *)p->team->inputs.data + tile * p->groups + first * width;
    const float *values = (const float *)row + first * group_length(format_of(type));
    p->team->kernels->prepare(type, values, count, out, token - tile, width);
  }
}

static void multiply_part(const void *work, int part, int thread) {
  (void)thread;
  const product *p = work;
  const matrix *m = p->matrix;
  const kernel_set *kernels = p->team->kernels;
  const input_group *inputs = p->team->inputs.data;
  for (int row = part * p->part_rows; row < min_int(m->rows, (part + 1) * p->part_rows); row += kernels->panel_rows) {
    size_t offset = (size_t)row * row_bytes(format_of(m->type), m->columns);
    int rows = min_int(kernels->panel_rows, m->rows - row);
    if (!m->packed)
      kernels->pack(m->type, m->stored + offset, rows, m->columns, m->panels + offset);
    for (int tile = 0; tile < p->tokens; tile += TOKEN_TILE)
      kernels->multiply(m->type, m->panels + offset, rows, m->columns, inputs + tile * p->groups,
                        min_int(TOKEN_TILE, p->tokens - tile), p->out + (size_t)tile * (size_t)m->rows + row,
                        (size_t)m->rows);
  }
}

void share_product(team *t, matrix *m, const token_rows *input, float *out) {
  format f = format_of(m->type);
  size_t stride = row_bytes(f, m->columns);
  product p = {t, m, input, out, .tokens = input->counts[0] * input->counts[1], .groups = m->columns / group_length(f)};
  if (!p.tokens)
    return;
  p.input_parts = min_int(min_int(t->threads, p.groups), divide_up(p.groups * p.tokens, GROUPS_PER_PART));
  // At least a cache line of outputs, so that two threads seldom write to one.
  p.part_rows = (int)round_up((size_t)max_int(16, (int)(PART_BYTES / stride)), (size_t)t->kernels->panel_rows);
  if (t->prepared_input != input->id || t->prepared_type != m->type)
    share(t, p.input_parts, prepare_part, &p);
  t->prepared_input = input->id, t->prepared_type = m->type;
  share(t, divide_up(m->rows, p.part_rows), multiply_part, &p);
  if (!m->packed) {
    m->packed = true;
    drop_pages(m->stored, (size_t)m->rows * stride); // or the weights would be held twice
  }
}
