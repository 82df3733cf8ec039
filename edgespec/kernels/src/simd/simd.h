// Vectors for the instruction set being compiled. The files that include this are built once for each set.
//
// A lane is always one output (a weight row, a cache cell, a head dimension), never part of a sum.
// That is why the vector length can't change a result.
#pragma once
#include "kernels.h"
#include <string.h>

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)
#define IN_SET(name) JOIN(SET, name)
#if defined(__clang__) // given a count, clang unrolls before inlining has made the bounds constant
#define UNROLLED _Pragma("clang loop unroll(full)")
#else
#define UNROLLED _Pragma("GCC unroll 64")
#endif

#if defined(__AVX512VNNI__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

// A running int8 dot product. Without a dot instruction, runs of products are first summed in 16 bits.
typedef struct {
  ints wide, narrow, narrow_upper;
} dot;

INLINE floats load_floats(const void *from) {
  floats value;
  memcpy(&value, from, sizeof value);
  return value;
}
INLINE words load_words(const void *from) { return (words)load_floats(from); }
INLINE void store_floats(void *to, floats value) { memcpy(to, &value, sizeof value); }
INLINE floats spread(float value) { return value - (floats){0}; }
INLINE ints spread_int(int32_t value) { return value + (ints){0}; }
INLINE floats to_floats(ints value) { return __builtin_convertvector(value, floats); }

INLINE ints spread_word(const int8_t *bytes) {
  int32_t word;
  memcpy(&word, bytes, sizeof word);
  return spread_int(word);
}

#if LANES == 16
#include "avx512.h"
#elif LANES == 8
#include "avx2.h"
#else
#include "neon.h"
#endif

enum { PANEL_VECTORS = 2, PANEL_ROWS = PANEL_VECTORS * LANES };
typedef floats panel_totals[PANEL_VECTORS];
#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
#define EACH_OUTPUT UNROLLED for (int t = 0; t < tokens; t++) EACH_VECTOR

// For dot_step, which would sum narrower weights in 16 bits for longer than half a group.
INLINE int dot_bits(format f) { return f.decoding == DECODE_HALVED ? max_int(f.bits, 5) : f.bits; }

void IN_SET(pack)(int type, const char *rows, int row_count, int columns, char *panel);
void IN_SET(prepare)(int type, const float *input, int count, input_group *groups, int token, int tokens);
void IN_SET(multiply)(int type, const char *panel, int row_count, int columns, const input_group *inputs,
                      int tokens, float *out, size_t out_stride);
void IN_SET(narrow)(const float *values, int count, uint16_t *halves);
void IN_SET(attend)(const attention *problem, attention_part part, float *scratch);
