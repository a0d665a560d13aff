/* Each nest has an operand that has no value unless a condition holds. None holds, so nothing is loaded. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define NOINLINE __attribute__((noinline))
#define SUM(s, j) for (int k = 0; k < N; k++) s += x[k] * w[k * N + j]
enum { N = 96 };
struct extra { int id; float bias[N]; };
float w[N * N], x[2 * N], y[N];
volatile int is_wanted;

NOINLINE struct extra *load(void) {
  puts("loading");
  return calloc(1, sizeof(struct extra));
}

NOINLINE void member_of_null(void) {
  struct extra *extra = NULL;
  if (is_wanted) extra = load();
  for (int j = 0; j < N; j++) { float s = 0; SUM(s, j); y[j] += extra ? s + extra->bias[j] : s; }
}

NOINLINE void unset_member(void) {
  struct { int has_bias; float *bias; } options;
  if ((options.has_bias = is_wanted)) options.bias = load()->bias;
  for (int j = 0; j < N; j++) { float s = 0; SUM(s, j); if (options.has_bias) s += options.bias[j]; y[j] += s; }
}

NOINLINE void copy_of_an_unset_member(void) {
  struct { int has_gain; float gain; } options;
  if ((options.has_gain = is_wanted)) options.gain = load()->bias[0];
  int has_gain = options.has_gain;
  float gain = options.gain;
  for (int j = 0; j < N; j++) { float s = 0; SUM(s, j); if (has_gain) s *= gain; y[j] += s; }
}

NOINLINE void unset_in_an_empty_loop(void) {
  struct { int count; float *taps; } options;
  if ((options.count = is_wanted)) options.taps = load()->bias;
  for (int j = 0; j < N; j++) {
    float s = 0;
    SUM(s, j);
    for (int k = 0; k < options.count; k++) s += options.taps[k];
    y[j] += s;
  }
}

NOINLINE void conversion_that_does_not_fit(void) {
  double delay = INFINITY;
  if (is_wanted) delay = load()->id;
  for (int j = 0; j < N; j++) { float s = 0; SUM(s, j); if (delay < N) s += x[j + (int)delay]; y[j] += s; }
}

NOINLINE void fewer_than_no_trips(void) {
  int count = 0, m = N;
  float *taps;
  if (is_wanted) count = is_wanted, taps = load()->bias;
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 1; k < count; k++) s += taps[k] * w[k * m + j]; y[j] += s; }
}

NOINLINE void copied_and_not_used(void) {
  int has_gain = is_wanted;
  float gain;
  if (has_gain) gain = load()->bias[0];
  for (int j = 0; j < N; j++) { float s = 0, own = gain; SUM(s, j); y[j] += has_gain ? s * own : s; }
}

struct levels { float gains[2]; int id; } *volatile no_levels;

NOINLINE void address_in_null(struct levels *levels) {
  for (int j = 0; j < N; j++) {
    const float *gains = levels->gains;
    y[j] = x[j] > 0 && levels ? x[j] * gains[0] : x[j] + y[j];
  }
}

int main(void) {
  for (int i = 0; i < N * N; i++) w[i] = x[i % N] = 1.0f / (i + 1);
  member_of_null();
  unset_member();
  copy_of_an_unset_member();
  unset_in_an_empty_loop();
  conversion_that_does_not_fit();
  fewer_than_no_trips();
  copied_and_not_used();
  address_in_null(no_levels);
  printf("%a\n", y[N - 1]);
}
