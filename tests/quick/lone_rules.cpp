// Each lone loop wants the reason why it can't be brought into affine form, or `nothing`.
#include <deque>
#include <vector>
template <class T> struct Aligned { using value_type = T; T *allocate(std::size_t); void deallocate(T *, std::size_t); };
enum Colour { RED, GREEN };
struct Pair { float x, y; };
std::vector<int> made();

void containers(std::vector<int> &v, std::vector<bool> &bits, std::deque<int> &queue, std::vector<Pair> &pairs,
                std::vector<int, Aligned<int>> &aligned, int *y, int n) {
  for (int i = 0; i < n; i++) y[i] = v[i] + v.at(i) + v.back(); // want nothing
  for (int i = 0; i < n; i++) y[i] = aligned[i]; // want nothing
  for (int i = 0; i < n; i++) y[i] = v.capacity(); // want CONTAINER_METHOD
  for (int i = 0; i < n; i++) y[i] = bits.size(); // want NOT_CONTIGUOUS
  for (int x : queue) *y += x; // want NOT_CONTIGUOUS
  for (int x : made()) *y += x; // want NOT_CONTIGUOUS
  for (int i = 0; i < n; i++) { using T = long; T sum{}, more{v[i]}; y[i] = sum + more; } // want nothing
  for (long x : v) *y += x; // want nothing
  for (Pair pair : pairs) *y += pair.x; // want nothing
  for (auto [first, second] : pairs) *y += first; // want UNPACKS
  for (int at = 0; int x : v) y[at++] = x; // want SEVERAL_ELEMENTS
  for (auto at = v.begin(); at != v.end(); at += 2) *at = at[1]; // want nothing
  for (auto at = v.cbegin(); at < v.cend(); ++at) y[at - v.cbegin()] = *at; // want nothing
}

template <class T> struct Checked : std::vector<T> {};
template <class T> struct Labelled : Pair, std::vector<T> {};
void derived(Checked<int> &checked, Labelled<int> &labelled, int n) {
  for (int i = 0; i < n; i++) checked[i]++; // want nothing
  for (int i = 0; i < n; i++) labelled[i]++; // want BASE_CLASS
}

void lambdas(int *y, int n, int gain) {
  auto by_value = [gain](int x) { return x * gain; };
  auto by_reference = [&](int x) { return x * gain; };
  auto counting = [count = 0]() mutable { return count++; };
  for (int i = 0; i < n; i++) y[i] = by_value(y[i]) + by_reference(i); // want nothing
  for (int i = 0; i < n; i++) y[i] = [](int x) { return x; }(i); // want UNKNOWN_EXPRESSION
  [&] { for (int i = 0; i < n; i++) y[i] = gain; }(); // want nothing
}

int table[99];
int *pointer_to(int key) { for (int i = 0; i < 99; i++) if (table[i] == key) return table + i; return 0; } // want RETURNS_NO_NUMBER
int &reference_to(int key) { for (int i = 0; i < 99; i++) if (table[i] == key) return table[i]; return *table; } // want RETURNS_NO_NUMBER
Colour colour_of(int key) { for (int i = 0; i < 99; i++) if (table[i] == key) return RED; return GREEN; } // want RETURNS_NO_NUMBER
bool has(int key) { for (int i = 0; i < 99; i++) if (table[i] == key) return true; return false; } // want nothing

void jumps(int *y, int n, int mode) {
  for (int i = 0; i < n; i++) switch (mode) { case 0: case 1: y[i]++; break; default: y[i]--; } // want nothing
  for (int i = 0; i < n; i++) switch (mode) { case 0: if (y[i]) break; y[i]++; break; } // want LEAVES_EARLY
  for (int i = 0; i < n; i++) do { if (y[i]) break; y[i]++; } while (0); // want LEAVES_EARLY
  for (int i = 0; i < n; i++) { y[i]++; break; } // want LEAVES_EARLY
}
