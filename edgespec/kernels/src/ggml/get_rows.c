// Looking up token embeddings. The table is often the output head too, and then only its panels are in memory.
#include "hook.h"
#include <string.h>

enum { MAX_BLOCK_BYTES = 256 };

const char *plan_lookup(job *j, const tensor *node) {
  const tensor *rows = node->sources[1];
  if (!is_matrix(j->hook, node->sources[0]) || rows->type != TYPE_I32 || rows->shape[1] * rows->shape[2] != 1)
    return "not a table of weights";
  j->matrix = find_matrix(j->hook, node->sources[0], false);
  return NULL;
}

// The inverse of `pack`, for one row of one block.
static void gather_block(format f, const char *packed, size_t panel_rows, size_t row, uint8_t *block) {
  const char *words = packed + 2 * panel_rows * (size_t)f.halves;
  for (size_t i = 0; i < (size_t)f.halves; i++)
    memcpy(block + f.halves_at + 2 * i, packed + 2 * (i * panel_rows + row), 2);
  for (size_t i = 0; i < (size_t)f.words; i++)
    memcpy(block + f.words_at + 4 * i, words + 4 * (i * panel_rows + row), 4);
}

static void look_up(const void *work, int token, int thread) {
  (void)thread;
  const job *j = ((const node_work *)work)->job;
  const tensor *node = ((const node_work *)work)->node;
  const tensor *table = node->sources[0], *rows = node->sources[1];
  format f = format_of(table->type);
  size_t blocks = (size_t)(table->shape[0] / block_length(f));
  // Rows as the file stores them are panels of one row.
  bool packed = j->matrix && j->matrix->packed && j->hook->team.kernels->pack;
  size_t panel_rows = packed ? (size_t)j->hook->team.kernels->panel_rows : 1;
  const char *panels = packed ? j->matrix->panels : table->data;
  size_t row = (size_t)((const int32_t *)rows->data)[token];
  float *out = (float *)node->data + token * table->shape[0];
  for (size_t b = 0; b < blocks; b++, out += block_length(f)) {
    const char *source = panels + (row / panel_rows * blocks + b) * panel_rows * block_bytes(f);
    uint8_t block[MAX_BLOCK_BYTES];
    if (packed)
      gather_block(f, source, panel_rows, row % panel_rows, block);
    decode_block(table->type, packed ? block : (const uint8_t *)source, out);
  }
}

void run_lookup(const job *j, tensor *node) {
  share(&j->hook->team, (int)node->sources[1]->shape[0], look_up, &(node_work){j, node});
}
