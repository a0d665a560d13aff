/* Nests that walk a matrix down its columns once, at a size without tiles and at one with them. */
#include <stdio.h>
#include <string.h>

#define NEST(name) __attribute__((noinline)) void name(int n, int m, float *y, int *at, float *b, const float *a)
#define A(i, j) a[(i) * m + (j)]
#define B(i, j) b[(i) * m + (j)]
enum { N = 1500, M = 1501 };
static float as[N * M], bs[N * M], ys[2 * M];
static int places[M];

NEST(two_sums) {
  for (int j = 0; j < m; j++) {
    float s = 0, q = 0;
    for (int i = 0; i < n; i++) s += A(i, j), q += A(i, j) * A(i, j);
    y[2 * j + 1] = q - s;
    y[2 * j] = s;
  }
}

NEST(filter_upwards) {
  for (int j = m - 1; j >= 0; j--) {
    float state = y[j];
    for (int i = n - 1; i >= 1; i--) B(i, j) = state = state * 0.5f + A(i, j);
    B(0, j) = state * 2;
  }
}

NEST(greatest) {
  for (int j = 0; j < m; j++) {
    float best = A(0, j);
    int row = 0;
    for (int i = 1; i < n; i++)
      if (A(i, j) > best) best = A(i, j), row = i;
    y[j] = best;
    at[j] = row;
  }
}

NEST(less_the_first_row) {
  for (int j = 0; j < m; j++) {
    float first = B(0, j);
    for (int i = 0; i < n; i++) B(i, j) -= first;
    y[j] = first;
  }
}

int main(void) {
  static void (*volatile nests[])(int, int, float *, int *, float *, const float *) = {
      two_sums, filter_upwards, greatest, less_the_first_row};
  for (unsigned at = 0, seed = 1; at < N * M; at++) as[at] = ((seed = seed * 1664525 + 1013904223) >> 8) / 9e6f;
  for (int at = 0; at < 8; at++) {
    unsigned long hash = 0;
    unsigned word[3];
    nests[at / 2](at % 2 ? N : 37, at % 2 ? M : 70, ys, places, bs, as);
    for (int k = 0; k < N * M; k++) {
      memcpy(word, &bs[k], 4), memcpy(word + 1, &ys[k % (2 * M)], 4), word[2] = places[k % M];
      hash = hash * 31 + word[0] + 3uL * word[1] + word[2];
    }
    printf("%d %lx\n", at, hash);
  }
}
