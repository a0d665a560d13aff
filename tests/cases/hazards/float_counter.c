/* Each lane of a floating-point counter starts from its own multiple of the step. */
#include <stdio.h>
float times[500];
volatile int length = 500;
int main(void) {
  int n = length;
  float now = 0;
  /* hint 4,1 */
  for (int i = 0; i < n; i++) {
    times[i] = now;
    now += 0.1f;
  }
  printf("%a\n", times[499]);
}
