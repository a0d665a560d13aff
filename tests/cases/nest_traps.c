/* Nests that a rewrite could get wrong in ways that random ones don't show. Each prints a hash of its result. */
#define _GNU_SOURCE
#include <float.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#define NOINLINE __attribute__((noinline))
#define ARGUMENTS int n, int m, float *y, const float *x, const float *w
enum { N = 37, M = 67 };
static float out[N * M], other[N * M], xs[N * M], ws[N * M];
int rows = N, columns = M, zero;

static void show(const char *name, const void *bytes, size_t size) {
  unsigned long hash = 0;
  for (size_t at = 0; at < size; at++) hash = hash * 31 + ((const unsigned char *)bytes)[at];
  printf("%s %lx\n", name, hash);
  fflush(stdout);
}

__attribute__((__target__ ("fma"))) NOINLINE void own_target(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += x[k] * w[k * m + j]; y[j] = s; }
}

__attribute__((target("fma"))) NOINLINE void declared_target(ARGUMENTS);
void declared_target(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += x[k] * w[k * m + j]; y[j] = s; }
}

#pragma clang attribute push(__attribute__((target("fma"))), apply_to = function)
NOINLINE void pushed_target(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += x[k] * w[k * m + j]; y[j] = s; }
}
#pragma clang attribute pop

__attribute__((target_clones("fma", "default"))) void clones(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += x[k] * w[k * m + j]; y[j] = s; }
}

static inline __attribute__((always_inline)) void generic(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += x[k] * w[k * m + j]; y[j] = s; }
}
__attribute__((target("fma"))) NOINLINE void callers_target(ARGUMENTS) { generic(n, m, y, x, w); }

__attribute__((optnone)) NOINLINE void unoptimized(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += x[k] * w[k * m + j]; y[j] = s; }
}

NOINLINE void stored_constant(ARGUMENTS, float *z) {
  for (int j = 0; j < m; j++)
    for (int k = 0; k < n; k++) {
      float start = 1.1f;
      z[k * m + j] = start;
      y[k * m + j] = x[k];
      y[k * m + j] = z[k * m + j] * 0.3f + w[k * m + j];
    }
}

NOINLINE void null_unless_asked(ARGUMENTS, const float *signs, int is_signed) {
  for (int j = 0; j < m; j++) {
    float s = 0;
    for (int k = 0; k < n; k++) s += is_signed ? (signs[k * m + j] > 0 ? x[k] : -x[k]) : x[k]; y[j] = s;
  }
}

NOINLINE void null_in_a_test(ARGUMENTS, const float *signs, int is_signed) {
  for (int j = 0; j < m; j++) {
    float s = 0;
    for (int k = 0; k < n; k++)
      if (is_signed && (signs[k * m + j] > 0 && w[k * m + j] > 0)) s += x[k];
    y[j] = s;
  }
}

NOINLINE void takes_turns(ARGUMENTS, int *turn) {
  for (int j = 0; j < m; j++) {
    int own = 0;
    if (x[0] < 9) { own = turn[0]; turn[0] = !own; }
    if (own)
      for (int k = 0; k < n; k++) y[k * m + j] = w[k * m + j];
  }
}

NOINLINE void stores_if_positive(ARGUMENTS) {
  for (int j = 0; j < m; j++)
    for (int k = 0; k < n; k++)
      if (w[k * m + j] > 9) y[j] += x[k];
}

NOINLINE void divides_unless_zero(int n, int m, int *y, const int *x, int d) {
  for (int j = 0; j < m; j++) {
    int s = 0;
    for (int k = 0; k < n; k++) s += x[k * m + j] ? 1000 / x[k * m + j] + 1000 / d : 1; y[j] = s;
  }
}

static NOINLINE void converts_unless_too_large(int n, int m, int *y, const int *x, float limit) {
  for (int j = 0; j < m; j++) {
    int s = 0;
    for (int k = 0; k < n; k++) s += x[k * m + j] > 5 ? (int)limit : x[k * m + j] + 1;
    y[j] = s;
  }
}

struct view { float *y; };
NOINLINE void pointer_just_stored(ARGUMENTS, struct view *view, struct view *same, float *stale) {
  view->y = stale;
  same->y = y;
  for (int j = 0; j < M; j++)
    for (int k = 0; k < N; k++) view->y[j] += x[k] * w[k * M + j];
}

NOINLINE void huge_stride(ARGUMENTS, long stride) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += x[k] * w[k * stride + j]; y[j] = s; }
}

NOINLINE void wrapping_stride(ARGUMENTS, size_t stride) {
  for (int j = 0; j < m; j++)
    for (int k = 0; k < n; k++) y[(k + k) * stride + j] = y[(k + k) * stride + j + 1] + x[k];
}

struct layout { int parts; };
NOINLINE void divisor_set_inside(ARGUMENTS, struct layout *layout, int *parts) {
  for (int j = 0; j < m; j++) {
    *parts = 2;
    for (int k = 0; k < n; k++) y[j] += x[k + n / layout->parts];
  }
}

static _Thread_local float own_row[M];
NOINLINE void per_thread(ARGUMENTS) {
  for (int j = 0; j < m; j++)
    for (int k = 0; k < n; k++) own_row[j] += x[k] * w[k * m + j];
}

enum shade { DARK = -1, LIGHT = 1 };
struct __attribute__((packed)) record { char tag; int m; float y[M]; _Bool seen[M]; enum shade shade[M]; long double wide[M]; };
NOINLINE void packed(int n, struct record *record, const float *w) {
  for (int j = 0; j < record->m; j++)
    for (int k = 0; k < n; k++) {
      record->y[j] += w[k * M + j] * record->shade[j];
      record->seen[j] = record->seen[j] || w[k * M + j] > 0.95f;
      record->shade[j] = w[k * M + j] > 0 ? LIGHT : DARK;
    }
  for (int j = 0; j < record->m; j++)
    for (int k = 0; k < n; k++) record->wide[j] += w[k * M + j] * 0.1L;
}

NOINLINE void wide_integers(int n, int m, __int128 *y, const long *x) {
  for (int j = 0; j < m; j++) { __int128 s = 0; for (int k = 0; k < n; k++) s += (__int128)x[k] * x[j]; y[j] = s; }
}

NOINLINE void variadic(int n, int m, float *y, ...) {
  va_list list;
  va_start(list, y);
  for (int j = 0; j < m; j++) {
    const float *row = va_arg(list, const float *);
    for (int k = 0; k < n; k++) y[j] += row[k];
  }
  va_end(list);
}

#define IS_FLOAT(value) __builtin_types_compatible_p(__typeof__(value), float)
NOINLINE void tests_a_type(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += IS_FLOAT(s) ? w[k * m + j] : x[k]; y[j] = s; }
}

NOINLINE void beyond_a_double(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += w[k * m + j] - w[j] < LDBL_MIN; y[j] = s; }
}

#define HAS_BIAS 0
extern float never_defined[];
NOINLINE void configured_out(ARGUMENTS) {
  for (int j = 0; j < m; j++) {
    for (int k = 0; k < n; k++) y[j] += x[k] * w[k * m + j];
    if (HAS_BIAS) y[j] += never_defined[j];
  }
}

/* `level` is the same in all lanes, but its branch runs once for each. */
__attribute__((noinline)) void shared_under_a_branch(int n, int m, float *y, const float *x, const float *w) {
  for (int j = 0; j < m; j++) {
    float level = 0;
    for (int k = 0; k < n; k++)
      if (x[k] > 0) {
        level += x[k];
        if (w[k * m + j] > 0) y[j] = level;
      }
  }
}

static int pitch;
static float at_pitch(const float *w, int k, int j) { return w[k * pitch + j]; }
NOINLINE void hidden_by_a_constant(ARGUMENTS) {
  enum { pitch = M - 1 };
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += at_pitch(w, k, j); y[j] = s; }
}

NOINLINE void without_an_address(ARGUMENTS) {
  register struct { int rows, columns; } size = {n, m};
  for (int j = 0; j < size.columns; j++) { float s = 0; for (int k = 0; k < size.rows; k++) s += w[k * m + j]; y[j] = s; }
}

static float divided(float value);
NOINLINE void declared_later(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += divided(w[k * m + j]); y[j] = s; }
}
float divisor = 3;
static float divided(float value) { return value / divisor; }

static int old_truth(flag) _Bool flag; { return flag; }
NOINLINE void without_a_prototype(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += w[k * m + j] * old_truth(j); y[j] = s; }
}

/* The copy knows the mode, where clang's front end doesn't, and the reverse. */
static inline float step(float s, float a, float b, int is_weighted) { return s + (is_weighted ? a * b : a); }
NOINLINE void mode_in_an_argument(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s = step(s, w[k * m + j], x[k], 1); y[j] = s; }
}

NOINLINE void mode_in_a_variable(ARGUMENTS) {
  for (int j = 0; j < m; j++) {
    float s = 0;
    int mode = 2;
    for (int k = 0; k < n; k++) s -= mode > 1 ? -(w[k * m + j] * x[k]) : x[k];
    y[j] = s;
  }
}

static const struct { int is_weighted; } settings = {1};
NOINLINE void mode_in_a_constant(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += settings.is_weighted ? w[k * m + j] * x[k] : 1; y[j] = s; }
}

NOINLINE void product_of_a_constant(ARGUMENTS) {
  const struct { int taps; } filter = {7};
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += w[k * m + j] / 99 + filter.taps * 0.01f - 0.07f; y[j] = s; }
}

NOINLINE float never_inlined(float a, float b, float c) { return a * b + c; }
NOINLINE void constants_for_a_call(ARGUMENTS) {
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += never_inlined(0.1f, 0.7f, w[k * m + j] / 99 - 0.07f); y[j] = s; }
}

NOINLINE void other_row_length(int n, int m, float *y, const float w[m][n]) {
  typedef const float Row[m];
  for (int j = 0; j < m; j++) { float s = 0; for (int k = 0; k < n; k++) s += ((Row *)w)[k][j]; y[j] = s; }
}

NOINLINE void rows_set_inside(ARGUMENTS) {
  const float(*matrix)[m];
  for (int j = 0; j < m; j++) { matrix = (const void *)w; for (int k = 0; k < n; k++) y[j] += matrix[k][j]; }
}

static void add_row(float *y, const float *w, float gain, int m) { for (int j = 0; j < m; j++) y[j] += w[j] / gain; }
NOINLINE void second_bound(ARGUMENTS, int channels) {
  for (int c = 0; c < 3 && c < channels; c++) { float gains[3] = {x[1], x[2], x[3]}; add_row(y, w + c * m, gains[c], m); }
}

#define RUN(call) (memset(out, 0, sizeof out), call, show(#call, out, sizeof out))
#define USUAL rows, columns, out, xs, ws

int main(void) {
  static int numbers[N * M], turn;
  static long longs[M];
  static __int128 sums[M];
  static struct record record = {.m = M};
  struct view view, *volatile same = &view;
  struct layout unset = {0}, *volatile layout = &unset;
  const float *volatile none = 0;
  float *read_only = mmap(0, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int at = 0; at < N * M; at++) xs[at] = sinf(at + zero), ws[at] = cosf(at * 3 + zero), longs[at % M] = at * 99999999999L;
  if (__builtin_cpu_supports("fma")) {
    RUN(own_target(USUAL)), RUN(declared_target(USUAL)), RUN(pushed_target(USUAL)), RUN(callers_target(USUAL));
  }
  RUN(clones(USUAL)), RUN(unoptimized(USUAL));
  RUN(stored_constant(USUAL, other));
  RUN(takes_turns(USUAL, &turn));
  RUN(pointer_just_stored(USUAL, &view, same, other));
  RUN(stores_if_positive(rows, columns, read_only, xs, ws));
  RUN(huge_stride(1 + zero, 9 * columns, out, xs, ws, (1L << 62) + zero));
  RUN(wrapping_stride(USUAL, (1UL << 63) + zero));
  divides_unless_zero(rows, columns, (int *)longs, numbers, zero), show("divides", longs, sizeof longs);
  converts_unless_too_large(rows, columns, (int *)longs, numbers, 1e30f), show("converts", longs, sizeof longs);
  per_thread(USUAL), show("per_thread", own_row, sizeof own_row);
  packed(rows, &record, ws), show("packed", &record, sizeof record - sizeof record.wide);
  wide_integers(rows, columns, sums, longs), show("wide_integers", sums, sizeof sums);
  RUN(divisor_set_inside(USUAL, layout, &layout->parts));
  RUN(variadic(rows, 8 + zero, out, xs, ws, xs + 1, ws + 1, xs + 2, ws + 2, xs + 3, ws + 3));
  RUN(tests_a_type(USUAL)), RUN(beyond_a_double(USUAL)), RUN(configured_out(USUAL));
  RUN(shared_under_a_branch(USUAL));
  pitch = columns, RUN(hidden_by_a_constant(USUAL)), RUN(without_an_address(USUAL)), RUN(declared_later(USUAL));
  RUN(without_a_prototype(USUAL));
  RUN(mode_in_an_argument(USUAL)), RUN(mode_in_a_variable(USUAL)), RUN(mode_in_a_constant(USUAL));
  RUN(product_of_a_constant(USUAL)), RUN(constants_for_a_call(USUAL));
  RUN(other_row_length(rows, columns, out, (void *)ws)), RUN(rows_set_inside(USUAL)), RUN(second_bound(USUAL, 2 + zero));
  RUN(null_in_a_test(USUAL, none, zero));
  RUN(null_unless_asked(USUAL, none, zero));
}
