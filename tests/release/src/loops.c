/* Loops for a plan, a model and a config to act on. */
unsigned grid[256][256], sums[64][64];

void scale(int *y, int n) {
  for (int i = 0; i < n; i++)
    y[i] *= 3;
}

float total(const float *x, int n) {
  float s = 0;
  for (int i = 0; i < n; i++) s += x[i];
  return s;
}

void narrow(char *restrict y, const int *restrict x, int n) {
  if (n > 2) for (int i = 0; i < n; i++) y[i] = x[i] >> 2;
}

void sweep(void) {
  for (int a = 0; a < 64; a++)
    for (int b = 0; b < 64; b++)
      for (int y = 0; y < 256; y++) sums[a][b] += grid[y][a] ^ grid[y][b];
}
