/* The multiply-add is two calls away, and only one instantiation has it. */
#include <stdio.h>
template <bool IsScaled> static float shifted(float x) { return (IsScaled ? x * 0.7f : x) + 0.2f; }
static float tick(int i) { return shifted<true>(i); }
float ticks[256];
__attribute__((noinline)) void mark() {
  /* hint 32,1 */
  for (int i = 0; i < 256; i++) ticks[i] = tick(i);
}
int main() {
  mark();
  for (int i = 0; i < 256; i++) printf("%a %a\n", ticks[i], shifted<false>(i));
}
