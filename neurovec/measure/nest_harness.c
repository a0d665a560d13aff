/* Time the variants of one nest against the first, and compare what they write.
   It is included after nv_buffers, nv_variants and nv_use_scenario.
   Usage: program SCENARIO ROUNDS VARIANT...
   It prints a line for each variant: whether it ran and gave the same bits, then its time in each round. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define NV_COUNT(array) ((int)(sizeof array / sizeof *array))
#define NV_SAMPLE_SECONDS 5e-4

static struct { char *live, *first, *expected; size_t bytes; } nv_memory[NV_COUNT(nv_buffers)];

/* Other work on the machine doesn't count. */
static double nv_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

static char *nv_allocate(size_t bytes) {
  char *memory = calloc(bytes + 1, 1);
  if (!memory) exit(3);
  return memory;
}

/* No value is zero, so that a division can't trap. */
static void nv_fill(char *at, const struct nv_buffer *buffer) {
  static unsigned long state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  long whole = 1 + (long)(state >> 58);
  double real = 0.5 + (double)(state >> 11) / (1ul << 53);
  if (!buffer->is_float) memcpy(at, &whole, buffer->size);
  else if (buffer->size == sizeof(float)) *(float *)at = (float)real;
  else if (buffer->size == sizeof(double)) *(double *)at = real;
  else *(long double *)at = real;
}

static void nv_prepare(int number) {
  struct nv_buffer *buffer = &nv_buffers[number];
  size_t row_bytes = buffer->length * buffer->size, bytes = row_bytes * (buffer->rows ? buffer->rows : 1);
  char *live = nv_memory[number].live = nv_allocate(bytes);
  nv_memory[number].first = nv_allocate(bytes);
  nv_memory[number].expected = nv_allocate(bytes);
  nv_memory[number].bytes = bytes;
  for (size_t at = 0; at < bytes; at += buffer->size) nv_fill(nv_memory[number].first + at, buffer);
  memcpy(live, nv_memory[number].first, bytes);
  buffer->address = live - buffer->start * buffer->size;
  if (buffer->rows) {
    char **table = (char **)nv_allocate(buffer->rows * sizeof *table);
    for (long row = 0; row < buffer->rows; row++) table[row] = buffer->address + row * row_bytes;
    buffer->address = (char *)(table - buffer->first_row);
  }
}

/* Each call starts from the same data, or a sum in place would grow without end. */
static double nv_time(int variant, int calls, int *ran) {
  double total = 0;
  while (calls--) {
    for (int n = 0; n < NV_COUNT(nv_buffers); n++)
      if (nv_buffers[n].is_written) memcpy(nv_memory[n].live, nv_memory[n].first, nv_memory[n].bytes);
    double start = nv_now();
    *ran = nv_variants[variant]();
    total += nv_now() - start;
  }
  return total;
}

int main(int count, char **words) {
  int rounds = atoi(words[2]), ran;
  nv_use_scenario(atoi(words[1]));
  for (int n = 0; n < NV_COUNT(nv_buffers); n++) nv_prepare(n);
  nv_time(0, 1, &ran);
  int calls = 1 + (int)(NV_SAMPLE_SECONDS / (nv_time(0, 1, &ran) + 1e-6));
  for (int n = 0; n < NV_COUNT(nv_buffers); n++)
    memcpy(nv_memory[n].expected, nv_memory[n].live, nv_memory[n].bytes);
  int same[count];
  double times[count][rounds];
  for (int round = 0; round < rounds; round++)
    for (int turn = 3; turn < count; turn++) {
      int word = 3 + (turn + round) % (count - 3);
      times[word][round] = nv_time(atoi(words[word]), calls, &ran);
      same[word] = ran && (round == 0 || same[word]);
      for (int n = 0; n < NV_COUNT(nv_buffers); n++)
        same[word] &= !memcmp(nv_memory[n].expected, nv_memory[n].live, nv_memory[n].bytes);
    }
  for (int word = 3; word < count; word++) {
    printf("%d", same[word]);
    for (int round = 0; round < rounds; round++) printf(" %g", times[word][round]);
    printf("\n");
  }
  return 0;
}
