/* What a library's name says about it: whose it is, and which CUDA it belongs to. */
#ifndef BERTH_COMPAT_LIBRARIES_H
#define BERTH_COMPAT_LIBRARIES_H

#include "compat/table.h"

/* Comes with NVIDIA's driver. The vendor-neutral GL libraries that lie beside those do not count. */
bool is_driver_library(const char *name);
/* Comes with the CUDA toolkit, or is one of NVIDIA's libraries on top of it, such as cuDNN. */
bool is_cuda_library(const char *name);
bool is_glibc_library(const char *name);
bool is_compiler_library(const char *name);
/* "torch" or "tensorflow" for the libraries that their extensions link to; otherwise NULL. */
const char *framework_of_library(const char *name);

/* "cublas" for libcublas.so.12. */
const char *library_stem(struct arena *arena, const char *name);
/* 12 for libcublas.so.12; unknown for a bare name. */
struct version library_version(const char *name);
/* The row of data/libraries.tsv. The parts of cuDNN share one. */
const struct row *library_row(const char *stem);
/* libcufft.so.11 for "cufft" and CUDA 12. NULL where the tables do not say. */
const char *library_soname(struct arena *arena, const char *stem, struct version cuda);
/* The CUDA release that a name belongs to, where only one has it. It may be a major alone. */
struct version library_cuda(struct arena *arena, const char *name);
/* The requirement that makes pip install the library, or NULL. `cuda` decides where the name alone does not. */
const char *library_wheel(struct arena *arena, const char *name, struct version cuda);

#endif
