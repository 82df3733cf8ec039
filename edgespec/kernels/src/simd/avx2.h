// AVX2, with or without AVX-VNNI. Included by simd.h.
#pragma once
#include <immintrin.h>

// Register tiles, for 16 registers. Some unpacked weights spill, which costs less than broadcasting twice.
enum { QUERIES_AT_ONCE = 3 };

INLINE floats fused(floats a, floats b, floats c) { return _mm256_fmadd_ps(a, b, c); }
INLINE floats larger(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE ints nearest(floats value) { return (ints)_mm256_cvtps_epi32(value); }
INLINE floats load_halves(const void *from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
INLINE void store_halves(void *to, floats value) { _mm_storeu_si128(to, _mm256_cvtps_ph(value, 0)); }

INLINE words look_up(const int8_t table[16], words indices) {
  return (words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)), (__m256i)indices);
}

INLINE float largest_lane(floats value) {
  value = larger(value, _mm256_permute2f128_ps(value, value, 1));
  value = larger(value, _mm256_permute_ps(value, 0x4E));
  return larger(value, _mm256_permute_ps(value, 0xB1))[0];
}

INLINE int32_t lane_sum(ints value) {
  value += (ints)_mm256_permute2x128_si256((__m256i)value, (__m256i)value, 1);
  value += (ints)_mm256_shuffle_epi32((__m256i)value, 0x4E);
  return value[0] + value[1];
}

INLINE void store_group(int8_t *to, const ints values[4]) {
  __m256i low = _mm256_packs_epi32((__m256i)values[0], (__m256i)values[1]);
  __m256i high = _mm256_packs_epi32((__m256i)values[2], (__m256i)values[3]);
  // Packing works within each 128-bit half, which leaves the words out of order.
  __m256i order = (__m256i)(ints){0, 4, 1, 5, 2, 6, 3, 7};
  _mm256_storeu_si256((void *)to, _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), order));
}

#if defined(__AVXVNNI__)
enum { TOKENS_AT_ONCE = 4, SIGNED_Q8 = 0 };

INLINE void dot_step(dot *sum, words weights, const int8_t *inputs, int step, int bits) {
  (void)bits;
  sum->wide = (ints)_mm256_dpbusd_avx_epi32((__m256i)sum->wide, (__m256i)weights,
                                            (__m256i)spread_word(inputs + 4 * step));
}
#else
enum { TOKENS_AT_ONCE = 2, SIGNED_Q8 = 1 };

INLINE void dot_step(dot *sum, words weights, const int8_t *inputs, int step, int bits) {
  __m256i unsigned_side = (__m256i)weights, signed_side = (__m256i)spread_word(inputs + 4 * step);
  if (bits == 8) { // 255 * 127 * 2 would saturate, so the weights' signs move to the inputs
    signed_side = _mm256_sign_epi8(signed_side, unsigned_side);
    unsigned_side = _mm256_abs_epi8(unsigned_side);
  }
  __m256i pairs = _mm256_maddubs_epi16(unsigned_side, signed_side);
  int run = bits == 8 ? 1 : 128 >> bits; // the steps whose sum fits in 16 bits
  sum->narrow = (ints)(step % run ? _mm256_add_epi16((__m256i)sum->narrow, pairs) : pairs);
  __asm__ volatile("" : "+x"(sum->narrow)); // stops the compiler from regrouping the sums and spilling them
  if (step % run == run - 1)
    sum->wide += (ints)_mm256_madd_epi16((__m256i)sum->narrow, _mm256_set1_epi16(1));
}
#endif
