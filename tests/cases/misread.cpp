// What a symbolic run could misread. With a count, clang 19 can miscompile each loop that is refused here.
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

struct Place { int *p; };
struct Spread { int x; Spread() = default; Spread(int *p) { p[8] = p[0] + 1; } };
struct Holder { Spread inner; };
struct Proxy { int x; operator int() { this[8].x = x + 1; return x; } };
struct Statics { static const int one = 1; static int unit() { return 1; } };
enum Level : int {};
int table[4000], position;
static bool operator<(Level x, Level) { table[x + 8] = table[x] + 1; return true; }
static Place spread(Place at) { at.p[8] = at.p[0] + 1; return at; }
static Place (*const indirect)(Place) = spread;
static auto chosen(Place) { return indirect; }
static int defaulted(int = (table[position + 8] = table[position] + 1, 0)) { return 0; }
static int limited(int x, int most = 20) { return x > most ? most : x; }

int effects(int *a, Proxy (&proxies)[1000], Statics s, int n) {
  int k, sum = 0;
  for (int i = 0; i < n; i++) auto [p] = spread({a + i});                    // want unpacks
  for (int i = 0; i < n; i++) indirect(Place{a + i});                        // want through a pointer
  for (int i = 0; i < n; i++) chosen({a})(Place{a + i});                     // want through a pointer
  for (int i = 0; i < n; i++) position = i, defaulted();                     // want may overlap
  for (int i = 0; i < n; i++) a[i] = limited(a[i] * 3);                      // want hint
  for (int i = 0; i < n; i++) Holder holder = {a + i};                       // want constructs a 'Holder'
  for (int x : proxies) sum += x;                                            // want converts each element
  for (int i = 0; i < n; i++) sum += std::min(Level(i), Level(i));           // want on an enum
  for (int i = 0; i < n; i++) { k = i; do {} while (k += 8, 0); a[k] = a[i] + 1; } // want may overlap
  for (int i = 0; i < n; i++) k = i, (void)(k += 8, s).one, a[k] = a[i] + 1; // want may overlap
  for (int i = 0; i < n; i++) k = i, (k += 8, s).unit(), a[k] = a[i] + 1;    // want may overlap
  return sum;
}

void lengths(int *a, int n) {
  for (int i = 0; i < n; i++) { int k = i; char(*row)[(k += 8)]; a[k] = a[i] + 1; }   // want length of
  for (int i = 0; i < n; i++) { int k = i; using T = char[(k += 8)]; a[k] = a[i] + 1; } // want length of
  for (long i = 1; i < n; i++) a[i + 8] = a[sizeof(char[i])] + 1;            // want length of
}

struct Bound { int &to; };
static int take(int *next) { int first = *next; *next += 8; return first; }
extern "C" int renamed[4000] asm("table");
extern "C" int aliased[4000] __attribute__((alias("table")));

void earlier(int *a, int next, int n) {
  for (int s = take(&next), d = take(&next); s < n; s++, d++) a[d] = a[s] + 1; // want may overlap
  int switched = 1, bound = 1, cast = 1;
  switch (switched = 9; n) { default:; }
  Bound{.to = bound}.to = 9;
  const int &view = cast;
  const_cast<int &>(view) = 9;
  for (int i = 0; i < n; i++) a[i + switched] = a[i + 1] + 1;                // want may overlap
  for (int i = 0; i < n; i++) a[i + bound] = a[i + 1] + 1;                   // want may overlap
  for (int i = 0; i < n; i++) a[i + cast] = a[i + 1] + 1;                    // want may overlap
  for (int i = 0; i < n; i++) renamed[i + 8] = table[i] + 1;                 // want may overlap
  for (int i = 0; i < n; i++) aliased[i + 8] = table[i] + 1;                 // want may overlap
}

void derived(int *__restrict p, int *q, int *r, int n) {
  __extension__ q = p + 8;
  ++r = p + 8;
  for (int i = 0; i < n; i++) q[i] = p[i] + 1;                               // want may overlap
  for (int i = 0; i < n; i++) r[i] = p[i] + 1;                               // want may overlap
}

void numbers(int *a, unsigned char byte, int k, int n) {
  for (int i = 0; i < n; i++) a[i + (-1u >> 29) + 2] = a[i + 1] + 1;         // want may overlap
  for (int i = 0; i < n; i++) a[i + byte] = a[i + (bool)byte] + 1;           // want may overlap
  for (int i = 0; i < n; i++) a[i + 8 * (k > 5u)] = a[i + 8 * (k > 5)] + 1;  // want may overlap
  for (int i = 0; i < n; i++) { bool b = 1; b += 8; a[i + 9] = a[i + b] + 1; } // want on a bool
  for (int i = 0; i < n; i++) { auto b = byte; b++; a[i + byte + 1] = a[i + b] + 1; } // want may overlap
}

struct Count { int x; void operator+=(int y) { x += y; } void operator=(int y) { x = y; } };
static void operator^=(Cell &cell, int y) { cell.x ^= y; }

void right_side_first(Count *c, Cell *s, int n) {
  for (int i = 0; i < n; i++) { int k = i; c[k += 8] += c[k].x; }            // want may overlap
  for (int i = 0; i < n; i++) { int k = i; c[k += 8] = c[k].x + 1; }         // want may overlap
  for (int i = 0; i < n; i++) { int k = i; s[k += 8] ^= s[k].x; }            // want may overlap
  for (int i = 0; i < n; i++) c[i] += c[i].x + 1;                            // want hint
}
