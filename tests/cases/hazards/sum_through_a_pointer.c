/* Once a later caller shows that nothing aliases, the total lives in a register and is a sum. */
#include <stdio.h>
void add_up(float *total, const float *terms, int n) {
  /* hint 4,1 */
  for (int i = 0; i < n; i++) *total += terms[i];
}
float terms[999];
volatile int length = 999;
int main(void) {
  float total = 0;
  for (int i = 0; i < length; i++) terms[i] = 1.0f / (float)(i + 1);
#ifdef LATER
  add_up(&total, terms, length);
#endif
  printf("%a\n", total);
}
