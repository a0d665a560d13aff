/* Stencils and sweeps over grids. */
#include "globals.h"

/* The loops are in the order that suits Fortran's arrays. */
void upwind_transport(int nx, int ny, const double *wind) {
  int i, j;
  for (j = 1; j < ny; j++)
    for (i = 1; i < nx; i++)
      moved[i][j] = tracer[i][j] - wind[0] * (tracer[i][j] - tracer[i - 1][j]) - wind[1] * (tracer[i][j] - tracer[i][j - 1]);
}

void wide_laplacian(int n, int reach, const float *weight, const float u[n][n][n], float out[n][n][n]) {
  for (int z = reach; z < n - reach; z++)
    for (int y = reach; y < n - reach; y++)
      for (int x = reach; x < n - reach; x++) {
        float sum = weight[0] * u[z][y][x];
        for (int r = 1; r <= reach; r++)
          sum += weight[r] * (u[z][y][x - r] + u[z][y][x + r] + u[z][y - r][x] + u[z][y + r][x] + u[z - r][y][x] + u[z + r][y][x]);
        out[z][y][x] = sum;
      }
}

void soil_columns(int layers, int sites, const double *mixing, const double *heat, double *out) {
  for (int site = 0; site < sites; site++) {
    out[site] = heat[site];
    for (int layer = 1; layer < layers; layer++)
      out[layer * sites + site] = (heat[layer * sites + site] + mixing[layer] * out[(layer - 1) * sites + site]) / (1 + mixing[layer]);
    for (int layer = layers - 2; layer >= 0; layer--) out[layer * sites + site] += mixing[layer] * out[(layer + 1) * sites + site];
  }
}

void slope_squared(int height, int width, const float *level, float *out) {
  for (int y = 1; y < height - 1; y++)
    for (int x = 1; x < width - 1; x++) {
      float across = level[y * width + x + 1] - level[y * width + x - 1];
      float down = level[(y + 1) * width + x] - level[(y - 1) * width + x];
      out[y * width + x] = across * across + down * down;
    }
}

void downhill_flow(int height, int width, const double rain[height][width], double flow[height][width]) {
  for (int y = 1; y < height; y++)
    for (int x = 1; x < width - 1; x++)
      flow[y][x] = rain[y][x] + 0.4 * flow[y][x - 1] + 0.3 * flow[y - 1][x] + 0.2 * flow[y - 1][x + 1];
}
