/* Each function's name ends in the kinds of cause that `explain` must give for its loop. */
#include <math.h>
struct strip { unsigned char *dots; int count; unsigned char ink; };
struct link { struct link *next; int weight; };
struct maybe { float *out; const float *in; };
void tick(int);

void tint__reload(struct strip *s) { for (int i = 0; i < s->count; i++) s->dots[i] ^= s->ink; }
void some_roots__errno(float *y, const float *x, int n) {
  for (int i = 0; i < n; i++)
    if (x[i] > 1) y[i] = sqrtf(x[i]);
    else y[i] = 1;
}
void waves__maths(float *y, int n) { for (int i = 0; i < n; i++) y[i] = sinf(y[i]); }
void ticks__call(struct strip *s) { for (int i = 0; i < s->count; i++) if (s->dots[i]) tick(i); }
int weigh__chase(struct link *p) { int w = 0; for (; p; p = p->next) w += p->weight; return w; }
int first__exit(const int *x, int n) { for (int i = 0; i < n; i++) if (x[i] < 0) return i; return n; }
void smooth__recurrence(float *y, int n) { float v = 0; for (int i = 0; i < n; i++) y[i] = v = v * .9f + y[i]; }
void tally__scatter(int *bins, const short *x, int n) { for (int i = 0; i < n; i++) bins[x[i]] += i; }
float top__extreme(const float *x, int n) { float m = 0; for (int i = 0; i < n; i++) if (x[i] > m) m = x[i]; return m; }
void poke__volatile(volatile int *port, int n) { for (int i = 0; i < n; i++) port[i] = i; }
float add__order(const float *x, int n) { float s = 0; for (int i = 0; i < n; i++) s += x[i]; return s; }
void pick__conditional_load(struct maybe *m, const int *wanted, int n) {
  for (int i = 0; i < n; i++) if (wanted[i]) m->out[i] = m->in[i];
}
