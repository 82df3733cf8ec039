// AVX-512 with VNNI. Included by simd.h.
#pragma once
#include <immintrin.h>

// Register tiles, for 32 registers: 16 hold unpacked weights, 8 hold dot products.
enum { TOKENS_AT_ONCE = 4, QUERIES_AT_ONCE = 4, SIGNED_Q8 = 0 };

INLINE floats fused(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
INLINE floats larger(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE ints nearest(floats value) { return (ints)_mm512_cvtps_epi32(value); }
INLINE floats load_halves(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
INLINE void store_halves(void *to, floats value) { _mm256_storeu_si256(to, _mm512_cvtps_ph(value, 0)); }
INLINE float largest_lane(floats value) { return _mm512_reduce_max_ps(value); }
INLINE int32_t lane_sum(ints value) { return _mm512_reduce_add_epi32((__m512i)value); }

INLINE words look_up(const int8_t table[16], words indices) {
  return (words)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table)), (__m512i)indices);
}

INLINE void store_group(int8_t *to, const ints values[2]) {
  _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)values[0]));
  _mm_storeu_si128((void *)(to + 16), _mm512_cvtepi32_epi8((__m512i)values[1]));
}

INLINE void dot_step(dot *sum, words weights, const int8_t *inputs, int step, int bits) {
  (void)bits;
  sum->wide =
      (ints)_mm512_dpbusd_epi32((__m512i)sum->wide, (__m512i)weights, (__m512i)spread_word(inputs + 4 * step));
}
