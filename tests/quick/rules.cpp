// A "want" comment lists every reason that the source gives against changing its loop, or says "nothing".
namespace std {
template <class T> const T &min(const T &, const T &);
template <class T> const T &max(const T &, const T &);
template <class T, unsigned long N> struct array { T items[N]; T &operator[](unsigned long); void fill(const T &); };
}
extern "C" float fminf(float, float), fmaxf(float, float);

#define FOR(i, n) for (int i = 0; i < (n); i++)
#define COUNT int i = 0; i < n; i++
#define NO_UNROLL _Pragma("nounroll")
#define TEN(x) x x x x x x x x x x
#define SUM(x) x + x + x + x + x + x + x + x + x + x
#define CLAMP(x) ((x) < 0 ? 0 : (x) > 255 ? 255 : (x))

void places(int *y, int n) {
  for (int i = 0; i < n; i++) y[i] *= 3;                                   // want nothing
  FOR(i, n) y[i] *= 3;                                                     // want IN_A_MACRO
  for (COUNT) y[i] *= 3;                                                   // want HEADER_FROM_MACRO
  // neurovec: skip
  for (int i = 0; i < n; i++) y[i] *= 3;                                   // want MARKED_OFF
  // neurovec: hurry
  for (int i = 0; i < n; i++) y[i] *= 3;                                   // want UNKNOWN_COMMENT
#pragma nounroll
  for (int i = 0; i < n; i++) y[i] *= 3;                                   // want HAS_PRAGMA
  NO_UNROLL
  for (int i = 0; i < n; i++) y[i] *= 3;                                   // want AFTER_A_MACRO
#pragma omp for collapse(2)
  for (int row = 0; row < n; row++)
    for (int i = 0; i < n; i++) y[i] *= 3;                                 // want OUTER_PRAGMA
  for (int i = 0; i < n; i++) {                                            // want HAS_DIRECTIVES
#if 1
    y[i] *= 3;
#endif
  }
}

__attribute__((target("arch=x86-64"))) void own_target(int *y, int n) {
  for (int i = 0; i < n; i++) y[i] *= 3;                                   // want OWN_TARGET
}

struct Pair { int first, second; };
struct Chain { int *begin(), *end(); };
struct Proxy { operator int(); };
void finish(int *);

void statements(int *y, Pair (&pairs)[9], Chain chain, Proxy (&proxies)[9], int (&small)[9], int n) {
  int k = 0;
  for (int i = 0;; i++) y[i] *= 3;                                         // want NO_CONDITION
  for (int i = 0; y[i]; i++) y[i] *= 3;                                    // want NOT_COUNTED
  for (int i = 1; i < n; i *= 2) y[i] *= 3;                                // want NOT_COUNTED
  for (int i = 0; i < n; i++) if (y[i]) break;                             // want LEAVES_EARLY
  for (int i = 0; i < n; i++) if (y[i]) return;                            // want LEAVES_EARLY
  for (int i = 0; i < n; i++) { if (y[i]) continue; y[i] = 1; }            // want nothing
  for (int i = 0; i < n; i++) switch (y[i]) { case 1: y[i] = 2; }          // want SWITCH
  for (int i = 0; i < n; i++) asm("");                                     // want UNKNOWN_STATEMENT
  for (int i = 0; i < n; i++) if (int x = y[i]) y[i] = x + 1;              // want DECLARES_IN_CONDITION
  for (int i = 0; i < n; i++) if (k = i; k > 2) y[k] = 1;                  // want IF_WITH_STATEMENT
  for (int i = 0; i < n; i++) auto [a, b] = pairs[i];                      // want UNPACKS
  for (int i = 0; i < n; i++) { [[gnu::cleanup(finish)]] int x = i; }      // want CLEANUP
  for (auto &[a, b] : pairs) a = b;                                        // want SEVERAL_ELEMENTS
  for (int x : proxies) k += x;                                            // want CONVERTS_ELEMENTS
  for (int x : chain) k += x;                                              // want NOT_CONTIGUOUS
  for (int &x : small) x *= 3;                                             // want nothing
  for (int i = 0; i < n; i++) { TEN(TEN(TEN(k++; k--; k++;))) }            // want MANY_STATEMENTS
  for (int i = 0; i < n; i++) { TEN(TEN(y[i]++; y[i]--; y[i]++;)) }        // want MANY_ACCESSES
}

struct Bits { int low : 3; };
struct Counted { Counted(int); };

void expressions(int *y, Bits *bits, Pair *pairs, bool *flags, volatile int *port, _Complex float *z, int n) {
  int k = 0;
  for (int i = 0; i < n; i++) delete y;                                    // want UNKNOWN_EXPRESSION
  for (int i = 0; i < n; i++) y[i] = SUM(SUM(SUM(i)));                     // want TOO_DEEP
  for (int i = 0; i < n; i++) y[i] = bits[i].low;                          // want BIT_FIELD
  for (int i = 0; i < n; i++) y[i] = *port;                                // want VOLATILE
  for (int i = 0; i < n; i++) z[i] = z[i] * z[i];                          // want UNKNOWN_TYPE
  for (int i = 0; i < n; i++) y[i] = __real__ y[i];                        // want OPERATOR
  for (int i = 0; i < n; i++) flags[i] += 2;                               // want OPERATOR_ON_BOOL
  for (int i = 0; i < n; i++) { char row[i + 1]; }                         // want VARIABLE_LENGTH
  for (int i = 0; i < n; i++) { Counted counted(i); }                      // want CONSTRUCTS
  for (int i = 0; i < n; i++) (i & 1 ? y[i] : y[0]) = 1;                   // want ASSIGNS_TO_CHOICE
  for (int i = 0; i < n; i++) y[i] = *&(i & 1 ? y[i] : y[0]);              // want ADDRESS_OF_CHOICE
  for (int i = 0; i < n; i++) { const int &x = std::max(k, n); k = i; y[i] = x; } // want CHOICE_MAY_CHANGE
  auto [first, second] = *pairs;
  for (int i = 0; i < n; i++) y[i] = first;                                // want NOT_A_VARIABLE
}

void variable_elements(int *y, int n) {
  int grid[n][n], (*rows[2])[n];
  for (int i = 0; i < n; i++) y[i] = rows[0] - rows[1];                    // want VARIABLE_ELEMENTS
}

template <class T> void generic(T *y, int *counts, int n) {
  for (int i = 0; i < n; i++) y[i] *= 3;                                   // want DEPENDS_ON_TEMPLATE
  for (int i = 0; i < n; i++) counts[i] = T::count;                        // want DEPENDS_ON_TEMPLATE
}

enum Level : int {};
int unseen(int);
static int twice(int x) { return 2 * x; }
static int endless(int x) { return endless(x + 1); }
static int guarded(int x) try { return x; } catch (...) { return 0; }
static int address(const int &x) { return *&x; }
static int looping(int x) {
  while (x > 9) x /= 2;                                                    // want NOT_COUNTED
  return x;
}

void calls(int *y, int (*pointer)(int), Level *levels, Pair *pairs, std::array<int, 9> &array, int n) {
  for (int i = 0; i < n; i++) y[i] = twice(y[i]);                          // want nothing
  for (int i = 0; i < n; i++) y[i] = unseen(i);                            // want CALL_UNSEEN
  for (int i = 0; i < n; i++) y[i] = pointer(i);                           // want INDIRECT_CALL
  for (int i = 0; i < n; i++) y[i] = endless(i);                           // want CALL_TOO_DEEP
  for (int i = 0; i < n; i++) y[i] = guarded(i);                           // want CALL_NOT_FOLLOWED
  for (int i = 0; i < n; i++) y[i] = looping(i);                           // want CALLS_A_LOOP
  for (int i = 0; i < n; i++) y[i] = address(i);                           // want ADDRESS_OF_LOCAL
  for (int i = 0; i < n; i++) y[i] = std::min(levels[i], levels[0]);       // want CALL_ON_ENUM
  for (int i = 0; i < n; i++) pairs[i] = std::min(pairs[i], pairs[0]);     // want PASSES_OBJECTS
  for (int i = 0; i < n; i++) array.fill(i);                               // want CONTAINER_METHOD
}

void dependences(int *y, const int *x, int *__restrict alone, unsigned char few, int n) {
  for (int i = 0; i < n; i++) y[i] = x[i];                                 // want MAY_OVERLAP
  for (int i = 0; i < n; i++) y[i + 8] = y[i];                             // want MAY_OVERLAP
  for (int i = 0; i < n; i++) y[2 * i] = y[2 * i + 1];                     // want nothing
  for (int i = 0; i < n; i++) alone[i] = x[i];                             // want nothing
  for (int i = 0; i < n; i++) alone[i] = x[i & 7];                         // want MAY_WRAP
  for (unsigned char i = 0; i <= few; i++) alone[i] = x[i];                // want MAY_WRAP
  for (unsigned char i = 0; i < few; i++) alone[i] = x[i];                 // want nothing
}

void floats(float *__restrict y, const float *x, short *__restrict out, float gain, int step, int n) {
  float total = 0;
  for (int i = 0; i < n; i++) y[i] = x[i] * gain;                          // want nothing
  for (int i = 0; i < n; i++) total += x[i];                               // want FP_CARRIED
  for (int i = 0; i < n; i++) y[i] += x[i] * gain;                         // want MULTIPLY_ADD
  for (int i = 0; i < n; i++) y[i] = fminf(x[i], 0);                       // want SIGNED_ZERO
  for (int i = 0; i < n; i++) y[i] = fminf(x[i], 1);                       // want nothing
  for (int i = 0; i < n; i++) if (x[i] > 0) y[i] /= x[i];                  // want GUARDED_DIVISION
  for (int i = 0; i < n; i++) y[i * step] += x[i];                         // want FP_SUM_IN_MEMORY MAY_OVERLAP
  for (int i = 0; i < n; i++) out[i] = x[i];                               // want MAY_NOT_FIT
  for (int i = 0; i < n; i++) out[i] = CLAMP(x[i]);                        // want MAY_BE_NAN
  for (int i = 0; i < n; i++) out[i] = fminf(fmaxf(x[i], 1), 255);         // want nothing
}

void overlapping_floats(float *y, const float *x, int n) {
  for (int i = 0; i < n; i++) y[i] = x[i] + 1;                             // want FP_COUNTER_IN_MEMORY MAY_OVERLAP
}

#line 900
void generated(int *y, int n) {
  for (int i = 0; i < n; i++) y[i] *= 3;                                   // want AFTER_LINE_DIRECTIVE
}
