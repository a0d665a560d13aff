// What `--hint 16,1` does with each loop. A "want" comment holds part of the reason, or "hint".
#include <algorithm>
#include <array>
#include <cstdint>
#include <list>
#include <vector>

namespace shapes {
struct Point {
  int x, y;
  int sum() const { return x + y; }
};
struct Filter {
  virtual int apply(int) const;
};

class Signal {
 public:
  void scale(int by);
  void filter(const Filter &filter);

 private:
  std::vector<short> samples_;
};

void Signal::scale(int by) {
  for (auto &sample : samples_) sample = short(sample * by);                 // want hint
}
void Signal::filter(const Filter &filter) {
  for (auto &sample : samples_) sample = short(filter.apply(sample));        // want can't be seen
}
}  // namespace shapes

int containers(const std::vector<shapes::Point> &points, std::array<int, 4000> &a, std::list<int> &list) {
  int total = 0;
  for (const auto &point : points) total += point.sum();                     // want hint
  for (size_t i = 0; i < a.size(); i++) a[i] = std::clamp(a[i], -9, 9);      // want hint
  for (auto it = points.begin(); it != points.end(); ++it) total ^= it->x;   // want hint
  for (int value : list) total += value;                                     // want not a contiguous
  for (size_t i = 0; i < points.size(); i++) total += points.at(i).y;        // want calls 'at'
  return total;
}

int in_a_lambda(const int *values, int n) {
  return [](const int *x, int count) {
    int total = 0;
    for (int i = 0; i < count; i++) total += x[i];                           // want hint
    return total;
  }(values, n);
}

template <int Gain> void amplify(int *values, int n) {
  for (int i = 0; i < n; i++) values[i] *= Gain;                             // want hint
}
template void amplify<3>(int *, int);

template <class T> void negate(T *values, int n) {
  for (int i = 0; i < n; i++) values[i] = -values[i];                        // want template arguments
}
template void negate(int *, int);

template <class T> struct Specializable {
  static int at(int i) { return i; }
  static const int gap = 0;
  static void step(int *a, int n) {
    for (int i = 0; i < n; i++) a[at(i)] = a[i] + 1;                         // want template arguments
    for (int i = 0; i < n; i++) a[i + gap] = a[i] + 1;                       // want template arguments
  }
};
template struct Specializable<int>;
