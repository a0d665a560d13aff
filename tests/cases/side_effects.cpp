// Each loop has an effect that must happen at the moment that C++ gives it.
#include <algorithm>
#include <cstdio>

#define LOOP(name) __attribute__((noinline)) void name(int n, Meter *meters, const float *x, float *out)
enum { N = 200 };
struct Meter {
  float level;
  void operator+=(float more) { level += more; }
  void operator=(float anew) { level = anew; }
  float feed(float sample) { level = sample * 3; return sample; }
};
inline void operator-=(Meter &meter, float less) { meter.level -= less * 5; }
struct Point { int x, y; };

// An assignment's right side comes first.
LOOP(adds) { int at = 0; for (int j = 0; j < n; j++) meters[at] += x[at++]; }
LOOP(subtracts) { int at = 0; for (int j = 0; j < n; j++) meters[at++] -= x[at]; }
LOOP(sets) { int at = 0; for (int j = 0; j < n; j++) meters[at++] = at; }

// These functions read their operands through references, after all have been evaluated.
LOOP(peaks) { for (int j = 0; j < n; j++) out[j] = std::max(meters[j].level, meters[j].feed(x[j])); }
LOOP(clamps) { for (int j = 0; j < n; j++) { float low = x[j]; out[j] = std::clamp(low, low += 2, 999.f); out[j] += low; } }
LOOP(nests) { for (int j = 0; j < n; j++) { float top = x[j]; out[j] = std::min(std::min(top, 999.f), top += 2); } }
LOOP(only_reads_later) { for (int j = 0; j < n; j++) out[j] = std::max(x[j] * 2, meters[j].feed(x[j])); }

LOOP(counts_in_a_member) {
  for (int j = 0; j < n; j++) {
    Point point;
    float sums[3];
    int &column = point.x;
    for (column = 0; column < 3; column++) sums[column] = x[j] + point.x;
    out[j] = sums[2];
  }
}

int main() {
  static void (*volatile loops[])(int, Meter *, const float *, float *) = {
      adds, subtracts, sets, peaks, clamps, nests, only_reads_later, counts_in_a_member};
  static Meter meters[N + 1];
  static float x[N + 1], out[N];
  for (volatile int at = 0; at <= N; at = at + 1) x[at] = at;
  for (auto loop : loops) {
    loop(N, meters, x, out);
    for (int at = 0; at < N; at++) std::printf("%g %g\n", meters[at].level, out[at]);
  }
}
