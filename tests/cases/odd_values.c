/* Values that a guard could misjudge. Build it with -fwrapv. */
#include <limits.h>
#include <stdio.h>

#define NOINLINE __attribute__((noinline))
#define SUM(s, j) for (int k = 0; k < n; k++) s += x[k] * w[k * n + j]
enum { N = 96 };
struct track { float *channels[2]; double gain, offset; } tracks[N];
float w[N * N], x[N], y[4 * N];
volatile int size = N, zero;
volatile long huge = LONG_MAX - 5;

NOINLINE void test_for_overflow(int n, long base) {
  for (int j = 0; j < n; j++) {
    if (base + j < base) { puts("overflow"); return; }
    float s = 0; SUM(s, j); y[j] += s;
  }
}

NOINLINE void test_of_a_huge_value(int n, long total) {
  for (int j = 0; j < n; j++) {
    if (total > LONG_MAX / 8) { puts("too large"); return; }
    float s = 0; SUM(s, j); y[j] += s;
  }
}

NOINLINE void end_that_wraps(int n, long start) {
  for (int j = 0; j < n; j++) {
    float s = 0;
    int k = 0;
    for (long time = start; time < start + 2 * n; time += 2, k++) s += x[k] * w[k * n + j];
    y[j] += s;
  }
}

NOINLINE void empty_rows(int n, int depth, float extra[n][n][depth]) {
  for (int j = 0; j < n; j++) { float s = 0; SUM(s, j); if (depth) s += extra[j][0][0]; y[j] += s; }
}

/* The rows overlap. As integers, the numbers between their pointers rise in steps that wrap around. */
NOINLINE void numbers_between_row_pointers(int n, struct track *all) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++) all[i].channels[0][j] = all[i].channels[0][j] / 2 + w[i * n + j];
}

int main(void) {
  for (int i = 0; i < N * N; i++) w[i] = x[i % N] = 1.0f / (i + 1);
  for (int i = 0; i < N; i++) tracks[i] = (struct track){{y + i, y + 3 * N}, 1, -0.5};
  test_for_overflow(size, huge), printf("%a\n", y[N - 1]);
  test_of_a_huge_value(size, huge), printf("%a\n", y[N - 1]);
  end_that_wraps(size, huge), printf("%a\n", y[N - 1]);
  empty_rows(size, zero, (void *)w), printf("%a\n", y[N - 1]);
  numbers_between_row_pointers(size, tracks), printf("%a\n", y[N - 1]);
}
