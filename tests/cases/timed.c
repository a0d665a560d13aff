/* Each loop runs apart from its function, on made-up data. A comment names a size that it must be tried at. */
struct image { unsigned char *pixels; int width, height; };
static const short curve[16] = {1, 2, 3, 5, 8, 13};

void add_grids(int *restrict out, const int *restrict a, unsigned rows, unsigned columns) {
  for (unsigned r = 0; r < rows; r++)
    for (unsigned c = 0; c < columns; c++) /* at 64 48 */
      out[r * columns + c] += a[r * columns + c];
}

void walk_down(int *restrict out, const int *restrict matrix, int n, long stride) {
  for (int i = 0; i < n; i++) out[i] = matrix[i * stride]; /* at 1024 */
}

void scale(int n, int m, short a[n][m]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) a[i][j] *= 3; /* at 2048 2048 */
}

void look_up(struct image image, short *restrict out) {
  for (int i = 0; i < image.width; i++) out[i] = curve[image.pixels[i]]; /* at 24 */
}
