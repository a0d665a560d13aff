#include <stddef.h>
#include <stdint.h>

/* The kernel. */
void kernel(const int8_t *__restrict delta, float *__restrict right, int n) {
    const int8_t *delta_p = delta;
    float *right_p = right;
    for (int k = 0; k < n; ++k) {
        right_p[0] = delta_p[0];
        delta_p++;
        right_p++;
    }
}
