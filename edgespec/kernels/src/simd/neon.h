// 64-bit ARM NEON, with or without the dot-product extension. Included by simd.h.
#pragma once
#include <arm_neon.h>

// Register tiles, for 32 registers: 16 hold unpacked weights, and each token's inputs take two.
enum { QUERIES_AT_ONCE = 4, SIGNED_Q8 = 1 };

// The products are volatile assembly, which keeps them in the source's order. Compilers would finish one sum before
// starting the next, to save registers, and the small cores, which run in order, would wait for each instruction.
#define IN_ORDER __asm__ volatile

typedef words unaligned_words __attribute__((may_alias, aligned(1)));

INLINE words load_in_order(const void *from) {
  words value;
  IN_ORDER("ldr %q0, %1" : "=w"(value) : "m"(*(const unaligned_words *)from));
  return value;
}

INLINE floats fused(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
INLINE floats larger(floats a, floats b) { return vmaxnmq_f32(a, b); }
INLINE ints nearest(floats value) { return vcvtnq_s32_f32(value); }
INLINE floats load_halves(const void *from) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from))); }
INLINE void store_halves(void *to, floats value) { vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32(value))); }
INLINE float largest_lane(floats value) { return vmaxnmvq_f32(value); }
INLINE int32_t lane_sum(ints value) { return vaddvq_s32(value); }
INLINE words look_up(const int8_t table[16], words indices) { return (words)vqtbl1q_s8(vld1q_s8(table), (uint8x16_t)indices); }

INLINE void store_group(int8_t *to, const ints values[8]) {
  UNROLLED for (int i = 0; i < 8; i += 2)
      vst1_s8(to + 4 * i, vmovn_s16(vcombine_s16(vmovn_s32(values[i]), vmovn_s32(values[i + 1]))));
}

#if defined(__ARM_FEATURE_DOTPROD)
enum { TOKENS_AT_ONCE = 2, STEPS_PER_LOAD = 4 };

INLINE words load_inputs(const int8_t *inputs, int step) { return load_in_order(inputs + step / 4 * 16); }

INLINE void add_products(dot *sum, words weights, words inputs, int step, int bits) {
  (void)bits;
#define LANE(n)                                                                                              \
  if (step % 4 == n)                                                                                         \
  IN_ORDER("sdot %0.4s, %1.16b, %2.4b[" #n "]" : "+w"(sum->wide) : "w"(weights), "w"(inputs))
  LANE(0);
  LANE(1);
  LANE(2);
  LANE(3);
#undef LANE
}
#else
enum { TOKENS_AT_ONCE = 1, STEPS_PER_LOAD = 1 };

INLINE words load_inputs(const int8_t *inputs, int step) {
  words value;
  IN_ORDER("ld1r {%0.4s}, %1" : "=w"(value) : "Q"(*(const char(*)[4])(inputs + 4 * step)));
  return value;
}

// Each row keeps four 16-bit sums: the first two rows in `narrow`, and the others in `narrow_upper`.
INLINE void add_products(dot *sum, words weights, words inputs, int step, int bits) {
  int run = bits == 8 ? 1 : 128 >> bits; // the steps for which two of those sums together fit in 16 bits
  if (step % run == 0) {
    IN_ORDER("smull %0.8h, %1.8b, %2.8b" : "=w"(sum->narrow) : "w"(weights), "w"(inputs));
    IN_ORDER("smull2 %0.8h, %1.16b, %2.16b" : "=w"(sum->narrow_upper) : "w"(weights), "w"(inputs));
  } else {
    IN_ORDER("smlal %0.8h, %1.8b, %2.8b" : "+w"(sum->narrow) : "w"(weights), "w"(inputs));
    IN_ORDER("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(sum->narrow_upper) : "w"(weights), "w"(inputs));
  }
  if (step % run == run - 1)
    sum->wide = vpadalq_s16(sum->wide, vpaddq_s16((int16x8_t)sum->narrow, (int16x8_t)sum->narrow_upper));
}
#endif

#if defined(__ARM_FEATURE_MATMUL_INT8)
INLINE void add_pair_products(ints *sum, words weights, words inputs) {
  IN_ORDER("smmla %0.4s, %1.16b, %2.16b" : "+w"(*sum) : "w"(weights), "w"(inputs));
}
#endif

// The set's fastest products, for the benchmark's limit alone. An ordinary load lets several sums share the inputs.
INLINE void dot_step(dot *sum, words weights, const int8_t *inputs, int step, int bits) {
  words x = load_words(inputs + step / 4 * 16);
#if defined(__ARM_FEATURE_MATMUL_INT8)
  (void)bits;
  add_pair_products(&sum->wide, weights, x);
#else
  add_products(sum, weights, x, step, bits);
#endif
}
