// The inner loop of a product with ARM's smmla, which multiplies eight weights of two rows by the inputs of two tokens.
//
// Panels are as for the other sets, and are shuffled after loading. Until separate_pairs, a vector holds two rows'
// outputs for two tokens, and totals[t] and totals[t + 1] have a vector's first two rows and its last two.
#pragma once
#include "neon_tile.h"

// It takes the place of two tokens' input groups.
typedef struct __attribute__((may_alias)) {
  int8_t q[4][2][8];
  float scales[2];
  float sums[2][2]; // each half's bias, or the total
} input_pair;
_Static_assert(sizeof(input_pair) == 2 * sizeof(input_group), "a pair is two groups");

INLINE void store_in_pair(const input_group *group, void *place, int which) {
  input_pair *pair = place;
  UNROLLED for (int i = 0; i < 4; i++) memcpy(pair->q[i][which], group->q + 8 * i, 8);
  pair->scales[which] = group->scale;
  UNROLLED for (int half = 0; half < 2; half++) memcpy(&pair->sums[half][which], &group->bias[half], 4);
}

INLINE floats for_both_rows(const float of_tokens[2]) {
  floats value;
  __asm__("ld1r {%0.2d}, %1" : "=w"(value) : "Q"(*(const float(*)[2])of_tokens));
  return value;
}

INLINE words interleave(words a, words b, int upper) { return upper ? vzip2q_u32(a, b) : vzip1q_u32(a, b); }

typedef struct {
  words steps[4]; // eight consecutive weights of each row
  floats factors[2];
} row_pair;

INLINE void unpack_pairs(int type, const char *block, int vector, size_t group, row_pair rows[2]) {
  const int factors = format_of(type).decoding == DECODE_CENTRED ? 1 : 2;
  weight_group weights;
  unpack(type, block, vector, group, &weights);
  UNROLLED for (int upper = 0; upper < 2; upper++) {
    UNROLLED for (int i = 0; i < 4; i++)
        rows[upper].steps[i] = interleave(weights.steps[2 * i], weights.steps[2 * i + 1], upper);
    UNROLLED for (int i = 0; i < factors; i++)
        rows[upper].factors[i] = (floats)interleave((words)weights.factors[i], (words)weights.factors[i], upper);
  }
}

enum { ROW_PAIRS = PANEL_ROWS / 2 };
#define EACH_ROW_PAIR UNROLLED for (int r = 0; r < ROW_PAIRS; r++)

INLINE floats offsets_of(format f, const input_pair *inputs, int half) {
  return has_offsets(f) ? for_both_rows(inputs->sums[half]) : spread(-DOT_ORIGIN);
}

// Scale whole groups' sums, and add them to the totals.
INLINE void add_pair_dots(format f, const row_pair *rows, const input_pair *inputs, const ints *dots, panel_totals *totals) {
  floats offsets = offsets_of(f, inputs, 0), scales = for_both_rows(inputs->scales);
  floats sums[ROW_PAIRS], factors[ROW_PAIRS], running[ROW_PAIRS];
  EACH_ROW_PAIR running[r] = (floats)load_in_order(&totals[r % 2][r / 2]);
  EACH_ROW_PAIR IN_ORDER("fmul %0.4s, %1.4s, %2.4s" : "=w"(factors[r]) : "w"(rows[r].factors[0]), "w"(scales));
  EACH_ROW_PAIR IN_ORDER("fadd %0.4s, %1.4s, %2.4s" : "=w"(sums[r]) : "w"(dots[r]), "w"(offsets));
  EACH_ROW_PAIR FUSED_IN_ORDER(running[r], sums[r], factors[r]);
  if (f.decoding == DECODE_SHIFTED)
    EACH_ROW_PAIR FUSED_IN_ORDER(running[r], rows[r].factors[1], for_both_rows(inputs->sums[0]));
  EACH_ROW_PAIR totals[r % 2][r / 2] = running[r];
}

INLINE void sum_pair_steps(const row_pair *rows, const input_pair *inputs, int first, int end, ints *dots) {
  words next = load_in_order(inputs->q[first]);
  EACH_ROW_PAIR dots[r] = dot_origin();
  UNROLLED for (int i = first; i < end; i++) {
    words x = next;
    if (i + 1 < end)
      next = load_in_order(inputs->q[i + 1]);
    EACH_ROW_PAIR add_pair_products(&dots[r], rows[r].steps[i], x);
  }
}

INLINE void add_pair(format f, const row_pair *rows, const input_pair *inputs, panel_totals *totals) {
  ints dots[ROW_PAIRS];
  if (f.decoding != DECODE_HALVED) {
    sum_pair_steps(rows, inputs, 0, 4, dots);
    add_pair_dots(f, rows, inputs, dots, totals);
    return;
  }
  floats sums[ROW_PAIRS];
  UNROLLED for (int half = 0; half < 2; half++) {
    sum_pair_steps(rows, inputs, 2 * half, 2 * half + 2, dots);
    EACH_ROW_PAIR {
      floats sum = (floats)dots[r] + offsets_of(f, inputs, half), scale = rows[r].factors[half];
      sums[r] = half ? fused(sum, scale, sums[r]) : sum * scale;
    }
  }
  EACH_ROW_PAIR totals[r % 2][r / 2] = fused(sums[r], for_both_rows(inputs->scales), totals[r % 2][r / 2]);
}

INLINE void add_pairs(int type, const char *block, size_t group, const input_group *inputs, int tokens,
                      panel_totals *totals) {
  row_pair rows[ROW_PAIRS];
  UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) unpack_pairs(type, block, v, group, rows + 2 * v);
  for (int t = 0; t < tokens; t += 2)
    add_pair(format_of(type), rows, (const input_pair *)(inputs + t), totals + t);
}

INLINE void separate_pairs(panel_totals *totals, int tokens) {
  for (int t = 0; t < tokens; t += 2) {
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) {
      floats first = totals[t][v], last = totals[t + 1][v];
      totals[t][v] = vuzp1q_f32(first, last), totals[t + 1][v] = vuzp2q_f32(first, last);
    }
  }
}
