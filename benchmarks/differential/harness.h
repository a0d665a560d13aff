/* What the generated programs share. */
#pragma once
#ifdef __cplusplus
extern "C" {
#endif

/* Every access of a generated loop is within an array of SIZE, from a pointer to its element BASE. */
enum { SIZE = 1400, BASE = 300 };

void fill(void *array, int width, int is_real, unsigned seed);
int hidden(int value);
/* The greatest multiple of `step` that exceeds neither `n` nor `limit`. */
long fitting(int n, int limit, int step);
/* These make data a part of the loop's result. */
void keep_array(const void *array, int width, int is_real);
void keep(const void *bytes, long count);
/* Prints a hash of what `call` keeps, or that it crashed. */
void attempt(int loop, void (*call)(void));

/* Calls a loop as it is compiled on its own, with many trip counts and overlaps. */
#define EXERCISE(name, T) \
  void exercise_##name(void (*function)(T *, const T *, const T *, T, int, int), int d, int may_overlap)
#define FOR_EACH_TYPE(DO) \
  DO(unsigned_char, unsigned char); DO(unsigned_short, unsigned short); DO(unsigned, unsigned); \
  DO(unsigned_long, unsigned long); DO(float, float); DO(double, double)
FOR_EACH_TYPE(EXERCISE);

#ifdef __cplusplus
}
#endif

#define FILL(array, seed) fill(array, sizeof *array, (__typeof__(*array))0.5 != 0, seed)
#define KEEP(array) keep_array(array, sizeof *array, (__typeof__(*array))0.5 != 0)
#define ADD_TO(sum, item) do { (sum) += (item); } while (0)
#define SCALED(a, b, c) ((a) * (b) + (c))
#define CLAMP(v, low, high) ((v) < (low) ? (low) : (v) > (high) ? (high) : (v))
#define EIGHT(k) k, k + 1, k + 2, k + 3, k + 4, k + 5, k + 6, k + 7
#define THIRTY_TWO(k) EIGHT(k), EIGHT(k + 8), EIGHT(k + 16), EIGHT(k + 24)
#define RAMP(k) THIRTY_TWO(k), THIRTY_TWO(k + 32), THIRTY_TWO(k + 64), THIRTY_TWO(k + 96)
#define SIMD_4 _Pragma("omp simd safelen(4)")
