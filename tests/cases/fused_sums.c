/* For AArch64, LLVM vectorizes a sum of products in order, and then rounds each product by itself. */
int printf(const char *, ...);

enum { N = 53 };
float a[N * N], b[N * N], c[N * N];
#define APART __attribute__((noinline))

APART void sum_in_the_source(float *y, const float *m, const float *x, int n) {
  for (int i = 0; i < n; i++) {
    float s = 0;
    for (int k = 0; k < n; k++) s += m[i * n + k] * x[k];
    y[i] = s;
  }
}

/* Only with its loops swapped does this have a sum. */
APART void sum_in_a_copy(float *y, const float *m, const float *x, int n) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++) y[i] += m[i * n + k] * x[k];
}

APART void product(float *y, const float *m, const float *x, int n) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) y[i * n + j] += m[i * n + k] * x[k * n + j];
}

APART void column_sums(float *y, const float *m, const float *x, int n) {
  for (int j = 0; j < n; j++) {
    float s = 0;
    for (int k = 0; k < n; k++) s += m[k * n + j] - x[k];
    y[j] = s;
  }
}

int main(int argc, char **argv) {
  __typeof__(product) *volatile all[] = {sum_in_the_source, sum_in_a_copy, product, column_sums};
  for (int i = 0; i < N * N; i++) a[i] = 1.0f / (i % 97 + argc), b[i] = 1.0f / (i % 89 + 2 + argc);
  for (int f = 0; f < 4; f++) {
    all[f](c, a, b, N - 1 + argc);
    for (int i = 0; i < N * N; i++) printf("%a\n", c[i]);
  }
}
