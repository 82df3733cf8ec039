// The GGUF weight formats that the kernels cover, and the panel layout that the vector kernels read.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// The values are GGUF's type numbers.
typedef enum {
  TYPE_F32 = 0,
  TYPE_F16 = 1,
  TYPE_Q4_0 = 2,
  TYPE_Q4_1 = 3,
  TYPE_Q5_0 = 6,
  TYPE_Q5_1 = 7,
  TYPE_Q8_0 = 8,
  TYPE_Q3_K = 11,
  TYPE_Q4_K = 12,
  TYPE_Q5_K = 13,
  TYPE_Q6_K = 14,
  TYPE_IQ4_NL = 20,
  TYPE_IQ4_XS = 23,
  TYPE_I32 = 26,
  TYPE_I64 = 27,
  TYPE_BF16 = 30,
} tensor_type;

// How a group of weights follows from its stored numbers q.
typedef enum {
  DECODE_FLOAT,   // q
  DECODE_CENTRED, // scale * (q - centre)
  DECODE_SHIFTED, // scale * q + shift
  DECODE_HALVED,  // as centred, with a scale for each half of the group
} decoding;

// A group is the run of weights that is summed before it joins a row's total.
enum { QUANT_GROUP = 32, FLOAT_GROUP = 8 };

// A stored block is a run of 16-bit fields and a run of 32-bit fields, in either order.
typedef struct {
  decoding decoding;
  int bits, centre; // of q, which for the IQ4 types is a byte from IQ4_VALUES
  int groups;
  int halves_at, halves;
  int words_at, words;
} format;

#define EACH_FORMAT(X)                                                                                       \
  X(F32, DECODE_FLOAT, 32, 0, 1, 0, 0, 0, 8)                                                                 \
  X(F16, DECODE_FLOAT, 16, 0, 1, 0, 8, 0, 0)                                                                 \
  X(BF16, DECODE_FLOAT, 16, 0, 1, 0, 0, 0, 4)                                                                \
  X(Q4_0, DECODE_CENTRED, 4, 8, 1, 0, 1, 2, 4)                                                               \
  X(Q4_1, DECODE_SHIFTED, 4, 0, 1, 0, 2, 4, 4)                                                               \
  X(Q5_0, DECODE_CENTRED, 5, 16, 1, 0, 1, 2, 5)                                                              \
  X(Q5_1, DECODE_SHIFTED, 5, 0, 1, 0, 2, 4, 5)                                                               \
  X(Q8_0, DECODE_CENTRED, 8, 128, 1, 0, 1, 2, 8)                                                             \
  X(IQ4_NL, DECODE_CENTRED, 8, 128, 1, 0, 1, 2, 4)                                                           \
  X(IQ4_XS, DECODE_CENTRED, 8, 128, 8, 0, 2, 4, 33)                                                          \
  X(Q3_K, DECODE_HALVED, 3, 4, 8, 108, 1, 0, 27)                                                             \
  X(Q4_K, DECODE_SHIFTED, 4, 0, 8, 0, 2, 4, 35)                                                              \
  X(Q5_K, DECODE_SHIFTED, 5, 0, 8, 0, 2, 4, 43)                                                              \
  X(Q6_K, DECODE_HALVED, 6, 32, 8, 208, 1, 0, 52)

// What each nibble of IQ4_NL and IQ4_XS stands for.
static const int8_t IQ4_VALUES[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

#define INLINE static inline __attribute__((always_inline))

// A type that isn't covered has no groups. Inlined, so that a constant type gives constant fields.
INLINE format format_of(int type) {
  switch (type) {
#define DESCRIBE(name, ...)                                                                                  \
  case TYPE_##name:                                                                                          \
    return (format){__VA_ARGS__};
    EACH_FORMAT(DESCRIBE)
#undef DESCRIBE
  }
  return (format){0};
}

INLINE bool is_scale_and_nibbles(int type) { return type == TYPE_Q4_0 || type == TYPE_IQ4_NL; }
INLINE int group_length(format f) { return f.decoding == DECODE_FLOAT ? FLOAT_GROUP : QUANT_GROUP; }
INLINE int block_length(format f) { return f.groups * group_length(f); }
INLINE size_t block_bytes(format f) { return (size_t)(2 * f.halves + 4 * f.words); }
INLINE size_t row_bytes(format f, int columns) { return (size_t)(columns / block_length(f)) * block_bytes(f); }

// One token's inputs to one group of weights.
typedef struct {
  union {
    int8_t q[QUANT_GROUP];
    float values[FLOAT_GROUP];
  };
  float scale;
  union {
    int32_t bias[2]; // -centre * sum(q): of the whole group, or of each half
    float total;     // scale * sum(q), for DECODE_SHIFTED
  };
} input_group;

// Below this, 127 / largest could overflow, so the group counts as zeros.
#define SMALLEST_INPUT 1e-30f

INLINE void set_input_sums(input_group *group, decoding kind, int centre, int32_t low, int32_t high) {
  if (kind == DECODE_SHIFTED) {
    group->total = group->scale * (float)(low + high);
  } else {
    group->bias[0] = -centre * (kind == DECODE_HALVED ? low : low + high);
    group->bias[1] = -centre * high;
  }
}
