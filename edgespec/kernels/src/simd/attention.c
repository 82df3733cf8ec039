// Attention. Each piece of the cache is read once for all the queries of the pass and all the heads
// that share it. Scores and weighted values are the same small matrix product.
#include "simd.h"
#include <math.h>

enum { TILE_VECTORS = 4, TILE = TILE_VECTORS * LANES };

// A row is one query of one head. The rows of one KV head are adjacent.
typedef struct {
  const attention *problem;
  attention_part part;
  int rows_per_kv_head, rows;
  int first, end;  // the cells that some query sees
  int first_block; // the cell that starts the block of `first`
  int score_stride, value_stride;
  float *queries;     // [row][key_size], scaled
  float *scores;      // [row][score_stride], from cell `first_block`
  float *sums;        // [row][value_stride]
  float *normalisers; // [row]
} workspace;

INLINE int query_of(const workspace *w, int row) { return w->part.first_query + row % w->part.queries; }
INLINE int head_of(const workspace *w, int row) {
  return w->part.first_kv_head * (w->problem->heads / w->problem->kv_heads) + row / w->part.queries;
}

// One head's share of a block of cells.
INLINE const uint16_t *piece_of(const workspace *w, bool keys, int cell, int kv_head) {
  const attention *a = w->problem;
  size_t size = (size_t)(keys ? a->key_size : a->value_size);
  return (keys ? a->keys : a->values) +
         chunk_offset(size * (size_t)a->kv_heads, (size_t)cell, size * (size_t)(w->part.first_kv_head + kv_head));
}

// The next piece is fetched at an even pace while this one is used: a burst would be dropped.
typedef struct {
  uintptr_t next;
  size_t step;
} lookahead;

static lookahead look_ahead(const workspace *w, bool keys, int cell, int kv_head) {
  if (++kv_head == w->part.kv_heads)
    kv_head = 0, cell += BLOCK_CELLS;
  if (keys && cell >= w->end)
    keys = false, cell = w->first_block;
  size_t passes = (size_t)divide_up(w->rows_per_kv_head, QUERIES_AT_ONCE);
  return (lookahead){(uintptr_t)piece_of(w, keys, min_int(cell, w->end - 1), kv_head), 2 * TILE / passes};
}

// out[row][TILE] (+)= left[row][depth] · right[depth][TILE], summed in order of depth.
typedef struct {
  const float *left;
  const uint16_t *right[TILE_VECTORS]; // steps of depth are CHUNK apart, within a chunk if they are keys
  float *out;
  int left_stride, out_stride, depth;
} product;

INLINE void multiply_rows(const product *p, bool keys, int first_row, int rows, lookahead *ahead) {
  const float *left = p->left + first_row * p->left_stride;
  float *out = p->out + first_row * p->out_stride;
  floats sums[QUERIES_AT_ONCE][TILE_VECTORS];
#define EACH_SUM UNROLLED for (int v = 0; v < TILE_VECTORS; v++) UNROLLED for (int r = 0; r < rows; r++)
  EACH_SUM sums[r][v] = keys ? (floats){0} : load_floats(out + r * p->out_stride + v * LANES);
  for (size_t k = 0; k < (size_t)p->depth; k++, ahead->next += ahead->step) {
    UNROLLED for (size_t line = 0; line < 2 * TILE; line += CACHE_LINE)
        __builtin_prefetch((const void *)(ahead->next + line));
    size_t at = keys ? key_offset(0, 0, k) : k * CHUNK;
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
      floats right = load_halves(p->right[v] + at);
      UNROLLED for (int r = 0; r < rows; r++)
          sums[r][v] = fused(spread((left + r * p->left_stride)[k]), right, sums[r][v]);
    }
  }
  EACH_SUM store_floats(out + r * p->out_stride + v * LANES, sums[r][v]);
}

INLINE void multiply_tile(const product *p, bool keys, int rows, lookahead *ahead) {
  int row = 0;
  for (; row + QUERIES_AT_ONCE <= rows; row += QUERIES_AT_ONCE)
    multiply_rows(p, keys, row, QUERIES_AT_ONCE, ahead);
  if (rows - row == 1)
    multiply_rows(p, keys, row, 1, ahead);
  else if (rows - row == 2)
    multiply_rows(p, keys, row, 2, ahead);
  else if (rows - row == 3)
    multiply_rows(p, keys, row, 3, ahead);
}

static __attribute__((noinline)) void score_piece(const workspace *w, int block, int kv_head) {
  const uint16_t *keys = piece_of(w, true, block, kv_head);
  lookahead ahead = look_ahead(w, true, block, kv_head);
  int row = kv_head * w->rows_per_kv_head, size = w->problem->key_size;
  for (int cell = 0; cell < min_int(BLOCK_CELLS, w->end - block); cell += TILE) {
    product p = {.left = w->queries + row * size, .left_stride = size, .depth = size,
                 .out = w->scores + row * w->score_stride + block - w->first_block + cell,
                 .out_stride = w->score_stride};
    const uint16_t *tile = keys + key_offset(0, (size_t)cell, 0);
    UNROLLED for (size_t v = 0; v < TILE_VECTORS; v++) p.right[v] = tile + key_offset(0, v * LANES, 0);
    multiply_tile(&p, true, w->rows_per_kv_head, &ahead);
  }
}

static __attribute__((noinline)) void weigh_piece(const workspace *w, int block, int kv_head) {
  const uint16_t *values = piece_of(w, false, block, kv_head);
  lookahead ahead = look_ahead(w, false, block, kv_head);
  int row = kv_head * w->rows_per_kv_head, size = w->problem->value_size, first = max_int(block, w->first);
  for (int d = 0; d < size; d += TILE) {
    product p = {.left = w->scores + row * w->score_stride + first - w->first_block, .left_stride = w->score_stride,
                 .out = w->sums + row * w->value_stride + d, .out_stride = w->value_stride,
                 .depth = min_int(block + BLOCK_CELLS, w->end) - first};
    // Where the head ends inside a tile, the spare vectors repeat its last one.
    UNROLLED for (int v = 0; v < TILE_VECTORS; v++) p.right[v] =
        values + value_offset(0, (size_t)(first - block), (size_t)min_int(d + v * LANES, size - LANES));
    multiply_tile(&p, false, w->rows_per_kv_head, &ahead);
  }
}

INLINE floats exponential(floats x) {
  static const float series[] = EXP_SERIES;
  floats bounded = larger(x, spread(EXP_FLOOR));
  ints power = nearest(bounded * LOG2_E);
  floats rest = fused(to_floats(power), spread(-LN_2), bounded), sum = spread(series[0]);
  UNROLLED for (int i = 1; i < EXP_TERMS; i++) sum = fused(sum, rest, spread(series[i]));
  return (floats)(((words)sum + ((words)power << 23)) & (words)(x >= EXP_FLOOR));
}

// Turn a row's scores into weights, and return what scales their sum to one.
static float softmax(const workspace *w, int row) {
  const attention *a = w->problem;
  float *scores = w->scores + row * w->score_stride + w->first - w->first_block;
  for (int c = 0; c < w->end - w->first && a->softcap != 0; c++)
    scores[c] = a->softcap * tanhf(scores[c] / a->softcap);
  // Whole vectors of the mask, whose ends may reach scores that were never computed.
  int column = w->first - a->first_cell, count = w->end - w->first + column % LANES;
  const uint16_t *mask = a->mask + (size_t)query_of(w, row) * (size_t)a->columns + column / LANES * LANES;
  scores -= column % LANES;

  float sink = a->sinks ? a->sinks[head_of(w, row)] : -INFINITY;
  floats tops = spread(sink);
  for (int c = 0; c < count; c += LANES) {
    floats hidden = load_halves(mask + c);
    floats masked = (floats)(load_words(scores + c) & (words)(hidden == 0)) + hidden;
    store_floats(scores + c, masked);
    tops = larger(tops, masked);
  }
  float top = largest_lane(tops);
  words low = {0}, high = {0}; // the total in two parts, so that neither overflows
  for (int c = 0; c < count; c += LANES) {
    floats weights = exponential(load_floats(scores + c) - top);
    store_floats(scores + c, weights);
    words units = (words)nearest(weights * WEIGHT_UNIT);
    low += units & 0x7FFF, high += units >> 15;
  }
  int64_t total = a->sinks ? lrintf(reference_exp(sink - top) * WEIGHT_UNIT) : 0;
  UNROLLED for (int lane = 0; lane < LANES; lane++) total += low[lane] + ((int64_t)high[lane] << 15);
  return total ? WEIGHT_UNIT / (float)total : 0;
}

INLINE bool all_hidden(const uint16_t *mask) {
  uint64_t four;
  memcpy(&four, mask, sizeof four);
  return four == MASK_HIDDEN * 0x0001000100010001u;
}

static workspace lay_out(const attention *a, attention_part part, float *scratch) {
  int first = a->columns, end = 0;
  for (int query = part.first_query + part.queries - 1; query >= part.first_query; query--) {
    const uint16_t *mask = a->mask + (size_t)query * (size_t)a->columns;
    int own_first = 0, own_end = a->columns;
    while (own_first < first && mask[own_first] == MASK_HIDDEN)
      own_first++;
    while (own_end >= end + 4 && all_hidden(mask + own_end - 4))
      own_end -= 4;
    while (own_end > end && mask[own_end - 1] == MASK_HIDDEN)
      own_end--;
    first = own_first, end = own_end;
  }
  workspace w = {.problem = a, .part = part, .first = a->first_cell + min_int(first, end), .end = a->first_cell + end};
  w.first_block = w.first == w.end ? w.end : w.first / BLOCK_CELLS * BLOCK_CELLS;
  w.rows_per_kv_head = a->heads / a->kv_heads * part.queries;
  w.rows = w.rows_per_kv_head * part.kv_heads;
  // The odd vector lets softmax overrun a row at either end, and keeps rows out of each other's cache sets.
  w.score_stride = divide_up(w.end - w.first_block, BLOCK_CELLS) * BLOCK_CELLS + 3 * LANES;
  w.value_stride = divide_up(a->value_size, TILE) * TILE;
  w.queries = scratch;
  w.scores = w.queries + w.rows * a->key_size + LANES;
  w.sums = w.scores + w.rows * w.score_stride;
  w.normalisers = w.sums + w.rows * w.value_stride;
  return w;
}

void IN_SET(attend)(const attention *a, attention_part part, float *scratch) {
  workspace w = lay_out(a, part, scratch);
  for (int row = 0; row < w.rows; row++) {
    const float *query =
        a->queries + (size_t)query_of(&w, row) * a->query_stride + (size_t)head_of(&w, row) * a->head_stride;
    for (int d = 0; d < a->key_size; d += LANES)
      store_floats(w.queries + row * a->key_size + d, load_floats(query + d) * a->scale);
  }
  for (int block = w.first_block; block < w.end; block += BLOCK_CELLS)
    for (int kv_head = 0; kv_head < part.kv_heads; kv_head++)
      score_piece(&w, block, kv_head);
  for (int row = 0; row < w.rows; row++)
    w.normalisers[row] = softmax(&w, row);
  memset(w.sums, 0, sizeof *w.sums * (size_t)(w.rows * w.value_stride));
  for (int block = w.first_block; block < w.end; block += BLOCK_CELLS)
    for (int kv_head = 0; kv_head < part.kv_heads; kv_head++)
      weigh_piece(&w, block, kv_head);
  for (int row = 0; row < w.rows; row++) {
    float *out = a->out + (size_t)(query_of(&w, row) * a->heads + head_of(&w, row)) * (size_t)a->value_size;
    for (int d = 0; d < a->value_size; d += LANES)
      store_floats(out + d, load_floats(w.sums + row * w.value_stride + d) * w.normalisers[row]);
  }
}

void IN_SET(narrow)(const float *values, int count, uint16_t *halves) {
  for (int i = 0; i < count; i += LANES)
    store_halves(halves + i, load_floats(values + i));
}
