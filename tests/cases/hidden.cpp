// What libclang's tree leaves out. With `--hint 4,16`, clang 19 miscompiles each loop that is refused here.
#include <cstddef>

union Vector {
  struct { int x; union { int y, green; }; };
  int parts[2];
};
struct Padded { char padding[32], text[4000]; };
struct Pending { int *to, value; };
struct Deferred {
  int *to, value;
  ~Deferred() { to[8] = value + 1; }
};
static void finish(Pending *pending) { pending->to[8] = pending->value + 1; }

void members(Vector *v, char *text, int n) {
  for (int i = 0; i < n; i++) v[i + 8].y = v[i].parts[1] + 1;                // want may overlap
  for (int i = 0; i < n; i++) v[i].y = v[i].green + 1;                       // want hint
  for (int i = 0; i < n; i++) text[offsetof(Padded, text[i])] = text[i] + 1; // want can't be vectorized
}

void calls(int *a, int n) {
  for (int i = 0; i < n; i++) Deferred{a + i, a[i]};                         // want constructs a 'Deferred'
  for (int i = 0; i < n; i++) {                                              // want cleanup function
    [[gnu::cleanup(finish)]] Pending pending = {a + i, a[i]};
  }
}

void first_statements(int *a, int (&b)[2], bool *__restrict odd, int n) {
  int k, gap = 1;
  for (int i = 0; i < n; i++) if (k = i; (k += 8, true)) a[k] = a[i] + 1;    // want before its condition
  for (int i = 0; i < n; i++) if (a[i] & 1) odd[i] = true; else a[i] += 3;   // want hint
  for (gap = 9; int &each : b) each = 0;                                     // want never reaches
  for (int i = 0; i < n; i++) a[i + gap] = a[i + 1] + 1;                     // want may overlap
}

void constants(int *a, int n) {
  struct Pair { int first, second; };
  for (int i = 0; i < n; i++) a[i + 9] = a[i + (bool)9] + 1;                 // want may overlap
  for (int i = 0; i < n; i++) a[i] = Pair{.first = a[i], .second = 3}.first * 3; // want hint
}

#define AFTER(first) switch (first; 0) default:
int expect(int);

void in_a_macro(int *a, int far, int n) {
  int gap = 1;
  AFTER(gap = far) far++;
  for (int i = 0; i < n; i++) a[i + gap] = a[i + 1] + 1;                     // want may overlap
}

void nothing_hidden(int *a, Pending (&all)[9], int n) {
  for (const auto &[to, value] : all) *to = value;                           // want unpacks
  for (const Pending &each : all) expect(each.value);                        // want can't be seen
  switch (int odd = n & 1) default: n -= odd;
  for (int i = 0; i < n; i++) a[i] *= 3;                                     // want hint
}
