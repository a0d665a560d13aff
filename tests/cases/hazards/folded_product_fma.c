/* With FMA, a later caller's constant table lets LLVM fold the product, rounding it, in a loop that it unrolls. */
#include <stdio.h>
#define FOUR(x) (x), (x) + 0.37f, (x) + 0.71f, (x) + 1.13f
#define SIXTEEN(x) FOUR(x), FOUR((x) + 1.7f), FOUR((x) + 3.1f), FOUR((x) + 4.3f)
#define SIXTY_FOUR(x) SIXTEEN(x), SIXTEEN((x) + 5.9f), SIXTEEN((x) + 11.3f), SIXTEEN((x) + 17.9f)
#define TABLE {SIXTY_FOUR(0.1f), SIXTY_FOUR(0.2f), SIXTY_FOUR(0.3f), SIXTY_FOUR(0.4f)}
void add_scaled(float *restrict y, const float *restrict x, float gain, int n) {
  /* hint 32,1 */
  for (int i = 0; i < n; i++) y[i] += gain * x[i];
}
int main(void) {
  float y[256] = TABLE;
#ifdef LATER
  static const float window[256] = TABLE;
  add_scaled(y, window, 0.7f, 256);
#endif
  for (int i = 0; i < 256; i++) printf("%a\n", y[i]);
}
