// Six steps, each with two kernels side by side, a fill, a graph of three kernels and a copy.
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

namespace model {
template <int N> __global__ void work(double* a) { a[blockIdx.x * 256 + threadIdx.x] += N; }
}

int main() {
    double *a, *b, h[8];
    cudaMalloc(&a, 1 << 27);
    cudaMalloc(&b, 1 << 27);
    cudaStream_t s, t;
    cudaStreamCreate(&s);
    cudaStreamCreate(&t);
    cudaGraph_t g;
    cudaGraphExec_t e;
    cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 3; i++) model::work<3><<<4, 256, 0, s>>>(a);
    cudaStreamEndCapture(s, &g);
    cudaGraphInstantiate(&e, g, 0);
    for (int i = 0; i < 6; i++) {
        nvtxRangePushA("step");
        nvtxRangePushA("both");
        model::work<1><<<65536, 256, 0, s>>>(a);
        model::work<2><<<32768, 256, 0, t>>>(b);
        nvtxRangePop();
        cudaMemsetAsync(b, 0, 1 << 20, t);
        nvtxRangePushA("replay");
        cudaGraphLaunch(e, s);
        nvtxRangePop();
        cudaMemcpy(h, a, 64, cudaMemcpyDeviceToHost);
        nvtxRangePop();
    }
}
