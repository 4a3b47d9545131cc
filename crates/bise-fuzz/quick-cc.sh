#!/bin/sh
# Fills a folder with what lets tcc compile a random program's kernel in two milliseconds, and prints the value for
# BISE_CC. Most of tcc's time would go into the system's headers and libraries, so these are cut down, and the
# functions come from the process that loads the kernel. tcc has no thread-local storage: use one job and one thread.
# For x86-64 only.
set -eu
folder=$(realpath "${1:?usage: quick-cc.sh FOLDER}")
mkdir -p "$folder"
cat > "$folder/math.h" <<'END'
double fabs(double), floor(double), ceil(double), trunc(double), rint(double), sqrt(double);
float fabsf(float), floorf(float), ceilf(float), truncf(float), rintf(float), sqrtf(float);
double fmod(double, double), copysign(double, double);
float fmodf(float, float), copysignf(float, float);
double cbrt(double), exp(double), sin(double), cos(double), tanh(double), asinh(double), pow(double, double);
float cbrtf(float), expf(float), sinf(float), cosf(float), tanhf(float), asinhf(float), powf(float, float);
double tgamma(double), log(double), fma(double, double, double);
float tgammaf(float);
END
echo 'typedef unsigned long size_t; void *malloc(size_t), free(void *);' > "$folder/stdlib.h"
echo 'void *memset(void *, int, unsigned long);' > "$folder/string.h"
# The C library makes a system call for each switch between emulated threads. Code from tcc keeps nothing in registers
# across a call and leaves a function through its frame pointer, so changing that pointer is a whole switch.
cat > "$folder/ucontext.h" <<'END'
typedef struct context {
    struct { char *ss_sp; unsigned long ss_size; } uc_stack;
    struct context *uc_link;
    void (*entry)(void), **frame;
} ucontext_t;
static ucontext_t *running;
static void change_frame(void ***from, void **to) { __asm__("mov %rbp, (%rdi); mov %rsi, %rbp"); }
static void swapcontext(ucontext_t *from, ucontext_t *to) { running = to; change_frame(&from->frame, to->frame); }
static void begin_context(void) { running->entry(); swapcontext(running, running->uc_link); }
static void getcontext(ucontext_t *context) {}
static void makecontext(ucontext_t *context, void (*entry)(void), int count) {
    context->entry = entry;
    context->frame = (void **)(context->uc_stack.ss_sp + context->uc_stack.ss_size) - 3;
    context->frame[1] = begin_context;
}
END
# With one thread, nothing needs to be atomic.
cat >> "$folder/math.h" <<'END'
#define __atomic_load_n(place, order) (*(place))
#define __atomic_compare_exchange_n(place, old, value, weak, order, failure) (*(place) = (value), 1)
END
echo "/* No library. */" > "$folder/libm.so"
runtime=$(tcc -print-search-dirs | grep -o '/.*/libtcc1\.a')
mkdir -p "$folder/runtime" && (cd "$folder/runtime" && ar x "$runtime" libtcc1.o)
echo "tcc -D_Thread_local= -D__builtin_memcpy=memcpy -D__builtin_prefetch=(void) -nostdlib -I$folder -L$folder $folder/runtime/libtcc1.o"
