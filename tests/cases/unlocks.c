#include <math.h>
#include <stdio.h>
void show(int *a, int n) { for (int i = 0; i < n; i++) printf("%d", a[i]); }
void roots(float *out, const float *in, int n) {
  for (int i = 0; i < n; i++) out[i] = sqrtf(in[i]);
}
void bright(int *out, const int *in, int n) { for (int i = 0; i < n; i++) out[i] = in[i] * 3 + in[in[0]]; }
void prefix(int *a, int n) { for (int i = 1; i < n; i++) a[i] += a[i - 1]; }
void wide(long *restrict a, const double *restrict b, int n) { for (int i = 0; i < n; i++) a[i] = b[i]; }
float dot(const float *a, const float *b, int n) {
  float s = 0; /* </pre><script>alert(1)</script> */
  for (int i = 0; i < n; i++) s += a[i] * b[i];
  return s;
}
float norm(const float *a, int n) { float s = 0; for (int i = 0; i < n; i++) s += sqrtf(a[i]); return s; }
void rows(int out[], const int in[], int n) { for (int i = 0; i < n; i++) out[i] = in[i] * 3 + in[in[0]]; }
