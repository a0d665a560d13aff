/* Nests under OpenMP. One takes lanes on its parallel loop, and the others are rewritten inside theirs. */
#include <omp.h>
#include <stdio.h>
enum { N = 203 };
float w[N * N], x[N], y[N * N], by_thread[N];

void on_the_loop(float *out, const float *in, int n) {
  int j, k;
#ifdef _OPENMP
#pragma omp parallel for private(k) // Rows are independent.
#endif
  for (j = 0; j < n; j++) {
    float sum = 0;
    for (k = 0; k < n; k++) sum += w[k * n + j] * in[k];
    out[j] = sum;
  }
  printf("line %d\n", __LINE__);
}

void inside_the_loop(float *out, int n) {
#pragma omp parallel for default(none) shared(out, n, w, by_thread) schedule(static, 1)
  for (int i = 0; i < n; i++) {
    by_thread[i] = omp_get_thread_num();
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += w[i * n + k] * w[k * n + j];
      out[i * n + j] = sum;
    }
  }
}

int main(int count, char **words) {
  for (int i = 0; i < N * N; i++) w[i] = x[i % N] = 1.0f / (i + count);
  inside_the_loop(y, N - count);
  for (int n = 0; n <= N; n += 29) on_the_loop(y + n * 100, x, n + count - 1);
  for (int i = 0; i < N * N; i += 7) printf("%a %a\n", y[i], by_thread[i % N]);
}
