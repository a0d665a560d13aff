/* The nest has no product. A rewrite stops its function being inlined, and `gain` is then not folded. */
#include <stdio.h>
#include <stdlib.h>
float column_sums(float *sums, const float *x, int rows, int columns, float level, float slope, float base) {
  for (int j = 0; j < columns; j++) {
    float s = 0;
    for (int i = 0; i < rows; i++) s += x[i * columns + j];
    sums[j] = s;
  }
  float gain = level * slope + base;
  return gain;
}
int main(int argc, char **argv) {
  int n = 63 + argc;
  float *x = calloc(n * n, sizeof *x), *sums = calloc(n, sizeof *sums);
  float gain = column_sums(sums, x, n, n, 0.1f, 0.7f, -0.07f);
  printf("%a %a\n", gain, sums[n - 1]);
}
