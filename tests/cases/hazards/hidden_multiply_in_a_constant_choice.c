/* Clang emits only the live arm of a constant condition, and then fuses that product with the addition. */
#include <stdio.h>
enum { IS_SCALED = 1 };
float ticks[256];
__attribute__((noinline)) void mark(void) {
  /* hint 32,1 */
  for (int i = 0; i < 256; i++) ticks[i] = (IS_SCALED ? i * 0.7f : i) + 0.2f;
}
int main(void) {
  mark();
  for (int i = 0; i < 256; i++) printf("%a\n", ticks[i]);
}
