/* Each program takes a seed, fills its inputs from it, and prints a checksum of every bit of its result. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t state;

static void seed(int argc, char **argv) { state = argc > 1 ? strtoull(argv[1], NULL, 10) : 1; }

static uint32_t draw(void) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 33;
}

/* Filling and summing see an array as flat. Joined to a kernel's nest, they make Polly give up on it. */
#define FILL(array, type, value) \
  for (size_t at = 0; at < sizeof(array) / (sizeof(type)); at++) ((type *)(array))[at] = (value); \
  fflush(stdout)
#define UNIT (draw() / 2147483648.0)

__attribute__((noinline)) static int report(const void *data, size_t size) {
  uint64_t hash = 0;
  for (size_t at = 0; at < size; at++) hash = hash * 31 + ((const unsigned char *)data)[at];
  printf("%016llx\n", (unsigned long long)hash);
  return 0;
}
