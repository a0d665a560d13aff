/* The members of a global struct are constants too, where LLVM sees a caller fill them. */
#include <stdio.h>
struct sweep { float from, slope; } settings;
float tones[256];
static void plan_sweep(void) {
  /* hint 32,1 */
  for (int i = 0; i < 256; i++) tones[i] = settings.from + settings.slope * i;
}
int main(void) {
  settings = (struct sweep){.from = 0.9f, .slope = 0.3f};
  plan_sweep();
  for (int i = 0; i < 256; i++) printf("%a\n", tones[i]);
}
