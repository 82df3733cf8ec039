// From a packed block to registers: each format's bit layout, applied to LANES rows at once.
//
// A packed block holds the same fields as a stored one, 16-bit fields first, with each field of
// all the panel's rows side by side. It is no larger than the rows that it came from.
#pragma once
#include "simd.h"

typedef struct {
  words steps[8];    // four consecutive weights of each row, or one float
  floats factors[2]; // the scale; then the shift, or the second half's scale
} weight_group;

// One vector's rows within a packed block.
typedef struct {
  const char *halves, *words;
} fields;

INLINE fields fields_of(format f, const char *block, int vector) {
  return (fields){block + 2 * LANES * vector, block + 2 * PANEL_ROWS * f.halves + 4 * LANES * vector};
}
INLINE floats half_field(fields at, size_t index) { return load_halves(at.halves + 2 * PANEL_ROWS * index); }
INLINE words word_field(fields at, size_t index) { return load_words(at.words + 4 * PANEL_ROWS * index); }
INLINE words nibbles(words packed, size_t high) {
#if defined(__aarch64__) // it can shift bytes, which then need no mask
  if (high)
    return (words)vshrq_n_u8((uint8x16_t)packed, 4);
#endif
  return packed >> (uint32_t)(4 * high) & 0x0F0F0F0F;
}

// Eight-bit weights, as this instruction set's dot product takes them.
INLINE words from_signed(words bytes) { return SIGNED_Q8 ? bytes : bytes ^ 0x80808080; }

INLINE words short_field(fields at, size_t index) {
  uint16_t __attribute__((vector_size(2 * LANES))) shorts;
  memcpy(&shorts, at.halves + 2 * PANEL_ROWS * index, sizeof shorts);
  return __builtin_convertvector(shorts, words);
}

INLINE words unpack_step(int type, fields at, size_t group, size_t step) {
  switch (type) {
  case TYPE_F32:
    return word_field(at, step);
  case TYPE_F16:
    return (words)half_field(at, step);
  case TYPE_BF16:
    return step % 2 ? word_field(at, step / 2) & 0xFFFF0000 : word_field(at, step / 2) << 16;
  case TYPE_Q4_0:
  case TYPE_Q4_1:
    return nibbles(word_field(at, step % 4), step / 4);
  case TYPE_Q5_0:
  case TYPE_Q5_1: // the product sends four neighbouring bits to bit 4 of four bytes
    return nibbles(word_field(at, 1 + step % 4), step / 4) |
           ((word_field(at, 0) >> (uint32_t)(4 * step) & 15) * 0x02040810 & 0x10101010);
  case TYPE_Q8_0:
    return from_signed(word_field(at, step));
  case TYPE_IQ4_NL:
    return from_signed(look_up(IQ4_VALUES, nibbles(word_field(at, step % 4), step / 4)));
  case TYPE_IQ4_XS:
    return from_signed(look_up(IQ4_VALUES, nibbles(word_field(at, 1 + group * 4 + step % 4), step / 4)));
  case TYPE_Q3_K:
    return (word_field(at, 8 + group / 4 * 8 + step) >> (uint32_t)(group % 4 * 2) & 0x03030303) |
           (word_field(at, step) >> (uint32_t)group << 2 & 0x04040404);
  case TYPE_Q4_K:
    return nibbles(word_field(at, 3 + group / 2 * 8 + step), group % 2);
  case TYPE_Q5_K:
    return nibbles(word_field(at, 11 + group / 2 * 8 + step), group % 2) |
           (word_field(at, 3 + step) >> (uint32_t)group << 4 & 0x10101010);
  default: // Q6_K
    return nibbles(word_field(at, group / 4 * 16 + group % 2 * 8 + step), group / 2 % 2) |
           (word_field(at, 32 + group / 4 * 8 + step) >> (uint32_t)(group % 4 * 2) << 4 & 0x30303030);
  }
}

// The block's scale, times a six-bit number that is stored in two parts and centred on 32.
INLINE floats six_bit_scale(fields at, words low, words high) {
  return half_field(at, 0) * to_floats((ints)((low & 15) | (high & 3) << 4) - 32);
}

INLINE floats unpack_factor(int type, fields at, size_t group, size_t which) {
  if (type == TYPE_IQ4_XS)
    return six_bit_scale(at, word_field(at, 0) >> (uint32_t)(4 * group), short_field(at, 1) >> (uint32_t)(2 * group));
  if (type == TYPE_Q3_K) {
    uint32_t half = (uint32_t)(2 * group + which);
    return six_bit_scale(at, word_field(at, 24 + half / 4 % 2) >> (half % 4 * 8 + half / 8 * 4),
                         word_field(at, 26) >> (half % 4 * 8 + half / 4 * 2));
  }
  if (type == TYPE_Q6_K) {
    ints signed_byte = (ints)(word_field(at, 48 + group / 2) << (uint32_t)(24 - 8 * (group % 2 * 2 + which))) >> 24;
    return half_field(at, 0) * to_floats(signed_byte);
  }
  if (type != TYPE_Q4_K && type != TYPE_Q5_K)
    return half_field(at, which);
  words first = word_field(at, which) >> (uint32_t)(group % 4 * 8);
  words six_bits =
      group < 4 ? first & 63 : (word_field(at, 2) >> (uint32_t)(group % 4 * 8 + 4 * which) & 15) | (first >> 2 & 48);
  floats factor = half_field(at, which) * to_floats((ints)six_bits);
  return which ? -factor : factor;
}

INLINE void unpack(int type, const char *block, int vector, size_t group, weight_group *out) {
  format f = format_of(type);
  fields at = fields_of(f, block, vector);
  UNROLLED for (size_t step = 0; step < 8; step++) out->steps[step] = unpack_step(type, at, group, step);
  if (f.decoding != DECODE_FLOAT)
    out->factors[0] = unpack_factor(type, at, group, 0);
  if (f.decoding == DECODE_SHIFTED || f.decoding == DECODE_HALVED)
    out->factors[1] = unpack_factor(type, at, group, 1);
}
