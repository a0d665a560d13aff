/* The nest reads `settings` through a pointer. Once a call has that pointer, LLVM forgets the rest of it. */
#include <stdio.h>
int x[64][64], sums[64];
int main(int argc, char **argv) {
  struct { int rows; float level, slope; } settings = {63 + argc, 0.1f, 0.7f}, *own = &settings;
  for (int j = 0; j < 63 + argc; j++) {
    int s = 0;
    for (int i = 0; i < own->rows; i++) s += x[i][j];
    sums[j] = s;
  }
  printf("%a %d\n", settings.level * settings.slope - 0.07f, sums[argc]);
}
