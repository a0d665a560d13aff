/* neurovec begin: when this file's loop hints apply. `neurovec strip` removes them. */
#if defined(__clang__) && defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__)
#if __clang_major__ >= 14 && !defined(NEUROVEC_OFF) && \
    !__has_feature(address_sanitizer) && !__has_feature(hwaddress_sanitizer) && \
    !__has_feature(memory_sanitizer) && !__has_feature(thread_sanitizer) && \
    !__has_feature(undefined_behavior_sanitizer) && !__has_feature(coverage_sanitizer)
#if defined(__x86_64__) && defined(__AVX2__) && !defined(__AVX512F__)
#define NEUROVEC_AVX2
#endif
#if defined(__x86_64__) && defined(__AVX2__) && !defined(__AVX512F__) && !defined(__FAST_MATH__)
#define NEUROVEC_AVX2_STRICT_FP
#endif
#if defined(__x86_64__) && defined(__SSE2__) && !defined(__SSE4_1__)
#define NEUROVEC_SSE2
#endif
#if defined(__x86_64__) && defined(__SSE2__) && !defined(__SSE4_1__) && !defined(__FAST_MATH__)
#define NEUROVEC_SSE2_STRICT_FP
#endif
#if defined(NEUROVEC_AVX2) || defined(NEUROVEC_AVX2_STRICT_FP) || defined(NEUROVEC_SSE2) || defined(NEUROVEC_SSE2_STRICT_FP)
#pragma clang diagnostic ignored "-Wpass-failed"
#endif
#endif
#endif
/* neurovec end */
/* Loops for a plan, a model and a config to act on. */
unsigned grid[256][256], sums[64][64];

void scale(int *y, int n) {
#ifdef NEUROVEC_AVX2
#pragma clang loop vectorize_width(16) interleave_count(2) /* neurovec */
#endif
#ifdef NEUROVEC_SSE2
#pragma clang loop vectorize_width(16) interleave_count(2) /* neurovec */
#endif
  for (int i = 0; i < n; i++)
    y[i] *= 3;
}

float total(const float *x, int n) {
  float s = 0;
#ifdef NEUROVEC_AVX2_STRICT_FP
#pragma clang loop vectorize_width(16) interleave_count(2) /* neurovec, with floating-point reordering */
#endif
#ifdef NEUROVEC_SSE2_STRICT_FP
#pragma clang loop vectorize_width(16) interleave_count(2) /* neurovec, with floating-point reordering */
#endif
  for (int i = 0; i < n; i++) s += x[i];
  return s;
}

void narrow(char *restrict y, const int *restrict x, int n) {
  if (n > 2)
#ifdef NEUROVEC_AVX2
#pragma clang loop vectorize_width(16) interleave_count(2) /* neurovec */
#endif
#ifdef NEUROVEC_SSE2
#pragma clang loop vectorize_width(16) interleave_count(2) /* neurovec */
#endif /* neurovec split this line */
             for (int i = 0; i < n; i++) y[i] = x[i] >> 2;
}

void sweep(void) {
  for (int a = 0; a < 64; a++)
    for (int b = 0; b < 64; b++)
      for (int y = 0; y < 256; y++) sums[a][b] += grid[y][a] ^ grid[y][b];
}
