// A rewrite must leave what stands around its nest as it was. Each `fast_` function gets one.
#include <cstdio>
#include <functional>
#include <valarray>
#define KEPT __attribute__((noinline))
static float W[4096], X[4096], Y[4096];

KEPT void fast_captures(float *y, const float *w, const float *x, int n, int batch) {
  auto one = [&](int b) {
    for (int j = 0; j < n; j++) {
      const float *row = w + j * n;
      float s = 0;
      for (int k = 0; k < n; k++) s += x[b * n + k] * row[k];
      y[b * n + j] = s;
    }
  };
  for (int b = 0; b < batch; b++) one(b);
}

struct Layer {
  int m;
  // Another unit may hold the same closure, without the rewrite.
  KEPT void print_closure(float *y, const float *w, char step, short n, float bias) {
    auto run = [=] {
      for (int j = step; j < m; j++) {
        float s = bias;
        for (int k = 0; k < n; k++) s += w[k * m + j];
        y[j] = s;
      }
    };
    const unsigned char *bytes = (const unsigned char *)&run;
    std::printf("%zu %d %d\n", sizeof run, bytes[0], bytes[20]);
    std::function<void()>{run}();
  }
};

static int width, height;
static int reached;
int *const way_in = &reached;
KEPT void fast_statics(int *y, const int *x) {
  for (int j = 0; j < width; j++) {
    int s = 0;
    for (int k = 0; k < height; k++) s += x[k * width + j];
    y[j] = s;
  }
}
KEPT void brighten(char *p) { for (int i = 0; i < width * height; i++) p[i] += 3; }
KEPT void fast_reached(int *y) { for (int i = 0; i < reached; i++) y[i] -= 500; }

struct View { char *p; int w, h, bias; };
KEPT void fast_by_value(View v, const char *x) {
  for (int r = 0; r < v.h; r++)
    for (int j = 0; j < v.w; j++) v.p[r * v.w + j] = x[r * v.w + j] + v.bias;
}

class Settings { static float gain_; public: static float gain() { return gain_; } };
float Settings::gain_ = 2;
KEPT void barred(float *y, const float *w, int n, int m) {
  for (int j = 0; j < m; j++) {
    float s = 0;
    for (int k = 0; k < n; k++) s += w[k * m + j];
    y[j] = s / Settings::gain();
  }
}

KEPT void fast_optional(float *y, const float *w, const float *bias, const float *scale, int n, int m) {
  for (int j = 0; j < m; j++) {
    float s = bias != nullptr ? bias[j] : 0;
    for (int k = 0; k < n; k++) s += w[k * m + j];
    if (scale) s /= scale[j];
    y[j] = s;
  }
}

KEPT void fast_repeated_test(char *y, const char *x, const char *never, const int *mode, int n) {
  for (int i = 0; i < n; i++)
    if (*mode) y[i] = *mode ? x[i] : never[i];
    else y[i] += 3;
}

KEPT void empty(std::valarray<char> &a, const int *n) {
  char *p = std::begin(a);
  for (; p < std::begin(a) + *n; p++) *p += 3;
}

int main(int argc, char **) {
  static int table[4096], sums[64];
  static char bytes[4096], more[4096];
  for (int i = 0; i < 4096; i++) W[i] = i % 7 + 1, X[i] = i % 5, table[i] = more[i] = i % 11;
  auto show = [] { std::printf("%a %a %a\n", Y[1], Y[40], Y[700]); };
  fast_captures(Y, W, X, 47 + argc, 31 + argc), show();
  Layer{47 + argc}.print_closure(Y, W, argc, 40 + argc, 0.3f), show();
  barred(Y, W, 40 + argc, 50 + argc), show();
  for (const float *bias : {(float *)nullptr, X})
    for (const float *scale : {(float *)nullptr, W}) fast_optional(Y, W, bias, scale, 40 + argc, 50 + argc), show();
  width = 50 + argc, height = 40 + argc, reached = 99 + argc;
  fast_statics(sums, table), brighten(bytes), fast_reached(way_in);
  std::valarray<char> none(argc - 1);
  empty(none, &sums[63]);
  fast_by_value({bytes, 7 + argc, 300, 2}, more);
  fast_repeated_test(bytes, more, nullptr, &argc, 999 + argc);
  std::printf("%d %d %d %d\n", sums[9], bytes[99], bytes[2000], reached);
}
