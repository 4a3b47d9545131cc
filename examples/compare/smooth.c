// Prints the time for one pass of a three-point stencil, several times over.
// examples/README.md compares builds with -O2 and -O3.

#include <stdio.h>
#include <time.h>

enum { POINTS = 2000, PASSES = 200 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

// The arrays may overlap, so only a compiler that adds a check for that can vectorise the loop.
__attribute__((noipa)) static void smooth(double *out, const double *in, int points) {
    for (int i = 1; i < points - 1; ++i) out[i] = 0.25 * (in[i - 1] + in[i + 1]) + 0.5 * in[i];
}

int main(void) {
    static double in[POINTS], out[POINTS];
    for (int i = 0; i < POINTS; ++i) in[i] = i % 7;
    for (int batch = 0; batch < 30; ++batch) {
        const double start = now();
        for (int pass = 0; pass < PASSES; ++pass) smooth(out, in, POINTS);
        printf("pass: %.4f us\n", (now() - start) / PASSES);
    }
}
