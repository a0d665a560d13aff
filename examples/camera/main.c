/* Runs made-up sensor frames through the pipeline, row by row, and prints what came out. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "camera.h"

enum { WIDTH = 640, HEIGHT = 120, SAMPLES = 2 * WIDTH, ROW_BYTES = SAMPLES / 4 * 5, FRAMES = 100, PAN = 8 };

static uint8_t scene[2 * HEIGHT + PAN][ROW_BYTES], curve[1024];
static uint8_t history[HEIGHT][WIDTH], moved[HEIGHT][WIDTH], picture[HEIGHT][WIDTH];
static struct rgba overlay[WIDTH];

static void make_scene(void) {
  uint32_t noise = 1;
  for (int y = 0; y < 2 * HEIGHT + PAN; y++)
    for (int x = 0; x < ROW_BYTES; x++) {
      noise = noise * 1664525 + 1013904223;
      scene[y][x] = (x / 40 * 23 + y / 12 * 37) % 220 + (noise >> 28);
    }
  for (int i = 0; i < 1024; i++)
    curve[i] = 255 - (1023 - i) * (1023 - i) / 4105;
  for (int x = 0; x < WIDTH; x++)
    overlay[x] = (struct rgba){255, 200, 40, x % 97};
}

static void develop_row(uint8_t *luma, int sensor_row) {
  static uint16_t raw[SAMPLES], rows[2][SAMPLES];
  static struct rgb linear[WIDTH];
  static struct rgba pixels[WIDTH];
  for (int row = 0; row < 2; row++) {
    unpack_raw10(raw, scene[sensor_row + row], SAMPLES);
    subtract_black(raw, 64, SAMPLES);
    repair_hot_pixels(rows[row], raw, SAMPLES);
  }
  merge_bayer(linear, rows[0], rows[1], WIDTH);
  balance_white(linear, 410, 360, WIDTH);
  apply_curve(pixels, linear, curve, WIDTH);
  blend_overlay(pixels, overlay, WIDTH);
  extract_luma(luma, pixels, WIDTH);
}

static uint64_t checksum(uint64_t hash, const uint8_t *bytes, size_t size) {
  for (size_t i = 0; i + 8 <= size; i += 8) {
    uint64_t word;
    memcpy(&word, bytes + i, 8);
    hash = (hash ^ word ^ hash >> 32) * 1099511628211u;
  }
  return hash;
}

int main(void) {
  uint64_t hash = 0, energy = 0, clipped = 0;
  make_scene();
  for (int frame = 0; frame < FRAMES; frame++) {
    memset(moved, 0, sizeof moved);
    for (int y = 0; y < HEIGHT; y++) {
      uint8_t luma[WIDTH];
      develop_row(luma, 2 * y + frame % PAN);
      energy += difference_energy(luma, history[y], WIDTH);
      reduce_noise(history[y], moved[y], luma, WIDTH);
      sharpen(picture[y], history[y], WIDTH);
      clipped += count_clipped(picture[y], WIDTH);
    }
    hash = checksum(checksum(hash, (uint8_t *)picture, sizeof picture), (uint8_t *)moved, sizeof moved);
  }
  printf("checksum %016" PRIx64 ", motion energy %" PRIu64 ", %" PRIu64 " clipped\n", hash, energy, clipped);
  return 0;
}
