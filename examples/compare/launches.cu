// Prints the host's time for one launch of an empty kernel, several times over.
// examples/README.md compares builds with -O2 and -O3.

#include <chrono>
#include <cstdio>

__global__ void nothing() {}

int main() {
    constexpr int launches = 500;  // Few enough never to fill the driver's queue.
    for (int batch = -2; batch < 20; ++batch) {
        const auto start = std::chrono::steady_clock::now();
        for (int launch = 0; launch < launches; ++launch) nothing<<<1, 1>>>();
        const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
        cudaDeviceSynchronize();
        if (const cudaError_t error = cudaGetLastError()) {
            std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
            return 1;
        }
        if (batch >= 0) std::printf("launch: %.4f us\n", took.count() / launches);
    }
}
