/* Every width gives one int for a number that doesn't fit. But a wide hint lets LLVM fold it to another. */
#include <stdio.h>
int phases[256];
__attribute__((noinline)) void fill(void) {
  /* hint 32,1 */
  for (int i = 0; i < 256; i++) phases[i] = (int)(i * 0x1p24f);
}
int main(void) {
  fill();
  for (int i = 0; i < 256; i++) printf("%d\n", phases[i]);
}
