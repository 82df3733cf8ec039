// Runs es_check on every instruction set, or on a named one, without Python, for cross-compiled and sanitized builds.
#include "simd/kernels.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
  int rounds = argc > 1 ? atoi(argv[1]) : 1, failures = 0;
  const kernel_set *set;
  for (int index = 0; (set = es_kernel_set(index)) != &reference_kernels; index++) {
    if (argc > 2 && strcmp(argv[2], set->name))
      continue;
    const char *fault = es_check(set, rounds);
    printf("%s: %s\n", set->name, fault ? fault : "ok");
    failures += fault != NULL;
  }
  return failures;
}
