// Nests that a rewrite could get wrong in C++ alone. Each prints a hash of its result.
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <vector>

#define NOINLINE __attribute__((noinline))
#define ARGUMENTS int n, int m, float *y, const float *w
enum { N = 37, M = 67 };
static float out[M], ws[N * M];
int rows = N, columns = M;

static void show(const char *name) {
  unsigned long hash = 0;
  for (size_t at = 0; at < sizeof out; at++) hash = hash * 31 + ((const unsigned char *)out)[at];
  printf("%s %lx\n", name, hash);
}

struct Row {
  const float *start;
  const float &operator[](int at) const { return start[at]; }
};
NOINLINE void keeps_the_bits(ARGUMENTS, Row row) {
  for (int j = 0; j < m; j++) {
    int s = 0;
    for (int k = 0; k < n; k++) s ^= reinterpret_cast<const int &>(row[k * m + j]);
    y[j] = s;
  }
}

NOINLINE void casts_the_bits(ARGUMENTS) {
  for (int j = 0; j < m; j++) { int s = 0; for (int k = 0; k < n; k++) s ^= __builtin_bit_cast(int, w[k * m + j]); y[j] = s; }
}

NOINLINE void zero_of_its_type(ARGUMENTS, float gain) {
  for (int j = 0; j < m; j++) { float s = decltype(gain)(); for (int k = 0; k < n; k++) s += w[k * m + j]; y[j] = s; }
}

namespace {
float gamma = 2;
NOINLINE void hides_a_function(ARGUMENTS) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / gamma;
}
}

struct Filter { static constexpr float taps[3] = {0.5f, 0.25f, 2}; };
NOINLINE void constant_without_definition(ARGUMENTS) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / Filter::taps[1];
}

struct Handle {
  float first, second, third;
  float *operator&() { return &second; }
};
NOINLINE void own_address(ARGUMENTS, Handle &handle) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / handle.second;
}

struct First { float a = 2; };
struct Second { float b = 3; };
struct Both : First, Second {};
NOINLINE void second_base(ARGUMENTS, Both both[]) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / both->b;
}

NOINLINE void default_argument(ARGUMENTS, const float gain = 1) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / gain;
}

static int calls;
static float counted(float value, int divisor = (calls++, 2)) { return value / divisor; }
NOINLINE void default_with_an_effect(ARGUMENTS) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += counted(w[k * m + j]);
  y[0] = calls;
}

NOINLINE void constant_test_with_an_effect(ARGUMENTS) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) do y[j] += w[k * m + j]; while (y[j]++, 0);
}

enum class Flag : bool { no, yes };
NOINLINE void converts_as_a_bool(ARGUMENTS) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += int(static_cast<Flag>(k + j));
}

template <int Step> NOINLINE void stepping(ARGUMENTS) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k += Step) y[j] += w[k * m + j];
}

enum class Width : int {};
constexpr Width operator/(Width, Width) { return Width(3); }
NOINLINE void scoped_enums(ARGUMENTS, Width width, const Width &parts) {
  for (int j = 0; j < int(width) / int(parts); j++) for (int k = 0; k < int(parts); k++) y[j] += w[k * m + j] / int(width);
}

namespace { struct Tag { char bytes[3]; }; }
template <class> struct Gain { static float value; };
template <class T> float Gain<T>::value = sizeof(T);
NOINLINE void without_a_name(ARGUMENTS) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / Gain<Tag>::value;
}

namespace inner {
struct First { char bytes[5]; };
NOINLINE void argument_of_the_same_name(ARGUMENTS) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / Gain<::First>::value;
}
}

NOINLINE void pointer_of_an_iterator(ARGUMENTS, std::vector<float>::iterator at) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += at.base()[k * m + j];
}

NOINLINE void stepped_iterator(ARGUMENTS, std::vector<float> &gains) {
  auto gain = gains.begin();
  auto &same = ++gain;
  for (int j = 0; j < m; j++, ++gain) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / *gain;
  y[0] = same - gains.begin();
}

struct Pixel { unsigned char red, green, blue, alpha; };
NOINLINE void number_as_a_struct(ARGUMENTS, unsigned colour) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / reinterpret_cast<Pixel &>(colour).green;
}

constexpr float tuned(float a, float b) { return a * b - 0.07f; }
NOINLINE void table_of_the_front_end(ARGUMENTS) {
  for (int j = 0; j < m; j++) {
    constexpr float table[2] = {tuned(0.1f, 0.7001f), 1};
    for (int k = 0; k < n; k++) y[j] += w[k * m + j] / table[0];
  }
}

NOINLINE void static_of_a_lambda(ARGUMENTS) {
  static float gain = w[1];
  auto scaled = [](float value) { return value / gain; };
  if (float gain = w[2])
    for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += scaled(w[k * m + j]);
}

namespace { float depth = 2; namespace deep { float depth = 7; } }
NOINLINE void named_by_using(ARGUMENTS) {
  for (int j = 0; j < m; j++) { using deep::depth; for (int k = 0; k < n; k++) y[j] += w[k * m + j] / depth; }
  y[0] = depth;
}

// No text before these nests could name their variables, and one that doesn't compile costs the file all its rewrites.
NOINLINE void never_captured(ARGUMENTS) {
  constexpr struct { float gain; } settings = {3};
  [n, m, y, w] { for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / settings.gain; }();
}

static float ratio(float a, float b) { return a / b; }
template <class... Inputs> NOINLINE void in_a_pack(int n, int m, float *y, Inputs... inputs) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += ratio(inputs[k * m + j]...);
}

class Secret { struct Traits { static float gain; }; public: static void run(ARGUMENTS); };
template <class Traits> NOINLINE void with_traits(ARGUMENTS) {
  for (int j = 0; j < m; j++) for (int k = 0; k < n; k++) y[j] += w[k * m + j] / Traits::gain;
}
struct LaterTraits { static float gain; };
float LaterTraits::gain = 3, Secret::Traits::gain = 5;
void Secret::run(ARGUMENTS) { with_traits<Traits>(n, m, y, w); }

#define RUN(call) (memset(out, 0, sizeof out), call, show(#call))
#define USUAL rows, columns, out, ws

int main() {
  Handle handle = {1, 2, 3};
  Both both[1];
  for (int at = 0; at < N * M; at++) ws[at] = cosf(at * rows);
  RUN(keeps_the_bits(USUAL, Row{ws})), RUN(casts_the_bits(USUAL)), RUN(zero_of_its_type(USUAL, 3));
  RUN(hides_a_function(USUAL)), RUN(constant_without_definition(USUAL));
  RUN(own_address(USUAL, handle)), RUN(second_base(USUAL, both));
  RUN(default_with_an_effect(USUAL)), RUN(constant_test_with_an_effect(USUAL)), RUN(converts_as_a_bool(USUAL));
  RUN(default_argument(USUAL, 3)), RUN(stepping<1>(USUAL)), RUN(stepping<2>(USUAL));
  RUN(scoped_enums(USUAL, Width(2 * columns), Width(rows / 2))), RUN(without_a_name(USUAL));
  RUN(inner::argument_of_the_same_name(USUAL));
  std::vector<float> copy(ws, ws + N * M);
  RUN(pointer_of_an_iterator(USUAL, copy.begin())), RUN(stepped_iterator(USUAL, copy));
  RUN(number_as_a_struct(USUAL, 0x01020304)), RUN(table_of_the_front_end(USUAL));
  RUN(static_of_a_lambda(USUAL)), RUN(named_by_using(USUAL)), RUN(never_captured(USUAL));
  RUN(in_a_pack(rows, columns, out, ws, copy.data())), RUN(with_traits<LaterTraits>(USUAL)), RUN(Secret::run(USUAL));
}
