/* Before 22, clang keeps the width within a dependence distance, but not width times count. */
#include <stdio.h>
unsigned ring[700];
volatile int length = 600;
int main(void) {
  int n = length;
  /* hint 8,2 */
  for (int i = 8; i < n; i++) ring[i] = ring[i - 8] * 3 + 1;
  printf("%u\n", ring[599]);
}
