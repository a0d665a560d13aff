// Each nest wants the reason why it can't be brought into affine form, or `nothing`.
#define ROWS for (int i = 0; i < n; i++)
#define TWO_LOOPS for (int i = 0; i < n; i++) for (int k = 0; k < n; k++)
#define UNROLLED [[likely]]
#define CHECKED {}
float unseen(float);
struct Pair { float x, y; };
struct Flags { int low : 4; };
union Either { float real; int whole; };
struct Size { int rows; };
struct Named { char name; };
struct Plain : Size {};
struct Second : Named, Size {};
struct Shared : virtual Size {};
struct Dynamic : Size { virtual void draw(); };
struct Shape { int sides; virtual void draw(); };
struct Square : Shape { void draw(); };
inline float counted(float value) { static int calls; calls++; return value; }
inline int next(int *at) { return ++*at; }

void safety(float *y, float *w, volatile float *port, _Atomic(int) *count, int *plain, int n) {
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += w[k]; // want nothing
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += port[k]; // want VOLATILE
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) count[i] += k; // want UNKNOWN_TYPE
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) __atomic_fetch_add(plain + i, k, 0); // want UNKNOWN_EXPRESSION
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) __sync_fetch_and_add(plain + i, k); // want CALL_UNSEEN
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += unseen(w[k]); // want CALL_UNSEEN
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += counted(w[k]); // want LOCAL_OBJECT
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) if (w[k] < 0) break; else y[i]++; // want LEAVES_EARLY
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) if (w[k] < 0) return; else y[i]++; // want LEAVES_EARLY
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) if (w[k] < 0) goto end; else y[i]++; // want LEAVES_EARLY
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) if (w[k] < 0) throw 1; else y[i]++; // want MAY_REPORT
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) if (k == i) throw 1; else y[i]++; // want MAY_REPORT
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) if (k > 99) throw 1; else y[i]++; // want nothing
  for (int i = 0; i < n; i++) { if (n < 2) throw 1; for (int k = 0; k < *plain; k++) y[i]++; } // want CONDITIONAL_INVARIANT
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) { y[i]++; asm(""); } // want UNKNOWN_STATEMENT
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) switch (k) { case 1: y[i]++; case 2: y[i]++; } // want SWITCH
end:;
}

void pragmas(float *y, float *w, int n) {
  int at; float sum = 0, copy[9];
#pragma omp parallel for
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += w[k]; // want nothing
#pragma omp parallel for schedule(dynamic, 4) default(none) shared(y, w, n) private(at)
  for (int i = 0; i < n; i++) for (at = 0; at < n; at++) y[i] += w[at]; // want nothing
#pragma omp parallel for
  for (int i = 0; i < n; i++) for (at = 0; at < n; at++) y[i] += w[at]; // want PER_THREAD
#pragma omp parallel for firstprivate(at)
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += w[at++]; // want PER_THREAD
#pragma omp parallel for firstprivate(copy)
  for (int i = 0; i < n; i++) for (int k = 0; k < 9; k++) y[i] += copy[k]; // want PER_THREAD
#pragma omp parallel for
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += __builtin_logf(w[k]); // want PER_THREAD
#pragma omp parallel for reduction(+ : sum)
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) sum += w[k]; // want HAS_PRAGMA
#pragma omp parallel for ordered
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += w[k]; // want HAS_PRAGMA
#pragma omp for
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += w[k]; // want HAS_PRAGMA
  for (int i = 0; i < n; i++) { // want INNER_PRAGMA
#pragma omp simd
    for (int k = 0; k < n; k++) y[k] += w[i];
  }
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) { // want INNER_PRAGMA
#pragma omp atomic
    y[i] += w[k];
  }
#pragma omp parallel for collapse(2)
  for (int r = 0; r < n; r++) // want nothing
    for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += w[k]; // want OUTER_PRAGMA
}

struct Totals {
  int count;
  void add(int *y, int n) {
#pragma omp parallel reduction(+ : count)
    { for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) count += y[k]; } // want PER_THREAD
  }
};

consteval void early(float *y, int n) {
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += y[n + k]; // want CONSTEXPR
}
auto implicitly_early = [](float *y, int n) {
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += y[n + k]; // want nothing
};

void objects(float *y, float *w, Pair *pairs, Flags *flags, Either *either, _Complex float *z, int n) {
  for (int i = 0; i < n; i++) { float s[2] = {}; for (int k = 0; k < n; k++) s[1] += w[k]; y[i] = s[1]; } // want nothing
  for (int i = 0; i < n; i++) { float s[2] = {}; for (int k = 0; k < n; k++) s[k & 1] += w[k]; y[i] = s[1]; } // want LOCAL_OBJECT
  for (int i = 0; i < n; i++) { float s[2] = {}; for (int k = 0; k < n; k++) for (int c = 0; c < 2; c++) s[c++] += w[k]; y[i] = s[1]; } // want LOCAL_OBJECT
  for (int i = 0; i < n; i++) { float s[2] = {}, *t = s; for (int k = 0; k < n; k++) *t += w[k]; y[i] = *s; } // want LOCAL_OBJECT
  for (int i = 0; i < n; i++) { Pair s = {.y = 1}; for (int k = 0; k < n; k++) s.x += w[k]; y[i] = s.x; } // want UNKNOWN_EXPRESSION
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) pairs[n * n + k * n + i] = pairs[i]; // want nothing
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) either[i] = either[n + k]; // want COPIES_OBJECT
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += flags[k].low; // want ODD_MEMBER
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += either[k].real; // want ODD_MEMBER
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) z[i] += z[n + k]; // want UNKNOWN_TYPE
}

void bases(float *y, Plain &plain, Second &second, Shared &shared, Dynamic &dynamic, Square *square, int n) {
  for (int i = 0; i < n; i++) for (int k = 0; k < plain.rows; k++) y[i]++; // want nothing
  for (int i = 0; i < n; i++) for (int k = 0; k < square->sides; k++) y[i]++; // want nothing
  for (int i = 0; i < n; i++) for (int k = 0; k < second.rows; k++) y[i]++; // want BASE_CLASS
  for (int i = 0; i < n; i++) for (int k = 0; k < shared.rows; k++) y[i]++; // want BASE_CLASS
  for (int i = 0; i < n; i++) for (int k = 0; k < dynamic.rows; k++) y[i]++; // want BASE_CLASS
}

void references(float *y, float *w, int *at, float sum, int n) {
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) { float &r = k ? y[i] : w[i]; r++; } // want CONST_REFERENCE
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) (k ? y[next(at)] : w[i]) = 1; // want ASSIGNS_TO_CHOICE
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += at[1] + next(at); // want SIDE_EFFECTS
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) { float ends[2] = {w[k], ends[0] + 1}; y[i] += ends[1]; } // want USED_BEFORE_DECLARED
  const float &seen = sum;
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) { sum += w[k]; y[i] = seen; } // want nothing
}

void forms(float *y, float *w, float **rows, int *table, int *size, int n) {
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) { if (i) { if (k) continue; y[0]++; } y[i]++; } // want NESTED_JUMP
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += w[table[k]]; // want NOT_AFFINE
  for (int i = 0; i < n; i++) for (int k = 0; k < table[i]; k++) y[i] += w[k]; // want NOT_COUNTED
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) rows[i] = w + k; // want POINTER_AS_DATA
  for (int i = 0; i < n; i++) if (w[i] > 0) for (int k = 0; k < *size; k++) y[k]++; // want CONDITIONAL_INVARIANT
  for (int i = 0; i < n; i++) { for (int k = 0; k < n; k++); } // want NO_EFFECT
  for (int i = 0; i < n; i++) for (int k = n;;) { y[i]++; if (!--k) break; w[i]++; } // want LEAVES_EARLY
  for (int i = 0; i < n; i++) for (int k = n;;) { y[i]++; if (!--k) break; y += *table; } // want LEAVES_EARLY
  while (n--) while (size[1]--) y[0]++; // want NOT_COUNTED
  for (int a = n; a--;) for (int b = n; b--;) for (int c = n; c--;) for (int d = n; d--;) for (int e = n; e--;) // want DEEP_NEST
    for (int f = n; f--;) for (int g = n; g--;) for (int h = n; h--;) for (int i = n; i--;) y[i]++;
}

void values_on_entry(float *y, float *w, bool is_wide, int n) {
  int both, one, late;
  if (is_wide) both = one = 9; else both = 1;
  for (int i = 0; i < n; i++) if (w[i] > 0) for (int k = 0; k < both; k++) y[k]++; // want nothing
  for (int i = 0; i < n; i++) if (w[i] > 0) for (int k = 0; k < one; k++) y[k]++; // want CONDITIONAL_INVARIANT
  if (is_wide) goto start;
  late = 1;
start:
  for (int i = 0; i < n; i++) if (w[i] > 0) for (int k = 0; k < late; k++) y[k]++; // want CONDITIONAL_INVARIANT
}

void macros(float *y, int n) {
  ROWS for (int k = 0; k < n; k++) y[i]++; // want nothing
  TWO_LOOPS y[i]++; // want IN_A_MACRO
  CHECKED for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i]++; // want nothing
  UNROLLED for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i]++; // want AFTER_A_MACRO
}

extern float optional_bias[];
int named_by_the_call(float *y, int n) {
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) y[i] += optional_bias[k]; // want nothing
  for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) if (0) y[i] += optional_bias[k]; // want MAY_BE_UNDEFINED
  int is_negative = 0;
#pragma omp parallel
  {
    for (int i = 0; i < n; i++) for (int k = 0; k < n; k++) if (y[k] < 0) is_negative = 1; // want SHARED_BY_THREADS
  }
  return is_negative;
}
