//! A CUDA kernel's own text, wrapped so that a C compiler runs it on the host.
//!
//! Each thread is a coroutine that yields at a barrier. Blocks take turns in running their threads first to last and
//! last to first, and shared memory starts as NaN, so that a missing barrier changes the result.

use crate::{Code, c, cuda};
use bise_plan::Plan;

const SHIM: &str = "#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#define BISE_KERNEL(...) static
#define BISE_ROUTINE static
#define BISE_SHARED(name) unsigned long long *const name = shared
#define BISE_PREFETCH(element) (void)*(volatile const char *)&element
#define BISE_PUT_AWAY(element, value) element = value
#define bise_pause(nanoseconds)
enum { STACK = 1 << 20 };
static _Thread_local struct { unsigned x; } threadIdx, blockIdx;
static _Thread_local void *shared;
static _Thread_local const unsigned long long *arguments;
static _Thread_local ucontext_t scheduler, *threads;
static _Thread_local unsigned waiting;
static void __syncthreads(void) {
    ++waiting;
    swapcontext(&threads[threadIdx.x], &scheduler);
}
";

const SCHEDULER: &str = "
static void run_block(char *stacks) {
    for (unsigned t = 0; t < THREADS; ++t) {
        getcontext(&threads[t]);
        threads[t].uc_stack.ss_sp = stacks + (size_t)t * STACK;
        threads[t].uc_stack.ss_size = STACK;
        threads[t].uc_link = &scheduler;
        makecontext(&threads[t], run_thread, 0);
    }
    do {
        waiting = 0;
        for (unsigned t = 0; t < THREADS; ++t) {
            threadIdx.x = blockIdx.x % 2 ? t : THREADS - 1 - t;
            swapcontext(&scheduler, &threads[threadIdx.x]);
        }
    } while (waiting == THREADS);
}

static void run_blocks(const unsigned long long *given, long long first, long long end, void *memory) {
    arguments = given;
    shared = memory;
    threads = malloc(THREADS * sizeof *threads);
    char *stacks = malloc((size_t)THREADS * STACK);
    for (blockIdx.x = first; blockIdx.x < end; ++blockIdx.x) {
        if (TILES) {
            unsigned long long bytes = arguments[TILE_BYTES];
            memset(shared, 0xff, bytes);
            run_block(stacks);
        } else {
            for (unsigned t = 0; t < THREADS; ++t) {
                threadIdx.x = blockIdx.x % 2 ? t : THREADS - 1 - t;
                run_thread();
            }
        }
    }
    free(stacks);
    free(threads);
}
";

pub fn emulated_cuda(plan: &Plan, number: usize) -> Code {
    let (Code { name, source, mut arguments }, signature) = cuda::with_signature(plan, number);
    let shape = plan.kernels[number].shape;
    let names = signature.parameters().map(|parameter| parameter.name.as_str()).collect::<Vec<_>>().join(", ");
    let (threads, tiles, slot) = (shape.columns * shape.rows, u8::from(shape.tile_bytes > 0), arguments.len());
    arguments.push(crate::Argument::Integer(shape.tile_bytes as i64));
    let source = [
        c::PRELUDE,
        SHIM,
        &source,
        &format!("enum {{ THREADS = {threads}, TILES = {tiles}, TILE_BYTES = {slot} }};\n"),
        &format!("static void run_thread(void) {{\n{}    {name}({names});\n}}\n", signature.unpacking()),
        SCHEDULER,
        &format!("{} {{\n    run_blocks(arguments, first, end, memory);\n}}\n", c::entry_head()),
    ];
    Code { name, source: source.concat(), arguments }
}
