#ifndef BISE_KERNEL
#define BISE_KERNEL(...) extern "C" __global__ __launch_bounds__(__VA_ARGS__)
#define BISE_HELPER static __device__ __forceinline__
#define BISE_ROUTINE static __device__ __noinline__
#define BISE_SHARED(name) extern __shared__ unsigned long long name[]
#define BISE_ADDRESS(element) "l"(__cvta_generic_to_global(&element))
#define BISE_PREFETCH(element) asm volatile("prefetch.global.L2 [%0];" :: BISE_ADDRESS(element))
#define BISE_PUT_AWAY(element, value) __stcs(&element, value)
BISE_HELPER unsigned long long bise_now() {
    unsigned long long nanoseconds;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
    return nanoseconds;
}
BISE_HELPER void bise_pause(unsigned long long nanoseconds) {
    for (const unsigned long long start = bise_now(); bise_now() - start < nanoseconds;) {}
}
#endif
#if __CUDA_ARCH__ >= 900
#define BISE_LET_NEXT_KERNEL_START() asm volatile("griddepcontrol.launch_dependents;")
#define BISE_AWAIT_EARLIER_KERNELS() asm volatile("griddepcontrol.wait;" ::: "memory")
#else
#define BISE_LET_NEXT_KERNEL_START()
#define BISE_AWAIT_EARLIER_KERNELS()
#endif
#if __CUDA_ARCH__ >= 800
#define BISE_LOADS(type, suffix, kind) \
    BISE_HELPER type bise_last_use(const type &element) { \
        type value; unsigned long long policy; \
        asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy)); \
        asm("ld.global.nc.L2::cache_hint" suffix " %0, [%1], %2;" : kind(value) : BISE_ADDRESS(element), "l"(policy)); \
        return value; \
    } \
    BISE_HELPER type bise_coherent_last_use(const type &element) { \
        type value; \
        asm volatile("ld.global.cs" suffix " %0, [%1];" : kind(value) : BISE_ADDRESS(element) : "memory"); \
        return value; \
    } \
    BISE_HELPER type bise_wide(const type &element) { \
        type value; \
        asm("ld.global.nc.L2::256B" suffix " %0, [%1];" : kind(value) : BISE_ADDRESS(element)); \
        return value; \
    }
BISE_LOADS(double, ".f64", "=d")
BISE_LOADS(float, ".f32", "=f")
#else
#define bise_last_use(element) element
#define bise_coherent_last_use(element) element
#define bise_wide(element) element
#endif
