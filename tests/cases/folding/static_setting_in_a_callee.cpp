/* As in static_setting_elsewhere.c, but the table is read in a call that may throw. */
#include <stdio.h>
static float taps[32] = {0.1f, 0.3f, 0.7f};
static float in[4096], out[4096];
struct Noisy { ~Noisy() { puts("done"); } };
inline float tap(int k) { return taps[k] + 1; }
__attribute__((noinline)) void filter(float *y, const float *x, int n, int m) {
  Noisy noisy;
  for (int j = 0; j < m; j++) {
    float s = 0;
    for (int k = 0; k < n; k++) s += x[k + j] / tap(k);
    y[j] = s;
  }
}
__attribute__((noinline)) float other(float x) { return taps[0] * taps[2] - taps[0] * 0.7f + x; }
int main(int argc, char **argv) {
  filter(out, in, 29 + argc, 47 + argc);
  printf("%a\n", other(argc - 1));
}
