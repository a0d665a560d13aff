/* What `--hint 8,2` does with each loop. A "want" comment holds part of the reason, or "hint". */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define FOR(i, n) for (int i = 0; i < (n); i++)
#define QUOTE(code) code
#define NO_UNROLL _Pragma("nounroll")
#define CLAMP(x) ((x) < 0 ? 0 : (x) > 255 ? 255 : (x))
#define SWAP(a, b) do { int t = a; a = b; b = t; } while (0)
struct pixel { uint8_t r, g, b; };
int unseen(int);
extern float levels[];
static int twice(int x) { return 2 * x; }

void kinds(int *restrict y, const int *restrict x, int n) {
  for (int i = 0; i < n; i++) y[i] = x[i] * 3;                         // want hint
  int j = 0;
  while (j < n) { y[j] ^= x[j]; j++; }                                 // want hint
  do { y[n] += 5; } while (--n > 0);                                   // want hint
}

void nest(int rows, int columns, int grid[restrict][512]) {
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < columns; c++) grid[r][c] += r * c;             // want hint
}

void bodies(uint8_t *restrict y, const int *restrict x, struct pixel *restrict p, int n) {
  for (int i = 0; i < n; i++) y[i] = CLAMP(twice(x[i]));               // want hint
  for (int i = 0; i < n; i++) y[i] = (p[i].r + p[i].b) >> 1;           // want hint
  for (int i = 0; i < n; i++) SWAP(p[i].r, p[i].b);                    // want hint
  for (int i = 0; i < n; i++) { if (x[i] < 0) continue; y[i]++; }      // want hint
  for (int i = 0; i < n; i++) y[i] = unseen(x[i]);                     // want calls 'unseen'
  for (int i = 0; i < n; i++) { if (x[i] < 0) break; y[i] = 1; }       // want leave early
  for (int i = 0; x[i]; i++) y[i] = 2;                                 // want trip count
  for (int i = 0; i < n; i++) y[i] = *(volatile const int *)x;         // want volatile
}

int integer_sum(const uint8_t *x, const uint8_t *y, int n) {
  int total = 0;
  for (int i = 0; i < n; i++) total += abs(x[i] - y[i]);               // want hint
  return total;
}

void overlap(int *y, const int *x, int n) {
  for (int i = 0; i < n; i++) y[i] = x[i] + 1;                         // want may overlap
  for (int i = 0; i < n; i++) y[i] *= 5;                               // want hint
}

float floats(float *restrict y, const float *restrict x, float gain, int n) {
  float total = 0;
  for (int i = 0; i < n; i++) y[i] += gain * x[i];                     // want multiply-add
  for (int i = 0; i < n; i++) levels[i] += gain * x[i];                // want multiply-add
  for (int i = 0; i < n; i++) total += x[i];                           // want --fp-reorder
  for (int i = 0; i < n; i++) y[i] = fminf(x[i], y[i]);                // want +0 and -0
  for (int i = 0; i < n; i++) y[i] = fmaxf(x[i], 1.0f);                // want hint
  for (int i = 0; i < n; i++) y[i] = sinf(x[i]);                       // want calls 'sinf'
  /* neurovec: fp-reorder */
  for (int i = 0; i < n; i++) total += y[i] * y[i];                    // want hint
  return total;
}

void llvm_decides(int16_t *restrict y, const int16_t *restrict x, int *restrict z, int n) {
  for (int i = 0; i < n; i++) y[i] += x[i];                            // want already does the same
  for (int i = 0; i < n; i++) z[i] = 0;                                // want never reaches
  for (int i = 0; i < 4; i++) z[i] += x[i];                            // want never reaches
  for (int i = 1; i < n; i++) z[i] = z[i - 1] * z[i - 1] + 1;          // want LLVM can't
}

void places(int *restrict y, int n) {
  FOR(i, n) y[i] *= 3;                                                 // want macro
  QUOTE(for (int i = 0; i < n; i++) y[i] *= 5;)                        // want macro
#pragma clang loop vectorize(disable)
  for (int i = 0; i < n; i++) y[i] *= 7;                               // want pragma of its own
#pragma omp simd safelen(2)
  for (int i = 0; i < n; i++) y[i] *= 9;                               // want pragma of its own
#ifdef NOT_DEFINED
#pragma clang loop vectorize_width(2)
#endif
  for (int i = 0; i < n; i++) y[i] *= 11;                              // want pragma of its own
  NO_UNROLL
  for (int i = 0; i < n; i++) y[i] *= 13;                              // want follows a macro
#pragma omp parallel for collapse(2)
  for (int r = 0; r < 8; r++)
    for (int i = 0; i < n; i++) y[r * n + i] *= 15;                    // want outer loop
  for (int i = 0; i < n; i++) {                                        // want directives
#ifdef NOT_DEFINED
    y[i + 4] = y[i];
#endif
    y[i] *= 17;
  }
}

void comments(int *restrict y, int n) {
  // neurovec: skip
  for (int i = 0; i < n; i++) y[i] *= 3;                               // want marks it off
  for (int i = 0; i < n; i++) y[i] *= 5;                               // want hint
  /* neurovec: off */
  y[0]++;
  for (int i = 0; i < n; i++) y[i] *= 7;                               // want marks it off
  /* neurovec: on */
  for (int i = 0; i < n; i++) y[i] *= 9;                               // want hint
  // neurovec: skipp
  for (int i = 0; i < n; i++) y[i] *= 11;                              // want is none of
}

__attribute__((target("avx2"))) void own_target(int *restrict y, int n) {
  for (int i = 0; i < n; i++) y[i] *= 3;                               // want instruction set of its own
}

// neurovec: skip
void whole_function(int *restrict y, int n) {
  if (n > 0)
    for (int i = 0; i < n; i++) y[i] *= 3;                             // want marks it off
}

void odd_ones(int *p, char *restrict text, int gap, int n) {
  for (int i = 0; i < n; i++) text[i] = "0123456789abcdef"[p[i] & 15]; // want hint
  for (int *s = p, *e = (p += gap) + n; p < e; p++, s++) *p = *s + 1;  // want may overlap
#define AT(i) p[i]
  for (int i = 0; i < n; i++) AT(i) *= 3;                              // want hint
#define TEN(x) x + x + x + x + x + x + x + x + x + x
  for (int i = 0; i < n; i++) p[i] = TEN(TEN(TEN(p[i])));              // want nested too deeply
}

struct samples { int v[2000]; };
int compound_literal(int n) {
  struct samples *p = &(struct samples){0};
  for (int i = 0; i < n; i++) p->v[i + 8] = p->v[i] + 1;               // want may overlap
  return p->v[n];
}

int strong[4000];
#pragma weak feeble = strong
void weak_alias(int n) {
  for (int i = 0; i < n; i++) feeble[i + 8] = strong[i] + 1;           // want may overlap
}

void counters(int *restrict y, const int *restrict x, size_t size, unsigned count, uint8_t few) {
  for (size_t i = 0; i < size; i++) y[i] += x[i];                      // want hint
  for (unsigned i = 0; i < count; i++) y[i] -= x[2 * i];               // want hint
  for (uint8_t i = 0; i < few; i++) y[i] |= x[i];                      // want hint
  for (short i = 0; i < 999; i++) y[i] &= x[i];                        // want hint
  for (uint8_t i = 0; i <= few; i++) y[i] += x[i];                     // want could wrap
  for (uint16_t i = 0; i < count; i++) y[i] += x[i];                   // want could wrap
  for (unsigned i = 0; i < count; i++) y[3 * i] = x[4 * i];            // want could wrap
}

struct ring { uint8_t head; int slots[256]; };
void indices(int *restrict y, const int *restrict x, struct ring *restrict r, int m, int n) {
  for (int i = 0; i < n; i++) y[i] += x[i & 7];                        // want could wrap
  for (int i = 0; i < n; i++) y[i] += x[i % m];                        // want could wrap
  for (int i = 0; i < n; i++) y[i] += x[(uint8_t)i];                   // want could wrap
  for (int i = 0; i < n; i++) y[i] += x[i - i / 4 * 4];                // want could wrap
  for (int i = 0; i < n; i++) y[i] += x[(unsigned)i << 28 >> 28];      // want could wrap
  for (int i = 0; i < n; i++) { int at[1] = {i % 4}; y[i] = x[*at]; }  // want could wrap
  for (int i = 0; i < n; i++) y[i] = r->slots[r->head++];              // want could wrap
  for (int i = 0, j = 0; i < n; i++, j = (j + 1) & 7) y[i] += j;       // want could wrap
  for (int i = 0; i < n; i++) y[i] += x[i / 2];                        // want hint
  for (int i = 0; i < n; i++) y[i] += x[y[i] & 255];                   // want hint
  for (int i = 0; i < n; i++) y[i] += i & 3;                           // want hint
  for (int i = 0; i < 200; i++) y[i] += x[i & 255];                    // want hint
}

uint8_t narrow_sum(const uint8_t *x, int n) {
  uint8_t total = 0;
  for (int i = 0; i < n; i++) total += x[i];                           // want hint
  return total;
}

static float limited(float x) {
  if (x < 0) return 0;
  if (x > 255) return 255;
  return x;
}

void to_bytes(uint8_t *restrict y, const float *restrict x, _Bool *restrict b, float gain, int n) {
  for (int i = 0; i < n; i++) y[i] = x[i];                             // want may not hold
  for (int i = 0; i < n; i++) y[i] = (int)x[i];                        // want may not hold
  for (int i = 0; i < n; i++) y[i] = x[i] > 255 ? 255 : x[i];          // want may not hold
  for (int i = 0; i < n; i++) y[i] = CLAMP(x[i]) + 1;                  // want may not hold
  for (int i = 0; i < n; i++) y[i] = x[i] < 0 || gain > 9 ? 0 : x[i];  // want may not hold
  for (int i = 0; i < n; i++) if (x[i] >= 0 && x[i] <= 256) y[i] = x[i]; // want may not hold
  for (int i = 0; i < n; i++) y[i] *= 1.01f;                           // want may not hold
  for (int i = 0; i < n; i++) if (x[i] >= 0 && x[i] < 256) y[i] = x[i]; // want hint
  for (int i = 0; i < n; i++) y[i] = CLAMP(x[i] * gain);               // want hint
  for (int i = 0; i < n; i++) y[i] = limited(x[i]) + 0.5f;             // want hint
  for (int i = 0; i < n; i++) y[i] *= 0.7f;                            // want hint
  for (int i = 0; i < n; i++) y[i] += (int)gain;                       // want hint
  for (int i = 0; i < n; i++) b[i] = x[i];                             // want hint
}

void to_samples(int16_t *restrict y, float *x, float *other, int n) {
  for (int i = 0; i < n; i++) y[i] = CLAMP(x[i]);                      // want NaN
  for (int i = 0; i < n; i++) y[i] = fminf(fmaxf(x[i], -1), 1) * 32768; // want may not hold
  for (int i = 0; i < n; i++) if (fabsf(x[i]) < 9) *other = 1e9f, y[i] = x[i]; // want may not hold
  for (int i = 0; i < n; i++) y[i] = fminf(fmaxf(x[i], -1), 1) * 32767; // want hint
  for (int i = 0; i < n; i++) y[i] = fabsf(x[i]) < 999 ? x[i] : 0;     // want hint
}

void to_ints(int *restrict y, const float *restrict x, int n) {
  for (int i = 0; i < n; i++) y[i] = fminf(fmaxf(x[i], 1), INT32_MAX); // want may not hold
  /* neurovec: fp-reorder */
  for (int i = 0; i < n; i++) y[i] = x[i];                             // want may not hold
}

struct cell { int x; };
static struct cell next(struct cell *at) { return (struct cell){at->x + 1}; }

void left_side_first(struct cell *s, int n) {
  for (int i = 0; i < n; i++) { int k = i + 8; s[k] = (k = i, next(s + k)); } // want may overlap
}
