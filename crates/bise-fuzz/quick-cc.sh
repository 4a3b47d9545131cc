#!/bin/sh
# Fills a folder with what lets tcc compile a random program's kernel in two milliseconds, and prints the value for
# BISE_CC. Most of tcc's time would go into the system's headers and libraries, so these are cut down, and the
# functions come from the process that loads the kernel. tcc has no thread-local storage: use one job and one thread.
set -eu
folder=$(realpath "${1:?usage: quick-cc.sh FOLDER}")
mkdir -p "$folder"
cat > "$folder/math.h" <<'END'
double fabs(double), floor(double), ceil(double), trunc(double), rint(double), sqrt(double);
float fabsf(float), floorf(float), ceilf(float), truncf(float), rintf(float), sqrtf(float);
double fmod(double, double), copysign(double, double);
float fmodf(float, float), copysignf(float, float);
END
echo 'typedef unsigned long size_t; void *malloc(size_t), free(void *);' > "$folder/stdlib.h"
echo 'void *memset(void *, int, unsigned long);' > "$folder/string.h"
echo '#include <ucontext.h>' | tcc -E -P - > "$folder/ucontext.h"
echo "/* No library. */" > "$folder/libm.so"
runtime=$(tcc -print-search-dirs | grep -o '/.*/libtcc1\.a')
mkdir -p "$folder/runtime" && (cd "$folder/runtime" && ar x "$runtime" libtcc1.o)
echo "tcc -D_Thread_local= -D__builtin_memcpy=memcpy -nostdlib -I$folder -L$folder $folder/runtime/libtcc1.o"
