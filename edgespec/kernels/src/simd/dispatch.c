// Which instruction sets this CPU and its operating system allow.
#include "kernels.h"

enum { MAX_SETS = 4 };
extern const kernel_set avx512_kernels, avxvnni_kernels, avx2_kernels, i8mm_kernels, neon_kernels, armv8_kernels;

#if defined(HAVE_avx2)
#include <cpuid.h>

static bool has_all(unsigned flags, unsigned wanted) { return (flags & wanted) == wanted; }

static int find_vector_sets(const kernel_set **sets) {
  unsigned a, b, c, d, saved_registers;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_FMA | bit_F16C))
    return 0;
  __asm__("xgetbv" : "=a"(saved_registers), "=d"(d) : "c"(0));
  if (!has_all(saved_registers, 0x06) || !__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2))
    return 0;
  int count = 0;
#if defined(HAVE_avx512)
  if (has_all(saved_registers, 0xE0) && has_all(c, bit_AVX512VNNI) &&
      has_all(b, bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL))
    sets[count++] = &avx512_kernels;
#endif
#if defined(HAVE_avxvnni)
  if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && has_all(a, 1u << 4))
    sets[count++] = &avxvnni_kernels;
#endif
  sets[count++] = &avx2_kernels;
  return count;
}

#elif defined(HAVE_armv8)
#if defined(__APPLE__)
#include <sys/sysctl.h>
static bool has_feature(const char *name) {
  int present = 0;
  size_t size = sizeof present;
  return sysctlbyname(name, &present, &size, NULL, 0) == 0 && present;
}
#define HAS_DOT_PRODUCT has_feature("hw.optional.arm.FEAT_DotProd")
#define HAS_I8MM has_feature("hw.optional.arm.FEAT_I8MM")
#elif defined(_WIN32)
#include <windows.h>
// By number, since older headers lack the names. A Windows that doesn't know a number answers no.
#define HAS_DOT_PRODUCT IsProcessorFeaturePresent(43) // PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE
#define HAS_I8MM IsProcessorFeaturePresent(66)        // PF_ARM_V82_I8MM_INSTRUCTIONS_AVAILABLE
#else
#include <sys/auxv.h>
#define HAS_DOT_PRODUCT (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
#define HAS_I8MM (getauxval(AT_HWCAP2) & 1 << 13) // HWCAP2_I8MM, which older headers lack
#endif

static int find_vector_sets(const kernel_set **sets) {
  int count = 0;
#if defined(HAVE_i8mm)
  if (HAS_DOT_PRODUCT && HAS_I8MM)
    sets[count++] = &i8mm_kernels;
#endif
#if defined(HAVE_neon)
  if (HAS_DOT_PRODUCT)
    sets[count++] = &neon_kernels;
#endif
  sets[count++] = &armv8_kernels;
  return count;
}

#else
static int find_vector_sets(const kernel_set **sets) {
  (void)sets;
  return 0;
}
#endif

const kernel_set *es_kernel_set(int index) {
  const kernel_set *sets[MAX_SETS];
  int count = find_vector_sets(sets);
  sets[count++] = &reference_kernels;
  return index >= 0 && index < count ? sets[index] : NULL;
}

const char *es_kernel_set_name(const kernel_set *set) { return set->name; }

EXPORT int32_t es_read_memory(const kernel_set *set, const char *memory, size_t bytes) {
  return set->read_memory(memory, bytes);
}

EXPORT int32_t es_multiply_add(const kernel_set *set, int64_t count) { return set->multiply_add(count); }
