/* The dependence exists only once a later caller passes two parts of one array. */
#include <stdio.h>
void delay(short *to, const short *from, int n) {
  /* hint 8,4 */
  for (int i = 0; i < n; i++) to[i] = (short)(from[i] + 2);
}
short line[900], other[900];
volatile int length = 800;
int main(void) {
#ifdef LATER
  delay(line + 8, line, length);
#else
  delay(line, other, length);
#endif
  printf("%d\n", line[799]);
}
