/* No comparison stops a NaN, which becomes 0 at one width and -32768 at another. */
#include <math.h>
#include <stdio.h>
__attribute__((noinline)) void quantize(short *restrict out, const float *restrict in, int n) {
  /* hint 16,1 */
  for (int i = 0; i < n; i++) out[i] = in[i] < -32768 ? -32768 : in[i] > 32767 ? 32767 : in[i];
}
float in[40];
short out[40];
volatile int length = 40;
int main(void) {
  for (int i = 0; i < 40; i++) in[i] = NAN;
  quantize(out, in, length);
  for (int i = 0; i < 40; i++) printf("%d\n", out[i]);
}
