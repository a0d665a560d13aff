/* Dynamic programming. */
#include <stddef.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))

void best_paths(int steps, int states, const float *move, const float *emit, float *score) {
  for (int step = 1; step < steps; step++)
    for (int to = 0; to < states; to++) {
      float best = -1e30f;
      for (int from = 0; from < states; from++) {
        float candidate = score[(step - 1) * states + from] + move[from * states + to];
        if (candidate > best) best = candidate;
      }
      score[step * states + to] = best + emit[step * states + to];
    }
}

void expected_rewards(size_t steps, size_t states, double **chance, const double *reward, double *value) {
  for (size_t step = 1; step < steps; step++) {
    const double *later = value + (step - 1) * states;
    double *now = value + step * states;
    for (size_t from = 0; from < states; from++) {
      double sum = 0;
      for (size_t to = 0; to < states; to++) sum += chance[from][to] * later[to];
      now[from] = reward[from] + sum;
    }
  }
}

void cheapest_transfers(int n, const int first[n][n], const int second[n][n], int fare[n][n]) {
  for (int from = 0; from < n; from++)
    for (int to = 0; to < n; to++) {
      int least = 1 << 30;
      for (int hub = 0; hub < n; hub++) least = MIN(least, first[from][hub] + second[hub][to]);
      fare[from][to] = least;
    }
}

void best_segments(int n, const float *cost, float *best) {
  for (int end = 1; end < n; end++) {
    float least = 1e30f;
    for (int start = 0; start < end; start++) least = MIN(least, best[start] + cost[end * n + start]);
    best[end] = least;
  }
}

void edit_distance(int m, int n, const char *one, const char *other, int *table) {
  for (int i = 1; i < m; i++)
    for (int j = 1; j < n; j++) {
      int change = table[(i - 1) * n + j - 1] + (one[i] != other[j]);
      table[i * n + j] = MIN(change, MIN(table[(i - 1) * n + j], table[i * n + j - 1]) + 1);
    }
}
