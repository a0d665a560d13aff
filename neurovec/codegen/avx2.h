/* Whether the processor and the system let us use AVX2. It needs no library, and works before main. */
__attribute__((noinline)) static int neurovec_has_avx2(void) {
  static int known; /* 1 for no, 2 for yes. */
  unsigned a, b, c, d;
  int answer = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (__builtin_expect(answer, 2)) return answer - 1;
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
  __atomic_store_n(&known, answer, __ATOMIC_RELAXED);
  return answer - 1;
}
