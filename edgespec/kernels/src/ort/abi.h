// The little of ONNX Runtime's binary interface that the custom operators rely on.
//
// Declared here so that the kernels build without its headers. Its functions are a table that only ever
// grows, so each keeps its place. The version is asked for at load, and the results are checked then too.
#pragma once
#include <stddef.h>
#include <stdint.h>

enum { ORT_VERSION = 17 };
enum { ORT_FAILURE = 1, ORT_FLOAT = 1 };

typedef struct ort_status ort_status; // NULL is success
typedef struct ort_context ort_context;

typedef void (*const ort_table[])(void);

// Name, place in the table, result and parameters.
#define EACH_ORT_FUNCTION(X)                                                                                 \
  X(new_status, 0, ort_status *, int code, const char *message)                                              \
  X(status_message, 2, const char *, const ort_status *)                                                     \
  X(new_domain, 26, ort_status *, const char *name, void **domain)                                           \
  X(add_operator, 27, ort_status *, void *domain, const void *op)                                            \
  X(add_domain, 28, ort_status *, void *session_options, void *domain)                                       \
  X(tensor_data, 51, ort_status *, void *value, void **data)                                                 \
  X(shape_rank, 61, ort_status *, const void *shape, size_t *rank)                                           \
  X(shape_sizes, 62, ort_status *, const void *shape, int64_t *sizes, size_t rank)                           \
  X(tensor_shape, 65, ort_status *, const void *value, void **shape)                                         \
  X(whole_attribute, 86, ort_status *, const void *node, const char *name, int64_t *value)                   \
  X(input, 90, ort_status *, const ort_context *, size_t index, void **value)                                \
  X(output, 91, ort_status *, ort_context *, size_t index, const int64_t *sizes, size_t rank, void **value)  \
  X(free_status, 93, void, ort_status *)                                                                     \
  X(free_shape, 99, void, void *shape)

typedef struct {
#define DECLARE(name, place, result, ...) result (*name)(__VA_ARGS__);
  EACH_ORT_FUNCTION(DECLARE)
#undef DECLARE
} ort_functions;

typedef struct {
  ort_table *(*table_of_version)(uint32_t);
} ort_entry;

// What the runtime asks of an operator. The gaps are older or optional forms, which stay NULL.
typedef struct ort_operator ort_operator;
struct ort_operator {
  uint32_t version;
  void *gap_1;
  const char *(*name)(const ort_operator *);
  const char *(*provider)(const ort_operator *);
  int (*input_type)(const ort_operator *, size_t);
  size_t (*input_count)(const ort_operator *);
  int (*output_type)(const ort_operator *, size_t);
  size_t (*output_count)(const ort_operator *);
  void *gap_2;
  void (*destroy)(void *kernel);
  int (*input_is_optional)(const ort_operator *, size_t);
  int (*output_is_optional)(const ort_operator *, size_t);
  int (*input_memory)(const ort_operator *, size_t);
  void *gap_3[4];
  ort_status *(*create)(const ort_operator *, const void *table, const void *node, void **kernel);
  ort_status *(*compute)(void *kernel, ort_context *);
  void *gap_4[7];
};
