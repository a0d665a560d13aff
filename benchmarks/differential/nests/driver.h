/* What the driver knows of a generated nest. Each has a twin with the same loops, which only notes what it reaches. */
#include <stddef.h>

enum { ARRAYS = 8, SIZES = 4, GLOBAL_ELEMENTS = 80 * 80, AFTERWARDS = 16 };
enum layout { FLAT, ROWS, GLOBAL, TALLY /* It may hold the bound that `limit` points to. */ };
enum values { REAL, ANY_BITS, MODERATE /* So that sums don't overflow. */, BOOLEAN };

struct array {
  enum layout layout;
  enum values values;
  int size;
  int family; /* Arrays of one family may overlap. 0 is none. */
};

struct call {
  long sizes[SIZES];
  long slack[ARRAYS]; /* What each row stride has beyond its columns. */
  void *arrays[ARRAYS];
  int *limit; /* It holds the first size. */
  double factor;
  long double *afterwards; /* For the counters and scalars that are read after the nest. */
};

struct nest {
  const char *name;
  void (*twin)(const struct call *);
  void (*call)(void (*)(void), const struct call *);
  int depth, count;
  struct array arrays[ARRAYS];
};

/* A twin calls these. The call is dropped if it would run too long, or be undefined. */
void step(void);
void need(int holds);
void touch(int array, double row, double index);
void touch_row(int array, double row);
