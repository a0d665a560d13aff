/* Statistics. */
#include <math.h>
#include <stddef.h>

#include "globals.h"

static inline float square(float x) { return x * x; }

void column_moments(unsigned samples, unsigned features, const float *data, float *mean, float *variance) {
  for (unsigned f = 0; f < features; f++) {
    float sum = 0, spread = 0;
    for (unsigned s = 0; s < samples; s++) sum += data[s * features + f];
    mean[f] = sum / samples;
    for (unsigned s = 0; s < samples; s++) spread += square(data[s * features + f] - mean[f]);
    variance[f] = spread / samples;
  }
}

void row_shares(int rows, int columns, double **counts, double **shares) {
  for (int r = 0; r < rows; r++) {
    double total = 0;
    for (int c = 0; c < columns; c++) total += counts[r][c];
    double scale = 1 / total;
    for (int c = 0; c < columns; c++) shares[r][c] = counts[r][c] * scale;
  }
}

void sensor_ranges(int times, int sensors, int *ranges) {
  for (int sensor = 0; sensor < sensors; sensor++) {
    int low = readings[0][sensor], high = low;
    for (int time = 1; time < times; time++) {
      if (readings[time][sensor] < low) low = readings[time][sensor];
      if (readings[time][sensor] > high) high = readings[time][sensor];
    }
    ranges[sensor] = high - low;
  }
}

void normal_equations(size_t cases, size_t terms, const double *design, const double *weight, double *out) {
  for (size_t p = 0; p < terms; p++)
    for (size_t q = 0; q < terms; q++) {
      double sum = 0;
      for (size_t c = 0; c < cases; c++) sum += weight[c] * design[c * terms + p] * design[c * terms + q];
      out[p * terms + q] = sum;
    }
}

void nearest_centre(int points, int centres, int size, const float *point, const float *centre, int *label) {
  for (int p = 0; p < points; p++) {
    float least = INFINITY;
    int best = 0;
    for (int c = 0; c < centres; c++) {
      float distance = 0;
      for (int d = 0; d < size; d++) distance += square(point[p * size + d] - centre[c * size + d]);
      if (distance < least) {
        least = distance;
        best = c;
      }
    }
    label[p] = best;
  }
}

void joint_histogram(int height, int width, const unsigned char *one, const unsigned char *other, unsigned *bins) {
  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++) bins[one[y * width + x] / 16 * 16 + other[y * width + x] / 16]++;
}

void total_entropy(int rows, int columns, const double *p, double *entropy) {
  *entropy = 0;
  for (int r = 0; r < rows; r++)
    for (int c = 0; c < columns; c++) *entropy -= p[r * columns + c] * log(p[r * columns + c]);
}
