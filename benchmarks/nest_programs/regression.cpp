// Least squares for many responses with newmat: mix the features, fit by QR, and report the residuals.
#include <cstdio>

#include "newmatap.h"

using namespace NEWMAT;

static Matrix sample(int rows, int columns) {
  static unsigned seed = 1;
  Matrix result(rows, columns);
  for (int i = 0; i < rows * columns; i++) result.Store()[i] = ((seed = seed * 69069 + 1) >> 8) / 16777216.0 - 0.5;
  return result;
}

int main() {
  const int observations = 2000, features = 300, responses = 100;
  const Matrix design = sample(observations, features) * sample(features, features);
  const Matrix observed = design * sample(features, responses) + sample(observations, responses);
  Matrix orthogonal = design, rest = observed, projected;
  UpperTriangularMatrix triangle;
  QRZ(orthogonal, triangle);
  QRZ(orthogonal, rest, projected);
  const Matrix weights = triangle.i() * projected, residuals = observed - design * weights;
  for (int j = 1; j <= responses; j++) std::printf("%a %a\n", weights(1, j), residuals.Column(j).SumSquare());
}
