/* Tells sounds apart: a bank of filters, a small network, and the nearest of some known sounds. */
#include <stddef.h>

typedef struct {
  int inputs, outputs;
  float *weights, *bias;
} Layer;

void filter(float *out, const float *signal, int samples, const float *taps, int length);
void frame_energy(float *energy, int stride, const float *band, int frames, int frame_length);
void dense(float *out, const Layer *layer, const float *in, int frames);
void distances(float *out, const float *known, size_t count, const float *query, size_t size);
