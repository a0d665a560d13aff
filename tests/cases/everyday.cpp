// Each function whose name starts with `fast` is to be rewritten. main prints all that they compute.
#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <vector>
#define KEPT __attribute__((noinline))
typedef std::vector<float> Floats;
typedef std::vector<unsigned char> Bytes;

struct Frame {
  Bytes pixels;
  unsigned char lift, mode;
  void fast_members(), fast_modes(const Frame &);
};
KEPT void Frame::fast_members() {
  for (std::size_t i = 0; i < pixels.size(); i++) pixels[i] += lift;
}
KEPT void Frame::fast_modes(const Frame &other) {
  for (std::size_t i = 0; i < pixels.size(); i++) switch (mode) {
    case 0: pixels[i] ^= other.pixels[i]; break;
    case 1: pixels[i] = std::max(pixels[i], other.pixels[i]); break;
    default: pixels[i] -= lift;
  }
}

struct View { unsigned char *data; int count; unsigned char bytes[400]; };
KEPT void fast_bound_in_reach(View *view) {
  for (int i = 0; i < view->count; i++) view->data[i] &= 7;
}

KEPT Floats::iterator fast_roots(Floats::iterator at, Floats::iterator end) {
  for (; at != end; ++at) *at = std::sqrt(*at);
  return at;
}
KEPT std::size_t fast_first_least(const Floats &x) {
  std::size_t best = 0;
  for (std::size_t i = 1; i < x.size(); i++)
    if (x[i] < x[best]) best = i;
  return best;
}
KEPT int fast_last_greatest(const Floats &x, float &greatest) {
  int at = -1;
  for (std::size_t i = 0; i < x.size(); i++)
    if (x[i] >= greatest) { greatest = x[i]; at = i; }
  return at;
}
KEPT float fast_taking_nan(const float *x, int n) {
  float top = x[0];
  for (int i = 1; i < n; i++) top = top > x[i] ? top : x[i];
  return top;
}
KEPT float fast_range(const float *x, int n, float least, float greatest) {
  for (int i = 0; i < n; i++)
    if (x[i] < least) least = x[i];
    else if (x[i] > greatest) greatest = x[i];
  return greatest - least;
}
KEPT float fast_fmax(const float *x, int n, float top) {
  for (int i = 0; i < n; i++) top = fmaxf(top, x[i]);
  return top;
}
KEPT bool fast_contains(const Bytes &text, unsigned char key) {
  for (unsigned char letter : text)
    if (letter == key) return true;
  return false;
}
std::array<int, 200> table;
KEPT int fast_sentinel(int key, int bound) {
  int i = 0;
  while (i < bound && table[i] != key) i++;
  return i;
}
KEPT long fast_position(const Bytes &text, Bytes::const_iterator at, unsigned char key) {
  while (at != text.end() && *at != key) ++at;
  return at - text.begin();
}
KEPT void fast_replace(Bytes &text, unsigned char from, unsigned char to) {
  for (std::size_t i = 0; i < text.size(); i++) text[i] = text[i] == from ? to : text[i];
}
KEPT void fast_short_rows(float *y, const float *gain, int rows, int channels) {
  for (int i = 0; i < rows; i++)
    for (int c = 0; c < channels; c++) y[i * channels + c] *= gain[c];
}
KEPT float fast_tail(float *sums, const float *x, int rows, int columns) {
  float top = 0;
  for (int j = 0; j < columns; j++) {
    float sum = 0;
    for (int i = 0; i < rows; i++) sum += x[i * columns + j];
    sums[j] = sum - top;
    if (sums[j] > top) top = sums[j];
  }
  return top;
}

#ifndef STORED
KEPT void fast_decay(Floats &x, float rate) {
  for (std::size_t i = 0; i < x.size(); i++) x[i] = std::sqrt(x[i]) * std::exp(rate);
}
template <class T> struct Grid {
  std::vector<std::vector<T>> rows;
  const T &operator()(int i, int j) const { return rows[i][j]; }
};
template <class T, int Scale> KEPT void fast_template(std::vector<T> &sums, const Grid<T> &grid, int n) {
  for (int j = 0; j < n; j++) {
    T sum = 0;
    for (int i = 0; i < n; i++) sum += grid(i, j) * Scale;
    sums[j] = sum;
  }
}
template <class F> KEPT void fast_lambda(Bytes &bytes, F change) {
  for (std::size_t i = 0; i < bytes.size(); i++) bytes[i] = change(bytes[i]);
}
KEPT int fast_captured_sum(Bytes &bytes) {
  int sum = 0;
  auto add = [&](int value) { sum += value; };
  for (std::size_t i = 0; i < bytes.size(); i++) {
    add(bytes[i]++);
    sum += 1;
  }
  return sum;
}
#endif

unsigned state = 1;
int rates[] = {1, 999};
KEPT int draw(int limit) { return ((state = state * 1103515245 + 12345) >> 16) % limit; }
template <class T> KEPT void show(const std::vector<T> &values) {
  unsigned long hash = 0;
  for (std::size_t at = 0; at < values.size() * sizeof(T); at++) hash = hash * 31 + ((unsigned char *)values.data())[at];
  std::printf("%lx ", hash);
}
template <class T> KEPT std::vector<T> drawn(int count, int limit, int least = 0) {
  std::vector<T> values;
  while (count--) values.push_back(T(draw(limit) + least));
  return values;
}

void run(int n) {
  Frame frame = {drawn<unsigned char>(n, 256), 9, 0}, other = {drawn<unsigned char>(n, 200), 1, 0};
  frame.fast_members();
  for (frame.mode = 0; frame.mode < 3; frame.mode++) frame.fast_modes(other), frame.fast_modes(frame), frame.fast_modes(other);
  show(frame.pixels);
  for (bool is_reached : {false, true}) {
    View view = {0, 0x118, {}};
    std::memset(view.bytes, 255, sizeof view.bytes);
    view.data = is_reached ? (unsigned char *)&view.count : view.bytes;
    fast_bound_in_reach(&view);
    show(Bytes(view.bytes, view.bytes + 400));
  }

  for (int least : {0, -1}) {
    Floats x = drawn<float>(n, 50, least);
    errno = 0;
    std::printf("%d ", fast_roots(x.begin(), x.end()) == x.end());
    std::printf("%d ", errno);
    show(x);
  }
  for (int kind = 0; kind < 4; kind++) {
    Floats x = drawn<float>(n, kind ? 1 : 9);
    for (float &value : x) value = draw(2) ? value : -value;
    if (kind > 1) x[kind == 2 ? 0 : n / 2] = NAN;
    float greatest = -9;
    std::printf("%zu %d ", fast_first_least(x), fast_last_greatest(x, greatest));
    std::printf("%a %a ", greatest, fast_taking_nan(x.data(), n));
    std::printf("%a %a ", fast_range(x.data(), n, x[0], x[0]), fast_range(x.data(), n, 99, -99));
    std::printf("%a ", fast_fmax(x.data(), n, x[0]));
  }
  for (int at = 0; at < 200; at++) table[at] = at;
  std::printf("%d %d %d ", fast_contains(other.pixels, other.pixels.back()), fast_contains(other.pixels, 222), fast_sentinel(n % 200, 200));
  std::printf("%d %d ", fast_sentinel(-1, n % 200), fast_sentinel(n % 200, 1 << 30));
  std::printf("%ld ", fast_position(other.pixels, other.pixels.begin() + n / 9, draw(200)));
  fast_replace(other.pixels, other.pixels[0], 7), show(other.pixels);
  Floats rows = drawn<float>(n * 140, 99), gain = drawn<float>(33, 9), sums(n);
  fast_short_rows(rows.data(), gain.data(), 130, n % 33);
  std::printf("%a ", fast_tail(sums.data(), rows.data(), 20, n));
  show(rows), show(sums);
#ifndef STORED
  for (int rate : rates) {
    Floats x = drawn<float>(n, 50, -1);
    errno = 0, fast_decay(x, rate);
    std::printf("%d %a ", errno, std::fabs(x[0]));
  }
  Grid<float> reals;
  Grid<int> wholes;
  std::vector<int> counts(n);
  for (int i = 0; i < n; i++) reals.rows.push_back(drawn<float>(n, 99)), wholes.rows.push_back(drawn<int>(n, 99));
  fast_template<float, 3>(sums, reals, n), show(sums);
  fast_template<float, 5>(reals.rows[0], reals, n), show(reals.rows[0]);
  fast_template<int, 3>(counts, wholes, n), show(counts);
  int gain_by_reference = draw(9), bias = draw(9);
  fast_lambda(frame.pixels, [&gain_by_reference, bias](int value) { return value * gain_by_reference + bias; });
  fast_lambda(frame.pixels, [&](int value) { return value ^ frame.pixels[0]; });
  std::printf("%d ", fast_captured_sum(frame.pixels));
  show(frame.pixels);
#endif
  std::puts("");
}

// This runs before main, and before any library could have asked the processor what it has.
int early = (run(100), 0);
int main() {
  for (int n = 1; n < 140; n++) run(n);
}
