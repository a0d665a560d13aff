/* Short functions with much that isolating and preprocessing have to get right, and a main that shows what they do. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>

typedef unsigned short Count;
typedef struct { float x, y; } Point;
enum Mode { QUIET = -3, LOUD = 1 << 20 };
struct Inner { char tag; long total; };
struct Large { char name[37]; double unused[9]; Count count; struct Inner inner[2]; struct Large *next; int (*act)(int); };
union Bits { float real; unsigned word; char bytes[12]; };
#define TWICE(x) ((x) + (x))

extern int table[8];
int helper(int);

#ifndef ONLY_MAIN
long fields(struct Large *entry) { entry->count++; return entry->inner[1].total + entry[1].next->count; }
int indirect(const struct Large *entry, int t0) { return entry->act(TWICE(t0 - QUIET)) - -t0; }
unsigned punned(union Bits *bits) { bits->real = 0.1; return bits[1].word ^ bits->word ^ 0xFFFFFFF0u; }
Point by_value(Point p, float by) { Point q = {p.y * by, 1000}; q.y -= p.x / 3.3f; return q; }
int loops(int n) {
  int sum = 0;
  for (int i = 0, j = 9; i < n; i++) sum += table[i] * j--;
  for (;; n--) if (n < 2) break;
  do { int n = 3; sum -= n; } while (sum > 500);
  return sum + n;
}
int choice(enum Mode mode) {
  switch (mode) { case QUIET: goto out; case LOUD: return 'x'; case 2: case 7: mode = sizeof(struct Large); default: mode++; }
out:
  return mode ? helper(mode) : offsetof(struct Large, next);
}
void texts(const char *name) { char copy[8] = "a\"b"; memcpy(copy + 3, name, 3); printf("%s \\ \xe9%s%s\n", copy, "", __func__); }
long precedence(long a, int b, unsigned char c) { return (a - (b - c)) * (a ? b : (c, -2147483647 - 1)) >> (b & 3) == (a < b); }
#else
long fields(struct Large *); int indirect(const struct Large *, int); unsigned punned(union Bits *);
Point by_value(Point, float); int loops(int); int choice(enum Mode); void texts(const char *);
long precedence(long, int, unsigned char);
int table[8] = {5, 70, 11, 130, 17};
int helper(int x) { return 7 * x; }
int main(void) {
  struct Large two[2] = {{.count = 4, .inner = {{1, 2}, {3, 40}}, .act = helper}, {.next = two}};
  union Bits bits[2] = {{0}, {.word = 77}};
  Point p = by_value((Point){2, 5}, 1.5f);
  printf("%ld %d %u %a %a %d %d\n", fields(two), indirect(two, 6), punned(bits), p.x, p.y, loops(5), loops(0));
  printf("%d %d %d %d %d\n", choice(QUIET), choice(LOUD), choice(7), choice(-1), choice(12));
  printf("%ld %ld %ld\n", precedence(0, 4, 4), precedence(1, 2, 1), precedence(3, 0, 200));
  texts("xyz");
}
#endif
