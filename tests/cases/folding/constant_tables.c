/* Once the function is inlined, the whole product is of constants, and LLVM computes it. */
#include <stdio.h>
#define ROW(k) k + 0.1f, k + 0.7f, k + 1.3f, k + 2.9f
static const float weights[16] = {ROW(0.3f), ROW(1.1f), ROW(2.3f), ROW(3.7f)}, inputs[4] = {ROW(0.9f)};
void layer(float *y, const float *w, const float *x, int rows, int columns) {
  for (int i = 0; i < rows; i++) {
    float s = 0.3f;
    for (int k = 0; k < columns; k++) s += w[i * columns + k] * x[k];
    y[i] = s;
  }
}
int main(void) {
  float y[4];
  layer(y, weights, inputs, 4, 4);
  printf("%a %a %a %a\n", y[0], y[1], y[2], y[3]);
}
