// Each nest runs apart from its function, on made-up data. A comment names a size that it must be tried at.
#include <algorithm>
#include <vector>

void columns(float *y, const float *x, unsigned rows, unsigned width) {
  for (unsigned j = 0; j < width; j++) // at 64 12
    for (unsigned k = 0; k < rows; k++) y[j] += x[k * width + j];
}

struct Filter {
  std::vector<std::vector<double>> taps;
  std::vector<double> out;
  int length;
  void run(const std::vector<double> &in);
};
void Filter::run(const std::vector<double> &in) {
  for (size_t i = 0; i < out.size(); i++) { // at 200 200
    double sum = 0;
    for (int k = 0; k < length; k++) sum += taps[i][k] * in[k];
    out[i] = sum;
  }
}

extern int table[50];
int find(int key, int n) {
  for (int i = 0; i < n; i++) // at 50
    if (table[i] == -key) return i;
  return -1;
}

template <class T> T greatest(const T *first, const T *last) {
  T most = 0;
  for (; first != last; ++first) most = std::max(most, *first); // at 4194304
  return most;
}
template float greatest(const float *, const float *);
template double greatest(const double *, const double *);
