/* Nests with no multiply-add, in C that is also C++. */

#include <stdio.h>

#define BIAS 3
#define AT(a, row, column) a[(row) * m + (column)]
typedef float real;
enum { SHIFT = 1 };
struct table { int rows, columns; double *cells[64]; };
static double totals[64];

static inline real clipped(real value) { return value < 1 ? 1 : value; }

void column_sums(real *out, const real *in, int n, int m);
void column_sums(real *out, const real *in, int n, int m) {
    for (int j = 0; j < m; j++) {
        real sum = BIAS;
        for (int i = 0; i < n; i++)
            sum += AT(in, i, j);
        out[j] = clipped(sum) + (real)SHIFT;
    }
}

void row_sums(const struct table *t);
void row_sums(const struct table *t) {
    int i, j;
    if (t)
        for (j = 0; j < t->columns; j++) {
            totals[j] = 0;
            for (i = 0; i < t->rows; i++)
                totals[j] += t->cells[i][j];
        }
}

int main(void) {
    static real in[64 * 64], out[64];
    static double cells[64 * 64];
    static struct table t;
    static volatile int size = 61;
    unsigned state = 1;
    for (int k = 0; k < 64 * 64; k++) {
        state = state * 1664525u + 1013904223u;
        cells[k] = (double)(in[k] = (real)(state >> 8) / 77777);
        t.cells[k / 64] = cells + k / 64 * 64;
    }
    t.rows = t.columns = size;
    column_sums(out, in, size, size);
    column_sums(in + 70, in, size, size);
    column_sums(NULL, NULL, size, 0);
    row_sums(&t);
    for (int k = 0; k < 64; k++) printf("%a %a %a\n", (double)out[k], (double)in[70 + k], totals[k]);
    return 0;
}
