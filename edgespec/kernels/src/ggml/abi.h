// The little of ggml's binary interface that the hook relies on.
//
// Declared here so that the kernels build without llama.cpp's headers. What changes between
// releases (operation numbers) is looked up at load, and the layout is checked then too.
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tensor {
  int32_t type;
  void *buffer;
  int64_t shape[4];
  size_t strides[4]; // in bytes
  int32_t op;
  int32_t op_params[16];
  int32_t flags;
  struct tensor *sources[10];
  struct tensor *view_source;
  size_t view_offset;
  void *data;
  char name[64];
} tensor;

// The op_params of a custom operation. Every thread calls `run`, and a barrier follows.
typedef struct {
  void (*run)(tensor *node, int thread, int threads, void *context);
  int32_t tasks;
  void *context;
} custom_params;

// How ggml calls one of its own operations, for one of several equal parts.
typedef struct {
  int part, parts;
  size_t scratch_bytes;
  void *scratch, *thread_pool;
  bool use_reference;
} compute_params;
typedef void forward_function(const compute_params *, const tensor *);

enum { ALL_THREADS = -1, MAX_OPS = 256 };
enum { FLAG_COMPUTE = 16 }; // a graph also holds alternatives that are skipped

// What the hook makes of each ggml operation. kernels/hook.py has the same list.
typedef enum {
  ROLE_UNKNOWN,  // may depend on the width of the pass
  ROLE_ROW_WISE, // treats each token alone
  ROLE_LEAF,
  ROLE_CUSTOM,
  ROLE_MATMUL,
  ROLE_ATTENTION,
  ROLE_ROPE,
  ROLE_CACHE_WRITE,
  ROLE_VIEW,
  ROLE_LOOKUP,
  ROLE_EXPERTS,
} role;
