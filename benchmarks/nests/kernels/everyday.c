// Loops of ordinary C programs. Each starts at a comment with its name, by which its schedule is found.
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "globals.h"

// brighten: the size, the pixels and the amount are all behind pointers.
struct image {
  int width, height, stride;
  unsigned char *pixels;
};

void brighten(struct image *dst, const struct image *src, int amount) {
  for (int y = 0; y < src->height; y++)
    for (int x = 0; x < src->width; x++) {
      int value = src->pixels[y * src->stride + x] + amount;
      dst->pixels[y * dst->stride + x] = value > 255 ? 255 : value;
    }
}

// apply_keystream: a stream cipher's last step.
struct cipher {
  const uint8_t *keystream;
  size_t position, length;
};

void apply_keystream(struct cipher *c, const uint8_t *in, uint8_t *out) {
  for (size_t i = 0; i < c->length; i++) out[i] = in[i] ^ c->keystream[c->position + i];
}

// requantize: a store to an int might change any of the settings.
struct quantizer {
  int count, scale, rounding, shift;
};

void requantize(const struct quantizer *q, const int *levels, int *out) {
  for (int i = 0; i < q->count; i++) out[i] = (levels[i] * q->scale + q->rounding) >> q->shift;
}

// magnitudes: of a spectrum.
void magnitudes(int bins, const float *re, const float *im, float *out) {
  for (int k = 0; k < bins; k++) out[k] = sqrtf(re[k] * re[k] + im[k] * im[k]);
}

// deviations: from running sums, so a variance could be negative.
void deviations(int n, int count, const double *sums, const double *squares, double *out) {
  for (int i = 0; i < n; i++) {
    double mean = sums[i] / count;
    out[i] = sqrt(squares[i] / count - mean * mean);
  }
}

// relax: the exponential is the same in every iteration.
struct cooling {
  double step, time_constant, ambient;
};

void relax(const struct cooling *c, int n, const double *before, double *after) {
  for (int i = 0; i < n; i++)
    after[i] = c->ambient + (before[i] - c->ambient) * exp(-c->step / c->time_constant);
}

// best_score: the first of the greatest, with only the position kept.
int best_score(const float *scores, int n) {
  int best = 0;
  for (int i = 1; i < n; i++)
    if (scores[i] > scores[best]) best = i;
  return best;
}

// last_cheapest: the last of the least, among many ties.
int last_cheapest(const int *costs, int n) {
  int lowest = INT32_MAX, where = -1;
  for (int i = 0; i < n; i++) {
    if (costs[i] <= lowest) {
      lowest = costs[i];
      where = i;
    }
  }
  return where;
}

// find_account: in the used part of a global table.
int find_account(int id, int used) {
  for (int i = 0; i < used; i++)
    if (account_ids[i] == id) return i;
  return -1;
}

// free_slot: in an array that is a member. One of the first few is free.
struct pool {
  int capacity;
  unsigned char taken[SLOTS];
};

int free_slot(const struct pool *pool) {
  int slot;
  for (slot = 0; slot < pool->capacity; slot++)
    if (!pool->taken[slot]) break;
  return slot;
}

// channel_gains: interleaved pixels or samples, with three channels at run time.
void channel_gains(int frames, int channels, const float *gains, const float *in, float *out) {
  for (int f = 0; f < frames; f++)
    for (int c = 0; c < channels; c++) out[f * channels + c] = in[f * channels + c] * gains[c];
}

// standardize: rows of 13 features, a constant.
#define FEATURES 13

void standardize(int frames, const float *mean, const float *deviation, float (*in)[FEATURES], float (*out)[FEATURES]) {
  for (int t = 0; t < frames; t++)
    for (int d = 0; d < FEATURES; d++) out[t][d] = (in[t][d] - mean[d]) / deviation[d];
}

// average_blocks: rows of 24 pixels at run time, as in motion compensation.
void average_blocks(uint8_t *dst, const uint8_t *a, const uint8_t *b, int stride, int width, int height) {
  for (int y = 0; y < height; y++) {
    for (int x = 0; x < width; x++) dst[x] = (a[x] + b[x] + 1) >> 1;
    dst += stride;
    a += stride;
    b += stride;
  }
}

// condition_samples: four options, each tested for every sample.
struct options {
  int invert, remove_offset, rectify, clip;
  float offset, limit;
};

void condition_samples(const struct options *o, int n, const float *in, float *out) {
  for (int i = 0; i < n; i++) {
    float sample = in[i];
    if (o->remove_offset) sample -= o->offset;
    if (o->invert) sample = -sample;
    if (o->rectify) sample = fabsf(sample);
    if (o->clip && sample > o->limit) sample = o->limit;
    out[i] = sample;
  }
}

// blend_layers: a switch on the mode, for every pixel.
enum mode { NORMAL, MULTIPLY, SCREEN, DARKEN, LIGHTEN, DIFFERENCE };

void blend_layers(enum mode mode, size_t n, const uint8_t *top, const uint8_t *bottom, uint8_t *out) {
  for (size_t i = 0; i < n; i++) {
    int a = top[i], b = bottom[i];
    switch (mode) {
    case MULTIPLY: out[i] = a * b / 255; break;
    case SCREEN: out[i] = 255 - (255 - a) * (255 - b) / 255; break;
    case DARKEN: out[i] = a < b ? a : b; break;
    case LIGHTEN: out[i] = a > b ? a : b; break;
    case DIFFERENCE: out[i] = a > b ? a - b : b - a; break;
    default: out[i] = a;
    }
  }
}

// hash_bytes: each step needs the last.
uint32_t hash_bytes(const unsigned char *bytes, size_t n) {
  uint32_t hash = 5381;
  for (size_t i = 0; i < n; i++) hash = (hash * 33) ^ bytes[i];
  return hash;
}

// add_signals: LLVM vectorizes it as it is.
void add_signals(int n, const float *a, const float *b, float *sum) {
  for (int i = 0; i < n; i++) sum[i] = a[i] + b[i];
}
