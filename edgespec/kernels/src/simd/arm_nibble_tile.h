// One packed block of Q4_0 or IQ4_NL times four tokens, with sdot or smmla. It needs every register, and compilers spoil
// that with copies and spills, so it is in assembly. The arithmetic is that of neon_tile.h and i8mm_tile.h.
//
// The block is eight scales, then four words of nibbles for each vector in turn, at 16 + 32 * word + 16 * vector.
// v0 to v7 hold the sums, and the compiler keeps the totals in v8 to v15.
#pragma once
#include "neon_tile.h"

_Static_assert(sizeof(input_group) == 44 && offsetof(input_group, scale) == 32, "the offsets below");

static const struct {
  floats origin, ones;
  words low_nibbles;
} TILE_CONSTANTS = {
    {DOT_ORIGIN, DOT_ORIGIN, DOT_ORIGIN, DOT_ORIGIN}, {1, 1, 1, 1}, {0x0F0F0F0F, 0x0F0F0F0F, 0x0F0F0F0F, 0x0F0F0F0F}};

// clang-format off
#define LOAD(name, from, at) "ldur " #name ", [%[" #from "], " #at "]\n"
#define ORIGINS(a, b, c, d) LOAD(a, constants, 0) LOAD(b, constants, 0) LOAD(c, constants, 0) LOAD(d, constants, 0)
#define LOW(to, from) "and " #to ".16b, " #from ".16b, v31.16b\n"
#define HIGH(to, from) "ushr " #to ".16b, " #from ".16b, 4\n"
// What follows the unpacking of nibbles: nothing for Q4_0, and for IQ4_NL a look-up in the table that v30 holds.
#define AS_THEY_ARE(a, b, c, d)
#define TBL(name) "tbl " #name ".16b, {v30.16b}, " #name ".16b\n"
#define LOOKED_UP(a, b, c, d) TBL(a) TBL(b) TBL(c) TBL(d)
#define TOTAL(index, sum, factor) "fmla %" #index ".4s, " #sum ".4s, " #factor ".4s\n"

#if defined(__ARM_FEATURE_MATMUL_INT8)
#define ZIP(lower, upper, a, b) "zip1 " #lower ".4s, " #a ".4s, " #b ".4s\n zip2 " #upper ".4s, " #a ".4s, " #b ".4s\n"
#define SMMLA(sum, weights, x) "smmla " #sum ".4s, " #weights ".16b, " #x ".16b\n"
// Four pairs of rows times both pairs of tokens.
#define STEP(a, b, c, d, x, y) \
  SMMLA(v0, a, x) SMMLA(v1, b, x) SMMLA(v2, c, x) SMMLA(v3, d, x) SMMLA(v4, a, y) SMMLA(v5, b, y) SMMLA(v6, c, y) SMMLA(v7, d, y)
#define UNPACK(VALUES) \
  ZIP(v20, v21, v16, v18) ZIP(v22, v23, v17, v19) \
  LOW(v16, v20) LOW(v17, v21) LOW(v18, v22) LOW(v19, v23) HIGH(v20, v20) HIGH(v21, v21) HIGH(v22, v22) HIGH(v23, v23) \
  VALUES(v16, v17, v18, v19) VALUES(v20, v21, v22, v23)
#define FOR_BOTH_ROWS(name) "dup " #name ".2d, " #name ".d[0]\n"
#define ADD(sum, offsets) "fadd " #sum ".4s, " #sum ".4s, " #offsets ".4s\n"
#define FACTOR(to, scales, of_tokens) "fmul " #to ".4s, " #scales ".4s, " #of_tokens ".4s\n"
#define TILE(VALUES) \
  LOAD(q16, block, 16) LOAD(q17, block, 32) LOAD(q18, block, 48) LOAD(q19, block, 64) LOAD(q31, constants, 32) \
  LOAD(q24, inputs, 0) LOAD(q25, inputs, 88) LOAD(q26, inputs, 32) LOAD(q27, inputs, 120) LOAD(q28, block, 0) \
  UNPACK(VALUES) ORIGINS(q0, q1, q2, q3) ORIGINS(q4, q5, q6, q7) "fcvtl2 v29.4s, v28.8h\n fcvtl v28.4s, v28.4h\n" \
  STEP(v16, v17, v18, v19, v24, v25) \
  LOAD(q16, block, 80) LOAD(q17, block, 96) LOAD(q18, block, 112) LOAD(q19, block, 128) \
  STEP(v20, v21, v22, v23, v26, v27) \
  UNPACK(VALUES) LOAD(q24, inputs, 16) LOAD(q25, inputs, 104) LOAD(q26, inputs, 48) LOAD(q27, inputs, 136) \
  STEP(v16, v17, v18, v19, v24, v25) \
  LOAD(d24, inputs, 72) LOAD(d25, inputs, 160) LOAD(d30, inputs, 64) LOAD(d31, inputs, 152) \
  ZIP(v16, v17, v28, v28) ZIP(v18, v19, v29, v29) \
  FOR_BOTH_ROWS(v24) FOR_BOTH_ROWS(v25) FOR_BOTH_ROWS(v30) FOR_BOTH_ROWS(v31) \
  STEP(v20, v21, v22, v23, v26, v27) \
  ADD(v0, v24) ADD(v1, v24) ADD(v2, v24) ADD(v3, v24) \
  FACTOR(v20, v16, v30) FACTOR(v21, v17, v30) FACTOR(v22, v18, v30) FACTOR(v23, v19, v30) \
  ADD(v4, v25) ADD(v5, v25) ADD(v6, v25) ADD(v7, v25) \
  FACTOR(v16, v16, v31) FACTOR(v17, v17, v31) FACTOR(v18, v18, v31) FACTOR(v19, v19, v31) \
  TOTAL(0, v0, v20) TOTAL(2, v1, v21) TOTAL(1, v2, v22) TOTAL(3, v3, v23) \
  TOTAL(4, v4, v16) TOTAL(6, v5, v17) TOTAL(5, v6, v18) TOTAL(7, v7, v19)
#else
#define SDOT(sum, weights, x, lane) "sdot " #sum ".4s, " #weights ".16b, " #x ".4b[" #lane "]\n"
// Both vectors of rows times the four tokens.
#define STEP(a, b, w, x, y, z, lane) \
  SDOT(v0, a, w, lane) SDOT(v1, b, w, lane) SDOT(v2, a, x, lane) SDOT(v3, b, x, lane) \
  SDOT(v4, a, y, lane) SDOT(v5, b, y, lane) SDOT(v6, a, z, lane) SDOT(v7, b, z, lane)
#define UNPACK(VALUES) HIGH(v26, v28) HIGH(v27, v29) LOW(v24, v28) LOW(v25, v29) VALUES(v24, v25, v26, v27)
// A word's low nibbles meet the first half of the inputs, and its high ones the second. `loads` are for what follows.
#define WORD(lane, loads) loads STEP(v24, v25, v16, v17, v18, v19, lane) STEP(v26, v27, v20, v21, v22, v23, lane)
#define OFFSET(a, b, scalars) "fmla " #a ".4s, v31.4s, " #scalars ".s[1]\n fmla " #b ".4s, v31.4s, " #scalars ".s[1]\n"
#define FACTORS(a, b, scalars) "fmul " #a ".4s, v28.4s, " #scalars ".s[0]\n fmul " #b ".4s, v29.4s, " #scalars ".s[0]\n"
#define TILE(VALUES) \
  LOAD(q28, block, 16) LOAD(q29, block, 32) LOAD(q31, constants, 32) \
  LOAD(q16, inputs, 0) LOAD(q17, inputs, 44) LOAD(q18, inputs, 88) LOAD(q19, inputs, 132) \
  LOAD(q20, inputs, 16) LOAD(q21, inputs, 60) LOAD(q22, inputs, 104) LOAD(q23, inputs, 148) \
  ORIGINS(q0, q1, q2, q3) ORIGINS(q4, q5, q6, q7) \
  UNPACK(VALUES) WORD(0, LOAD(q28, block, 48) LOAD(q29, block, 64)) \
  UNPACK(VALUES) WORD(1, LOAD(q28, block, 80) LOAD(q29, block, 96)) \
  UNPACK(VALUES) WORD(2, LOAD(q28, block, 112) LOAD(q29, block, 128)) \
  UNPACK(VALUES) LOAD(q28, block, 0) LOAD(q31, constants, 16) STEP(v24, v25, v16, v17, v18, v19, 3) \
  LOAD(d16, inputs, 32) LOAD(d17, inputs, 76) LOAD(d18, inputs, 120) LOAD(d19, inputs, 164) \
  "fcvtl2 v29.4s, v28.8h\n fcvtl v28.4s, v28.4h\n" STEP(v26, v27, v20, v21, v22, v23, 3) \
  OFFSET(v0, v1, v16) OFFSET(v2, v3, v17) FACTORS(v20, v21, v16) FACTORS(v22, v23, v17) \
  OFFSET(v4, v5, v18) OFFSET(v6, v7, v19) FACTORS(v24, v25, v18) FACTORS(v26, v27, v19) \
  TOTAL(0, v0, v20) TOTAL(1, v1, v21) TOTAL(2, v2, v22) TOTAL(3, v3, v23) \
  TOTAL(4, v4, v24) TOTAL(5, v5, v25) TOTAL(6, v6, v26) TOTAL(7, v7, v27)
#endif
// clang-format on

// The block and the inputs don't change during a product, so they need no memory operands.
#define OPERANDS                                                                                             \
  : "+w"(totals[0][0]), "+w"(totals[0][1]), "+w"(totals[1][0]), "+w"(totals[1][1]), "+w"(totals[2][0]),      \
    "+w"(totals[2][1]), "+w"(totals[3][0]), "+w"(totals[3][1])                                               \
  : [block] "r"(block), [inputs] "r"(inputs), [constants] "r"(&TILE_CONSTANTS), [table] "r"(IQ4_VALUES)      \
  : "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23",  \
    "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31"

INLINE void add_nibble_tile(int type, const char *block, const input_group *inputs, panel_totals *totals) {
  if (type == TYPE_Q4_0)
    __asm__(TILE(AS_THEY_ARE) OPERANDS);
  else
    __asm__(LOAD(q30, table, 0) TILE(LOOKED_UP) OPERANDS);
}
