void scale(int *y, int n) {
  for (int i = 0; i < n; i++)
    y[i] *= 3;
}
