// Holds a kernel set to the reference, bit for bit, on seeded random problems of odd shapes.
// The first round is small enough to run at every load.
#include "kernels.h"
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_BUFFERS = 12 };

typedef struct {
  uint64_t state;
  bool small, out_of_memory;
  void *buffers[MAX_BUFFERS];
  int buffer_count;
} trial;

static uint32_t random_bits(trial *t) {
  t->state = t->state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(t->state >> 32);
}
static int between(trial *t, int low, int high) { return low + (int)(random_bits(t) % (unsigned)(high - low + 1)); }
static float random_float(trial *t) { return (float)between(t, -30000, 30000) / 10000; }
// Any sign and fraction, subnormal to 2 in size.
static uint16_t random_half(trial *t) { return (uint16_t)(random_bits(t) & 0xBFFF); }

// Sized exactly, so that a sanitizer sees any overrun.
static void *take(trial *t, size_t count, size_t size) {
  void *buffer = t->buffers[t->buffer_count++] = calloc(count, size);
  t->out_of_memory |= !buffer;
  return buffer;
}

static bool release(trial *t, bool passed) {
  while (t->buffer_count)
    free(t->buffers[--t->buffer_count]);
  return passed;
}

static void fill_weights(trial *t, int type, char *weights, size_t bytes, bool extreme) {
  format f = format_of(type);
  uint16_t largest = type == TYPE_Q8_0 ? 0x8080 : f.bits == 8 ? 0 : 0xFFFF;
  for (size_t at = 0; at < bytes; at += 2) {
    size_t in_block = at % block_bytes(f) - (size_t)f.halves_at;
    bool finite = f.decoding == DECODE_FLOAT || in_block < (f.decoding == DECODE_SHIFTED ? 4u : 2u);
    uint16_t field = finite ? random_half(t) : extreme ? largest : (uint16_t)random_bits(t);
    memcpy(weights + at, &field, sizeof field);
  }
}

static bool products_agree(trial *t, const kernel_set *set, int type) {
  format f = format_of(type);
  int rows = t->small ? 3 : between(t, 1, set->panel_rows), tokens = t->small ? 7 : between(t, 1, TOKEN_TILE);
  rows = min_int(rows, set->panel_rows);
  int run = is_scale_and_nibbles(type) ? 16 : 1; // the blocks that ARM's kernels take at a time
  int blocks = t->small ? run + 1 : between(t, 1, 2 * run + 3);
  int columns = block_length(f) * blocks, groups = columns / group_length(f);
  // The largest weights against the largest inputs show any sum that saturates.
  bool extreme = !t->small && between(t, 0, 4) == 0;
  size_t stride = row_bytes(f, columns), outputs = (size_t)(rows * tokens);
  char *weights = take(t, (size_t)rows, stride), *panel = take(t, (size_t)set->panel_rows, stride);
  float *input = take(t, (size_t)(tokens * columns), sizeof *input);
  input_group *prepared = take(t, (size_t)(tokens * groups), sizeof *prepared);
  float *expected = take(t, outputs, sizeof *expected), *actual = take(t, outputs, sizeof *actual);
  if (t->out_of_memory)
    return release(t, false);
  fill_weights(t, type, weights, (size_t)rows * stride, extreme);
  for (int i = 0; i < tokens * columns; i++)
    input[i] = extreme ? (float)(i / columns % 3 - 1) : random_float(t);

  for (int token = 0; token < tokens; token++) {
    reference_kernels.prepare(type, input + token * columns, groups, prepared, 0, 1);
    for (int row = 0; row < rows; row++)
      reference_kernels.multiply(type, weights + (size_t)row * stride, 1, columns, prepared, 1,
                                 expected + token * rows + row, 0);
  }
  for (int token = 0; token < tokens; token++)
    set->prepare(type, input + token * columns, groups, prepared, token, tokens);
  if (set->pack)
    set->pack(type, weights, rows, columns, panel);
  set->multiply(type, set->pack ? panel : weights, rows, columns, prepared, tokens, actual, (size_t)rows);
  return release(t, memcmp(expected, actual, outputs * sizeof *actual) == 0);
}

static const uint16_t *random_cache(trial *t, int cells, int row) {
  size_t count = round_up((size_t)cells, BLOCK_CELLS) * (size_t)row;
  uint16_t *halves = take(t, count, sizeof *halves);
  for (size_t i = 0; halves && i < count; i++)
    halves[i] = random_half(t);
  return halves;
}

static bool halves_agree(trial *t, const kernel_set *set) {
  float values[4 * CHUNK];
  uint16_t expected[4 * CHUNK], actual[4 * CHUNK];
  for (int i = 0; i < 4 * CHUNK; i++) // from too small for a half to too large, with many ties
    values[i] = ldexpf((float)between(t, -8192, 8192), between(t, -36, 4));
  reference_kernels.narrow(values, 4 * CHUNK, expected);
  set->narrow(values, 4 * CHUNK, actual);
  return memcmp(expected, actual, sizeof actual) == 0;
}

static bool attention_agrees(trial *t, const kernel_set *set) {
  static const int head_sizes[] = {16, 64, 64, 80, 96, 128, 256, 512};
  attention a = {.kv_heads = 1, .heads = 2, .query_count = 3, .columns = 64, .key_size = 64, .value_size = 64};
  if (!t->small) {
    a.kv_heads = between(t, 1, 3), a.heads = a.kv_heads * between(t, 1, 3), a.query_count = between(t, 1, 9);
    a.columns = CHUNK * between(t, 1, 12), a.first_cell = between(t, 0, 1) * between(t, 0, 150);
    a.softcap = between(t, 0, 3) ? 0 : 5;
    a.key_size = head_sizes[between(t, 0, 7)], a.value_size = head_sizes[between(t, 0, 7)];
  }
  int used = between(t, a.query_count, a.columns), window = between(t, 1, 2 * a.columns);
  a.keys = random_cache(t, a.first_cell + used, a.kv_heads * a.key_size);
  a.values = random_cache(t, a.first_cell + used, a.kv_heads * a.value_size);
  attention_part whole = {.kv_heads = a.kv_heads, .queries = a.query_count};
  size_t rows = (size_t)(a.query_count * a.heads), outputs = rows * (size_t)a.value_size;
  float *queries = take(t, rows * (size_t)a.key_size, sizeof *queries), *sinks = take(t, rows, sizeof *sinks);
  uint16_t *mask = take(t, (size_t)(a.query_count * a.columns), sizeof *mask);
  float *scratch = take(t, attention_scratch_floats(&a, whole), sizeof *scratch);
  float *expected = take(t, outputs, sizeof *expected), *actual = take(t, outputs, sizeof *actual);
  if (t->out_of_memory)
    return release(t, false);

  for (size_t i = 0; i < rows * (size_t)a.key_size; i++)
    queries[i] = random_float(t);
  for (int head = 0; head < a.heads; head++)
    sinks[head] = random_float(t);
  for (int c = 0; c < a.columns; c++) {
    for (int query = 0; query < a.query_count; query++) {
      int age = used - a.query_count + query - c;
      mask[query * a.columns + c] = age >= 0 && age < window && between(t, 0, 9) ? 0 : MASK_HIDDEN;
    }
  }
  a.queries = queries, a.query_stride = (size_t)(a.heads * a.key_size), a.head_stride = (size_t)a.key_size;
  a.mask = mask, a.scale = 0.3f, a.sinks = between(t, 0, 3) ? NULL : sinks;
  a.out = expected;
  reference_kernels.attend(&a, whole, scratch);
  a.out = actual;
  memset(scratch, 0xFF, attention_scratch_floats(&a, whole) * sizeof *scratch); // NaNs, if it reads too far
  set->attend(&a, whole, scratch);
  return release(t, memcmp(expected, actual, outputs * sizeof *actual) == 0);
}

const char *es_check(const kernel_set *set, int rounds) {
  trial t = {.state = 1};
  for (int round = 0; round < rounds; round++) {
    t.small = round == 0;
#define CHECK(name, ...)                                                                                     \
  if (!products_agree(&t, set, TYPE_##name))                                                                 \
    return t.out_of_memory ? "memory" : #name " products";
    EACH_FORMAT(CHECK)
    if (!attention_agrees(&t, set))
      return t.out_of_memory ? "memory" : "attention";
    if (!halves_agree(&t, set))
      return "rounding to halves";
  }
  return NULL;
}
