// Stands in for CUPTI and a GPU. Time passes only where a test says so.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

// The records' first members, in the order of cupti_activity.h.
typedef struct {
    uint32_t kind; uint8_t cache[2]; uint16_t registers; uint32_t partitions[2];
    uint64_t start, end, completed; uint32_t device, context, stream;
    int32_t grid[3], block[3], shared[2]; uint32_t local[2], correlation; int64_t grid_id;
    const char *name;
} Kernel;
typedef struct {
    uint32_t kind; uint8_t direction, memories[2], flags; uint64_t bytes, start, end;
    uint32_t device, context, stream, correlation;
} Copy;
typedef struct { uint32_t kind, id; uint64_t start, end; uint32_t process, thread, correlation; } Call;
typedef struct { uint32_t kind, operation, memory, correlation; uint64_t address, bytes, time; } Memory;
enum { RECORD_BYTES = 256 };

static const char *CALLS[] = {"cudaLaunchKernel_v7000", "cudaMemcpyAsync_v3020", "cudaMalloc_v3020"};
static void (*request)(uint8_t **, size_t *, size_t *);
static void (*complete)(void *, uint32_t, uint8_t *, size_t, size_t);
static uint8_t *buffer;
static size_t size, used;
static uint64_t now = 1790000000000000000, busy_until;
static uint32_t correlation;
uint64_t enabled;
int refusal, silent, dropped;

int cuptiActivityFlushAll(uint32_t flag) {
    if (buffer) complete(0, 0, buffer, size, used);
    buffer = 0;
    return 0;
}

static void add(const void *record, size_t bytes) {
    if (silent || !(enabled >> *(const uint32_t *)record & 1)) return;
    size_t most;
    if (!buffer) request(&buffer, &size, &most), used = 0;
    memcpy(buffer + used, record, bytes);
    used += RECORD_BYTES;
    if (used == 16 * RECORD_BYTES) cuptiActivityFlushAll(0);
}

static void call(uint32_t id, uint64_t nanoseconds) {
    add(&(Call){5, id, now, now + nanoseconds, getpid(), syscall(SYS_gettid), ++correlation}, sizeof(Call));
    now += nanoseconds;
    if (busy_until < now) busy_until = now;
}

void fake_pass(int nanoseconds) { now += nanoseconds; }
void fake_synchronize(void) { if (now < busy_until) now = busy_until; }
uint64_t fake_mark(void) { return now < busy_until ? busy_until : now; }

void fake_kernel(const char *name, int nanoseconds) {
    call(0, 4000);
    add(&(Kernel){.kind = 10, .registers = 40, .start = busy_until, .end = busy_until + nanoseconds, .stream = 7,
        .grid = {5, 3, 2}, .block = {32, 4, 1}, .shared = {1000, 24}, .correlation = correlation,
        .name = strdup(name)}, sizeof(Kernel));
    busy_until += nanoseconds;
}

void fake_copy(int bytes, int nanoseconds) {
    call(1, 2000);
    add(&(Copy){.kind = 1, .direction = 2, .bytes = bytes, .start = busy_until, .end = busy_until + nanoseconds,
        .stream = 7, .correlation = correlation}, sizeof(Copy));
    busy_until += nanoseconds;
}

void fake_allocation(int bytes, int nanoseconds) {
    add(&(Memory){.kind = 49, .operation = 1, .bytes = bytes, .time = now}, sizeof(Memory));
    call(2, nanoseconds);
}

int cuptiActivityRegisterCallbacks(void *requested, void *completed) {
    request = requested, complete = completed;
    return refusal;
}
int cuptiActivityEnable(uint32_t kind) { enabled |= 1ull << kind; return 0; }
int cuptiActivityDisable(uint32_t kind) { enabled &= ~(1ull << kind); return 0; }
int cuptiSetThreadIdType(uint32_t type) { return type != 1; }
int cuptiGetTimestamp(uint64_t *time) { *time = now; return 0; }
int cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name) { *name = CALLS[id]; return 0; }
int cuptiGetResultString(int status, const char **name) { *name = "CUPTI_ERROR_INSUFFICIENT_PRIVILEGES"; return 0; }
int cuptiActivityGetNumDroppedRecords(void *context, uint32_t stream, size_t *count) {
    *count = dropped, dropped = 0;
    return 0;
}
int cuptiActivityGetNextRecord(uint8_t *start, size_t valid, uint8_t **record) {
    *record = *record ? *record + RECORD_BYTES : start;
    return *record < start + valid ? 0 : 12;
}
