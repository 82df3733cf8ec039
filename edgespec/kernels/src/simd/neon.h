// 64-bit ARM NEON with the dot-product extension. Included by simd.h.
#pragma once
#include <arm_neon.h>

// Register tiles, for 32 registers: 16 hold unpacked weights, and each token's inputs take two.
enum { TOKENS_AT_ONCE = 2, QUERIES_AT_ONCE = 4, SIGNED_Q8 = 1 };

INLINE floats fused(floats a, floats b, floats c) { return vfmaq_f32(c, a, b); }
INLINE floats larger(floats a, floats b) { return vmaxnmq_f32(a, b); }
INLINE ints nearest(floats value) { return vcvtnq_s32_f32(value); }
INLINE floats load_halves(const void *from) { return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(from))); }
INLINE void store_halves(void *to, floats value) { vst1_u8(to, vreinterpret_u8_f16(vcvt_f16_f32(value))); }
INLINE float largest_lane(floats value) { return vmaxnmvq_f32(value); }
INLINE int32_t lane_sum(ints value) { return vaddvq_s32(value); }

INLINE void store_group(int8_t *to, const ints values[8]) {
  UNROLLED for (int i = 0; i < 8; i += 2)
      vst1_s8(to + 4 * i, vmovn_s16(vcombine_s16(vmovn_s32(values[i]), vmovn_s32(values[i + 1]))));
}

INLINE void dot_step(dot *sum, words weights, const int8_t *inputs, int step, int bits) {
  (void)bits;
  int8x16_t w = (int8x16_t)weights, x = vld1q_s8(inputs + step / 4 * 16);
  sum->wide = step % 4 == 0   ? vdotq_laneq_s32(sum->wide, w, x, 0)
              : step % 4 == 1 ? vdotq_laneq_s32(sum->wide, w, x, 1)
              : step % 4 == 2 ? vdotq_laneq_s32(sum->wide, w, x, 2)
                              : vdotq_laneq_s32(sum->wide, w, x, 3);
}
