/* Signal processing. */
#include <stddef.h>

struct section { float b0, b1, b2, a1, a2; };

void fir_filter(size_t length, size_t taps, const float *in, const float *response, float *out) {
  for (size_t t = 0; t < length; t++) {
    float sum = 0;
    for (size_t k = 0; k < taps; k++) sum += response[k] * in[t + taps - 1 - k];
    out[t] = sum;
  }
}

void autocorrelation(int length, int order, const double *x, double *r) {
  int lag, t;
  for (lag = 0; lag <= order; lag++) {
    r[lag] = 0;
    for (t = 0; t < length - lag; t++) r[lag] += x[t] * x[t + lag];
  }
}

void interleaved_biquads(int frames, int channels, const struct section *s, const float *in, float *out) {
  for (int channel = 0; channel < channels; channel++) {
    float z1 = 0, z2 = 0;
    for (int frame = 0; frame < frames; frame++) {
      float x = in[frame * channels + channel], y = s->b0 * x + z1;
      z1 = s->b1 * x - s->a1 * y + z2;
      z2 = s->b2 * x - s->a2 * y;
      out[frame * channels + channel] = y;
    }
  }
}

void planar_envelopes(int channels, int frames, float *const *in, float *const *out) {
  for (int channel = 0; channel < channels; channel++) {
    float level = 0;
    for (int frame = 0; frame < frames; frame++) {
      level += 0.05f * (in[channel][frame] - level);
      out[channel][frame] = level;
    }
  }
}

void waveshaper(int length, int degree, const double *coefficients, const double *in, double *out) {
  for (int t = 0; t < length; t++) {
    double value = coefficients[degree];
    for (int k = degree - 1; k >= 0; k--) value = value * in[t] + coefficients[k];
    out[t] = value;
  }
}

void all_pole_filter(int length, int order, const float *poles, const float *in, float *out) {
  for (int t = order; t < length; t++) {
    float sum = in[t];
    for (int k = 1; k <= order; k++) sum -= poles[k - 1] * out[t - k];
    out[t] = sum;
  }
}

void apply_gains(unsigned channels, unsigned frames, const float *gains, float **in, float **out) {
  for (unsigned channel = 0; channel < channels; channel++)
    for (unsigned frame = 0; frame < frames; frame++) out[channel][frame] = gains[channel] * in[channel][frame];
}
