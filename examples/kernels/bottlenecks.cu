// Small kernels that each have one known limit, to see what `bise ncu` says about them.
#include "common.cuh"

constexpr int SIZE = 1 << 24, SIDE = 1 << 12, THREADS = 256, BLOCKS = SIZE / THREADS;

__device__ int thread_number() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Memory bandwidth; on a few blocks, the size of the launch.
__global__ void streaming(const double* in, double* out) { out[thread_number()] = 2 * in[thread_number()]; }

// Uncoalesced stores: neighbouring threads write different rows.
__global__ void scattering(const double* in, double* out) {
    int i = thread_number();
    out[i % SIDE * SIDE + i / SIDE] = in[i];
}

// The FP64 pipeline.
__global__ void arithmetic(const double* in, double* out) {
    double x = in[thread_number()], y = x;
#pragma unroll
    for (int i = 0; i < 400; ++i) y = y * x + 0.5;
    out[thread_number()] = y;
}

// Bank conflicts, unless the rows of the tile are padded.
template <int PADDING>
__global__ void columns(const double* in, double* out) {
    __shared__ float tile[32][32 + PADDING];
    for (int row = threadIdx.x / 32; row < 32; row += THREADS / 32) tile[row][threadIdx.x % 32] = in[thread_number()];
    __syncthreads();
    float sum = 0;
#pragma unroll 1
    for (int column = 0; column < 8; ++column) sum += tile[threadIdx.x % 32][column];
    out[thread_number()] = sum;
}

// Local memory: an array whose index is known only at run time cannot stay in registers.
__global__ void indexing(const double* in, double* out, int stride) {
    double x = in[thread_number()], values[32];
    for (int i = 0; i < 32; ++i) values[i * stride % 32] = x + i;
    for (int i = 0; i < 32; ++i) x += values[(i + stride) % 32];
    out[thread_number()] = x;
}

// Latency: all but one warp of a block wait at a barrier for the one that works.
__global__ void waiting(const double* in, double* out) {
    __shared__ double result;
    double x = in[thread_number()], y = x;
    if (threadIdx.x < 32) {
#pragma unroll
        for (int i = 0; i < 400; ++i) y = y * x + 0.5;
        if (threadIdx.x == 0) result = y;
    }
    __syncthreads();
    out[thread_number()] = x + result;
}

int main() {
    double *in = random_array(SIZE), *out = random_array(SIZE);
    measure("streaming", [&] { streaming<<<BLOCKS, THREADS>>>(in, out); });
    measure("streaming on 8 blocks", [&] { streaming<<<8, THREADS>>>(in, out); });
    measure("scattering", [&] { scattering<<<BLOCKS, THREADS>>>(in, out); });
    measure("arithmetic", [&] { arithmetic<<<BLOCKS, THREADS>>>(in, out); });
    measure("columns", [&] { columns<0><<<BLOCKS, THREADS>>>(in, out); });
    measure("padded columns", [&] { columns<1><<<BLOCKS, THREADS>>>(in, out); });
    measure("indexing", [&] { indexing<<<BLOCKS, THREADS>>>(in, out, 3); });
    measure("waiting", [&] { waiting<<<SIZE / 1024, 1024>>>(in, out); });
}
