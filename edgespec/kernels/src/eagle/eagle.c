// An EAGLE-3 draft head: one decoder layer, run directly on the kernels and the pool.
//
// Cell p pairs the verifier's state at p with the token at p + 1, and scores the token after that. Cells past the
// text form a tree, in which each takes the state that its parent left.
#include "ops/ops.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

// kernels/eagle.py has the same fields, here and in `eagle_cache`.
typedef struct {
  matrix fc, query, key, value, out, gate, up, down, output;
  const float *feature_gain; // NULL if the features aren't normalized
  const float *token_gain, *state_gain, *ffn_gain, *output_gain;
  const float *frequencies;  // [rotated / 2]
  const uint8_t *embeddings; // rows as the file stores them
  const int64_t *vocabulary; // the verifier's token for each output row
  int32_t embedding_type, tokens, heads, kv_heads, rotated, norm_before_residual;
  float epsilon;
} eagle_weights;

typedef struct {
  uint16_t *keys, *values;
  const float *text_states; // [cell][width], projected from the verifier's features
  float *tree_states;       // [cell - root][width], where the root is the text's last cell
  const int32_t *parents;   // [cell - root]: a cell
  float *logits;            // [row][tokens]; only the vocabulary's are written
  int32_t root;
} eagle_cache;

typedef struct {
  eagle_weights w;
  team team;
  scratch_buffer activations;
} eagle;

EXPORT eagle *es_eagle_new(const kernel_set *kernels, thread_pool *pool, int threads, const eagle_weights *weights) {
  eagle *e = threads <= MAX_THREADS ? calloc(1, sizeof *e) : NULL;
  if (e)
    *e = (eagle){.w = *weights, .team = {.kernels = kernels, .pool = pool, .threads = threads, .max_threads = threads}};
  return e;
}

EXPORT void es_eagle_free(eagle *e) {
  release_team(&e->team);
  slab_release(&e->activations.slabs);
  free(e);
}

EXPORT void es_eagle_threads(eagle *e, int threads) { e->team.threads = min_int(threads, e->team.max_threads); }

// The length is a multiple of SUMS, which are kept apart so that they fill a vector.
enum { SUMS = 8 };
static void normalize(const float *from, const float *gain, int length, float epsilon, float *to) {
  float sums[SUMS] = {0}, total = 0;
  for (int i = 0; i < length; i += SUMS)
    for (int s = 0; s < SUMS; s++)
      sums[s] += from[i + s] * from[i + s];
  for (int s = 0; s < SUMS; s++)
    total += sums[s];
  float scale = 1 / sqrtf(total / (float)length + epsilon);
  for (int i = 0; i < length; i++)
    to[i] = from[i] * scale * gain[i];
}

static token_rows dense_rows(const float *values, int count, int length) {
  return (token_rows){values, (const char *)values, {count, 1}, {sizeof *values * (size_t)length}};
}

// The next product prepares its input afresh, unless it is given as the same.
static bool multiply(eagle *e, matrix *m, const float *input, int count, bool same_input, float *out) {
  token_rows rows = dense_rows(input, count, m->columns);
  if (!same_input)
    e->team.prepared_input = NULL;
  if (!reserve_product(&e->team, m, count))
    return false;
  share_product(&e->team, m, &rows, out);
  return true;
}

// From the verifier's features, [count][fc.columns], which it overwrites, to the head's states.
EXPORT bool es_eagle_project(eagle *e, float *features, int count, float *states) {
  int length = e->w.fc.columns;
  for (int i = 0; e->w.feature_gain && i < count; i++)
    normalize(features + i * length, e->w.feature_gain, length, e->w.epsilon, features + i * length);
  return multiply(e, &e->w.fc, features, count, false, states);
}

static void embed(const eagle_weights *w, int token, int width, float *out) {
  format f = format_of(w->embedding_type);
  const uint8_t *block = w->embeddings + (size_t)token * row_bytes(f, width);
  for (int i = 0; i < width; i += block_length(f), block += block_bytes(f))
    decode_block(w->embedding_type, block, out + i);
}

static int parent_of(const eagle_cache *c, int cell) { return c->parents[cell - c->root]; }
static int position_of(const eagle_cache *c, int cell) {
  return cell > c->root ? position_of(c, parent_of(c, cell)) + 1 : cell;
}

static void rotate(const eagle_weights *w, int position, float *heads, int length) {
  int head_size = w->key.rows / w->kv_heads;
  for (int i = 0; i < w->rotated; i += 2) {
    float angle = (float)position * w->frequencies[i / 2], cosine = cosf(angle), sine = sinf(angle);
    for (float *pair = heads + i; pair < heads + length; pair += head_size) {
      float first = pair[0], second = pair[1];
      pair[0] = first * cosine - second * sine, pair[1] = second * cosine + first * sine;
    }
  }
}

static void write_mask(const eagle_cache *c, int cell, int columns, uint16_t *row) {
  for (int column = 0; column < columns; column++)
    row[column] = column <= c->root ? 0 : MASK_HIDDEN;
  for (; cell > c->root; cell = parent_of(c, cell))
    row[cell] = 0;
}

// One run's activations. The first three have a row for each cell, and the rest one for each output.
typedef struct {
  float *inputs, *keys, *values, *queries, *mixed, *normalized, *added, *gates, *ups, *scores, *mask;
} activations;

static bool lay_out(eagle *e, int count, int outputs, int columns, activations *a) {
  const eagle_weights *w = &e->w;
  float **arrays[] = {&a->inputs, &a->keys, &a->values, &a->queries, &a->mixed, &a->normalized,
                      &a->added,  &a->gates, &a->ups,   &a->scores,  &a->mask};
  int lengths[] = {w->key.columns, w->key.rows,  w->key.rows, w->query.rows,  w->query.rows, w->fc.rows,
                   w->fc.rows,     w->gate.rows, w->up.rows,  w->output.rows, columns};
  enum { ARRAYS = sizeof lengths / sizeof *lengths, FOR_EACH_CELL = 3 };
  size_t offsets[ARRAYS + 1] = {0};
  for (int i = 0; i < ARRAYS; i++)
    offsets[i + 1] = offsets[i] + round_up((size_t)lengths[i] * (size_t)(i < FOR_EACH_CELL ? count : outputs), CHUNK);
  if (!scratch_reserve(&e->activations, offsets[ARRAYS] * sizeof(float)))
    return false;
  for (int i = 0; i < ARRAYS; i++)
    *arrays[i] = (float *)e->activations.data + offsets[i];
  return true;
}

static const float *state_before(const eagle_cache *c, int cell, size_t width) {
  return cell > c->root ? c->tree_states + (size_t)(parent_of(c, cell) - c->root) * width
                        : c->text_states + (size_t)cell * width;
}

static bool write_keys_and_values(eagle *e, const eagle_cache *c, const activations *a, const int32_t *tokens,
                                  int start, int count) {
  eagle_weights *w = &e->w;
  int width = w->fc.rows, length = w->key.rows;
  for (int i = 0; i < count; i++) {
    float *row = a->inputs + 2 * i * width;
    embed(w, tokens[i], width, row);
    normalize(row, w->token_gain, width, w->epsilon, row);
    normalize(state_before(c, start + i, (size_t)width), w->state_gain, width, w->epsilon, row + width);
  }
  if (!multiply(e, &w->key, a->inputs, count, false, a->keys) ||
      !multiply(e, &w->value, a->inputs, count, true, a->values))
    return false;
  for (int i = 0; i < count; i++)
    rotate(w, position_of(c, start + i), a->keys + i * length, length);
  token_rows keys = dense_rows(a->keys, count, length), values = dense_rows(a->values, count, length);
  size_t row = (size_t)length;
  write_cells(e->team.kernels, &(cache_tensor){c->keys, row, HOLDS_KEYS}, &keys, (size_t)start, 0, row);
  write_cells(e->team.kernels, &(cache_tensor){c->values, row, HOLDS_VALUES}, &values, (size_t)start, 0, row);
  return true;
}

static bool attend(eagle *e, const eagle_cache *c, const activations *a, const float *inputs, int start, int count) {
  eagle_weights *w = &e->w;
  int head_size = w->key.rows / w->kv_heads, columns = (int)round_up((size_t)(start + count), CHUNK);
  if (!multiply(e, &w->query, inputs, count, inputs == a->inputs, a->queries))
    return false;
  for (int i = 0; i < count; i++) {
    rotate(w, position_of(c, start + i), a->queries + i * w->query.rows, w->query.rows);
    write_mask(c, start + i, columns, (uint16_t *)a->mask + i * columns);
  }
  attention problem = {
      .queries = a->queries, .query_stride = (size_t)w->query.rows, .head_stride = (size_t)head_size,
      .keys = c->keys, .values = c->values, .mask = (uint16_t *)a->mask, .out = a->mixed,
      .query_count = count, .columns = columns, .heads = w->heads, .kv_heads = w->kv_heads,
      .key_size = head_size, .value_size = head_size, .scale = 1 / sqrtf((float)head_size)};
  if (!reserve_attention(&e->team, &problem))
    return false;
  share_attention(&e->team, &problem);
  return multiply(e, &w->out, a->mixed, count, false, a->added);
}

static bool feed_forward(eagle *e, const activations *a, float *states, int count) {
  eagle_weights *w = &e->w;
  int width = w->fc.rows;
  for (int i = 0; i < count; i++)
    normalize(states + i * width, w->ffn_gain, width, w->epsilon, a->normalized + i * width);
  if (!multiply(e, &w->gate, a->normalized, count, false, a->gates) ||
      !multiply(e, &w->up, a->normalized, count, true, a->ups))
    return false;
  for (int i = 0; i < count * w->gate.rows; i++)
    a->ups[i] *= a->gates[i] / (1 + expf(-a->gates[i]));
  if (!multiply(e, &w->down, a->ups, count, false, a->added))
    return false;
  for (int i = 0; i < count * width; i++)
    states[i] += a->added[i];
  return true;
}

static bool score(eagle *e, const eagle_cache *c, const activations *a, const float *states, int count) {
  eagle_weights *w = &e->w;
  int width = w->fc.rows;
  for (int i = 0; i < count; i++)
    normalize(states + i * width, w->output_gain, width, w->epsilon, a->normalized + i * width);
  if (!multiply(e, &w->output, a->normalized, count, false, a->scores))
    return false;
  for (int i = 0; i < count; i++)
    for (int row = 0; row < w->output.rows; row++)
      c->logits[(int64_t)i * w->tokens + w->vocabulary[row]] = a->scores[i * w->output.rows + row];
  return true;
}

// Fill `count` cells from `start`. The last `outputs`, none of them before the root, also leave their states, and with
// `scored` their logits. No cell may be the parent of another in the same run. False if there is no memory.
EXPORT bool es_eagle_run(eagle *e, const eagle_cache *c, const int32_t *tokens, int start, int count, int outputs,
                         bool scored) {
  int width = e->w.fc.rows, first = start + count - outputs;
  activations a;
  if (!lay_out(e, count, outputs, start + count + CHUNK, &a) || !write_keys_and_values(e, c, &a, tokens, start, count))
    return false;
  if (!outputs)
    return true;
  const float *inputs = a.inputs + 2 * (count - outputs) * width;
  float *states = c->tree_states + (first - c->root) * width;
  if (!attend(e, c, &a, inputs, first, outputs))
    return false;
  for (int i = 0; i < outputs; i++) {
    const float *residual =
        e->w.norm_before_residual ? inputs + (2 * i + 1) * width : state_before(c, first + i, (size_t)width);
    for (int d = 0; d < width; d++)
      states[i * width + d] = residual[d] + a.added[i * width + d];
  }
  return feed_forward(e, &a, states, outputs) && (!scored || score(e, c, &a, states, outputs));
}
