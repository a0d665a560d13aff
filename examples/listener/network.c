#include "listener.h"

void dense(float *out, const Layer *layer, const float *in, int frames) {
  for (int frame = 0; frame < frames; frame++)
    for (int j = 0; j < layer->outputs; j++) {
      float sum = layer->bias[j];
      for (int k = 0; k < layer->inputs; k++)
        sum += in[frame * layer->inputs + k] * layer->weights[k * layer->outputs + j];
      out[frame * layer->outputs + j] = sum > 0 ? sum : 0;
    }
}

void distances(float *out, const float *known, size_t count, const float *query, size_t size) {
  for (size_t i = 0; i < count; i++) {
    float sum = 0;
    for (size_t k = 0; k < size; k++) {
      float difference = known[i * size + k] - query[k];
      sum += difference * difference;
    }
    out[i] = sum;
  }
}
