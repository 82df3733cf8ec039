// Our products and attention as custom operators of ONNX Runtime's CPU provider.
#include "abi.h"
#include "plan.h"
#include <string.h>

enum { MAX_RANK = 4 };

static ort_functions ort;

#define TRY(call)                                                                                            \
  for (ort_status *failure = (call); failure;)                                                               \
  return failure
#define REQUIRE(condition, message) TRY((condition) ? NULL : ort.new_status(ORT_FAILURE, message))

typedef struct {
  float *data;
  size_t rank;
  int64_t sizes[MAX_RANK], rows; // rows: all but the last size, multiplied
} view;

static ort_status *view_input(const ort_context *context, size_t index, int columns, view *v) {
  void *value, *shape;
  TRY(ort.input(context, index, &value));
  TRY(ort.tensor_data(value, (void **)&v->data));
  TRY(ort.tensor_shape(value, &shape));
  ort_status *status = ort.shape_rank(shape, &v->rank);
  if (!status && v->rank <= MAX_RANK)
    status = ort.shape_sizes(shape, v->sizes, v->rank);
  ort.free_shape(shape);
  TRY(status);
  REQUIRE(v->rank >= 1 && v->rank <= MAX_RANK && v->sizes[v->rank - 1] == columns, "an input has the wrong shape");
  v->rows = 1;
  for (size_t i = 0; i + 1 < v->rank; i++)
    v->rows *= v->sizes[i];
  return NULL;
}

// Shaped like `v`, but for its last size.
static ort_status *make_output(ort_context *context, view v, int columns, float **data) {
  void *value;
  v.sizes[v.rank - 1] = columns;
  TRY(ort.output(context, 0, v.sizes, v.rank, &value));
  return ort.tensor_data(value, (void **)data);
}

static ort_status *compute_product(void *kernel, ort_context *context) {
  plan *p = running_plan();
  REQUIRE(p && (uintptr_t)kernel < (uintptr_t)p->product_count, "a product has no job");
  product_job *job = &p->products[(uintptr_t)kernel];
  int columns = job->matrix.columns;
  view in;
  TRY(view_input(context, 0, columns, &in));
  if (job->is_head && in.rank == 3 && in.sizes[0] == 1 && in.rows > p->outputs) {
    in.data += (in.rows - p->outputs) * columns;
    in.sizes[1] = in.rows = p->outputs;
  }
  token_rows input = {&p->products[job->first_reader], (const char *)in.data, {(int)in.rows, 1},
                      {sizeof(float) * (size_t)columns}};
  float *out;
  TRY(make_output(context, in, job->matrix.rows, &out));
  REQUIRE(reserve_product(&p->team, &job->matrix, (int)in.rows), "there is no memory for a product");
  share_product(&p->team, &job->matrix, &input, out);
  return NULL;
}

static ort_status *compute_attention(void *kernel, ort_context *context) {
  plan *p = running_plan();
  REQUIRE(p && (uintptr_t)kernel < (uintptr_t)p->attention_count, "attention has no job");
  attention_call call = {.plan = p, .job = &p->attentions[(uintptr_t)kernel]};
  const attention_shape *s = &call.job->shape;
  int queries = s->heads * s->head_size, keys = s->kv_heads * s->head_size;
  int widths[3] = {queries, keys, keys}, offsets[3] = {0, queries, queries + keys};
  view in;
  for (size_t i = 0; i < 3; i++) {
    int columns = s->packed ? queries + 2 * keys : widths[i];
    TRY(view_input(context, i, columns, &in));
    REQUIRE(in.rows == p->tokens, "attention was given other rows than the pass's tokens");
    call.inputs[i] = in.data + (s->packed ? offsets[i] : 0), call.strides[i] = (size_t)columns;
  }
  float *out;
  TRY(make_output(context, in, queries, &out));
  REQUIRE(ready_attention(&call, out), "there is no memory for attention");
  run_attention_call(&call);
  return NULL;
}

// A node's kernel is just the number of its job.
static ort_status *create(const ort_operator *op, const void *table, const void *node, void **kernel) {
  (void)op, (void)table;
  int64_t job;
  TRY(ort.whole_attribute(node, "job", &job));
  *kernel = (void *)(uintptr_t)job;
  return NULL;
}

static void destroy(void *kernel) { (void)kernel; }
static const char *name(const ort_operator *op) { return op->compute == compute_product ? "Product" : "Attention"; }
static size_t input_count(const ort_operator *op) { return op->compute == compute_product ? 1 : 3; }
static size_t output_count(const ort_operator *op) { return (void)op, 1; }
static const char *provider(const ort_operator *op) { return (void)op, "CPUExecutionProvider"; }
static int floats(const ort_operator *op, size_t index) { return (void)op, (void)index, ORT_FLOAT; }
static int the_usual(const ort_operator *op, size_t index) { return (void)op, (void)index, 0; }

#define OPERATOR(function)                                                                                   \
  {.version = ORT_VERSION, .name = name, .provider = provider, .input_type = floats,                         \
   .input_count = input_count, .output_type = floats, .output_count = output_count, .destroy = destroy,      \
   .input_is_optional = the_usual, .output_is_optional = the_usual, .input_memory = the_usual,               \
   .create = create, .compute = function}
static const ort_operator operators[] = {OPERATOR(compute_product), OPERATOR(compute_attention)};

static bool find_functions(const ort_entry *entry) {
  ort_table *table = entry->table_of_version(ORT_VERSION);
  if (!table)
    return false;
#define FIND(function, place, result, ...) ort.function = (result (*)(__VA_ARGS__))(*table)[place];
  EACH_ORT_FUNCTION(FIND)
  ort_status *sample = ort.new_status(ORT_FAILURE, "sample");
  bool matches = strcmp(ort.status_message(sample), "sample") == 0;
  ort.free_status(sample);
  return matches;
}

// ONNX Runtime calls this by name. If we register nothing, it refuses the graph, and stock kernels take over.
EXPORT ort_status *RegisterCustomOps(void *session_options, const ort_entry *entry) {
  static void *domain; // it has to outlive every session
  if (!domain) {
    void *made;
    if (!find_functions(entry))
      return NULL;
    TRY(ort.new_domain("edgespec", &made));
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
      TRY(ort.add_operator(made, &operators[i]));
    domain = made;
  }
  return ort.add_domain(session_options, domain);
}
