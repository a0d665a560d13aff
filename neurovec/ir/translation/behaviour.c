/* Runs three versions of a function on the same made-up arguments and memory: the C at -O0, the C at -O1,
   and a prediction. Prints how many trials the first two finished alike, and in how many of those the third
   did something else. */
#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>

enum { TRIALS = 120, MOST_HANGS = 10, MICROSECONDS = 10000 };
enum { REGIONS = 4, BYTES = 16384, BELOW = 4096, PERIOD = 251 };
enum { POINTER, INTEGER, BOOLEAN, FLOATS, DOUBLE, INTEGERS, KINDS };

extern void (*const versions[3])(void);
extern uint64_t *const globals[];
extern const int64_t constants[], constant_count;

static uint64_t state, digest, pointer_share, usual_kind;
static sigjmp_buf escape;
static char *stack_top;

static uint64_t below(uint64_t bound) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (state >> 32) * bound >> 32;
}

/* A region lies at a small multiple of 2^32, so a pointer into it also reads as two small integers. */
static uint64_t *region(uint64_t number) { return (uint64_t *)(((number + 1) << 32) - BELOW); }

static int64_t integer(void) {
  switch (below(8)) {
  case 0: return (int64_t)(below(1ul << 32) << 32 | below(1ul << 32));
  case 1: return -(int64_t)below(300);
  case 2: return 0;
  case 3: case 4: return constants[below(constant_count)] + (int64_t)below(3) - 1;
  default: return (int64_t)below(12);
  }
}

static uint64_t word(int kind) {
  union { uint64_t bits; double real; float reals[2]; } made;
  switch (kind) {
  case POINTER: return below(16) ? (uint64_t)region(below(REGIONS)) + BELOW + 8 * below(32) : 0;
  case INTEGER: return integer();
  case BOOLEAN: return below(2);
  case INTEGERS: return (uint64_t)integer() << 32 | (uint32_t)integer();
  case DOUBLE: made.real = (int16_t)integer() + below(4) / 4.0; return made.bits;
  default:
    for (int half = 0; half < 2; half++) made.reals[half] = (int16_t)integer() + below(4) / 4.0f;
    return made.bits;
  }
}

static void mix(uint64_t value) { digest = (digest ^ value) * 0x9E3779B97F4A7C15u, digest ^= digest >> 29; }

/* The harness calls these three, with room for two words. */
void draw(uint64_t *slot, int kind) { slot[0] = word(kind), slot[1] = word(kind); }

void note(const uint64_t *slot) { mix(slot[0]), mix(slot[1]); }

/* Each version lays its stack out in its own way. */
void note_pointer(char *const *slot) {
  mix(*slot < stack_top && *slot > (char *)__builtin_frame_address(0) ? 1 : (uint64_t)*slot);
}

static void fill(uint64_t *memory) {
  for (int at = 0; at < PERIOD; at++)
    memory[at] = word(below(4) < pointer_share ? POINTER : usual_kind < KINDS ? usual_kind : below(KINDS));
  for (int at = PERIOD; at < BYTES / 8; at++) memory[at] = memory[at - PERIOD];
}

static void read_back(uint64_t *memory) {
  for (int at = 0; at < BYTES / 8; at++) mix(memory[at]);
}

static void on_all_memory(void (*act)(uint64_t *)) {
  for (int number = 0; number < REGIONS; number++) act(region(number));
  for (int number = 0; globals[number]; number++) act(globals[number]);
}

/* So that a variable which a callee was to set reads the same in every version. */
__attribute__((noinline)) static void clear_stack(void) {
  char room[BYTES];
  explicit_bzero(room, sizeof room);
}

static void set_timer(long microseconds) {
  setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {0, microseconds}}, NULL);
}

static void leave(int signal_number) { siglongjmp(escape, signal_number); }

/* 0, or the signal that ended it. */
static int run(int version, int trial) {
  state = trial, digest = 0, pointer_share = trial % 5, usual_kind = 1 + trial / 5 % KINDS;
  on_all_memory(fill);
  int ending = sigsetjmp(escape, 1);
  if (!ending) {
    set_timer(version < 2 ? MICROSECONDS : 10 * MICROSECONDS);
    clear_stack();
    versions[version]();
  }
  set_timer(0);
  on_all_memory(read_back);
  return ending;
}

int main(void) {
  static char signal_stack[1 << 16];
  stack_top = __builtin_frame_address(0);
  sigaltstack(&(stack_t){.ss_sp = signal_stack, .ss_size = sizeof signal_stack}, NULL);
  const int endings[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGVTALRM};
  for (unsigned at = 0; at < sizeof endings / sizeof *endings; at++)
    sigaction(endings[at], &(struct sigaction){.sa_handler = leave, .sa_flags = SA_ONSTACK}, NULL);
  for (int number = 0; number < REGIONS; number++)
    if (mmap(region(number), BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != region(number))
      return 1;

  int compared = 0, differing = 0;
  for (int trial = 0, hangs = 0; trial < TRIALS && hangs < MOST_HANGS && !differing; trial++) {
    int ending = run(0, trial);
    uint64_t expected = digest;
    hangs += ending == SIGVTALRM;
    if (ending || run(1, trial) || digest != expected) continue;
    compared++;
    differing += run(2, trial) || digest != expected;
  }
  printf("%d %d\n", compared, differing);
}
