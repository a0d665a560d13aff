/* LLVM hands `tail` its constants only while no call has the address of `settings`. */
#include <stdio.h>
int x[64][64], sums[64];
static __attribute__((noinline)) float tail(float level, float slope) { return level * slope - 0.07f; }
int main(int argc, char **argv) {
  struct { int rows; float level, slope; } settings = {63 + argc, 0.1f, 0.7f};
  for (int j = 0; j < 63 + argc; j++) {
    int s = 0;
    for (int i = 0; i < settings.rows; i++) s += x[i][j];
    sums[j] = s;
  }
  printf("%a %d\n", tail(settings.level, settings.slope), sums[argc]);
}
