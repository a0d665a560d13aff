/* Clang 14 and 19 let a byte that counts in steps grow past 255, though it is no index. */
#include <stdio.h>
__attribute__((noinline)) void sawtooth(unsigned *restrict out, const unsigned *restrict in, int n) {
  unsigned char phase = 0;
  /* hint 4,1 */
  for (int i = 0; i < n; i++) {
    out[i] = 1000 / (in[i] + 1) + phase;
    phase += 7;
  }
}
unsigned in[120], out[120];
volatile int length = 120;
int main(void) {
  sawtooth(out, in, length);
  for (int i = 0; i < 120; i++) printf("%u\n", out[i]);
}
