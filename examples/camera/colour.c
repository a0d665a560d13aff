#include "camera.h"

void balance_white(struct rgb *pixels, int red_gain, int blue_gain, int count) {
  for (int i = 0; i < count; i++) {
    pixels[i].r = clamp(pixels[i].r * red_gain >> 8, 0, 1023);
    pixels[i].b = clamp(pixels[i].b * blue_gain >> 8, 0, 1023);
  }
}

void apply_curve(struct rgba *restrict out, const struct rgb *restrict in, const uint8_t *restrict curve, int count) {
  for (int i = 0; i < count; i++) {
    out[i].r = curve[in[i].r];
    out[i].g = curve[in[i].g];
    out[i].b = curve[in[i].b];
    out[i].a = 255;
  }
}

void blend_overlay(struct rgba *restrict pixels, const struct rgba *restrict overlay, int count) {
  for (int i = 0; i < count; i++) {
    int alpha = overlay[i].a;
    pixels[i].r = (overlay[i].r * alpha + pixels[i].r * (255 - alpha)) / 255;
    pixels[i].g = (overlay[i].g * alpha + pixels[i].g * (255 - alpha)) / 255;
    pixels[i].b = (overlay[i].b * alpha + pixels[i].b * (255 - alpha)) / 255;
  }
}

void extract_luma(uint8_t *restrict luma, const struct rgba *restrict pixels, int count) {
  for (int i = 0; i < count; i++)
    luma[i] = (77 * pixels[i].r + 150 * pixels[i].g + 29 * pixels[i].b + 128) >> 8;
}
