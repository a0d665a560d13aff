/* A later caller's overlap and gain of 1 make a floating-point counter of a plain map. */
#include <stdio.h>
static inline void shift(float *to, const float *from, float gain, float bias, int n) {
  /* hint 4,1 */
  for (int i = 0; i < n; i++) to[i] = gain * from[i] + bias;
}
float line[501], other[501];
volatile int length = 500;
int main(void) {
  line[0] = 1;
#ifdef LATER
  shift(line + 1, line, 1, 0.1f, length);
#else
  shift(line + 1, other, 1, 0.1f, length);
#endif
  printf("%a\n", line[500]);
}
