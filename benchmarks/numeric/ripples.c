/* A wave on a pond, by finite differences. */
#include "suite.h"

enum { SIDE = 250, STEPS = 1500 };
static float height[SIDE][SIDE], speed[SIDE][SIDE];

void advance(void) {
  for (int step = 0; step < STEPS; step++) {
    for (int y = 1; y < SIDE - 1; y++)
      for (int x = 1; x < SIDE - 1; x++)
        speed[y][x] += 0.25f * (height[y - 1][x] + height[y + 1][x] + height[y][x - 1] + height[y][x + 1] -
                                4 * height[y][x]);
    for (int y = 1; y < SIDE - 1; y++)
      for (int x = 1; x < SIDE - 1; x++) height[y][x] += 0.5f * speed[y][x];
  }
}

int main(int argc, char **argv) {
  seed(argc, argv);
  FILL(height, float, UNIT);
  advance();
  return report(height, sizeof height);
}
