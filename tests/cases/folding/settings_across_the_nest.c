/* LLVM knows that the nest leaves `level` alone, but not that a call does. */
#include <stdio.h>
float level, slope;
int x[64][64], sums[64];
int main(int argc, char **argv) {
  level = 0.1f, slope = 0.7f;
  for (int j = 0; j < 63 + argc; j++) {
    int s = 0;
    for (int i = 0; i < 63 + argc; i++) s += x[i][j];
    sums[j] = s;
  }
  printf("%a %d\n", level * slope - 0.07f, sums[argc]);
}
