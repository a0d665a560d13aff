#include <stdlib.h>

#include "camera.h"

/* Still parts of the picture are averaged over time. Moving parts start afresh. */
void reduce_noise(uint8_t *restrict history, uint8_t *restrict moved, const uint8_t *restrict luma, int count) {
  for (int i = 0; i < count; i++) {
    if (abs(luma[i] - history[i]) > 12) {
      history[i] = luma[i];
      moved[i] = 1;
    } else {
      history[i] = (3 * history[i] + luma[i] + 2) >> 2;
    }
  }
}

void sharpen(uint8_t *restrict out, const uint8_t *restrict in, int count) {
  for (int i = 1; i < count - 1; i++)
    out[i] = clamp(2 * in[i] - (in[i - 1] + in[i + 1]) / 2, 0, 255);
}

int count_clipped(const uint8_t *luma, int count) {
  int clipped = 0;
  for (int i = 0; i < count; i++)
    clipped += luma[i] < 4 || luma[i] > 251;
  return clipped;
}

uint32_t difference_energy(const uint8_t *a, const uint8_t *b, int count) {
  uint32_t energy = 0;
  for (int i = 0; i < count; i++)
    energy += (a[i] - b[i]) * (a[i] - b[i]);
  return energy;
}
