/* Facts about the platform that berth was built for. */
#ifndef BERTH_BASE_PLATFORM_H
#define BERTH_BASE_PLATFORM_H

#include <elf.h>

#if defined(__x86_64__)
#define PROCESSOR "x86_64"
#define USUAL_LOADER "/lib64/ld-linux-x86-64.so.2"
#elif defined(__aarch64__)
#define PROCESSOR "aarch64"
#define USUAL_LOADER "/lib/ld-linux-aarch64.so.1"
#else
#error "berth runs on x86-64 and aarch64"
#endif

/* The build sets this where the loader lies elsewhere, as on NixOS. */
#ifndef SYSTEM_LOADER
#define SYSTEM_LOADER USUAL_LOADER
#endif

/* What the headers of glibc 2.17 do not know yet. */
#ifndef EM_CUDA
#define EM_CUDA 190
#endif
#ifndef EM_RISCV
#define EM_RISCV 243
#endif
#ifndef DF_1_PIE
#define DF_1_PIE 0x08000000
#endif

#endif
