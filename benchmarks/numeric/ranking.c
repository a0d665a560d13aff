/* The ranks of pages, by repeated products with a sparse matrix of links. */
#include "suite.h"

enum { PAGES = 20000, LINKS = 12, ROUNDS = 350 };
static int source[PAGES * LINKS], first[PAGES + 1];
static double rank[2][PAGES];

void spread(double *next, const double *now) {
  for (int page = 0; page < PAGES; page++) {
    double sum = 0;
    for (int link = first[page]; link < first[page + 1]; link++) sum += now[source[link]];
    next[page] = 0.15 + sum / LINKS;
  }
}

int main(int argc, char **argv) {
  seed(argc, argv);
  FILL(source, int, draw() % PAGES);
  for (int page = 0; page < PAGES; page++) first[page + 1] = first[page] + LINKS - draw() % 4;
  for (int round = 0; round < ROUNDS; round++) spread(rank[~round & 1], rank[round & 1]);
  return report(rank, sizeof rank);
}
