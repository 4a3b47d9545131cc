// Light work at most points and heavy work at a few: as one kernel, on two streams, and, when built
// with -rdc=true, by dynamic parallelism.
//
// Usage: light_and_heavy [HEAVY_BLOCKS [STEPS]]
#include "common.cuh"

constexpr int POINTS = 1 << 25, THREADS = 256, BLOCKS = POINTS / THREADS;

__device__ __forceinline__ double light_work(double value) { return 0.5 * value + 1.0; }

__device__ __noinline__ double heavy_work(double value, int steps) {
    double x[VARIABLES], sum = 0;
#pragma unroll
    for (int v = 0; v < VARIABLES; ++v) x[v] = value + 0.1 * v;
    for (int step = 0; step < steps; ++step) step_ring(x);
#pragma unroll
    for (int v = 0; v < VARIABLES; ++v) sum += x[v];
    return sum;
}

// The first blocks are the heavy ones.
__global__ void one_kernel(const double* in, double* out, int heavy_blocks, int steps) {
    int point = blockIdx.x * THREADS + threadIdx.x;
    double value = in[point];
    out[point] = blockIdx.x < heavy_blocks ? heavy_work(value, steps) : light_work(value);
}

// The launch bounds give each of these two its own register limit: 32 and 128.
__global__ void __launch_bounds__(THREADS, 8) light(const double* in, double* out) {
    int point = blockIdx.x * THREADS + threadIdx.x;
    out[point] = light_work(in[point]);
}

__global__ void __launch_bounds__(THREADS, 2) heavy(const double* in, double* out, int steps) {
    int point = blockIdx.x * THREADS + threadIdx.x;
    out[point] = heavy_work(in[point], steps);
}

#ifdef __CUDACC_RDC__
__global__ void parent(const double* in, double* out, int heavy_blocks, int steps) {
    int point = blockIdx.x * THREADS + threadIdx.x;
    if (blockIdx.x >= heavy_blocks) {
        out[point] = light_work(in[point]);
    } else if (threadIdx.x == 0) {
        heavy<<<1, THREADS, 0, cudaStreamFireAndForget>>>(in + point, out + point, steps);
    }
}
#endif

int main(int argc, char** argv) {
    int heavy_blocks = argument(argc, argv, 1, 128), steps = argument(argc, argv, 2, 2);
    double *in = random_array(POINTS), *first = random_array(POINTS), *second = random_array(POINTS + 1);
    auto together = [&] { one_kernel<<<BLOCKS, THREADS>>>(in, first, heavy_blocks, steps); };
#ifdef __CUDACC_RDC__
    together();
    measure("dynamic parallelism", [&] { parent<<<BLOCKS, THREADS>>>(in, second, heavy_blocks, steps); });
#else
    measure("one kernel", together);
    // The events of `measure` are on the default stream, which waits for both of these.
    int skipped = heavy_blocks * THREADS;
    cudaStream_t streams[2];
    for (cudaStream_t& stream : streams) check(cudaStreamCreate(&stream));
    measure("two streams", [&] {
        heavy<<<heavy_blocks, THREADS, 0, streams[0]>>>(in, second, steps);
        light<<<BLOCKS - heavy_blocks, THREADS, 0, streams[1]>>>(in + skipped, second + skipped);
    });
#endif
    require_same(first, second, POINTS);
}
