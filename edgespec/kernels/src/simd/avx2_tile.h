// The inner loop of a product on plain nibbles or bytes, for AVX2 without VNNI.
//
// Sixteen registers can't hold a group's unpacked weights beside the sums, and these formats are unpacked again
// sooner than they are spilled. So each tile of tokens unpacks one step at a time, and is as wide as its sums allow.
#pragma once
#include "unpack.h"

// The compiler may neither move this value's computation nor reuse an earlier one.
#define PIN(value, kind) __asm__ volatile("" : "+" kind(value))

enum { WIDEST_TILE = 6, WIDEST_Q8_TILE = 3 };

INLINE bool unpacks_in_tiles(format f) { return f.groups == 1 && (f.bits == 4 || f.bits == 8); }

INLINE void add_tile(int type, const char *block, const input_group *inputs, int tokens,
                     floats (*totals)[PANEL_VECTORS]) {
  const format f = format_of(type);
  dot dots[WIDEST_TILE][PANEL_VECTORS];
  EACH_OUTPUT dots[t][v] = (dot){.wide = {0}};
  UNROLLED for (int step = 0; step < 8; step++) {
    if (step % 4 == 0)
      PIN(block, "r");
    words weights[PANEL_VECTORS];
    EACH_VECTOR {
      weights[v] = unpack_step(type, fields_of(f, block, v), 0, (size_t)step);
      PIN(weights[v], "x");
    }
    EACH_OUTPUT dot_step(&dots[t][v], weights[v], inputs[t].q, step, f.bits);
  }
  floats scales[PANEL_VECTORS], shifts[PANEL_VECTORS];
  EACH_VECTOR {
    scales[v] = half_field(fields_of(f, block, v), 0);
    shifts[v] = half_field(fields_of(f, block, v), (size_t)f.halves - 1);
  }
  EACH_OUTPUT {
    ints sum = dots[t][v].wide + spread_int(f.decoding == DECODE_CENTRED && f.bits == 4 ? inputs[t].bias[0] : 0);
    floats total = fused(to_floats(sum), scales[v] * spread(inputs[t].scale), totals[t][v]);
    totals[t][v] = f.decoding == DECODE_SHIFTED ? fused(shifts[v], spread(inputs[t].total), total) : total;
  }
  if (tokens > 2) // or the totals would take the sums' registers
    __asm__ volatile("" ::: "memory");
}

// Tiles of nearly equal width, since a narrow one pays as much for unpacking as a wide one.
INLINE void add_tiles(int type, const char *block, const input_group *inputs, int tokens,
                      floats (*totals)[PANEL_VECTORS]) {
  const int widest = format_of(type).bits == 4 ? WIDEST_TILE : WIDEST_Q8_TILE;
  while (tokens > 0) {
    int width = tokens <= widest ? tokens : tokens < 2 * widest ? (tokens + 1) / 2 : widest;
    UNROLLED for (int n = WIDEST_TILE; n > 0; n--) {
      if (n <= widest && width == n)
        add_tile(type, block, inputs, n, totals);
    }
    tokens -= width, inputs += width, totals += width;
  }
}
