/* Whether the processor and the system let us use AVX2. It needs no library, and works before main. */
__attribute__((nodebug)) static int neurovec_has_avx2_known; /* 1 for no, 2 for yes. */
#if __clang_major__ >= 19
__attribute__((preserve_most))
#endif
__attribute__((noinline, cold, nodebug)) static int neurovec_has_avx2_asked(void) {
  unsigned a, b, c, d;
  int answer = __atomic_load_n(&neurovec_has_avx2_known, __ATOMIC_RELAXED);
  if (answer) return answer - 1;
  answer = 1;
  __asm__ __volatile__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(0), "c"(0));
  if (a >= 7) {
    __asm__ __volatile__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
    if ((c & 0x18980201) == 0x18980201) { /* AVX, OSXSAVE, POPCNT, and SSE3 to SSE4.2. */
      __asm__ __volatile__("xgetbv" : "=a"(a), "=d"(d) : "c"(0));
      if ((a & 6) == 6) {
        __asm__ __volatile__("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
        answer += b >> 5 & 1;
      }
    }
  }
  __atomic_store_n(&neurovec_has_avx2_known, answer, __ATOMIC_RELAXED);
  return answer - 1;
}
__attribute__((always_inline, nodebug)) static int neurovec_has_avx2(void) {
  return __atomic_load_n(&neurovec_has_avx2_known, __ATOMIC_RELAXED) == 2 || neurovec_has_avx2_asked();
}
