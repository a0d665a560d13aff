/* A later caller's stride of 0 turns an update of each element into a sum. */
#include <stdio.h>
void mix(float *restrict bus, const float *restrict voice, int step, int n) {
  /* hint 4,1 */
  for (int i = 0; i < n; i++) bus[i * step] += voice[i];
}
float bus[999], voice[999];
volatile int length = 999;
int main(void) {
  for (int i = 0; i < length; i++) voice[i] = 1.0f / (float)(i + 1);
#ifdef LATER
  mix(bus, voice, 0, length);
#else
  mix(bus, voice, 1, length);
#endif
  printf("%a\n", bus[0]);
}
