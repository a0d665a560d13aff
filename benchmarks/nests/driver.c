/* Times a kernel, and measures the core's peak. It is built once, by plain clang. */
#include <time.h>

#include "kernels/globals.h"

int readings[SENSORS][SENSORS];
double tracer[CELLS][CELLS], moved[CELLS][CELLS];
int account_ids[ACCOUNTS];
/* Of the last call. It means nothing unless the kernel returns an integer. */
int returned;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec * 1e-9;
}

/* Each kernel takes at most six integers and pointers, which all go in registers. */
double seconds_per_call(int (*kernel)(long, long, long, long, long, long), const long *x, long calls) {
  double start = now();
  for (long call = 0; call < calls; call++) returned = kernel(x[0], x[1], x[2], x[3], x[4], x[5]);
  return (now() - start) / calls;
}

#if defined __AVX512F__
enum { WIDTH = 16 };
#elif defined __AVX__
enum { WIDTH = 8 };
#else
enum { WIDTH = 4 };
#endif
typedef float vector __attribute__((ext_vector_type(WIDTH)));
volatile vector seen = 0.5f;

/* Operations on floats in a second, from multiply-adds that wait for nothing. */
__attribute__((min_vector_width(32 * WIDTH))) double peak_flops(void) {
  enum { CHAINS = 12, ROUNDS = 1000000 };
  vector sums[CHAINS], factor = seen, addend = seen;
  for (int chain = 0; chain < CHAINS; chain++) sums[chain] = seen;
  double start = now();
  for (int round = 0; round < ROUNDS; round++)
    for (int chain = 0; chain < CHAINS; chain++) sums[chain] = sums[chain] * factor + addend;
  for (int chain = 0; chain < CHAINS; chain++) seen = sums[chain];
  seen = factor;
  return 2.0 * WIDTH * CHAINS * ROUNDS / (now() - start);
}
