// Today's template argument is an integer. A later one is not.
#include <stdio.h>
template <class T> T sevenths(int n) {
  T total = 0;
  /* hint 4,1 */
  for (int i = 0; i < n; i++) total += T(i) / 7;
  return total;
}
volatile int length = 54321;
int main() {
  printf("%d\n", sevenths<int>(length));
#ifdef LATER
  printf("%a\n", sevenths<float>(length));
#endif
}
