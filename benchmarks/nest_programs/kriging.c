/* Gaussian-process regression with GSL: a kernel matrix, its Cholesky factor, and predictions with variances. */
#include <gsl/gsl_blas.h>
#include <gsl/gsl_linalg.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { KNOWN = 1100, ASKED = 300, FEATURES = 48 };
static unsigned seed = 1;

static gsl_matrix *sample(size_t count) {
  gsl_matrix *points = gsl_matrix_alloc(count, FEATURES);
  for (size_t i = 0; i < count * FEATURES; i++) points->data[i] = ((seed = seed * 69069 + 1) >> 8) / 16777216.0 - 0.5;
  return points;
}

static double squared_length(const gsl_matrix *points, size_t row) {
  gsl_vector_const_view point = gsl_matrix_const_row(points, row);
  double result;
  gsl_blas_ddot(&point.vector, &point.vector, &result);
  return result;
}

static gsl_matrix *kernel(const gsl_matrix *rows, const gsl_matrix *columns) {
  gsl_matrix *result = gsl_matrix_calloc(rows->size1, columns->size1);
  double lengths[KNOWN];
  gsl_blas_dgemm(CblasNoTrans, CblasTrans, 2, rows, columns, 0, result);
  for (size_t j = 0; j < columns->size1; j++) lengths[j] = squared_length(columns, j);
  for (size_t i = 0; i < rows->size1; i++) {
    double own = squared_length(rows, i), *row = result->data + i * result->tda;
    for (size_t j = 0; j < columns->size1; j++) row[j] = exp((row[j] - own - lengths[j]) / 8);
  }
  return result;
}

int main(int argc, char **argv) {
  if (argc > 1) seed = atoi(argv[1]);
  gsl_matrix *known = sample(KNOWN), *asked = sample(ASKED);
  gsl_matrix *factor = kernel(known, known), *cross = kernel(asked, known);
  gsl_vector *weights = gsl_vector_alloc(KNOWN), *means = gsl_vector_calloc(ASKED);
  for (size_t i = 0; i < KNOWN; i++) {
    factor->data[i * KNOWN + i] += 0.01;
    weights->data[i] = sin(known->data[i * FEATURES] * 3) + known->data[i * FEATURES + 1];
  }
  gsl_linalg_cholesky_decomp1(factor);
  gsl_linalg_cholesky_svx(factor, weights);
  gsl_blas_dgemv(CblasNoTrans, 1, cross, weights, 0, means);
  gsl_blas_dtrsm(CblasRight, CblasLower, CblasTrans, CblasNonUnit, 1, factor, cross);
  for (size_t i = 0; i < ASKED; i++) printf("%a %a\n", means->data[i], 1 - squared_length(cross, i));
  return 0;
}
