/* 300 doesn't fit a byte. It wraps to 44 at one width, and saturates to 255 at another. */
#include <stdio.h>
__attribute__((noinline)) void expose(unsigned char *restrict pixels, float gain, int n) {
  /* hint 16,1 */
  for (int i = 0; i < n; i++) pixels[i] *= gain;
}
unsigned char pixels[70];
volatile int length = 70;
volatile float gain = 1.5f;
int main(void) {
  for (int i = 0; i < 70; i++) pixels[i] = 200;
  expose(pixels, gain, length);
  for (int i = 0; i < 70; i++) printf("%d\n", pixels[i]);
}
