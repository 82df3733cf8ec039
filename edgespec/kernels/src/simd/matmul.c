// Matrix products. Each group of weights is unpacked once and used for every token of the pass, so
// memory is read at an even pace and extra tokens hide behind it until arithmetic runs out.
#include "unpack.h"
#if LANES == 8 && !defined(__AVXVNNI__)
#include "avx2_tile.h"
#endif

// Far enough ahead to cover memory latency at full bandwidth, near enough to stay in the L1 cache.
enum { PREFETCH_BYTES = 6144 };

INLINE void pack_as(int type, const char *rows, int row_count, int columns, char *panel) {
  format f = format_of(type);
  size_t stride = row_bytes(f, columns), size = block_bytes(f);
  if (row_count < PANEL_ROWS)
    memset(panel, 0, stride * PANEL_ROWS);
  for (size_t offset = 0; offset < stride; offset += size, panel += size * PANEL_ROWS) {
    char *words_out = panel + 2 * PANEL_ROWS * f.halves;
    for (int row = 0; row < row_count; row++) {
      const char *block = rows + (size_t)row * stride + offset;
      UNROLLED for (int i = 0; i < f.halves; i++)
          memcpy(panel + 2 * (i * PANEL_ROWS + row), block + f.halves_at + 2 * i, 2);
      UNROLLED for (int i = 0; i < f.words; i++)
          memcpy(words_out + 4 * (i * PANEL_ROWS + row), block + f.words_at + 4 * i, 4);
    }
  }
}

void IN_SET(pack)(int type, const char *rows, int row_count, int columns, char *panel) {
  switch (type) {
#define PACK(name, ...)                                                                                      \
  case TYPE_##name:                                                                                          \
    pack_as(TYPE_##name, rows, row_count, columns, panel);                                                   \
    break;
    EACH_FORMAT(PACK)
  }
}

void IN_SET(prepare)(int type, const float *input, int count, input_group *group, int stride) {
  enum { VECTORS = QUANT_GROUP / LANES };
  format f = format_of(type);
  if (f.decoding == DECODE_FLOAT) {
    for (int g = 0; g < count; g++, group += stride)
      memcpy(group->values, input + g * FLOAT_GROUP, sizeof group->values);
    return;
  }
  int centre = f.bits == 8 && SIGNED_Q8 ? 0 : f.centre;
  for (int g = 0; g < count; g++, input += QUANT_GROUP, group += stride) {
    floats sizes = {0};
    UNROLLED for (int v = 0; v < VECTORS; v++)
        sizes = larger(sizes, (floats)(load_words(input + v * LANES) & 0x7FFFFFFF));
    float largest = largest_lane(sizes), gain = largest > SMALLEST_INPUT ? 127 / largest : 0;
    ints rounded[VECTORS], low = {0}, high = {0};
    UNROLLED for (int v = 0; v < VECTORS; v++) {
      rounded[v] = nearest(load_floats(input + v * LANES) * gain);
      *(v < VECTORS / 2 ? &low : &high) += rounded[v];
    }
    store_group(group->q, rounded);
    group->scale = largest * (1.0f / 127);
    if (f.decoding == DECODE_HALVED)
      set_input_sums(group, f.decoding, centre, lane_sum(low), lane_sum(high));
    else
      set_input_sums(group, f.decoding, centre, lane_sum(low + high), 0);
  }
}

#define EACH_OUTPUT UNROLLED for (int t = 0; t < tokens; t++) UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)

typedef floats panel_totals[PANEL_VECTORS];

INLINE void add_float_group(const weight_group *weights, const input_group *inputs, int tokens,
                            panel_totals *totals) {
  floats sums[TOKENS_AT_ONCE][PANEL_VECTORS];
  EACH_OUTPUT sums[t][v] = (floats)weights[v].steps[0] * inputs[t].values[0];
  UNROLLED for (int step = 1; step < FLOAT_GROUP; step++) {
    EACH_OUTPUT sums[t][v] = fused((floats)weights[v].steps[step], spread(inputs[t].values[step]), sums[t][v]);
  }
  EACH_OUTPUT totals[t][v] += sums[t][v];
}

INLINE void add_quantized_group(format f, const weight_group *weights, const input_group *inputs, int tokens,
                                panel_totals *totals) {
  dot dots[TOKENS_AT_ONCE][PANEL_VECTORS];
  floats first_half[TOKENS_AT_ONCE][PANEL_VECTORS];
  EACH_OUTPUT dots[t][v] = (dot){.wide = spread_int(f.decoding == DECODE_SHIFTED ? 0 : inputs[t].bias[0])};
  UNROLLED for (int step = 0; step < 8; step++) {
    if (f.decoding == DECODE_HALVED && step == 4) {
      EACH_OUTPUT {
        first_half[t][v] = to_floats(dots[t][v].wide) * weights[v].factors[0];
        dots[t][v].wide = spread_int(inputs[t].bias[1]);
      }
    }
    EACH_OUTPUT dot_step(&dots[t][v], weights[v].steps[step], inputs[t].q, step, f.bits);
  }
  EACH_OUTPUT {
    floats sum = to_floats(dots[t][v].wide), scale = spread(inputs[t].scale), total = totals[t][v];
    if (f.decoding == DECODE_HALVED)
      total = fused(fused(sum, weights[v].factors[1], first_half[t][v]), scale, total);
    else
      total = fused(sum, weights[v].factors[0] * scale, total);
    if (f.decoding == DECODE_SHIFTED)
      total = fused(weights[v].factors[1], spread(inputs[t].total), total);
    totals[t][v] = total;
  }
}

INLINE void add_group(format f, const weight_group *weights, const input_group *inputs, int tokens,
                      panel_totals *totals) {
  if (f.decoding == DECODE_FLOAT)
    add_float_group(weights, inputs, tokens, totals);
  else
    add_quantized_group(f, weights, inputs, tokens, totals);
}

INLINE void add_panel(int type, const char *block, int columns, const input_group *inputs, int tokens,
                      panel_totals *restrict totals) {
  const format f = format_of(type);
  const int size = (int)block_bytes(f) * PANEL_ROWS, share = size / f.groups;
  for (int left = columns / block_length(f); left > 0; left--, block += size) {
    for (size_t group = 0; group < (size_t)f.groups; group++, inputs += tokens) {
      // An address, not a pointer: it may lie past the last panel.
      uintptr_t ahead = (uintptr_t)block + (size_t)size + PREFETCH_BYTES + group * (size_t)share;
      UNROLLED for (int line = 0; line < share; line += CACHE_LINE)
          __builtin_prefetch((const void *)(ahead + (size_t)line));
#if LANES == 8 && !defined(__AVXVNNI__)
      if (unpacks_in_tiles(f)) {
        add_tiles(type, block, inputs, tokens, totals);
        continue;
      }
#endif
      weight_group weights[PANEL_VECTORS];
      UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) unpack(type, block, v, group, &weights[v]);
      int t = 0;
      for (; t + TOKENS_AT_ONCE <= tokens; t += TOKENS_AT_ONCE)
        add_group(f, weights, inputs + t, TOKENS_AT_ONCE, totals + t);
      if (TOKENS_AT_ONCE > 2 && (tokens & 2)) {
        add_group(f, weights, inputs + t, 2, totals + t);
        t += 2;
      }
      if (tokens & 1)
        add_group(f, weights, inputs + t, 1, totals + t);
    }
  }
}

// Narrow passes get code of their own, with no loop over tokens to spill registers around.
INLINE void add_panel_by_width(int type, const char *panel, int columns, const input_group *inputs, int tokens,
                               panel_totals *restrict totals) {
  bool quantized = format_of(type).decoding != DECODE_FLOAT;
  if (tokens == 1)
    add_panel(type, panel, columns, inputs, 1, totals);
  else if (quantized && tokens == 2)
    add_panel(type, panel, columns, inputs, 2, totals);
  else if (quantized && tokens == 3)
    add_panel(type, panel, columns, inputs, 3, totals);
  else if (quantized && tokens == 4)
    add_panel(type, panel, columns, inputs, 4, totals);
  else if (type == TYPE_Q4_0 && tokens == 5)
    add_panel(type, panel, columns, inputs, 5, totals);
  else if (type == TYPE_Q4_0 && tokens == 6)
    add_panel(type, panel, columns, inputs, 6, totals);
  else
    add_panel(type, panel, columns, inputs, tokens, totals);
}

// A function for each format keeps the register allocator's problems small.
#define DEFINE_ADD_PANEL(name, ...)                                                                           \
  static __attribute__((noinline)) void add_##name(const char *panel, int columns, const input_group *inputs, \
                                                   int tokens, panel_totals *restrict totals) {               \
    add_panel_by_width(TYPE_##name, panel, columns, inputs, tokens, totals);                                  \
  }
EACH_FORMAT(DEFINE_ADD_PANEL)

void IN_SET(multiply)(int type, const char *panel, int row_count, int columns, const input_group *inputs,
                      int tokens, float *out, size_t out_stride) {
  panel_totals totals[TOKEN_TILE];
  memset(totals, 0, sizeof *totals * (size_t)tokens);
  switch (type) {
#define ADD_PANEL(name, ...)                                                                                 \
  case TYPE_##name:                                                                                          \
    add_##name(panel, columns, inputs, tokens, totals);                                                      \
    break;
    EACH_FORMAT(ADD_PANEL)
  }
  for (int t = 0; t < tokens; t++, out += out_stride) {
    if (row_count == PANEL_ROWS)
      memcpy(out, totals[t], sizeof *totals);
    else
      memcpy(out, totals[t], sizeof *out * (size_t)row_count);
  }
}
