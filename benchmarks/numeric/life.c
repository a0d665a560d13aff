/* A cellular automaton on bytes, which counts how long each cell has lived. */
#include "suite.h"

enum { SIDE = 300, GENERATIONS = 2400 };
static uint8_t cells[2][SIDE][SIDE];
static uint16_t ages[SIDE][SIDE];

void generation(uint8_t next[SIDE][SIDE], uint8_t now[SIDE][SIDE]) {
  for (int y = 1; y < SIDE - 1; y++)
    for (int x = 1; x < SIDE - 1; x++) {
      int around = now[y - 1][x - 1] + now[y - 1][x] + now[y - 1][x + 1] + now[y][x - 1] + now[y][x + 1] +
                   now[y + 1][x - 1] + now[y + 1][x] + now[y + 1][x + 1];
      next[y][x] = (around | now[y][x]) == 3;
      ages[y][x] += next[y][x];
    }
}

int main(int argc, char **argv) {
  seed(argc, argv);
  FILL(cells[0], uint8_t, draw() % 3 == 0);
  for (int step = 0; step < GENERATIONS; step++) generation(cells[~step & 1], cells[step & 1]);
  return report(ages, sizeof ages);
}
