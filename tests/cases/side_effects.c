/* Each loop has an effect that must happen once, and at the moment that clang gives it. */
#include <stdio.h>

#define LOOP(name) __attribute__((noinline)) int name(int n, struct span *spans, int *out)
enum { N = 200 };
struct span { int start, end; };
int numbers[N];
float levels[N];
struct span given[N];

/* The first few elements are tried before the call of the copy. */
LOOP(scales_its_limit) {
  float limit = n / 8;
  int i;
  for (limit *= 2, i = 0; i < N; i++) if (levels[i] > limit) break;
  return i;
}

LOOP(shifts_its_key) {
  int i;
  for (n >>= 1, i = 0; i < N; i++) if (numbers[i] == n) return i;
  return -1;
}

LOOP(copies_a_struct) {
  int at = 0;
  for (int j = 0; j < n; j++) spans[at] = given[at++, j];
  return at;
}

static int advance(struct span *span) { return ++span->start; }
static int digits(struct span span, int last) { return span.start * 1000 + last; }

LOOP(passes_a_struct) {
  for (int j = 0; j < n; j++) out[j] = digits(spans[j], advance(&spans[j]));
  return 0;
}

LOOP(reads_what_it_declares) {
  struct span span = {7, 7};
  for (int j = 0; j < n; j++) { struct span span = {numbers[j], span.start + 1}; out[j] = span.end; }
  return span.start;
}

int main(void) {
  static int (*volatile loops[])(int, struct span *, int *) = {
      scales_its_limit, shifts_its_key, copies_a_struct, passes_a_struct, reads_what_it_declares};
  static struct span spans[N + 1];
  static int out[N];
  for (volatile int at = 0; at < N; at++) levels[at] = numbers[at] = given[at].start = at;
  for (int which = 0; which < 5; which++) {
    printf("%d\n", loops[which](N, spans, out));
    for (int at = 0; at < N; at++) printf("%d %d\n", spans[at].start, out[at]);
  }
}
