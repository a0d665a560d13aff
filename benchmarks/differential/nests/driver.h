/* What the driver knows of a generated nest. Each has a twin with the same loops, which only notes what it reaches. */
#include <stddef.h>

enum { ARRAYS = 8, SIZES = 4, GLOBAL_ELEMENTS = 80 * 80, AFTERWARDS = 16, TABLE_BYTES = 1008 };
enum layout {
  FLAT, ROWS, GLOBAL,
  TALLY, /* It may hold the bound that `limit` points to. */
  TABLE /* The global `edge_table`, which ends at an unreadable page. */
};
enum sizes { AROUND_LANES, ONE_LOOP, SHORT_ROWS, SMALL_NEST };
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
  void *data; /* The struct that a kernel takes. */
};

struct nest {
  const char *name;
  void (*twin)(const struct call *);
  void (*call)(void (*)(void), const struct call *);
  int depth, count;
  struct array arrays[ARRAYS];
  enum sizes sizes;
  void (*prepare)(struct call *); /* Only a kernel has it. It builds the struct, once the arrays are filled. */
  int has_threads; /* Their library changes errno as it waits. */
};

/* A twin calls these. The call is dropped if it would run too long, or be undefined. */
void step(void);
void need(int holds);
void touch(int array, double row, double index);
void touch_row(int array, double row);
void reach(int array, long row_count, long length);

/* For a kernel's `prepare` and `call`. */
long below(long limit);
long clamped(long value, long least, long most);
void *new_data(struct call *call, long bytes);
void draw_number(void *to, enum values values, int size);
void draw_element(void *to, int array);
void *sometimes_within(int array, int size, void *otherwise);
void *as_vectors(int array, void *row_pointers, long row_count, long row_bytes);
void call_kernel(void (*kernel)(void), const struct call *call);
