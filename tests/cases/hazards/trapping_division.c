/* A vector divides in every lane, also in those whose divisor is zero. */
#define _GNU_SOURCE
#include <fenv.h>
#include <stdio.h>
double in[64 * 9], out[64 * 9];
volatile int length = 64;
int main(void) {
  int n = length;
  in[9 * (length - 1)] = 4;
  feenableexcept(FE_DIVBYZERO);
  /* hint 4,1 */
  for (int i = 0; i < n; i++)
    out[9 * i] = in[9 * i] != 0 ? 1 / in[9 * i] : 0;
  printf("%a\n", out[9 * 63]);
}
