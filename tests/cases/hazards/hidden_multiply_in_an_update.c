/* A `-=` is fused too, here with a product that a test of a type's size selects. */
#include <stdio.h>
float ticks[256];
__attribute__((noinline)) void mark(void) {
  /* hint 32,1 */
  for (int i = 0; i < 256; i++) {
    float position = 0.2f;
    position -= sizeof(int) < 4 ? 0 : i * 0.7f;
    ticks[i] = position;
  }
}
int main(void) {
  mark();
  for (int i = 0; i < 256; i++) printf("%a\n", ticks[i]);
}
