// One model integrated at many points, by a thread for each point and by a warp for each point.
// The second has a quarter of the registers and four times the occupancy, and is slower.
//
// Usage: points [STEPS]
#include "common.cuh"

constexpr int POINTS = 1 << 18, THREADS = 128, WARPS = THREADS / 32;
static_assert(VARIABLES <= 32, "each variable needs a lane");

__global__ void __launch_bounds__(THREADS, 4) thread_per_point(const double* in, double* out, int steps) {
    int point = blockIdx.x * THREADS + threadIdx.x;
    double x[VARIABLES];
#pragma unroll
    for (int v = 0; v < VARIABLES; ++v) x[v] = in[v * POINTS + point];
    for (int step = 0; step < steps; ++step) step_ring(x);
#pragma unroll
    for (int v = 0; v < VARIABLES; ++v) out[v * POINTS + point] = x[v];
}

__global__ void __launch_bounds__(THREADS, 16) warp_per_point(const double* in, double* out, int steps) {
    __shared__ double rings[WARPS][VARIABLES];
    int warp = threadIdx.x / 32, v = threadIdx.x % 32, point = blockIdx.x * WARPS + warp;
    if (v >= VARIABLES) return;
    double *ring = rings[warp], x = in[v * POINTS + point];
    int left = (v + VARIABLES - 1) % VARIABLES, second_left = (v + VARIABLES - 2) % VARIABLES;
    for (int step = 0; step < steps; ++step) {
        ring[v] = x;
        __syncwarp();
        x = advance(ring[second_left], ring[left], x, ring[(v + 1) % VARIABLES]);
        __syncwarp();
    }
    out[v * POINTS + point] = x;
}

int main(int argc, char** argv) {
    int steps = argument(argc, argv, 1, 50);
    size_t size = size_t{VARIABLES} * POINTS;
    double *in = random_array(size), *first = random_array(size), *second = random_array(size + 1);
    measure("thread_per_point", [&] { thread_per_point<<<POINTS / THREADS, THREADS>>>(in, first, steps); });
    measure("warp_per_point", [&] { warp_per_point<<<POINTS / WARPS, THREADS>>>(in, second, steps); });
    require_same(first, second, size);
}
