// One instruction set's table, and the two loops that measure what the hardware can do with it.
#include "simd.h"

static int32_t read_memory(const char *memory, size_t bytes) {
  enum { AHEAD = 2048 };
  words seen = {0};
  for (size_t at = 0; at + CACHE_LINE <= bytes; at += CACHE_LINE) {
    __builtin_prefetch((const void *)((uintptr_t)memory + at + AHEAD));
    UNROLLED for (size_t i = 0; i < CACHE_LINE; i += sizeof seen) seen ^= load_words(memory + at + i);
  }
  return lane_sum((ints)(seen & 0xFFFF));
}

static int32_t multiply_add(int64_t count) {
  enum { CHAINS = 10, STEPS = 8 }; // enough independent sums to hide the instruction's latency
#if defined(__ARM_FEATURE_MATMUL_INT8)
  enum { STEP_PRODUCTS = 32 };
#else
  enum { STEP_PRODUCTS = 4 * LANES };
#endif
  int8_t inputs[4 * STEPS] = {0};
  words weights[CHAINS] = {{0}};
  dot sums[CHAINS] = {{.wide = {0}}};
  for (; count > 0; count -= CHAINS * STEPS * STEP_PRODUCTS) {
    // As far as the compiler knows, the operands change each time.
    __asm__ volatile("" : : "r"(inputs), "r"(weights) : "memory");
    UNROLLED for (int step = 0; step < STEPS; step++) {
      UNROLLED for (int i = 0; i < CHAINS; i++) dot_step(&sums[i], weights[i], inputs, step, 4);
    }
  }
  ints total = {0};
  UNROLLED for (int i = 0; i < CHAINS; i++) total += sums[i].wide;
  return lane_sum(total);
}

#define QUOTE_(name) #name
#define QUOTE(name) QUOTE_(name)

const kernel_set IN_SET(kernels) = {
    .name = QUOTE(SET),
    .panel_rows = PANEL_ROWS,
    .pack = IN_SET(pack),
    .prepare = IN_SET(prepare),
    .multiply = IN_SET(multiply),
    .attend = IN_SET(attend),
    .narrow = IN_SET(narrow),
    .read_memory = read_memory,
    .multiply_add = multiply_add,
};
