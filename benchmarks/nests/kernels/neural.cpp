// Layers of neural networks.
#include <cstddef>
#include <cstdint>

struct Dense {
  int outputs, inputs;
  const float *weights;

  void forward(const float *bias, const float *in, float *out) const {
    for (int o = 0; o < outputs; ++o) {
      const float *row = weights + o * inputs;
      float sum = bias[o];
      for (int i = 0; i < inputs; ++i) sum += row[i] * in[i];
      out[o] = sum > 0 ? sum : 0;
    }
  }
};

extern "C" {

void dense_forward(const Dense &layer, const float *bias, const float *in, float *out) { layer.forward(bias, in, out); }

void dense_backward(const Dense &layer, const float *error, const float *activation, float *out) {
  for (int i = 0; i < layer.inputs; ++i) {
    float sum = 0;
    for (int o = 0; o < layer.outputs; ++o) sum += layer.weights[o * layer.inputs + i] * error[o];
    out[i] = sum * activation[i] * (1 - activation[i]);
  }
}

void temporal_convolution(int length, int channels, int taps, const float *filters, const float *in, float *out) {
  const int padded = length + taps;
  for (int to = 0; to < channels; ++to)
    for (int t = 0; t < length; ++t) {
      float sum = 0;
      for (int from = 0; from < channels; ++from)
        for (int k = 0; k < taps; ++k) sum += filters[(to * channels + from) * taps + k] * in[from * padded + t + k];
      out[to * length + t] = sum;
    }
}

void similarity_scores(std::size_t count, std::size_t size, const float *queries, const float *keys, float *scores) {
  for (std::size_t q = 0; q < count; ++q)
    for (std::size_t k = 0; k < count; ++k) {
      auto dot = 0.0f;
      for (std::size_t d = 0; d < size; ++d) dot += queries[q * size + d] * keys[k * size + d];
      scores[q * count + k] = dot * 0.125f;
    }
}

void quantized_dense(int outputs, int inputs, const std::int8_t *weights, const std::int8_t *in, std::int32_t *out) {
  for (int o = 0; o < outputs; ++o) {
    std::int32_t sum = 0;
    for (int i = 0; i < inputs; ++i) sum += static_cast<std::int32_t>(weights[o * inputs + i]) * in[i];
    out[o] = sum;
  }
}
}
