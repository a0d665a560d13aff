/* What the generated driver gives the harness. */
#include <stddef.h>
#include <stdint.h>

enum { NV_PLACEMENTS = 4 };

enum nv_type {
  nv_uint8_t, nv_int8_t, nv_uint16_t, nv_int16_t, nv_uint32_t, nv_int32_t,
  nv_uint64_t, nv_int64_t, nv_float, nv_double
};

struct nv_buffer {
  void *data;
  size_t count, element_size;
  enum nv_type type;
  double low, high;
  int written;
};

extern const struct nv_buffer nv_buffers[];
extern const int nv_buffer_count;
extern const int nv_variant_count; /* Variant 0 is the baseline. */

void nv_call(int variant, int placement, long at, long n);
