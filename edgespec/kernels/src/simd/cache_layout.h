// How we arrange the KV cache inside the memory that a back end gives it.
//
// llama.cpp keeps a row of halves for each cell, so one head's history is scattered in short pieces.
// We use the bytes of each 64 rows differently: chunks of 16 dimensions follow each other, which makes
// a head's share of the block one run of memory. Keys are also transposed, so that a vector holds one
// dimension of several cells.
#pragma once
#include "formats.h"

enum { BLOCK_CELLS = 64, CHUNK = 16, CHUNK_HALVES = BLOCK_CELLS * CHUNK };

// A dimension counts across all the heads, and `row` is their total. Offsets are in halves.
INLINE size_t chunk_offset(size_t row, size_t cell, size_t dimension) {
  return cell / BLOCK_CELLS * BLOCK_CELLS * row + dimension / CHUNK * CHUNK_HALVES;
}

INLINE size_t key_offset(size_t row, size_t cell, size_t dimension) {
  return chunk_offset(row, cell, dimension) + cell % BLOCK_CELLS / CHUNK * CHUNK * CHUNK +
         dimension % CHUNK * CHUNK + cell % CHUNK;
}

INLINE size_t value_offset(size_t row, size_t cell, size_t dimension) {
  return chunk_offset(row, cell, dimension) + cell % BLOCK_CELLS * CHUNK + dimension % CHUNK;
}
