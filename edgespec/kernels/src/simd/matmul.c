// Matrix products. Each group of weights is unpacked once and used for every token of the pass, so
// memory is read at an even pace and extra tokens hide behind it until arithmetic runs out.
#include "unpack.h"
#if LANES == 8 && !defined(__AVXVNNI__)
#include "avx2_tile.h"
#elif defined(__ARM_FEATURE_MATMUL_INT8)
#include "i8mm_tile.h"
#elif defined(__aarch64__)
#include "neon_tile.h"
#endif
#if defined(__ARM_FEATURE_DOTPROD)
#include "arm_nibble_tile.h"
#endif

// Far enough ahead to cover memory latency at full bandwidth, near enough to stay in the L1 cache.
enum { PREFETCH_BYTES = 6144 };

// The tokens, from the first, whose inputs are laid out in pairs for smmla. Fewer than four don't repay its shuffles.
INLINE int paired_tokens(int type, int tokens) {
#if defined(__ARM_FEATURE_MATMUL_INT8)
  if (format_of(type).decoding != DECODE_FLOAT && tokens >= 4)
    return tokens - tokens % (is_scale_and_nibbles(type) ? 4 : 2);
#endif
  (void)type, (void)tokens;
  return 0;
}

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

void IN_SET(prepare)(int type, const float *input, int count, input_group *groups, int token, int tokens) {
  enum { VECTORS = QUANT_GROUP / LANES };
  format f = format_of(type);
  input_group *group = groups + token;
  if (f.decoding == DECODE_FLOAT) {
    for (int g = 0; g < count; g++, group += tokens)
      memcpy(group->values, input + g * FLOAT_GROUP, sizeof group->values);
    return;
  }
  int centre = f.bits == 8 && SIGNED_Q8 ? 0 : f.centre;
  for (int g = 0; g < count; g++, input += QUANT_GROUP, group += tokens) {
    floats sizes = {0};
    UNROLLED for (int v = 0; v < VECTORS; v++)
        sizes = larger(sizes, (floats)(load_words(input + v * LANES) & 0x7FFFFFFF));
    float largest = largest_lane(sizes), gain = largest > SMALLEST_INPUT ? 127 / largest : 0;
    ints rounded[VECTORS], low = {0}, high = {0};
    UNROLLED for (int v = 0; v < VECTORS; v++) {
      rounded[v] = nearest(load_floats(input + v * LANES) * gain);
      *(v < VECTORS / 2 ? &low : &high) += rounded[v];
    }
    input_group alone, *out = token < paired_tokens(type, tokens) ? &alone : group;
    store_group(out->q, rounded);
    out->scale = largest * (1.0f / 127);
    if (f.decoding == DECODE_HALVED)
      set_input_sums(out, f.decoding, centre, lane_sum(low), lane_sum(high));
    else
      set_input_sums(out, f.decoding, centre, lane_sum(low + high), 0);
#if defined(__aarch64__)
    if (f.decoding != DECODE_SHIFTED)
      biases_to_offsets(out);
#endif
#if defined(__ARM_FEATURE_MATMUL_INT8)
    if (out == &alone)
      store_in_pair(&alone, group - token % 2, token % 2);
#endif
  }
}

INLINE void add_float_group(const weight_group *weights, const input_group *inputs, int tokens,
                            panel_totals *totals) {
  floats sums[TOKENS_AT_ONCE][PANEL_VECTORS];
  EACH_OUTPUT sums[t][v] = (floats)weights[v].steps[0] * inputs[t].values[0];
  UNROLLED for (int step = 1; step < FLOAT_GROUP; step++) {
    EACH_OUTPUT sums[t][v] = fused((floats)weights[v].steps[step], spread(inputs[t].values[step]), sums[t][v]);
  }
  EACH_OUTPUT totals[t][v] += sums[t][v];
}

#if !defined(__aarch64__)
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
    EACH_OUTPUT dot_step(&dots[t][v], weights[v].steps[step], inputs[t].q, step, dot_bits(f));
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
#endif

INLINE void add_group(format f, const weight_group *weights, const input_group *inputs, int tokens,
                      panel_totals *totals) {
  if (f.decoding == DECODE_FLOAT)
    add_float_group(weights, inputs, tokens, totals);
  else
    add_quantized_group(f, weights, inputs, tokens, totals);
}

INLINE void prefetch_group(format f, const char *block, size_t group) {
  const int size = (int)block_bytes(f) * PANEL_ROWS, share = size / f.groups;
  // An address, not a pointer: it may lie past the last panel.
  uintptr_t ahead = (uintptr_t)block + (size_t)size + PREFETCH_BYTES + group * (size_t)share;
  UNROLLED for (int line = 0; line < share; line += CACHE_LINE) __builtin_prefetch((const void *)(ahead + (size_t)line));
}

// A token's input groups lie `stride` apart.
INLINE void add_panel(int type, const char *block, int columns, const input_group *inputs, int stride, int tokens,
                      panel_totals *restrict totals) {
  const format f = format_of(type);
  const int size = (int)block_bytes(f) * PANEL_ROWS;
  for (int left = columns / block_length(f); left > 0; left--, block += size) {
    for (size_t group = 0; group < (size_t)f.groups; group++, inputs += stride) {
      prefetch_group(f, block, group);
#if LANES == 8 && !defined(__AVXVNNI__)
      if (unpacks_in_tiles(f)) {
        add_tiles(type, block, inputs, tokens, totals);
        continue;
      }
#endif
      int t = paired_tokens(type, tokens);
#if defined(__ARM_FEATURE_MATMUL_INT8)
      if (t)
        add_pairs(type, block, group, inputs, t, totals);
      if (t == tokens)
        continue;
#endif
      weight_group weights[PANEL_VECTORS];
      UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) unpack(type, block, v, group, &weights[v]);
      for (; t + TOKENS_AT_ONCE <= tokens; t += TOKENS_AT_ONCE)
        add_group(f, weights, inputs + t, TOKENS_AT_ONCE, totals + t);
      if (TOKENS_AT_ONCE > 2 && (tokens & 2)) {
        add_group(f, weights, inputs + t, 2, totals + t);
        t += 2;
      }
      if (TOKENS_AT_ONCE > 1 && (tokens & 1))
        add_group(f, weights, inputs + t, 1, totals + t);
    }
  }
}

#if defined(__ARM_FEATURE_DOTPROD)
// Tiles of four tokens keep their totals in registers for a run of blocks, which is short so that memory streams evenly.
INLINE void add_nibble_panel(int type, const char *panel, int columns, const input_group *inputs, int width,
                             panel_totals *restrict totals) {
  const format f = format_of(type);
  const int tokens = 4, size = (int)block_bytes(f) * PANEL_ROWS, blocks = columns / QUANT_GROUP;
  const int run = width <= tokens ? blocks : 16;
  for (int first = 0; first < blocks; first += run) {
    int end = min_int(blocks, first + run), done = 0;
    for (; done + tokens <= width; done += tokens) {
      panel_totals running[4];
      EACH_OUTPUT running[t][v] = totals[done + t][v];
      for (int b = first; b < end; b++) {
        prefetch_group(f, panel + b * size, 0);
        add_nibble_tile(type, panel + b * size, inputs + b * width + done, running);
      }
      EACH_OUTPUT totals[done + t][v] = running[t][v];
    }
#define ADD_REST(count)                                                                                      \
  if (width - done == count)                                                                                 \
  add_panel(type, panel + first * size, (end - first) * QUANT_GROUP, inputs + first * width + done,          \
            width, count, totals + done)
    ADD_REST(1);
    ADD_REST(2);
    ADD_REST(3);
  }
}
#endif

// Narrow passes get code of their own, with no loop over tokens to spill registers around. That costs compile time,
// so the rarer types have it for one token only, as does ARM, which has registers to spare.
INLINE void add_panel_by_width(int type, const char *panel, int columns, const input_group *inputs, int tokens,
                               panel_totals *restrict totals) {
#if defined(__ARM_FEATURE_DOTPROD)
  if (is_scale_and_nibbles(type)) {
    add_nibble_panel(type, panel, columns, inputs, tokens, totals);
    return;
  }
#endif
  bool rare = type == TYPE_IQ4_NL || type == TYPE_IQ4_XS || type == TYPE_Q3_K;
  int widest = LANES == 4 || rare || format_of(type).decoding == DECODE_FLOAT ? 1 : type == TYPE_Q4_0 ? 6 : 4;
#define ADD_WIDTH(count)                                                                                     \
  if (count <= widest && tokens == count)                                                                    \
    add_panel(type, panel, columns, inputs, count, count, totals);                                           \
  else
  ADD_WIDTH(1) ADD_WIDTH(2) ADD_WIDTH(3) ADD_WIDTH(4) ADD_WIDTH(5) ADD_WIDTH(6)
  add_panel(type, panel, columns, inputs, tokens, tokens, totals);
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
#if defined(__ARM_FEATURE_MATMUL_INT8)
  separate_pairs(totals, paired_tokens(type, tokens));
#endif
  for (int t = 0; t < tokens; t++, out += out_stride) {
    if (row_count == PANEL_ROWS)
      memcpy(out, totals[t], sizeof *totals);
    else
      memcpy(out, totals[t], sizeof *out * (size_t)row_count);
  }
}
