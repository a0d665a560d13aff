/* Nests whose matrices outgrow the cache. Each runs with and without its tiles, and prints a hash of its result. */
#include <stdio.h>

#define NEST(name) __attribute__((noinline)) void name(int n, int m, int p, float *c, const float *a, const float *b)
enum { ROOM = 1500 * 1500 };
static float out[19 * 1500], as[ROOM], bs[ROOM];

NEST(product) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      float s = c[i * m + j];
      for (int k = 0; k < p; k++) s += a[i * p + k] * b[k * m + j];
      c[i * m + j] = s / 3;
    }
}

NEST(covariance) {
  for (int i = 0; i < n; i++)
    for (int j = i; j < m; j++) {
      float s = 0;
      for (int k = 0; k < p; k++) s += a[k * m + i] * a[k * m + j];
      c[i * m + j] = s / p;
    }
}

NEST(distances) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      float s = 0;
      for (int k = 0; k < p; k++) s += (a[i * p + k] - b[j * p + k]) * (a[i * p + k] - b[j * p + k]);
      c[i * m + j] = s;
    }
}

int main(void) {
  static const int sizes[][3] = {{19, 70, 90}, {19, 587, 461}, {13, 1499, 1450}};
  void (*const nests[])(int, int, int, float *, const float *, const float *) = {product, covariance, distances};
  for (int at = 0; at < ROOM; at++) as[at] = at % 997 / 7.f, bs[at] = at % 991 / 9.f;
  for (int at = 0; at < 9; at++) {
    unsigned long hash = 0;
    nests[at / 3](sizes[at % 3][0], sizes[at % 3][1], sizes[at % 3][2], out, as, bs);
    for (size_t byte = 0; byte < sizeof out; byte++) hash = hash * 31 + ((const unsigned char *)out)[byte];
    printf("%d %lx\n", at, hash);
  }
}
