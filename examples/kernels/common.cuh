// What the examples share: checked calls, device arrays, timing, and a small model to integrate.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cuda_profiler_api.h>

inline void check(cudaError_t status) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
        std::exit(1);
    }
}

inline int argument(int argc, char** argv, int position, int otherwise) {
    return position < argc ? std::atoi(argv[position]) : otherwise;
}

// A device array of values between 0 and 1.
inline double* random_array(size_t size) {
    std::vector<double> values(size);
    unsigned state = size;
    for (double& value : values) value = (state = state * 1664525u + 1013904223u) / 4294967296.0;
    double* array;
    check(cudaMalloc(&array, size * sizeof(double)));
    check(cudaMemcpy(array, values.data(), size * sizeof(double), cudaMemcpyHostToDevice));
    return array;
}

// Ends the program unless two versions computed the same.
inline void require_same(const double* first, const double* second, size_t size) {
    std::vector<double> a(size), b(size);
    check(cudaMemcpy(a.data(), first, size * sizeof(double), cudaMemcpyDeviceToHost));
    check(cudaMemcpy(b.data(), second, size * sizeof(double), cudaMemcpyDeviceToHost));
    for (size_t i = 0; i < size; ++i) {
        if (!(std::fabs(a[i] - b[i]) <= 1e-10 * (1 + std::fabs(a[i])))) {
            std::fprintf(stderr, "the versions differ at %zu: %.17g and %.17g\n", i, a[i], b[i]);
            std::exit(1);
        }
    }
}

// Prints the median of 21 runs, then runs once more for `ncu --profile-from-start off`.
template <class Launch>
void measure(const char* name, Launch launch) {
    cudaEvent_t start, stop;
    check(cudaEventCreate(&start));
    check(cudaEventCreate(&stop));
    std::vector<float> times(21);
    for (float& time : times) {
        check(cudaEventRecord(start));
        launch();
        check(cudaGetLastError());
        check(cudaEventRecord(stop));
        check(cudaEventSynchronize(stop));
        check(cudaEventElapsedTime(&time, start, stop));
    }
    std::sort(times.begin(), times.end());
    std::printf("%-24s %9.1f us\n", name, 1000 * times[times.size() / 2]);
    check(cudaProfilerStart());
    launch();
    check(cudaDeviceSynchronize());
    check(cudaProfilerStop());
}

// The Lorenz-96 model with a saturating drag: a ring of variables, each coupled to three neighbours.
#ifndef VARIABLES
#define VARIABLES 20
#endif

__device__ __forceinline__ double advance(double second_left, double left, double x, double right) {
    return x + 0.005 * ((right - second_left) * left - x * exp(-0.01 * x * x) + 8.0);
}

// One step of a ring that a thread holds in its registers.
__device__ __forceinline__ void step_ring(double (&x)[VARIABLES]) {
    double second_left = x[VARIABLES - 2], left = x[VARIABLES - 1], first = x[0];
#pragma unroll
    for (int v = 0; v < VARIABLES; ++v) {
        double old = x[v];
        x[v] = advance(second_left, left, old, v + 1 < VARIABLES ? x[v + 1] : first);
        second_left = left;
        left = old;
    }
}
