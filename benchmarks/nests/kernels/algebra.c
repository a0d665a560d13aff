/* Linear algebra. */
#include <stddef.h>

struct matrix { int rows, columns; double *cells; };
#define AT(m, r, c) ((m)->cells[(r) * (m)->columns + (c)])

void matrix_product(int height, int width, int depth, const float *left, const float *right, float *out) {
  for (int row = 0; row < height; row++)
    for (int column = 0; column < width; column++) {
      float sum = 0;
      for (int k = 0; k < depth; k++) sum += left[row * depth + k] * right[k * width + column];
      out[row * width + column] = sum;
    }
}

void product_of_rows(int n, double **a, double **b, double **c) {
  int i, j, k;
  for (i = 0; i < n; i++)
    for (j = 0; j < n; j++) {
      c[i][j] = 0.0;
      for (k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
    }
}

void residual(int m, int n, const double a[m][n], const double x[n], const double b[m], double r[m]) {
  for (int i = 0; i < m; i++) {
    r[i] = b[i];
    for (int j = 0; j < n; j++) r[i] -= a[i][j] * x[j];
  }
}

void forward_substitution(size_t n, const double *lower, const double *b, double *x) {
  for (size_t i = 0; i < n; i++) {
    const double *row = lower + i * n;
    double rest = b[i];
    for (size_t j = 0; j < i; j++) rest -= row[j] * x[j];
    x[i] = rest / (1 + row[i]);
  }
}

void gram_triangle(unsigned count, unsigned length, const float *vectors, float *gram) {
  for (unsigned i = 0; i < count; i++)
    for (unsigned j = 0; j <= i; j++) {
      const float *u = vectors + (size_t)i * length, *v = vectors + (size_t)j * length;
      float dot = 0;
      for (unsigned k = 0; k != length; k++) dot += u[k] * v[k];
      gram[(size_t)i * count + j] = dot;
    }
}

void add_product(const struct matrix *a, const struct matrix *b, struct matrix *c) {
  for (int i = 0; i < a->rows; i++)
    for (int k = 0; k < a->columns; k++) {
      double factor = AT(a, i, k);
      for (int j = 0; j < b->columns; j++) AT(c, i, j) += factor * AT(b, k, j);
    }
}

void reflect_columns(int m, int n, const double *normal, double *a) {
  int i, j;
  double along;
  for (j = 0; j < n; j++) {
    along = 0;
    for (i = 0; i < m; i++) along += normal[i] * a[i * n + j];
    for (i = 0; i < m; i++) a[i * n + j] -= along * normal[i];
  }
}

void packed_sparse_product(int rows, int each, const int *where, const float *values, const float *x, float *y) {
  for (int row = 0; row < rows; row++)
    for (int k = 0; k < each; k++) y[where[row * each + k]] += values[row * each + k] * x[row];
}

void squared_norm(const struct matrix *a, double *norm) {
  double sum = 0;
  for (int i = 0; i < a->rows; i++)
    for (int j = 0; j < a->columns; j++) sum += AT(a, i, j) * AT(a, i, j);
  *norm = sum;
}
