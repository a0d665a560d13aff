/* Compares and times the variants of one kernel, all in one process and on the same buffers.
 *
 * usage: harness ROUNDS SAMPLE_NS [SMOOTH WINDOW N N N N]...
 * prints: "error VARIANT RELATIVE_ERROR" for each variant, then "times SCENARIO NS..." for each round.
 */
#define _POSIX_C_SOURCE 200809L
#include "harness.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

enum { TRIPS = 4, SCENARIO_ARGUMENTS = 2 + TRIPS, SMOOTH_RUN = 256 };

#define EACH_TYPE(DO) \
  DO(uint8_t) DO(int8_t) DO(uint16_t) DO(int16_t) DO(uint32_t) DO(int32_t) \
  DO(uint64_t) DO(int64_t) DO(float) DO(double)

static void **inputs, **expected;
static int placement;

static uint64_t next_random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return state >> 11;
}

static size_t bytes(const struct nv_buffer *buffer) { return buffer->count * buffer->element_size; }

/* Smooth data comes in runs, so that branches on it are predictable, as they often are in real use. */
static void fill(int smooth) {
  for (int b = 0; b < nv_buffer_count; b++) {
    const struct nv_buffer *buffer = &nv_buffers[b];
    double span = buffer->high - buffer->low + (buffer->type < nv_float ? 0.999 : 0), value = 0;
    for (size_t i = 0; i < buffer->count; i++) {
      if (!smooth || i % SMOOTH_RUN == 0) value = buffer->low + span * (next_random() * 0x1p-53);
#define PUT(T) case nv_##T: ((T *)buffer->data)[i] = (T)value; break;
      switch (buffer->type) { EACH_TYPE(PUT) }
    }
    if (buffer->written) memcpy(inputs[b], buffer->data, bytes(buffer));
  }
}

static void restore(void) {
  for (int b = 0; b < nv_buffer_count; b++)
    if (nv_buffers[b].written) memcpy(nv_buffers[b].data, inputs[b], bytes(&nv_buffers[b]));
}

static double element(const void *data, enum nv_type type, size_t i) {
#define GET(T) case nv_##T: return (double)((const T *)data)[i];
  switch (type) { EACH_TYPE(GET) }
  return 0;
}

/* Zero only when every bit is the same. */
static double difference(void) {
  double worst = 0;
  for (int b = 0; b < nv_buffer_count; b++) {
    const struct nv_buffer *buffer = &nv_buffers[b];
    if (!buffer->written || !memcmp(buffer->data, expected[b], bytes(buffer))) continue;
    if (worst == 0) worst = 1e-30;
    for (size_t i = 0; i < buffer->count; i++) {
      double got = element(buffer->data, buffer->type, i), want = element(expected[b], buffer->type, i);
      double error = got == want ? 0 : __builtin_fabs(got - want) / (__builtin_fabs(want) + 1);
      if (!(error <= worst)) worst = error == error ? error : 1;
    }
  }
  return worst;
}

static void compare_outputs(void) {
  static const long sizes[] = {1, 7, 64, 203, 1031, 2047};
  double *errors = calloc(nv_variant_count, sizeof *errors);
  for (size_t s = 0; s < sizeof sizes / sizeof *sizes; s++) {
    fill(0);
    nv_call(0, 0, 0, sizes[s]);
    for (int b = 0; b < nv_buffer_count; b++)
      if (nv_buffers[b].written) memcpy(expected[b], nv_buffers[b].data, bytes(&nv_buffers[b]));
    for (int v = 0; v < nv_variant_count; v++) {
      restore();
      nv_call(v, s % NV_PLACEMENTS, 0, sizes[s]);
      double error = difference();
      if (error > errors[v]) errors[v] = error;
    }
  }
  for (int v = 0; v < nv_variant_count; v++) printf("error %d %g\n", v, errors[v]);
  free(errors);
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static void run(int variant, const long *trips, long window, long passes) {
  for (long at = 0; passes--;)
    for (int t = 0; t < TRIPS; t++) {
      nv_call(variant, placement, at, trips[t]);
      at = (at + (trips[t] + 15) / 16 * 16) & (window - 1);
    }
}

static double sample(int variant, const long *trips, long window, long passes) {
  restore();
  run(variant, trips, window, passes / 8 + 1); /* Brings the code and data into the caches. */
  double start = now();
  run(variant, trips, window, passes);
  return now() - start;
}

static void time_scenario(int number, char **arguments, int rounds, double sample_ns) {
  int smooth = atoi(arguments[0]), count = nv_variant_count;
  long window = atol(arguments[1]), trips[TRIPS], passes = 1;
  for (int t = 0; t < TRIPS; t++) trips[t] = atol(arguments[2 + t]);
  int *order = calloc(count, sizeof *order);
  double *times = calloc(count, sizeof *times);

  fill(smooth);
  /* Two samples in a row must be long enough, so that one interruption can't end the search. */
  while (sample(0, trips, window, passes) < sample_ns || sample(0, trips, window, passes) < sample_ns)
    passes += passes / 2 + 1;
  for (int round = 0; round < rounds; round++) {
    placement = round / 2 % NV_PLACEMENTS;
    fill(smooth);
    for (int v = 0; v < count; v++) {
      int other = next_random() % (v + 1);
      order[v] = order[other];
      order[other] = v;
    }
    sample(order[count - 1], trips, window, passes / 2); /* The first sample after a fill runs cold. */
    for (int v = 0; v < count; v++) times[order[v]] = sample(order[v], trips, window, passes);
    printf("times %d", number);
    for (int v = 0; v < count; v++) printf(" %.0f", times[v]);
    printf("\n");
  }
  free(order);
  free(times);
}

int main(int argc, char **argv) {
  inputs = calloc(nv_buffer_count, sizeof *inputs);
  expected = calloc(nv_buffer_count, sizeof *expected);
  for (int b = 0; b < nv_buffer_count; b++) {
    inputs[b] = malloc(bytes(&nv_buffers[b]));
    expected[b] = malloc(bytes(&nv_buffers[b]));
    if (!inputs[b] || !expected[b]) return 1;
  }
  compare_outputs();
#ifdef __SSE2__
  _mm_setcsr(_mm_getcsr() | 0x8040); /* Repeated updates in place may reach denormals, which are slow. */
#endif
  for (int first = 3; first + SCENARIO_ARGUMENTS <= argc; first += SCENARIO_ARGUMENTS)
    time_scenario((first - 3) / SCENARIO_ARGUMENTS, argv + first, atoi(argv[1]), atof(argv[2]));
  return 0;
}
