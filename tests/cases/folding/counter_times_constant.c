/* LLVM unrolls the inner loop, and each `k * 0.1f + 0.3f` becomes a constant. */
#include <stdio.h>
float x[64][12], y[64];
__attribute__((noinline)) void weigh(int rows) {
  for (int i = 0; i < rows; i++) {
    float s = 0;
    for (int k = 0; k < 12; k++) s += x[i][k] * (k * 0.1f + 0.3f);
    y[i] = s;
  }
}
int main(int argc, char **argv) {
  for (int i = 0; i < 64; i++) x[i][i % 12] = argc;
  weigh(63 + argc);
  for (int i = 0; i < 64; i++) printf("%a\n", y[i]);
}
