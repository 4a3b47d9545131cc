// Calls, spills and register limits of each kind that `bise occupancy` tells apart.

__device__ __noinline__ float leaf(float x) { return x * x + 1; }

// Holds 40 values across a call.
__device__ __forceinline__ float hold(const volatile float* p) {
    float v[40];
    for (int i = 0; i < 40; i++) v[i] = p[i];
    float s = leaf(v[0]);
    for (int i = 0; i < 40; i++) s = s * v[39 - i] + v[i];
    return s;
}

__device__ __noinline__ float wide(const float* p) { return hold(p); }

__device__ __noinline__ int branches(int n) { return n < 2 ? n : branches(n - 1) * branches(n - 2) + 1; }

extern "C" __global__ void caller_spills(float* p) { p[threadIdx.x] = hold(p + threadIdx.x); }

__global__ void callee_spills(float* p) {
    __shared__ float s[100];
    s[threadIdx.x] = p[0];
    __syncthreads();
    p[threadIdx.x] = wide(p + threadIdx.x) + s[3];
}

__global__ void recursive(int* p) { p[0] = branches(p[1]); }

// Uses the stack without spilling.
__global__ void private_array(float* p, int at) {
    float v[24];
    for (int i = 0; i < 24; i++) v[i] = p[i];
    for (int i = 0; i < at; i++) v[(int)p[i]] += 1;
    p[0] = v[0] + v[at];
}

// Takes 32 registers without a limit, and more under a generous one.
__global__ void smooth(const double* __restrict__ in, double* __restrict__ out, int n, int levels) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    double s = 0;
    for (int k = 0; k < levels; k++) out[k * n + i] = s = 0.5 * s + in[k * n + i];
}
