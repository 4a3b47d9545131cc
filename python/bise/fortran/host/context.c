// GCC's OpenACC makes a CUDA context of its own unless one is current. Bise and CuPy run in the
// primary context, so this makes that one current before the program starts.
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

__attribute__((constructor)) static void enter_primary_context(void) {
    // The machine that builds the host need not have the driver.
    void *driver = dlopen("libcuda.so.1", RTLD_NOW), *context;
    if (!driver) {
        fprintf(stderr, "no NVIDIA driver was found: %s\n", dlerror());
        exit(1);
    }
    int (*start)(unsigned) = dlsym(driver, "cuInit");
    int (*retain)(void **, int) = dlsym(driver, "cuDevicePrimaryCtxRetain");
    int (*enter)(void *) = dlsym(driver, "cuCtxSetCurrent");
    int status;
    if ((status = start(0)) || (status = retain(&context, 0)) || (status = enter(context))) {
        fprintf(stderr, "cannot open the GPU: CUDA's error %d\n", status);
        exit(1);
    }
}
