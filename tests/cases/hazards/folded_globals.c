/* A global that is only ever given one value is a constant to LLVM, so the multiply-add can be folded. */
#include <stdio.h>
static float lowest, spacing;
float bins[256];
static void place_bins(void) {
  /* hint 32,1 */
  for (int bin = 0; bin < 256; bin++) bins[bin] = spacing * bin + lowest;
}
int main(void) {
  lowest = 27.3f;
  spacing = 1.1f;
  place_bins();
  for (int i = 0; i < 256; i++) printf("%a\n", bins[i]);
}
