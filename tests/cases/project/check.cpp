#include <vector>

extern "C" void scale(int *y, int n);

int main(int count, char **) {
  std::vector<int> values(1000 * count, 2);
  scale(values.data(), int(values.size()));
  int total = 0;
  for (int value : values) total += value;
  return total != 6000;
}
