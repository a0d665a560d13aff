#include "camera.h"

/* Four 10-bit samples take five bytes: their high bits, then all the low bits. */
void unpack_raw10(uint16_t *restrict samples, const uint8_t *restrict packed, int count) {
  for (int i = 0; i < count / 4; i++) {
    int low = packed[5 * i + 4];
    samples[4 * i] = packed[5 * i] << 2 | (low & 3);
    samples[4 * i + 1] = packed[5 * i + 1] << 2 | (low >> 2 & 3);
    samples[4 * i + 2] = packed[5 * i + 2] << 2 | (low >> 4 & 3);
    samples[4 * i + 3] = packed[5 * i + 3] << 2 | low >> 6;
  }
}

void subtract_black(uint16_t *samples, int black, int count) {
  for (int i = 0; i < count; i++)
    samples[i] = samples[i] > black ? samples[i] - black : 0;
}

/* The nearest samples of the same colour are two places away. */
void repair_hot_pixels(uint16_t *restrict out, const uint16_t *restrict in, int count) {
  for (int i = 2; i < count - 2; i++) {
    int around = (in[i - 2] + in[i + 2]) / 2;
    out[i] = in[i] > around + 300 ? around : in[i];
  }
}

void merge_bayer(struct rgb *restrict out, const uint16_t *restrict even, const uint16_t *restrict odd, int count) {
  for (int i = 0; i < count; i++) {
    out[i].r = even[2 * i];
    out[i].g = (even[2 * i + 1] + odd[2 * i] + 1) / 2;
    out[i].b = odd[2 * i + 1];
  }
}
