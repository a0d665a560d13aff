/* Balls that fall and bounce in a box, kept as an array of structs. */
#include "suite.h"

enum { BALLS = 4000, STEPS = 9000 };
static struct ball { float x, y, dx, dy; } balls[BALLS];

void move(struct ball *ball, int count) {
  for (int i = 0; i < count; i++) {
    ball[i].dy -= 0.001f;
    ball[i].x += ball[i].dx;
    ball[i].y += ball[i].dy;
    if (ball[i].y < 0) ball[i].dy = -ball[i].dy;
    if (ball[i].x < 0 || ball[i].x > 9) ball[i].dx = -ball[i].dx;
  }
}

int main(int argc, char **argv) {
  seed(argc, argv);
  FILL(balls, float, UNIT);
  for (int step = 0; step < STEPS; step++) move(balls, BALLS);
  return report(balls, sizeof balls);
}
