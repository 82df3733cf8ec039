// The inner loop of a quantized product on NEON, written in the order in which the small cores should run it.
#pragma once
#include "unpack.h"

// Most cores convert integers at half the rate at which they add floats. From 2^23 to 2^24 a float's bits count in ones,
// so a sum that starts from this one's bits is a float already. Adding an offset removes both it and the bias, exactly.
#define DOT_ORIGIN 0x1.8p23f

INLINE bool has_offsets(format f) { return f.decoding != DECODE_SHIFTED && f.bits != 8; }

INLINE void biases_to_offsets(input_group *group) {
  float offsets[2] = {(float)group->bias[0] - DOT_ORIGIN, (float)group->bias[1] - DOT_ORIGIN};
  memcpy(group->bias, offsets, sizeof offsets);
}

// A load, unlike a copy, leaves the vector units free.
INLINE ints dot_origin(void) {
  static const floats origin = {DOT_ORIGIN, DOT_ORIGIN, DOT_ORIGIN, DOT_ORIGIN};
  return (ints)load_in_order(&origin);
}

#define FUSED_IN_ORDER(sum, a, b) IN_ORDER("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b))
// Written out, since compilers would first copy the lane to a whole vector.
#define FUSED_WITH_LANE(sum, vector, scalars, lane)                                                          \
  IN_ORDER("fmla %0.4s, %1.4s, %2.s[" #lane "]" : "+w"(sum) : "w"(vector), "w"(scalars))

// A token's scale, and then its first offset or its total.
INLINE float32x2_t scalars_of(const input_group *input) {
  float32x2_t scalars;
  memcpy(&scalars, (const char *)input + offsetof(input_group, scale), sizeof scalars);
  return scalars;
}

typedef dot panel_dots[PANEL_VECTORS];

// Scale whole groups' sums, and add them to the totals.
INLINE void add_dots(format f, const weight_group *weights, const input_group *inputs, int tokens, panel_dots *dots,
                     panel_totals *totals) {
  float32x2_t scalars[TOKENS_AT_ONCE];
  UNROLLED for (int t = 0; t < tokens; t++) scalars[t] = scalars_of(&inputs[t]);
  EACH_OUTPUT {
    if (has_offsets(f))
      FUSED_WITH_LANE(dots[t][v].wide, spread(1), scalars[t], 1);
    else
      IN_ORDER("fsub %0.4s, %0.4s, %1.4s" : "+w"(dots[t][v].wide) : "w"(spread(DOT_ORIGIN)));
  }
  // Each token's factors are made while the previous token's are used, since there are too few registers for all.
  panel_totals factors[TOKENS_AT_ONCE];
  UNROLLED for (int t = 0; t <= tokens; t++) {
    if (t < tokens)
      EACH_VECTOR IN_ORDER("fmul %0.4s, %1.4s, %2.s[0]" : "=w"(factors[t][v]) : "w"(weights[v].factors[0]), "w"(scalars[t]));
    if (t > 0)
      EACH_VECTOR FUSED_IN_ORDER(totals[t - 1][v], dots[t - 1][v].wide, factors[t - 1][v]);
  }
  if (f.decoding == DECODE_SHIFTED)
    EACH_OUTPUT FUSED_WITH_LANE(totals[t][v], weights[v].factors[1], scalars[t], 1);
}

// Sum the products of steps `first` to `end`, loading each token's inputs ahead of their use.
INLINE void sum_steps(format f, const weight_group *weights, const input_group *inputs, int tokens, int first, int end,
                      panel_dots *dots) {
  words x[TOKENS_AT_ONCE], next[TOKENS_AT_ONCE];
  UNROLLED for (int t = 0; t < tokens; t++) next[t] = load_inputs(inputs[t].q, first);
  EACH_OUTPUT dots[t][v] = (dot){.wide = dot_origin()};
  UNROLLED for (int step = first; step < end; step++) {
    UNROLLED for (int t = 0; t < tokens; t++) {
      if (step % STEPS_PER_LOAD == 0)
        x[t] = next[t];
      if ((step + 1) % STEPS_PER_LOAD == 0 && step + 1 < end)
        next[t] = load_inputs(inputs[t].q, step + 1);
      EACH_VECTOR add_products(&dots[t][v], weights[v].steps[step], x[t], step, dot_bits(f));
    }
  }
}

INLINE void add_quantized_group(format f, const weight_group *weights, const input_group *inputs, int tokens,
                                panel_totals *totals) {
  panel_dots dots[TOKENS_AT_ONCE];
  if (f.decoding != DECODE_HALVED) {
    sum_steps(f, weights, inputs, tokens, 0, 8, dots);
    panel_totals running[TOKENS_AT_ONCE];
    EACH_OUTPUT running[t][v] = (floats)load_in_order(&totals[t][v]);
    add_dots(f, weights, inputs, tokens, dots, running);
    EACH_OUTPUT totals[t][v] = running[t][v];
    return;
  }
  panel_totals sums[TOKENS_AT_ONCE];
  UNROLLED for (int half = 0; half < 2; half++) {
    sum_steps(f, weights, inputs, tokens, 4 * half, 4 * half + 4, dots);
    EACH_OUTPUT {
      float offset;
      memcpy(&offset, &inputs[t].bias[half], sizeof offset);
      FUSED_WITH_LANE(dots[t][v].wide, spread(1), offset, 0);
    }
    EACH_OUTPUT {
      floats sum = (floats)dots[t][v].wide, scale = weights[v].factors[half];
      sums[t][v] = half ? fused(sum, scale, sums[t][v]) : sum * scale;
    }
  }
  EACH_OUTPUT FUSED_WITH_LANE(totals[t][v], sums[t][v], inputs[t].scale, 0);
}
