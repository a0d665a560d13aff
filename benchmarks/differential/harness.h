/* What the generated programs share. */
#pragma once
#ifdef __cplusplus
extern "C" {
#endif

/* Every access of a generated loop is within an array of SIZE, from a pointer to its element BASE. */
enum { SIZE = 1400, BASE = 300 };

void fill(void *array, int width, int is_real, unsigned seed);
void show(int loop, const void *array, int width, int is_real);
int hidden(int value);

#ifdef __cplusplus
}
#endif

#define FILL(array, seed) fill(array, sizeof *array, (__typeof__(*array))0.5 != 0, seed)
#define SHOW(loop, array) show(loop, array, sizeof *array, (__typeof__(*array))0.5 != 0)
#define ADD_TO(sum, item) do { (sum) += (item); } while (0)
#define EIGHT(k) k, k + 1, k + 2, k + 3, k + 4, k + 5, k + 6, k + 7
#define THIRTY_TWO(k) EIGHT(k), EIGHT(k + 8), EIGHT(k + 16), EIGHT(k + 24)
#define RAMP(k) THIRTY_TWO(k), THIRTY_TWO(k + 32), THIRTY_TWO(k + 64), THIRTY_TWO(k + 96)
#define SIMD_4 _Pragma("omp simd safelen(4)")
