/* The running value and the peak of each holding, which are stored day by day. */
#include "suite.h"

enum { DAYS = 1000, HOLDINGS = 700, SCENARIOS = 40 };
static float growth[DAYS][HOLDINGS], value[DAYS][HOLDINGS], peak[HOLDINGS];

void simulate(float fee) {
  for (int holding = 0; holding < HOLDINGS; holding++)
    for (int day = 1; day < DAYS; day++) value[day][holding] = value[day - 1][holding] * growth[day][holding] - fee;
  for (int holding = 0; holding < HOLDINGS; holding++)
    for (int day = 0; day < DAYS; day++)
      peak[holding] = value[day][holding] > peak[holding] ? value[day][holding] : peak[holding];
}

int main(int argc, char **argv) {
  seed(argc, argv);
  FILL(growth, float, 0.99 + UNIT * 0.021);
  FILL(value[0], float, 100);
  for (int scenario = SCENARIOS; scenario > 0; scenario--) simulate(scenario * 1e-3f);
  return report(peak, sizeof peak);
}
