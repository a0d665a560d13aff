#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "listener.h"

enum { BANDS = 24, TAPS = 48, FRAMES = 300, FRAME_LENGTH = 160, HIDDEN = 200, FEATURES = 60, KNOWN = 500 };

static float *noise(size_t count) {
  static uint32_t state = 1;
  float *values = malloc(count * sizeof *values);
  if (!values)
    exit(1);
  for (size_t i = 0; i < count; i++) {
    state = state * 1664525 + 1013904223;
    values[i] = (float)(int32_t)state / 4e9f;
  }
  return values;
}

static Layer new_layer(int inputs, int outputs) {
  Layer layer = {inputs, outputs, NULL, NULL};
  layer.weights = noise((size_t)inputs * outputs);
  layer.bias = noise(outputs);
  return layer;
}

int main(void) {
  int samples = FRAMES * FRAME_LENGTH;
  float *signal = noise(samples + TAPS), *taps = noise(BANDS * TAPS), *band = noise(samples);
  float *energy = noise(FRAMES * BANDS), *first = noise(FRAMES * HIDDEN), *second = noise(FRAMES * HIDDEN);
  float *features = noise(FRAMES * FEATURES), *known = noise(KNOWN * FEATURES), *apart = noise(KNOWN);
  Layer in = new_layer(BANDS, HIDDEN), middle = new_layer(HIDDEN, HIDDEN), out = new_layer(HIDDEN, FEATURES);

  for (int b = 0; b < BANDS; b++) {
    filter(band, signal, samples, taps + b * TAPS, TAPS);
    frame_energy(energy + b, BANDS, band, FRAMES, FRAME_LENGTH);
  }
  dense(first, &in, energy, FRAMES);
  dense(second, &middle, first, FRAMES);
  dense(features, &out, second, FRAMES);

  /* Every bit of every distance goes into the checksum. */
  uint64_t checksum = 0;
  int nearest = 0;
  for (int frame = 0; frame < FRAMES; frame++) {
    distances(apart, known, KNOWN, features + frame * FEATURES, FEATURES);
    for (int i = 0; i < KNOWN; i++) {
      uint32_t bits;
      memcpy(&bits, &apart[i], sizeof bits);
      checksum = (checksum ^ bits) * 1099511628211u;
      if (apart[i] < apart[nearest])
        nearest = i;
    }
  }
  printf("the last frame is nearest to sound %d; checksum %016llx\n", nearest, (unsigned long long)checksum);
  return 0;
}
