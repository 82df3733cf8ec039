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

// The slot that holds these weights, or else the empty one where they would go.
static matrix *slot_of(hook *h, const tensor *weights) {
  size_t slot = (size_t)((uint64_t)(uintptr_t)weights->data * 0x9E3779B97F4A7C15u >> 40) % MATRIX_SLOTS;
  while (h->matrices[slot].stored && h->matrices[slot].stored != weights->data)
    slot = (slot + 1) % MATRIX_SLOTS;
  return &h->matrices[slot];
}

matrix *find_matrix(hook *h, const tensor *weights, bool pack) {
  matrix *slot = slot_of(h, weights), *lent = h->lender ? slot_of(h->lender, weights) : slot;
  if (slot->stored || lent->stored)
    return slot->stored ? slot : lent;

  matrix m = {weights->data, weights->data, weights->name, weights->type, (int)(weights->shape[1] * weights->shape[2]),
              (int)weights->shape[0], .packed = !h->team.kernels->pack || packed_in_file(h, weights)};
  if (h->matrix_count == MATRIX_SLOTS / 2 || (!m.packed && !pack))
    return NULL;
  size_t rows = round_up((size_t)m.rows, (size_t)h->team.kernels->panel_rows);
  if (!m.packed && !(m.panels = slab_take(&h->panel_memory, rows * row_bytes(format_of(m.type), m.columns))))
    return NULL;
  h->matrix_count++;
  *slot = m;
  return slot;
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
