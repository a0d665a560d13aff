/* A later caller's local array of constants is folded too, though the loop updates it in place. */
#include <stdio.h>
#include <string.h>
void add_scaled(float *restrict y, const float *restrict x, float gain, int n) {
  /* hint 32,1 */
  for (int i = 0; i < n; i++) y[i] += gain * x[i];
}
#define EIGHT(k) k, k + 1, k + 2, k + 3, k + 4, k + 5, k + 6, k + 7
#define RAMP(k) EIGHT(k), EIGHT(k + 8), EIGHT(k + 16), EIGHT(k + 24)
static const float table[128] = {RAMP(1), RAMP(33), RAMP(65), RAMP(97)};
float out[128];
int main(void) {
#ifdef LATER
  float y[128] = {RAMP(0.3f), RAMP(0.3f), RAMP(0.3f), RAMP(0.3f)};
  add_scaled(y, table, 0.1f, 128);
  memcpy(out, y, sizeof y);
#endif
  for (int i = 0; i < 128; i++) printf("%a\n", out[i]);
}
