// A mixture of experts' product as a node of llama.cpp's graph. The experts are packed as one tall matrix.
//
// A pick is one token's use of one expert. An expert's picks go through its weights together, as a pass's tokens do.
#include "hook.h"
#include <string.h>

enum { MAX_EXPERTS = 1024, MAX_PICKS = 2048, MAX_PANEL_ROWS = 32, PART_ROWS = 2 * MAX_PANEL_ROWS };

// The picks in order of expert.
typedef struct {
  const job *job;
  const tensor *node;
  uint16_t picks[MAX_PICKS];
  uint16_t experts[MAX_EXPERTS], starts[MAX_EXPERTS + 1]; // those in use, and where their picks start
  int expert_count;
} routing;

const char *plan_experts(job *j, const tensor *node) {
  const tensor *weights = node->sources[0], *input = node->sources[1], *choices = node->sources[2];
  hook *h = j->hook;
  tensor one_expert = *weights;
  one_expert.shape[2] = 1;
  int64_t picks = choices->shape[0] * choices->shape[1];
  if (!format_of(weights->type).groups)
    return "a weight type that the kernels don't cover";
  if (!is_matrix(h, &one_expert) || weights->shape[1] % MAX_PANEL_ROWS || weights->shape[2] > MAX_EXPERTS ||
      h->team.kernels->panel_rows > MAX_PANEL_ROWS || picks > MAX_PICKS || choices->type != TYPE_I32 ||
      input->type != TYPE_F32 || input->strides[0] != sizeof(float) || input->shape[3] != 1)
    return "experts of a shape that the kernels don't cover";
  matrix *m = j->matrix = find_matrix(h, weights, true);
  if (!m || !reserve_product(&h->team, m, (int)picks))
    return "no memory for packing";
  j->share = (float)choices->shape[0] / (float)weights->shape[2];
  if (!m->packed) { // a pass reads only some experts, so they can't be packed as it goes
    size_t stride = row_bytes(format_of(m->type), m->columns), step = (size_t)h->team.kernels->panel_rows;
    for (size_t row = 0; row < (size_t)m->rows; row += step)
      h->team.kernels->pack(m->type, m->stored + row * stride, (int)step, m->columns, m->panels + row * stride);
    m->packed = true;
    drop_pages(m->stored, (size_t)m->rows * stride);
  }
  return NULL;
}

// -1 for a pick that is not in use.
static int expert_of(const tensor *node, int pick) {
  const tensor *choices = node->sources[2];
  size_t slot = (size_t)(pick % choices->shape[0]), token = (size_t)(pick / choices->shape[0]);
  const char *entry = (const char *)choices->data + slot * choices->strides[0] + token * choices->strides[1];
  int32_t expert = *(const int32_t *)entry;
  return expert >= 0 && expert < node->sources[0]->shape[2] ? expert : -1;
}

static void route(const tensor *node, int picks, routing *r) {
  uint16_t places[MAX_EXPERTS] = {0}, total = 0;
  for (int pick = 0, expert; pick < picks; pick++)
    if ((expert = expert_of(node, pick)) >= 0)
      places[expert]++;
  r->expert_count = 0;
  for (uint16_t expert = 0; expert < node->sources[0]->shape[2]; expert++) {
    uint16_t count = places[expert];
    if (count)
      r->experts[r->expert_count] = expert, r->starts[r->expert_count++] = total;
    places[expert] = total;
    total += count;
  }
  r->starts[r->expert_count] = total;
  for (int pick = 0, expert; pick < picks; pick++)
    if ((expert = expert_of(node, pick)) >= 0)
      r->picks[places[expert]++] = (uint16_t)pick;
}

// Each expert's inputs are laid out as [tile of picks][group][pick].
static void prepare_picks(const void *work, int used, int thread) {
  (void)thread;
  const routing *r = work;
  const team *t = &r->job->hook->team;
  const matrix *m = r->job->matrix;
  const tensor *node = r->node, *input = node->sources[1];
  int groups = m->columns / group_length(format_of(m->type)), slots = (int)node->sources[2]->shape[0];
  for (int tile = r->starts[used], end = r->starts[used + 1]; tile < end; tile += TOKEN_TILE)
    for (int i = 0, width = min_int(TOKEN_TILE, end - tile); i < width; i++) {
      int pick = r->picks[tile + i];
      const char *row = (const char *)input->data + (size_t)(pick % slots % input->shape[1]) * input->strides[1] +
                        (size_t)(pick / slots) * input->strides[2];
      input_group *out = (input_group *)t->inputs.data + tile * groups;
      t->kernels->prepare(m->type, (const float *)row, groups, out, i, width);
    }
}

static void multiply_picks(const team *t, const matrix *m, const tensor *node, const routing *r, int used, int row) {
  format f = format_of(m->type);
  int groups = m->columns / group_length(f), rows = t->kernels->panel_rows;
  size_t expert_rows = (size_t)node->shape[0];
  const char *panel = m->panels + (r->experts[used] * expert_rows + (size_t)row) * row_bytes(f, m->columns);
  float results[TOKEN_TILE][MAX_PANEL_ROWS];
  for (int tile = r->starts[used], end = r->starts[used + 1]; tile < end; tile += TOKEN_TILE) {
    int width = min_int(TOKEN_TILE, end - tile);
    t->kernels->multiply(m->type, panel, rows, m->columns, (const input_group *)t->inputs.data + tile * groups, width,
                         results[0], MAX_PANEL_ROWS);
    for (int i = 0; i < width; i++)
      memcpy((float *)node->data + r->picks[tile + i] * expert_rows + row, results[i], (size_t)rows * sizeof(float));
  }
}

static void multiply_part(const void *work, int part, int thread) {
  (void)thread;
  const routing *r = work;
  const team *t = &r->job->hook->team;
  int rows = (int)r->node->shape[0], row_parts = divide_up(rows, PART_ROWS), first = part % row_parts * PART_ROWS;
  for (int row = first; row < min_int(rows, first + PART_ROWS); row += t->kernels->panel_rows)
    multiply_picks(t, r->job->matrix, r->node, r, part / row_parts, row);
}

void run_experts(const job *j, tensor *node) {
  team *t = &j->hook->team;
  int rows = (int)node->shape[0], picks = (int)(node->shape[1] * node->shape[2]);
  routing r;
  r.job = j, r.node = node;
  route(node, picks, &r);
  for (int pick = 0; pick < picks; pick++)
    if (expert_of(node, pick) < 0)
      memset((float *)node->data + (size_t)pick * (size_t)rows, 0, (size_t)rows * sizeof(float));
  share(t, r.expert_count, prepare_picks, &r);
  share(t, r.expert_count * divide_up(rows, PART_ROWS), multiply_part, &r);
  t->prepared_input = NULL;
}
