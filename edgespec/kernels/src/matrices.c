// The model's weight matrices, and where each one's panels are.
#include "hook.h"
#include <stdio.h>
#include <string.h>

bool is_matrix(const hook *h, const tensor *weights) {
  format f = format_of(weights->type);
  return f.groups && h->roles[weights->op] == ROLE_LEAF && !weights->view_source && !weights->flags &&
         weights->shape[2] * weights->shape[3] == 1 && weights->shape[0] % block_length(f) == 0;
}

static bool packed_in_file(const hook *h, const tensor *weights) {
  char line[sizeof weights->name + 2];
  snprintf(line, sizeof line, "\n%.63s\n", weights->name);
  return strstr(h->packed_names, line);
}

matrix *find_matrix(hook *h, const tensor *weights, bool pack) {
  size_t slot = (size_t)((uint64_t)(uintptr_t)weights->data * 0x9E3779B97F4A7C15u >> 40) % MATRIX_SLOTS;
  for (; h->matrices[slot].stored; slot = (slot + 1) % MATRIX_SLOTS)
    if (h->matrices[slot].stored == weights->data)
      return &h->matrices[slot];

  matrix m = {weights->data, weights->data, weights->name, weights->type, (int)weights->shape[1],
              (int)weights->shape[0], .packed = !h->team.kernels->pack || packed_in_file(h, weights)};
  if (h->matrix_count == MATRIX_SLOTS / 2 || (!m.packed && !pack))
    return NULL;
  size_t rows = round_up((size_t)m.rows, (size_t)h->team.kernels->panel_rows);
  if (!m.packed && !(m.panels = slab_take(&h->panel_memory, rows * row_bytes(format_of(m.type), m.columns))))
    return NULL;
  h->matrix_count++;
  h->matrices[slot] = m;
  return &h->matrices[slot];
}

// The name of the next matrix from `*slot` on whose panels could take its place in the file, or NULL.
EXPORT const char *es_next_packed(const hook *h, int *slot, const char **panels, size_t *bytes) {
  while (*slot < MATRIX_SLOTS) {
    const matrix *m = &h->matrices[(*slot)++];
    if (m->packed && m->panels != m->stored && m->rows % h->team.kernels->panel_rows == 0) {
      *panels = m->panels, *bytes = (size_t)m->rows * row_bytes(format_of(m->type), m->columns);
      return m->name;
    }
  }
  return NULL;
}
