/* The best value for each capacity, item by item. */
#include "suite.h"

enum { ITEMS = 14000, CAPACITY = 30000 };
static int32_t best[2][CAPACITY];

void consider(int32_t *with, const int32_t *without, int weight, int worth) {
  for (int room = 0; room < weight; room++) with[room] = without[room];
  for (int room = weight; room < CAPACITY; room++) {
    int32_t taken = without[room - weight] + worth;
    with[room] = taken > without[room] ? taken : without[room];
  }
}

int main(int argc, char **argv) {
  seed(argc, argv);
  for (int item = 0; item < ITEMS; item++) {
    int weight = 1 + draw() % 300;
    consider(best[~item & 1], best[item & 1], weight, draw() % 1000);
  }
  return report(best, sizeof best);
}
