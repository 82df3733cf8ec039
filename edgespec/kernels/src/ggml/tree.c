// Verifying a branching draft in one pass.
//
// llama.cpp is given the tokens as a plain run. We then correct the positions and the mask, so that each
// token sees only its ancestors, and afterwards move the accepted path's cache rows to where a plain run
// would have put them. Hidden cells add exactly zero to attention, so every bit is as in plain decoding.
#include "hook.h"
#include <string.h>

bool place_tree(hook *h, tensor *positions) {
  int count = h->tree.count;
  if (positions->type != TYPE_I32 || positions->shape[0] % count)
    return false;
  // Gemma 4's later layers take theirs from the input, as the graph runs. Until then, that memory is another tensor's.
  if (h->roles[positions->op] != ROLE_LEAF)
    return h->tree.placed;
  h->tree.placed = true;
  // Multi-section rope has several runs of positions, of which some rise with the text and some stand still.
  for (int32_t *run = positions->data; run < (int32_t *)positions->data + positions->shape[0]; run += count)
    for (int i = 2; i < count; i++)
      run[i] = run[0] + (run[1] - run[0]) * h->tree.depths[i];
  return true;
}

bool mask_tree(token_tree *tree, tensor *mask) {
  for (int i = 0; i < tree->mask_count; i++)
    if (tree->masks[i] == mask)
      return true;
  if (tree->mask_count == MAX_MASKS)
    return false;
  tree->masks[tree->mask_count++] = mask;

  size_t columns = (size_t)mask->shape[0], own = columns - 1;
  uint16_t *rows = mask->data;
  while (own > 0 && rows[own] == MASK_HIDDEN) // the first token's own column
    own--;
  // A token sees what the plain run's token at its depth sees, a sliding window included.
  // Going backwards leaves each such row untouched until it has been copied.
  for (int i = tree->count - 1; i >= 0; i--) {
    uint16_t *row = rows + (size_t)i * columns, by_depth[MAX_TREE];
    const uint16_t *plain = rows + (size_t)tree->depths[i] * columns;
    if (row == plain)
      continue;
    memcpy(by_depth, plain + own, sizeof *row * (size_t)tree->count);
    memcpy(row, plain, sizeof *row * own);
    for (int other = 0; other < tree->count; other++)
      row[own + (size_t)other] = MASK_HIDDEN;
    for (int ancestor = i; ancestor >= 0; ancestor = tree->parents[ancestor])
      row[own + (size_t)ancestor] = by_depth[tree->depths[ancestor]];
  }
  return true;
}

// `path` lists rows of the last pass, from its root down.
EXPORT void es_keep_path(const hook *h, const int32_t *path, int count) {
  for (int c = 0; c < h->cache_count; c++)
    keep_cells(&h->caches[c], h->start, path, count);
}
