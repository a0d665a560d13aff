/* Usage: driver TWINS.so PLAIN.so REWRITTEN.so SEED MINDS_ERRNO. It calls both builds of each nest on the same memory.
   For each it prints: its name, the calls, those on the fast path, those that the guard declined, and any fault. */
#define _GNU_SOURCE
#include "driver.h"

#include <dlfcn.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { CALLS = 80, DRAWS = 600, MOST_STEPS = 30000, AREA = 1 << 20, MARGIN = 128, MOST_ROWS = 512, SECONDS = 60 };
#define COUNT(list) (long)(sizeof list / sizeof *list)
#define PICK(...) ((long[]){__VA_ARGS__})[below(COUNT(((long[]){__VA_ARGS__})))]
#define GLOBALS(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)
#define DEFINE(k) _Alignas(64) char global##k[16 * GLOBAL_ELEMENTS];
#define NAME(k) global##k,
GLOBALS(DEFINE)
static char *const globals[] = {GLOBALS(NAME)};

static unsigned long long state;
static unsigned long long bits(void) {
  state = state * 6364136223846793005ull + 1442695040888963407ull;
  return state ^ state >> 32;
}
static long below(long limit) { return (bits() >> 16) % limit; }

/* What a call reaches */

struct range { long first, last; };
static struct range columns[ARRAYS], rows[ARRAYS];
static long steps;
static jmp_buf dropped;

static long length(struct range range) { return range.last < range.first ? 0 : range.last - range.first + 1; }
static void widen(struct range *range, double to) {
  need(fabs(to) < AREA);
  if (to < range->first) range->first = to;
  if (to > range->last) range->last = to;
}
void need(int holds) { if (!holds) longjmp(dropped, 1); }
void step(void) { need(++steps < MOST_STEPS); }
void touch_row(int array, double row) { widen(&rows[array], row); }
void touch(int array, double row, double index) { touch_row(array, row), widen(&columns[array], index); }

static void draw_sizes(const struct nest *nest, struct call *call) {
  int is_square = !below(4), has_odd_strides = !below(4), long_one = below(nest->depth);
  for (int at = 0; at < SIZES; at++) {
    long around_lanes = PICK(4, 8, 8, 16, 16, 16, 24, 32, 32, 48, 64, 72, 96) + PICK(-1, 0, 0, 1, 2, 3, 7);
    int is_long = nest->depth == 2 || at == long_one || !below(nest->depth);
    call->sizes[at] = is_square && at ? call->sizes[0] : is_long ? around_lanes : 1 + below(12);
  }
  if (!below(6)) call->sizes[below(nest->depth)] = PICK(0, 0, 0, -1, -7, 1, 1, 2, 3, 127, 129, 131, 255, 257, 300);
  for (int at = 0; at < ARRAYS; at++)
    call->slack[at] = has_odd_strides ? PICK(0, -1, -1, -2, -3, -4, -9, -call->sizes[1], -150) : PICK(0, 0, 0, 1, 5);
}

static int is_defined(const struct nest *nest, const struct call *call) {
  for (int at = 0; at < ARRAYS; at++) columns[at] = rows[at] = (struct range){AREA, -AREA};
  steps = 0;
  if (setjmp(dropped)) return 0;
  nest->twin(call);
  for (int at = 0; at < nest->count; at++)
    need(length(rows[at]) <= MOST_ROWS && (length(columns[at]) + 3) * length(rows[at]) * nest->arrays[at].size < AREA / 4);
  return 1;
}

/* Where the arrays lie */

struct buffer { char *start, *end; const struct array *array; };
static char *areas[ARRAYS], *tables[ARRAYS];
static struct buffer reached[ARRAYS], watched[ARRAYS + 1];
static int watched_count;

static char *between_unreadable_pages(void) {
  char *start = (char *)mmap(0, 3 * AREA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + AREA;
  if (mprotect(start, AREA, PROT_READ | PROT_WRITE)) perror("mprotect"), exit(2);
  return start;
}

static char *at_an_edge(char *area, long bytes) { return below(3) ? area + AREA - bytes : area; }

static char **lay_rows(int at, char *start, long stride, int size, int is_aliased) {
  long count = length(rows[at]), order = below(4);
  char **table = (char **)at_an_edge(tables[at], count * sizeof *table);
  for (long row = 0; row < count; row++) {
    table[row] = start + ((order == 1 ? count - 1 - row : row) * stride - columns[at].first) * size;
    long other = order == 2 ? below(row + 1) : row;
    char *moved = table[other];
    table[other] = table[row], table[row] = moved;
  }
  if (is_aliased && count > 1) {
    long row = below(count - 1), other = below(2) ? row + 1 : below(count), shift = PICK(0, 0, 1, length(columns[at]) - 1);
    int has_room = table[row] + (columns[at].last + shift + 1) * size <= reached[at].end && shift > 0;
    table[other] = table[row] + has_room * shift * size;
  }
  return table;
}

/* Where an array starts that overlaps an earlier one, or only just doesn't. Null if there is no such place. */
static char *upon(const struct nest *nest, int at, int host, long bytes) {
  long size = nest->arrays[at].size;
  struct buffer other = reached[host];
  char *in_place = other.start + (columns[at].first - columns[host].first) * size;
  char *places[] = {in_place, in_place, in_place + PICK(-17, -8, -3, -2, -1, 1, 2, 3, 8, 17) * size, other.end - size,
                    other.start - bytes + size, other.end, other.start - bytes,
                    other.start + below((other.end - other.start) / size) * size};
  char *start = places[below(COUNT(places))];
  int is_global = nest->arrays[host].layout == GLOBAL;
  char *home = is_global ? globals[host] : areas[host];
  return start >= home && start + bytes <= home + (is_global ? GLOBAL_ELEMENTS * size : AREA) ? start : 0;
}

static void watch(struct buffer buffer, char *home, long room) {
  buffer.start = buffer.start - home > MARGIN ? buffer.start - MARGIN : home;
  buffer.end = home + room - buffer.end > MARGIN ? buffer.end + MARGIN : home + room;
  watched[watched_count++] = buffer;
}

static void place(const struct nest *nest, struct call *call) {
  int overlaps = !below(3), guest = -1, host = -1;
  for (int tries = 0; overlaps && guest < 0 && tries < 20; tries++) {
    int one = below(nest->count), other = below(nest->count);
    const struct array *a = &nest->arrays[one], *b = &nest->arrays[other];
    if (one != other && a->family && a->family == b->family && a->layout != GLOBAL && length(columns[one]) && length(columns[other]))
      guest = one, host = other;
  }
  watched_count = 0;
  for (int turn = 0; turn <= nest->count; turn++) {
    int at = turn < nest->count ? turn : guest;
    if (at < 0 || turn == guest) continue;
    const struct array *array = &nest->arrays[at];
    long size = array->size, count = length(columns[at]), stride = count + PICK(0, 0, 3), room = AREA;
    long bytes = size * (array->layout == ROWS && count ? (length(rows[at]) - 1) * stride + count : count);
    char *home = areas[at], *start = at == host ? home + AREA / 2 : at_an_edge(home, bytes), *shared;
    if (!count) columns[at].first = 0, columns[at].last = -1;
    if (array->layout == GLOBAL) home = globals[at], room = sizeof global0, start = home + columns[at].first * size;
    if (at == guest && (shared = upon(nest, at, host, bytes))) {
      int is_global = nest->arrays[host].layout == GLOBAL;
      start = shared, home = is_global ? globals[host] : areas[host], room = is_global ? sizeof global0 : AREA;
    }
    watch(reached[at] = (struct buffer){start, start + bytes, array}, home, room);
    call->arrays[at] = length(rows[at]) ? start - columns[at].first * size : 0;
    if (array->layout == ROWS && length(rows[at])) {
      char **table = lay_rows(at, start, count ? stride : 0, size, overlaps && below(2));
      call->arrays[at] = table - rows[at].first;
    }
  }
}

/* What they hold */

static void fill(struct buffer buffer, int has_specials) {
  static const double specials[] = {0.0, -0.0, -0.0, 1, INFINITY, -INFINITY, FLT_TRUE_MIN, -FLT_MIN / 3, 3 * DBL_TRUE_MIN, FLT_MAX};
  int size = buffer.array->size, mostly_zeros = has_specials && !below(4);
  for (char *at = buffer.start; at < buffer.end; at += size) {
    long long number = bits();
    if (buffer.array->values == REAL) {
      double real = number * 0x1p-63;
      if (has_specials && (mostly_zeros || !below(50))) real = specials[below(mostly_zeros ? 3 : COUNT(specials))];
      if (size == sizeof(float)) *(float *)at = real;
      else if (size == sizeof(double)) *(double *)at = real;
      else *(long double *)at = real;
      continue;
    }
    if (!(number & 7 << 8)) number = number >> 62;
    if (buffer.array->values == MODERATE) number %= 1 << 20;
    if (buffer.array->values == BOOLEAN) number &= 1;
    memcpy(at, &number, size);
  }
}

static void copy(char *to, int is_back) {
  for (int at = 0; at < watched_count; at++) {
    long bytes = watched[at].end - watched[at].start;
    is_back ? memcpy(watched[at].start, to, bytes) : memcpy(to, watched[at].start, bytes);
    to += bytes;
  }
}

static long double real_at(const char *at, int size) {
  float single;
  double twice;
  long double extended;
  if (size == sizeof single) return memcpy(&single, at, size), single;
  if (size == sizeof twice) return memcpy(&twice, at, size), twice;
  return memcpy(&extended, at, size), extended;
}

/* The number of the first buffer that differs, or -1. A NaN's sign and payload are outside the guarantee. */
static int first_difference(const char *expected) {
  for (int at = 0; at < watched_count; at++) {
    struct buffer buffer = watched[at];
    long bytes = buffer.end - buffer.start, size = buffer.array->size;
    for (long offset = memcmp(expected, buffer.start, bytes) ? 0 : bytes; offset < bytes; offset += size) {
      if (!memcmp(expected + offset, buffer.start + offset, size)) continue;
      if (buffer.array->values != REAL) return at;
      long double one = real_at(expected + offset, size), other = real_at(buffer.start + offset, size);
      if (!(isnan(one) && isnan(other)) && (one != other || signbit(one) != signbit(other))) return at;
    }
    expected += bytes;
  }
  return -1;
}

/* Which path ran. The rewritten build reports each function that it enters and leaves. A guard changes nothing,
   so if memory changes within a function that the nest calls, the fast path ran. */

static int depth, was_entered, was_fast;
static char before[ARRAYS * AREA], expected[ARRAYS * AREA], at_entry[ARRAYS * AREA];

void __cyg_profile_func_enter(void *function, void *site) {
  if (++depth == 2 && !was_fast) was_entered = 1, copy(at_entry, 0);
}

void __cyg_profile_func_exit(void *function, void *site) {
  if (depth-- == 2 && !was_fast) was_fast = first_difference(at_entry) >= 0;
}

/* The calls */

static sigjmp_buf stopped;
static void stop(int signal) { siglongjmp(stopped, signal); }
static const char *volatile running;
static int calls, fast, declined, minds_errno;

static const char *compare(const struct nest *nest, struct call *call, void (*plain)(void), void (*rewritten)(void)) {
  static const struct array results = {FLAT, REAL, sizeof(long double)};
  static long double afterwards[AFTERWARDS];
  static int limit;
  int has_specials = !below(5);
  place(nest, call);
  watched[watched_count++] = (struct buffer){(char *)afterwards, (char *)(afterwards + AFTERWARDS), &results};
  for (int at = 0; at < watched_count; at++) fill(watched[at], has_specials);
  call->afterwards = afterwards, call->limit = &limit, call->factor = (long long)bits() * 0x1p-63;
  /* A tally stays below 16, so a bound that it overwrites only shrinks. */
  for (int at = 0; at < nest->count; at++)
    if (nest->arrays[at].layout == TALLY && length(columns[at]) && call->sizes[0] >= 16 && !below(3))
      call->limit = (int *)reached[at].start + PICK(0, length(columns[at]) - 1, below(length(columns[at])));
  *call->limit = call->sizes[0];
  copy(before, 0);
  running = "plain", errno = 0;
  nest->call(plain, call);
  int error = errno;
  copy(expected, 0), copy(before, 1);
  running = "rewritten", errno = depth = was_entered = was_fast = 0;
  nest->call(rewritten, call);
  if (errno != error && minds_errno) return "leaves another errno";
  calls++, fast += was_fast, declined += was_entered && !was_fast && first_difference(before) >= 0;
  return first_difference(expected) >= 0 ? "gives another result" : 0;
}

static void exercise(const struct nest *nest, void (*plain)(void), void (*rewritten)(void)) {
  static struct call call;
  const char *volatile fault = 0;
  calls = fast = declined = 0;
  alarm(SECONDS);
  int signal = sigsetjmp(stopped, 1);
  for (int draw = 0; !signal && !fault && draw < DRAWS && calls < CALLS; draw++) {
    running = "twin";
    draw_sizes(nest, &call);
    if (is_defined(nest, &call)) fault = compare(nest, &call, plain, rewritten);
  }
  printf("%s %d %d %d", nest->name, calls, fast, declined);
  if (signal) printf(" the %s build stops (%s)", running, strsignal(signal));
  if (fault) printf(" %s", fault);
  if (signal || fault) printf(" at sizes %ld %ld %ld %ld", call.sizes[0], call.sizes[1], call.sizes[2], call.sizes[3]);
  puts("");
}

int main(int count, char **arguments) {
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGALRM};
  void *libraries[3];
  minds_errno = atoi(arguments[5]);
  for (int at = 0; at < 3; at++)
    if (!(libraries[at] = dlopen(arguments[at + 1], RTLD_NOW))) return fprintf(stderr, "%s\n", dlerror()), 2;
  for (int at = 0; at < COUNT(fatal); at++) signal(fatal[at], stop);
  for (int at = 0; at < ARRAYS; at++) areas[at] = between_unreadable_pages(), tables[at] = between_unreadable_pages();
  for (const struct nest *nest = dlsym(libraries[0], "nests"); nest->name; nest++) {
    state = atoll(arguments[4]);
    for (const char *letter = nest->name; *letter; letter++) state += *letter, bits();
    exercise(nest, (void (*)(void))dlsym(libraries[1], nest->name), (void (*)(void))dlsym(libraries[2], nest->name));
  }
}
