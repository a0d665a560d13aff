/* Clang 22 checks that the narrow counter doesn't wrap, and forgets to check `row % 4`. */
#include <stddef.h>
#include <stdio.h>
__attribute__((noinline)) void dither(int *restrict levels, const int *restrict pattern, size_t rows) {
  /* hint 8,1 */
  for (unsigned row = 0; row < rows; row++) levels[row] = pattern[row % 4] / (levels[row] + 1);
}
int levels[96], pattern[96] = {0, 2, 3, 1};
volatile size_t rows = 96;
int main(void) {
  dither(levels, pattern, rows);
  for (int i = 0; i < 96; i++) printf("%d\n", levels[i]);
}
