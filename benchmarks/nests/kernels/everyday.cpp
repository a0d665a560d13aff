// Loops of ordinary C++ programs. Each starts at a comment with its name, by which its schedule is found.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

// merge_counts: a store to a count might change the number of them.
class Sketch {
public:
  void merge(const Sketch &other) {
    for (std::size_t i = 0; i < size_; ++i) counts_[i] += other.counts_[i];
  }

private:
  std::size_t size_;
  std::uint64_t *counts_;
};

extern "C" void merge_counts(Sketch &total, const Sketch &part) { total.merge(part); }

// frame_difference: vectors of bytes, with size() as the bound.
using Bytes = std::vector<std::uint8_t>;

extern "C" void frame_difference(const Bytes &previous, const Bytes &current, Bytes &out) {
  for (std::size_t i = 0; i < current.size(); ++i) out[i] = static_cast<std::uint8_t>(std::abs(current[i] - previous[i]));
}

// multiply_matrices: a class template with accessors.
template <typename T> class Matrix {
public:
  std::size_t rows() const { return rows_; }
  std::size_t cols() const { return cols_; }
  T &operator()(std::size_t i, std::size_t j) { return data_[i * cols_ + j]; }
  const T &operator()(std::size_t i, std::size_t j) const { return data_[i * cols_ + j]; }

private:
  std::size_t rows_, cols_;
  std::vector<T> data_;
};

template <typename T> void multiply(const Matrix<T> &a, const Matrix<T> &b, Matrix<T> &c) {
  for (std::size_t i = 0; i < a.rows(); ++i)
    for (std::size_t j = 0; j < b.cols(); ++j) {
      T sum{};
      for (std::size_t k = 0; k < a.cols(); ++k) sum += a(i, k) * b(k, j);
      c(i, j) = sum;
    }
}

extern "C" void multiply_matrices(const Matrix<double> &a, const Matrix<double> &b, Matrix<double> &c) { multiply(a, b, c); }

// weighted_totals: a vector of vectors, and a span.
extern "C" void weighted_totals(const std::vector<std::vector<float>> &table, std::span<const float> weights,
                                std::vector<float> &totals) {
  for (std::size_t row = 0; row < table.size(); ++row) {
    float total = 0;
    for (std::size_t col = 0; col < weights.size(); ++col) total += table[row][col] * weights[col];
    totals[row] = total;
  }
}

// binarize: a nest in a template, which calls a lambda.
template <typename Function> void map_pixels(const Matrix<std::uint8_t> &in, Matrix<std::uint8_t> &out, Function function) {
  for (std::size_t y = 0; y < in.rows(); ++y)
    for (std::size_t x = 0; x < in.cols(); ++x) out(y, x) = function(in(y, x));
}

extern "C" void binarize(const Matrix<std::uint8_t> &in, Matrix<std::uint8_t> &out, int threshold) {
  map_pixels(in, out, [&](std::uint8_t pixel) { return pixel > threshold ? 255 : 0; });
}

// encode_levels: a range-for that appends through a member iterator.
struct Encoder {
  Bytes::iterator cursor;
  int bias;

  void write(const std::vector<std::int16_t> &levels) {
    for (auto level : levels) *cursor++ = static_cast<std::uint8_t>(std::clamp(level + bias, 0, 255));
  }
};

extern "C" void encode_levels(Encoder &encoder, const std::vector<std::int16_t> &levels, Bytes &out) {
  encoder.cursor = out.begin();
  encoder.write(levels);
}

// replace_separators: iterators, with end() called in every iteration.
extern "C" void replace_separators(std::vector<char> &text, char from, char to) {
  for (auto it = text.begin(); it != text.end(); ++it) *it = *it == from ? to : *it;
}

// distances: from one point to a vector of them.
struct Point {
  double x, y, z;
};

extern "C" void distances(const std::vector<Point> &points, const Point &origin, std::vector<double> &out) {
  for (std::size_t i = 0; i < points.size(); ++i) {
    const double dx = points[i].x - origin.x, dy = points[i].y - origin.y, dz = points[i].z - origin.z;
    out[i] = std::sqrt(dx * dx + dy * dy + dz * dz);
  }
}

// adam_step: two invariant powers, and a root.
struct Adam {
  std::vector<float> mean, variance;
  float rate, beta1, beta2, epsilon;
  int steps;

  void step(std::vector<float> &weights) const {
    for (std::size_t i = 0; i < weights.size(); ++i) {
      const float m = mean[i] / (1 - std::pow(beta1, steps));
      const float v = variance[i] / (1 - std::pow(beta2, steps));
      weights[i] -= rate * m / (std::sqrt(v) + epsilon);
    }
  }
};

extern "C" void adam_step(const Adam &optimizer, std::vector<float> &weights) { optimizer.step(weights); }

// latest_event: the input is sorted, so every element is a new maximum.
extern "C" std::size_t latest_event(const std::vector<double> &times) {
  std::size_t latest = 0;
  double time = times[0];
  for (std::size_t i = 1; i < times.size(); ++i)
    if (times[i] > time) {
      time = times[i];
      latest = i;
    }
  return latest;
}

// loudest_sample: the peak of a span of audio, which clips, so there are ties.
extern "C" int loudest_sample(std::span<const std::int16_t> samples) {
  int peak = -1, position = 0;
  for (int i = 0; i < static_cast<int>(samples.size()); ++i) {
    const int level = std::abs(samples[i]);
    if (level > peak) {
      peak = level;
      position = i;
    }
  }
  return position;
}

// index_of: a key in a vector.
extern "C" std::ptrdiff_t index_of(const std::vector<std::uint32_t> &keys, std::uint32_t key) {
  for (std::size_t i = 0; i < keys.size(); ++i)
    if (keys[i] == key) return static_cast<std::ptrdiff_t>(i);
  return -1;
}

// word_length: the text is long, but a space comes soon.
extern "C" std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  while (length < text.size() && text[length] != ' ') ++length;
  return length;
}

// all_probabilities: a range-for that checks its input, which is valid.
extern "C" int all_probabilities(const std::vector<float> &values) {
  for (const float value : values)
    if (value < 0.0f || value > 1.0f) return false;
  return true;
}

// prototype_distances: arrays of 8 in a vector.
using Descriptor = std::array<float, 8>;

extern "C" void prototype_distances(const std::vector<Descriptor> &items, const Descriptor &prototype, std::vector<float> &out) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    float sum = 0;
    for (std::size_t d = 0; d < prototype.size(); ++d) {
      const float difference = items[i][d] - prototype[d];
      sum += difference * difference;
    }
    out[i] = sum;
  }
}

// finish_layer: members say which steps there are.
enum class Activation { none, relu, leaky, clipped };

struct Layer {
  std::vector<float> bias, scale;
  Activation activation;
  bool has_bias, has_scale;

  void finish(const std::vector<float> &sums, std::vector<float> &out) const {
    for (std::size_t i = 0; i < sums.size(); ++i) {
      float value = sums[i];
      if (has_scale) value *= scale[i];
      if (has_bias) value += bias[i];
      if (activation == Activation::relu) value = std::max(value, 0.0f);
      else if (activation == Activation::leaky) value = value > 0 ? value : 0.01f * value;
      else if (activation == Activation::clipped) value = std::min(std::max(value, 0.0f), 6.0f);
      out[i] = value;
    }
  }
};

extern "C" void finish_layer(const Layer &layer, const std::vector<float> &sums, std::vector<float> &out) { layer.finish(sums, out); }

// count_bytes: a histogram, whose stores may meet.
extern "C" void count_bytes(const Bytes &bytes, std::array<std::uint32_t, 256> &counts) {
  for (const auto byte : bytes) ++counts[byte];
}
