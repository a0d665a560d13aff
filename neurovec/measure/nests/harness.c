/* Compares and times the variants of one nest, on the same memory, at each size of a script from state.py.
 *
 * usage: harness SCRIPT SEED
 * prints for each size that runs to its end: "size NUMBER", "same" with a flag for each variant, and
 * "round PLACEMENT" with each variant's nanoseconds.
 */
#define _DEFAULT_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __SSE2__
#include <xmmintrin.h>
#endif

enum { PLACEMENTS = 4, INTEGERS = 32, FLOATS = 8, MOST_BLOCKS = 256, PAGE = 4096, MARGIN = 1 << 20 };
enum { SAMPLE_NS = 20000, MOST_RESTORED = 1 << 20, MOST_ROUNDS = 24, ROUNDS_IN_DOUBT = 12 };

extern const int nv_variant_count;
extern void (*const nv_variants[])(void);
extern void nv_setup_at0(void *);
char nv_results[1024];
void *nv_globals[64];

static struct block {
  char *base, *start, *first, *expected;
  size_t bytes;
  int is_written, keeps_its_data;
} blocks[MOST_BLOCKS];
static int block_count, integer_count;
static uint64_t random_state;

static uint64_t next_random(void) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return random_state >> 11;
}

/* An access far outside a block crashes, and doesn't spoil another. */
static char *allocate(size_t bytes) {
  char *memory = mmap(NULL, bytes + 2 * (MARGIN + PAGE), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || mprotect(memory + MARGIN, bytes + 2 * PAGE, PROT_READ | PROT_WRITE)) exit(3);
  return memory + MARGIN;
}

static void add_block(const long *word) {
  long global = word[0], low = word[1], high = word[2];
  if (block_count == MOST_BLOCKS) exit(3);
  struct block *block = &blocks[block_count++];
  block->base = global >= 0 ? nv_globals[global] : allocate(high - low) + (15 - low) / 16 * 16 + next_random() % 255 * 16;
  block->start = block->base + low;
  block->bytes = high - low;
  block->is_written = word[3];
  /* A table that the program defines is better than any that we could make up. */
  for (size_t at = 0; global >= 0 && at < block->bytes; at++) block->keeps_its_data |= block->start[at];
}

/* No value is zero, so that a division can't trap. */
static void fill(const long *word) {
  char *at = blocks[word[0]].base + word[1];
  long count = word[2], stride = word[3], size = word[4], largest = word[5];
  for (; count > 0 && !blocks[word[0]].keeps_its_data; count--, at += stride) {
    uint64_t drawn = next_random(), whole = 1 + ((drawn >> 33) * largest >> 20);
    double real = 0.5 + (int64_t)drawn * 0x1p-53;
    float narrow = real;
    long double wide = real;
    if (size == 4) memcpy(at, largest ? (void *)&whole : &narrow, 4);
    else memcpy(at, largest ? (void *)&whole : size == 8 ? (void *)&real : &wide, size);
  }
}

static void point(const long *word) {
  for (long row = 0; row < word[2]; row++) {
    char *target = blocks[word[4]].base + word[5] + row * word[6];
    memcpy(blocks[word[0]].base + word[1] + row * word[3], &target, sizeof target);
  }
}

/* Integers and floats have registers of their own, so one signature serves for every order of them. */
#define SIX(x, n) x[n], x[n + 1], x[n + 2], x[n + 3], x[n + 4], x[n + 5]
#define FLOAT_ARGUMENTS SIX(f, 0), f[6], f[7]
typedef void Function(long, ...);

__attribute__((always_inline)) static inline void call(Function *function, long calls) {
  const long *i = (const long *)blocks[0].base;
  const double *f = (const double *)(i + INTEGERS);
  if (integer_count <= 6)
    while (calls--) function(SIX(i, 0), FLOAT_ARGUMENTS);
  else if (integer_count <= 12)
    while (calls--) function(SIX(i, 0), SIX(i, 6), FLOAT_ARGUMENTS);
  else
    while (calls--) function(SIX(i, 0), SIX(i, 6), SIX(i, 12), SIX(i, 18), SIX(i, 24), i[30], i[31], FLOAT_ARGUMENTS);
}

/* Each copy has a caller of its own. A processor reaches the first target of a shared call sooner than the others. */
#define FOUR(DO, n) DO(n##0) DO(n##1) DO(n##2) DO(n##3)
#define SIXTEEN(DO, n) FOUR(DO, n##0) FOUR(DO, n##1) FOUR(DO, n##2) FOUR(DO, n##3)
#define SIXTY_FOUR(DO, n) SIXTEEN(DO, n##0) SIXTEEN(DO, n##1) SIXTEEN(DO, n##2) SIXTEEN(DO, n##3)
#define CALLER(n) __attribute__((aligned(64))) static void caller##n(Function *function, long calls) { call(function, calls); }
#define NAME(n) caller##n,
SIXTY_FOUR(CALLER, 0) SIXTY_FOUR(CALLER, 1)
static void (*const callers[])(Function *, long) = {SIXTY_FOUR(NAME, 0) SIXTY_FOUR(NAME, 1)};

static void run(int variant, int placement, long calls) {
  int number = variant * PLACEMENTS + placement;
  callers[number % (sizeof callers / sizeof *callers)]((Function *)nv_variants[number], calls);
}

#define EACH_WRITTEN(block) \
  for (struct block *block = blocks; block < blocks + block_count; block++) \
    if (block->is_written)

static void restore(size_t most_bytes) {
  EACH_WRITTEN(block) if (block->bytes <= most_bytes) memcpy(block->start, block->first, block->bytes);
}

/* Other work on the machine doesn't count. */
static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

static double sample(int variant, int placement, long calls) {
  restore(MOST_RESTORED);
  run(variant, placement, (calls + 6) / 8); /* Brings the code and small data into the caches. */
  double start = now();
  run(variant, placement, calls);
  return now() - start;
}

/* It also gives the time of the first variant's one call. */
static double compare(int *same) {
  char results[sizeof nv_results];
  EACH_WRITTEN(block) block->first = memcpy(allocate(block->bytes), block->start, block->bytes);
  double start = now();
  run(0, 0, 1);
  double time = now() - start;
  EACH_WRITTEN(block) block->expected = memcpy(allocate(block->bytes), block->start, block->bytes);
  memcpy(results, nv_results, sizeof results);
  same[0] = same[nv_variant_count - 1] = 1; /* The last is the control. */
  for (int variant = 1; variant < nv_variant_count - 1; variant++) {
    restore(SIZE_MAX);
    run(variant, 0, 1);
    same[variant] = !memcmp(results, nv_results, sizeof results);
    EACH_WRITTEN(block) same[variant] &= !memcmp(block->expected, block->start, block->bytes);
  }
  return time;
}

/* Large sizes get few rounds, and memory is noisy enough to make a variant seem a little slower in them. */
static int is_in_doubt(int count, int rounds, double times[][count]) {
  double least[count];
  for (int variant = 0; variant < count; variant++) {
    least[variant] = times[0][variant];
    for (int round = 1; round < rounds; round++)
      if (times[round][variant] < least[variant]) least[variant] = times[round][variant];
    if (least[variant] > 1.08 * least[0] && least[variant] < 1.5 * least[0]) return 1;
  }
  return 0;
}

static void time_size(int number) {
  int count = nv_variant_count, same[count], order[count];
  double times[MOST_ROUNDS][count], time = compare(same);
#ifdef __SSE2__
  _mm_setcsr(_mm_getcsr() | 0x8040); /* Repeated updates in place may reach denormals, which are slow. */
#endif
  long calls = 1;
  /* Two samples in a row must be long enough, so that one interruption can't end the search. */
  while (time < 1e6 && ((time = sample(0, 0, calls)) < SAMPLE_NS || (time = sample(0, 0, calls)) < SAMPLE_NS))
    calls += calls / 2 + 1;
  int rounds = time < 1e5 ? MOST_ROUNDS : time < 5e5 ? 16 : time < 3e6 ? 6 : time < 5e7 ? 4 : 2;
  for (int round = 0; round < rounds; round++) {
    for (int variant = 0; variant < count; variant++) {
      int other = next_random() % (variant + 1);
      order[variant] = variant;
      order[variant] = order[other];
      order[other] = variant;
    }
    for (int turn = 0; turn < count; turn++)
      times[round][order[turn]] = sample(order[turn], round / 2 % PLACEMENTS, calls);
    if (round == rounds - 1 && rounds < ROUNDS_IN_DOUBT && time < 5e7 && is_in_doubt(count, rounds, times)) rounds += 2;
  }
  printf("size %d\nsame", number);
  for (int variant = 0; variant < count; variant++) printf(" %d", same[variant]);
  for (int round = 0; round < rounds; round++) {
    printf("\nround %d", rounds < 4 * PLACEMENTS ? 0 : round / 2 % PLACEMENTS);
    for (int variant = 0; variant < count; variant++) printf(" %.0f", times[round][variant]);
  }
  printf("\n");
}

static void obey(char *script, int number) {
  nv_setup_at0(NULL);
  for (char *line = strtok(script, "\n"); line; line = strtok(NULL, "\n")) {
    long word[7];
    char *rest = strchr(line, ' ');
    for (int n = 0; n < 7; n++) word[n] = strtol(rest, &rest, 10);
    if (line[0] == 'b') add_block(word);
    if (line[0] == 'f') fill(word);
    if (line[0] == 'i') memcpy(blocks[word[0]].base + word[1], &word[3], word[2]);
    if (line[0] == 'p') point(word);
    if (line[0] == 'r') integer_count = word[0], time_size(number);
  }
}

/* Each size has a process, so that one which crashes is just left out. The status is that of the last crash. */
int main(int count, char **words) {
  FILE *file = count == 3 ? fopen(words[1], "r") : NULL;
  char *script = NULL;
  size_t room = 0;
  int result = 0, status;
  for (int number = 0; file && getdelim(&script, &room, ';', file) > 1; number++) {
    random_state = (atol(words[2]) * 1000 + number + 1) * 0x9e3779b97f4a7c15u;
    script[strcspn(script, ";")] = 0;
    if (!fork()) {
      obey(script, number);
      fflush(stdout);
      _exit(0);
    }
    wait(&status);
    if (WIFSIGNALED(status)) result = 128 + WTERMSIG(status);
  }
  return result;
}
