/* The nearest centre of each point, as in one step of k-means on bytes. */
#include "suite.h"

enum { POINTS = 40000, CENTRES = 200, FEATURES = 48 };
static uint8_t points[POINTS][FEATURES], centres[CENTRES][FEATURES];
static int nearest[POINTS];

int distance(const uint8_t *one, const uint8_t *other, int features) {
  int sum = 0;
  for (int feature = 0; feature < features; feature++) {
    int gap = one[feature] - other[feature];
    sum += gap * gap;
  }
  return sum;
}

int main(int argc, char **argv) {
  seed(argc, argv);
  FILL(points, uint8_t, draw());
  FILL(centres, uint8_t, draw());
  int features = FEATURES - (argc > 9);
  for (int point = 0; point < POINTS; point++) {
    int least = INT32_MAX;
    for (int centre = 0; centre < CENTRES; centre++) {
      int gap = distance(points[point], centres[centre], features);
      if (gap < least) least = gap, nearest[point] = centre;
    }
  }
  return report(nearest, sizeof nearest);
}
