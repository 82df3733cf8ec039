// Attention: how it is cut into parts for the threads.
#include "ops.h"

enum {
  PART_ROWS = 64,          // queries x sharing heads that use one widened tile; more gain little
  PART_SCORES = 96 << 10,  // floats; a part's scores should stay in the L2 cache
};

// Neighbouring KV heads go together, since their rows are neighbours in memory.
static attention_part part_size(const attention *a, int threads) {
  int sharing = a->heads / a->kv_heads;
  int queries = min_int(a->query_count, max_int(1, PART_ROWS / sharing));
  int kv_heads = min_int(a->kv_heads / threads, PART_SCORES / (a->columns * sharing * queries));
  int head_parts = divide_up(a->kv_heads, max_int(1, kv_heads));
  if (head_parts > threads) // equal shares where the heads allow it
    head_parts = divide_up(head_parts, threads) * threads;
  return (attention_part){.kv_heads = divide_up(a->kv_heads, head_parts), .queries = queries};
}

// Enough for any part: fewer threads make larger parts, up to the bound on scores.
static size_t scratch_floats(const attention *a) {
  attention_part largest = part_size(a, 1);
  int rows = a->heads / a->kv_heads * largest.queries;
  largest.kv_heads = min_int(a->kv_heads, max_int(1, PART_SCORES / (a->columns * rows)));
  return round_up(attention_scratch_floats(a, largest), CACHE_LINE);
}

bool reserve_attention(team *t, const attention *a) {
  return scratch_reserve(&t->scratch, scratch_floats(a) * sizeof(float) * (size_t)t->max_threads);
}

typedef struct {
  const team *team;
  const attention *problem;
  attention_part size;
} attention_work;

static void attend_part(const void *context, int index, int thread) {
  const attention_work *work = context;
  const attention *a = work->problem;
  attention_part size = work->size;
  int query_parts = divide_up(a->query_count, size.queries);
  attention_part part = {.first_kv_head = index / query_parts * size.kv_heads,
                         .first_query = index % query_parts * size.queries};
  part.kv_heads = min_int(size.kv_heads, a->kv_heads - part.first_kv_head);
  part.queries = min_int(size.queries, a->query_count - part.first_query);
  work->team->kernels->attend(a, part, (float *)work->team->scratch.data + (size_t)thread * scratch_floats(a));
}

void share_attention(team *t, const attention *a) {
  attention_work work = {t, a, part_size(a, t->threads)};
  int parts = divide_up(a->kv_heads, work.size.kv_heads) * divide_up(a->query_count, work.size.queries);
  share(t, parts, attend_part, &work);
}
