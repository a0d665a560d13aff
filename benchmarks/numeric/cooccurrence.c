/* How often each two items are in one basket, weighted by their counts. */
#include "suite.h"

enum { BASKETS = 900, ITEMS = 360 };
static int32_t counts[BASKETS][ITEMS], together[ITEMS][ITEMS];

void count_pairs(void) {
  for (int one = 0; one < ITEMS; one++)
    for (int other = 0; other < ITEMS; other++)
      for (int basket = 0; basket < BASKETS; basket++)
        together[one][other] += counts[basket][one] * counts[basket][other];
}

int main(int argc, char **argv) {
  seed(argc, argv);
  FILL(counts, int32_t, draw() % 4);
  count_pairs();
  return report(together, sizeof together);
}
