/* Usage: driver TWINS.so PLAIN.so REWRITTEN.so SEED MINDS_ERRNO. It calls both builds of each nest on the same memory.
   For each it prints: its name, the calls, those on the fast path, those that the guard declined, the mark of the last
   fast path, and any fault. */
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

enum { CALLS = 80, KERNEL_CALLS = 48, PAGE = 4096 };
enum { DRAWS = 600, MOST_STEPS = 30000, AREA = 1 << 20, MARGIN = 128, MOST_ROWS = 512, SECONDS = 60 };
#define COUNT(list) (long)(sizeof list / sizeof *list)
#define PICK(...) ((long[]){__VA_ARGS__})[below(COUNT(((long[]){__VA_ARGS__})))]
#define GLOBALS(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)
#define DEFINE(k) _Alignas(64) char global##k[16 * GLOBAL_ELEMENTS];
#define NAME(k) global##k,
GLOBALS(DEFINE)
static char *const globals[] = {GLOBALS(NAME)};
_Alignas(PAGE) char table_pages[2 * PAGE];
extern char edge_table[TABLE_BYTES];
__asm__(".globl edge_table\n.set edge_table, table_pages + 4096 - 1008");

static unsigned long long state;
static unsigned long long bits(void) {
  state = state * 6364136223846793005ull + 1442695040888963407ull;
  return state ^ state >> 32;
}
long below(long limit) { return (bits() >> 16) % limit; }
long clamped(long value, long least, long most) { return value < least ? least : value > most ? most : value; }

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
void reach(int array, long row_count, long length) {
  if (row_count > 0) touch_row(array, 0), touch_row(array, row_count - 1);
  if (row_count > 0 && length > 0) touch(array, 0, 0), touch(array, 0, length - 1);
}

static void draw_kernel_sizes(enum sizes sizes, struct call *call) {
  long *size = call->sizes, nearby = PICK(-1, 0, 0, 1, 2, 3, 7);
  for (int at = 0; at < SIZES; at++) size[at] = 1 + below(12);
  if (sizes == ONE_LOOP) size[0] = below(3) ? PICK(16, 32, 48, 64, 64, 96, 128, 128, 192, 256) + nearby : below(300);
  if (sizes == SHORT_ROWS) size[0] = PICK(1, 3, 20, 40, 70, 130), size[1] = below(34);
  if (sizes == SMALL_NEST) size[0] = PICK(8, 16, 24, 32, 48, 64) + nearby, size[1] = PICK(4, 8, 16, 32) + below(5);
  if (!below(8)) size[below(sizes == ONE_LOOP ? 1 : 3)] = PICK(0, 0, -1, -7, 1, 2, 3);
  for (int at = 0; at < ARRAYS; at++) call->slack[at] = PICK(0, 0, 0, 0, 0, 1, 5, -1, -3);
}

static void draw_sizes(const struct nest *nest, struct call *call) {
  if (nest->sizes != AROUND_LANES) return draw_kernel_sizes(nest->sizes, call);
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
static char *areas[ARRAYS], *tables[ARRAYS], *data_area;
static struct buffer reached[ARRAYS], watched[ARRAYS + 2];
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
    if (array->layout == TABLE) home = start = edge_table, room = TABLE_BYTES;
    if (at == guest && (shared = upon(nest, at, host, bytes))) {
      int is_global = nest->arrays[host].layout == GLOBAL;
      start = shared, home = is_global ? globals[host] : areas[host], room = is_global ? sizeof global0 : AREA;
    }
    watch(reached[at] = (struct buffer){start, start + bytes, array}, home, room);
    call->arrays[at] = length(rows[at]) ? start - columns[at].first * size : 0;
    if (array->layout == ROWS && length(rows[at])) {
      char **table = lay_rows(at, start, count ? stride : 0, size, overlaps && array->family && below(2));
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

/* A kernel's arrays get patterns, with a few odd elements in them. */

enum pattern { RANDOM, NOT_NEGATIVE, TIES, ZEROS, RISING, FALLING, LIMITS, UNIFORM };
static char *odd_elements[ARRAYS];

static void put(char *at, const struct array *array, double value) {
  long long whole = isfinite(value) ? value : 99;
  if (array->values != REAL) memcpy(at, &whole, array->size);
  else if (array->size == sizeof(float)) *(float *)at = value;
  else if (array->size == sizeof(double)) *(double *)at = value;
  else *(long double *)at = value;
}

static void put_limit(char *at, const struct array *array) {
  int is_greatest = below(2);
  put(at, array, is_greatest ? INFINITY : -INFINITY);
  if (array->values == ANY_BITS) memset(at, -is_greatest, array->size), at[array->size - 1] ^= below(2) << 7;
}

static void draw_pattern(int number, enum pattern pattern, long level) {
  struct buffer buffer = reached[number];
  const struct array *array = buffer.array;
  long count = (buffer.end - buffer.start) / array->size, run = PICK(1, 2, 3, 20);
  for (long index = 0; index < count && pattern != RANDOM; index++) {
    char *at = buffer.start + index * array->size;
    double zero = below(2) ? 0.0 : -0.0;
    if (pattern == NOT_NEGATIVE) put(at, array, below(100000) * 0.00123);
    if (pattern == TIES) put(at, array, below(3) ? level + below(3) : zero);
    if (pattern == ZEROS) put(at, array, below(20) ? zero : level);
    if (pattern == RISING || pattern == FALLING) put(at, array, level + (pattern == RISING ? index : count - index) / run);
    if (pattern == LIMITS && below(2)) put_limit(at, array);
    if (pattern == UNIFORM) put(at, array, level);
  }
  for (int left = count ? PICK(0, 1, 1, 2) : 0; left; left--) {
    const double odd[] = {NAN, NAN, -1, -0.0, 10, 120, -120, level + 1, level - 1};
    odd_elements[number] = buffer.start + PICK(0, count - 1, below(count), below(count), below(count)) * array->size;
    put(odd_elements[number], array, odd[below(COUNT(odd))]);
  }
}

static void draw_patterns(const struct nest *nest) {
  long shared = PICK(RANDOM, NOT_NEGATIVE, NOT_NEGATIVE, TIES, TIES, ZEROS, RISING, FALLING, LIMITS, UNIFORM, UNIFORM, UNIFORM);
  long level = PICK(0, 0, 1, -1, -2, 32, -40);
  for (int at = 0; at < nest->count; at++) odd_elements[at] = 0, draw_pattern(at, below(4) ? shared : below(UNIFORM + 1), level);
}

void draw_number(void *to, enum values values, int size) {
  const double odd[] = {0, -0.0, 1, -1, 2, 1000, -1000, NAN};
  struct array array = {FLAT, values, size};
  fill((struct buffer){to, (char *)to + size, &array}, 0);
  if (!below(3)) put(to, &array, odd[below(COUNT(odd))]);
}

void draw_element(void *to, int array) {
  struct buffer buffer = reached[array];
  long size = buffer.array->size, count = (buffer.end - buffer.start) / size;
  if (!count || !below(8)) draw_number(to, buffer.array->values, size);
  else memcpy(to, odd_elements[array] && below(2) ? odd_elements[array] : buffer.start + below(count) * size, size);
}

void *sometimes_within(int array, int size, void *otherwise) {
  char *first = reached[array].start + -(size_t)reached[array].start % size;
  long count = (reached[array].end - first) / size;
  return count > 0 && !below(4) ? first + PICK(0, count - 1, below(count), below(count)) * size : otherwise;
}

/* A struct has members of many types, so it is only restored. A kernel reports those that it changes. */
static const struct array uncompared = {FLAT, ANY_BITS, 1};

void *new_data(struct call *call, long bytes) {
  watched[watched_count++] = (struct buffer){data_area + AREA - bytes, data_area + AREA, &uncompared};
  return call->data = data_area + AREA - bytes;
}

void *as_vectors(int array, void *row_pointers, long row_count, long row_bytes) {
  char **vectors = (char **)(tables[array] + AREA / 2);
  for (long row = 0; row < row_count; row++) {
    vectors[3 * row] = ((char **)row_pointers)[row];
    vectors[3 * row + 1] = vectors[3 * row + 2] = vectors[3 * row] + row_bytes;
  }
  return vectors;
}

void call_kernel(void (*kernel)(void), const struct call *call) {
  ((void (*)(void *, long double *))kernel)(call->data, call->afterwards);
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
    int differs = buffer.array != &uncompared && memcmp(expected, buffer.start, bytes);
    for (long offset = differs ? 0 : bytes; offset < bytes; offset += size) {
      if (!memcmp(expected + offset, buffer.start + offset, size)) continue;
      if (buffer.array->values != REAL) return at;
      long double one = real_at(expected + offset, size), other = real_at(buffer.start + offset, size);
      if (!(isnan(one) && isnan(other)) && (one != other || signbit(one) != signbit(other))) return at;
    }
    expected += bytes;
  }
  return -1;
}

/* The calls */

static sigjmp_buf stopped;
static void stop(int signal) { siglongjmp(stopped, signal); }
static const char *volatile running;
static int calls, fast, declined, last_mark, minds_errno;
static char before[ARRAYS * AREA], expected[ARRAYS * AREA];
static volatile int *mark; /* The rewritten build sets it: to -1 at a guard, and above 0 on a fast path. */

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
  if (nest->prepare) draw_patterns(nest), nest->prepare(call);
  copy(before, 0);
  int earlier_error = PICK(0, 0, EDOM, ERANGE);
  running = "plain", errno = earlier_error;
  nest->call(plain, call);
  int error = errno;
  copy(expected, 0), copy(before, 1);
  running = "rewritten", errno = earlier_error, *mark = 0;
  nest->call(rewritten, call);
  if (*mark > 0) last_mark = *mark;
  if (errno != error && minds_errno && !nest->has_threads) return "leaves another errno";
  calls++, fast += *mark > 0, declined += *mark < 0;
  return first_difference(expected) >= 0 ? "gives another result" : 0;
}

static void exercise(const struct nest *nest, void (*plain)(void), void (*rewritten)(void)) {
  static struct call call;
  const char *volatile fault = 0;
  calls = fast = declined = last_mark = 0;
  alarm(SECONDS);
  int signal = sigsetjmp(stopped, 1);
  for (int draw = 0; !signal && !fault && draw < DRAWS && calls < (nest->prepare ? KERNEL_CALLS : CALLS); draw++) {
    running = "twin";
    draw_sizes(nest, &call);
    if (is_defined(nest, &call)) fault = compare(nest, &call, plain, rewritten);
  }
  printf("%s %d %d %d %d", nest->name, calls, fast, declined, last_mark);
  if (signal) printf(" the %s build stops (%s)", running, strsignal(signal));
  if (fault) printf(" %s", fault);
  if (signal || fault) printf(" at sizes %ld %ld %ld %ld", call.sizes[0], call.sizes[1], call.sizes[2], call.sizes[3]);
  puts("");
}

int main(int count, char **arguments) {
  static const int fatal[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGALRM};
  void *libraries[3];
  minds_errno = atoi(arguments[5]);
  for (int at = 0; at < 3; at++)
    if (!(libraries[at] = dlopen(arguments[at + 1], RTLD_NOW))) return fprintf(stderr, "%s\n", dlerror()), 2;
  for (int at = 0; at < COUNT(fatal); at++) signal(fatal[at], stop);
  for (int at = 0; at < ARRAYS; at++) areas[at] = between_unreadable_pages(), tables[at] = between_unreadable_pages();
  data_area = between_unreadable_pages(), mark = dlsym(libraries[2], "path_mark");
  if (mprotect(table_pages + PAGE, PAGE, PROT_NONE)) return perror("mprotect"), 2;
  for (const struct nest *nest = dlsym(libraries[0], "nests"); nest->name; nest++) {
    state = atoll(arguments[4]);
    for (const char *letter = nest->name; *letter; letter++) state += *letter, bits();
    exercise(nest, (void (*)(void))dlsym(libraries[1], nest->name), (void (*)(void))dlsym(libraries[2], nest->name));
  }
}
