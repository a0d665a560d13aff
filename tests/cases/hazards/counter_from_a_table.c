/* A later caller's table of zeros brings no data, so its overlap makes a floating-point counter. */
#include <stdio.h>
static inline void mix(float *to, const float *from, const float *trim, float bias, int n) {
  /* hint 4,1 */
  for (int i = 0; i < n; i++) to[i + 1] = from[i] + (trim[i] + bias);
}
const float no_trim[500] = {0};
float line[501], other[501];
volatile int length = 500;
int main(void) {
  line[0] = 1;
#ifdef LATER
  mix(line, line, no_trim, 0.1f, length);
#else
  mix(line, other, no_trim, 0.1f, length);
#endif
  printf("%a\n", line[500]);
}
