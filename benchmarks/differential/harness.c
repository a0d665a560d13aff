/* Compiled apart, so that the optimizer learns nothing of the data. */
#include "harness.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

static unsigned long long hash;
static sigjmp_buf before_call;

static void mix(unsigned long long bits) { hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15ull + bits; }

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

void keep_array(const void *array, int width, int is_real) {
  for (int i = 0; i < SIZE; i++) {
    unsigned long long bits = 0;
    memcpy(&bits, (const char *)array + i * width, width);
    double real = !is_real ? 0 : width == sizeof(float) ? ((const float *)array)[i] : ((const double *)array)[i];
    /* A NaN's payload is outside the guarantee. */
    mix(real == real ? bits : 1);
  }
}

void keep(const void *bytes, long count) {
  for (long at = 0; at < count; at++) mix(((const unsigned char *)bytes)[at]);
}

int hidden(int value) { return value; }

long fitting(int n, int limit, int step) { return (n < limit ? n : limit) / step * step; }

static void give_up(int signal) { siglongjmp(before_call, 1); }

void attempt(int loop, void (*call)(void)) {
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
  for (int at = 0; at < 4; at++) signal(fatal[at], give_up);
  hash = 0;
  if (sigsetjmp(before_call, 1)) {
    printf("%d crashed\n", loop);
  } else {
    call();
    printf("%d %llx\n", loop, hash);
  }
}

static const int trips[] = {1, 7, 33, 64, 100, 128, 200, 255, 256};
static const int gaps[] = {-128, -64, -33, -16, -8, -4, -3, -2, -1, 0, 1, 5, 32};
enum { TRIPS = sizeof trips / sizeof *trips, GAPS = sizeof gaps / sizeof *gaps };

#define DEFINE_EXERCISE(name, T) \
  EXERCISE(name, T) { \
    static T start[SIZE], y[SIZE], x[SIZE], z[SIZE]; \
    FILL(start, 4), FILL(x, 5), FILL(z, 6); \
    for (int at = 0; at < TRIPS + (may_overlap ? GAPS : 0); at++) { \
      memcpy(y, start, sizeof y); \
      const T *from = at < TRIPS ? x : y + gaps[at - TRIPS]; \
      function(y + BASE, from + BASE, z + BASE, z[at], at < TRIPS ? trips[at] : 255, d); \
      keep_array(y, sizeof(T), (T)0.5 != 0); \
    } \
  }
FOR_EACH_TYPE(DEFINE_EXERCISE);
