// AVX-512 with VNNI. Included by simd.h.
#pragma once
#include <immintrin.h>

// Register tiles, for 32 registers: 16 hold unpacked weights, 8 hold dot products.
enum { PANEL_VECTORS = 2, TOKENS_AT_ONCE = 4, QUERIES_AT_ONCE = 4, SIGNED_Q8 = 0 };

INLINE floats fused(floats a, floats b, floats c) { return _mm512_fmadd_ps(a, b, c); }
INLINE floats larger(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE ints nearest(floats value) { return (ints)_mm512_cvtps_epi32(value); }
INLINE floats load_halves(const void *from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
INLINE float largest_lane(floats value) { return _mm512_reduce_max_ps(value); }
INLINE int32_t lane_sum(ints value) { return _mm512_reduce_add_epi32((__m512i)value); }

INLINE void store_group(int8_t *to, const ints values[2]) {
  _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)values[0]));
  _mm_storeu_si128((void *)(to + 16), _mm512_cvtepi32_epi8((__m512i)values[1]));
}

INLINE void dot_step(dot *sum, words weights, const int8_t *inputs, int step, int bits) {
  (void)bits;
  sum->wide =
      (ints)_mm512_dpbusd_epi32((__m512i)sum->wide, (__m512i)weights, (__m512i)spread_word(inputs + 4 * step));
}

INLINE void transpose(floats rows[16]) {
  floats mixed[16];
  UNROLLED for (int i = 0; i < 16; i += 4) {
    floats a = _mm512_unpacklo_ps(rows[i], rows[i + 1]), b = _mm512_unpackhi_ps(rows[i], rows[i + 1]);
    floats c = _mm512_unpacklo_ps(rows[i + 2], rows[i + 3]), d = _mm512_unpackhi_ps(rows[i + 2], rows[i + 3]);
    mixed[i] = _mm512_shuffle_ps(a, c, 0x44), mixed[i + 1] = _mm512_shuffle_ps(a, c, 0xEE);
    mixed[i + 2] = _mm512_shuffle_ps(b, d, 0x44), mixed[i + 3] = _mm512_shuffle_ps(b, d, 0xEE);
  }
  UNROLLED for (int i = 0; i < 4; i++) {
    floats a = _mm512_shuffle_f32x4(mixed[i], mixed[i + 4], 0x88);
    floats b = _mm512_shuffle_f32x4(mixed[i], mixed[i + 4], 0xDD);
    floats c = _mm512_shuffle_f32x4(mixed[i + 8], mixed[i + 12], 0x88);
    floats d = _mm512_shuffle_f32x4(mixed[i + 8], mixed[i + 12], 0xDD);
    rows[i] = _mm512_shuffle_f32x4(a, c, 0x88), rows[i + 8] = _mm512_shuffle_f32x4(a, c, 0xDD);
    rows[i + 4] = _mm512_shuffle_f32x4(b, d, 0x88), rows[i + 12] = _mm512_shuffle_f32x4(b, d, 0xDD);
  }
}
