// Attention. A tile of the cache is widened to floats once, then serves every query of the pass
// and every head that shares it. Scores and weighted values are the same small matrix product.
#include "simd.h"
#include <math.h>

enum { TILE_VECTORS = 4, TILE = TILE_VECTORS * LANES };

// A row is one query of one head. The rows of one KV head are adjacent.
typedef struct {
  const attention *problem;
  attention_part part;
  int rows_per_kv_head, rows;
  int first, end;       // the columns that some query sees; `first` starts a tile
  int score_stride, value_stride;
  float *tile;          // keys as [key_size][TILE], or values as [TILE][value_stride]
  float *queries;       // [row][key_size], scaled
  float *scores;        // [row][score_stride], from column `first`
  float *sums;          // [row][value_stride]
  float *normalisers;   // [row]
} workspace;

// Cache rows to fetch while the arithmetic runs: they lie too far apart for the hardware to foresee.
typedef struct {
  const char *rows[TILE];
  int count, done, bytes;
} lookahead;

INLINE int query_of(const workspace *w, int row) { return w->part.first_query + row % w->part.queries; }
INLINE int head_of(const workspace *w, int row) {
  return w->part.first_kv_head * (w->problem->heads / w->problem->kv_heads) + row / w->part.queries;
}

INLINE const char *cache_row(const workspace *w, head_rows cache, int column, int kv_head) {
  const int32_t *cells = w->problem->cells;
  return cache.data + (size_t)(cells ? cells[column] : column) * cache.row_stride +
         (size_t)(w->part.first_kv_head + kv_head) * cache.head_stride;
}

INLINE void fetch_next(lookahead *ahead) {
  if (ahead->done == ahead->count)
    return;
  const char *row = ahead->rows[ahead->done++];
  for (int offset = 0; offset < ahead->bytes; offset += CACHE_LINE)
    __builtin_prefetch(row + offset, 0, 2);
}

// out[row][TILE] (+)= left[row][depth] · right[depth][TILE], summed in order of depth.
typedef struct {
  const float *left, *right;
  float *out;
  int left_stride, right_stride, out_stride, depth;
  bool accumulate;
} product;

INLINE void multiply_rows(product p, int first_row, int rows, lookahead *ahead) {
  const float *left = p.left + first_row * p.left_stride;
  float *out = p.out + first_row * p.out_stride;
  floats sums[QUERIES_AT_ONCE][TILE_VECTORS];
#define EACH_SUM UNROLLED for (int v = 0; v < TILE_VECTORS; v++) UNROLLED for (int r = 0; r < rows; r++)
  EACH_SUM sums[r][v] = p.accumulate ? load_floats(out + r * p.out_stride + v * LANES) : (floats){0};
  for (int k = 0; k < p.depth; k++) {
    if (k % 2 == 0)
      fetch_next(ahead);
    EACH_SUM sums[r][v] = fused(spread(left[r * p.left_stride + k]),
                                load_floats(p.right + k * p.right_stride + v * LANES), sums[r][v]);
  }
  EACH_SUM store_floats(out + r * p.out_stride + v * LANES, sums[r][v]);
}

static void multiply_tile(product p, int rows, lookahead *ahead) {
  int row = 0;
  for (; row + QUERIES_AT_ONCE <= rows; row += QUERIES_AT_ONCE)
    multiply_rows(p, row, QUERIES_AT_ONCE, ahead);
  if (rows - row == 1)
    multiply_rows(p, row, 1, ahead);
  else if (rows - row == 2)
    multiply_rows(p, row, 2, ahead);
  else if (rows - row == 3)
    multiply_rows(p, row, 3, ahead);
}

// Finish fetching the tile in hand and line up the one after it. Values follow the last keys.
static void look_ahead(const workspace *w, bool keys, int column, int kv_head, lookahead *ahead) {
  while (ahead->done < ahead->count)
    fetch_next(ahead);
  if (++kv_head == w->part.kv_heads)
    kv_head = 0, column += TILE;
  if (keys && column >= w->end)
    keys = false, column = w->first;
  ahead->done = 0;
  ahead->count = max_int(0, min_int(TILE, w->end - column));
  ahead->bytes = 2 * (keys ? w->problem->key_size : w->problem->value_size);
  for (int c = 0; c < ahead->count; c++)
    ahead->rows[c] = cache_row(w, keys ? w->problem->keys : w->problem->values, column + c, kv_head);
}

static void widen_keys(const workspace *w, int column, int kv_head) {
  for (int c = 0; c < TILE; c += LANES) {
    const char *keys[LANES];
    // Columns past the end repeat the last key; the mask hides them.
    UNROLLED for (int i = 0; i < LANES; i++) keys[i] =
        cache_row(w, w->problem->keys, min_int(column + c + i, w->end - 1), kv_head);
    for (int d = 0; d < w->problem->key_size; d += LANES) {
      floats square[LANES];
      UNROLLED for (int i = 0; i < LANES; i++) square[i] = load_halves(keys[i] + 2 * d);
      transpose(square);
      UNROLLED for (int i = 0; i < LANES; i++) store_floats(w->tile + (d + i) * TILE + c, square[i]);
    }
  }
}

static void widen_values(const workspace *w, int column, int count, int kv_head) {
  int size = w->problem->value_size, stride = w->value_stride;
  for (int c = 0; c < count; c++) {
    const char *value = cache_row(w, w->problem->values, column + c, kv_head);
    float *wide = w->tile + c * stride;
    for (int d = 0; d < stride; d += LANES)
      store_floats(wide + d, d < size ? load_halves(value + 2 * d) : (floats){0});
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
  const uint16_t *mask = a->mask + (size_t)query_of(w, row) * (size_t)a->columns + w->first;
  float *scores = w->scores + row * w->score_stride;
  int count = w->end - w->first;
  for (int c = 0; c < count && a->softcap != 0; c++)
    scores[c] = a->softcap * tanhf(scores[c] / a->softcap);
  float sink = a->sinks ? a->sinks[head_of(w, row)] : -INFINITY;
  floats tops = spread(sink);
  for (int c = 0; c < count; c += LANES) {
    floats masked = load_floats(scores + c) + load_halves(mask + c);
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

static workspace lay_out(const attention *a, attention_part part, float *scratch) {
  workspace w = {.problem = a, .part = part, .first = a->columns};
  for (int query = part.first_query; query < part.first_query + part.queries; query++) {
    const uint16_t *mask = a->mask + (size_t)query * (size_t)a->columns;
    int first = 0, end = a->columns;
    while (first < w.first && mask[first] == MASK_HIDDEN)
      first++;
    while (end > w.end && mask[end - 1] == MASK_HIDDEN)
      end--;
    w.first = first, w.end = end;
  }
  w.first = min_int(w.first, w.end) / TILE * TILE;
  w.rows_per_kv_head = a->heads / a->kv_heads * part.queries;
  w.rows = w.rows_per_kv_head * part.kv_heads;
  // The odd vector keeps rows from falling in the same cache sets.
  w.score_stride = divide_up(w.end - w.first, TILE) * TILE + LANES;
  w.value_stride = divide_up(a->value_size, TILE) * TILE;
  w.tile = scratch;
  w.queries = w.tile + TILE * max_int(a->key_size, w.value_stride);
  w.scores = w.queries + w.rows * a->key_size;
  w.sums = w.scores + w.rows * w.score_stride;
  w.normalisers = w.sums + w.rows * w.value_stride;
  return w;
}

static void score_keys(const workspace *w, lookahead *ahead) {
  const attention *a = w->problem;
  for (int row = 0; row < w->rows; row++) {
    const char *query = a->queries.data + (size_t)query_of(w, row) * a->queries.row_stride +
                        (size_t)head_of(w, row) * a->queries.head_stride;
    for (int d = 0; d < a->key_size; d += LANES)
      store_floats(w->queries + row * a->key_size + d, load_floats(query + 4 * d) * a->scale);
  }
  for (int column = w->first; column < w->end; column += TILE) {
    for (int kv_head = 0; kv_head < w->part.kv_heads; kv_head++) {
      int row = kv_head * w->rows_per_kv_head;
      look_ahead(w, true, column, kv_head, ahead);
      widen_keys(w, column, kv_head);
      product p = {.left = w->queries + row * a->key_size, .left_stride = a->key_size,
                   .right = w->tile, .right_stride = TILE, .depth = a->key_size,
                   .out = w->scores + row * w->score_stride + column - w->first, .out_stride = w->score_stride};
      multiply_tile(p, w->rows_per_kv_head, ahead);
    }
  }
}

static void weigh_values(const workspace *w, lookahead *ahead) {
  memset(w->sums, 0, sizeof *w->sums * (size_t)(w->rows * w->value_stride));
  for (int column = w->first; column < w->end; column += TILE) {
    for (int kv_head = 0; kv_head < w->part.kv_heads; kv_head++) {
      int row = kv_head * w->rows_per_kv_head, count = min_int(TILE, w->end - column);
      look_ahead(w, false, column, kv_head, ahead);
      widen_values(w, column, count, kv_head);
      for (int d = 0; d < w->value_stride; d += TILE) {
        product p = {.left = w->scores + row * w->score_stride + column - w->first, .left_stride = w->score_stride,
                     .right = w->tile + d, .right_stride = w->value_stride, .depth = count,
                     .out = w->sums + row * w->value_stride + d, .out_stride = w->value_stride, .accumulate = true};
        multiply_tile(p, w->rows_per_kv_head, ahead);
      }
    }
  }
}

void IN_SET(attend)(const attention *a, attention_part part, float *scratch) {
  workspace w = lay_out(a, part, scratch);
  lookahead ahead = {.count = 0};
  score_keys(&w, &ahead);
  for (int row = 0; row < w.rows; row++)
    w.normalisers[row] = softmax(&w, row);
  weigh_values(&w, &ahead);
  for (int row = 0; row < w.rows; row++) {
    float *out = a->out + (size_t)(query_of(&w, row) * a->heads + head_of(&w, row)) * (size_t)a->value_size;
    for (int d = 0; d < a->value_size; d += LANES)
      store_floats(out + d, load_floats(w.sums + row * w.value_stride + d) * w.normalisers[row]);
  }
}
