/* Where a Markov chain is after 4 steps, by squaring its transition matrix twice. */
#include "suite.h"

enum { STATES = 420 };
static double now[STATES][STATES], later[STATES][STATES];

void square(double to[STATES][STATES], double from[STATES][STATES]) {
  for (int start = 0; start < STATES; start++)
    for (int end = 0; end < STATES; end++) {
      to[start][end] = 0;
      for (int via = 0; via < STATES; via++) to[start][end] += from[start][via] * from[via][end];
    }
}

int main(int argc, char **argv) {
  seed(argc, argv);
  FILL(now, double, UNIT * 2 / STATES);
  square(later, now);
  square(now, later);
  return report(now, sizeof now);
}
