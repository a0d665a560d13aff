/* Today's callback is harmless. A later one is inlined, and sums floats. */
#include <stdio.h>
static inline void each(int n, void (*visit)(int, void *), void *state) {
  /* hint 4,1 */
  for (int i = 0; i < n; i++) visit(i, state);
}
#ifdef LATER
typedef float number;
#else
typedef int number;
#endif
static void add(int i, void *total) { *(number *)total += (number)i / 7; }
volatile int length = 54321;
int main(void) {
  number total = 0;
  each(length, add, &total);
  printf("%a\n", (double)total);
}
