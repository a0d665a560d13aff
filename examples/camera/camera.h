/* The stages of a small camera pipeline, from sensor data to video planes. */
#ifndef CAMERA_H
#define CAMERA_H

#include <stdint.h>

struct rgb {
  uint16_t r, g, b;
};

struct rgba {
  uint8_t r, g, b, a;
};

static inline int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }

/* sensor.c */
void unpack_raw10(uint16_t *restrict samples, const uint8_t *restrict packed, int count);
void subtract_black(uint16_t *samples, int black, int count);
void repair_hot_pixels(uint16_t *restrict out, const uint16_t *restrict in, int count);
void merge_bayer(struct rgb *restrict out, const uint16_t *restrict even, const uint16_t *restrict odd, int count);

/* colour.c */
void balance_white(struct rgb *pixels, int red_gain, int blue_gain, int count);
void apply_curve(struct rgba *restrict out, const struct rgb *restrict in, const uint8_t *restrict curve, int count);
void blend_overlay(struct rgba *restrict pixels, const struct rgba *restrict overlay, int count);
void extract_luma(uint8_t *restrict luma, const struct rgba *restrict pixels, int count);

/* video.c */
void reduce_noise(uint8_t *restrict history, uint8_t *restrict moved, const uint8_t *restrict luma, int count);
void sharpen(uint8_t *restrict out, const uint8_t *restrict in, int count);
int count_clipped(const uint8_t *luma, int count);
uint32_t difference_energy(const uint8_t *a, const uint8_t *b, int count);

#endif
