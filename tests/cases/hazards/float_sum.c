/* A width above 1 lets LLVM add in another order. */
#include <stdio.h>
volatile int length = 999;
int main(void) {
  int n = length;
  float harmonic = 0;
  /* hint 4,1 */
  for (int i = 1; i < n; i++) harmonic += 1.0f / (float)i;
  printf("%a\n", harmonic);
}
