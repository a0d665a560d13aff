/* Nine loops in awkward places, each of which takes a hint. */
#include <stdio.h>

static unsigned data[1000];
static volatile int length = 1000, choice = 2;

static unsigned run(int n, int way) {
  unsigned total = 0;
  int i;
  for (i = 0; i < n; i++)
    data[i] = (unsigned)i * 7u;
  if (way == 1) total++; else for (i = 0; i < n; i++) data[i] ^= 5u;
  if (way == 2)
	for (i = 0; i < n; i++) data[i] *= 3u;
  else
    total--;
  switch (way) {
    case 2: for (i = 0; i < n; i++) data[i] += 11u; break;
    default: goto end;
  }
  i = 0; while (i < n) { data[i] *= 9u; i++; } /* a comment */ for (i = 0; i < n; i++) data[i] -= 2u;
  total += 1; \
  for (i = 0; \
       i < n; i++) data[i] *= 13u;
  i = 0; do { data[i] += (unsigned)i; } while (++i < n);
end:
  total++; for (i = 0; i < n; i++) total += data[i]; /* a comment */ return total;
}

int main(void) {
  printf("%u\n", run(length, choice));
  return 0;
}
