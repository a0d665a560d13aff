// What a symbolic run could misread. With `--hint 4,16`, clang 19 miscompiles each loop that is refused here.
#include <algorithm>

struct Reader { int *from; int *in() { return from; } };
struct Writer { int *to; int *out() { return to; } };
struct Pipe : Reader, Writer { void run(int n); };
struct Left : Reader {};
struct Right : Reader {};
struct Twice : Left, Right { void run(int n); };

void Pipe::run(int n) {
  for (int i = 0; i < n; i++) to[i] = from[i] + 1;                           // want may overlap
  for (int i = 0; i < n; i++) out()[i] = in()[i] + 1;                        // want may overlap
  for (int i = 0; i < n; i++) this->to[i] = this->from[i] + 1;               // want may overlap
  for (int i = 0; i < n; i++) to[i] = this->to[i] * 3;                       // want hint
}
void Twice::run(int n) {
  for (int i = 0; i < n; i++) Left::from[i] = Right::from[i] + 1;            // want may overlap
}

struct Cell { int x; };
static Cell &pick(Cell *s, int i, bool far) { if (far) return s[i + 8]; return s[i]; }
static int &clamped(int *a, int row, int i) { return a[std::min(row, 9) * 4096 + i]; }

void references(int *a, Cell *s, int n) {
  for (int i = 0; i < n; i++) (n > 0 ? s[i + 8] : s[i]).x = s[i].x + 1;      // want choice of objects
  for (int i = 0; i < n; i++) pick(s, i, true).x = s[i].x + 1;               // want choice of objects
  for (int i = 0; i < n; i++) {                                              // want may overlap
    long k = i;
    const long long &copy = k;
    k += 8;
    a[k] = a[copy] + 1;
  }
  for (int i = 0; i < n; i++) {                                              // want choice of objects
    int k = 0;
    const int &larger = std::max(k, -1);
    k = i;
    a[i + 8] = a[larger] + 1;
  }
  for (int i = 0; i < n; i++) { const int &x = std::max(a[i], n); a[i] = x * 3; } // want hint
  for (int i = 0; i < n; i++) clamped(a, n, i) *= 3;                         // want hint
}

int recursive(int *a, int n, bool again) {
  if (!again) return n;
  int count = recursive(a, n, false);
  for (int i = 0; i < count; i++) a[i + 8] = a[i] + 1;                       // want may overlap
  return 0;
}
