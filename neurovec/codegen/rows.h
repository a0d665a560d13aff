/* Whether no row of one table of pointers overlaps a row of another, or two rows of one table overlap.
   A table has a row at every `step` pointers. Each row is the bytes from `from` up to `to`. Rows that aren't in order are compared in pairs,
   unless that would take long beside the nest's `iterations`. */
__attribute__((nodebug))
static int neurovec_rows_apart(const void *one, long step, long count, long from, long to, const void *other,
                               long other_step, long other_count, long other_from, long other_to, double iterations) {
  typedef long __attribute__((may_alias)) neurovec_address;
  const neurovec_address *a = (const neurovec_address *)one, *b = (const neurovec_address *)other;
  long i, j, down, other_down, apart = 1;
  if (count <= 0 || (b && other_count <= 0)) return 1;
  down = a[0] > a[(count - 1) * step];
  for (i = 1; i < count; i++) {
    /* Any bits may lie between the pointers that a nest uses, so a difference alone could wrap. */
    long low = a[(i - 1 + down) * step], high = a[(i - down) * step];
    apart &= (low <= high) & ((unsigned long)high - (unsigned long)low >= (unsigned long)(b ? 0 : to - from));
  }
  if (b) {
    other_down = b[0] > b[(other_count - 1) * other_step];
    for (j = 1; j < other_count; j++) apart &= b[(j - 1 + other_down) * other_step] <= b[(j - other_down) * other_step];
    for (i = j = 0; apart && i < count && j < other_count;) {
      long here = a[(down ? count - 1 - i : i) * step], there = b[(other_down ? other_count - 1 - j : j) * other_step];
      if (here + to <= there + other_from) i++;
      else if (there + other_to <= here + from) j++;
      else return 0;
    }
  }
  if (apart || 8.0 * (double)count * (double)(b ? other_count : count) > iterations + 4096) return (int)apart;
  for (apart = 1, i = 0; apart && i < count; i++) {
    if (!b)
      for (j = 0; j < i; j++) apart &= (a[i * step] + to <= a[j * step] + from) | (a[j * step] + to <= a[i * step] + from);
    else
      for (j = 0; j < other_count; j++) apart &= (a[i * step] + to <= b[j * other_step] + other_from) | (b[j * other_step] + other_to <= a[i * step] + from);
  }
  return (int)apart;
}
