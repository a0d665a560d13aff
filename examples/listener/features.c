#include "listener.h"

void filter(float *out, const float *signal, int samples, const float *taps, int length) {
  for (int t = 0; t < samples; t++) {
    float sum = 0;
    for (int k = 0; k < length; k++)
      sum += taps[k] * signal[t + k];
    out[t] = sum;
  }
}

void frame_energy(float *energy, int stride, const float *band, int frames, int frame_length) {
  for (int frame = 0; frame < frames; frame++) {
    const float *start = band + frame * frame_length;
    float sum = 0;
    for (int t = 0; t < frame_length; t++)
      sum += start[t] * start[t];
    energy[frame * stride] = sum / frame_length;
  }
}
