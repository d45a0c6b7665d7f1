/* The GPU code in an ELF file, from the fatbin headers alone: nothing is unpacked.
 *
 * NVIDIA does not publish the layout. It was read from the output of its tools, from CUDA 10.2 to 13.2. The sections
 * .nv_fatbin and __nv_relfatbin hold containers: 0xBA55ED50, a 16-bit version, a 16-bit header size and a 64-bit size.
 * A container holds entries, with these offsets:
 *
 *    0  16 bits: 1 for PTX, 2 for a cubin
 *    4  32 bits: the header's size, 64 or more
 *    8  64 bits: the payload's size
 *   24  the PTX version's minor, and at 26 its major
 *   28  the SM number
 *   40  flags: 0x8000 for zstd, 0x100000 for the suffix a, 0x200000 for the suffix f
 */
#ifndef BERTH_INSPECT_BINARY_FATBIN_H
#define BERTH_INSPECT_BINARY_FATBIN_H

#include "compat/gpu_code.h"
#include "inspect/binary/elf.h"

bool elf_has_gpu_code(const struct elf *elf);
/* NULL where the file has no fatbin. The answer is kept in `elf`. */
const struct gpu_code *elf_gpu_code(struct arena *arena, struct elf *elf);

#endif
