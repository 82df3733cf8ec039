// Packing weights that Python holds.
#include "ops.h"
#include <string.h>

EXPORT bool es_covers(int type, int columns) {
  return format_of(type).groups && columns % block_length(format_of(type)) == 0;
}

EXPORT size_t es_panel_bytes(const kernel_set *kernels, int type, int rows, int columns) {
  return round_up((size_t)rows, (size_t)kernels->panel_rows) * row_bytes(format_of(type), columns);
}

EXPORT void es_pack(const kernel_set *kernels, int type, const char *stored, int rows, int columns, char *panels) {
  size_t stride = row_bytes(format_of(type), columns);
  if (!kernels->pack)
    memcpy(panels, stored, (size_t)rows * stride);
  for (int row = 0; kernels->pack && row < rows; row += kernels->panel_rows)
    kernels->pack(type, stored + (size_t)row * stride, min_int(kernels->panel_rows, rows - row), columns,
                  panels + (size_t)row * stride);
}
