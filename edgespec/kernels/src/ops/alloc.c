#define _DEFAULT_SOURCE
#define _DARWIN_C_SOURCE
#include "alloc.h"
#include "simd/kernels.h"
#include <stdlib.h>

enum { HUGE_PAGE = 2 << 20, SLAB_BYTES = 64 << 20 };

#if defined(_WIN32)
#include <windows.h>
static void *map(size_t bytes) { return VirtualAlloc(NULL, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE); }
static void unmap(void *start, size_t bytes) { (void)bytes, VirtualFree(start, 0, MEM_RELEASE); }
// Unlocking pages that aren't locked takes them out of the working set.
void drop_pages(const void *start, size_t bytes) { VirtualUnlock((void *)start, bytes); }
static void prefer_huge_pages(const void *start, size_t bytes) { (void)start, (void)bytes; }
#else
#include <sys/mman.h>
#include <unistd.h>

static void *map(size_t bytes) {
  void *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? NULL : start;
}
static void unmap(void *start, size_t bytes) { munmap(start, bytes); }

static void advise(const void *start, size_t bytes, int advice) {
  size_t page = (size_t)sysconf(_SC_PAGESIZE);
  uintptr_t first = round_up((uintptr_t)start, page), end = ((uintptr_t)start + bytes) / page * page;
  if (first < end)
    madvise((void *)first, end - first, advice);
}

void drop_pages(const void *start, size_t bytes) { advise(start, bytes, MADV_DONTNEED); }

static void prefer_huge_pages(const void *start, size_t bytes) {
#if defined(MADV_HUGEPAGE)
  advise(start, bytes, MADV_HUGEPAGE);
#else
  (void)start, (void)bytes;
#endif
}
#endif

struct slab {
  slab *previous;
  char *mapping, *free, *end;
};

void *slab_take(slab **slabs, size_t bytes) {
  bytes = round_up(bytes, CACHE_LINE);
  slab *current = *slabs;
  if (!current || (size_t)(current->end - current->free) < bytes) {
    size_t size = round_up(bytes, SLAB_BYTES) + HUGE_PAGE;
    if (!(current = malloc(sizeof *current)))
      return NULL;
    char *mapping = map(size);
    if (!mapping) {
      free(current);
      return NULL;
    }
    prefer_huge_pages(mapping, size);
    *current = (slab){*slabs, mapping, (char *)round_up((uintptr_t)mapping, HUGE_PAGE), mapping + size};
    *slabs = current;
  }
  current->free += bytes;
  return current->free - bytes;
}

void slab_release(slab **slabs) {
  while (*slabs) {
    slab *current = *slabs;
    *slabs = current->previous;
    unmap(current->mapping, (size_t)(current->end - current->mapping));
    free(current);
  }
}

bool scratch_reserve(scratch_buffer *scratch, size_t bytes) {
  if (bytes <= scratch->bytes)
    return true;
  scratch_buffer grown = {.bytes = round_up(bytes, SLAB_BYTES)}; // untouched pages cost nothing
  if (!(grown.data = slab_take(&grown.slabs, grown.bytes)))
    return false;
  slab_release(&scratch->slabs);
  *scratch = grown;
  return true;
}
