// What every instruction set implements.
//
// Each output has one order of summation, whatever the pass width, thread count or vector length,
// so all the sets give the same bits as reference.c. Build with -ffp-contract=off.
#pragma once
#include "cache_layout.h"
#include "formats.h"

#if defined(_WIN32)
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

enum {
  TOKEN_TILE = 32, // the most tokens in one `multiply`: their inputs have to stay in the L2 cache
  CACHE_LINE = 64,
};

#define MASK_HIDDEN 0xFC00 // -infinity in half precision

// Head sizes and `columns` are multiples of CHUNK.
typedef struct {
  const float *queries;             // [query][head][key_size]
  size_t query_stride, head_stride; // in floats
  const uint16_t *keys, *values;    // halves, as in cache_layout.h
  const uint16_t *mask;             // [query][column]: 0 or MASK_HIDDEN
  const float *sinks;               // [head], or NULL
  float *out;                       // [query][head][value_size]
  int first_cell;                   // the cell of column 0
  int query_count, columns, heads, kv_heads, key_size, value_size;
  float scale, softcap;
} attention;

typedef struct {
  int first_kv_head, kv_heads, first_query, queries;
} attention_part;

typedef struct {
  const char *name;
  // Rows of a panel. With 1, `pack` is NULL and a panel is a row as the file stores it.
  int panel_rows;
  // Interleave up to panel_rows stored rows, field by field; missing rows become zeros.
  void (*pack)(int type, const char *rows, int row_count, int columns, char *panel);
  // Prepare one token's `count` groups, in their places among those of a `multiply` of `tokens` tokens.
  void (*prepare)(int type, const float *input, int count, input_group *groups, int token, int tokens);
  // out[token][row] = panel · inputs, for inputs laid out as [group][token].
  void (*multiply)(int type, const char *panel, int row_count, int columns, const input_group *inputs,
                   int tokens, float *out, size_t out_stride);
  // `scratch` holds attention_scratch_floats().
  void (*attend)(const attention *problem, attention_part part, float *scratch);
  // Round a multiple of CHUNK floats to halves.
  void (*narrow)(const float *values, int count, uint16_t *halves);
  // For the benchmark's limits: read `bytes`, and do about `count` int8 multiply-adds.
  int32_t (*read_memory)(const char *memory, size_t bytes);
  int32_t (*multiply_add)(int64_t count);
} kernel_set;

INLINE int min_int(int a, int b) { return a < b ? a : b; }
INLINE int max_int(int a, int b) { return a > b ? a : b; }
INLINE int divide_up(int a, int b) { return (a + b - 1) / b; }
INLINE size_t round_up(size_t a, size_t unit) { return (a + unit - 1) / unit * unit; }

INLINE size_t attention_scratch_floats(const attention *a, attention_part part) {
  size_t rows = (size_t)part.kv_heads * (size_t)(a->heads / a->kv_heads * part.queries);
  size_t per_row = (size_t)(a->columns + a->key_size + a->value_size) + 4 * BLOCK_CELLS; // padding included
  return rows * per_row + CHUNK;
}

// exp(x) for x <= 0, as 2^n times a Taylor series in x - n ln 2. Zero below EXP_FLOOR.
#define EXP_FLOOR -60.0f
#define LOG2_E 1.44269504f
#define LN_2 0.693147181f
#define EXP_SERIES {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1.0f, 1.0f}
enum { EXP_TERMS = 7 };
// Softmax weights are totalled as integers of this unit, which makes the total independent of order.
#define WEIGHT_UNIT 1073741824.0f

extern const kernel_set reference_kernels;
void decode_block(int type, const uint8_t *block, float *weights);
float reference_exp(float x);

// The sets that this CPU can run, fastest first and the reference last; NULL past the end.
EXPORT const kernel_set *es_kernel_set(int index);
EXPORT const char *es_kernel_set_name(const kernel_set *set);
// NULL if `set` gives the reference's bits on `rounds` random problems of each kind, else what differed.
EXPORT const char *es_check(const kernel_set *set, int rounds);
