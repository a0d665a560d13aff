/* For -0, clang 14's vector code gives one zero and its scalar code the other. */
#include <math.h>
#include <stdio.h>
float in[90], out[90];
volatile int length = 90;
__attribute__((noinline)) void rectify(int n) {
  /* hint 32,1 */
  for (int i = 0; i < n; i++) out[i] = fmaxf(in[i], 0.0f);
}
int main(void) {
  for (int i = 0; i < length; i++) in[i] = -0.0f;
  rectify(length);
  for (int i = 0; i < 90; i++) printf("%a\n", out[i]);
}
