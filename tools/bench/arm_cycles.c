// Calls one product kernel once, on zeros, for arm_cycles.py to trace. No kernel branches on its data.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 8 };
static _Alignas(64) char weights[1 << 16], inputs[1 << 16];
static float out[32 * ROWS];

typedef void our_kernel(int type, void *weights, int rows, int columns, void *inputs, int tokens, float *out, size_t);
typedef void panel_kernel(int columns, float *out, size_t stride, void *weights, void *inputs, int tokens, int rows);
typedef void row_kernel(int columns, float *out, size_t, void *weights, size_t, void *inputs, size_t, int count);

__attribute__((noinline)) void mark(void) { __asm__ volatile(""); }

int main(int argc, char **argv) {
  if (argc != 6)
    return 2;
  const char *name = argv[1];
  uintptr_t kernel = strtoull(argv[2], NULL, 10);
  int type = atoi(argv[3]), tokens = atoi(argv[4]), columns = atoi(argv[5]);
  int ours = !!strstr(name, "_multiply"), by_rows = !!strstr(name, "vec_dot");
  mark();
  if (ours)
    ((our_kernel *)kernel)(type, weights, ROWS, columns, inputs, tokens, out, ROWS);
  else if (by_rows)
    ((row_kernel *)kernel)(columns, out, 0, weights, 0, inputs, 0, 1);
  else
    ((panel_kernel *)kernel)(columns, out, ROWS, weights, inputs, tokens, ROWS);
  mark();
  return 0;
}
