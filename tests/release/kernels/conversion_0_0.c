#include <stddef.h>
#include <stdint.h>

/* The kernel. */
void kernel(const uint16_t *src, const float *right, int64_t *b, int n) {
    int col = 0;
    while (col < n) {
        b[col] = (int64_t)(int32_t)(right[src[col]] * 8);
        col++;
    }
}
