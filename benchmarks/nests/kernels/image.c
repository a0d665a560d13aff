/* Image processing. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

struct plane { int height, width; float *pixels; };

void convolve_plane(const struct plane *in, const struct plane *mask, struct plane *out) {
  for (int y = 0; y < out->height; y++)
    for (int x = 0; x < out->width; x++) {
      float sum = 0;
      for (int v = 0; v < mask->height; v++)
        for (int u = 0; u < mask->width; u++)
          sum += in->pixels[(y + v) * in->width + x + u] * mask->pixels[v * mask->width + u];
      out->pixels[y * out->width + x] = sum;
    }
}

void vertical_blur(int height, int width, int taps, const int16_t *weights, const uint8_t *in, uint8_t *out) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      int sum = 128;
      for (int k = 0; k < taps; k++) sum += weights[k] * in[(y + k) * width + x];
      sum >>= 8;
      out[y * width + x] = sum > 255 ? 255 : sum;
    }
}

void match_template(int places, int side, int stride, const uint8_t *image, const uint8_t *patch, int *cost) {
  for (int y = 0; y < places; y++)
    for (int x = 0; x < places; x++) {
      int sum = 0;
      for (int v = 0; v < side; v++) {
        const uint8_t *line = image + (y + v) * stride + x;
        for (int u = 0; u < side; u++) sum += abs(line[u] - patch[v * side + u]);
      }
      cost[y * places + x] = sum;
    }
}

void column_integrals(size_t height, size_t width, const uint16_t in[height][width], uint32_t out[height][width]) {
  for (size_t x = 0; x < width; x++) {
    uint32_t sum = 0;
    for (size_t y = 0; y < height; y++) out[y][x] = sum += in[y][x];
  }
}

void apply_palette(int height, int width, const uint32_t *palette, const uint8_t *in, uint32_t *out) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) out[y * width + x] = palette[in[y * width + x]];
}

void dither(int height, int width, const uint8_t *in, uint8_t *out) {
  int error = 0;
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) {
      int wanted = in[y * width + x] + error, shown = wanted > 127 ? 255 : 0;
      out[y * width + x] = shown;
      error = wanted - shown;
    }
}
