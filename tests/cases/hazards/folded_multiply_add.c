/* LLVM rounds a*b+c once when it folds constants, and twice at run time without FMA. A wide hint lets it
   unroll the whole loop, and fold it. */
#include <stdio.h>
float ramp[256];
__attribute__((noinline)) void fill(void) {
  /* hint 32,1 */
  for (int i = 0; i < 256; i++) ramp[i] = (float)i * 0.1f + 0.3f;
}
int main(void) {
  fill();
  for (int i = 0; i < 256; i++) printf("%a\n", ramp[i]);
}
