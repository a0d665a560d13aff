/* With plain ints too, one mask hides another from clang 22, and the stores run past the ring's 4 slots. */
#include <stdio.h>
__attribute__((noinline)) void record(int *restrict ring, const int *restrict wave, int n) {
  /* hint 8,1 */
  for (int i = 0; i < n; i++) ring[i & 3] = 900 / (wave[i & 255] + 1);
}
int memory[200], wave[256];
volatile int length = 200;
int main(void) {
  record(memory, wave, length);
  for (int i = 0; i < 200; i++) printf("%d\n", memory[i]);
}
