/* Each loop reads one place before and after it stores there. The two values must not be taken for one. */
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define LOOP(name) __attribute__((noinline)) void name(int n, struct stream *s, const unsigned char *sizes, int *out)
enum { N = 99 };
struct stream { int at; };
int hits;

LOOP(consumed) {
  for (int j = 0; j < n; j++) { int start = s->at; s->at += sizes[j] * 3 + 1; int used = s->at - start; out[j] = used; }
}

LOOP(hits_in_a_column) {
  for (int j = 0; j < n; j++) {
    int before = hits;
    for (int k = 0; k < n; k++) hits += sizes[k * n + j] > 99;
    int found = hits - before;
    out[j] = found;
  }
}

LOOP(as_a_subscript) {
  for (int j = 0; j < n; j++) { int start = s->at; s->at += sizes[j] & 3; out[j] = sizes[j + s->at - start]; }
}

LOOP(as_a_step) {
  int total = 0;
  for (int j = 0; j < n; j++) { int start = s->at; s->at += sizes[j]; total += s->at - start; out[j] = sizes[j]; }
  out[0] = total;
}

LOOP(as_a_bound) {
  for (int j = 0; j < n; j++) {
    int sum = 0, end = s->at + 9;
    s->at -= j & 1;
    for (int k = 0; k + s->at < end; k++) sum += sizes[k * n + j];
    out[j] = sum;
  }
}

/* `out` reaches `s` here. */
LOOP(through_another_pointer) {
  for (int j = 0; j < n; j++) { int start = s->at; out[j] = sizes[j]; int moved = s->at - start; out[j] += moved; }
}

LOOP(in_an_assertion) {
  for (int j = 0; j < n; j++) { int start = s->at; s->at += sizes[j] - 1; assert(s->at >= start); out[j] = sizes[j]; }
}

static void stopped(int number) { _Exit(puts("the assertion failed") < 0 || fflush(stdout)); }

int main(void) {
  static unsigned char sizes[N * N];
  static void (*volatile loops[])(int, struct stream *, const unsigned char *, int *) = {
      consumed, hits_in_a_column, as_a_subscript, as_a_step, as_a_bound, through_another_pointer, in_an_assertion};
  static struct stream own;
  static int out[N];
  signal(SIGABRT, stopped);
  for (volatile int at = 0; at < N * N; at++) sizes[at] = at * 7;
  for (int which = 0; which < 7; which++) {
    loops[which](N, which == 5 ? (struct stream *)&out[40] : &own, sizes, out);
    for (int at = 0; at < N; at++) printf("%d%c", out[at], at < N - 1 ? ' ' : '\n');
  }
}
