// Stands in for the CUDA driver. On its device a kernel takes 2 us, a copy 3 us, and the first use
// of a kernel, a buffer or a graph 10 us more. With FAKE_BLOCKING every call waits for the device.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

typedef struct { int used, is_hold, launches; float time; } Thing;
static float now;
static int held, capturing, captured;

static int make(Thing **thing) { *thing = calloc(1, sizeof(Thing)); return 0; }
static int use(Thing *thing, float microseconds) { now += microseconds + (thing->used++ ? 0 : 10); return 0; }

int cuInit(int flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 12040; return 0; }
int cuDeviceGet(int *device, int ordinal) { return ordinal ? 101 : 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Fake GPU"); return 0; }
int cuDevicePrimaryCtxRetain(Thing **context, int device) { return make(context); }
int cuCtxSetCurrent(Thing *context) { return 0; }
int cuStreamCreate(Thing **stream, int flags) { return make(stream); }
int cuStreamSynchronize(Thing *stream) { held = 0; return 0; }
int cuModuleLoadData(Thing **module, char *text) { return make(module); }
int cuModuleGetFunction(Thing **kernel, Thing *module, char *name) {
    make(kernel);
    (*kernel)->is_hold = !strcmp(name, "hold");
    return 0;
}
int cuLaunchKernel(Thing *kernel) {
    if (capturing) return captured++, 0;
    if (kernel->is_hold) return held = !getenv("FAKE_BLOCKING"), now = 0, 0;
    return use(kernel, 2);
}
int cuMemAlloc_v2(Thing **memory, size_t bytes) { return make(memory); }
int cuMemAllocHost_v2(Thing **memory, size_t bytes) { return make(memory); }
int cuMemcpyHtoDAsync_v2(Thing *to, Thing *from) { return use(to, 3); }
int cuMemcpyDtoHAsync_v2(Thing *to, Thing *from) { return use(from, 3); }
int cuMemcpyDtoDAsync_v2(Thing *to, Thing *from) { return use(from, 3); }
int cuStreamBeginCapture_v2(Thing *stream, int mode) { capturing = 1, captured = 0; return 0; }
int cuStreamEndCapture(Thing *stream, Thing **graph) { capturing = 0; return make(graph); }
int cuGraphInstantiateWithFlags(Thing **graph) { make(graph); (*graph)->launches = captured; return 0; }
int cuGraphLaunch(Thing *graph, Thing *stream) { return use(graph, 2 * graph->launches); }
int cuEventCreate(Thing **event, int flags) { return make(event); }
int cuEventRecord(Thing *event, Thing *stream) { event->time = now; return 0; }
int cuEventQuery(Thing *event) { return held ? 600 : 0; }
int cuEventElapsedTime(float *ms, Thing *begin, Thing *end) { *ms = (end->time - begin->time) / 1000; return 0; }

#define FREES(name) int name(Thing *thing) { free(thing); return 0; }
FREES(cuGraphDestroy) FREES(cuGraphExecDestroy) FREES(cuModuleUnload) FREES(cuMemFree_v2) FREES(cuMemFreeHost)
