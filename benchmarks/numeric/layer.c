/* One layer of a small network on 16-bit images: filters, then a threshold. */
#include "suite.h"

enum { SIDE = 130, INPUTS = 16, OUTPUTS = 16, REACH = 3, IMAGES = 12 };
static int16_t image[INPUTS][SIDE][SIDE], weights[OUTPUTS][INPUTS][REACH][REACH];
static int32_t sums[OUTPUTS][SIDE][SIDE];

void filter(void) {
  for (int out = 0; out < OUTPUTS; out++)
    for (int y = 0; y <= SIDE - REACH; y++)
      for (int x = 0; x <= SIDE - REACH; x++)
        for (int in = 0; in < INPUTS; in++)
          for (int dy = 0; dy < REACH; dy++)
            for (int dx = 0; dx < REACH; dx++) sums[out][y][x] += image[in][y + dy][x + dx] * weights[out][in][dy][dx];
}

void threshold(int32_t *values, int count) {
  for (int i = 0; i < count; i++) values[i] = values[i] < 0 ? 0 : values[i] >> 4;
}

int main(int argc, char **argv) {
  seed(argc, argv);
  FILL(image, int16_t, draw() % 256);
  FILL(weights, int16_t, (int)(draw() % 15) - 7);
  for (int each = 0; each < IMAGES; each++) {
    filter();
    threshold(sums[0][0], OUTPUTS * SIDE * SIDE);
  }
  return report(sums, sizeof sums);
}
