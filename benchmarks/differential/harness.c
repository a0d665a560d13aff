/* Compiled apart, so that the optimizer learns nothing of the data. */
#include "harness.h"

#include <stdio.h>
#include <string.h>

void fill(void *array, int width, int is_real, unsigned seed) {
  unsigned long long state = seed;
  for (int i = 0; i < SIZE; i++) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    /* Near 1 in size, so that long products stay finite, and with zeros of both signs near the end. */
    double size = i > BASE + 200 && (state >> 40) % 16 == 0 ? 0 : 0.6 + (state >> 11) * 0x1p-53;
    double real = state >> 33 & 3 ? size : -size;
    unsigned long long bits = state ^ state >> 32;
    if (!is_real) memcpy((char *)array + i * width, &bits, width);
    else if (width == sizeof(float)) ((float *)array)[i] = real;
    else ((double *)array)[i] = real;
  }
}

void show(int loop, const void *array, int width, int is_real) {
  unsigned long long hash = 0;
  for (int i = 0; i < SIZE; i++) {
    unsigned long long bits = 0;
    memcpy(&bits, (const char *)array + i * width, width);
    double real = !is_real ? 0 : width == sizeof(float) ? ((const float *)array)[i] : ((const double *)array)[i];
    /* A NaN's payload is outside the guarantee. */
    hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15ull + (real == real ? bits : 1);
  }
  printf("%d %llx\n", loop, hash);
  fflush(stdout);
}

int hidden(int value) { return value; }
