// Loops for `explain`, and beside some of them what its advice makes of them.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>
using Reals = std::vector<float>;

struct Mask {
  std::vector<unsigned char> bits;
  unsigned char key;
  void flip();
  void flip_with_locals();
};
void Mask::flip() {
  for (std::size_t i = 0; i < bits.size(); i++)
    bits[i] ^= key;
}
void Mask::flip_with_locals() {
  unsigned char *data = bits.data(), own = key;
  for (std::size_t i = 0, size = bits.size(); i < size; i++)
    data[i] ^= own;
}

template <class T> void deepen(std::vector<T> &v) {
  for (std::size_t i = 0; i < v.size(); i++)
    v[i] = v[i] * 3;
}
template void deepen(std::vector<unsigned char> &);
template void deepen(std::vector<int> &);

float total(const Reals &v) { return std::accumulate(v.begin(), v.end(), 0.f); }
int whole_total(const std::vector<int> &v) { return std::accumulate(v.begin(), v.end(), 0); }
void roots(Reals &v) {
  std::transform(v.begin(), v.end(), v.begin(), [](float x) { return std::sqrt(x); });
}
void plain_roots(Reals &v) {
  for (float &x : v) x = std::sqrt(x);
}
bool has(const std::vector<int> &v, int key) { return std::find(v.begin(), v.end(), key) != v.end(); }
bool plain_has(const std::vector<int> &v, int key) {
  for (int x : v)
    if (x == key) return true;
  return false;
}
long least(const Reals &v) { return std::min_element(v.begin(), v.end()) - v.begin(); }
long plain_least(const Reals &v) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < v.size(); i++)
    if (v[i] < v[best]) best = i;
  return best;
}
void show(float);
void show_all(Reals &v) {
  v.resize(99, 1.5f);
  std::for_each(v.begin(), v.end(), [](float x) { show(x); });
}
